package why

import (
	"context"
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// poolExplainer asks core's scheduler whether one NodePool would buy a node for a pod.
type poolExplainer struct {
	*explainer
	snapshot *packing.Snapshot
	pool     *karpv1.NodePool
	class    *v1alpha1.UpCloudNodeClass
	// without holds the provider IDs of the nodes to treat as gone.
	without sets.Set[string]
	// plans are all of the class's instance types, with their real availability.
	plans []*cloudprovider.InstanceType
	// failure is the first error that was not a refusal of the pod. Every later attempt returns it.
	failure error
}

// These say which constraints an attempt leaves out. Each applies one more than the one before.
var (
	withoutDaemonSets = packing.Ignore{Caps: true, Limits: true, Availability: true, DaemonSets: true}
	withDaemonSets    = packing.Ignore{Caps: true, Limits: true, Availability: true}
	withAvailability  = packing.Ignore{Caps: true, Limits: true}
	withLimits        = packing.Ignore{Caps: true}
)

// providerIDOf returns a set with the provider ID of the named node, or an empty one.
func (e *explainer) providerIDOf(name string) sets.Set[string] {
	for node := range e.World.Cluster.Nodes() {
		if node.Name() == name {
			return sets.New(node.ProviderID())
		}
	}
	return nil
}

// attempt returns the NodeClaim that core would create if no existing node had room, or its refusal.
func (p *poolExplainer) attempt(ctx context.Context, pod *corev1.Pod, ignore packing.Ignore) (*scheduler.NodeClaim, error) {
	if p.failure != nil {
		return nil, p.failure
	}
	unbound := *pod
	unbound.Spec.NodeName = ""
	plan, err := p.snapshot.Plan(ctx, packing.Request{
		Pods: []*corev1.Pod{&unbound}, Pool: p.pool.Name, Ignore: ignore, Packing: packing.PackNone,
		Without: p.without, Full: func(*state.StateNode) bool { return true },
	})
	if err != nil {
		p.failure = err
		return nil, err
	}
	if len(plan.Chosen.NewNodeClaims) == 0 {
		return nil, lo.FirstOr(lo.Values(plan.Chosen.PodErrors), errors.New("its volumes cannot be read"))
	}
	return plan.Chosen.NewNodeClaims[0], nil
}
