package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/pod/deletioncost"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
)

const workloadLabel = "app"

// pod is a job or a replica.
type pod struct {
	*corev1.Pod
	needs room
	// owner is nil for a job, and length 0 for a replica.
	owner    *deployment
	length   time.Duration
	revision int
	// arrived is true for a pod of the trace. succeeds is true for one that follows an eviction, until it finds no room.
	arrived, succeeds bool
	server            *server
	ready             bool
	ended             bool
}

// deployment keeps a number of replicas, and updates them with Kubernetes' default strategy.
type deployment struct {
	name     string
	size     trace.Size
	replicas int
	revision int
	pods     []*pod
	// arrivals and evicted count the pods that are yet to be made for the trace, and after evictions.
	arrivals, evicted int
	// budget is nil without a PodDisruptionBudget.
	budget *policyv1.PodDisruptionBudget
}

// addWorkloads puts the trace on the timeline. Each arrival adds the next, which keeps the timeline short.
func (c *cluster) addWorkloads() {
	c.deployments = map[string]*deployment{}
	var arrive func(i int)
	arrive = func(i int) {
		if i < len(c.trace.Pods) {
			c.in(c.trace.Pods[i].Start-c.elapsed(), func() {
				c.add(i)
				arrive(i + 1)
			})
		}
	}
	arrive(0)
	for _, rollout := range c.trace.Rollouts {
		c.in(rollout.At, func() {
			if d := c.deployments[rollout.Workload]; d != nil {
				d.revision++
				c.changed = append(c.changed, d)
			}
		})
	}
}

func (c *cluster) add(index int) {
	row := c.trace.Pods[index]
	// A dot keeps the name apart from those of the trace's workloads.
	name := cmp.Or(row.Workload, fmt.Sprint("pod.", index))
	if row.Job {
		job := newPod("Job", name, row.Size)
		job.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		job.length, job.arrived = row.Length, true
		c.create(job)
		return
	}
	d := cmp.Or(c.deployments[name], &deployment{name: name, size: row.Size})
	if row.Workload != "" {
		c.deployments[name] = d
	}
	scale := func(by int) {
		d.replicas += by
		d.arrivals = max(d.arrivals+by, 0)
		c.changed = append(c.changed, d)
	}
	scale(1)
	// Replicas that last to the end are still there when the bill is read.
	if row.Start+row.Length < c.end {
		c.in(row.Length, func() { scale(-1) })
	}
}

func newPod(kind, owner string, size trace.Size) *pod {
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(size.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(size.MemoryMiB<<20, resource.BinarySI),
	}
	version := lo.Ternary(kind == "Job", "batch/v1", "apps/v1")
	resources := corev1.ResourceRequirements{Requests: requests}
	owners := []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: owner, UID: types.UID(owner), Controller: new(true)}}
	return &pod{needs: room{milliCPU: size.MilliCPU, memoryMiB: size.MemoryMiB, pods: 1}, Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: owner + "-", OwnerReferences: owners},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: resources}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}}
}

func (c *cluster) create(p *pod) {
	c.check(c.store.Create(c.ctx, p.Pod))
	c.pending = append(c.pending, p)
}

func (c *cluster) syncDeployments() {
	changed := lo.Uniq(c.changed)
	c.changed = nil
	for _, d := range changed {
		c.syncDeployment(d)
		c.syncBudget(d)
	}
}

func (c *cluster) syncDeployment(d *deployment) {
	current, old := lo.FilterReject(d.pods, func(p *pod, _ int) bool { return p.revision == d.revision })
	surge, unavailable := (d.replicas+3)/4, d.replicas/4
	for range min(d.replicas-len(current), d.replicas+surge-len(d.pods)) {
		hash := strconv.Itoa(d.revision)
		p := newPod("ReplicaSet", d.name+"-"+hash, d.size)
		p.Labels = map[string]string{workloadLabel: d.name, appsv1.DefaultDeploymentUniqueLabelKey: hash}
		p.owner, p.revision, p.arrived = d, d.revision, d.arrivals > 0
		p.succeeds = !p.arrived && d.evicted > 0
		d.arrivals, d.evicted = max(d.arrivals-1, 0), d.evicted-lo.Ternary(p.succeeds, 1, 0)
		d.pods = append(d.pods, p)
		c.create(p)
	}
	for _, p := range lo.Slice(d.firstToGo(current), 0, len(current)-d.replicas) {
		c.remove(p)
	}
	for _, p := range d.firstToGo(old) {
		if !p.ready || d.readyPods() > d.replicas-unavailable {
			c.remove(p)
		}
	}
}

func (d *deployment) readyPods() int { return lo.CountBy(d.pods, func(p *pod) bool { return p.ready }) }

// firstToGo sorts pods as a ReplicaSet does that shrinks.
func (d *deployment) firstToGo(pods []*pod) []*pod {
	neighbours := lo.CountValuesBy(d.pods, func(p *pod) *server { return p.server })
	stage := func(p *pod) int { return lo.Count([]bool{p.server != nil, p.ready}, true) }
	cost := func(p *pod) int { return lo.FromPtr(p.server).deletionCost }
	return slices.SortedFunc(slices.Values(pods), func(a, b *pod) int {
		return cmp.Or(stage(a)-stage(b), cost(a)-cost(b), neighbours[b.server]-neighbours[a.server], cmp.Compare(b.UID, a.UID))
	})
}

// rankNodes stands in for core's controller of pod deletion costs, and uses its ranking.
func (c *cluster) rankNodes() {
	pools, plans, err := disruption.BuildNodePoolMap(c.ctx, c.store, c.planner.Cloud)
	c.check(err)
	going, ranked, _, err := deletioncost.RankNodes(c.ctx, c.store, c.timeline, c.store.state.DeepCopyNodes(), pools, plans)
	c.check(err)
	costs := map[string]int{}
	for i, node := range slices.Concat(going, ranked) {
		costs[node.Name()] = deletioncost.RankForBC(i, len(going)+len(ranked))
	}
	for _, s := range c.servers {
		s.deletionCost = costs[s.name]
	}
}

// syncBudget keeps the status of a workload's PodDisruptionBudget, which core reads.
func (c *cluster) syncBudget(d *deployment) {
	most, guarded := c.trace.Budgets[d.name]
	if !guarded {
		return
	}
	d.budget = &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: d.name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt(most)),
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: d.name}},
		},
	}
	d.budget.Status.DisruptionsAllowed = int32(max(most-d.replicas+d.readyPods(), 0)) //nolint:gosec // a trace has far fewer pods
	c.lookAgain = true
	c.check(c.store.Update(c.ctx, d.budget))
}

func (c *cluster) evictByUID(uid types.UID) {
	pods := lo.FlatMap(c.servers, func(s *server, _ int) []*pod { return s.pods })
	if p, found := lo.Find(pods, func(p *pod) bool { return p.UID == uid }); found {
		c.evict(p)
	}
}

// evict leaves a job, and a replica that its budget protects.
func (c *cluster) evict(p *pod) {
	d := p.owner
	if d == nil || (d.budget != nil && p.ready && d.budget.Status.DisruptionsAllowed == 0) {
		return
	}
	if !c.over() {
		c.outcome.Evictions++
	}
	d.evicted++
	c.remove(p)
	c.syncBudget(d)
}

func (c *cluster) remove(p *pod) {
	p.ended = true
	if s := p.server; s != nil {
		s.pods, s.free = lo.Without(s.pods, p), s.free.plus(p.needs)
		c.notePodEvent(s)
	} else {
		c.pending = lo.Without(c.pending, p)
		c.giveUp(p)
	}
	if d := p.owner; d != nil {
		d.pods = lo.Without(d.pods, p)
		c.changed = append(c.changed, d)
	}
	c.check(c.store.finalize(c.ctx, p.Pod))
}

// giveUp counts the wait of a pod that never ran, unless it was too short to tell anything.
func (c *cluster) giveUp(p *pod) {
	if waited := c.Since(p.CreationTimestamp.Time); p.arrived && waited > 3*bootTime {
		c.waits = append(c.waits, waited)
		c.outcome.UnplacedPods++
	}
}
