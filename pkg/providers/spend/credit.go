package spend

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Annotations that let a replacement launch even at a spend cap. Both hold JSON.
const (
	// AnnotationReplaces names a NodeClaim's predecessors, with what it has taken of the price of each.
	AnnotationReplaces = v1alpha1.Group + "/replaces"
	// AnnotationPredecessors is a NodePool's record of deleted servers that may still be replaced.
	AnnotationPredecessors = v1alpha1.Group + "/predecessors"
)

const (
	// recordedRounding is how far the price that a NodeClaim recorded at launch may be from the real one.
	recordedRounding = 0.00005
	// evictionLead allows for pods that are evicted just before their NodeClaim is deleted, as in an interruption.
	evictionLead = 10 * time.Second
)

// credit is the price of one server, which its replacements may spend even if a cap has been reached.
type credit struct {
	Price float64 `json:"price"`
	// Since is when the node began to lose its pods. A pending pod that is older was not displaced from this node.
	Since time.Time `json:"since,omitzero"`
	// Drawn is what each replacement has taken, by the name of its NodeClaim.
	Drawn map[string]float64 `json:"drawn,omitempty"`

	pool, node string
	stage      stage
	// void is true for a deleted server that needs no replacement.
	void bool
	// goneAt is when the server was first missed, and wantedAt when one of its pods was last seen to wait.
	goneAt, wantedAt time.Time
	drain            drain
}

// stage is how far the removal of a server has got.
type stage int

const (
	running stage = iota
	// disrupted means that core deletes the server once its replacements are ready.
	disrupted
	deleting
	gone
)

func (c *credit) left() float64 {
	if left := c.Price - lo.Sum(lo.Values(c.Drawn)); left > recordedRounding && !c.void {
		return left
	}
	return 0
}

// open reports whether the server is being deleted or is gone, and may still get a replacement.
func (c *credit) open() bool {
	return !c.void && (c.stage == deleting || (c.stage == gone && c.left() > 0))
}

// displaced reports whether a pod runs on the server's node, or is pending and may have been created in place of one
// that did. Once the credit is spent, no pending pod counts. Otherwise it could use the budget that the server will
// free while the server is still billed.
func (c *credit) displaced(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == c.node
	}
	return c.left() > 0 && !pod.CreationTimestamp.Time.Before(c.Since) && c.drain.explains(pod)
}

func (c *credit) draw(successor string, amount float64) {
	if amount > 0 {
		c.Drawn = lo.Assign(c.Drawn, map[string]float64{successor: amount})
	}
}

// creditOf returns the credit of a NodeClaim that has just been deleted. pool is nil if it has no NodePool.
func creditOf(ctx context.Context, kube client.Reader, claim *karpv1.NodeClaim, pool *karpv1.NodePool) (*credit, error) {
	c, conditions := &credit{}, claim.StatusConditions(status.WithObservedOnly())
	var unhealthy bool
	// Since stays zero if the node never initialised, as its pods have been pending all along, and if the Node is
	// missing, as it is then unknown when it lost them.
	if claim.Status.NodeName != "" && conditions.IsTrue(karpv1.ConditionTypeInitialized) {
		node := &corev1.Node{}
		if err := kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("getting Node %s, %w", claim.Status.NodeName, err)
		} else if err == nil {
			ready := nodeutils.GetCondition(node, corev1.NodeReady)
			// The deletion itself stops the server, so only an earlier fault counts.
			unhealthy = ready.Status != corev1.ConditionTrue && !ready.LastTransitionTime.After(claim.DeletionTimestamp.Time)
			c.Since = lo.Ternary(unhealthy, ready.LastTransitionTime, *claim.DeletionTimestamp).Add(-evictionLead)
		}
	}
	// Consolidation and drift delete a node only when its pods have a place. A broken node may be empty because its pods
	// were evicted, and they still need one.
	if reason := conditions.Get(karpv1.ConditionTypeDisruptionReason); reason.IsTrue() && !isStatic(pool) {
		c.void = !unhealthy && reason.Reason != string(karpv1.DisruptionReasonUnhealthy)
	}
	return c, nil
}

func isStatic(pool *karpv1.NodePool) bool { return pool != nil && pool.Spec.Replicas != nil }

// Draws is what a NodeClaim takes of each predecessor's price, by the name of the predecessor's NodeClaim. The amounts
// are 0 until it is launched.
type Draws map[string]float64

// Replacing returns the annotations that name a new NodeClaim's predecessors.
func Replacing(predecessors []string) map[string]string {
	return Draws(lo.SliceToMap(predecessors, func(name string) (string, float64) { return name, 0 })).Annotations()
}

// Annotations is empty for a NodeClaim that replaces nothing.
func (d Draws) Annotations() map[string]string {
	text, err := json.Marshal(d)
	if err != nil || len(d) == 0 {
		return nil
	}
	return map[string]string{AnnotationReplaces: string(text)}
}

// drawsOf reads a NodeClaim's AnnotationReplaces. An unreadable annotation is ignored, so the NodeClaim counts as
// growth.
func drawsOf(claim *karpv1.NodeClaim) Draws {
	var draws Draws
	if text := claim.Annotations[AnnotationReplaces]; text == "" || json.Unmarshal([]byte(text), &draws) != nil {
		return nil
	}
	return draws
}

func (d Draws) names() []string { return slices.Sorted(maps.Keys(d)) }
