awk 'inside && /^[]}]/ { print substr($0, 1, 1); $0 = substr($0, 2); inside = 0 }
  /^(\357\273\277)?[[{]\r?$/ { sub(/^[^[{]+/, ""); inside = 1 }
  { printf "%s%s", $0, inside ? "" : "\n" }'
