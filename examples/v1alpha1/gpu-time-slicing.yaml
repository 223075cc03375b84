# Four pods that each ask for one nvidia.com/gpu share a GPU. Install NVIDIA's device plugin first, with the
# configuration in ../gpu-device-plugin.yaml, as docs/tasks/gpu.md shows.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: gpu-time-slicing
spec:
  usePaidHour: true
  packing: {split: true} # Replaces running nodes with a set that is clearly cheaper.
  gpu: {timeSlices: 4}
  zones: [fi-hel2]
  bootstrap:
    kubeadm: {}
  storage:
    templateSelectorTerms:
      - title: Ubuntu Server 24.04 LTS (with NVIDIA drivers & CUDA)
    size: 200
    maxSize: 1000 # The disk grows for pods that request more ephemeral storage, such as for a model.
  network:
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes
      - type: public
---
# UpCloud's load balancers reach nodes in one zone, so give their Services a node selector: docs/recipes/web.md#several-zones.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu-time-slicing
spec:
  template:
    metadata:
      labels:
        nvidia.com/gpu.present: "true" # The device plugin's chart selects nodes by this label.
        nvidia.com/device-plugin.config: time-slices-4 # The entry of the plugin's ConfigMap that matches timeSlices.
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: gpu-time-slicing}
      requirements:
        - {key: karpenter.k8s.upcloud/instance-gpu-model, operator: In, values: [NVIDIA-L4, NVIDIA-L40S]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
      # UpCloud's CSI driver tolerates no taint, so pods here cannot mount volumes until you run:
      #   kubectl -n kube-system patch daemonset csi-upcloud-node -p '{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}'
      taints:
        # The chart's pods tolerate this taint. Its optional Node Feature Discovery does so only with this value.
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
  limits:
    nvidia.com/gpu: "4" # Limits count slices, so this is one GPU.
