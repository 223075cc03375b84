# Your own image and private network in two zones, behind UpCloud's firewall. Templates and networks belong to one zone,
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
  firewallRules:
    - {direction: in, action: accept, protocol: tcp, source: 198.51.100.0/24, destinationPorts: "22", comment: SSH from the office}
    # The firewall is stateless, so answers to the node's own connections need rules too. A network plugin that
    # masquerades with --random-fully, such as flannel, uses ports from 1024: open those too, after dropping the node's own.
    - {direction: in, action: accept, protocol: tcp, destinationPorts: 32768-60999}
    - {direction: in, action: accept, protocol: udp, destinationPorts: 32768-60999}
    - {direction: in, action: accept, protocol: icmp}
    - {direction: in, action: drop}
---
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
        # No GPU plans. Adding starter cuts the bill, for slower disks and more, smaller nodes: docs/packing.md#starter-plans.
        - {key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, cloudnative]}
        # At least 2 CPUs and 4 GB, as the system takes too much of anything smaller.
        - {key: karpenter.k8s.upcloud/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.upcloud/instance-memory, operator: Gt, values: ["4095"]}
      # For stateless pods: after this long, a drain overrides PodDisruptionBudgets and do-not-disrupt. Changing it
      # replaces the nodes.
      terminationGracePeriod: 1h
  limits:
    cpu: "64"
