# all-in-one: one `serve` pod, with its broker on a volume.
# scaled: replicas of `ingest`, `detect` and `notify`, on the NATS cluster below.
# shipper-only: just the shipper, for a cluster that reports to another.
mode: all-in-one

image:
  # Build deploy/Dockerfile, push it, and name it here.
  repository: auditsift
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# auditsift's config file, less `auth` and `rules`, which are made from the values below.
config: {}

# Rule files, as file name: content. A change takes effect without a restart.
rules: {}

auth:
  # Each is {name, role}, and `clusters` for the role ingest.
  credentials: []
  # The Secret that has each credential's token under its name.
  secret: ""
  # The config's `auth.proxy`. Its secretFile can be a key of the Secret above, as /etc/auditsift/tokens/KEY.
  proxy: {}
  # Lets anyone who can reach the pods read and write everything.
  allowUnauthenticated: false

tls:
  # A Secret with tls.crt and tls.key, for the intake, the API and the embedded broker.
  secret: ""

# The Secret with the sinks' tokens. The config names each key as /etc/auditsift/sinks/KEY.
sinksSecret: ""

# The broker of the scaled mode.
nats:
  # One address, or several with commas between.
  url: ""
  secret: ""
  # Which key of that Secret goes to which --nats-* flag: creds, nkey, token-file, cert, key, ca.
  keys: {}

service:
  type: ClusterIP
  annotations: {}

serve:
  # `always` writes to the disk before each acknowledgement.
  sync: interval
  storage:
    size: 30Gi
    # Empty means the cluster's default class.
    className: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}

ingest:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

detect:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}

notify:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# For every pod but the shipper's.
pod:
  annotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  # On OpenShift, which picks these itself, set all three to null.
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

shipper:
  # The mode shipper-only implies it.
  enabled: false
  # This cluster's name in the fleet, and its labels.
  cluster: ""
  labels: {}
  # Folders on the node, each with the name or glob of the live log in it.
  logs:
    - {folder: /var/log/kubernetes/audit, file: audit.log}
  # Where on the node it keeps its place.
  stateFolder: /var/lib/auditsift-shipper
  # As `nats` above, with a credential of its own. An empty url means this release's broker.
  nats:
    url: ""
    secret: ""
    keys: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  pod:
    annotations: {}
    nodeSelector: {node-role.kubernetes.io/control-plane: ""}
    tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
    priorityClassName: ""
    # The API server lets only root read its log. Another user must be able to
    # read `logs` and to write `stateFolder`.
    runAsUser: 0
    runAsGroup: 0
    # Where SELinux is enforced, {type: spc_t} lets it read the node's files.
    seLinuxOptions: {}
