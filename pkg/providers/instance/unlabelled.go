package instance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	parallelLookups = 10
	labelsLifetime  = time.Minute
	// If UpCloud also ignores the label filter, a list has every server in the account, so lookups are rate limited.
	lookupsPerSecond, lookupBurst = 2, 150
)

type knownLabels struct {
	labels upcloud.Labels
	// at is when the server was last looked up, and read whether any lookup has been answered.
	at   time.Time
	read bool
}

// fillLabels looks up the servers' labels if the list has none, and reports whether any are still unknown. Among servers
// not yet looked up the newest go first, as a launch is likeliest to be waiting for them. Calls must not overlap.
func (s *Servers) fillLabels(ctx context.Context, servers []upcloud.Server) (bool, error) {
	if slices.ContainsFunc(servers, func(each upcloud.Server) bool { return len(each.Labels) > 0 }) {
		return false, nil
	}
	now := s.clock.Now()
	stale := lo.Filter(servers, func(each upcloud.Server, _ int) bool {
		return !s.labels[each.UUID].read || now.Sub(s.labels[each.UUID].at) >= labelsLifetime
	})
	slices.SortFunc(stale, func(a, b upcloud.Server) int {
		return cmp.Or(s.labels[a.UUID].at.Compare(s.labels[b.UUID].at), b.Created.Compare(a.Created))
	})
	stale = stale[:min(len(stale), int(s.labelLookups.TokensAt(now)))]
	s.labelLookups.AllowN(now, len(stale))
	errs := make([]error, len(stale))
	workqueue.ParallelizeUntil(ctx, parallelLookups, len(stale), func(i int) {
		var details upcloud.Server
		details, errs[i] = s.api.GetServer(ctx, stale[i].UUID)
		stale[i].Labels = details.Labels
	})
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	known := lo.PickByKeys(s.labels, lo.Map(servers, func(each upcloud.Server, _ int) string { return each.UUID }))
	for i, server := range stale {
		// A server that cannot be read, which may be a foreign one, must not fail the list.
		entry := knownLabels{labels: server.Labels, read: true}
		if upcloud.KindOf(errs[i]).Temporary() {
			entry = known[server.UUID]
		}
		entry.at = now
		known[server.UUID] = entry
	}
	s.labels = known
	for i := range servers {
		servers[i].Labels = known[servers[i].UUID].labels
	}
	return slices.ContainsFunc(servers, func(each upcloud.Server) bool { return !known[each.UUID].read }), nil
}
