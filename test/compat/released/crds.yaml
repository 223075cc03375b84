CapacityBuffer: {"group":"autoscaling.x-k8s.io","plural":"capacitybuffers","scope":"Namespaced"}
CapacityBuffer as autoscaling: {}
CapacityBuffer as cb: {}
CapacityBuffer/v1beta1: {"type":"object"}
CapacityBuffer/v1beta1.apiVersion: {"type":"string"}
CapacityBuffer/v1beta1.kind: {"type":"string"}
CapacityBuffer/v1beta1.metadata: {"type":"object"}
CapacityBuffer/v1beta1.spec: {"required":true,"rules":["!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)","!(has(self.podTemplateRef) && has(self.scalableRef))"],"type":"object"}
CapacityBuffer/v1beta1.spec.limits: {"type":"object"}
CapacityBuffer/v1beta1.spec.limits{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
CapacityBuffer/v1beta1.spec.percentage: {"format":"int32","minimum":0,"type":"integer"}
CapacityBuffer/v1beta1.spec.podTemplateRef: {"type":"object"}
CapacityBuffer/v1beta1.spec.podTemplateRef.name: {"minLength":1,"required":true,"type":"string"}
CapacityBuffer/v1beta1.spec.provisioningStrategy: {"default":"buffer.x-k8s.io/active-capacity","type":"string"}
CapacityBuffer/v1beta1.spec.replicas: {"format":"int32","minimum":0,"type":"integer"}
CapacityBuffer/v1beta1.spec.scalableRef: {"type":"object"}
CapacityBuffer/v1beta1.spec.scalableRef.apiGroup: {"type":"string"}
CapacityBuffer/v1beta1.spec.scalableRef.kind: {"minLength":1,"required":true,"type":"string"}
CapacityBuffer/v1beta1.spec.scalableRef.name: {"minLength":1,"required":true,"type":"string"}
CapacityBuffer/v1beta1.status: {"type":"object"}
CapacityBuffer/v1beta1.status.conditions: {"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"}
CapacityBuffer/v1beta1.status.conditions[]: {"type":"object"}
CapacityBuffer/v1beta1.status.conditions[].lastTransitionTime: {"format":"date-time","required":true,"type":"string"}
CapacityBuffer/v1beta1.status.conditions[].message: {"maxLength":32768,"required":true,"type":"string"}
CapacityBuffer/v1beta1.status.conditions[].observedGeneration: {"format":"int64","minimum":0,"type":"integer"}
CapacityBuffer/v1beta1.status.conditions[].reason: {"maxLength":1024,"minLength":1,"pattern":"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$","required":true,"type":"string"}
CapacityBuffer/v1beta1.status.conditions[].status: {"enum":["True","False","Unknown"],"required":true,"type":"string"}
CapacityBuffer/v1beta1.status.conditions[].type: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$","required":true,"type":"string"}
CapacityBuffer/v1beta1.status.podTemplateGeneration: {"format":"int64","type":"integer"}
CapacityBuffer/v1beta1.status.podTemplateRef: {"type":"object"}
CapacityBuffer/v1beta1.status.podTemplateRef.name: {"minLength":1,"required":true,"type":"string"}
CapacityBuffer/v1beta1.status.provisioningStrategy: {"type":"string"}
CapacityBuffer/v1beta1.status.replicas: {"format":"int32","type":"integer"}
NodeClaim: {"group":"karpenter.sh","plural":"nodeclaims","scope":"Cluster"}
NodeClaim as karpenter: {}
NodeClaim/v1: {"type":"object"}
NodeClaim/v1.apiVersion: {"type":"string"}
NodeClaim/v1.kind: {"type":"string"}
NodeClaim/v1.metadata: {"type":"object"}
NodeClaim/v1.spec: {"required":true,"rules":["self == oldSelf"],"type":"object"}
NodeClaim/v1.spec.expireAfter: {"default":"720h","pattern":"^(([0-9]+(s|m|h))+|Never)$","type":"string"}
NodeClaim/v1.spec.nodeClassRef: {"required":true,"type":"object"}
NodeClaim/v1.spec.nodeClassRef.group: {"pattern":"^[^/]*$","required":true,"rules":["self != ''"],"type":"string"}
NodeClaim/v1.spec.nodeClassRef.kind: {"required":true,"rules":["self != ''"],"type":"string"}
NodeClaim/v1.spec.nodeClassRef.name: {"required":true,"rules":["self != ''"],"type":"string"}
NodeClaim/v1.spec.requirements: {"maxItems":100,"required":true,"rules":["self.all(x, x.operator == 'In' ? x.values.size() != 0 : true)","self.all(x, (x.operator == 'Gt' || x.operator == 'Lt' || x.operator == 'Gte' || x.operator == 'Lte') ? (x.values.size() == 1 && int(x.values[0]) >= 0) : true)","self.all(x, (x.operator == 'In' && has(x.minValues)) ? x.values.size() >= x.minValues : true)"],"type":"array","x-kubernetes-list-type":"atomic"}
NodeClaim/v1.spec.requirements[]: {"type":"object"}
NodeClaim/v1.spec.requirements[].key: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"rules":["self in [\"karpenter.sh/capacity-type\", \"karpenter.sh/nodepool\"] || !self.find(\"^([^/]+)\").endsWith(\"karpenter.sh\")","self != \"kubernetes.io/hostname\""],"type":"string"}
NodeClaim/v1.spec.requirements[].minValues: {"maximum":50,"minimum":1,"type":"integer"}
NodeClaim/v1.spec.requirements[].operator: {"enum":["In","NotIn","Exists","DoesNotExist","Gt","Lt","Gte","Lte"],"required":true,"type":"string"}
NodeClaim/v1.spec.requirements[].values: {"maxLength":63,"pattern":"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$","type":"array","x-kubernetes-list-type":"atomic"}
NodeClaim/v1.spec.requirements[].values[]: {"type":"string"}
NodeClaim/v1.spec.resources: {"type":"object"}
NodeClaim/v1.spec.resources.requests: {"type":"object"}
NodeClaim/v1.spec.resources.requests{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
NodeClaim/v1.spec.startupTaints: {"type":"array","x-kubernetes-list-type":"atomic"}
NodeClaim/v1.spec.startupTaints[]: {"type":"object"}
NodeClaim/v1.spec.startupTaints[].effect: {"enum":["NoSchedule","PreferNoSchedule","NoExecute"],"required":true,"type":"string"}
NodeClaim/v1.spec.startupTaints[].key: {"minLength":1,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"type":"string"}
NodeClaim/v1.spec.startupTaints[].timeAdded: {"format":"date-time","type":"string"}
NodeClaim/v1.spec.startupTaints[].value: {"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","type":"string"}
NodeClaim/v1.spec.taints: {"type":"array","x-kubernetes-list-type":"atomic"}
NodeClaim/v1.spec.taints[]: {"type":"object"}
NodeClaim/v1.spec.taints[].effect: {"enum":["NoSchedule","PreferNoSchedule","NoExecute"],"required":true,"type":"string"}
NodeClaim/v1.spec.taints[].key: {"minLength":1,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"type":"string"}
NodeClaim/v1.spec.taints[].timeAdded: {"format":"date-time","type":"string"}
NodeClaim/v1.spec.taints[].value: {"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","type":"string"}
NodeClaim/v1.spec.terminationGracePeriod: {"pattern":"^([0-9]+(s|m|h))+$","type":"string"}
NodeClaim/v1.status: {"type":"object"}
NodeClaim/v1.status.allocatable: {"type":"object"}
NodeClaim/v1.status.allocatable{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
NodeClaim/v1.status.capacity: {"type":"object"}
NodeClaim/v1.status.capacity{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
NodeClaim/v1.status.conditions: {"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"}
NodeClaim/v1.status.conditions[]: {"type":"object"}
NodeClaim/v1.status.conditions[].lastTransitionTime: {"format":"date-time","required":true,"type":"string"}
NodeClaim/v1.status.conditions[].message: {"maxLength":32768,"type":"string"}
NodeClaim/v1.status.conditions[].observedGeneration: {"format":"int64","minimum":0,"type":"integer"}
NodeClaim/v1.status.conditions[].reason: {"maxLength":1024,"pattern":"^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?|)$","type":"string"}
NodeClaim/v1.status.conditions[].status: {"enum":["True","False","Unknown"],"required":true,"type":"string"}
NodeClaim/v1.status.conditions[].type: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$","required":true,"type":"string"}
NodeClaim/v1.status.imageID: {"type":"string"}
NodeClaim/v1.status.lastPodEventTime: {"format":"date-time","type":"string"}
NodeClaim/v1.status.nodeName: {"type":"string"}
NodeClaim/v1.status.providerID: {"type":"string"}
NodeOverlay: {"group":"karpenter.sh","plural":"nodeoverlays","scope":"Cluster"}
NodeOverlay as karpenter: {}
NodeOverlay as overlays: {}
NodeOverlay/v1alpha1: {"type":"object"}
NodeOverlay/v1alpha1.apiVersion: {"type":"string"}
NodeOverlay/v1alpha1.kind: {"type":"string"}
NodeOverlay/v1alpha1.metadata: {"type":"object"}
NodeOverlay/v1alpha1.spec: {"required":true,"rules":["!has(self.price) || !has(self.priceAdjustment)"],"type":"object"}
NodeOverlay/v1alpha1.spec.capacity: {"rules":["self.all(x, !(x in ['cpu', 'memory', 'ephemeral-storage', 'pods']))"],"type":"object"}
NodeOverlay/v1alpha1.spec.capacity{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
NodeOverlay/v1alpha1.spec.price: {"pattern":"^\\d+(\\.\\d+)?$","type":"string"}
NodeOverlay/v1alpha1.spec.priceAdjustment: {"pattern":"^(([+-]{1}(\\d*\\.?\\d+))|(\\+{1}\\d*\\.?\\d+%)|(^(-\\d{1,2}(\\.\\d+)?%)$)|(-100%))$","type":"string"}
NodeOverlay/v1alpha1.spec.requirements: {"maxItems":100,"required":true,"rules":["self.all(x, x.operator == 'NotIn' ? x.values.size() != 0 : true)","self.all(x, x.operator == 'In' ? x.values.size() != 0 : true)","self.all(x, (x.operator == 'Gt' || x.operator == 'Lt' || x.operator == 'Gte' || x.operator == 'Lte') ? (x.values.size() == 1 && int(x.values[0]) >= 0) : true)"],"type":"array","x-kubernetes-list-type":"atomic"}
NodeOverlay/v1alpha1.spec.requirements[]: {"type":"object"}
NodeOverlay/v1alpha1.spec.requirements[].key: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"rules":["self in [\"karpenter.sh/capacity-type\", \"karpenter.sh/nodepool\"] || !self.find(\"^([^/]+)\").endsWith(\"karpenter.sh\")","self != \"kubernetes.io/hostname\""],"type":"string"}
NodeOverlay/v1alpha1.spec.requirements[].operator: {"enum":["In","NotIn","Exists","DoesNotExist","Gt","Lt","Gte","Lte"],"required":true,"type":"string"}
NodeOverlay/v1alpha1.spec.requirements[].values: {"maxLength":63,"pattern":"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$","type":"array","x-kubernetes-list-type":"atomic"}
NodeOverlay/v1alpha1.spec.requirements[].values[]: {"type":"string"}
NodeOverlay/v1alpha1.spec.weight: {"format":"int32","maximum":10000,"minimum":1,"type":"integer"}
NodeOverlay/v1alpha1.status: {"type":"object"}
NodeOverlay/v1alpha1.status.conditions: {"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"}
NodeOverlay/v1alpha1.status.conditions[]: {"type":"object"}
NodeOverlay/v1alpha1.status.conditions[].lastTransitionTime: {"format":"date-time","required":true,"type":"string"}
NodeOverlay/v1alpha1.status.conditions[].message: {"maxLength":32768,"required":true,"type":"string"}
NodeOverlay/v1alpha1.status.conditions[].observedGeneration: {"format":"int64","minimum":0,"type":"integer"}
NodeOverlay/v1alpha1.status.conditions[].reason: {"maxLength":1024,"minLength":1,"pattern":"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$","required":true,"type":"string"}
NodeOverlay/v1alpha1.status.conditions[].status: {"enum":["True","False","Unknown"],"required":true,"type":"string"}
NodeOverlay/v1alpha1.status.conditions[].type: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$","required":true,"type":"string"}
NodePool: {"group":"karpenter.sh","plural":"nodepools","scope":"Cluster"}
NodePool as karpenter: {}
NodePool/v1: {"type":"object"}
NodePool/v1.apiVersion: {"type":"string"}
NodePool/v1.kind: {"type":"string"}
NodePool/v1.metadata: {"type":"object"}
NodePool/v1.spec: {"required":true,"rules":["has(self.replicas) == has(oldSelf.replicas)","!has(self.replicas) || (!has(self.limits) || size(self.limits) == 0 || (size(self.limits) == 1 && 'nodes' in self.limits))","!has(self.replicas) || !has(self.weight)"],"type":"object"}
NodePool/v1.spec.disruption: {"default":{"consolidateAfter":"0s"},"type":"object"}
NodePool/v1.spec.disruption.budgets: {"default":[{"nodes":"10%"}],"maxItems":50,"rules":["self.all(x, has(x.schedule) == has(x.duration))"],"type":"array","x-kubernetes-list-type":"atomic"}
NodePool/v1.spec.disruption.budgets[]: {"type":"object"}
NodePool/v1.spec.disruption.budgets[].duration: {"pattern":"^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$","type":"string"}
NodePool/v1.spec.disruption.budgets[].nodes: {"default":"10%","pattern":"^((100|[0-9]{1,2})%|[0-9]+)$","required":true,"type":"string"}
NodePool/v1.spec.disruption.budgets[].reasons: {"maxItems":50,"type":"array","x-kubernetes-list-type":"set"}
NodePool/v1.spec.disruption.budgets[].reasons[]: {"enum":["Underutilized","Empty","Drifted","Unhealthy"],"type":"string"}
NodePool/v1.spec.disruption.budgets[].schedule: {"pattern":"^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\\s(.+)\\s(.+)\\s(.+)\\s(.+))$","type":"string"}
NodePool/v1.spec.disruption.consolidateAfter: {"default":"0s","pattern":"^(([0-9]+(s|m|h))+|Never)$","type":"string"}
NodePool/v1.spec.disruption.consolidationPolicy: {"default":"WhenEmptyOrUnderutilized","enum":["WhenEmpty","WhenEmptyOrUnderutilized","Balanced"],"type":"string"}
NodePool/v1.spec.limits: {"type":"object"}
NodePool/v1.spec.limits{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
NodePool/v1.spec.replicas: {"format":"int64","minimum":0,"type":"integer"}
NodePool/v1.spec.template: {"required":true,"type":"object"}
NodePool/v1.spec.template.metadata: {"type":"object"}
NodePool/v1.spec.template.metadata.annotations: {"type":"object","x-kubernetes-map-type":"granular"}
NodePool/v1.spec.template.metadata.annotations{}: {"type":"string"}
NodePool/v1.spec.template.metadata.labels: {"maxProperties":100,"rules":["self.all(x, x in [\"karpenter.sh/capacity-type\", \"karpenter.sh/nodepool\"] || !x.find(\"^([^/]+)\").endsWith(\"karpenter.sh\"))","self.all(x, x != \"karpenter.sh/nodepool\")","self.all(x, x != \"kubernetes.io/hostname\")"],"type":"object","x-kubernetes-map-type":"atomic"}
NodePool/v1.spec.template.metadata.labels{}: {"maxLength":63,"pattern":"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$","type":"string"}
NodePool/v1.spec.template.spec: {"required":true,"type":"object"}
NodePool/v1.spec.template.spec.expireAfter: {"default":"720h","pattern":"^(([0-9]+(s|m|h))+|Never)$","type":"string"}
NodePool/v1.spec.template.spec.nodeClassRef: {"required":true,"rules":["self.group == oldSelf.group","self.kind == oldSelf.kind"],"type":"object"}
NodePool/v1.spec.template.spec.nodeClassRef.group: {"pattern":"^[^/]*$","required":true,"rules":["self != ''"],"type":"string"}
NodePool/v1.spec.template.spec.nodeClassRef.kind: {"required":true,"rules":["self != ''"],"type":"string"}
NodePool/v1.spec.template.spec.nodeClassRef.name: {"required":true,"rules":["self != ''"],"type":"string"}
NodePool/v1.spec.template.spec.requirements: {"maxItems":100,"required":true,"rules":["self.all(x, x.operator == 'In' ? x.values.size() != 0 : true)","self.all(x, (x.operator == 'Gt' || x.operator == 'Lt' || x.operator == 'Gte' || x.operator == 'Lte') ? (x.values.size() == 1 && int(x.values[0]) >= 0) : true)","self.all(x, (x.operator == 'In' && has(x.minValues)) ? x.values.size() >= x.minValues : true)"],"type":"array","x-kubernetes-list-type":"atomic"}
NodePool/v1.spec.template.spec.requirements[]: {"type":"object"}
NodePool/v1.spec.template.spec.requirements[].key: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"rules":["self in [\"karpenter.sh/capacity-type\", \"karpenter.sh/nodepool\"] || !self.find(\"^([^/]+)\").endsWith(\"karpenter.sh\")","self != \"karpenter.sh/nodepool\"","self != \"kubernetes.io/hostname\""],"type":"string"}
NodePool/v1.spec.template.spec.requirements[].minValues: {"maximum":50,"minimum":1,"type":"integer"}
NodePool/v1.spec.template.spec.requirements[].operator: {"enum":["In","NotIn","Exists","DoesNotExist","Gt","Lt","Gte","Lte"],"required":true,"type":"string"}
NodePool/v1.spec.template.spec.requirements[].values: {"maxLength":63,"pattern":"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$","type":"array","x-kubernetes-list-type":"atomic"}
NodePool/v1.spec.template.spec.requirements[].values[]: {"type":"string"}
NodePool/v1.spec.template.spec.startupTaints: {"type":"array","x-kubernetes-list-type":"atomic"}
NodePool/v1.spec.template.spec.startupTaints[]: {"type":"object"}
NodePool/v1.spec.template.spec.startupTaints[].effect: {"enum":["NoSchedule","PreferNoSchedule","NoExecute"],"required":true,"type":"string"}
NodePool/v1.spec.template.spec.startupTaints[].key: {"minLength":1,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"type":"string"}
NodePool/v1.spec.template.spec.startupTaints[].timeAdded: {"format":"date-time","type":"string"}
NodePool/v1.spec.template.spec.startupTaints[].value: {"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","type":"string"}
NodePool/v1.spec.template.spec.taints: {"type":"array","x-kubernetes-list-type":"atomic"}
NodePool/v1.spec.template.spec.taints[]: {"type":"object"}
NodePool/v1.spec.template.spec.taints[].effect: {"enum":["NoSchedule","PreferNoSchedule","NoExecute"],"required":true,"type":"string"}
NodePool/v1.spec.template.spec.taints[].key: {"minLength":1,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","required":true,"type":"string"}
NodePool/v1.spec.template.spec.taints[].timeAdded: {"format":"date-time","type":"string"}
NodePool/v1.spec.template.spec.taints[].value: {"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$","type":"string"}
NodePool/v1.spec.template.spec.terminationGracePeriod: {"pattern":"^([0-9]+(s|m|h))+$","type":"string"}
NodePool/v1.spec.weight: {"format":"int32","maximum":100,"minimum":1,"type":"integer"}
NodePool/v1.status: {"type":"object"}
NodePool/v1.status.conditions: {"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"}
NodePool/v1.status.conditions[]: {"type":"object"}
NodePool/v1.status.conditions[].lastTransitionTime: {"format":"date-time","required":true,"type":"string"}
NodePool/v1.status.conditions[].message: {"maxLength":32768,"required":true,"type":"string"}
NodePool/v1.status.conditions[].observedGeneration: {"format":"int64","minimum":0,"type":"integer"}
NodePool/v1.status.conditions[].reason: {"maxLength":1024,"minLength":1,"pattern":"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$","required":true,"type":"string"}
NodePool/v1.status.conditions[].status: {"enum":["True","False","Unknown"],"required":true,"type":"string"}
NodePool/v1.status.conditions[].type: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$","required":true,"type":"string"}
NodePool/v1.status.nodeClassObservedGeneration: {"format":"int64","type":"integer"}
NodePool/v1.status.nodes: {"default":0,"format":"int64","type":"integer"}
NodePool/v1.status.resources: {"type":"object"}
NodePool/v1.status.resources{}: {"anyOf":[{"type":"integer"},{"type":"string"}],"pattern":"^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$","x-kubernetes-int-or-string":true}
UpCloudNodeClass: {"group":"karpenter.k8s.upcloud","plural":"upcloudnodeclasses","scope":"Cluster"}
UpCloudNodeClass as karpenter: {}
UpCloudNodeClass as ucnc: {}
UpCloudNodeClass as ucncs: {}
UpCloudNodeClass/v1alpha1: {"type":"object"}
UpCloudNodeClass/v1alpha1.apiVersion: {"type":"string"}
UpCloudNodeClass/v1alpha1.kind: {"type":"string"}
UpCloudNodeClass/v1alpha1.metadata: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec: {"required":true,"rules":["(has(self.bootstrap) && has(self.bootstrap.uks)) || (has(self.storage) && (has(self.storage.template) || has(self.storage.templateSelectorTerms)))","(has(self.bootstrap) && has(self.bootstrap.uks)) || !has(self.network) || !has(self.network.interfaces) || self.network.interfaces.all(i, i.type != 'private' || (has(i.network) && size(i.network) > 0) || has(i.networkSelectorTerms))","!has(self.firewallRules) || size(self.firewallRules) == 0 || !has(self.firewall) || self.firewall","!has(self.host) || has(self.bootstrap)","!has(self.requireUserDataSuccess) || !self.requireUserDataSuccess || (has(self.bootstrap) && !has(self.bootstrap.talos))"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap: {"rules":["[has(self.uks), has(self.kubeadm), has(self.k3s), has(self.rke2), has(self.talos)].exists_one(set, set)","!has(self.k3s) || !has(self.k3s.version) || self.k3s.version.contains('+k3s')","!has(self.rke2) || !has(self.rke2.version) || self.rke2.version.contains('+rke2r')"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.installerURL: {"maxLength":2048,"rules":["self.matches('^https?://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.serverURL: {"maxLength":2048,"required":true,"rules":["self.matches('^https://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.tokenSecretRef: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.tokenSecretRef.key: {"maxLength":253,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.tokenSecretRef.name: {"maxLength":253,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.k3s.version: {"maxLength":32,"rules":["self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)[+](k3s|rke2r)[0-9]+$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.kubeadm: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.kubeadm.caBundle: {"maxLength":16384,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.kubeadm.downloadURL: {"maxLength":2048,"rules":["self.matches('^https?://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.kubeadm.endpoint: {"maxLength":2048,"rules":["self.matches('^https://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.kubeadm.version: {"maxLength":32,"rules":["self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.installerURL: {"maxLength":2048,"rules":["self.matches('^https?://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.serverURL: {"maxLength":2048,"required":true,"rules":["self.matches('^https://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.tokenSecretRef: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.tokenSecretRef.key: {"maxLength":253,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.tokenSecretRef.name: {"maxLength":253,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.rke2.version: {"maxLength":32,"rules":["self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)[+](k3s|rke2r)[0-9]+$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.talos: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.talos.machineConfigSecretRef: {"required":true,"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.talos.machineConfigSecretRef.key: {"maxLength":253,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.talos.machineConfigSecretRef.name: {"maxLength":253,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.talos.version: {"maxLength":32,"rules":["self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks.caBundle: {"maxLength":16384,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks.clusterDomain: {"maxLength":253,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$","type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks.clusterID: {"minLength":1,"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks.downloadURL: {"maxLength":2048,"rules":["self.matches('^https?://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.bootstrap.uks.endpoint: {"maxLength":2048,"rules":["self.matches('^https://[!-~]+$') && isURL(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewall: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.firewallDelaySeconds: {"format":"int32","maximum":300,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.firewallRules: {"maxItems":1000,"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[]: {"rules":["!(has(self.sourcePorts) || has(self.destinationPorts)) || (has(self.protocol) && self.protocol != 'icmp')","!has(self.icmpType) || (has(self.protocol) && self.protocol == 'icmp')"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].action: {"enum":["accept","drop"],"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].comment: {"maxLength":250,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].destination: {"maxLength":49,"rules":["isIP(self) || isCIDR(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].destinationPorts: {"pattern":"^[0-9]{1,5}(-[0-9]{1,5})?$","type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].direction: {"enum":["in","out"],"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].family: {"enum":["IPv4","IPv6"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].icmpType: {"maximum":255,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].protocol: {"enum":["tcp","udp","icmp"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].source: {"maxLength":49,"rules":["isIP(self) || isCIDR(self)"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.firewallRules[].sourcePorts: {"pattern":"^[0-9]{1,5}(-[0-9]{1,5})?$","type":"string"}
UpCloudNodeClass/v1alpha1.spec.gpu: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.gpu.timeSlices: {"format":"int32","maximum":64,"minimum":1,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.host: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.host.caCertificates: {"maxLength":32768,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.host.proxy: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.host.proxy.noProxy: {"maxItems":128,"type":"array","x-kubernetes-list-type":"set"}
UpCloudNodeClass/v1alpha1.spec.host.proxy.noProxy[]: {"maxLength":259,"pattern":"^[A-Za-z0-9.:][A-Za-z0-9._:/-]*$","type":"string"}
UpCloudNodeClass/v1alpha1.spec.host.proxy.url: {"maxLength":512,"required":true,"rules":["self.matches('^https?://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._~/-]*)?$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.host.registryMirrors: {"maxItems":32,"type":"array","x-kubernetes-list-map-keys":["registry"],"x-kubernetes-list-type":"map"}
UpCloudNodeClass/v1alpha1.spec.host.registryMirrors[]: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.host.registryMirrors[].endpoints: {"maxItems":8,"minItems":1,"required":true,"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.host.registryMirrors[].endpoints[]: {"maxLength":512,"rules":["self.matches('^https?://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._~/-]*)?$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.host.registryMirrors[].registry: {"maxLength":259,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[0-9]{1,5})?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.host.sandboxImage: {"maxLength":512,"pattern":"^[A-Za-z0-9][A-Za-z0-9._:/@-]*$","type":"string"}
UpCloudNodeClass/v1alpha1.spec.hostnamePrefix: {"maxLength":64,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet: {"rules":["!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod) && k in self.evictionSoftGracePeriod)","!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k, has(self.evictionSoft) && k in self.evictionSoft)","(has(self.imageGCHighThresholdPercent) ? self.imageGCHighThresholdPercent : 85) > (has(self.imageGCLowThresholdPercent) ? self.imageGCLowThresholdPercent : 80)"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.clusterDNS: {"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.kubelet.clusterDNS[]: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet.config: {"type":"object","x-kubernetes-preserve-unknown-fields":true}
UpCloudNodeClass/v1alpha1.spec.kubelet.cpuCFSQuota: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionHard: {"maxProperties":6,"rules":["self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionHard{}: {"maxLength":32,"rules":["self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)%$') || (isQuantity(self) && !self.startsWith('-'))"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionMaxPodGracePeriod: {"format":"int32","maximum":2147483647,"minimum":-2147483648,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionSoft: {"maxProperties":6,"rules":["self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionSoftGracePeriod: {"maxProperties":6,"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionSoftGracePeriod{}: {"maxLength":32,"rules":["self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet.evictionSoft{}: {"maxLength":32,"rules":["self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?)%$') || (isQuantity(self) && !self.startsWith('-'))"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet.imageGCHighThresholdPercent: {"format":"int32","maximum":100,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.kubelet.imageGCLowThresholdPercent: {"format":"int32","maximum":100,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.kubelet.kubeReserved: {"maxProperties":4,"rules":["self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.kubeReserved{}: {"maxLength":32,"rules":["isQuantity(self) && !self.startsWith('-')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.kubelet.maxPods: {"format":"int32","maximum":2147483647,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.kubelet.podsPerCore: {"format":"int32","maximum":2147483647,"minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.kubelet.systemReserved: {"maxProperties":4,"rules":["self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.kubelet.systemReserved{}: {"maxLength":32,"rules":["isQuantity(self) && !self.startsWith('-')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.labels: {"maxProperties":246,"rules":["self.all(k, k.matches('^[ -^`-~][ -~]{1,31}$'))","self.all(k, !(k.lowerAscii() in ['karpenter.sh/managed-by', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.sh/created-at', 'karpenter.k8s.upcloud/nodeclass', 'karpenter_cluster_id', 'karpenter_nodeclaim_uid', 'karpenter_config', 'karpenter_held']))"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.labels{}: {"maxLength":255,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.loginUser: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.loginUser.sshKeys: {"maxItems":32,"type":"array","x-kubernetes-list-type":"set"}
UpCloudNodeClass/v1alpha1.spec.loginUser.sshKeys[]: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.loginUser.username: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.metadata: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.network: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces: {"maxItems":10,"rules":["size(self) == 0 || self.exists(i, i.type != 'public')"],"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[]: {"rules":["!(has(self.network) && has(self.networkSelectorTerms))","self.type == 'private' || !has(self.networkSelectorTerms)","self.type != 'public' || !has(self.sourceIPFiltering) || self.sourceIPFiltering"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].ipFamilies: {"type":"array","x-kubernetes-list-type":"set"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].ipFamilies[]: {"enum":["IPv4","IPv6"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].network: {"maxLength":255,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms: {"maxItems":30,"minItems":1,"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms[]: {"rules":["has(self.uuid) || has(self.name) || has(self.labels)"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms[].labels: {"minProperties":1,"type":"object"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms[].labels{}: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms[].name: {"minLength":1,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].networkSelectorTerms[].uuid: {"minLength":1,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].sourceIPFiltering: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.network.interfaces[].type: {"enum":["public","utility","private"],"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.packing: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.packing.mode: {"enum":["Cheapest","FewestNodes"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.packing.split: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.requireUserDataSuccess: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.serverGroup: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.simpleBackup: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage: {"rules":["!(has(self.template) && has(self.templateSelectorTerms))","!has(self.maxSize) || !has(self.size) || self.maxSize >= self.size","!has(self.newestTemplate) || has(self.templateSelectorTerms)"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.storage.encrypted: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.storage.maxSize: {"maximum":4096,"minimum":10,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.storage.newestTemplate: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.storage.newestTemplate.minimumAge: {"maxLength":32,"rules":["self.matches('^(0|([0-9]{1,5}(s|m|h)){1,3})$')"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage.size: {"maximum":4096,"minimum":10,"type":"integer"}
UpCloudNodeClass/v1alpha1.spec.storage.template: {"minLength":1,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms: {"maxItems":30,"minItems":1,"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms[]: {"rules":["has(self.uuid) || has(self.title) || has(self.labels)"],"type":"object"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms[].labels: {"minProperties":1,"type":"object"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms[].labels{}: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms[].title: {"minLength":1,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage.templateSelectorTerms[].uuid: {"minLength":1,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.storage.tier: {"enum":["maxiops","standard","hdd"],"type":"string"}
UpCloudNodeClass/v1alpha1.spec.timeZone: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.usePaidHour: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.spec.userData: {"type":"string"}
UpCloudNodeClass/v1alpha1.spec.userDataSecretRef: {"type":"object"}
UpCloudNodeClass/v1alpha1.spec.userDataSecretRef.key: {"maxLength":253,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.userDataSecretRef.name: {"maxLength":253,"pattern":"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.spec.zones: {"type":"array","x-kubernetes-list-type":"set"}
UpCloudNodeClass/v1alpha1.spec.zones[]: {"type":"string"}
UpCloudNodeClass/v1alpha1.status: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.conditions: {"type":"array","x-kubernetes-list-map-keys":["type"],"x-kubernetes-list-type":"map"}
UpCloudNodeClass/v1alpha1.status.conditions[]: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.conditions[].lastTransitionTime: {"format":"date-time","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.conditions[].message: {"maxLength":32768,"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.conditions[].observedGeneration: {"format":"int64","minimum":0,"type":"integer"}
UpCloudNodeClass/v1alpha1.status.conditions[].reason: {"maxLength":1024,"minLength":1,"pattern":"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.conditions[].status: {"enum":["True","False","Unknown"],"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.conditions[].type: {"maxLength":316,"pattern":"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.kubernetesVersion: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.refusedTiers: {"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.status.refusedTiers[]: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.refusedTiers[].plan: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.refusedTiers[].template: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.refusedTiers[].tier: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.refusedTiers[].until: {"format":"date-time","required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.storageTemplate: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.storageTemplate.size: {"type":"integer"}
UpCloudNodeClass/v1alpha1.status.storageTemplate.tier: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.storageTemplate.title: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.storageTemplate.uuid: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.uks: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.uks.encryptedStorage: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.status.uks.name: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.uks.network: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.uks.privateNodes: {"type":"boolean"}
UpCloudNodeClass/v1alpha1.status.uks.version: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.uks.zone: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.usableZones: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.userDataHash: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones: {"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.status.zones[]: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.zones[].description: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].id: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].message: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].networks: {"type":"array","x-kubernetes-list-type":"atomic"}
UpCloudNodeClass/v1alpha1.status.zones[].networks[]: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.zones[].networks[].name: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].networks[].uuid: {"required":true,"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].template: {"type":"object"}
UpCloudNodeClass/v1alpha1.status.zones[].template.size: {"type":"integer"}
UpCloudNodeClass/v1alpha1.status.zones[].template.tier: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].template.title: {"type":"string"}
UpCloudNodeClass/v1alpha1.status.zones[].template.uuid: {"required":true,"type":"string"}
