package estimate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const storageClassName = "upcloud"

// nodeOperators are those that a pod may use. Gte and Lte are for NodePools alone.
var nodeOperators = []corev1.NodeSelectorOperator{
	corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist,
	corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt,
}

// limitRanges returns the LimitRange items for containers, by namespace.
func limitRanges(objects []client.Object) map[string][]corev1.LimitRangeItem {
	ranges := map[string][]corev1.LimitRangeItem{}
	for _, object := range objects {
		if limits, is := object.(*corev1.LimitRange); is {
			byType := lo.GroupBy(limits.Spec.Limits, func(item corev1.LimitRangeItem) corev1.LimitType { return item.Type })
			ranges[namespaceOf(limits)] = append(ranges[namespaceOf(limits)], byType[corev1.LimitTypeContainer]...)
		}
	}
	return ranges
}

// admit applies the API server's defaults that affect scheduling to a pod spec. It also rejects the invalid values that
// the scheduler assumes the API server has rejected.
func admit(spec *corev1.PodSpec, ranges []corev1.LimitRangeItem) error {
	if len(spec.Containers) == 0 {
		return field.Required(field.NewPath("containers"), "a pod needs at least one")
	}
	for _, container := range slices.Concat(lo.ToSlicePtr(spec.InitContainers), lo.ToSlicePtr(spec.Containers)) {
		requests := lo.Assign(container.Resources.Limits, container.Resources.Requests)
		for _, item := range ranges {
			requests = lo.Assign(item.Min, item.Max, item.Default, item.DefaultRequest, requests)
		}
		if err := refuseNegative(requests); err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		}
		container.Resources.Requests = requests
		for _, port := range lo.ToSlicePtr(container.Ports) {
			port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
			if spec.HostNetwork {
				port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
			}
		}
	}
	if err := admitPodResources(spec); err != nil {
		return err
	}
	return checkPlacement(spec).ToAggregate()
}

// admitPodResources defaults a pod-level request to the pod-level limit, for each resource that neither the pod nor a
// container requests.
func admitPodResources(spec *corev1.PodSpec) error {
	if spec.Resources == nil {
		return nil
	}
	requested := resources.RequestsForSpec(&corev1.PodSpec{InitContainers: spec.InitContainers, Containers: spec.Containers})
	spec.Resources.Requests = lo.Assign(lo.OmitByKeys(spec.Resources.Limits, lo.Keys(requested)), spec.Resources.Requests)
	return refuseNegative(spec.Resources.Requests)
}

func refuseNegative(requests corev1.ResourceList) error {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if quantity := requests[name]; quantity.Sign() < 0 {
			return fmt.Errorf("resources.requests.%s is %s, and must not be negative", name, &quantity)
		}
	}
	return nil
}

// applyRuntimeClass adds the overhead and the placement of a pod's RuntimeClass. The class is nil if the files lack it.
func applyRuntimeClass(spec *corev1.PodSpec, class *nodev1.RuntimeClass) {
	if class == nil {
		return
	}
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		spec.NodeSelector = lo.Assign(class.Scheduling.NodeSelector, spec.NodeSelector)
		spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	}
}

// applyLabelKeys merges matchLabelKeys and mismatchLabelKeys into the selectors of pod affinities. The scheduler leaves
// that to the API server.
func applyLabelKeys(template *corev1.PodTemplateSpec) {
	for _, term := range affinityTerms(&template.Spec) {
		add := func(keys []string, operator metav1.LabelSelectorOperator) {
			for _, key := range keys {
				if value, has := template.Labels[key]; has && term.LabelSelector != nil {
					requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, requirement)
				}
			}
		}
		add(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		add(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

// affinityTerms returns the terms of pod affinity and anti-affinity, required or preferred.
func affinityTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	near, apart := lo.FromPtr(lo.FromPtr(spec.Affinity).PodAffinity), lo.FromPtr(lo.FromPtr(spec.Affinity).PodAntiAffinity)
	terms := slices.Concat(near.RequiredDuringSchedulingIgnoredDuringExecution, apart.RequiredDuringSchedulingIgnoredDuringExecution)
	preferred := slices.Concat(near.PreferredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range preferred {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	return terms
}

func checkPlacement(spec *corev1.PodSpec) field.ErrorList {
	var problems field.ErrorList
	checkSelector := func(path *field.Path, selector *metav1.LabelSelector) {
		problems = append(problems, validation.ValidateLabelSelector(selector, validation.LabelSelectorValidationOptions{}, path)...)
	}
	checkTopology := func(path *field.Path, key string, selector *metav1.LabelSelector) {
		if key == "" {
			problems = append(problems, field.Required(path.Child("topologyKey"), "name a node label, such as "+corev1.LabelHostname))
		}
		checkSelector(path.Child("labelSelector"), selector)
	}
	for i, spread := range spec.TopologySpreadConstraints {
		path := field.NewPath("topologySpreadConstraints").Index(i)
		checkTopology(path, spread.TopologyKey, spread.LabelSelector)
		if spread.MaxSkew < 1 {
			problems = append(problems, field.Invalid(path.Child("maxSkew"), spread.MaxSkew, "must be at least 1"))
		}
		if len(spread.MatchLabelKeys) > 0 && spread.LabelSelector == nil {
			problems = append(problems, field.Required(path.Child("labelSelector"), "matchLabelKeys needs one"))
		}
	}
	for _, term := range affinityTerms(spec) {
		checkTopology(field.NewPath("affinity"), term.TopologyKey, term.LabelSelector)
		checkSelector(field.NewPath("affinity", "namespaceSelector"), term.NamespaceSelector)
	}
	return append(problems, checkNodeAffinity(spec)...)
}

func checkNodeAffinity(spec *corev1.PodSpec) (problems field.ErrorList) {
	var expressions []corev1.NodeSelectorRequirement
	for _, term := range lo.FromPtr(lo.FromPtr(spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution {
		expressions = append(expressions, term.Preference.MatchExpressions...)
	}
	for _, term := range requiredTerms(spec) {
		expressions = append(expressions, term.MatchExpressions...)
	}
	for _, wanted := range expressions {
		path := field.NewPath("affinity", "nodeAffinity").Key(wanted.Key)
		compares := wanted.Operator == corev1.NodeSelectorOpGt || wanted.Operator == corev1.NodeSelectorOpLt
		if !slices.Contains(nodeOperators, wanted.Operator) {
			problems = append(problems, field.NotSupported(path.Child("operator"), wanted.Operator, nodeOperators))
		} else if compares && len(wanted.Values) != 1 {
			problems = append(problems, field.Required(path.Child("values"), "Gt and Lt take one number"))
		}
	}
	return problems
}

// provideVolumes adds a StatefulSet's volume claim templates to a pod. It returns an UpCloud StorageClass and a
// PersistentVolumeClaim for each of the pod's claimed volumes, so that they count against a server's attachment limit.
func provideVolumes(pod *corev1.Pod, templates []corev1.PersistentVolumeClaim) []client.Object {
	for i := range templates {
		name := templates[i].Name
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + pod.Name}}
		pod.Spec.Volumes = lo.Reject(pod.Spec.Volumes, func(volume corev1.Volume, _ int) bool { return volume.Name == name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	objects := []client.Object{&storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: storageClassName},
		Provisioner: v1alpha1.CSIDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}}
	for _, volume := range pod.Spec.Volumes {
		name := lo.FromPtr(volume.PersistentVolumeClaim).ClaimName
		if volume.Ephemeral != nil {
			name = pod.Name + "-" + volume.Name
		}
		if name != "" {
			objects = append(objects, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name},
				Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new(storageClassName)},
			})
		}
	}
	return objects
}
