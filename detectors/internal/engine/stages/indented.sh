LC_ALL=C awk '{ sub(/^\357\273\277/, ""); sub(/\r$/, "") }
  depth && /^[]}]/ && !--depth { print substr($0, 1, 1); $0 = substr($0, 2) }
  /^[[{]$/ || depth && /^[^ \t].*[[{]$/ { depth++ }
  { printf "%s%s", $0, (depth ? "" : "\n") }'
