package learned

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	// newestCounted is how many of the newest nodes with one Key count. Older ones may predate a change that no hash covers.
	newestCounted = 3
	// reportLifetime and loneLifetime run from when a node was last seen. loneLifetime applies to a report that no
	// other node's report is grouped with.
	reportLifetime = 30 * 24 * time.Hour
	loneLifetime   = 6 * time.Hour
	// tooSmallLifetime runs from the launch.
	tooSmallLifetime  = time.Hour
	inheritedLifetime = 7 * 24 * time.Hour
	maxReports        = 2000
	// roundLength covers the NodeClaims that core makes for one batch of pods.
	roundLength = 3 * time.Second
)

// History holds the nodes' reports, from which capacity is learned. Its zero value is empty.
type History struct {
	// Reports are in order of launch, newest first.
	Reports []Report `json:"reports,omitempty"`
	// Inherited are the ConfigMap's figures that no report accounts for, such as those of an earlier release.
	Inherited   map[string]int64 `json:"-"`
	InheritedAt time.Time        `json:"inheritedAt,omitzero"`
}

// Observe records a report for each current node, replacing any earlier report of the same node.
func (h *History) Observe(nodes []corev1.Node, claims []karpv1.NodeClaim, classes []v1alpha1.UpCloudNodeClass, now time.Time) {
	type version struct{ name, configuration string }
	current := map[version]*v1alpha1.UpCloudNodeClass{}
	for i := range classes {
		current[version{classes[i].Name, Configuration(classes[i].Hash(), classes[i].Status.UserDataHash)}] = &classes[i]
	}
	launched := map[string]*karpv1.NodeClaim{}
	for i := range claims {
		if v1alpha1.IsLive(&claims[i]) {
			launched[claims[i].Status.ProviderID] = &claims[i]
		}
	}
	reports := lo.KeyBy(h.Reports, func(r Report) string { return r.Claim })
	for i := range nodes {
		claim, ok := launched[nodes[i].Spec.ProviderID]
		if !ok || nodes[i].Status.Allocatable.Memory().IsZero() {
			continue
		}
		class := current[version{claim.Spec.NodeClassRef.Name, configurationOf(claim)}]
		report, plausible := observation{claim: claim, node: &nodes[i], class: class}.report(now)
		if !plausible {
			continue
		}
		previous := reports[claim.Name]
		// A node that had enough of a resource when it first reported it is never marked as too small later.
		maps.DeleteFunc(report.TooSmall, func(name corev1.ResourceName, tooSmall bool) bool {
			hadEnough := previous.covers(name) && !previous.TooSmall[name]
			return !tooSmall || hadEnough
		})
		reports[claim.Name] = report
	}
	h.Reports = slices.Collect(maps.Values(reports))
	h.prune(now)
}

// covers is false for a resource that the node has not reported. A node without huge pages has none.
func (r *Report) covers(name corev1.ResourceName) bool {
	return lo.HasKey(r.Shortfalls, name) || (r.Claim != "" && slices.Contains(hugePages, name))
}

// Restore adds a stored history, and the figures that were stored with it.
func (h *History) Restore(stored History, figures map[string]int64, now time.Time) {
	stored.Inherited = maps.Clone(figures)
	stored.dropSuperseded()
	// Removing a plan's key from the ConfigMap is how a user makes the controller forget it.
	kept := lo.Filter(stored.Reports, func(r Report, _ int) bool { return lo.HasKey(figures, r.MemoryKey()) })
	h.Reports = lo.UniqBy(slices.Concat(h.Reports, kept), func(r Report) string { return r.Claim })
	h.Inherited = stored.Inherited
	h.InheritedAt = cmp.Or(stored.InheritedAt, now.UTC().Truncate(time.Second))
	h.prune(now)
}

// prune sorts the reports, and drops the reports and inherited figures that have expired or been superseded.
func (h *History) prune(now time.Time) {
	slices.SortFunc(h.Reports, func(a, b Report) int {
		return cmp.Or(b.Launched.Compare(a.Launched), cmp.Compare(len(b.TooSmall), len(a.TooSmall)), cmp.Compare(b.Claim, a.Claim))
	})
	var kept []Report
	perKey := map[Key]int{}
	for _, r := range h.Reports {
		if now.Sub(r.Seen) <= reportLifetime && perKey[r.Key] < newestCounted && len(kept) < maxReports {
			perKey[r.Key]++
			kept = append(kept, r)
		}
	}
	h.Reports = kept
	h.dropSuperseded()
	if len(h.Inherited) == 0 || now.Sub(h.InheritedAt) > inheritedLifetime {
		h.Inherited = nil
		h.InheritedAt = time.Time{}
	}
}

// dropSuperseded drops an inherited figure once two nodes have reported the same measure, or once one node has reported
// a value that leaves no more memory for pods than the figure does.
func (h *History) dropSuperseded() {
	reported := map[string]int{}
	for i := range h.Reports {
		r := &h.Reports[i]
		memory, reserved := r.MemoryKey(), r.ReservedKey()
		reported[memory]++
		if reported[memory] > 1 || r.Memory <= h.Inherited[memory] {
			delete(h.Inherited, memory)
		}
		// An earlier release counted huge pages as reserved.
		huge := lo.SumBy(hugePages, func(name corev1.ResourceName) int64 { return r.Shortfalls[name].Lacks })
		reported[reserved]++
		if reported[reserved] > 1 || r.Reserved+huge >= h.Inherited[reserved] {
			delete(h.Inherited, reserved)
		}
	}
}

// Memory returns the bytes of memory capacity by MemoryKey, and of reserved memory by ReservedKey where that is more than
// declared.
func (h *History) Memory(now time.Time) map[string]int64 {
	figures := map[string]int64{}
	for key, nodes := range h.groupBy(now, Key.anyConfiguration) {
		missing := func(r *Report) int64 { return -r.Memory }
		figures[key.MemoryKey()] = worst(missing, nodes.agreed(missing), nodes.tooSmall(corev1.ResourceMemory, missing, now)).Memory
	}
	for key, nodes := range h.groupBy(now, Key.whole) {
		if r := nodes.agreed(lacking(corev1.ResourceMemory)); r.Shortfalls[corev1.ResourceMemory].Lacks > 0 {
			figures[key.ReservedKey()] = r.Reserved
		}
	}
	for key, bytes := range h.Inherited {
		// An inherited figure counts where it leaves less memory for pods.
		switch reported, ok := figures[key]; {
		case !ok:
			figures[key] = bytes
		case strings.HasSuffix(key, ReservedSuffix):
			figures[key] = max(reported, bytes)
		default:
			figures[key] = min(reported, bytes)
		}
	}
	return figures
}

// Findings returns the shortfalls to plan with.
func (h *History) Findings(now time.Time) Findings {
	findings := Findings{}
	record := func(key Key, name corev1.ResourceName, reports ...*Report) {
		if r := worst(lacking(name), reports...); r != nil && r.Shortfalls[name].Lacks > 0 {
			findings[key] = lo.Assign(findings[key], Shortfalls{name: r.Shortfalls[name]})
		}
	}
	plans := h.groupBy(now, Key.whole)
	classes := h.groupBy(now, Key.anyPlan)
	for key := range plans {
		findings[key] = nil
	}
	for _, name := range slices.Concat(reservable, []corev1.ResourceName{v1alpha1.ResourceNVIDIAGPU}, hugePages) {
		tooSmall := map[Key]*Report{}
		for key, nodes := range classes {
			nodes = nodes.covering(name)
			tooSmall[key] = nodes.tooSmall(name, lacking(name), now)
			// A shortfall is applied to the NodeClass's other plans only if two nodes show it, or one that was too
			// small for its pods.
			var confirmed *Report
			if len(nodes) > 1 {
				confirmed = nodes.agreed(lacking(name))
			}
			record(key, name, tooSmall[key], confirmed)
		}
		for key, nodes := range plans {
			record(key, name, nodes.covering(name).agreed(lacking(name)), tooSmall[key.anyPlan()])
		}
	}
	return findings
}

// groupBy groups the reports. A group with a single report is left out after loneLifetime, but the report stays in the
// history so that a later node can confirm it.
func (h *History) groupBy(now time.Time, keyOf func(Key) Key) map[Key]peers {
	groups := map[Key]peers{}
	for i := range h.Reports {
		key := keyOf(h.Reports[i].Key)
		groups[key] = append(groups[key], &h.Reports[i])
	}
	maps.DeleteFunc(groups, func(_ Key, nodes peers) bool { return len(nodes) == 1 && now.Sub(nodes[0].Seen) > loneLifetime })
	return groups
}
