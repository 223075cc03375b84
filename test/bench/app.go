package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// revisionKey is the annotation of a pod template that a rollout changes.
const revisionKey = "bench.test/revision"

// app is one Deployment of a replay: the replicas of a workload, or else a single pod.
type app struct {
	name, pool string
	// pod is the first of its pods.
	pod trace.Pod
	// steps are in order of time. That of a job has no step for its end, which depends on its wait.
	steps []step

	replicas         int
	running, evicted sets.Set[types.UID]
	// arrivals has the time of each replica that has not yet run, the oldest first.
	arrivals []time.Time
	// waits are in real time.
	waits []time.Duration
}

// step is the Deployment from some time on.
type step struct {
	at                 time.Duration
	replicas, revision int
}

// appsOf numbers the apps, since a workload's name may be too long to add a pool's to.
func appsOf(t *trace.Trace, pool string) []*app {
	groups := lo.PartitionBy(lo.Range(len(t.Pods)), func(i int) string {
		if t.Pods[i].Job || t.Pods[i].Workload == "" {
			return fmt.Sprint("pod ", i)
		}
		return t.Pods[i].Workload
	})
	return lo.Map(groups, func(group []int, i int) *app {
		pods := lo.Map(group, func(index, _ int) trace.Pod { return t.Pods[index] })
		return &app{
			name: fmt.Sprintf("%s-%d", pool, i), pool: pool, pod: pods[0], steps: stepsOf(pods, t.Rollouts),
			running: sets.New[types.UID](), evicted: sets.New[types.UID](),
		}
	})
}

func stepsOf(pods []trace.Pod, rollouts []trace.Rollout) []step {
	if pods[0].Job {
		return []step{{at: pods[0].Start, replicas: 1}}
	}
	var changes []step
	for _, pod := range pods {
		changes = append(changes, step{at: pod.Start, replicas: 1}, step{at: pod.Start + pod.Length, replicas: -1})
	}
	for _, rollout := range rollouts {
		if rollout.Workload == pods[0].Workload {
			changes = append(changes, step{at: rollout.At, revision: 1})
		}
	}
	slices.SortFunc(changes, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var steps []step
	var sum step
	for i, change := range changes {
		sum = step{change.at, sum.replicas + change.replicas, sum.revision + change.revision}
		if i == len(changes)-1 || changes[i+1].at > change.at {
			steps = append(steps, sum)
		}
	}
	return steps
}

// objects are the app at its first step.
func (a *app) objects(budgets map[string]int) []client.Object {
	first := a.steps[0]
	set := groupSet(a.name, a.pool, workloads.Group{Count: first.replicas, MilliCPU: a.pod.MilliCPU, MemoryMiB: a.pod.MemoryMiB})
	set.Spec.Template.Annotations = map[string]string{revisionKey: fmt.Sprint(first.revision)}
	if a.pod.Job {
		set.Spec.Template.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
	}
	objects := []client.Object{&appsv1.Deployment{
		ObjectMeta: set.ObjectMeta,
		Spec:       appsv1.DeploymentSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template},
	}}
	if most, ok := budgets[a.pod.Workload]; ok && !a.pod.Job {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: set.ObjectMeta,
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: set.Spec.Selector.DeepCopy(), MaxUnavailable: new(intstr.FromInt(most))},
		})
	}
	return objects
}

func (s step) patch() client.Patch {
	const format = `{"spec": {"replicas": %d, "template": {"metadata": {"annotations": {%q: "%d"}}}}}`
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, s.replicas, revisionKey, s.revision))
}

// scale notes a new number of replicas. A Deployment removes the newest of those that wait first.
func (a *app) scale(replicas int, now time.Time) {
	for ; a.replicas < replicas; a.replicas++ {
		a.arrivals = append(a.arrivals, now)
	}
	for ; a.replicas > replicas; a.replicas-- {
		if last := len(a.arrivals) - 1; last >= 0 {
			a.waits, a.arrivals = append(a.waits, now.Sub(a.arrivals[last])), a.arrivals[:last]
		}
	}
	a.serve(now)
}

// serve ends the oldest waits, for as many replicas as the running pods cover. It counts pods because nothing tells a
// new replica from one that stands in for an evicted pod.
func (a *app) serve(now time.Time) {
	for len(a.arrivals) > max(0, a.replicas-len(a.running)) {
		a.waits, a.arrivals = append(a.waits, now.Sub(a.arrivals[0])), a.arrivals[1:]
	}
}
