# One replica in each of three zones. A private network belongs to one zone, so each zone needs a network of this name,
# and routing to the others that you provide.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: zonal-spread
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  zones: [fi-hel1, fi-hel2, se-sto1]
  bootstrap:
    kubeadm: {}
  storage:
    template: 01000000-0000-4000-8000-000030240200 # Ubuntu Server 24.04 LTS
  network:
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes
      - type: public
---
# UpCloud's load balancers reach nodes in one zone, so give their Services a node selector: docs/recipes/web.md#several-zones.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: zonal-spread
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: zonal-spread}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # No GPU plans. Adding starter cuts the bill, for slower disks and more, smaller nodes: docs/tasks/lower-the-bill.md#starter-plans.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets and do-not-disrupt. Changing it
      # replaces the nodes.
      terminationGracePeriod: 1h
  limits:
    cpu: "64"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zonal-spread
spec:
  replicas: 3
  selector:
    matchLabels: {app: zonal-spread}
  template:
    metadata:
      labels: {app: zonal-spread}
    spec:
      nodeSelector: {karpenter.sh/nodepool: zonal-spread}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          # The scheduler knows only the zones that have a node. Without this, the first node to join takes every pod.
          minDomains: 3
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: zonal-spread}
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 100m, memory: 64Mi}
