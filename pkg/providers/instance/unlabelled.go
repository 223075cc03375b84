package instance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	parallelLookups = 10
	labelsLifetime  = time.Minute
	// If UpCloud also ignores the label filter, a list has every server in the account, so lookups are rate limited.
	lookupsPerSecond, lookupBurst = 2, 150
)

// unlabelled looks up the labels of servers, in case UpCloud's lists have none. Only one list is filled at a time.
type unlabelled struct {
	api    *upcloud.Client
	clock  clock.PassiveClock
	budget *rate.Limiter
	known  map[string]knownLabels
}

type knownLabels struct {
	labels upcloud.Labels
	// at is when the server was last looked up, and read whether any lookup has been answered.
	at   time.Time
	read bool
}

// fill looks up the servers' labels if the list has none, and reports whether any are still unknown. Among servers not
// yet looked up the newest go first, as a launch is likeliest to be waiting for them.
func (u *unlabelled) fill(ctx context.Context, servers []upcloud.Server) (bool, error) {
	if slices.ContainsFunc(servers, func(s upcloud.Server) bool { return len(s.Labels) > 0 }) {
		return false, nil
	}
	now := u.clock.Now()
	stale := lo.Filter(servers, func(s upcloud.Server, _ int) bool {
		return !u.known[s.UUID].read || now.Sub(u.known[s.UUID].at) >= labelsLifetime
	})
	slices.SortFunc(stale, func(a, b upcloud.Server) int {
		return cmp.Or(u.known[a.UUID].at.Compare(u.known[b.UUID].at), b.Created.Compare(a.Created))
	})
	stale = stale[:min(len(stale), int(u.budget.TokensAt(now)))]
	u.budget.AllowN(now, len(stale))
	errs := make([]error, len(stale))
	workqueue.ParallelizeUntil(ctx, parallelLookups, len(stale), func(i int) {
		var details upcloud.Server
		details, errs[i] = u.api.GetServer(ctx, stale[i].UUID)
		stale[i].Labels = details.Labels
	})
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	known := lo.PickByKeys(u.known, lo.Map(servers, func(s upcloud.Server, _ int) string { return s.UUID }))
	for i, server := range stale {
		// A server that cannot be read, which may be a foreign one, must not fail the list.
		entry := knownLabels{labels: server.Labels, read: true}
		if upcloud.KindOf(errs[i]).Passing() {
			entry = known[server.UUID]
		}
		entry.at = now
		known[server.UUID] = entry
	}
	u.known = known
	for i := range servers {
		servers[i].Labels = known[servers[i].UUID].labels
	}
	return slices.ContainsFunc(servers, func(s upcloud.Server) bool { return !known[s.UUID].read }), nil
}
