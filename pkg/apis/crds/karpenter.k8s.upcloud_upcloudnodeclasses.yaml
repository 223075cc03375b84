---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: upcloudnodeclasses.karpenter.k8s.upcloud
spec:
  group: karpenter.k8s.upcloud
  names:
    categories:
    - karpenter
    kind: UpCloudNodeClass
    listKind: UpCloudNodeClassList
    plural: upcloudnodeclasses
    shortNames:
    - ucnc
    - ucncs
    singular: upcloudnodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.usableZones
      name: Zones
      priority: 1
      type: string
    - jsonPath: .status.storageTemplate.title
      name: Template
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.status!="True")].reason
      name: Problem
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          UpCloudNodeClass describes the UpCloud servers that a NodePool launches: where they run, their disk and networks,
          and how they join the cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              UpCloudNodeClassSpec is the desired shape of the servers. Changing a field replaces the existing nodes, unless the
              field says otherwise.
            properties:
              bootstrap:
                description: Bootstrap makes nodes join the cluster by themselves.
                  Without it, userData must do so.
                properties:
                  k3s:
                    description: K3s joins a k3s cluster as an agent.
                    properties:
                      installerURL:
                        description: |-
                          InstallerURL is the script that installs the agent if the image lacks the wanted version. The default is
                          https://get.k3s.io or https://get.rke2.io. Edits replace no node.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://get.k3s.io
                          rule: self.matches('^https?://[!-~]+$') && isURL(self)
                      serverURL:
                        description: 'ServerURL is where agents register: port 6443
                          of a k3s server, or 9345 of an RKE2 one. Edits replace no
                          node.'
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://10.0.0.2:6443
                          rule: self.matches('^https://[!-~]+$') && isURL(self)
                      tokenSecretRef:
                        description: |-
                          TokenSecretRef names a lasting agent token, to use instead of a short-lived one for each node. Rotating it
                          replaces no node.
                        properties:
                          key:
                            description: Key is the key within the Secret. It may
                              be left out if the Secret has only one.
                            maxLength: 253
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      version:
                        description: Version pins the agent's version. The default
                          follows the control plane.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full version such as v1.34.3+k3s1 or
                            v1.34.3+rke2r1
                          rule: self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)[+](k3s|rke2r)[0-9]+$')
                    required:
                    - serverURL
                    type: object
                  kubeadm:
                    description: Kubeadm joins a cluster made with kubeadm.
                    properties:
                      caBundle:
                        description: CABundle is the API server's certificate authority,
                          in PEM.
                        maxLength: 16384
                        type: string
                      downloadURL:
                        description: |-
                          DownloadURL is where a node gets the Kubernetes programs that its image lacks. The default is
                          https://dl.k8s.io/release; a mirror needs the same layout.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://dl.k8s.io/release
                          rule: self.matches('^https?://[!-~]+$') && isURL(self)
                      endpoint:
                        description: Endpoint is the API server's URL as nodes reach
                          it, such as https://10.0.0.2:6443.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://10.0.0.2:6443
                          rule: self.matches('^https://[!-~]+$') && isURL(self)
                      version:
                        description: Version pins the nodes' Kubernetes version. The
                          default follows the control plane.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full version such as v1.34.3
                          rule: self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')
                    type: object
                  rke2:
                    description: RKE2 joins an RKE2 cluster as an agent.
                    properties:
                      installerURL:
                        description: |-
                          InstallerURL is the script that installs the agent if the image lacks the wanted version. The default is
                          https://get.k3s.io or https://get.rke2.io. Edits replace no node.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://get.k3s.io
                          rule: self.matches('^https?://[!-~]+$') && isURL(self)
                      serverURL:
                        description: 'ServerURL is where agents register: port 6443
                          of a k3s server, or 9345 of an RKE2 one. Edits replace no
                          node.'
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://10.0.0.2:6443
                          rule: self.matches('^https://[!-~]+$') && isURL(self)
                      tokenSecretRef:
                        description: |-
                          TokenSecretRef names a lasting agent token, to use instead of a short-lived one for each node. Rotating it
                          replaces no node.
                        properties:
                          key:
                            description: Key is the key within the Secret. It may
                              be left out if the Secret has only one.
                            maxLength: 253
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      version:
                        description: Version pins the agent's version. The default
                          follows the control plane.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full version such as v1.34.3+k3s1 or
                            v1.34.3+rke2r1
                          rule: self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)[+](k3s|rke2r)[0-9]+$')
                    required:
                    - serverURL
                    type: object
                  talos:
                    description: Talos joins a Talos Linux cluster as a worker.
                    properties:
                      machineConfigSecretRef:
                        description: MachineConfigSecretRef names a worker machine
                          config. Rotating it replaces no node.
                        properties:
                          key:
                            description: Key is the key within the Secret. It may
                              be left out if the Secret has only one.
                            maxLength: 253
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      version:
                        description: Version pins the kubelet's version. The default
                          follows the control plane.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full version such as v1.34.3
                          rule: self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')
                    required:
                    - machineConfigSecretRef
                    type: object
                  uks:
                    description: UKS joins an UpCloud Managed Kubernetes cluster.
                    properties:
                      caBundle:
                        description: CABundle is the API server's certificate authority,
                          in PEM.
                        maxLength: 16384
                        type: string
                      clusterDomain:
                        description: ClusterDomain is the cluster's DNS domain. The
                          default is cluster.local. Edits replace no node.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      clusterID:
                        description: ClusterID is the UUID of the cluster, which must
                          be the one that the controller runs against.
                        minLength: 1
                        type: string
                      downloadURL:
                        description: |-
                          DownloadURL is where a node gets the Kubernetes programs that its image lacks. The default is
                          https://dl.k8s.io/release; a mirror needs the same layout.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://dl.k8s.io/release
                          rule: self.matches('^https?://[!-~]+$') && isURL(self)
                      endpoint:
                        description: Endpoint is the API server's URL as nodes reach
                          it, such as https://10.0.0.2:6443.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://10.0.0.2:6443
                          rule: self.matches('^https://[!-~]+$') && isURL(self)
                    required:
                    - clusterID
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of uks, kubeadm, k3s, rke2 and talos
                  rule: '[has(self.uks), has(self.kubeadm), has(self.k3s), has(self.rke2),
                    has(self.talos)].exists_one(set, set)'
                - message: k3s.version must be a k3s release such as v1.34.3+k3s1
                  rule: '!has(self.k3s) || !has(self.k3s.version) || self.k3s.version.contains(''+k3s'')'
                - message: rke2.version must be an RKE2 release such as v1.34.3+rke2r1
                  rule: '!has(self.rke2) || !has(self.rke2.version) || self.rke2.version.contains(''+rke2r'')'
              firewall:
                description: |-
                  Firewall turns on UpCloud's firewall. By default it is on if there are firewallRules, or if the network plugin
                  may serve node ports ahead of the node's own filter. Edits apply in place.
                type: boolean
              firewallDelaySeconds:
                description: |-
                  FirewallDelaySeconds keeps pods off a new node for this long after its rules are set, as UpCloud may take two
                  minutes to apply them. The default is 0. Changing it replaces no node. The maximum leaves half of the ten
                  minutes that Karpenter waits for a replacement node.
                format: int32
                maximum: 300
                minimum: 0
                type: integer
              firewallRules:
                description: |-
                  FirewallRules are set on each server, in order, before pods land on it. Edits apply in place. UpCloud's firewall
                  is stateless, so allow return traffic too. New nodes of a class with rules are not closed: the rules alone decide.
                items:
                  description: |-
                    FirewallRule is one rule of UpCloud's firewall. The first rule that matches a packet decides. A last rule with only
                    a direction and an action is the default for that direction.
                  properties:
                    action:
                      description: Action is accept or drop.
                      enum:
                      - accept
                      - drop
                      type: string
                    comment:
                      description: Comment is shown in UpCloud's control panel.
                      maxLength: 250
                      type: string
                    destination:
                      description: Destination is an address or a CIDR block. The
                        default is any.
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address or a CIDR block, such as 10.0.0.0/8
                        rule: isIP(self) || isCIDR(self)
                    destinationPorts:
                      description: DestinationPorts is a port or a range, such as
                        "22" or "30000-32767". The default is any.
                      pattern: ^[0-9]{1,5}(-[0-9]{1,5})?$
                      type: string
                    direction:
                      description: Direction is in or out.
                      enum:
                      - in
                      - out
                      type: string
                    family:
                      description: Family defaults to that of the rule's addresses.
                        A rule with neither applies to both families.
                      enum:
                      - IPv4
                      - IPv6
                      type: string
                    icmpType:
                      description: ICMPType is the type of ICMP message. The default
                        is any.
                      maximum: 255
                      minimum: 0
                      type: integer
                    protocol:
                      description: Protocol is tcp, udp or icmp. The default is all
                        of them.
                      enum:
                      - tcp
                      - udp
                      - icmp
                      type: string
                    source:
                      description: Source is an address or a CIDR block. The default
                        is any.
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address or a CIDR block, such as 10.0.0.0/8
                        rule: isIP(self) || isCIDR(self)
                    sourcePorts:
                      description: SourcePorts is a port or a range, such as "53"
                        or "30000-32767". The default is any.
                      pattern: ^[0-9]{1,5}(-[0-9]{1,5})?$
                      type: string
                  required:
                  - action
                  - direction
                  type: object
                  x-kubernetes-validations:
                  - message: 'ports need protocol: tcp or udp'
                    rule: '!(has(self.sourcePorts) || has(self.destinationPorts))
                      || (has(self.protocol) && self.protocol != ''icmp'')'
                  - message: 'icmpType needs protocol: icmp'
                    rule: '!has(self.icmpType) || (has(self.protocol) && self.protocol
                      == ''icmp'')'
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              gpu:
                description: GPU sets how pods share a server's GPUs.
                properties:
                  timeSlices:
                    description: TimeSlices is how many pods that each ask for one
                      GPU share a GPU. The default is 1. NodePool limits count slices.
                    format: int32
                    maximum: 64
                    minimum: 1
                    type: integer
                type: object
              host:
                description: Host sets registry mirrors, the sandbox image, images
                  to pull, a proxy and more certificate authorities. It needs bootstrap.
                properties:
                  caCertificates:
                    description: CACertificates are more certificate authorities for
                      the node to trust, in PEM.
                    maxLength: 32768
                    type: string
                  prePullImages:
                    description: |-
                      PrePullImages are pulled in the background while a node joins, through the mirrors and without pull secrets. The join
                      does not wait for them. Changing them replaces no node. Talos cannot pull them.
                    items:
                      description: ImageReference names a container image as a pod
                        does.
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: must be an image such as nginx:1.29 or registry.example.com/team/app:v2,
                          with no https:// and its path in lower case
                        rule: self.matches('^([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?[a-z0-9]+(([._-]+|/)[a-z0-9]+)*(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?(@sha256:[0-9a-f]{64})?$')
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  proxy:
                    description: Proxy is used by the join, the container runtime
                      and the kubelet. Pods do not inherit it.
                    properties:
                      noProxy:
                        description: |-
                          NoProxy lists more hosts, domains, addresses and CIDR blocks to reach directly. The API server, the metadata
                          service and private addresses always are.
                        items:
                          maxLength: 259
                          pattern: ^[A-Za-z0-9.:][A-Za-z0-9._:/-]*$
                          type: string
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: set
                      url:
                        description: URL is the proxy for both HTTP and HTTPS, such
                          as http://10.0.0.3:3128.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL such as https://10.0.0.3:5000, with
                            no user name, password or query
                          rule: self.matches('^https?://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._~/-]*)?$')
                    required:
                    - url
                    type: object
                  registryMirrors:
                    description: RegistryMirrors are tried before the registries that
                      they stand for.
                    items:
                      description: RegistryMirror names where to pull one registry's
                        images from.
                      properties:
                        endpoints:
                          description: Endpoints are the mirrors' URLs, in order.
                            A path is the whole root of the registry API, such as
                            /v2/dockerhub.
                          items:
                            description: HTTPURL is a URL with no credentials, as
                              anyone who can read the class or reach the metadata
                              service would see them.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: must be a URL such as https://10.0.0.3:5000,
                                with no user name, password or query
                              rule: self.matches('^https?://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._~/-]*)?$')
                          maxItems: 8
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        registry:
                          description: Registry is the host in images' names, such
                            as docker.io or registry.k8s.io.
                          maxLength: 259
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[0-9]{1,5})?$
                          type: string
                      required:
                      - endpoints
                      - registry
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - registry
                    x-kubernetes-list-type: map
                  sandboxImage:
                    description: SandboxImage replaces the runtime's pause image,
                      such as registry.k8s.io/pause:3.10.
                    maxLength: 512
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._:/@-]*$
                    type: string
                type: object
              hostnamePrefix:
                description: HostnamePrefix makes the hostname <prefix>-<NodeClaim
                  name> instead of the NodeClaim's name alone.
                maxLength: 64
                type: string
              kubelet:
                description: |-
                  Kubelet sets what the scheduler may use of each node. With bootstrap it also configures the kubelet; without,
                  userData must give the kubelet the same numbers.
                properties:
                  clusterDNS:
                    description: ClusterDNS are the addresses of the cluster's DNS
                      service. With bootstrap the default is read from the cluster.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  config:
                    description: Config holds any other fields of the kubelet's KubeletConfiguration,
                      such as registryPullQPS.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cpuCFSQuota:
                    description: CPUCFSQuota enforces containers' CPU limits. The
                      kubelet's default is true.
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      description: Threshold is a quantity or a percentage.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a percentage up to 100% or a quantity that
                          is not negative, such as 5% or 500Mi (not 500MB)
                        rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)%$')
                          || (isQuantity(self) && !self.startsWith('-'))
                    description: |-
                      EvictionHard are the levels at which pods are evicted at once. Each key overrides one of the kubelet's defaults,
                      such as 100Mi for memory.available.
                    maxProperties: 6
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionMaxPodGracePeriod:
                    description: EvictionMaxPodGracePeriod is the most seconds that
                      a pod gets to stop in a soft eviction.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      description: Threshold is a quantity or a percentage.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a percentage up to 100% or a quantity that
                          is not negative, such as 5% or 500Mi (not 500MB)
                        rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)%$')
                          || (isQuantity(self) && !self.startsWith('-'))
                    description: EvictionSoft are the levels at which pods are evicted
                      after a grace period.
                    maxProperties: 6
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionSoftGracePeriod:
                    additionalProperties:
                      description: GracePeriod is a duration.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration with a unit, such as 90s or 1m30s
                        rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                    description: EvictionSoftGracePeriod is how long each evictionSoft
                      level must be crossed, such as 90s.
                    maxProperties: 6
                    type: object
                  imageGCHighThresholdPercent:
                    description: ImageGCHighThresholdPercent is the disk usage at
                      which unused images are removed. The kubelet's default is 85.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    description: ImageGCLowThresholdPercent is the disk usage down
                      to which they are removed. The kubelet's default is 80.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      description: Quantity is a Kubernetes quantity.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a quantity that is not negative, such as
                          100m, 512Mi or 1G (not 1GB)
                        rule: isQuantity(self) && !self.startsWith('-')
                    description: |-
                      KubeReserved is kept for the kubelet and the container runtime. Each key overrides a default that scales with
                      the plan.
                    maxProperties: 4
                    type: object
                    x-kubernetes-validations:
                    - message: the keys are cpu, memory, ephemeral-storage and pid
                      rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'])
                  maxPods:
                    description: MaxPods is the most pods on a node. The default is
                      110.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  podsPerCore:
                    description: PodsPerCore lowers maxPods on small plans. The default,
                      0, sets no such limit.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      description: Quantity is a Kubernetes quantity.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a quantity that is not negative, such as
                          100m, 512Mi or 1G (not 1GB)
                        rule: isQuantity(self) && !self.startsWith('-')
                    description: SystemReserved is kept for the operating system.
                      The default is nothing.
                    maxProperties: 4
                    type: object
                    x-kubernetes-validations:
                    - message: the keys are cpu, memory, ephemeral-storage and pid
                      rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'])
                type: object
                x-kubernetes-validations:
                - message: each evictionSoft signal needs an entry in evictionSoftGracePeriod
                  rule: '!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod)
                    && k in self.evictionSoftGracePeriod)'
                - message: each evictionSoftGracePeriod signal needs an entry in evictionSoft
                  rule: '!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k,
                    has(self.evictionSoft) && k in self.evictionSoft)'
                - message: imageGCHighThresholdPercent must be above imageGCLowThresholdPercent;
                    set both, as the defaults are 85 and 80
                  rule: '(has(self.imageGCHighThresholdPercent) ? self.imageGCHighThresholdPercent
                    : 85) > (has(self.imageGCLowThresholdPercent) ? self.imageGCLowThresholdPercent
                    : 80)'
              labels:
                additionalProperties:
                  description: LabelValue is the value of an UpCloud label.
                  maxLength: 255
                  type: string
                description: Labels are put on the UpCloud servers, not on the Nodes.
                  Edits apply in place.
                maxProperties: 246
                type: object
                x-kubernetes-validations:
                - message: a label key must be 2 to 32 printable ASCII characters
                    and must not start with an underscore
                  rule: self.all(k, k.matches('^[ -^`-~][ -~]{1,31}$'))
                - message: the controller sets karpenter.sh/{managed-by,nodepool,nodeclaim,created-at},
                    karpenter.k8s.upcloud/nodeclass, karpenter_cluster_id, karpenter_nodeclaim_uid,
                    karpenter_config and karpenter_held itself; choose another label
                    key
                  rule: self.all(k, !(k.lowerAscii() in ['karpenter.sh/managed-by',
                    'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.sh/created-at',
                    'karpenter.k8s.upcloud/nodeclass', 'karpenter_cluster_id', 'karpenter_nodeclaim_uid',
                    'karpenter_config', 'karpenter_held']))
              loginUser:
                description: LoginUser is the account made on each server for SSH
                  access.
                properties:
                  sshKeys:
                    description: SSHKeys are public keys in authorized_keys format.
                    items:
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  username:
                    description: Username defaults to root.
                    type: string
                type: object
              metadata:
                description: 'Metadata is ignored: the metadata service is always
                  on, because cloud-init needs it.'
                type: boolean
              network:
                description: Network lists the server's network interfaces.
                properties:
                  interfaces:
                    description: |-
                      Interfaces are attached in this order. The default is public IPv4, then utility. With bootstrap.uks it is the
                      cluster's private network, utility and, unless the cluster's nodes are private, public IPv4. UpCloud's cloud
                      controller manager initialises only nodes that have a private interface.
                    items:
                      description: Interface is one network interface.
                      properties:
                        ipFamilies:
                          description: IPFamilies are the addresses of a public interface,
                            and are ignored on other types. The default is IPv4.
                          items:
                            description: IPFamily is an IP version.
                            enum:
                            - IPv4
                            - IPv6
                            type: string
                          type: array
                          x-kubernetes-list-type: set
                        network:
                          description: |-
                            Network is the UUID of a private network, and is ignored on other types. With bootstrap.uks the default is the
                            cluster's network.
                          maxLength: 255
                          type: string
                        networkSelectorTerms:
                          description: |-
                            NetworkSelectorTerms choose a private network in each zone, as a private network belongs to one zone. A zone is
                            usable when exactly one network matches any term. Nodes are replaced when the choice changes.
                          items:
                            description: NetworkSelectorTerm matches the private networks
                              that have every field that is set.
                            properties:
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels must all be on the network.
                                minProperties: 1
                                type: object
                              name:
                                description: Name is the network's whole name.
                                minLength: 1
                                type: string
                              uuid:
                                description: UUID is the network's UUID.
                                minLength: 1
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set uuid, name or labels
                              rule: has(self.uuid) || has(self.name) || has(self.labels)
                          maxItems: 30
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        sourceIPFiltering:
                          description: |-
                            SourceIPFiltering drops packets whose source is not the interface's address. UpCloud's default is true. Turn it
                            off on a private interface that carries pod traffic without encapsulation.
                          type: boolean
                        type:
                          description: Type is public, utility (UpCloud's network
                            shared by the account's servers) or private.
                          enum:
                          - public
                          - utility
                          - private
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: set network or networkSelectorTerms, not both
                        rule: '!(has(self.network) && has(self.networkSelectorTerms))'
                      - message: 'networkSelectorTerms need type: private'
                        rule: self.type == 'private' || !has(self.networkSelectorTerms)
                      - message: 'UpCloud refuses sourceIPFiltering: false on a public
                          interface; remove it'
                        rule: self.type != 'public' || !has(self.sourceIPFiltering)
                          || self.sourceIPFiltering
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a node needs an internal address: add an interface
                        of type utility or private'
                      rule: size(self) == 0 || self.exists(i, i.type != 'public')
                type: object
              openPorts:
                description: |-
                  OpenPorts accept connections from the internet, such as 443, "30000-32767" or "51820/udp". Every other port of a
                  public interface is closed, but for SSH if loginUser has keys. It needs bootstrap.
                items:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: a port must be from 1 to 65535
                  rule: self.all(p, type(p) == string || (p >= 1 && p <= 65535))
              packing:
                description: Packing decides which set of nodes is bought for a batch
                  of pods. Changing it drifts no node.
                properties:
                  mode:
                    description: Mode is Cheapest, the default, or FewestNodes.
                    enum:
                    - Cheapest
                    - FewestNodes
                    type: string
                  split:
                    description: |-
                      Split lets consolidation replace running nodes with several that together cost at least 10% less. It has no
                      effect with FewestNodes.
                    type: boolean
                type: object
              requireUserDataSuccess:
                description: |-
                  RequireUserDataSuccess keeps a server from joining if one of your own scripts, or another step of cloud-init,
                  fails. It needs a bootstrap mode other than talos. Changing it replaces no node.
                type: boolean
              serverGroup:
                description: ServerGroup is the UUID of a server group, whose anti-affinity
                  policy spreads servers over hosts.
                type: string
              simpleBackup:
                description: |-
                  SimpleBackup is an UpCloud backup schedule, such as "0400,dailies". The default is "no". Backups outlive their
                  server and are billed until you delete them.
                type: string
              storage:
                description: Storage is the root disk. It is required unless bootstrap.uks
                  is set.
                properties:
                  encrypted:
                    description: Encrypted turns on encryption at rest. New nodes
                      also get it when their UKS cluster has storage encryption.
                    type: boolean
                  maxSize:
                    description: |-
                      MaxSize, in GB, lets a new node's disk grow beyond the usual size, as far as its pods' requests for ephemeral
                      storage need. Changing it drifts no node.
                    maximum: 4096
                    minimum: 10
                    type: integer
                  newestTemplate:
                    description: |-
                      NewestTemplate chooses the newest of the templates that match templateSelectorTerms, and so rolls each new one out
                      by drift. Without it, the template in use is kept while several match.
                    properties:
                      minimumAge:
                        description: MinimumAge is how old a template must be before
                          it is chosen, such as 24h. The default is 0.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration in h, m or s, such as 48h
                          rule: self.matches('^(0|([0-9]{1,5}(s|m|h)){1,3})$')
                    type: object
                  size:
                    description: |-
                      Size is in GB. The default is the size that the plan bundles, or 50 if it bundles none, and at least the
                      template's size.
                    maximum: 4096
                    minimum: 10
                    type: integer
                  template:
                    description: Template is the UUID of the template to clone. With
                      bootstrap.uks the default is the cluster's node image.
                    minLength: 1
                    type: string
                  templateSelectorTerms:
                    description: |-
                      TemplateSelectorTerms choose a template in each zone, as a private template belongs to one zone. Of several
                      matches the one in use is kept, unless newestTemplate is set. Nodes are replaced when the choice changes.
                    items:
                      description: TemplateSelectorTerm matches the templates that
                        have every field that is set.
                      properties:
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels must all be on the template.
                          minProperties: 1
                          type: object
                        title:
                          description: Title is the template's whole title.
                          minLength: 1
                          type: string
                        uuid:
                          description: UUID is the template's UUID.
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set uuid, title or labels
                        rule: has(self.uuid) || has(self.title) || has(self.labels)
                    maxItems: 30
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  tier:
                    description: |-
                      Tier is never overridden: plans that refuse it are not launched. The default is a private template's own tier,
                      or the plan's, or else maxiops. If UpCloud refuses one of the last two, another tier is used.
                    enum:
                    - maxiops
                    - standard
                    - hdd
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set template or templateSelectorTerms, not both
                  rule: '!(has(self.template) && has(self.templateSelectorTerms))'
                - message: 'maxSize is below size: raise maxSize, or remove it'
                  rule: '!has(self.maxSize) || !has(self.size) || self.maxSize >=
                    self.size'
                - message: 'newestTemplate chooses among the matches of templateSelectorTerms:
                    set those, or remove it'
                  rule: '!has(self.newestTemplate) || has(self.templateSelectorTerms)'
              timeZone:
                description: TimeZone is the server's time zone, such as Europe/Helsinki.
                type: string
              usePaidHour:
                description: |-
                  UsePaidHour keeps each node from consolidation until shortly before the end of the hour that UpCloud has already
                  billed. Drift, expiry, repair and interruption are not held back. Changing it replaces no node.
                type: boolean
              userData:
                description: |-
                  UserData is a shell script, cloud-config or MIME message for cloud-init. If it contains "{{" it is a Go template
                  with .InstanceType, .Zone, .NodeLabels, .NodeLabelsCSV and .NodeTaintsCSV. It stays readable on the server for
                  the server's life.
                type: string
              userDataSecretRef:
                description: |-
                  UserDataSecretRef names more user data, held in a Secret in the controller's namespace. Changing the Secret's
                  content replaces the nodes.
                properties:
                  key:
                    description: Key is the key within the Secret. It may be left
                      out if the Secret has only one.
                    maxLength: 253
                    type: string
                  name:
                    description: Name is the Secret's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              zones:
                description: |-
                  Zones are the UpCloud zones to launch in, such as fi-hel1. The default is the UKS cluster's zone, or else the
                  controller's CLUSTER_ZONE. Adding a zone replaces no node; removing one replaces only the nodes in it.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
            type: object
            x-kubernetes-validations:
            - message: 'storage.template is required: set it to a template''s UUID,
                or set storage.templateSelectorTerms'
              rule: (has(self.bootstrap) && has(self.bootstrap.uks)) || (has(self.storage)
                && (has(self.storage.template) || has(self.storage.templateSelectorTerms)))
            - message: 'network.interfaces: a private interface needs a network: set
                network to its UUID, or set networkSelectorTerms'
              rule: (has(self.bootstrap) && has(self.bootstrap.uks)) || !has(self.network)
                || !has(self.network.interfaces) || self.network.interfaces.all(i,
                i.type != 'private' || (has(i.network) && size(i.network) > 0) ||
                has(i.networkSelectorTerms))
            - message: 'firewallRules have no effect with firewall: false; remove
                one of the two'
              rule: '!has(self.firewallRules) || size(self.firewallRules) == 0 ||
                !has(self.firewall) || self.firewall'
            - message: 'openPorts is applied by the join step: set bootstrap, or use
                firewallRules'
              rule: '!has(self.openPorts) || size(self.openPorts) == 0 || has(self.bootstrap)'
            - message: firewallRules alone decide what is open, so openPorts would
                have no effect; remove one of the two
              rule: '!has(self.openPorts) || size(self.openPorts) == 0 || !has(self.firewallRules)
                || size(self.firewallRules) == 0'
            - message: 'host is applied by the join step: set bootstrap, or put these
                settings in userData'
              rule: '!has(self.host) || has(self.bootstrap)'
            - message: 'host.prePullImages cannot be set in a Talos machine config:
                remove the field, and put the images in the template''s image cache'
              rule: '!has(self.host) || !has(self.host.prePullImages) || size(self.host.prePullImages)
                == 0 || !has(self.bootstrap) || !has(self.bootstrap.talos)'
            - message: 'requireUserDataSuccess needs a bootstrap mode that uses cloud-init:
                set bootstrap, or remove the field'
              rule: '!has(self.requireUserDataSuccess) || !self.requireUserDataSuccess
                || (has(self.bootstrap) && !has(self.bootstrap.talos))'
          status:
            description: UpCloudNodeClassStatus is what the controller resolved the
              spec to.
            properties:
              blocks:
                description: 'Blocks are what the controller holds back after failures:
                  for this class, its NodePools, or the whole account.'
                items:
                  description: Block is something that the controller holds back after
                    a failure.
                  properties:
                    atLeast:
                      description: AtLeast limits the block to servers of this size
                        or larger.
                      properties:
                        cores:
                          description: Cores is the number of CPU cores.
                          type: integer
                        diskGB:
                          description: DiskGB is the size of the root disk.
                          type: integer
                        gpus:
                          description: GPUs is the number of GPUs.
                          type: integer
                        memoryMiB:
                          description: MemoryMiB is the memory.
                          type: integer
                        publicIPv4:
                          description: PublicIPv4 is the number of public IPv4 addresses.
                          type: integer
                      type: object
                    class:
                      description: Class is the NodeClass. Without it, the block applies
                        to the whole account.
                      properties:
                        generation:
                          description: Generation is the object's metadata.generation.
                          format: int64
                          type: integer
                        name:
                          description: Name is the object's name.
                          type: string
                        uid:
                          description: UID is the object's UID.
                          type: string
                      type: object
                    diskTier:
                      description: DiskTier is the tier of the root disk.
                      type: string
                    endsWhen:
                      description: EndsWhen describes the event that ends a pause
                        with no fixed time.
                      type: string
                    family:
                      description: Family is the plan's family.
                      type: string
                    kind:
                      description: Kind is the reason that conditions, events and
                        metrics give, such as SoldOut.
                      type: string
                    lastStrike:
                      description: LastStrike is when the latest failure happened.
                      format: date-time
                      type: string
                    message:
                      description: Message says what failed.
                      type: string
                    nodeClaim:
                      description: NodeClaim is the UID of a NodeClaim.
                      type: string
                    plan:
                      description: Plan is the plan's name.
                      type: string
                    pool:
                      description: Pool is the NodePool.
                      properties:
                        generation:
                          description: Generation is the object's metadata.generation.
                          format: int64
                          type: integer
                        name:
                          description: Name is the object's name.
                          type: string
                        uid:
                          description: UID is the object's UID.
                          type: string
                      type: object
                    source:
                      description: Source is what the block was set for, such as Refusal
                        or FailedNodes.
                      type: string
                    strikes:
                      description: Strikes counts the failures in a row. For some
                        sources, each one doubles the pause.
                      type: integer
                    trial:
                      description: Trial is the UID of the one NodeClaim that may
                        launch despite the block.
                      type: string
                    until:
                      description: Until is when the pause ends. A block may stay
                        listed after that, while its strikes still count.
                      format: date-time
                      type: string
                    zone:
                      description: Zone is the zone's name.
                      type: string
                  required:
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions say whether the class can launch servers and,
                  if not, what to do.
                items:
                  description: Condition aliases the upstream type and adds additional
                    helper methods
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              kubernetesVersion:
                description: KubernetesVersion is the version that new nodes are told
                  to run.
                type: string
              nodePortsBypassFilter:
                description: |-
                  NodePortsBypassFilter is true when the network plugin may serve node ports ahead of a node's own filter, and the
                  account can close them with UpCloud's firewall.
                type: boolean
              refusedTiers:
                description: RefusedTiers are the disk tiers that UpCloud refused
                  after the controller had chosen them. New nodes get another.
                items:
                  description: RefusedTier is a disk tier that UpCloud refused for
                    a plan.
                  properties:
                    plan:
                      description: Plan is the plan's name. The other plans of its
                        family avoid the tier too.
                      type: string
                    template:
                      description: Template is the UUID of the template that was to
                        be cloned, which may have been the cause.
                      type: string
                    tier:
                      description: Tier is the tier that was refused.
                      type: string
                    until:
                      description: Until is when the tier is tried again.
                      format: date-time
                      type: string
                  required:
                  - plan
                  - template
                  - tier
                  - until
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              storageTemplate:
                description: StorageTemplate is the template of the first zone that
                  has one.
                properties:
                  size:
                    description: Size is in GB.
                    type: integer
                  tier:
                    description: Tier is set for a private template, whose clones
                      must keep it.
                    type: string
                  title:
                    description: Title is the template's title.
                    type: string
                  uuid:
                    description: UUID identifies the template.
                    type: string
                required:
                - uuid
                type: object
              uks:
                description: UKS describes the managed cluster that nodes join.
                properties:
                  encryptedStorage:
                    description: EncryptedStorage is true when the cluster encrypts
                      its nodes' disks. New nodes follow it, and it replaces none.
                    type: boolean
                  name:
                    description: Name is the cluster's name.
                    type: string
                  network:
                    description: Network is the UUID of the cluster's private network.
                    type: string
                  nodeLimit:
                    description: NodeLimit is the most nodes that the cluster's plan
                      allows. Packing uses it unless the controller is given a limit.
                    format: int32
                    type: integer
                  privateNodes:
                    description: PrivateNodes is true when the cluster's nodes have
                      no public address.
                    type: boolean
                  version:
                    description: Version is the cluster's Kubernetes minor version.
                    type: string
                  zone:
                    description: Zone is the cluster's zone.
                    type: string
                required:
                - name
                - network
                - zone
                type: object
              usableZones:
                description: UsableZones names the zones that get offerings, separated
                  by commas.
                type: string
              userDataHash:
                description: UserDataHash is a digest of the content behind userDataSecretRef.
                type: string
              zones:
                description: Zones are the wanted zones that exist, each with what
                  was chosen for it.
                items:
                  description: ZoneStatus is one zone and what servers in it are made
                    from.
                  properties:
                    description:
                      description: Description is UpCloud's name for the place.
                      type: string
                    id:
                      description: ID is the zone's name, such as fi-hel1.
                      type: string
                    message:
                      description: Message says why the zone gets no offerings.
                      type: string
                    networks:
                      description: Networks has the network of each private interface,
                        in order.
                      items:
                        description: PrivateNetwork is a private network.
                        properties:
                          name:
                            description: Name is the network's name.
                            type: string
                          uuid:
                            description: UUID identifies the network.
                            type: string
                        required:
                        - uuid
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    template:
                      description: Template is cloned for the root disk.
                      properties:
                        size:
                          description: Size is in GB.
                          type: integer
                        tier:
                          description: Tier is set for a private template, whose clones
                            must keep it.
                          type: string
                        title:
                          description: Title is the template's title.
                          type: string
                        uuid:
                          description: UUID identifies the template.
                          type: string
                      required:
                      - uuid
                      type: object
                  required:
                  - id
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
