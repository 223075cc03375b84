package check

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	// joinTime is over twice the longest known time from a server's creation until its user data runs.
	joinTime   = 5 * time.Minute
	deleteTime = 15 * time.Minute

	joinAdvice = "read the cloud-init log on the server's console, compare it with `controller render`, " +
		"and check that the server can reach the API server"
)

// checkClaims reports stuck NodeClaims, grouped by problem, since a hundred of them may have the same one.
func (c *checker) checkClaims(ctx context.Context) {
	list := &karpv1.NodeClaimList{}
	if !c.list(ctx, Failed, list) {
		return
	}
	ours := lo.Filter(list.Items, func(claim karpv1.NodeClaim, _ int) bool { return v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) })
	// problems keeps the order in which the keys of names first appeared.
	var problems []*Finding
	names := map[string][]string{}
	for _, claim := range lo.ToSlicePtr(ours) {
		if problem := claimProblem(claim); problem != nil {
			problems = append(problems, problem)
			names[problem.Message] = append(names[problem.Message], claim.Name)
		}
	}
	for _, problem := range lo.UniqBy(problems, func(f *Finding) string { return f.Message }) {
		c.add(problem.Status, firstFew(names[problem.Message])+": "+problem.Message, problem.Fix)
	}
	if len(problems) == 0 {
		c.pass("%d, of which none is stuck", len(ours))
	}
}

const describeClaim = "see the events in `kubectl describe nodeclaim`"

// claimProblem says why a NodeClaim is stuck, or returns nil.
func claimProblem(claim *karpv1.NodeClaim) *Finding {
	switch held := claim.Annotations[v1alpha1.AnnotationInterruptionHeld]; {
	case !claim.DeletionTimestamp.IsZero() && time.Since(claim.DeletionTimestamp.Time) > deleteTime:
		return warning("still being deleted, and still billed", describeClaim+"; a PodDisruptionBudget may hold the drain")
	case !claim.DeletionTimestamp.IsZero():
		return nil
	case held != "":
		return failure("the server is not running, and is kept because "+held, "start the server, or delete the NodeClaim to replace it")
	case lo.HasKey(claim.Annotations, v1alpha1.AnnotationQuarantined):
		return failure("the Node is gone, and the server is kept because many lost theirs at once",
			"restart its kubelet, or delete the NodeClaim")
	default:
		return startProblem(claim)
	}
}

// startProblem says at which step a NodeClaim is stuck on its way to a ready Node, or returns nil.
func startProblem(claim *karpv1.NodeClaim) *Finding {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	launched := lo.FromPtr(conditions.Get(karpv1.ConditionTypeLaunched))
	registered := lo.FromPtr(conditions.Get(karpv1.ConditionTypeRegistered))
	initialized := lo.FromPtr(conditions.Get(karpv1.ConditionTypeInitialized))
	started := lo.Latest(claim.CreationTimestamp.Time, launched.LastTransitionTime.Time, v1alpha1.FirewallSettles(claim))
	overdue := time.Since(started) > joinTime
	launchFailed := launched.Reason != "" && !strings.HasPrefix(launched.Reason, "Awaiting")
	switch {
	case !launched.IsTrue() && (overdue || launchFailed):
		return failure("not launched: "+cmp.Or(launched.Message, "no controller has acted on it"), describeClaim)
	case !overdue:
		return nil
	case registered.IsUnknown() && strings.Contains(registered.Message, v1alpha1.FirewallHook):
		return failure("the Node has joined, but its firewall rules are not set", describeClaim)
	case !registered.IsTrue():
		return failure("the server has not joined the cluster", joinAdvice)
	case !initialized.IsTrue() && !conditions.Get(karpv1.ConditionTypeRebooting).IsTrue():
		return failure("the Node is not ready for pods: "+initialized.Message,
			"see `kubectl describe node`; the CNI, the cloud controller manager or a device plugin has not finished with it")
	default:
		return nil
	}
}

const replaceAdvice = "replace them one at a time with `kubectl delete nodeclaim NAME`, or all of a NodePool's nodes " +
	"within its budgets by adding any annotation to its spec.template.metadata"

// checkOpenNodes counts the nodes that lack the filter which their class would give them now. They do not drift for it.
func (c *checker) checkOpenNodes(ctx context.Context) {
	classes, claims := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	if !c.list(ctx, Failed, classes, claims) {
		return
	}
	byName := lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.UpCloudNodeClass).GetName)
	names := map[string][]string{}
	for _, claim := range lo.ToSlicePtr(claims.Items) {
		if class := byName[lo.FromPtr(claim.Spec.NodeClassRef).Name]; class != nil && v1alpha1.IsLive(claim) {
			if gap := filterGap(v1alpha1.NodeFilterOf(claim), class); gap != "" {
				names[gap] = append(names[gap], claim.Name)
			}
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(names)) {
		c.warn(advice.Count(len(names[gap]), "node")+" "+gap+": "+firstFew(names[gap]), replaceAdvice)
	}
}

// filterGap says how a node's filter falls short of its class's, or returns "".
func filterGap(launched *v1alpha1.NodeFilter, class *v1alpha1.UpCloudNodeClass) string {
	has, wanted := lo.FromPtr(launched), class.NodeFilter()
	switch {
	case wanted == nil:
		return ""
	case wanted.Closed && !has.Closed:
		return "still open on the public address, but for any rules of UpCloud's firewall"
	case wanted.Closed && wanted.BehindRules && !has.BehindRules:
		return "still open on node ports and host ports"
	case has.Closed && len(class.Spec.FirewallRules) > 0:
		return "launched closed, before the class had spec.firewallRules, and still refusing what those admit"
	case launched == nil && class.Spec.Bootstrap.Talos == nil:
		return "on which pods can still read the join credential from the metadata service"
	default:
		return ""
	}
}
