jq -Rr 'def records:
    if type == "string" then select(contains("requestURI") or contains("protoPayload"))
      | [fromjson?][0] // [match("{\".*}").string | fromjson?][0] | records
    elif type == "object" and (.requestURI or .protoPayload) then .
    else iterables[] | records end;
  (records | tojson) // .'
