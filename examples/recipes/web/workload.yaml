apiVersion: v1
kind: Namespace
metadata:
  name: web
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: web
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: web}
      tolerations:
        - {key: dedicated, value: web, effect: NoSchedule}
      topologySpreadConstraints:
        # Karpenter plans a node for every maxSkew replicas, so raise maxSkew to a third of a larger number of replicas.
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          minDomains: 3 # Without this, the first node to join takes every pod.
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor # A draining node is not one of the three.
          matchLabelKeys: [pod-template-hash] # A rollout's pods may share nodes with the old ones.
          labelSelector:
            matchLabels: {app: web}
      terminationGracePeriodSeconds: 45 # The preStop sleep, and 30 s to finish requests.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: nginxinc/nginx-unprivileged:1.28-alpine
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 15} # The pod goes on serving until every node has stopped sending it requests.
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: web
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: web}
---
# Karpenter does not wait for the load balancer to drop a node, but it does wait for this pod, which it evicts after the
# ordinary ones. Do not let the pod tolerate karpenter.sh/disrupted, or every taint: Karpenter would not wait for it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drain-delay
  namespace: web
spec:
  selector:
    matchLabels: {app: drain-delay}
  template:
    metadata:
      labels: {app: drain-delay}
    spec:
      nodeSelector: {karpenter.sh/nodepool: web}
      tolerations:
        - {key: dedicated, value: web, effect: NoSchedule}
      terminationGracePeriodSeconds: 35 # Longer than the sleep.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65535
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pause
          image: registry.k8s.io/pause:3.10
          lifecycle:
            preStop:
              sleep: {seconds: 30}
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: web
  annotations:
    # The cloud controller manager's README has the first spelling, and its source reads only the second.
    service.beta.kubernetes.io/upcloud-load-balancer-node-selector: |
      matchLabels: {karpenter.sh/nodepool: web}
      matchlabels: {karpenter.sh/nodepool: web}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Cluster # A member whose own pod has gone passes requests to the others.
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
