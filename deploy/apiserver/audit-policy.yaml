# What auditsift's detectors need, at the least volume. The first rule that
# matches a request decides its level.
apiVersion: audit.k8s.io/v1
kind: Policy
# A later stage repeats all that this one holds. ResponseStarted stays: it is the
# only record of a failed authentication, and of a watch that is still open.
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/readyz*", "/livez*"]

  # Whether bootstrap has ended, and which role a deleted Machine had.
  - level: RequestResponse
    namespaces: [kube-system]
    resources: [{group: "", resources: [configmaps], resourceNames: [bootstrap]}]
  - level: RequestResponse
    verbs: [create, delete]
    resources:
      - {group: machine.openshift.io, resources: [machines]}
      - {group: cluster.x-k8s.io, resources: [machines]}

  # Bodies that hold credentials, or can.
  - level: Metadata
    resources:
      - {group: "", resources: [secrets, configmaps, serviceaccounts/token]}
      - {group: authentication.k8s.io}
      - {group: oauth.openshift.io}
      - {group: route.openshift.io}

  # Heartbeats and kubelets' reports are most of the writes, and their pace is all that matters.
  - level: Metadata
    namespaces: [kube-node-lease]
  - level: Metadata
    userGroups: ["system:nodes"]

  # What an access review asks, and what an Event says.
  - level: Request
    verbs: [create]
    resources:
      - {group: authorization.k8s.io}
      - {group: "", resources: [events]}
      - {group: events.k8s.io}

  # What a write changes: an operator's conditions, a lease's holder, a field that is fought over.
  - level: Request
    verbs: [update, patch]

  - level: Metadata
