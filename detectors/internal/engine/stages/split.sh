LC_ALL=C awk 'match($0, / std(out|err) [PF] /) {
  stream = substr($0, RSTART, 7); held[stream] = held[stream] substr($0, RSTART + RLENGTH)
  if (substr($0, RSTART + 8, 1) == "P") next
  $0 = substr($0, 1, RSTART) held[stream]; held[stream] = "" } 1'
