# Nodes for CI jobs on UKS. docs/recipes/ci-runners.md has the steps.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: ci-runners
spec:
  usePaidHour: true # An idle node waits for the next job until its billed hour ends.
  storage:
    maxSize: 1000 # GB. A new node's disk grows to hold its jobs' ephemeral-storage requests.
  bootstrap:
    uks:
      clusterID: 0d000000-0000-4000-8000-000000000000 # From `upctl kubernetes list`.
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: ci-runners
  annotations:
    karpenter.k8s.upcloud/max-hourly-cost: "0.50" # In the account's currency.
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: ci-runners}
      taints:
        - {key: dedicated, value: ci-runners, effect: NoSchedule}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # These plans bundle no disk. A bundle would be wasted, as a disk that outgrows it is billed in full.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [cloudnative]}
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # A node that is never idle is still replaced once a day.
      expireAfter: 24h
      # After this long, a drain overrides do-not-disrupt. Keep it above the jobs' activeDeadlineSeconds.
      terminationGracePeriod: 3h
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 0s # A longer wait can keep a node for another paid hour.
    budgets:
      - nodes: "100%" # Nodes that were bought together can go together.
  limits:
    cpu: "64"
