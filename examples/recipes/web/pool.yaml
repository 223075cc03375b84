# The nodes that run the web pods. They are also the load balancer's only members.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: web
spec:
  usePaidHour: true
  bootstrap:
    uks:
      clusterID: 0d000000-0000-4000-8000-000000000000 # From `upctl kubernetes list`.
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # Keeps other workloads in their own pools. A DaemonSet that must run here has to tolerate it, and UpCloud's CSI
      # driver does not: see docs/recipes/database.md#volumes-on-tainted-nodes.
      taints:
        - {key: dedicated, value: web, effect: NoSchedule}
      # Expiry ignores budgets, and nodes that were bought together expire together. All of them would leave the load
      # balancer at once, even while the PodDisruptionBudget kept their pods running.
      expireAfter: Never
      # After this long, a drain overrides the PodDisruptionBudget. Changing it replaces the nodes.
      terminationGracePeriod: 1h
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 0s
    budgets:
      - nodes: "1" # One member leaves at a time.
  limits:
    cpu: "64" # At most 32 nodes, of the 100 members that a load balancer takes.
