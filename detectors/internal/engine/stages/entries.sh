LC_ALL=C sed '/^[[{]/s/\([^\\]": *\)\([0-9][0-9.e+]\{10,\}\)/\1"\2"/g' | jq -Rr 'def entries:
    if type == "array" then .[] | entries
    else ([objects | .records, .events, .logEvents, .results, .entries, .resourceLogs, .scopeLogs, .logRecords
           | arrays][0] | arrays | entries) // tojson end;
  (["[" + (split("}{\"") | join("},{\"")) + "]" | fromjson?][0] | arrays | entries) // .'
