# GPU nodes for a k3s cluster. On UKS, apply uks.yaml instead.
apiVersion: karpenter.k8s.upcloud/v1alpha1
kind: UpCloudNodeClass
metadata:
  name: gpu-inference-k3s
spec:
  usePaidHour: true
  zones: [fi-hel2] # The zone that has GPUs.
  bootstrap:
    k3s:
      serverURL: https://172.16.0.2:6443
  storage:
    templateSelectorTerms:
      - title: Ubuntu Server 24.04 LTS (with NVIDIA drivers & CUDA)
    size: 200 # For the server's image and the model.
    maxSize: 1000 # The disk grows for pods that request more ephemeral storage.
  network:
    interfaces:
      - type: private
        networkSelectorTerms:
          - name: kubernetes # A network in fi-hel2 that reaches the rest of the cluster.
      - type: public
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu-inference-k3s
spec:
  template:
    metadata:
      labels:
        workload: gpu-inference
        nvidia.com/gpu.present: "true" # The device plugin's chart selects nodes by this label.
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: gpu-inference-k3s}
      requirements:
        - {key: karpenter.k8s.upcloud/instance-gpu-model, operator: In, values: [NVIDIA-L4, NVIDIA-L40S]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]} # A spot server is reclaimed with no notice.
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
      expireAfter: Never # Expiry does not wait for a replacement.
      terminationGracePeriod: 1h
  disruption:
    consolidationPolicy: WhenEmpty # A pod that is moved must load its model again.
    consolidateAfter: 0s
    budgets:
      - nodes: "1"
  limits:
    nvidia.com/gpu: "2" # One more than the replicas, so that a drifted node can be replaced.
