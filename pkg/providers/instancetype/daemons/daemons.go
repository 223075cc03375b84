// Package daemons tells on which plans and nodes a DaemonSet runs.
package daemons

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Tolerates reports whether a DaemonSet's pod runs on a node with the taints.
func Tolerates(pod *corev1.Pod, taints []corev1.Taint) bool {
	binding := slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule
	})
	return scheduling.Taints(binding).ToleratesPod(pod) == nil
}

// Alternatives returns each set of requirements under which a DaemonSet's pod runs. It takes the node affinity from the
// template, since that of a running pod names its own node.
func Alternatives(pod *corev1.Pod, set *appsv1.DaemonSet) []scheduling.Requirements {
	return AlternativesOf(pod.Spec.NodeSelector, set.Spec.Template.Spec.Affinity)
}

// AlternativesOf returns each set of requirements under which any pod with this selector and affinity runs.
func AlternativesOf(selector map[string]string, affinity *corev1.Affinity) []scheduling.Requirements {
	terms := lo.FromPtr(lo.FromPtr(lo.FromPtr(affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{}}
	}
	return lo.Map(terms, func(term corev1.NodeSelectorTerm, _ int) scheduling.Requirements {
		wanted := scheduling.NewLabelRequirements(selector)
		wanted.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
		return wanted
	})
}

// ExtraStorage returns, for each plan, the bytes of ephemeral storage requested by the DaemonSets that select it. A
// NodeClaim's requests include only the DaemonSets that run on all of its plans, so a disk that is sized from them must
// add these.
func ExtraStorage(
	ctx context.Context, kube client.Reader, taints []corev1.Taint, plans []*cloudprovider.InstanceType,
) (map[string]int64, error) {
	sets := &appsv1.DaemonSetList{}
	if err := kube.List(ctx, sets); err != nil {
		return nil, fmt.Errorf("listing DaemonSets, %w", err)
	}
	extra := map[string]int64{}
	for i := range sets.Items {
		pod := daemonset.PodForDaemonSet(&sets.Items[i])
		requests := resources.RequestsForPods(pod)
		if requests.StorageEphemeral().IsZero() || !Tolerates(pod, taints) {
			continue
		}
		alternatives := Alternatives(pod, &sets.Items[i])
		for _, plan := range plans {
			if slices.ContainsFunc(alternatives, func(wanted scheduling.Requirements) bool { return selects(wanted, plan) }) {
				extra[plan.Name] += requests.StorageEphemeral().Value()
			}
		}
	}
	return extra, nil
}

// selects reports whether the requirements allow a plan by a label that other plans may lack.
func selects(wanted scheduling.Requirements, plan *cloudprovider.InstanceType) bool {
	return plan.Requirements.Intersects(wanted) == nil &&
		slices.ContainsFunc(lo.Without(lo.Keys(wanted), corev1.LabelOSStable, corev1.LabelArchStable), plan.Requirements.Has)
}

// WaitsOn returns the node on which kube-scheduler has failed to place a DaemonSet's pod, or "" for any other pod.
func WaitsOn(pod *corev1.Pod) string {
	waits := podutils.FailedToSchedule(pod) && podutils.IsActive(pod) && !podutils.IsScheduled(pod) && !podutils.IsPreempting(pod)
	if !waits || !podutils.IsOwnedByDaemonSet(pod) {
		return ""
	}
	affinity := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).NodeAffinity)
	term := lo.FirstOrEmpty(lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms)
	// The only field that a term can select is the node's name.
	return lo.FirstOrEmpty(lo.FirstOrEmpty(term.MatchFields).Values)
}
