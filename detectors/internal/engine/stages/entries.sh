jq -Rr 'def entries:
    if type == "array" then .[] | entries
    else ([objects | .records, .events, .logEvents, .results, .entries, .resourceLogs, .scopeLogs, .logRecords
           | arrays][0] | arrays | entries) // tojson end;
  ([fromjson?][0] | iterables | entries) // .'
