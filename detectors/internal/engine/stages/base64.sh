LC_ALL=C awk -v unpack='base64 -d | gzip -dcf; echo' '{ print } !/requestURI/ {
  for (i = split($0, quoted, "\""); i > 2; i--)
    if (quoted[i - 2] ~ /^(rawData|data)$/ && quoted[i] ~ /^[A-Za-z0-9+\/=]+$/) { fflush(); print quoted[i] | unpack; close(unpack) } }'
