package paidhour

import (
	"cmp"
	"slices"
	"time"
)

// The time that Karpenter core needs, which does not depend on the length of the billing hour.
const (
	// round is one batch of removals: core looks every 10 s, then waits 15 s before it acts. A node stops counting
	// against the budget once it is drained, so stop times do not lengthen a round.
	round = 30 * time.Second
	// coreRemoval is the shortest drain, and core's polls until the server and then its disk are deleted.
	coreRemoval = 20 * time.Second
)

// The time that UpCloud needs. A test that shortens the billing hour shortens these with it.
const (
	// stopTime is a soft stop that runs into its timeout.
	stopTime = 40 * time.Second
	// replacementTime lets a cheaper node start and join before the old one is drained.
	replacementTime = 150 * time.Second
)

// billing knows when, in a node's paid hour, consolidation should be allowed.
type billing struct {
	hour time.Duration
	// firewallDelay is how much longer a replacement takes to be ready. It is our own wait, so it is never scaled.
	firewallDelay time.Duration
}

func (b billing) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * float64(b.hour) / float64(time.Hour))
}

// removal is the time from core's decision until nothing is billed.
func (b billing) removal() time.Duration { return coreRemoval + b.scaled(stopTime) }

// paidUntil is the end of the first billing hour within which a removal that starts now would finish. If the removal
// would run into the next hour, that hour is billed anyway, so the node may as well stay for it.
func (b billing) paidUntil(created, now time.Time) time.Time {
	age := max(now.Add(b.removal()).Sub(created), 0)
	return created.Add(age.Truncate(b.hour) + b.hour)
}

// paidHour is one node's current paid hour.
type paidHour struct {
	node  string
	until time.Time
	// opens is when the node may be consolidated.
	opens time.Time
}

// schedule sets when each of a NodePool's nodes may be consolidated: as late as possible, while all could still be
// removed within their paid hours if all were idle. budget gives the removals allowed at once in a NodePool of the
// given size.
func (b billing) schedule(hours []paidHour, budget func(nodes int) int) {
	slices.SortFunc(hours, func(x, y paidHour) int { return cmp.Or(x.until.Compare(y.until), cmp.Compare(x.node, y.node)) })
	shortest := b.removal() + round + b.scaled(replacementTime) + b.firewallDelay
	// The window is capped, so that a tight disruption budget does not leave nodes unprotected for the whole hour.
	longest := max(b.hour/2, shortest)
	for i := len(hours) - 1; i >= 0; i-- {
		window := shortest
		remaining := len(hours) - i
		// The node that is a whole batch behind this one cannot start until a round after it.
		if batch := max(budget(remaining), 1); batch < remaining {
			window = max(window, hours[i].until.Sub(hours[i+batch].opens)+round)
		}
		hours[i].opens = hours[i].until.Add(-min(window, longest))
	}
}
