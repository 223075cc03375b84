# The README's class and NodePool.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: default
spec:
  usePaidHour: true
  packing: {split: true}
  bootstrap:
    uks: {clusterID: 0d000000-0000-4000-8000-000000000000}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  limits: {cpu: "32"}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # No GPU plans. Adding starter cuts the bill, for slower disks and more, smaller nodes.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets. Changing it replaces the nodes.
      terminationGracePeriod: 1h
