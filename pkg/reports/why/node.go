package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Codes for why a node was bought. Static is also used for this.
const (
	ForPods     Code = "ForPods"
	Replacement Code = "Replacement"
	NoRecord    Code = "NoRecord"
)

// Codes for why a Node has no NodeClaim of ours.
const (
	NotOurs Code = "NotOurs"
	Orphan  Code = "Orphan"
)

// NodeAnswer says why a node was bought, and why it is still there.
type NodeAnswer struct {
	Node      string `json:"node,omitempty"`
	NodeClaim string `json:"nodeClaim,omitempty"`
	NodePool  string `json:"nodePool,omitempty"`
	Plan      string `json:"plan,omitempty"`
	Zone      string `json:"zone,omitempty"`
	// HourlyPrice is what the server costs now.
	HourlyPrice float64 `json:"hourlyPrice,omitempty"`
	Currency    string  `json:"currency,omitempty"`
	Bought      *Bought `json:"bought,omitempty"`
	// Stays is never empty. It lists what protects the node first, and then what would happen without that protection.
	Stays     []Reason  `json:"stays"`
	PaidUntil time.Time `json:"paidUntil,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	GoneAt    time.Time `json:"goneAt,omitzero"`
	// Drift says what a new node would differ in, if this one has drifted.
	Drift string `json:"drift,omitempty"`
	// Wait has the stages of its start that have ended.
	Wait []purchase.Stage `json:"wait,omitempty"`
	// Server is set while the node is not ready for pods, or its server is down.
	Server *Server `json:"server,omitempty"`
}

// Node explains a node, by the name of its Node, its NodeClaim or its server.
func (c Config) Node(ctx context.Context, name string) (*NodeAnswer, error) {
	e, err := c.newExplainer(ctx)
	if err != nil {
		return nil, err
	}
	node, claim, err := e.find(ctx, name)
	if _, missing := errors.AsType[*advice.Error](err); missing {
		if a := e.gone(name); a != nil {
			return a, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if claim == nil {
		return unclaimed(node), nil
	}
	a := &NodeAnswer{
		Node: lo.FromPtr(node).Name, NodeClaim: claim.Name, NodePool: claim.Labels[karpv1.NodePoolLabelKey],
		Plan: claim.Labels[corev1.LabelInstanceTypeStable], Zone: claim.Labels[corev1.LabelTopologyZone],
	}
	if claim.Status.ProviderID != "" {
		cost, currency := e.costOf(claim)
		a.HourlyPrice, a.Currency = cost.Hourly, currency
	}
	if lifetime := claim.Spec.ExpireAfter.Duration; lifetime != nil {
		a.ExpiresAt = claim.CreationTimestamp.Add(*lifetime).UTC()
	}
	pool, _ := lo.Find(e.pools, func(pool *karpv1.NodePool) bool { return pool.Name == a.NodePool })
	a.Drift = drift.Describe(pool, claim)
	a.Bought = bought(claim, pool, a.Currency)
	a.Wait = purchase.Wait(lo.FromPtr(a.Bought.Record).Since, claim, node)
	s := &nodeExplainer{explainer: e, node: node, claim: claim, pool: pool}
	a.PaidUntil, _ = s.paidUntil()
	s.server = e.serverOf(ctx, claim)
	if s.server.isDown() || !s.initialized() || lo.HasKey(claim.Annotations, v1alpha1.AnnotationInterruptionHeld) {
		a.Server = s.server
	}
	a.Stays, err = s.reasons(ctx)
	return a, err
}

func (e *explainer) costOf(claim *karpv1.NodeClaim) (bill.Cost, string) {
	source := bill.Source{InstanceTypes: e.World.InstanceTypes, ListPrices: e.Client == nil}
	return source.CostOf(claim, e.classes[claim.Spec.NodeClassRef.Name])
}

func (e *explainer) hostname(claim *karpv1.NodeClaim) string {
	return instance.Hostname(lo.FromPtr(e.classes[claim.Spec.NodeClassRef.Name]).Spec.HostnamePrefix, claim)
}

// find looks up a Node and its NodeClaim by the name of either, or by the server's hostname. Unless it fails, at least
// one of the two is not nil.
func (e *explainer) find(ctx context.Context, name string) (*corev1.Node, *karpv1.NodeClaim, error) {
	list := &corev1.NodeList{}
	if err := e.World.Kube.List(ctx, list); err != nil {
		return nil, nil, err
	}
	nodes := lo.ToSlicePtr(list.Items)
	paired := func(node *corev1.Node, claim *karpv1.NodeClaim) bool {
		return claim.Status.ProviderID != "" && node.Spec.ProviderID == claim.Status.ProviderID
	}
	node, _ := lo.Find(nodes, func(node *corev1.Node) bool { return node.Name == name })
	claim, _ := lo.Find(e.claims, func(claim *karpv1.NodeClaim) bool {
		// A Node may register before it has its provider ID.
		if node != nil && node.Spec.ProviderID != "" {
			return paired(node, claim)
		}
		return claim.Name == name || claim.Status.NodeName == name || e.hostname(claim) == name
	})
	if node == nil && claim != nil {
		node, _ = lo.Find(nodes, func(node *corev1.Node) bool { return paired(node, claim) })
	}
	if node != nil || claim != nil {
		return node, claim, nil
	}
	names := slices.Concat(lo.Map(nodes, func(node *corev1.Node, _ int) string { return node.Name }),
		lo.Map(e.claims, func(claim *karpv1.NodeClaim, _ int) string { return claim.Name }))
	fix := fmt.Sprintf("see `kubectl get nodes,nodeclaims`; of the nodes that are gone, the latest %d are known", departure.Kept)
	if nearest := advice.Nearest(name, names); nearest != "" {
		fix = "the nearest name is " + nearest + "; " + fix
	}
	return nil, nil, &advice.Error{Cause: fmt.Sprintf("the cluster has no Node or NodeClaim %q", name), Fix: fix}
}

func unclaimed(node *corev1.Node) *NodeAnswer {
	reason := because(NotOurs, "this provider did not buy it, and never removes it").
		fixedBy("to move its pods to Karpenter's nodes: kubectl annotate node %s %s=true", node.Name, v1alpha1.AnnotationEvacuate)
	if v1alpha1.IsEvacuated(node) {
		reason.Fix = ""
	}
	if lo.HasKey(node.Labels, v1alpha1.LabelNodeClass) {
		reason = because(Orphan, "its NodeClaim is gone. Such a server is drained and removed within minutes, "+
			"unless many lost theirs at once and are quarantined").
			fixedBy("if it stays, look for its server's UUID in the controller's log; " +
				"restore the NodeClaim to keep it, or stop the server to have it removed")
	}
	return &NodeAnswer{
		Node: node.Name, NodePool: node.Labels[karpv1.NodePoolLabelKey],
		Plan: node.Labels[corev1.LabelInstanceTypeStable], Zone: node.Labels[corev1.LabelTopologyZone],
		Stays: append(evacuated(node), reason),
	}
}
