package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// The time that Karpenter core needs, which does not depend on the length of the billing hour.
const (
	// round is one batch of removals: core looks every 10 s, then waits 15 s before it acts. A node stops counting
	// against the budget once it is drained, so stop times do not lengthen a round.
	round = 30 * time.Second
	// coreRemoval is the shortest drain, and core's polls until the server and then its disk are deleted.
	coreRemoval = 20 * time.Second
	// longestBoot is core's limit. A NodeClaim that seems to have taken longer has been rebooted since.
	longestBoot = 20 * time.Minute
)

// The time that UpCloud needs. A test that shortens the billing hour shortens these with it.
const (
	// usualStop and usualBoot count until a NodePool's own servers have been timed. The first is a soft stop that runs
	// into its timeout.
	usualStop = 40 * time.Second
	usualBoot = 150 * time.Second
	// margin is for a boot or a removal that is slower than the last few, and for other moves that are due as well.
	margin = 30 * time.Second
)

// PaidHour is one node's current billed hour.
type PaidHour struct {
	// Until is the end of the first hour within which a removal that starts now would finish. If the removal would run
	// into the next hour, that hour is billed anyway, so the node may as well stay for it.
	Until time.Time
	// Due is when the node's next hour is to be decided.
	Due time.Time
	// LastLaunch is the latest time to order a replacement that lets the node go within this hour.
	LastLaunch time.Time
}

// PaidHours returns those of a NodePool's registered nodes, by their names. The NodeClaims may be of any NodePool.
func (p Pool) PaidHours(
	clk clock.Clock, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass, claims []karpv1.NodeClaim,
) map[string]PaidHour {
	own := lo.Filter(lo.ToSlicePtr(claims), func(claim *karpv1.NodeClaim, _ int) bool {
		return claim.Labels[karpv1.NodePoolLabelKey] == pool.Name
	})
	t := timing{hour: p.Hour, boot: cmp.Or(p.bootOf(own), p.Scaled(usualBoot)+class.FirewallDelay())}
	t.removal, t.margin = cmp.Or(p.removal, coreRemoval+p.Scaled(usualStop)), p.Scaled(margin)
	until := map[string]time.Time{}
	for _, claim := range own {
		conditions := claim.StatusConditions(status.WithObservedOnly())
		// Until registration is over, core may yet copy a do-not-disrupt of the user's from the NodeClaim.
		if v1alpha1.IsLive(claim) && conditions.IsTrue(karpv1.ConditionTypeRegistered) {
			until[claim.Status.NodeName] = t.paidUntil(ServerCreated(claim), clk.Now())
		}
	}
	return t.schedule(until, func(nodes int) int { return pool.MustGetAllowedDisruptions(clk, nodes, karpv1.DisruptionReasonEmpty) })
}

// bootOf returns the slowest of the latest boots, or 0.
func (p Pool) bootOf(claims []*karpv1.NodeClaim) time.Duration {
	slices.SortFunc(claims, func(a, b *karpv1.NodeClaim) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	var boots []time.Duration
	for _, claim := range claims {
		ready := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized)
		if took := lo.FromPtr(ready).LastTransitionTime.Sub(claim.CreationTimestamp.Time); ready.IsTrue() && took < longestBoot {
			boots = append(boots, max(took, time.Second))
		}
		if len(boots) == timedServers {
			break
		}
	}
	return min(lo.Max(boots), p.Hour/4)
}

// ServerCreated falls back, for a server that an earlier provider bought, on the NodeClaim's creation. That is a little
// earlier, so the node is still due in time.
func ServerCreated(claim *karpv1.NodeClaim) time.Time {
	if created, err := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationServerCreated]); err == nil {
		return created
	}
	return claim.CreationTimestamp.Time
}

// timing is how long one NodePool's servers take.
type timing struct {
	hour time.Duration
	// boot is until a new node is ready, and removal from core's decision until nothing is billed.
	boot, removal, margin time.Duration
}

func (t timing) paidUntil(created, now time.Time) time.Time {
	age := max(now.Add(t.removal).Sub(created), 0)
	return created.Add(age.Truncate(t.hour) + t.hour)
}

// schedule makes each node due as late as possible, while all could still be removed within their paid hours if all were
// idle. budget gives the removals allowed at once in a NodePool of the given size.
func (t timing) schedule(until map[string]time.Time, budget func(nodes int) int) map[string]PaidHour {
	nodes := lo.Keys(until)
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(until[a].Compare(until[b]), cmp.Compare(a, b)) })
	shortest := round + t.boot + t.removal + t.margin
	// The window is capped, so that a tight disruption budget does not leave nodes due for the whole hour.
	longest := max(t.hour/2, shortest)
	hours := map[string]PaidHour{}
	for i, node := range slices.Backward(nodes) {
		end, window, remaining := until[node], shortest, len(nodes)-i
		// The node that is a whole batch behind this one cannot start until a round after it.
		if batch := max(budget(remaining), 1); batch < remaining {
			window = max(window, end.Sub(hours[nodes[i+batch]].Due)+round)
		}
		hours[node] = PaidHour{Until: end, Due: end.Add(-min(window, longest)), LastLaunch: end.Add(-t.boot - t.removal)}
	}
	return hours
}
