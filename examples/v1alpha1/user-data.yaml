# Without spec.bootstrap, your own user data joins the node. The kubelet must register under the server's hostname with
# --provider-id=upcloud:////<server UUID> and with the taints below. This script assumes an image that has join-node.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: user-data
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  storage:
    template: 01000000-0000-4000-8000-000030240200 # Ubuntu Server 24.04 LTS
    size: 80
    tier: maxiops
  network:
    # Without bootstrap, nothing would close a public address, so these nodes go out through the network's NAT gateway.
    # docs/tasks/firewall.md#your-own-rules has rules for nodes that need one.
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes
  labels:
    team: platform
  userData: |
    #!/bin/sh
    set -eu
    join-node \
      --provider-id="upcloud:////$(cloud-init query instance_id)" \
      --register-with-taints='{{ .NodeTaintsCSV }}'
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: user-data
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: user-data}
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
    cpu: "64"
  disruption:
    consolidateAfter: 0s
