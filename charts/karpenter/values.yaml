# One replica leads and the others stand by.
replicas: 2
# The Deployment's strategy. Unset, it is Kubernetes's default, or with hostNetwork an old pod stops before a new one starts.
strategy: {}

image:
  # Required: where you pushed the controller image.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Pins the image, as in sha256:0123...
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# Labels for every object of the chart. For the pods, use podLabels.
additionalLabels: {}

# The name that AWS's chart has for settings.logLevel. If set, it wins.
logLevel: ""

serviceAccount:
  create: true
  # Defaults to the release's full name. Required if create is false.
  name: ""
  annotations: {}

settings:
  # Required: the name that this cluster's servers are labelled with.
  clusterName: ""
  # Required: the zone of a NodeClass that lists none, such as fi-hel1.
  clusterZone: ""
  # The identity that servers and disks are labelled with. Defaults to the UID of the kube-system namespace.
  # After restoring into a new cluster, set it to the old cluster's.
  clusterIdentity: ""
  # Whether UpCloud's cloud controller manager runs in the cluster.
  cloudControllerManager: true
  # The share of a plan's memory that the kubelet never sees, from 0 up to 1.
  vmMemoryOverheadPercent: 0.075
  # Skips the server group lookup when a NodeClass is validated.
  disableDryRun: false
  # Reports orphaned servers and disks without deleting them.
  garbageCollectionDryRun: false
  # Approves the serving certificates that our own nodes' kubelets ask for, and grants the rights for that. Set
  # serverTLSBootstrap: true in a NodeClass's kubelet.config too.
  approveKubeletServingCertificates: false
  # How long a node may be unhealthy before repair. Needs featureGates.nodeRepair.
  repairToleration: 10m
  # How long a new node that has registered may take to initialise before it is deleted, unless it runs a workload. 0s is for ever.
  initializationTimeout: 30m
  # The most nodes that the cluster may have. Packing buys more nodes for a lower price only while a quarter of it
  # stays free. 0 is the limit of the cluster's plan on UKS, and no limit elsewhere.
  packingNodeLimit: 0
  # How long the search for a cheaper fleet may take before the best one so far is used.
  packingTimeout: 10s
  # How many nodes a workload gets that has a soft spread or a preferred anti-affinity by hostname. 0 is a node for each
  # replica, as in plain Karpenter.
  softSpreadNodes: 3
  # Before a drain evicts a Deployment's last ready pod, start its new pod and wait until that is ready.
  startBeforeEvict: false
  # Respect or Ignore. With Ignore, no preference of a pod affects which nodes are bought or kept. "" is Respect.
  preferencePolicy: ""
  # The most that the cluster's nodes may cost an hour, in the account's currency, such as "0.50". "" is no cap, and 0 is a cap.
  maxHourlyCost: ""
  # debug, info or error.
  logLevel: info
  # Pending pods are batched until none arrives for batchIdleDuration, and for batchMaxDuration at most.
  batchMaxDuration: 10s
  batchIdleDuration: 1s
  # Karpenter's feature gates, at its defaults. docs/reference/settings.md says what each does on UpCloud.
  featureGates:
    nodeRepair: false
    reservedCapacity: true
    spotToSpotConsolidation: false
    nodeOverlay: false
    staticCapacity: false
    capacityBuffer: true
    terminateFirstDrift: false
    terminateFirstRepair: false
    podDeletionCostManagement: false
    predictionEnabled: false
    nodePoolDriftBackoff: false
    inPlaceDrift: false
    podOverheadDoubleCounting: false

# Required: an existing Secret, a token, or a username and password. The controller reads them from files and picks
# up a change without a restart.
credentials:
  # A Secret in the release's namespace with the key UPCLOUD_TOKEN, or UPCLOUD_USERNAME and UPCLOUD_PASSWORD. Its other
  # keys become environment variables. It takes precedence over the three values below, which Helm stores in the release.
  existingSecret: ""
  token: ""
  username: ""
  password: ""

# Enable each join mode that a NodeClass names in spec.bootstrap, to grant the permissions it needs. The notes that
# Helm prints then show a first class for it.
bootstrap:
  uks:
    enabled: false
  kubeadm:
    enabled: false
  k3s:
    enabled: false
  rke2:
    enabled: false
  talos:
    enabled: false

nodeSelector:
  kubernetes.io/os: linux
# A rule that keeps the controller off Karpenter's own nodes is always added.
affinity: {}
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
# Used above one replica. A constraint without a labelSelector selects the controller's pods.
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
priorityClassName: system-cluster-critical

# Each replica then needs a node of its own, on which controller.metrics.port and controller.healthProbe.port are free.
hostNetwork: false
# Default is the node's DNS, since cluster DNS may be waiting for a node that only this controller can launch. For
# cluster DNS, use ClusterFirst, or ClusterFirstWithHostNet with hostNetwork.
dnsPolicy: Default
dnsConfig: {}

podAnnotations: {}
podLabels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    cpu: 1
    memory: 1Gi

podSecurityContext:
  fsGroup: 65534
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

extraVolumes: []

controller:
  # Further environment variables. One that the chart also sets replaces the chart's.
  env: []
  # The name that AWS's chart has for resources. If set, it replaces all of that value.
  resources: {}
  extraVolumeMounts: []
  healthProbe:
    port: 8081
  metrics:
    port: 8080

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  additionalLabels: {}
  # Merged into the endpoint, as in {interval: 30s}.
  endpointConfig: {}

# Alerts on the series that the ServiceMonitor collects. Needs the Prometheus Operator's CRDs.
prometheusRule:
  enabled: false
  additionalLabels: {}
  # Labels to put on every alert, for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  disabledAlerts: []

# A ConfigMap for Grafana's dashboard sidecar, labelled grafana_dashboard=1.
grafanaDashboard:
  enabled: false
  # Defaults to the release's namespace.
  namespace: ""
  additionalLabels: {}
  annotations: {}

# Further manifests, as objects or strings. Each is rendered as a template.
extraObjects: []
