awk -v unpack='base64 -d | gzip -dcf; echo' '{
  while (match($0, /"(rawData|data)": ?"[A-Za-z0-9+\/=]+"/)) {
    split(substr($0, RSTART, RLENGTH), quoted, "\""); $0 = substr($0, RSTART + RLENGTH)
    fflush(); print quoted[4] | unpack; close(unpack)
  }
  print }'
