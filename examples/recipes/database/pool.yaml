# Nodes for databases alone, which Karpenter replaces only when you release their pods.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: database
spec:
  bootstrap:
    uks:
      clusterID: 0d000000-0000-4000-8000-000000000000 # From `upctl kubernetes list`.
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: database
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: database}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # UpCloud's CSI driver tolerates no taint, so pods here cannot mount volumes until you run:
      #   kubectl -n kube-system patch daemonset csi-upcloud-node -p '{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}'
      taints:
        - {key: dedicated, value: database, effect: NoSchedule}
      # Leave terminationGracePeriod out: with it, drift overrides the pod's do-not-disrupt annotation.
      expireAfter: Never
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m # A node outlasts a restart of its pod.
    budgets:
      - nodes: "1"
  limits:
    cpu: "16" # Leave room for one more node, as a replacement starts before the old node goes.
