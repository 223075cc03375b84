package packing

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// This file chooses the pods that leave a crowded node.

var (
	errPodsStay = &advice.Error{
		Cause: "too few of the node's pods may be evicted: the others have do-not-disrupt, no controller, " +
			"or a PodDisruptionBudget that allows no eviction",
		Fix: "let one of them be evicted, or give the DaemonSet a higher priority than theirs",
	}
	errTooSmall = &advice.Error{
		Cause: "the node is too small for its DaemonSets, and its NodePool would buy no plan that holds them",
		Fix:   "lower the DaemonSets' requests, or allow only larger plans in the NodePool",
	}
)

// chooseLeaving sets a node's Leaving and TooSmall, or returns why no choice makes enough room.
func (c Crowding) chooseLeaving(ctx context.Context, node *CrowdedNode) error {
	ordinary, fixed := lo.FilterReject(node.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
	movable := lo.Filter(ordinary, func(pod *corev1.Pod, _ int) bool { return c.stuck[pod.UID] == nil && c.eviction.allowSoon(pod) })
	refusal := cmp.Or[error](c.stuckAmong(ordinary), errPodsStay)
	if node.TooSmall = len(node.lacking(fixed)) > 0; node.TooSmall {
		if !c.snapshot.plansFor(ctx, node, fixed) {
			return errTooSmall
		}
		if len(movable) < len(ordinary) || !lo.EveryBy(fixed, c.eviction.disruptable) {
			return refusal
		}
		node.Leaving = ordinary
		return nil
	}
	ties := nodeTies(ordinary)
	var leaving []*corev1.Pod
	for lack := node.lacking(node.pods); len(lack) > 0; lack = node.lacking(lo.Without(node.pods, leaving...)) {
		useful := lo.Filter(lo.Without(movable, leaving...), func(pod *corev1.Pod, _ int) bool { return shareOf(lack, pod, 1) > 0 })
		if len(useful) == 0 {
			return refusal
		}
		leaving = append(leaving, slices.MinFunc(useful, func(a, b *corev1.Pod) int {
			const uncapped = 1e9
			return cmp.Or(
				cmp.Compare(lo.FromPtr(a.Spec.Priority), lo.FromPtr(b.Spec.Priority)),
				cmp.Compare(troubleToMove(a, ties), troubleToMove(b, ties)),
				cmp.Compare(shareOf(lack, b, 1), shareOf(lack, a, 1)),
				cmp.Compare(shareOf(lack, a, uncapped), shareOf(lack, b, uncapped)),
				cmp.Compare(a.UID, b.UID))
		}))
	}
	// A later choice can make an earlier one needless.
	for _, pod := range slices.Clone(leaving) {
		if others := lo.Without(leaving, pod); len(node.lacking(lo.Without(node.pods, others...))) == 0 {
			leaving = others
		}
	}
	node.Leaving = leaving
	return nil
}

// lacking returns what the waiting pods of DaemonSets lack on the node, beside some other pods.
func (n *CrowdedNode) lacking(beside []*corev1.Pod) corev1.ResourceList {
	wanted := resources.RequestsForPods(n.Daemons...)
	over := resources.Subtract(resources.Merge(wanted, resources.RequestsForPods(beside...)), n.Allocatable())
	return lo.PickBy(over, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return amount.Sign() > 0 && !resources.IsZero(wanted[name])
	})
}

// shareOf adds up how much of each lacking resource a pod takes, counting each as no more than most times the lack.
func shareOf(lack corev1.ResourceList, pod *corev1.Pod, most float64) float64 {
	requests := resources.RequestsForPods(pod)
	var share float64
	for _, name := range slices.Sorted(maps.Keys(lack)) {
		share += min(float64(amount(requests[name], name))/float64(amount(lack[name], name)), most)
	}
	return share
}

// troubleToMove counts the ways in which moving a pod does more harm than restarting a replica of a Deployment.
func troubleToMove(pod *corev1.Pod, ties []term) int {
	return lo.Count([]bool{
		!podutils.IsControlledByReplicaSet(pod),
		slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil }),
		slices.ContainsFunc(ties, func(t term) bool { return t.selects(pod) }),
	}, true)
}

// plansFor reports whether a new node of the same NodePool would be bought with room for the waiting pods of DaemonSets.
func (s *Snapshot) plansFor(ctx context.Context, node *CrowdedNode, fixed []*corev1.Pod) bool {
	pool := s.market.pools[node.pool.Name]
	if pool == nil {
		return false
	}
	requests := resources.RequestsForPods(slices.Concat(fixed, node.Daemons)...)
	holding := lo.FilterMap(pool.usable, func(plan *cloudprovider.InstanceType, _ int) (string, bool) {
		return plan.Name, resources.Fits(requests, plan.Allocatable())
	})
	// If the node's own plan should hold them, as when a device plugin is down, a new node would be no better.
	if len(holding) == 0 || slices.Contains(holding, node.Labels()[corev1.LabelInstanceTypeStable]) {
		return false
	}
	return lo.EveryBy(node.Daemons, func(pod *corev1.Pod) bool {
		set := &appsv1.DaemonSet{}
		key := client.ObjectKey{Namespace: pod.Namespace, Name: lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).Name}
		return s.objects.Get(ctx, key, set) == nil && lo.SomeBy(daemons.Alternatives(pod, set), func(wanted scheduling.Requirements) bool {
			return pool.requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
		})
	})
}

// evictionRules are the cluster's PodDisruptionBudgets.
type evictionRules struct {
	clock clock.Clock
	// lasting leaves out those that are waiting for a pod to come back. Otherwise each eviction would change which pods
	// are to leave the other nodes, and what is bought for them.
	all, lasting pdb.Limits
}

func (s *Snapshot) evictionRules(ctx context.Context) (evictionRules, error) {
	budgets := &policyv1.PodDisruptionBudgetList{}
	if err := s.objects.List(ctx, budgets); err != nil {
		return evictionRules{}, err
	}
	budgets.Items = slices.DeleteFunc(budgets.Items, func(budget policyv1.PodDisruptionBudget) bool {
		status := budget.Status
		since := lo.FromPtr(meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)).LastTransitionTime
		return status.ExpectedPods > status.DesiredHealthy && s.taken.Sub(since.Time) < patience
	})
	objects := memclient.Of(s.objects)
	replaceErr := objects.Replace(budgets)
	all, allErr := pdb.NewLimits(ctx, s.objects)
	lasting, err := pdb.NewLimits(ctx, objects)
	return evictionRules{clock: s.clock, all: all, lasting: lasting}, errors.Join(replaceErr, allErr, err)
}

// allowSoon is false for a pod with no controller, which an eviction would lose for good.
func (r evictionRules) allowSoon(pod *corev1.Pod) bool {
	_, allowed := r.lasting.CanEvictPods([]*corev1.Pod{pod}, r.clock, &eventList{})
	return allowed && metav1.GetControllerOfNoCopy(pod) != nil && podutils.IsEvictable(pod, r.clock, &eventList{})
}

func (r evictionRules) disruptable(pod *corev1.Pod) bool {
	return podutils.IsDisruptable(pod, r.clock, &eventList{})
}

func (r evictionRules) allowNow(pods []*corev1.Pod) bool {
	_, allowed := r.all.CanEvictPods(pods, r.clock, &eventList{})
	return allowed
}
