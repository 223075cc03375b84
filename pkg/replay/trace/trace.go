// Package trace reads a CSV file of pods over time.
package trace

import (
	"time"

	"github.com/samber/lo"
)

// Trace is the content of one file. Its times count from the start of the trace.
type Trace struct {
	// Pods and Rollouts are in order of time.
	Pods     []Pod
	Rollouts []Rollout
	// Budgets has the maxUnavailable of each workload that has a PodDisruptionBudget.
	Budgets map[string]int
	// Assumptions say what was filled in for the columns that the file lacks.
	Assumptions []string
}

// Size is what a pod requests.
type Size struct{ MilliCPU, MemoryMiB int64 }

type Pod struct {
	Start, Length time.Duration
	Size
	// A job runs for its Length once it has started, and cannot be moved. Other pods are replicas, which end on time.
	Job bool
	// Workload names the Deployment of a replica, which chooses the pod to remove when one ends. Its replicas have one
	// Size. With no name, the replica has a Deployment to itself.
	Workload string
}

// Rollout is a rolling update of a workload, with a Deployment's default strategy.
type Rollout struct {
	At       time.Duration
	Workload string
}

// End is when the last pod ends, if none has to wait.
func (t *Trace) End() time.Duration {
	return lo.Max(lo.Map(t.Pods, func(pod Pod, _ int) time.Duration { return pod.Start + pod.Length }))
}
