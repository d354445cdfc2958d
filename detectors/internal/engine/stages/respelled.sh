jq -Rr 'def utc: capture("^(?<day>.{10}).(?<time>.{8})(?<part>[.,][0-9]+)? ?((?<sign>[-+])(?<h>..):?(?<m>..)?)?")
    | ((.h // "0" | tonumber) * 3600 + (.m // "0" | tonumber) * 60) as $offset
    | (((.day | gsub("/"; "-")) + "T" + .time + "Z" | fromdate) + if .sign == "-" then $offset else -$offset end | todate[:19]) + .part + "Z";
  ([fromjson?][0] | objects | select(.requestURI)
   | reduce ("stageTimestamp", "requestReceivedTimestamp") as $key (.; .[$key] = [.[$key] | utc?][0])
   | .responseStatus.code = [.responseStatus.code | tonumber? | floor][0] | tojson) // .'
