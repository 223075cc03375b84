package estimate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
)

// podSet says where an operator's object describes one set of like pods. Paths are within spec, with dots.
type podSet struct {
	// at is the path of the set, or of a list of sets. The other paths start there.
	at string
	// replicas is multiplied by shards. Without it, the set has fallback pods.
	replicas, shards string
	fallback         int64
	// template is a whole pod template. An object that has none has resources, and perhaps placement, where the pod's affinity,
	// tolerations and the like are.
	template, resources, placement string
	// container is the main one, and cpu and memory are its requests if it gives no resources.
	container, cpu, memory string
	// volume is set if each pod has one.
	volume bool
}

var (
	strimzi    = podSet{replicas: "replicas", resources: "resources", placement: "template.pod"}
	prometheus = podSet{replicas: "replicas", shards: "shards", fallback: 1, resources: "resources", placement: "."}
)

func (s podSet) with(change func(*podSet)) podSet {
	change(&s)
	return s
}

func elastic(container, memory string) podSet {
	return podSet{replicas: "count", template: "podTemplate", container: container, memory: memory}
}

// operators has the kinds whose pods are priced, as KIND.GROUP.
var operators = map[string][]podSet{
	"Rollout.argoproj.io": {{replicas: "replicas", fallback: 1, template: "template"}},

	"Kafka.kafka.strimzi.io": {
		strimzi.with(func(s *podSet) { s.at, s.volume = "kafka", true }),
		strimzi.with(func(s *podSet) { s.at, s.volume = "zookeeper", true }),
		{at: "entityOperator.topicOperator", fallback: 1, resources: "resources"},
		{at: "entityOperator.userOperator", fallback: 1, resources: "resources"},
		{at: "cruiseControl", fallback: 1, resources: "resources", placement: "template.pod"},
		{at: "kafkaExporter", fallback: 1, resources: "resources", placement: "template.pod"},
	},
	"KafkaNodePool.kafka.strimzi.io":     {strimzi.with(func(s *podSet) { s.volume = true })},
	"KafkaConnect.kafka.strimzi.io":      {strimzi.with(func(s *podSet) { s.fallback = 3 })},
	"KafkaMirrorMaker.kafka.strimzi.io":  {strimzi},
	"KafkaMirrorMaker2.kafka.strimzi.io": {strimzi.with(func(s *podSet) { s.fallback = 3 })},
	"KafkaBridge.kafka.strimzi.io":       {strimzi.with(func(s *podSet) { s.fallback = 1 })},

	"Cluster.postgresql.cnpg.io": {{replicas: "instances", fallback: 1, resources: "resources", placement: "affinity", volume: true}},
	"Pooler.postgresql.cnpg.io":  {{replicas: "instances", fallback: 1, template: "template"}},

	"Elasticsearch.elasticsearch.k8s.elastic.co": {
		elastic("elasticsearch", "2Gi").with(func(s *podSet) { s.at, s.volume = "nodeSets", true }),
	},
	"Kibana.kibana.k8s.elastic.co":     {elastic("kibana", "1Gi")},
	"ApmServer.apm.k8s.elastic.co":     {elastic("apm-server", "512Mi")},
	"Logstash.logstash.k8s.elastic.co": {elastic("logstash", "2Gi")},

	"Prometheus.monitoring.coreos.com":      {prometheus},
	"PrometheusAgent.monitoring.coreos.com": {prometheus},
	"ThanosRuler.monitoring.coreos.com":     {prometheus},
	"Alertmanager.monitoring.coreos.com":    {prometheus.with(func(s *podSet) { s.memory = "200Mi" })},

	"RabbitmqCluster.rabbitmq.com": {
		{replicas: "replicas", fallback: 1, resources: "resources", placement: ".", cpu: "1", memory: "2Gi", volume: true},
	},
}

// podless are the API groups, and the kinds as KIND.GROUP, that make no pods. A group stands for those below it too.
var podless = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io",
	"kustomize.config.k8s.io", "karpenter.k8s.aws", "karpenter.azure.com", "karpenter.k8s.gcp", "cert-manager.io", "external-secrets.io",
	"SealedSecret.bitnami.com", "traefik.io", "cilium.io", "projectcalico.org", "networking.istio.io", "security.istio.io", "kyverno.io",
	"monitoring.coreos.com", "kafka.strimzi.io", "postgresql.cnpg.io", "rabbitmq.com", "source.toolkit.fluxcd.io",
	"notification.toolkit.fluxcd.io", "AppProject.argoproj.io", "AnalysisTemplate.argoproj.io", "ScaledObject.keda.sh",
	"TriggerAuthentication.keda.sh", "HTTPRoute.gateway.networking.k8s.io", "GRPCRoute.gateway.networking.k8s.io",
}

func kindOf(object client.Object) string {
	return object.GetObjectKind().GroupVersionKind().GroupKind().String()
}

// mayMakePods reports whether an object is another project's, and could make pods that are not priced.
func mayMakePods(object client.Object) bool {
	kind := kindOf(object)
	harmless := slices.ContainsFunc(podless, func(each string) bool { return strings.HasSuffix("."+kind, "."+each) })
	return isA[*unstructured.Unstructured](object) && !harmless && operators[kind] == nil
}

// operated returns the sets of pods that an operator would make for an object.
func operated(object *unstructured.Unstructured) ([]source, error) {
	ref := workload.Ref{Kind: object.GetKind(), Namespace: namespaceOf(object), Name: object.GetName()}
	var all []source
	for _, set := range operators[kindOf(object)] {
		found := valueAt(object.Object["spec"], set.at)
		parts, isList := found.([]any)
		if !isList && found != nil {
			parts = []any{found}
		}
		for _, part := range parts {
			w, err := set.read(part)
			if err != nil {
				return nil, fmt.Errorf("%s: in %s, %w", ref, strings.TrimSuffix("spec."+set.at, "."), err)
			}
			w.Ref = ref
			w.field = "spec." + strings.TrimPrefix(set.at+"."+set.replicas, ".")
			if err := adjust(object, set, &w); err != nil {
				return nil, fmt.Errorf("%s: in spec, %w", ref, err)
			}
			all = append(all, w)
		}
	}
	return all, nil
}

// adjust does what the table cannot say.
func adjust(object *unstructured.Unstructured, set podSet, w *source) error {
	text := func(path string) string {
		value, _ := valueAt(object.Object["spec"], path).(string)
		return value
	}
	switch kindOf(object) {
	case "Rollout.argoproj.io":
		w.like = workload.Ref{Kind: text("workloadRef.kind"), Namespace: w.Namespace, Name: text("workloadRef.name")}
		w.takesOver = cmp.Or(text("workloadRef.scaleDown"), "never") != "never"
		// Its template has all its labels.
		return nil
	case "KafkaNodePool.kafka.strimzi.io":
		if valueAt(object.Object["spec"], set.resources) == nil {
			w.like = workload.Ref{Kind: "Kafka", Namespace: w.Namespace, Name: object.GetLabels()["strimzi.io/cluster"]}
		}
	case "Kafka.kafka.strimzi.io":
		if set.at == "kafka" && object.GetAnnotations()["strimzi.io/node-pools"] == "enabled" {
			w.replicas = new(int32(0))
		}
	case "Cluster.postgresql.cnpg.io":
		var placed struct {
			Affinity corev1.Affinity                   `json:"affinity"`
			Spread   []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
		}
		if err := decodeAt(object.Object["spec"], ".", &placed); err != nil {
			return err
		}
		w.template.Spec.Affinity, w.template.Spec.TopologySpreadConstraints = &placed.Affinity, placed.Spread
		if text("affinity.podAntiAffinityType") == "required" && valueAt(object.Object["spec"], "affinity.enablePodAntiAffinity") != false {
			w.template.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey:   cmp.Or(text("affinity.topologyKey"), corev1.LabelHostname),
					LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"cnpg.io/cluster": w.Name}},
				}},
			}
		}
	}
	// The operator adds labels of its own, which the object's rules for spread and anti-affinity select.
	w.template.Labels = lo.Assign(lo.PickBy(avoidedLabels(&w.template.Spec), func(_, value string) bool {
		return strings.HasPrefix(value, w.Name) || strings.EqualFold(value, w.Kind) || value+".com" == object.GroupVersionKind().Group
	}), w.template.Labels)
	return nil
}

// valueAt returns nil if decoded JSON has nothing at a path.
func valueAt(value any, path string) any {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

func decodeAt(value any, path string, into any) error {
	fields, isObject := valueAt(value, path).(map[string]any)
	if path == "" || valueAt(value, path) == nil {
		return nil
	}
	if !isObject {
		return fmt.Errorf("%s must be an object", path)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into); err != nil {
		return fmt.Errorf("%s cannot be read: %w", cmp.Or(strings.Trim(path, "."), "a field of the pods"), err)
	}
	return nil
}

func countAt(value any, path string, fallback int64) (int64, error) {
	found := valueAt(value, path)
	if path == "" || found == nil {
		return fallback, nil
	}
	count, isWhole := found.(int64)
	if !isWhole || count < 0 || count > math.MaxInt32 {
		return 0, fmt.Errorf("%s must be a whole number of pods", path)
	}
	return count, nil
}

func (s podSet) read(part any) (source, error) {
	var w source
	var placement struct {
		NodeSelector map[string]string                 `json:"nodeSelector"`
		Tolerations  []corev1.Toleration               `json:"tolerations"`
		Affinity     *corev1.Affinity                  `json:"affinity"`
		Spread       []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	}
	main := corev1.Container{Name: cmp.Or(s.container, "main")}
	replicas, replicasErr := countAt(part, s.replicas, s.fallback)
	shards, shardsErr := countAt(part, s.shards, 1)
	err := cmp.Or(replicasErr, shardsErr,
		decodeAt(part, s.template, &w.template), decodeAt(part, s.resources, &main.Resources), decodeAt(part, s.placement, &placement))
	w.replicas = new(int32(min(replicas*shards, math.MaxInt32))) //nolint:gosec // neither is negative
	spec := &w.template.Spec
	if s.placement != "" {
		spec.NodeSelector, spec.Tolerations = placement.NodeSelector, placement.Tolerations
		spec.Affinity, spec.TopologySpreadConstraints = placement.Affinity, placement.Spread
	}
	at := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return s.container == "" || c.Name == s.container })
	if at < 0 {
		at, spec.Containers = len(spec.Containers), append(spec.Containers, main)
	}
	if own := &spec.Containers[at].Resources; len(own.Requests)+len(own.Limits) == 0 {
		own.Requests = lo.MapValues(lo.OmitByValues(map[corev1.ResourceName]string{"cpu": s.cpu, "memory": s.memory}, []string{""}),
			func(amount string, _ corev1.ResourceName) resource.Quantity { return resource.MustParse(amount) })
	}
	if s.volume {
		w.claims = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	}
	return w, err
}

// avoidedLabels returns those that a pod's spread and anti-affinity select.
func avoidedLabels(spec *corev1.PodSpec) map[string]string {
	apart := corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: lo.FromPtr(spec.Affinity).PodAntiAffinity}}
	selectors := slices.Concat(
		lo.Map(affinityTerms(&apart), func(term corev1.PodAffinityTerm, _ int) *metav1.LabelSelector { return term.LabelSelector }),
		lo.Map(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint, _ int) *metav1.LabelSelector {
			return c.LabelSelector
		}))
	labels := map[string]string{}
	for _, selector := range lo.Compact(selectors) {
		labels = lo.Assign(selector.MatchLabels, labels)
		for _, expression := range selector.MatchExpressions {
			if expression.Operator == metav1.LabelSelectorOpIn && len(expression.Values) > 0 {
				labels = lo.Assign(map[string]string{expression.Key: expression.Values[0]}, labels)
			}
		}
	}
	return labels
}
