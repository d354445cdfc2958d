LC_ALL=C awk '!index($0, "{\"\"") { print; next } { gsub(/""/, "\001")
  for (i = split($0, cells, "\""); i > 0; i--) { gsub(/\001/, "\"", cells[i]); print cells[i] } }'
