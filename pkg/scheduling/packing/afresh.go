package packing

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// afreshController is the name under which core's scheduler sets its gauges for Afresh.
const afreshController = "packing.afresh"

// Replacement is what the planner would buy in place of some running nodes.
type Replacement struct {
	Purchases []Purchase
	// Spill is the likely hourly price of nodes for the pods that kube-scheduler leaves over.
	Spill float64
	// LeftOut are the pods that have no place.
	LeftOut []*corev1.Pod
}

// Afresh plans for the pods as if the servers with the given provider IDs had never been bought, and every class packed
// for price. It takes the steps of Schedule and Repack, but logs and counts nothing, as nothing will be bought. It
// changes the pods and the other nodes, which must be copies. Only ctx bounds its time.
func (p *Planner) Afresh(ctx context.Context, gone sets.Set[string], pods []*corev1.Pod, others []*state.StateNode) (_ Replacement, err error) {
	if len(pods) == 0 {
		return Replacement{}, nil
	}
	ctx = injection.WithControllerName(log.IntoContext(ctx, logging.NopLogger), afreshController)
	defer func() {
		ours := map[string]string{scheduler.ControllerLabel: afreshController}
		scheduler.QueueDepth.DeletePartialMatch(ours)
		scheduler.PendingPodsByEffectiveZone.DeletePartialMatch(ours)
		scheduler.DurationSeconds.DeletePartialMatch(ours)
		if cause := recover(); cause != nil {
			err = fmt.Errorf("planning failed: %v", cause)
		}
	}()
	fleet, market, err := p.without(gone).cheapestFleet(ctx, pods, others)
	if err != nil {
		return Replacement{}, err
	}
	housed := placed(fleet.Results)
	replacement := Replacement{Spill: max(fleet.Expected-fleet.Price, 0), LeftOut: lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return housed.Has(pod.UID) })}
	for _, claim := range fleet.NewNodeClaims {
		if purchase, possible := market.Purchase(claim); possible {
			replacement.Purchases = append(replacement.Purchases, purchase)
		} else {
			replacement.LeftOut = append(replacement.LeftOut, claim.Pods...)
		}
	}
	return replacement, nil
}

func (p *Planner) cheapestFleet(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode) (Fleet, *Market, error) {
	// One worker leaves the other cores to the provisioner.
	options := []scheduler.Options{scheduler.NumConcurrentReconciles(1)}
	results, err := p.Schedule(ctx, pods, nodes, options...)
	if err != nil {
		return Fleet{}, nil, err
	}
	market, err := p.Market(ctx)
	if err != nil {
		return Fleet{}, nil, err
	}
	core := market.Priced(results)
	// As in Repack, core's own fleet stands if the search fails.
	chosen, found, _ := (&search{Planner: p, Batch: Batch{Core: results, Options: options}, market: market, core: core}).run(ctx)
	return lo.Ternary(found, chosen, core), market, ctx.Err()
}

// without returns a planner that treats the servers with the given provider IDs as deleted, and their quota as free.
func (p *Planner) without(gone sets.Set[string]) *Planner {
	config := p.Config
	config.Kube = withoutServers{Client: p.Kube, gone: gone}
	return &Planner{Config: config}
}

// withoutServers leaves some servers out of the lists of NodeClaims and Nodes, and shows every class as packing for price.
type withoutServers struct {
	client.Client
	gone sets.Set[string]
}

func (c withoutServers) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	switch list := list.(type) {
	case *karpv1.NodeClaimList:
		list.Items = slices.DeleteFunc(list.Items, func(claim karpv1.NodeClaim) bool { return c.gone.Has(claim.Status.ProviderID) })
	case *corev1.NodeList:
		list.Items = slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return c.gone.Has(node.Spec.ProviderID) })
	}
	return err
}

func (c withoutServers) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, options...)
	if class, isClass := object.(*v1alpha1.UpCloudNodeClass); isClass {
		class.Spec.Packing.Mode = v1alpha1.PackingCheapest
	}
	return err
}

// MakeFull changes a copy of a node so that no further pod fits on it. It still counts for limits, and its pods for
// spread and affinity.
func MakeFull(node *state.StateNode) {
	if node.Node != nil {
		node.Node.Status.Allocatable = nil
	}
	if node.NodeClaim != nil {
		node.NodeClaim.Status.Allocatable = nil
	}
}
