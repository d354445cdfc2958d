# Try it: auditsift rules test examples/rules
rules:
  - name: secrets-listed-everywhere
    summary: A workload lists the Secrets of every namespace, again and again.
    match: |
      verb == "list" && objectRef.resource == "secrets" && objectRef.namespace == ""
      && responseStatus.code == 200
      && user.username.startsWith("system:serviceaccount:")
      && !component.startsWith("kube-system/")
      && !requestURI.contains("continue=")
    count: 10
    window: 30m
    title: "{{component}} keeps listing every Secret in the cluster"
    expected: One list at start, and then a watch.
    fix: |
      Read Secrets from an informer's cache, limited by namespace or label, and take
      the cluster-wide list permission away from {{user.username}}.
    examples:
      - name: a list every minute
        events:
          - repeat: 12
            every: 1m
            verb: list
            user: {username: "system:serviceaccount:shop:syncer"}
            objectRef: {resource: secrets}
        expect: finding
        component: shop/syncer
        count: 12
        title: shop/syncer keeps listing every Secret in the cluster
      - name: one list in many pages
        events:
          - {verb: list, objectRef: {resource: secrets}}
          - {repeat: 40, verb: list, requestURI: "/api/v1/secrets?continue=p{{i}}", objectRef: {resource: secrets}}
        expect: quiet
      - name: a list every ten minutes
        events:
          - {repeat: 50, every: 10m, verb: list, objectRef: {resource: secrets}}
        expect: quiet

  - name: repeated-exec
    summary: A workload runs commands in one pod as a matter of routine.
    severity: info
    match: |
      objectRef.resource == "pods" && objectRef.subresource == "exec"
      && user.username.startsWith("system:serviceaccount:")
    groupBy: [objectRef.namespace, objectRef.name]
    count: 20
    window: 10m
    title: "{{component}} keeps running commands in the pod {{objectRef.namespace}}/{{objectRef.name}}"
    fix: Each exec holds a stream through the API server and the kubelet. Have the pod serve what is needed, or use a probe.
    examples:
      - name: polling one pod
        events:
          - {repeat: 30, every: 10s, verb: create, objectRef: {resource: pods, subresource: exec, namespace: db, name: db-0}}
        expect: finding
        title: example/controller keeps running commands in the pod db/db-0
      - name: once in each of many pods
        events:
          - {repeat: 30, verb: create, objectRef: {resource: pods, subresource: exec, namespace: db, name: "db-{{i}}"}}
        expect: quiet
