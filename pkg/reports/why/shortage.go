package why

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
)

// Codes for a quota or a limit that pods wait for.
const (
	FreeingLimit Code = "FreeingLimit"
	NearQuota    Code = "NearQuota"
)

// waitsForFreeing reports whether a pod waits for a limit of which some is about to be freed.
func (e *explainer) waitsForFreeing(pod *corev1.Pod) bool {
	return e.shortage.Ending() && containsPod(e.shortage.Pods, pod)
}

// freeing says what frees the limit that a pod waits for.
func (e *explainer) freeing() Reason {
	var how string
	switch s := e.shortage; {
	case len(s.Empty) > 0:
		how = fmt.Sprintf("the empty node %s goes without waiting for the end of its paid hour", listed(s.Empty))
	case s.Merge != nil:
		how = fmt.Sprintf("the pods of node %s are moved to share other nodes", listed(s.Merge.Nodes))
	default:
		how = fmt.Sprintf("node %s is on its way out", listed(s.Leaving))
	}
	return because(FreeingLimit, "it waits for %s; to free some, %s", e.shortage.Limit.Description, how).
		fixedBy("wait a few minutes; so that pods need not wait, %s", e.shortage.Limit.Fix)
}

// neededElsewhere reports whether the node must go for waiting pods to get a server.
func (s *nodeExplainer) neededElsewhere() bool {
	return slices.Contains(s.shortage.Nodes(), s.node.Name)
}

func (s *nodeExplainer) waitingPods() string {
	return fmt.Sprintf("%s is reached, with %s waiting (%s)",
		s.shortage.Limit.Description, advice.Count(len(s.shortage.Pods), "pod"), namesOf(s.shortage.Pods))
}

// paidHour explains the protection of a prepaid node.
func (s *nodeExplainer) paidHour(until string) Reason {
	if s.neededElsewhere() {
		return because(FreeingLimit, "its hour is paid until %s, but %s, so it is released at once", until, s.waitingPods()).
			fixedBy("if it is still protected in a minute, run `controller check`")
	}
	kept := because(PaidHour, "its hour is paid until %s, so it is kept from consolidation until shortly before", until)
	if s.shortage == nil {
		return kept.fixedBy("none is needed, as removing it sooner saves nothing; spec.usePaidHour of the class turns this off")
	}
	if s.shortage.Ending() {
		return kept.fixedBy("%s, and other nodes go first to free some", s.waitingPods())
	}
	return kept.fixedBy("%s, and this node cannot free any; %s", s.waitingPods(), s.shortage.Limit.Fix)
}

// merged explains a node that is part of a merge, and returns false for any other.
func (s *nodeExplainer) merged(ctx context.Context) (Reason, bool, error) {
	merge := lo.FromPtr(s.shortage).Merge
	if merge == nil || !s.neededElsewhere() {
		return Reason{}, false, nil
	}
	to := "other nodes"
	var err error
	if claims := merge.Plan.Chosen.NewNodeClaims; len(claims) > 0 {
		to, _, err = s.describeServers(ctx, claims)
	}
	return because(FreeingLimit, "%s, so the pods of %s move to %s", s.waitingPods(), listed(merge.Nodes), to).
		fixedBy("if it is still there in a few minutes, run `controller check`"), true, err
}
