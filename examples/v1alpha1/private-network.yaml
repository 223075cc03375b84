# Your own image and private network in two zones, with IPv6. Templates and networks belong to one zone,
# so they are chosen by label and by name; `kubectl get ucnc private-network -o yaml` shows the choice for each zone.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: private-network
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  zones: [fi-hel1, fi-hel2]
  bootstrap:
    kubeadm: {}
  storage:
    templateSelectorTerms:
      - labels: {role: kubernetes-node}
    encrypted: true
  network:
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes
      - type: public
        ipFamilies: [IPv4, IPv6]
---
# UpCloud's load balancers reach nodes in one zone, so give their Services a node selector: docs/recipes/web.md#several-zones.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: private-network
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: private-network}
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
    cpu: "32"
