# Spare room, so that a new pod need not wait for a server to boot. When pods take the room, it is bought again. It needs a
# NodeClass named default.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: headroom
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # No GPU plans. Adding starter cuts the bill, for slower disks and more, smaller nodes: docs/tasks/lower-the-bill.md#starter-plans.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ["4", "8"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets and do-not-disrupt. Changing it
      # replaces the nodes.
      terminationGracePeriod: 1h
  limits:
    cpu: "32"
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: headroom
template:
  spec:
    nodeSelector: {karpenter.sh/nodepool: headroom}
    containers:
      - name: app
        image: registry.k8s.io/pause:3.10 # Never pulled, as no pod is made from this.
        resources:
          requests: {cpu: "3", memory: 4Gi} # At least the largest pod that should start at once.
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: headroom
spec:
  podTemplateRef: {name: headroom}
  replicas: 1
