apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "karpenter.fullname" . | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
rules:
  # What scheduling and disruption read.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [get, list, watch]

  # What only the subcommands read, when they run in the controller's pod.
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list]

  # A kubelet that renews its Lease outweighs UpCloud's word that its server is gone.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]

  # Karpenter's own kinds.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodeclaims/finalizers, nodepools/status, nodepools/finalizers, nodeoverlays/status]
    verbs: [update, patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [update, patch]
  - apiGroups: [karpenter.k8s.upcloud]
    resources: [upcloudnodeclasses]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.k8s.upcloud]
    resources: [upcloudnodeclasses/status]
    verbs: [update, patch]

  # Start-up refuses stale or foreign CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - capacitybuffers.autoscaling.x-k8s.io
      - nodeclaims.karpenter.sh
      - nodeoverlays.karpenter.sh
      - nodepools.karpenter.sh
      - upcloudnodeclasses.karpenter.k8s.upcloud
    verbs: [get]

  # Registering, draining and removing nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [update, patch, delete]
  # A patch gives a pending pod the toleration of the node that was bought for it, or begins a handover.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if (.Values.settings.featureGates).predictionEnabled }}

  # Sizing pods by their VerticalPodAutoscalers. A Job leads from a pod to its CronJob.
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [verticalpodautoscalers.autoscaling.k8s.io]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "karpenter.fullname" . | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "karpenter.fullname" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "karpenter.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "karpenter.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update, patch]
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # What nodes showed of their memory, and which nodes went.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [karpenter-learned-capacity, karpenter-departures]
    verbs: [get, update]
  # The user data and join tokens that a NodeClass names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "karpenter.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "karpenter.fullname" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "karpenter.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
