package learned

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// peers holds the reports of nodes that should be alike, newest first.
type peers []*Report

// loss ranks reports by one figure. A higher value means that less is left for pods.
type loss func(*Report) int64

func lacking(name corev1.ResourceName) loss {
	return func(r *Report) int64 { return r.Shortfalls[name].Lacks }
}

func (p peers) covering(name corev1.ResourceName) peers {
	return lo.Filter(p, func(r *Report, _ int) bool { return r.covers(name) })
}

// agreed returns the worst figure that two of the newest nodes reach, or that of the only node. It is nil with no node.
func (p peers) agreed(of loss) *Report {
	newest := lo.Slice(p, 0, newestCounted)
	ranked := slices.SortedStableFunc(slices.Values(newest), func(a, b *Report) int { return cmp.Compare(of(b), of(a)) })
	return lo.LastOrEmpty(lo.Slice(ranked, 0, 2))
}

// tooSmall looks for a recent node that was too small for its pods, and returns nil if there is none. Otherwise it
// returns the best report among the nodes that were launched with that one or later. One node is enough here, because
// waiting for a second would buy another server that is too small.
func (p peers) tooSmall(name corev1.ResourceName, of loss, now time.Time) *Report {
	i := slices.IndexFunc(p, func(r *Report) bool { return r.TooSmall[name] })
	if i < 0 || now.Sub(p[i].Launched) > tooSmallLifetime {
		return nil
	}
	since := p[i].Launched.Add(-roundLength)
	recent := lo.Filter(p, func(r *Report, _ int) bool { return r.Launched.After(since) })
	return slices.MinFunc(recent, func(a, b *Report) int { return cmp.Compare(of(a), of(b)) })
}

// worst returns the report that leaves the least for pods. It ignores nil reports, and returns nil if there is no
// other.
func worst(of loss, reports ...*Report) *Report {
	return lo.MaxBy(lo.Compact(reports), func(a, b *Report) bool { return of(a) > of(b) })
}
