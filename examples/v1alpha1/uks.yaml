# UpCloud Managed Kubernetes. The zone, network and image are the cluster's.
# docs/tasks/join/uks.md has the steps, and says what has been tested.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: uks
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  bootstrap:
    uks:
      clusterID: 0d000000-0000-4000-8000-000000000000 # From `upctl kubernetes list`.
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: uks
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: uks}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # No GPU plans. Adding starter cuts the bill, for slower disks and more, smaller nodes: docs/tasks/lower-the-bill.md#starter-plans.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets and do-not-disrupt. Changing it
      # replaces the nodes.
      terminationGracePeriod: 1h
  limits:
    cpu: "16"
