jq -Rr '([fromjson?][0] | objects | .protoPayload as $entry | select($entry.methodName)
  | ($entry.methodName | split(".")[-1]) as $verb | ($entry.status.code // 0) as $grpc
  | ([200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401][$grpc] // 500) as $code
  | {auditID: (.operation.id // .insertId), verb: $verb, stageTimestamp: .timestamp,
     stage: (if .operation.first and (.operation.last | not) then "ResponseStarted" else "ResponseComplete" end),
     user: {username: $entry.authenticationInfo.principalEmail}, sourceIPs: [$entry.requestMetadata.callerIp],
     userAgent: $entry.requestMetadata.callerSuppliedUserAgent, requestObject: $entry.request,
     annotations: (.labels + if $verb | IN("list", "watch") then {"auditsift/query": "unknown"} else {} end),
     requestURI: ("/" + ($entry.resourceName // "" | ltrimstr("/"))),
     objectRef: [$entry.resourceName // "" | capture("^(core|(?!api/)(?<apiGroup>[^/]+))/(?<apiVersion>v[0-9]+((alpha|beta)[0-9]+)?)"
       + "(/namespaces/(?<namespace>[^/]+)(?=/(?!status$|finalize$)))?/(?<resource>[^/]+)(/(?<name>[^/]+))?(/(?<subresource>[^/]+))?")][0],
     responseStatus: (if $grpc == 0 then {code: (if $verb == "create" then 201 else 200 end)}
       elif ($entry.response.code // 0) >= 300 then {message: $entry.status.message} + $entry.response
       else {code: $code, message: $entry.status.message, reason: (
         if $code == 409 and $verb == "create" and ($entry.status.message // "" | contains("cannot be fulfilled") | not) then "AlreadyExists"
         else {"409": "Conflict", "404": "NotFound", "403": "Forbidden"}[$code | tostring] end)} end)}
  | tojson) // .'
