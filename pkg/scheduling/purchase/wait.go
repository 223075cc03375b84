package purchase

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// Stage is one part of a pod's wait for a new node.
type Stage struct {
	Name    string  `json:"stage"`
	Seconds float64 `json:"seconds"`
}

// Wait divides the time from when a pod began to wait until its new node opened. It has the stages that have ended, and
// leaves out those that ended before the pod came. With the zero time it begins at the NodeClaim. The Node may be nil.
func Wait(since time.Time, claim *karpv1.NodeClaim, node *corev1.Node) []Stage {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	if conditions.Get(karpv1.ConditionTypeRebooting) != nil {
		return nil
	}
	trueSince := func(name string) time.Time {
		if condition := conditions.Get(name); condition.IsTrue() {
			return condition.LastTransitionTime.Time
		}
		return time.Time{}
	}
	opened := trueSince(karpv1.ConditionTypeInitialized)
	var joined, ready time.Time
	if node != nil {
		joined = node.CreationTimestamp.Time
		if condition := nodeutils.GetCondition(node, corev1.NodeReady); condition.Status == corev1.ConditionTrue {
			ready = condition.LastTransitionTime.Time
		}
	}
	// A Node that has lost its readiness since no longer says when it first had it.
	if !opened.IsZero() && (ready.IsZero() || ready.After(opened)) {
		ready = trueSince(karpv1.ConditionTypeRegistered)
	}
	stages := []Stage{}
	last := since
	for _, end := range []struct {
		name string
		at   time.Time
	}{
		{"batch", claim.CreationTimestamp.Time}, {"create", trueSince(karpv1.ConditionTypeLaunched)},
		{"boot", joined}, {"join", ready}, {"opening", opened},
	} {
		if end.at.IsZero() {
			break
		}
		if !last.IsZero() && !end.at.Before(since) {
			stages = append(stages, Stage{Name: end.name, Seconds: max(end.at.Sub(last).Seconds(), 0)})
		}
		last = lo.Latest(last, end.at)
	}
	return stages
}
