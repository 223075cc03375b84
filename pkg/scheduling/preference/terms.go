package preference

import (
	"context"
	"math"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
)

// AnySkew is the maxSkew of a spread that has been turned off. It is not removed, because core gives the cluster's
// default spreads to a pod that has none.
const AnySkew = math.MaxInt32

// revisionLabels are left out of selectors, so that the old pods of a rolling update count for the new ones.
var revisionLabels = []string{appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey}

// Spreads reports whether a pod has a soft spread by hostname, or prefers not to share a node with its own replicas.
func Spreads(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, isSoftByNode) ||
		slices.ContainsFunc(preferredAntiAffinity(pod), func(term corev1.WeightedPodAffinityTerm) bool { return avoidsReplicas(pod, term) })
}

// WithDefaults returns the pods with the default spreads of core's scheduler configuration, if there are any. It changes
// none of those that it is given.
func WithDefaults(ctx context.Context, kube client.Client, pods []*corev1.Pod) []*corev1.Pod {
	if coreoptions.FromContext(ctx).SchedulerConfig == nil {
		return pods
	}
	pods = lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return new(*pod) })
	scheduler.NewDefaultTopologySpreadInjector(kube).Inject(ctx, pods)
	return pods
}

// turnOff takes the terms that Spreads looks for out of a pod, without changing anything that the pod points to.
func turnOff(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = slices.Clone(pod.Spec.TopologySpreadConstraints)
	for i, spread := range pod.Spec.TopologySpreadConstraints {
		if isSoftByNode(spread) {
			pod.Spec.TopologySpreadConstraints[i].MaxSkew = AnySkew
		}
	}
	if preferred := preferredAntiAffinity(pod); len(preferred) > 0 {
		pod.Spec.Affinity = pod.Spec.Affinity.DeepCopy()
		pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = lo.Reject(preferred,
			func(term corev1.WeightedPodAffinityTerm, _ int) bool { return avoidsReplicas(pod, term) })
	}
}

// selfSelectors returns a key for each selector by which a pod prefers to be apart from pods like itself, with how many
// of them may share a node.
func selfSelectors(pod *corev1.Pod) map[string]int {
	if !Spreads(pod) {
		return nil
	}
	found := map[string]int{}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if isSoftByNode(spread) && selects(spread.LabelSelector, pod) {
			found[keyOf(pod, spread.LabelSelector, spread.MatchLabelKeys)] = max(int(spread.MaxSkew), 1)
		}
	}
	for _, term := range preferredAntiAffinity(pod) {
		if avoidsReplicas(pod, term) {
			found[keyOf(pod, term.PodAffinityTerm.LabelSelector, term.PodAffinityTerm.MatchLabelKeys)] = 1
		}
	}
	return found
}

// keyOf is the same for the pods that a selector groups together. Depending on its version, the API server may have
// merged matchLabelKeys into the selector already.
func keyOf(pod *corev1.Pod, selector *metav1.LabelSelector, matchLabelKeys []string) string {
	selector = selector.DeepCopy()
	selector.MatchLabels = lo.OmitByKeys(lo.Assign(selector.MatchLabels, lo.PickByKeys(pod.Labels, matchLabelKeys)), revisionLabels)
	selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(each metav1.LabelSelectorRequirement) bool {
		return slices.Contains(revisionLabels, each.Key) || slices.Contains(matchLabelKeys, each.Key)
	})
	return pod.Namespace + " " + metav1.FormatLabelSelector(selector)
}

func isSoftByNode(spread corev1.TopologySpreadConstraint) bool {
	return spread.TopologyKey == corev1.LabelHostname && spread.WhenUnsatisfiable == corev1.ScheduleAnyway
}

func preferredAntiAffinity(pod *corev1.Pod) []corev1.WeightedPodAffinityTerm {
	return lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution
}

// avoidsReplicas takes a namespace selector to match the pod's own namespace.
func avoidsReplicas(pod *corev1.Pod, weighted corev1.WeightedPodAffinityTerm) bool {
	term := weighted.PodAffinityTerm
	ownNamespace := len(term.Namespaces) == 0 || term.NamespaceSelector != nil || slices.Contains(term.Namespaces, pod.Namespace)
	return term.TopologyKey == corev1.LabelHostname && ownNamespace && selects(term.LabelSelector, pod)
}

func selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}
