apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  annotations:
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 5c2970bd84e009c18e3f6f2c
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
  finalizers:
  - karpenter.k8s.upcloud/termination
  name: held
  uid: 84a79709-76db-4722-a16b-b4e799f3bfd5
spec:
  storage:
    template: 01000000-0000-4000-8000-000030240200
  usePaidHour: true
  userData: '#cloud-config'
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ZonesReady
    status: "True"
    type: ZonesReady
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: StorageTemplateReady
    status: "True"
    type: StorageTemplateReady
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: LaunchesHealthy
    status: "True"
    type: LaunchesHealthy
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: UpCloud's cloud controller manager will not initialise nodes that have
      no private interface; add one to spec.network.interfaces, or set CLOUD_CONTROLLER_MANAGER=false
      if the cluster runs without it
    observedGeneration: 1
    reason: NoPrivateInterface
    status: "False"
    type: CloudControllerCompatible
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  storageTemplate:
    size: 5
    title: Ubuntu Server 24.04 LTS (Noble Numbat)
    uuid: 01000000-0000-4000-8000-000030240200
  usableZones: fi-hel1
  zones:
  - description: 'Helsinki #1'
    id: fi-hel1
    template:
      size: 5
      title: Ubuntu Server 24.04 LTS (Noble Numbat)
      uuid: 01000000-0000-4000-8000-000030240200
---
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  annotations:
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 87f1e2fb2afa7c67839ea406
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
  finalizers:
  - karpenter.k8s.upcloud/termination
  name: joined
  uid: d920b387-35cf-40cc-984d-26067bec12c6
spec:
  bootstrap:
    kubeadm:
      endpoint: https://172.16.0.2:6443
  firewallRules:
  - action: drop
    destinationPorts: "22"
    direction: in
    protocol: tcp
  hostnamePrefix: node
  kubelet:
    clusterDNS:
    - 10.96.0.10
    evictionHard:
      memory.available: 150Mi
    maxPods: 60
    systemReserved:
      memory: 100Mi
  labels:
    team: platform
  loginUser:
    sshKeys:
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
      example
    username: admin
  network:
    interfaces:
    - networkSelectorTerms:
      - name: kubernetes
      sourceIPFiltering: false
      type: private
    - type: public
  storage:
    encrypted: true
    size: 60
    template: 01000000-0000-4000-8000-000030240200
  timeZone: Europe/Helsinki
  userDataSecretRef:
    name: user-data
  zones:
  - fi-hel1
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: ZonesReady
    status: "True"
    type: ZonesReady
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: StorageTemplateReady
    status: "True"
    type: StorageTemplateReady
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: LaunchesHealthy
    status: "True"
    type: LaunchesHealthy
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: CloudControllerCompatible
    status: "True"
    type: CloudControllerCompatible
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  kubernetesVersion: v1.34.3
  storageTemplate:
    size: 5
    title: Ubuntu Server 24.04 LTS (Noble Numbat)
    uuid: 01000000-0000-4000-8000-000030240200
  usableZones: fi-hel1
  userDataHash: dd7d32b17ecc08d56115f29c
  zones:
  - description: 'Helsinki #1'
    id: fi-hel1
    networks:
    - name: kubernetes
      uuid: 03000000-0000-4000-8000-000000000001
    template:
      size: 5
      title: Ubuntu Server 24.04 LTS (Noble Numbat)
      uuid: 01000000-0000-4000-8000-000030240200
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  name: data
  uid: d007ee7f-8057-44e0-ac9f-d6b5d01c8246
spec:
  disruption:
    budgets:
    - nodes: 100%
    consolidateAfter: 0s
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    spec:
      expireAfter: 720h
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: joined
      requirements: []
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 1
  resources:
    cpu: "1"
    ephemeral-storage: 59596Mi
    memory: 983Mi
    nodes: "1"
    pods: "60"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "14706274479085721018"
    karpenter.sh/nodepool-hash-version: v3
  name: held
  uid: f720aa55-0348-4f6a-b7ae-b711d57c2458
spec:
  disruption:
    budgets:
    - nodes: 100%
    consolidateAfter: 0s
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    spec:
      expireAfter: 720h
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: held
      requirements: []
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 1
  resources:
    cpu: "1"
    ephemeral-storage: 9932Mi
    memory: 983Mi
    nodes: "1"
    pods: "110"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  name: learned
  uid: 52d5b1a7-5701-4ba2-9090-46e815068776
spec:
  disruption:
    budgets:
    - nodes: 100%
    consolidateAfter: 0s
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    spec:
      expireAfter: 720h
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: joined
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - PREMIUM-8xCPU-32GB
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 0
  resources:
    cpu: "0"
    ephemeral-storage: "0"
    memory: "0"
    nodes: "0"
    pods: "0"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  name: web
  uid: 60d76bc3-13da-48d5-95ba-16e7c0ce1386
spec:
  disruption:
    budgets:
    - nodes: 100%
    consolidateAfter: 0s
    consolidationPolicy: WhenEmptyOrUnderutilized
  template:
    spec:
      expireAfter: 720h
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: joined
      requirements: []
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:17Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2026-12-25T20:39:18Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 1
  resources:
    cpu: "4"
    ephemeral-storage: 59596Mi
    memory: 7864Mi
    nodes: "1"
    pods: "60"
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/hourly-price: "0.0104"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 013e8bdd-4462-40f6-8406-00000000004b
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{"team":"platform"}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 87f1e2fb2afa7c67839ea406
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.k8s.upcloud/user-data-hash: dd7d32b17ecc08d56115f29c
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  finalizers:
  - karpenter.sh/termination
  generateName: data-
  labels:
    karpenter.k8s.upcloud/instance-cpu: "1"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "1024"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "10"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: joined
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: data
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: data-k6mxm
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: data
    uid: d007ee7f-8057-44e0-ac9f-d6b5d01c8246
  uid: 0979fe3a-c2ef-402d-86dc-9a036d9b3a8b
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: joined
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: karpenter.k8s.upcloud/upcloudnodeclass
    operator: In
    values:
    - joined
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - CLOUDNATIVE-12xCPU-24GB
    - CLOUDNATIVE-12xCPU-32GB
    - CLOUDNATIVE-16xCPU-128GB
    - CLOUDNATIVE-16xCPU-192GB
    - CLOUDNATIVE-16xCPU-32GB
    - CLOUDNATIVE-16xCPU-48GB
    - CLOUDNATIVE-16xCPU-64GB
    - CLOUDNATIVE-16xCPU-96GB
    - CLOUDNATIVE-1xCPU-4GB
    - CLOUDNATIVE-1xCPU-8GB
    - CLOUDNATIVE-20xCPU-64GB
    - CLOUDNATIVE-20xCPU-96GB
    - CLOUDNATIVE-24xCPU-256GB
    - CLOUDNATIVE-2xCPU-16GB
    - CLOUDNATIVE-2xCPU-4GB
    - CLOUDNATIVE-2xCPU-8GB
    - CLOUDNATIVE-32xCPU-128GB
    - CLOUDNATIVE-32xCPU-192GB
    - CLOUDNATIVE-32xCPU-256GB
    - CLOUDNATIVE-32xCPU-64GB
    - CLOUDNATIVE-4xCPU-16GB
    - CLOUDNATIVE-4xCPU-24GB
    - CLOUDNATIVE-4xCPU-32GB
    - CLOUDNATIVE-4xCPU-48GB
    - CLOUDNATIVE-4xCPU-8GB
    - CLOUDNATIVE-64xCPU-192GB
    - CLOUDNATIVE-64xCPU-256GB
    - CLOUDNATIVE-6xCPU-16GB
    - CLOUDNATIVE-6xCPU-24GB
    - CLOUDNATIVE-8xCPU-128GB
    - CLOUDNATIVE-8xCPU-16GB
    - CLOUDNATIVE-8xCPU-24GB
    - CLOUDNATIVE-8xCPU-32GB
    - CLOUDNATIVE-8xCPU-48GB
    - CLOUDNATIVE-8xCPU-64GB
    - CLOUDNATIVE-8xCPU-96GB
    - PREMIUM-16xCPU-32GB
    - PREMIUM-16xCPU-64GB
    - PREMIUM-1xCPU-1GB
    - PREMIUM-1xCPU-2GB
    - PREMIUM-24xCPU-96GB
    - PREMIUM-2xCPU-16GB
    - PREMIUM-2xCPU-2GB
    - PREMIUM-2xCPU-4GB
    - PREMIUM-2xCPU-8GB
    - PREMIUM-32xCPU-128GB
    - PREMIUM-32xCPU-64GB
    - PREMIUM-38xCPU-192GB
    - PREMIUM-48xCPU-256GB
    - PREMIUM-48xCPU-96GB
    - PREMIUM-4xCPU-16GB
    - PREMIUM-4xCPU-32GB
    - PREMIUM-4xCPU-8GB
    - PREMIUM-64xCPU-128GB
    - PREMIUM-8xCPU-128GB
    - PREMIUM-8xCPU-16GB
    - PREMIUM-8xCPU-32GB
    - PREMIUM-8xCPU-64GB
    - STARTER-1xCPU-1GB
    - STARTER-1xCPU-2GB
    - STARTER-1xCPU-4GB
    - STARTER-2xCPU-16GB
    - STARTER-2xCPU-2GB
    - STARTER-2xCPU-4GB
    - STARTER-2xCPU-8GB
    - STARTER-4xCPU-16GB
    - STARTER-4xCPU-8GB
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - data
  - key: topology.kubernetes.io/zone
    operator: In
    values:
    - fi-hel1
  resources:
    requests:
      cpu: 500m
      pods: "1"
status:
  allocatable:
    cpu: 940m
    ephemeral-storage: "49326258093"
    memory: 441Mi
    pods: "60"
  capacity:
    cpu: "1"
    ephemeral-storage: 56G
    memory: 947Mi
    pods: "60"
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:19Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2026-12-25T20:39:22Z"
  nodeName: node-data-k6mxm
  providerID: upcloud:////003dcc8c-20b9-48c4-88ce-000000000049
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0045"
    karpenter.k8s.upcloud/root-disk: 0117f712-cf7d-403f-8142-00000000004f
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 5c2970bd84e009c18e3f6f2c
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "14706274479085721018"
    karpenter.sh/nodepool-hash-version: v3
  finalizers:
  - karpenter.sh/termination
  generateName: held-
  labels:
    karpenter.k8s.upcloud/instance-cpu: "1"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "1024"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "10"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: held
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: held
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: held-zb7x2
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: held
    uid: f720aa55-0348-4f6a-b7ae-b711d57c2458
  uid: 6a011662-59ed-48f8-99ec-ddc6c9242d6f
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: held
  requirements:
  - key: karpenter.k8s.upcloud/upcloudnodeclass
    operator: In
    values:
    - held
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - CLOUDNATIVE-12xCPU-24GB
    - CLOUDNATIVE-12xCPU-32GB
    - CLOUDNATIVE-16xCPU-128GB
    - CLOUDNATIVE-16xCPU-192GB
    - CLOUDNATIVE-16xCPU-32GB
    - CLOUDNATIVE-16xCPU-48GB
    - CLOUDNATIVE-16xCPU-64GB
    - CLOUDNATIVE-16xCPU-96GB
    - CLOUDNATIVE-1xCPU-4GB
    - CLOUDNATIVE-1xCPU-8GB
    - CLOUDNATIVE-20xCPU-64GB
    - CLOUDNATIVE-20xCPU-96GB
    - CLOUDNATIVE-24xCPU-256GB
    - CLOUDNATIVE-2xCPU-16GB
    - CLOUDNATIVE-2xCPU-4GB
    - CLOUDNATIVE-2xCPU-8GB
    - CLOUDNATIVE-32xCPU-128GB
    - CLOUDNATIVE-32xCPU-192GB
    - CLOUDNATIVE-32xCPU-256GB
    - CLOUDNATIVE-32xCPU-64GB
    - CLOUDNATIVE-4xCPU-16GB
    - CLOUDNATIVE-4xCPU-24GB
    - CLOUDNATIVE-4xCPU-32GB
    - CLOUDNATIVE-4xCPU-48GB
    - CLOUDNATIVE-4xCPU-8GB
    - CLOUDNATIVE-64xCPU-192GB
    - CLOUDNATIVE-64xCPU-256GB
    - CLOUDNATIVE-6xCPU-16GB
    - CLOUDNATIVE-6xCPU-24GB
    - CLOUDNATIVE-8xCPU-128GB
    - CLOUDNATIVE-8xCPU-16GB
    - CLOUDNATIVE-8xCPU-24GB
    - CLOUDNATIVE-8xCPU-32GB
    - CLOUDNATIVE-8xCPU-48GB
    - CLOUDNATIVE-8xCPU-64GB
    - CLOUDNATIVE-8xCPU-96GB
    - PREMIUM-16xCPU-32GB
    - PREMIUM-16xCPU-64GB
    - PREMIUM-1xCPU-1GB
    - PREMIUM-1xCPU-2GB
    - PREMIUM-24xCPU-96GB
    - PREMIUM-2xCPU-16GB
    - PREMIUM-2xCPU-2GB
    - PREMIUM-2xCPU-4GB
    - PREMIUM-2xCPU-8GB
    - PREMIUM-32xCPU-128GB
    - PREMIUM-32xCPU-64GB
    - PREMIUM-38xCPU-192GB
    - PREMIUM-48xCPU-256GB
    - PREMIUM-48xCPU-96GB
    - PREMIUM-4xCPU-16GB
    - PREMIUM-4xCPU-32GB
    - PREMIUM-4xCPU-8GB
    - PREMIUM-64xCPU-128GB
    - PREMIUM-8xCPU-128GB
    - PREMIUM-8xCPU-16GB
    - PREMIUM-8xCPU-32GB
    - PREMIUM-8xCPU-64GB
    - STARTER-1xCPU-1GB
    - STARTER-1xCPU-2GB
    - STARTER-1xCPU-4GB
    - STARTER-2xCPU-16GB
    - STARTER-2xCPU-2GB
    - STARTER-2xCPU-4GB
    - STARTER-2xCPU-8GB
    - STARTER-4xCPU-16GB
    - STARTER-4xCPU-8GB
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - held
  resources:
    requests:
      cpu: 500m
      pods: "1"
status:
  allocatable:
    cpu: 940m
    ephemeral-storage: "4326258168"
    memory: 591Mi
    pods: "110"
  capacity:
    cpu: "1"
    ephemeral-storage: 6G
    memory: 947Mi
    pods: "110"
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:19Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2026-12-25T20:39:22Z"
  nodeName: held-zb7x2
  providerID: upcloud:////00592305-56d8-4b0f-897f-00000000004d
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/hourly-price: "0.0321"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 017a635a-3661-4678-83fc-000000000053
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{"team":"platform"}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 87f1e2fb2afa7c67839ea406
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.k8s.upcloud/user-data-hash: dd7d32b17ecc08d56115f29c
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  finalizers:
  - karpenter.sh/termination
  generateName: web-
  labels:
    karpenter.k8s.upcloud/instance-cpu: "4"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "8192"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "40"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: joined
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: web
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-4xCPU-8GB
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: web-nbv8c
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: web
    uid: 60d76bc3-13da-48d5-95ba-16e7c0ce1386
  uid: a3881be0-5537-4eef-bc44-01423b22fa82
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: joined
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - CLOUDNATIVE-12xCPU-24GB
    - CLOUDNATIVE-12xCPU-32GB
    - CLOUDNATIVE-16xCPU-128GB
    - CLOUDNATIVE-16xCPU-192GB
    - CLOUDNATIVE-16xCPU-32GB
    - CLOUDNATIVE-16xCPU-48GB
    - CLOUDNATIVE-16xCPU-64GB
    - CLOUDNATIVE-16xCPU-96GB
    - CLOUDNATIVE-20xCPU-64GB
    - CLOUDNATIVE-20xCPU-96GB
    - CLOUDNATIVE-24xCPU-256GB
    - CLOUDNATIVE-32xCPU-128GB
    - CLOUDNATIVE-32xCPU-192GB
    - CLOUDNATIVE-32xCPU-256GB
    - CLOUDNATIVE-32xCPU-64GB
    - CLOUDNATIVE-4xCPU-16GB
    - CLOUDNATIVE-4xCPU-24GB
    - CLOUDNATIVE-4xCPU-32GB
    - CLOUDNATIVE-4xCPU-48GB
    - CLOUDNATIVE-4xCPU-8GB
    - CLOUDNATIVE-64xCPU-192GB
    - CLOUDNATIVE-64xCPU-256GB
    - CLOUDNATIVE-6xCPU-16GB
    - CLOUDNATIVE-6xCPU-24GB
    - CLOUDNATIVE-8xCPU-128GB
    - CLOUDNATIVE-8xCPU-16GB
    - CLOUDNATIVE-8xCPU-24GB
    - CLOUDNATIVE-8xCPU-32GB
    - CLOUDNATIVE-8xCPU-48GB
    - CLOUDNATIVE-8xCPU-64GB
    - CLOUDNATIVE-8xCPU-96GB
    - PREMIUM-16xCPU-32GB
    - PREMIUM-16xCPU-64GB
    - PREMIUM-24xCPU-96GB
    - PREMIUM-32xCPU-128GB
    - PREMIUM-32xCPU-64GB
    - PREMIUM-38xCPU-192GB
    - PREMIUM-48xCPU-256GB
    - PREMIUM-48xCPU-96GB
    - PREMIUM-4xCPU-16GB
    - PREMIUM-4xCPU-32GB
    - PREMIUM-4xCPU-8GB
    - PREMIUM-64xCPU-128GB
    - PREMIUM-8xCPU-128GB
    - PREMIUM-8xCPU-16GB
    - PREMIUM-8xCPU-32GB
    - PREMIUM-8xCPU-64GB
    - STARTER-4xCPU-16GB
    - STARTER-4xCPU-8GB
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - web
  - key: karpenter.k8s.upcloud/upcloudnodeclass
    operator: In
    values:
    - joined
  resources:
    requests:
      cpu: 2800m
      pods: "4"
status:
  allocatable:
    cpu: 3920m
    ephemeral-storage: "49326258093"
    memory: 6412Mi
    pods: "60"
  capacity:
    cpu: "4"
    ephemeral-storage: 56G
    memory: 7577Mi
    pods: "60"
  conditions:
  - lastTransitionTime: "2026-12-25T20:39:19Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2026-12-25T20:39:20Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2026-12-25T20:39:22Z"
  nodeName: node-web-nbv8c
  providerID: upcloud:////00764ba1-4694-490c-8f70-000000000051
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0045"
    karpenter.k8s.upcloud/paid-until: "2026-12-25T21:39:19Z"
    karpenter.k8s.upcloud/root-disk: 0117f712-cf7d-403f-8142-00000000004f
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 5c2970bd84e009c18e3f6f2c
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.sh/do-not-disrupt: "true"
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "14706274479085721018"
    karpenter.sh/nodepool-hash-version: v3
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    karpenter.k8s.upcloud/instance-cpu: "1"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "1024"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "10"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: held
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: held
    karpenter.sh/registered: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: held-zb7x2
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: held-zb7x2
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: held-zb7x2
    uid: 6a011662-59ed-48f8-99ec-ddc6c9242d6f
  uid: f3980d63-6ff1-4578-8834-4a0abe19aa4a
spec:
  providerID: upcloud:////00592305-56d8-4b0f-897f-00000000004d
status:
  addresses:
  - address: 10.5.0.2
    type: InternalIP
  - address: 198.18.64.4
    type: ExternalIP
  - address: held-zb7x2
    type: Hostname
  allocatable:
    cpu: "1"
    ephemeral-storage: 9932Mi
    memory: 983Mi
    pods: "110"
  capacity:
    cpu: "1"
    ephemeral-storage: 9932Mi
    memory: 983Mi
    pods: "110"
  conditions:
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoPIDPressure
    status: "False"
    type: PIDPressure
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: amd64
    bootID: bbc4b250-fd91-5815-ab08-b94289c0cfc5
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: 00592305-56d8-4b0f-897f-00000000004d
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/hourly-price: "0.0104"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 013e8bdd-4462-40f6-8406-00000000004b
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{"team":"platform"}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 87f1e2fb2afa7c67839ea406
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.k8s.upcloud/user-data-hash: dd7d32b17ecc08d56115f29c
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    karpenter.k8s.upcloud/instance-cpu: "1"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "1024"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "10"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: joined
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/do-not-sync-taints: "true"
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: data
    karpenter.sh/registered: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-data-k6mxm
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: node-data-k6mxm
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: data-k6mxm
    uid: 0979fe3a-c2ef-402d-86dc-9a036d9b3a8b
  uid: c2d932f0-5f96-4cda-b4ec-25d2b180fce3
spec:
  providerID: upcloud:////003dcc8c-20b9-48c4-88ce-000000000049
status:
  addresses:
  - address: 172.16.0.3
    type: InternalIP
  - address: 198.18.64.3
    type: ExternalIP
  - address: node-data-k6mxm
    type: Hostname
  allocatable:
    cpu: 940m
    ephemeral-storage: "55168099850"
    memory: 477Mi
    pods: "60"
  capacity:
    cpu: "1"
    ephemeral-storage: 59596Mi
    memory: 983Mi
    pods: "60"
  conditions:
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoPIDPressure
    status: "False"
    type: PIDPressure
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: amd64
    bootID: 029f8304-9869-52dd-9768-a5962e320518
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: 003dcc8c-20b9-48c4-88ce-000000000049
  volumesAttached:
  - devicePath: ""
    name: kubernetes.io/csi/storage.csi.upcloud.com^0106e467-9391-457d-8199-000000000043
  volumesInUse:
  - kubernetes.io/csi/storage.csi.upcloud.com^0106e467-9391-457d-8199-000000000043
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/hourly-price: "0.0321"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 017a635a-3661-4678-83fc-000000000053
    karpenter.k8s.upcloud/server-created: "2026-12-25T20:39:19Z"
    karpenter.k8s.upcloud/server-labels: '{"team":"platform"}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 87f1e2fb2afa7c67839ea406
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.k8s.upcloud/user-data-hash: dd7d32b17ecc08d56115f29c
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    karpenter.k8s.upcloud/instance-cpu: "4"
    karpenter.k8s.upcloud/instance-family: starter
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "8192"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "40"
    karpenter.k8s.upcloud/instance-storage-tier: standard
    karpenter.k8s.upcloud/upcloudnodeclass: joined
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/do-not-sync-taints: "true"
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: web
    karpenter.sh/registered: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-web-nbv8c
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-4xCPU-8GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: node-web-nbv8c
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: web-nbv8c
    uid: a3881be0-5537-4eef-bc44-01423b22fa82
  uid: 85249c36-876a-4448-a4f1-1da029b9c2e7
spec:
  providerID: upcloud:////00764ba1-4694-490c-8f70-000000000051
status:
  addresses:
  - address: 172.16.0.4
    type: InternalIP
  - address: 198.18.64.5
    type: ExternalIP
  - address: node-web-nbv8c
    type: Hostname
  allocatable:
    cpu: 3920m
    ephemeral-storage: "55168099850"
    memory: 6699Mi
    pods: "60"
  capacity:
    cpu: "4"
    ephemeral-storage: 59596Mi
    memory: 7864Mi
    pods: "60"
  conditions:
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T20:39:19Z"
    lastTransitionTime: "2026-12-25T20:39:19Z"
    reason: KubeletHasNoPIDPressure
    status: "False"
    type: PIDPressure
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: amd64
    bootID: a7c07286-6c42-5938-b710-2e8be024dc08
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: 00764ba1-4694-490c-8f70-000000000051
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    pv.kubernetes.io/bind-completed: "yes"
  finalizers:
  - kubernetes.io/pvc-protection
  name: data
  namespace: default
  uid: 41827a7b-6f36-4d20-a68a-1a5d0e19b057
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
  storageClassName: ""
  volumeMode: Filesystem
  volumeName: pvc-default-data
status:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: 10Gi
  phase: Bound
---
apiVersion: v1
kind: PersistentVolume
metadata:
  finalizers:
  - kubernetes.io/pv-protection
  name: pvc-default-data
  uid: a4a1ce5e-f1d7-4e59-99b9-1da8d5ce02b7
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: 10Gi
  claimRef:
    apiVersion: v1
    kind: PersistentVolumeClaim
    name: data
    namespace: default
    resourceVersion: "257"
    uid: 41827a7b-6f36-4d20-a68a-1a5d0e19b057
  csi:
    driver: storage.csi.upcloud.com
    volumeHandle: 0106e467-9391-457d-8199-000000000043
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: region
          operator: In
          values:
          - fi-hel1
  persistentVolumeReclaimPolicy: Retain
  volumeMode: Filesystem
status:
  lastPhaseTransitionTime: "2026-12-25T20:39:17Z"
  phase: Bound
---
apiVersion: v1
data:
  PREMIUM-8xCPU-32GB_01000000-0000-4000-8000-000030240200: "32985055232"
  PREMIUM-8xCPU-32GB_01000000-0000-4000-8000-000030240200_5a21a067c9041d9585d7513c.reserved: "2295332864"
  STARTER-1xCPU-1GB_01000000-0000-4000-8000-000030240200: "1030750208"
  STARTER-4xCPU-8GB_01000000-0000-4000-8000-000030240200: "8246001664"
kind: ConfigMap
metadata:
  name: karpenter-learned-capacity
  namespace: kube-system
  uid: a453f674-834d-49a0-9af2-f35c26b6efc9
