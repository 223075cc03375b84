# Nodes with no public address. They reach the internet through the NAT gateway of the cluster's network, and pull
# images through a mirror. The pool has no taint, as it is meant for all of the cluster's pods.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: private-cluster
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  bootstrap:
    uks:
      clusterID: 0d000000-0000-4000-8000-000000000000 # From `upctl kubernetes list`.
  network:
    interfaces:
      - type: private # The cluster's network.
      - type: utility
  host:
    # A URL with a path names the whole root of the registry API, /v2 included.
    registryMirrors:
      - registry: registry.k8s.io
        endpoints: [https://mirror.example.com/v2/k8s]
      - registry: docker.io
        endpoints: [https://mirror.example.com/v2/docker]
      - registry: quay.io
        endpoints: [https://mirror.example.com/v2/quay]
      - registry: ghcr.io
        endpoints: [https://mirror.example.com/v2/ghcr]
    sandboxImage: mirror.example.com/k8s/pause:3.10
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: private-cluster
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: private-cluster}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets and do-not-disrupt. Changing it
      # replaces the nodes.
      terminationGracePeriod: 1h
  limits:
    cpu: "32"
