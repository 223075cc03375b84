package drift

import (
	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
)

// Node is a launched NodeClaim, and all that decides what its class would launch in its place.
type Node struct {
	Class *v1alpha1.UpCloudNodeClass
	Claim *karpv1.NodeClaim
	// Shape is what the class gives the NodeClaim's plan in its zone. Its Plan is nil if the plan is unknown.
	Shape instancetype.Shape
	join.Known
}

// NodeOf looks the rest up in the providers' memory.
func NodeOf(class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim, types *instancetype.Provider, joins *join.Provider) *Node {
	shape, _ := types.Shape(class, claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone])
	return &Node{Class: class, Claim: claim, Shape: shape, Known: joins.Known(class)}
}

func (n *Node) zone() *v1alpha1.ZoneStatus {
	return n.Class.Status.Zone(n.Claim.Labels[corev1.LabelTopologyZone])
}

// zoneResolved reports whether the class's status gives the cluster, template and networks of its present spec in the node's zone.
func (n *Node) zoneResolved() bool {
	zones := n.Class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionZonesReady)
	current := zones.IsTrue() && zones.ObservedGeneration == n.Class.Generation
	return current && n.zone().Usable() && (n.Class.Spec.UKS() == nil || n.Class.Status.UKS != nil)
}
