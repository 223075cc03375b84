// Package history remembers what each NodePool has lately done: how its load has moved, and how long its servers take to
// come and go. From that it works out when each node's next billed hour must be decided.
//
// It is held in memory only. A NodePool with no history counts as steady, and its servers as taking the usual time.
package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

const (
	// timedServers is how many of the latest boots and removals count.
	timedServers = 5
	// loadInterval is the time between two readings of the load.
	loadInterval = 30 * time.Second
)

// History is safe for concurrent use. A nil History knows nothing, and bills by real hours.
type History struct {
	hour time.Duration

	mu       sync.Mutex
	leaving  map[types.UID]departure
	removals map[string][]time.Duration
	// readings are those of the last hour.
	readings []reading
}

type departure struct {
	pool  string
	since time.Time
}

type reading struct {
	at    time.Time
	loads map[string]Load
}

// New takes the time that the account bills by.
func New(hour time.Duration) *History {
	return &History{hour: hour, removals: map[string][]time.Duration{}}
}

// NoteNodeClaims times the removals. It must be given all NodeClaims every few seconds.
func (h *History) NoteNodeClaims(now time.Time, claims []karpv1.NodeClaim) {
	leaving := map[types.UID]departure{}
	for _, claim := range lo.ToSlicePtr(claims) {
		if since := claim.DeletionTimestamp; since != nil && claim.Status.NodeName != "" {
			leaving[claim.UID] = departure{pool: claim.Labels[karpv1.NodePoolLabelKey], since: since.Time}
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, gone := range lo.OmitByKeys(h.leaving, lo.Keys(leaving)) {
		h.removals[gone.pool] = lo.Subset(append(h.removals[gone.pool], now.Sub(gone.since)), -timedServers, timedServers)
	}
	h.leaving = leaving
}

// WantsPods reports whether NotePods is due.
func (h *History) WantsPods(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return now.Sub(lo.LastOrEmpty(h.readings).at) >= Pool{Hour: h.hour}.Scaled(loadInterval)
}

// NotePods records what the pods on each NodePool's nodes request.
func (h *History) NotePods(now time.Time, nodes []corev1.Node, pods []corev1.Pod) {
	poolOf := map[string]string{}
	for _, node := range lo.ToSlicePtr(nodes) {
		poolOf[node.Name] = node.Labels[karpv1.NodePoolLabelKey]
	}
	loads := map[string]Load{}
	for _, pod := range lo.ToSlicePtr(pods) {
		if pool := poolOf[pod.Spec.NodeName]; pool != "" && podutils.IsReschedulable(pod) {
			loads[pool] = loads[pool].Plus(LoadOf(resources.RequestsForPods(pod)))
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readings = append(lo.DropWhile(h.readings, func(r reading) bool { return now.Sub(r.at) > h.hour }), reading{at: now, loads: loads})
	// A NodePool that has had no pod for an hour may be gone.
	maps.DeleteFunc(h.removals, func(pool string, _ []time.Duration) bool {
		return !slices.ContainsFunc(h.readings, func(r reading) bool { return lo.HasKey(r.loads, pool) })
	})
}

// Pool is one NodePool's history at one moment.
type Pool struct {
	Hour time.Duration
	// Least and Most are the extremes of its load in the last hour. Known is false if none of that hour has been
	// read, and Whole unless nearly all of it has.
	Least, Most  Load
	Known, Whole bool
	// Lately is the least load in the last half hour.
	Lately Load
	// Swing is the most that the load has fallen and then come back.
	Swing Load
	// removal is the slowest of the latest, or 0.
	removal time.Duration
}

func (h *History) Pool(name string) Pool {
	if h == nil {
		return Pool{Hour: time.Hour}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	p := Pool{Hour: h.hour, Known: len(h.readings) > 0, removal: min(lo.Max(h.removals[name]), h.hour/4)}
	p.Whole = lo.LastOrEmpty(h.readings).at.Sub(lo.FirstOrEmpty(h.readings).at) > h.hour*9/10
	loads := lo.Map(h.readings, func(r reading, _ int) Load { return r.loads[name] })
	// before has the highest load up to each reading.
	before := make([]Load, len(loads))
	p.Least = lo.FirstOrEmpty(loads)
	for i, load := range loads {
		p.Least, p.Most = p.Least.AtMost(load), p.Most.AtLeast(load)
		before[i] = p.Most
	}
	var after Load
	p.Lately = p.Most
	for i, load := range slices.Backward(loads) {
		after = after.AtLeast(load)
		if i >= len(loads)/2 {
			p.Lately = p.Lately.AtMost(load)
		}
		p.Swing = p.Swing.AtLeast(before[i].AtMost(after).Less(load))
	}
	return p
}

// Scaled shortens a time as a test shortens the billing hour.
func (p Pool) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * p.Hour.Hours())
}
