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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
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

// predecessor is a server that may be replaced. Its replacements may together cost as much as it does, even if a cap has
// been reached. That amount is its allowance.
type predecessor struct {
	Price float64 `json:"price"`
	// Since is when the node began to lose its pods. A pending pod that is older was not displaced from this node.
	Since time.Time `json:"since,omitzero"`
	// Taken is how much of the allowance each replacement has used, by the name of its NodeClaim.
	Taken map[string]float64 `json:"drawn,omitempty"`

	pool, node string
	stage      stage
	// obsolete is true for a deleted server that needs no replacement.
	obsolete bool
	// goneAt is when the server was first missed, and wantedAt when one of its pods was last seen to be pending.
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

// allowance returns what further replacements may cost.
func (p *predecessor) allowance() float64 {
	left := p.Price - lo.Sum(lo.Values(p.Taken))
	if left > recordedRounding && !p.obsolete {
		return left
	}
	return 0
}

// awaitsReplacement reports whether the server is being deleted or is gone, and may still get a replacement.
func (p *predecessor) awaitsReplacement() bool {
	if p.stage == gone {
		return p.allowance() > 0
	}
	return p.stage == deleting && !p.obsolete
}

// displaced reports whether a pod runs on the server's node, or is pending and may have been created in place of one
// that did. Once the allowance is used up, no pending pod counts. Otherwise it could use the budget that the server will
// free while the server is still billed.
func (p *predecessor) displaced(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == p.node
	}
	return p.allowance() > 0 && !pod.CreationTimestamp.Time.Before(p.Since) && p.drain.explains(pod)
}

// give records a replacement's share of the allowance. It copies the map, which copies of the predecessor share.
func (p *predecessor) give(replacement string, share float64) {
	if share > 0 {
		p.Taken = lo.Assign(p.Taken, map[string]float64{replacement: share})
	}
}

// newPredecessor describes a NodeClaim that has just been deleted. pool is nil if it has no NodePool.
func newPredecessor(ctx context.Context, kube client.Reader, claim *karpv1.NodeClaim, pool *karpv1.NodePool) (*predecessor, error) {
	node := &corev1.Node{}
	if claim.Status.NodeName != "" && condition(claim, karpv1.ConditionTypeInitialized).IsTrue() {
		if err := kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("getting Node %s, %w", claim.Status.NodeName, err)
		}
	}
	p := &predecessor{}
	var unhealthy bool
	// Since stays zero if the node never initialised, as its pods have been pending all along, and if the Node is
	// missing, as it is then unknown when it lost them.
	if node.Name != "" {
		ready := nodeutils.GetCondition(node, corev1.NodeReady)
		// The deletion itself stops the server, so only an earlier fault counts.
		unhealthy = ready.Status != corev1.ConditionTrue && !ready.LastTransitionTime.After(claim.DeletionTimestamp.Time)
		p.Since = claim.DeletionTimestamp.Add(-evictionLead)
		if unhealthy {
			p.Since = ready.LastTransitionTime.Add(-evictionLead)
		}
	}
	// Consolidation and drift delete a node only when its pods have a place. A broken node may be empty because its pods
	// were evicted, and they still need one.
	if reason := condition(claim, karpv1.ConditionTypeDisruptionReason); reason.IsTrue() && !isStatic(pool) {
		p.obsolete = !unhealthy && reason.Reason != string(karpv1.DisruptionReasonUnhealthy)
	}
	if pool != nil && timetable.Of(pool).Asleep(claim.DeletionTimestamp.Time) {
		p.obsolete = true
	}
	return p, nil
}

// condition reads a NodeClaim's condition without changing the NodeClaim, which may be the cache's own.
func condition(claim *karpv1.NodeClaim, name string) *status.Condition {
	return claim.StatusConditions(status.WithObservedOnly()).Get(name)
}

func isStatic(pool *karpv1.NodePool) bool { return pool != nil && pool.Spec.Replicas != nil }

// Shares is what a NodeClaim takes of each predecessor's allowance, by the name of the predecessor's NodeClaim. The
// amounts are 0 until it is launched.
type Shares map[string]float64

// Replacing returns the annotations that name a new NodeClaim's predecessors.
func Replacing(predecessors []string) map[string]string {
	shares := Shares{}
	for _, name := range predecessors {
		shares[name] = 0
	}
	return shares.Annotations()
}

// Annotations is empty for a NodeClaim that replaces nothing.
func (s Shares) Annotations() map[string]string {
	text, err := json.Marshal(s)
	if err != nil || len(s) == 0 {
		return nil
	}
	return map[string]string{AnnotationReplaces: string(text)}
}

// sharesOf reads a NodeClaim's AnnotationReplaces. An unreadable annotation is ignored, so the NodeClaim counts as
// growth.
func sharesOf(claim *karpv1.NodeClaim) Shares {
	var shares Shares
	if text := claim.Annotations[AnnotationReplaces]; text == "" || json.Unmarshal([]byte(text), &shares) != nil {
		return nil
	}
	return shares
}

func (s Shares) names() []string { return slices.Sorted(maps.Keys(s)) }
