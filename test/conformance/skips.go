package main

import (
	"slices"
	"strings"
)

// skips holds the specs that cannot run here, by the start of their names. Each has a reason that lies in UpCloud or the
// test bed. Any other spec that skips itself counts as failed.
var skips = map[string]string{
	"regression: Integration DaemonSet should correctly account for host ports of uncached daemonset pods": "UpCloud has no arm64 plans",

	"regression: CapacityTypeClasses ":                                             kwokOnly,
	"regression: TopologySpread should only count topology domains from NodePools": kwokOnly,
	"disruption: Repair Kubelet conditions Conditions Node Ready ":                 kwokOnly,

	"disruption: VPAPrediction ": "the spec forwards a port to the controller's pod, which takes a real kubelet",
}

const kwokOnly = "the spec skips itself unless the NodeClass is a KWOKNodeClass"

// skipReason is empty for a spec that must run.
func (s spec) skipReason() string {
	for prefix, reason := range skips {
		if strings.HasPrefix(s.String(), prefix) {
			return reason
		}
	}
	return ""
}

// staleSkips returns the entries of skips that match no spec.
func staleSkips(all []spec) (stale []string) {
	for prefix := range skips {
		if !slices.ContainsFunc(all, func(s spec) bool { return strings.HasPrefix(s.String(), prefix) }) {
			stale = append(stale, prefix)
		}
	}
	return stale
}
