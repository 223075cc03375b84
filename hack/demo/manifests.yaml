# The default packing, which buys the cheapest set of nodes.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: default
spec:
  zones: [fi-hel1, fi-hel2]
  storage:
    template: 01000000-0000-4000-8000-000030240200 # Ubuntu Server 24.04 LTS
  network:
    interfaces:
      - type: public
      - type: utility
  # Simulated servers join by themselves.
  userData: |
    #cloud-config
    runcmd: [[/bin/true]]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  disruption:
    consolidateAfter: 0s
    budgets:
      - nodes: 100%
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: default
      requirements:
        # Core replaces several nodes with one in a single step only in a pool that rules out spot.
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: karpenter.k8s.upcloud/instance-family
          operator: In
          values: [starter, premium, cloudnative]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: default}
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 1500m, memory: 2Gi}
---
# The same three objects, but with Karpenter's own packing.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: plain
spec:
  packing:
    mode: FewestNodes
  zones: [fi-hel1, fi-hel2]
  storage:
    template: 01000000-0000-4000-8000-000030240200 # Ubuntu Server 24.04 LTS
  network:
    interfaces:
      - type: public
      - type: utility
  # Simulated servers join by themselves.
  userData: |
    #cloud-config
    runcmd: [[/bin/true]]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: plain
spec:
  disruption:
    consolidateAfter: 0s
    budgets:
      - nodes: 100%
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.upcloud
        kind: UpCloudNodeClass
        name: plain
      requirements:
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: karpenter.k8s.upcloud/instance-family
          operator: In
          values: [starter, premium, cloudnative]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-plain
spec:
  replicas: 0
  selector:
    matchLabels: {app: web-plain}
  template:
    metadata:
      labels: {app: web-plain}
    spec:
      nodeSelector: {karpenter.sh/nodepool: plain}
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 1500m, memory: 2Gi}
