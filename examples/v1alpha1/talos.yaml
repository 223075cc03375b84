# A Talos Linux cluster. The Secret is in the controller's namespace and holds worker.yaml.
# docs/tasks/join/talos.md has the steps, and says what has been tested.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: talos
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  bootstrap:
    talos:
      machineConfigSecretRef: {name: talos-worker}
  storage:
    templateSelectorTerms:
      - labels: {os: talos}
  network:
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes # The network that the control plane is on.
      - type: public
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: talos
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: talos}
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
