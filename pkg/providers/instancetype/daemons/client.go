package daemons

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
)

// ForScheduler returns a client that lists DaemonSets in a form in which core's scheduler leaves the right room for them.
// Core would miss two kinds:
//
//   - One with several terms of node affinity. Core removes each term that does not match the NodePool or plan at hand,
//     and the term is then lost for all the others.
//   - One that selects a label which nodes get only after they have joined, as from Node Feature Discovery.
//
// Such a DaemonSet is listed once for each NodePool that it runs in, with a single term. No node matches two of them.
func ForScheduler(kube client.Client, cloud cloudprovider.CloudProvider) client.Client {
	return &schedulerClient{Client: kube, cloud: cloud}
}

type schedulerClient struct {
	client.Client
	cloud cloudprovider.CloudProvider
}

// nodePool is a NodePool, with what decides which DaemonSets run in it.
type nodePool struct {
	*karpv1.NodePool
	requirements scheduling.Requirements
	// nodes are initialized, and were made from the NodePool's present template.
	nodes []*corev1.Node
}

func (c *schedulerClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	sets, isDaemonSets := list.(*appsv1.DaemonSetList)
	if err != nil || !isDaemonSets {
		return err
	}
	plain, others := lo.FilterReject(sets.Items, func(set appsv1.DaemonSet, _ int) bool { return isPlain(&set) })
	if len(others) == 0 {
		return nil
	}
	pools, err := c.nodePools(ctx)
	if err != nil {
		return err
	}
	sets.Items = plain
	for i := range others {
		sets.Items = append(sets.Items, c.byNodePool(ctx, &others[i], pools)...)
	}
	return nil
}

// isPlain reports whether a DaemonSet has one term, with only labels that core knows of before a node exists.
func isPlain(set *appsv1.DaemonSet) bool {
	alternatives := alternativesOf(set)
	return len(alternatives) == 1 && karpv1.WellKnownLabels.IsSuperset(alternatives[0].Keys())
}

func alternativesOf(set *appsv1.DaemonSet) []scheduling.Requirements {
	return Alternatives(&corev1.Pod{Spec: set.Spec.Template.Spec}, set)
}

func (c *schedulerClient) nodePools(ctx context.Context) ([]nodePool, error) {
	pools, err := nodepoolutils.ListManaged(ctx, c.Client, c.cloud)
	if err != nil {
		return nil, fmt.Errorf("listing NodePools, %w", err)
	}
	nodes := &corev1.NodeList{}
	initialized := client.MatchingLabels{karpv1.NodeInitializedLabelKey: "true"}
	if err := c.Client.List(ctx, nodes, initialized, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Nodes, %w", err)
	}
	byPool := lo.GroupBy(lo.ToSlicePtr(nodes.Items), func(node *corev1.Node) string { return node.Labels[karpv1.NodePoolLabelKey] })
	return lo.Map(pools, func(pool *karpv1.NodePool, _ int) nodePool {
		current := lo.Filter(byPool[pool.Name], func(node *corev1.Node, _ int) bool {
			return node.Annotations[karpv1.NodePoolHashAnnotationKey] == pool.Annotations[karpv1.NodePoolHashAnnotationKey]
		})
		return nodePool{NodePool: pool, requirements: scheduler.NewNodeClaimTemplate(pool).Requirements, nodes: current}
	}), nil
}

// byNodePool returns a copy of the DaemonSet for each NodePool in which core would miss it, and one for all other nodes.
func (c *schedulerClient) byNodePool(ctx context.Context, set *appsv1.DaemonSet, pools []nodePool) []appsv1.DaemonSet {
	alternatives := alternativesOf(set)
	var copies []appsv1.DaemonSet
	var covered []string
	for _, pool := range pools {
		matching := lo.Filter(alternatives, func(wanted scheduling.Requirements, _ int) bool { return pool.allows(wanted) })
		labelledLater := len(matching) == 0
		if labelledLater {
			matching = lo.Filter(alternatives, func(wanted scheduling.Requirements, _ int) bool { return pool.comesToMatch(wanted) })
		}
		if len(matching) == 0 || (len(alternatives) == 1 && !labelledLater) {
			continue
		}
		// Core passes over a NodePool whose plans cannot be listed, and reports that itself.
		plans, _ := c.cloud.GetInstanceTypes(ctx, pool.NodePool)
		copied := withTerm(set, pool.termFor(matching, plans))
		if labelledLater {
			// Under the DaemonSet's own name, core would take the nodeSelector from a running pod.
			copied.Name += "/" + pool.Name
			copied.Spec.Template.Spec.NodeSelector = nil
		}
		copies = append(copies, copied)
		covered = append(covered, pool.Name)
	}
	elsewhere := scheduling.NewRequirements(alternatives[0].Values()...)
	if len(covered) > 0 {
		elsewhere.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpNotIn, covered...))
	}
	if isUnsatisfiable(elsewhere, alternatives[0]) {
		return copies
	}
	return append(copies, withTerm(set, elsewhere))
}

// isUnsatisfiable reports whether a term was left with none of the NodePools that it named. Core would read that as a
// wish for nodes that have no NodePool.
func isUnsatisfiable(narrowed, original scheduling.Requirements) bool {
	const key = karpv1.NodePoolLabelKey
	return original.Get(key).Len() > 0 && narrowed.Get(key).Len() == 0
}

func (p nodePool) allows(wanted scheduling.Requirements) bool {
	return p.requirements.IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
}

// comesToMatch reports whether all of the NodePool's nodes have got the wanted labels that its template lacks.
func (p nodePool) comesToMatch(wanted scheduling.Requirements) bool {
	if len(p.nodes) == 0 || wanted.Has(corev1.LabelHostname) || p.requirements.Intersects(wanted) != nil {
		return false
	}
	return lo.EveryBy(p.nodes, func(node *corev1.Node) bool { return scheduling.NewLabelRequirements(node.Labels).IsCompatible(wanted) })
}

// termFor returns one term that selects the NodePool's nodes that match any of the alternatives, and few others.
func (p nodePool) termFor(alternatives []scheduling.Requirements, plans []*cloudprovider.InstanceType) scheduling.Requirements {
	term := scheduling.NewLabelRequirements(map[string]string{karpv1.NodePoolLabelKey: p.Name})
	for key := range alternatives[0] {
		if either := union(key, alternatives); either != nil && p.allows(scheduling.NewRequirements(either)) {
			term.Add(either)
		}
	}
	selected := lo.FilterMap(plans, func(plan *cloudprovider.InstanceType, _ int) (string, bool) {
		allowsPlan := func(wanted scheduling.Requirements) bool { return plan.Requirements.Intersects(wanted) == nil }
		return plan.Name, lo.SomeBy(alternatives, allowsPlan)
	})
	if len(selected) < len(plans) {
		term.Add(scheduling.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, selected...))
	}
	return term
}

// union returns what the alternatives together allow for a label, or nil if that is no simple list of values.
func union(key string, alternatives []scheduling.Requirements) *scheduling.Requirement {
	if len(alternatives) == 1 {
		return alternatives[0].Get(key)
	}
	var values []string
	for _, wanted := range alternatives {
		if wanted.Get(key).Operator() != corev1.NodeSelectorOpIn {
			return nil
		}
		values = append(values, wanted.Get(key).Values()...)
	}
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}

// withTerm returns a copy of a DaemonSet whose only affinity is the term.
func withTerm(set *appsv1.DaemonSet, term scheduling.Requirements) appsv1.DaemonSet {
	var expressions []corev1.NodeSelectorRequirement
	for _, r := range term.NodeSelectorRequirements() {
		expressions = append(expressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	}
	required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: expressions}}}
	copied := set.DeepCopy()
	copied.Spec.Template.Spec.Affinity = &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
	}
	return *copied
}
