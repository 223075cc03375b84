apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  annotations:
    karpenter.k8s.upcloud/upcloudnodeclass-hash: e09aaa44ce8cdbf423efcb99
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
  finalizers:
  - karpenter.k8s.upcloud/termination
  name: grown
  uid: 3d6d917f-53f0-4bae-9a8b-bf074893f2f4
spec:
  bootstrap:
    kubeadm:
      endpoint: https://172.16.0.2:6443
  gpu:
    timeSlices: 2
  host:
    proxy:
      noProxy:
      - example.com
      url: http://172.16.0.3:3128
    registryMirrors:
    - endpoints:
      - https://172.16.0.3:5000
      registry: docker.io
    sandboxImage: registry.example.com/pause:3.10
  kubelet:
    config:
      serializeImagePulls: false
    imageGCHighThresholdPercent: 80
    imageGCLowThresholdPercent: 70
  packing:
    mode: Cheapest
    split: true
  requireUserDataSuccess: true
  storage:
    maxSize: 200
    newestTemplate:
      minimumAge: 24h
    templateSelectorTerms:
    - uuid: 01000000-0000-4000-8000-000030240200
  userData: |
    #!/bin/sh
    echo hello
status:
  conditions:
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: ZonesReady
    status: "True"
    type: ZonesReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: StorageTemplateReady
    status: "True"
    type: StorageTemplateReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: LaunchesHealthy
    status: "True"
    type: LaunchesHealthy
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: UpCloud's cloud controller manager will not initialise nodes that have
      no private interface; add one to spec.network.interfaces, or set CLOUD_CONTROLLER_MANAGER=false
      if the cluster runs without it
    observedGeneration: 1
    reason: NoPrivateInterface
    status: "False"
    type: CloudControllerCompatible
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: nodes get a public address, on which anyone can reach the kubelet and
      the overlay network; add spec.firewallRules, or leave the public interface out
      of spec.network.interfaces
    observedGeneration: 1
    reason: NoFirewall
    status: "False"
    type: PublicInterfaceFiltered
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  kubernetesVersion: v1.34.3
  refusedTiers:
  - plan: CLOUDNATIVE-2xCPU-8GB
    template: 01000000-0000-4000-8000-000030240200
    tier: maxiops
    until: "2027-02-01T09:15:48Z"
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
    karpenter.k8s.upcloud/upcloudnodeclass-hash: 5c2970bd84e009c18e3f6f2c
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
  finalizers:
  - karpenter.k8s.upcloud/termination
  name: held
  uid: 22dd1928-9732-42d1-8945-e4a7aeb47ec9
spec:
  storage:
    template: 01000000-0000-4000-8000-000030240200
  usePaidHour: true
  userData: '#cloud-config'
status:
  conditions:
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: ZonesReady
    status: "True"
    type: ZonesReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: StorageTemplateReady
    status: "True"
    type: StorageTemplateReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: LaunchesHealthy
    status: "True"
    type: LaunchesHealthy
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: UpCloud's cloud controller manager will not initialise nodes that have
      no private interface; add one to spec.network.interfaces, or set CLOUD_CONTROLLER_MANAGER=false
      if the cluster runs without it
    observedGeneration: 1
    reason: NoPrivateInterface
    status: "False"
    type: CloudControllerCompatible
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: nodes get a public address, on which anyone can reach the kubelet and
      the overlay network; add spec.firewallRules, or leave the public interface out
      of spec.network.interfaces
    observedGeneration: 1
    reason: NoFirewall
    status: "False"
    type: PublicInterfaceFiltered
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  refusedTiers:
  - plan: CLOUDNATIVE-2xCPU-8GB
    template: 01000000-0000-4000-8000-000030240200
    tier: maxiops
    until: "2027-02-01T09:15:48Z"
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
  uid: 89451729-23cf-4192-b99e-08178c1b0f93
spec:
  bootstrap:
    kubeadm:
      endpoint: https://172.16.0.2:6443
  firewallDelaySeconds: 1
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
  packing:
    mode: FewestNodes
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
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: ZonesReady
    status: "True"
    type: ZonesReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: StorageTemplateReady
    status: "True"
    type: StorageTemplateReady
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: LaunchesHealthy
    status: "True"
    type: LaunchesHealthy
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: CloudControllerCompatible
    status: "True"
    type: CloudControllerCompatible
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: PublicInterfaceFiltered
    status: "True"
    type: PublicInterfaceFiltered
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 2
    reason: Ready
    status: "True"
    type: Ready
  kubernetesVersion: v1.34.3
  refusedTiers:
  - plan: CLOUDNATIVE-2xCPU-8GB
    template: 01000000-0000-4000-8000-000030240200
    tier: maxiops
    until: "2027-02-01T09:15:48Z"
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
  uid: a8d415a5-6886-4ab4-aa26-815fd8477ab7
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
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 2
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
    karpenter.k8s.upcloud/max-hourly-cost: "0.50"
    karpenter.sh/nodepool-hash: "6009946269001835942"
    karpenter.sh/nodepool-hash-version: v3
  name: grown
  uid: 6d08212b-7491-4144-a6a0-03cc8c3c5f29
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
        name: grown
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - CLOUDNATIVE-2xCPU-8GB
status:
  conditions:
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T09:15:47Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 1
  nodes: 1
  resources:
    cpu: "2"
    ephemeral-storage: 100321Mi
    memory: 7864Mi
    nodes: "1"
    pods: "110"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  annotations:
    karpenter.sh/nodepool-hash: "14706274479085721018"
    karpenter.sh/nodepool-hash-version: v3
  name: held
  uid: 478cfbc7-2fda-4199-a96d-19ed37203b08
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
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T09:15:49Z"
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
    karpenter.k8s.upcloud/predecessors: '{"learned-9dp2n":{"price":0.285714,"since":"2027-01-02T09:15:43Z"}}'
    karpenter.sh/nodepool-hash: "17603067230241475039"
    karpenter.sh/nodepool-hash-version: v3
  name: learned
  uid: 11ed2d1b-8d5e-49b1-bf7d-5ecb0554650d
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
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 2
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
  uid: 89fcfb48-4df0-4851-8271-bf2628116600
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
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: ValidationSucceeded
    status: "True"
    type: ValidationSucceeded
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: NodeClassReady
    status: "True"
    type: NodeClassReady
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: NodeRegistrationHealthy
    status: "True"
    type: NodeRegistrationHealthy
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  nodeClassObservedGeneration: 2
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
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/data-667f6ff9f-fwn8f"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/firewall-settles-at: "2027-01-02T09:15:51.126068323Z"
    karpenter.k8s.upcloud/hourly-price: "0.0125"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 0117f712-cf7d-403f-8142-00000000004f
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
  name: data-46562
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: data
    uid: a8d415a5-6886-4ab4-aa26-815fd8477ab7
  uid: 79d2fcd9-c6c5-43e9-b1fe-330713f621c5
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: joined
  requirements:
  - key: topology.kubernetes.io/zone
    operator: In
    values:
    - fi-hel1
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
    - data
  - key: karpenter.k8s.upcloud/upcloudnodeclass
    operator: In
    values:
    - joined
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
  - lastTransitionTime: "2027-01-02T09:15:50Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2027-01-02T09:15:51Z"
  nodeName: node-data-46562
  providerID: upcloud:////00592305-56d8-4b0f-897f-00000000004d
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/grown-7b878d848c-ptnp5"]},"fleet":{"nodes":1,"pods":1,"price":0.071432},"plain":{"nodes":1,"pods":1,"price":0.071432}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0567"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/root-disk: 01127f4b-2810-4434-853d-000000000047
    karpenter.k8s.upcloud/root-disk-size: "101"
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:48Z"
    karpenter.k8s.upcloud/server-labels: '{}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: e09aaa44ce8cdbf423efcb99
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "6009946269001835942"
    karpenter.sh/nodepool-hash-version: v3
  finalizers:
  - karpenter.sh/termination
  generateName: grown-
  labels:
    karpenter.k8s.upcloud/instance-cpu: "2"
    karpenter.k8s.upcloud/instance-family: cloudnative
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "8192"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "0"
    karpenter.k8s.upcloud/upcloudnodeclass: grown
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: grown
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: CLOUDNATIVE-2xCPU-8GB
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: grown-tzg4w
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: grown
    uid: 6d08212b-7491-4144-a6a0-03cc8c3c5f29
  uid: 589b8eeb-5228-40b2-ba27-ebd24d8d3826
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: grown
  requirements:
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - CLOUDNATIVE-2xCPU-8GB
  - key: karpenter.k8s.upcloud/upcloudnodeclass
    operator: In
    values:
    - grown
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - grown
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  resources:
    requests:
      cpu: 500m
      ephemeral-storage: 80Gi
      pods: "1"
status:
  allocatable:
    cpu: 1930m
    ephemeral-storage: "86226258032"
    memory: 6012Mi
    pods: "110"
  capacity:
    cpu: "2"
    ephemeral-storage: 97G
    memory: 7577Mi
    pods: "110"
  conditions:
  - lastTransitionTime: "2027-01-02T09:15:48Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2027-01-02T09:15:49Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2027-01-02T09:15:49Z"
  nodeName: grown-tzg4w
  providerID: upcloud:////00900ec5-bf48-4a40-8c6c-000000000045
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/held-859b67dff7-njkpx"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0045"
    karpenter.k8s.upcloud/root-disk: 013e8bdd-4462-40f6-8406-00000000004b
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
  name: held-9z6ln
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: held
    uid: 478cfbc7-2fda-4199-a96d-19ed37203b08
  uid: 64929085-ad82-404a-8b40-25ef17d249a1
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
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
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
  - lastTransitionTime: "2027-01-02T09:15:50Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2027-01-02T09:15:51Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2027-01-02T09:15:51Z"
  nodeName: held-9z6ln
  providerID: upcloud:////003dcc8c-20b9-48c4-88ce-000000000049
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":4,"first":["default/web-79cb69fb89-hhp2h","default/web-79cb69fb89-k64qh","default/web-79cb69fb89-nv97f"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/firewall-settles-at: "2027-01-02T09:15:51.11886837Z"
    karpenter.k8s.upcloud/hourly-price: "0.0330"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 017a635a-3661-4678-83fc-000000000053
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
  name: web-p8vxl
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodePool
    name: web
    uid: 89fcfb48-4df0-4851-8271-bf2628116600
  uid: 7623e5db-940f-48d5-8da9-136e12e5ee76
spec:
  expireAfter: 720h
  nodeClassRef:
    group: karpenter.k8s.upcloud
    kind: UpCloudNodeClass
    name: joined
  requirements:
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
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: karpenter.sh/nodepool
    operator: In
    values:
    - web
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
  - lastTransitionTime: "2027-01-02T09:15:50Z"
    message: ""
    observedGeneration: 1
    reason: Launched
    status: "True"
    type: Launched
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: Registered
    status: "True"
    type: Registered
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: Initialized
    status: "True"
    type: Initialized
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: Consolidatable
    status: "True"
    type: Consolidatable
  - lastTransitionTime: "2027-01-02T09:15:52Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  imageID: 01000000-0000-4000-8000-000030240200
  lastPodEventTime: "2027-01-02T09:15:52Z"
  nodeName: node-web-p8vxl
  providerID: upcloud:////00764ba1-4694-490c-8f70-000000000051
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/awaits-initialization: "true"
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/grown-7b878d848c-ptnp5"]},"fleet":{"nodes":1,"pods":1,"price":0.071432},"plain":{"nodes":1,"pods":1,"price":0.071432}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0567"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/root-disk: 01127f4b-2810-4434-853d-000000000047
    karpenter.k8s.upcloud/root-disk-size: "101"
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:48Z"
    karpenter.k8s.upcloud/server-labels: '{}'
    karpenter.k8s.upcloud/upcloudnodeclass-hash: e09aaa44ce8cdbf423efcb99
    karpenter.k8s.upcloud/upcloudnodeclass-hash-version: v2
    karpenter.sh/nodeclaim-min-values-relaxed: "false"
    karpenter.sh/nodepool-hash: "6009946269001835942"
    karpenter.sh/nodepool-hash-version: v3
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  finalizers:
  - karpenter.sh/termination
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    karpenter.k8s.upcloud/instance-cpu: "2"
    karpenter.k8s.upcloud/instance-family: cloudnative
    karpenter.k8s.upcloud/instance-gpu-count: "0"
    karpenter.k8s.upcloud/instance-memory: "8192"
    karpenter.k8s.upcloud/instance-public-traffic-out: "0"
    karpenter.k8s.upcloud/instance-storage-size: "0"
    karpenter.k8s.upcloud/upcloudnodeclass: grown
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/do-not-sync-taints: "true"
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: grown
    karpenter.sh/registered: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: grown-tzg4w
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: CLOUDNATIVE-2xCPU-8GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: grown-tzg4w
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: grown-tzg4w
    uid: 589b8eeb-5228-40b2-ba27-ebd24d8d3826
  uid: 4a6edef0-f6c0-400e-8cb3-9da1fa705d25
spec:
  providerID: upcloud:////00900ec5-bf48-4a40-8c6c-000000000045
status:
  addresses:
  - address: 10.5.0.2
    type: InternalIP
  - address: 198.18.64.2
    type: ExternalIP
  - address: grown-tzg4w
    type: Hostname
  allocatable:
    cpu: 1930m
    ephemeral-storage: "93601031626"
    memory: 6299Mi
    pods: "110"
  capacity:
    cpu: "2"
    ephemeral-storage: 100321Mi
    memory: 7864Mi
    pods: "110"
  conditions:
  - lastHeartbeatTime: "2027-01-02T09:15:48Z"
    lastTransitionTime: "2027-01-02T09:15:48Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2027-01-02T09:15:48Z"
    lastTransitionTime: "2027-01-02T09:15:48Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2027-01-02T09:15:48Z"
    lastTransitionTime: "2027-01-02T09:15:48Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2027-01-02T09:15:48Z"
    lastTransitionTime: "2027-01-02T09:15:48Z"
    reason: KubeletHasNoPIDPressure
    status: "False"
    type: PIDPressure
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: amd64
    bootID: 411c1f85-53e7-57f7-95b9-93f520c251c8
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.34.3
    machineID: ""
    operatingSystem: linux
    osImage: ""
    systemUUID: 00900ec5-bf48-4a40-8c6c-000000000045
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/awaits-initialization: "true"
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/held-859b67dff7-njkpx"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: "off"
    karpenter.k8s.upcloud/hourly-price: "0.0045"
    karpenter.k8s.upcloud/paid-until: "2027-01-02T10:15:50Z"
    karpenter.k8s.upcloud/root-disk: 013e8bdd-4462-40f6-8406-00000000004b
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
    kubernetes.io/hostname: held-9z6ln
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: held-9z6ln
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: held-9z6ln
    uid: 64929085-ad82-404a-8b40-25ef17d249a1
  uid: 7563fc6a-b48a-4c24-bbda-702359ee7396
spec:
  providerID: upcloud:////003dcc8c-20b9-48c4-88ce-000000000049
status:
  addresses:
  - address: 10.5.0.3
    type: InternalIP
  - address: 198.18.64.3
    type: ExternalIP
  - address: held-9z6ln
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
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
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
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    karpenter.k8s.upcloud/awaits-initialization: "true"
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":1,"first":["default/data-667f6ff9f-fwn8f"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/firewall-settles-at: "2027-01-02T09:15:51.126068323Z"
    karpenter.k8s.upcloud/hourly-price: "0.0125"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 0117f712-cf7d-403f-8142-00000000004f
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
    kubernetes.io/hostname: node-data-46562
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-1xCPU-1GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: node-data-46562
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: data-46562
    uid: 79d2fcd9-c6c5-43e9-b1fe-330713f621c5
  uid: 0e3c1a9b-b2b9-4a88-9e4a-f453042f38e8
spec:
  providerID: upcloud:////00592305-56d8-4b0f-897f-00000000004d
status:
  addresses:
  - address: 172.16.0.2
    type: InternalIP
  - address: 198.18.64.4
    type: ExternalIP
  - address: node-data-46562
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
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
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
    karpenter.k8s.upcloud/awaits-initialization: "true"
    karpenter.k8s.upcloud/bought-for: '{"reason":"Pods","pods":{"count":4,"first":["default/web-79cb69fb89-hhp2h","default/web-79cb69fb89-k64qh","default/web-79cb69fb89-nv97f"]},"fleet":{"nodes":4,"pods":7,"price":0.335603},"plain":{"nodes":4,"pods":7,"price":0.335603}}'
    karpenter.k8s.upcloud/currency: EUR
    karpenter.k8s.upcloud/firewall: c3705687da38b5232a3814a5
    karpenter.k8s.upcloud/firewall-settles-at: "2027-01-02T09:15:51.11886837Z"
    karpenter.k8s.upcloud/hourly-price: "0.0330"
    karpenter.k8s.upcloud/kubernetes-version: v1.34.3
    karpenter.k8s.upcloud/networks: 03000000-0000-4000-8000-000000000001
    karpenter.k8s.upcloud/root-disk: 017a635a-3661-4678-83fc-000000000053
    karpenter.k8s.upcloud/server-created: "2027-01-02T09:15:50Z"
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
    kubernetes.io/hostname: node-web-p8vxl
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: STARTER-4xCPU-8GB
    region: fi-hel1
    simulated.test/kubelet-alive: "true"
    topology.kubernetes.io/region: fi-hel1
    topology.kubernetes.io/zone: fi-hel1
  name: node-web-p8vxl
  ownerReferences:
  - apiVersion: karpenter.sh/v1
    blockOwnerDeletion: true
    kind: NodeClaim
    name: web-p8vxl
    uid: 7623e5db-940f-48d5-8da9-136e12e5ee76
  uid: 983471cc-851a-4677-91d5-1bc5a669fe9f
spec:
  providerID: upcloud:////00764ba1-4694-490c-8f70-000000000051
status:
  addresses:
  - address: 172.16.0.3
    type: InternalIP
  - address: 198.18.64.5
    type: ExternalIP
  - address: node-web-p8vxl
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
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    message: kubelet is posting ready status
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoMemoryPressure
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2027-01-02T09:15:50Z"
    lastTransitionTime: "2027-01-02T09:15:50Z"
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
  uid: 6d4209e5-b49e-48f1-af0e-45be10e30255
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
  uid: e2502f26-7eee-4c3f-9bf5-85b86b112e7f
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
    uid: 6d4209e5-b49e-48f1-af0e-45be10e30255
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
  lastPhaseTransitionTime: "2027-01-02T09:15:46Z"
  phase: Bound
---
apiVersion: v1
data:
  CLOUDNATIVE-2xCPU-8GB_01000000-0000-4000-8000-000030240200: "8246001664"
  PREMIUM-8xCPU-32GB_01000000-0000-4000-8000-000030240200: "32985055232"
  PREMIUM-8xCPU-32GB_01000000-0000-4000-8000-000030240200_5a21a067c9041d9585d7513c.reserved: "2295332864"
  STARTER-1xCPU-1GB_01000000-0000-4000-8000-000030240200: "1030750208"
  STARTER-4xCPU-8GB_01000000-0000-4000-8000-000030240200: "8246001664"
kind: ConfigMap
metadata:
  annotations:
    karpenter.k8s.upcloud/node-reports: '{"reports":[{"plan":"STARTER-4xCPU-8GB","template":"01000000-0000-4000-8000-000030240200","configuration":"5a21a067c9041d9585d7513c","claim":"web-p8vxl","launched":"2027-01-02T09:15:50Z","seen":"2027-01-02T10:00:00Z","memory":8246001664,"reserved":1221591040,"shortfalls":{"cpu":{},"ephemeral-storage":{},"memory":{},"pods":{}}},{"plan":"PREMIUM-8xCPU-32GB","template":"01000000-0000-4000-8000-000030240200","configuration":"5a21a067c9041d9585d7513c","claim":"learned-9dp2n","launched":"2027-01-02T09:15:50Z","seen":"2027-01-02T10:00:00Z","memory":32985055232,"reserved":2295332864,"shortfalls":{"cpu":{},"ephemeral-storage":{},"memory":{"lacks":1073741824,"size":34359738368},"pods":{}}},{"plan":"STARTER-1xCPU-1GB","template":"01000000-0000-4000-8000-000030240200","configuration":"690cf4d778d33a7c0b466cdd","claim":"held-9z6ln","launched":"2027-01-02T09:15:50Z","seen":"2027-01-02T10:00:00Z","memory":1030750208,"shortfalls":{"cpu":{},"ephemeral-storage":{},"memory":{},"pods":{}}},{"plan":"STARTER-1xCPU-1GB","template":"01000000-0000-4000-8000-000030240200","configuration":"5a21a067c9041d9585d7513c","claim":"data-46562","launched":"2027-01-02T09:15:50Z","seen":"2027-01-02T10:00:00Z","memory":1030750208,"reserved":530579456,"shortfalls":{"cpu":{},"ephemeral-storage":{},"memory":{},"pods":{}}},{"plan":"CLOUDNATIVE-2xCPU-8GB","template":"01000000-0000-4000-8000-000030240200","configuration":"9cb50d0ef9e050c7369a7b3c","claim":"grown-tzg4w","launched":"2027-01-02T09:15:48Z","seen":"2027-01-02T10:00:00Z","memory":8246001664,"reserved":1641021440,"shortfalls":{"cpu":{},"ephemeral-storage":{},"memory":{},"pods":{}}}]}'
  name: karpenter-learned-capacity
  namespace: kube-system
  uid: 6b846c69-a478-4f6a-82ed-9def6bda2d3d
