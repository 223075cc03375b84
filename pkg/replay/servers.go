package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/optimum"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// These are the middle of what recordings of UpCloud's API and third parties' logs show.
const (
	// bootTime is from the order of a server until its node takes pods.
	bootTime = 2 * time.Minute
	// stopTime is from the end of a drain until nothing is billed.
	stopTime = 50 * time.Second
)

// server is one NodeClaim, with its server and its Node.
type server struct {
	packing.Server
	name string
	// node is nil until it is ready. It is as it was then.
	node    *corev1.Node
	daemons []*corev1.Pod
	pods    []*pod
	// whole is the allocatable room, and free what all pods leave of it.
	whole, free room
	// tainted is true from the decision to remove the node, and stopping once it is drained.
	tainted, stopping, gone bool
	consolidatable          bool
	lastPodEvent            time.Time
	// deletionCost is that of each of its pods.
	deletionCost int
}

// syncServers does for each NodeClaim what core's lifecycle and termination do.
func (c *cluster) syncServers() {
	claims, err := memclient.All[karpv1.NodeClaim](c.ctx, c.store.Client)
	c.check(err)
	byName := lo.KeyBy(c.servers, func(s *server) string { return s.name })
	for _, claim := range claims {
		s := byName[claim.Name]
		if s == nil {
			c.launch(claim.DeepCopy())
			continue
		}
		deleted := !claim.DeletionTimestamp.IsZero()
		s.tainted = deleted || hasCondition(claim, karpv1.ConditionTypeDisruptionReason)
		if deleted && !s.stopping {
			c.drain(s)
		}
	}
}

func hasCondition(claim *karpv1.NodeClaim, kind string) bool {
	return slices.ContainsFunc(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == kind && c.IsTrue() })
}

// offer returns what a launch would buy.
func (c *cluster) offer(claim *karpv1.NodeClaim, pool string, plans []*cloudprovider.InstanceType) (packing.Server, bool) {
	wanted := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	plans = lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool { return plan.Requirements.Intersects(wanted) == nil })
	return c.market.Server(&scheduler.NodeClaim{NodeClaimTemplate: scheduler.NodeClaimTemplate{
		NodeClaim: *claim, NodePoolName: pool, Requirements: wanted, InstanceTypeOptions: plans,
	}})
}

func (c *cluster) launch(claim *karpv1.NodeClaim) {
	pool := c.pools[claim.Labels[karpv1.NodePoolLabelKey]]
	plans, _ := c.planner.Cloud.GetInstanceTypes(c.ctx, pool)
	bought, possible := c.offer(claim, pool.Name, plans)
	if !possible {
		c.check(fmt.Errorf("NodePool %q has no price for a node that it was to buy", pool.Name))
		return
	}
	s := &server{Server: bought, name: claim.Name}
	c.servers = append(c.servers, s)
	if !c.over() {
		c.outcome.Launches++
	}
	node := dryrun.Launch(claim, bought, c.planner.InstanceTypes)
	c.check(c.store.Update(c.ctx, claim))
	c.bill(s)
	c.in(bootTime+c.classes[claim.Spec.NodeClassRef.Name].FirewallDelay(), func() { c.join(s, node) })
	if lifetime := claim.Spec.ExpireAfter.Duration; lifetime != nil {
		c.in(*lifetime, func() { c.check(client.IgnoreNotFound(c.store.Delete(c.ctx, claim))) })
	}
}

// bill charges each hour as it starts.
func (c *cluster) bill(s *server) {
	if !s.gone && !c.over() {
		c.outcome.Billed += s.Price
		c.in(time.Hour, func() { c.bill(s) })
	}
}

// join opens a node to its DaemonSets, and then to the pods that it is reserved for.
func (c *cluster) join(s *server, node *corev1.Node) {
	if s.stopping {
		return
	}
	s.node, s.daemons = node, c.daemonsOn(node)
	s.whole = roomOf(node.Status.Allocatable)
	s.free = s.whole.less(roomOf(resources.RequestsForPods(s.daemons...)))
	c.check(c.store.Create(c.ctx, node))
	for _, daemon := range s.daemons {
		c.check(c.store.Create(c.ctx, daemon))
	}
	booting := &reservation.Booting{}
	c.editClaim(s, func(claim *karpv1.NodeClaim, conditions status.ConditionSet) {
		booting.Claim = claim
		claim.Status.NodeName = node.Name
		conditions.SetTrue(karpv1.ConditionTypeLaunched)
		conditions.SetTrue(karpv1.ConditionTypeRegistered)
		conditions.SetTrue(karpv1.ConditionTypeInitialized)
	})
	reservation.Assign([]*reservation.Booting{booting}, lo.Map(c.pending, func(p *pod, _ int) *corev1.Pod { return p.Pod }))
	for _, p := range slices.Clone(c.pending) {
		if slices.Contains(booting.Waiting, p.Pod) && s.takes(p) {
			c.bind(p, s)
		}
	}
	c.notePodEvent(s)
}

func (c *cluster) daemonsOn(node *corev1.Node) []*corev1.Pod {
	return lo.FilterMap(c.daemonSets, func(set *appsv1.DaemonSet, _ int) (*corev1.Pod, bool) {
		daemon := daemonset.PodForDaemonSet(set.DeepCopy())
		daemon.Namespace, daemon.Name = set.Namespace, set.Name+"-"+node.Name
		daemon.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		daemon.Spec.NodeName, daemon.Status.Phase = node.Name, corev1.PodRunning
		return daemon, daemons.Tolerates(daemon, node.Spec.Taints) && reservation.Selects(daemon, node)
	})
}

func (c *cluster) editClaim(s *server, edit func(*karpv1.NodeClaim, status.ConditionSet)) {
	claim := &karpv1.NodeClaim{}
	if s.gone {
		return
	}
	c.check(c.store.Get(c.ctx, client.ObjectKey{Name: s.name}, claim))
	edit(claim, claim.StatusConditions(status.WithClock(c.timeline)))
	c.check(c.store.Update(c.ctx, claim))
}

// notePodEvent keeps a node from consolidation for its NodePool's consolidateAfter.
func (c *cluster) notePodEvent(s *server) {
	pool := c.pools[s.Pool]
	delay := pool.Spec.Disruption.ConsolidateAfter.Duration
	if delay == nil || (*delay == 0 && s.consolidatable) {
		return
	}
	now := c.Now()
	s.lastPodEvent, s.consolidatable = now, false
	c.editClaim(s, func(claim *karpv1.NodeClaim, conditions status.ConditionSet) {
		claim.Status.LastPodEventTime = metav1.NewTime(now)
		c.check(conditions.Clear(karpv1.ConditionTypeConsolidatable))
	})
	c.in(*delay, func() {
		if s.lastPodEvent.Equal(now) && !s.consolidatable {
			s.consolidatable, c.lookAgain = true, true
			c.editClaim(s, func(_ *karpv1.NodeClaim, conditions status.ConditionSet) {
				conditions.SetTrue(karpv1.ConditionTypeConsolidatable)
			})
		}
	})
}

// mayBeDisrupted is false if core would not even make a candidate of a node.
func (c *cluster) mayBeDisrupted(s *server) bool {
	node := &corev1.Node{}
	if !s.consolidatable || s.tainted || slices.ContainsFunc(s.pods, func(p *pod) bool { return p.owner == nil }) {
		return false
	}
	c.check(c.store.Get(c.ctx, client.ObjectKey{Name: s.name}, node))
	return node.Annotations[karpv1.DoNotDisruptAnnotationKey] != "true"
}

// drain evicts the pods that may go now, and stops the server once there are none.
func (c *cluster) drain(s *server) {
	pods := slices.Clone(s.pods)
	c.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	for _, p := range pods {
		c.evict(p)
	}
	if len(s.pods) > 0 {
		return
	}
	// The node no longer counts against the budgets.
	s.stopping, c.lookAgain = true, true
	c.editClaim(s, func(_ *karpv1.NodeClaim, conditions status.ConditionSet) {
		conditions.SetTrue(karpv1.ConditionTypeInstanceTerminating)
	})
	c.in(stopTime, func() {
		s.gone = true
		c.servers = lo.Without(c.servers, s)
		named := metav1.ObjectMeta{Name: s.name}
		for _, daemon := range s.daemons {
			c.check(c.store.finalize(c.ctx, daemon))
		}
		c.check(c.store.finalize(c.ctx, &corev1.Node{ObjectMeta: named}))
		c.check(c.store.finalize(c.ctx, &karpv1.NodeClaim{ObjectMeta: named}))
	})
}

// catalogue returns the servers that a trace's pods can have, with the room that DaemonSets leave.
func (c *cluster) catalogue() []optimum.Server {
	var servers []optimum.Server
	for name, pool := range c.pools {
		plans, _ := c.planner.Cloud.GetInstanceTypes(c.ctx, pool)
		for i := range plans {
			claim := &karpv1.NodeClaim{Spec: karpv1.NodeClaimSpec{Requirements: pool.Spec.Template.Spec.Requirements}}
			claim.Labels = lo.Assign(pool.Spec.Template.Labels, map[string]string{karpv1.NodePoolLabelKey: name})
			claim.Spec.Taints = pool.Spec.Template.Spec.Taints
			bought, possible := c.offer(claim, name, plans[i:i+1])
			if !possible || repels(claim.Spec.Taints) {
				continue
			}
			node := dryrun.Launch(claim, bought, c.planner.InstanceTypes)
			free := roomOf(node.Status.Allocatable).less(roomOf(resources.RequestsForPods(c.daemonsOn(node)...)))
			servers = append(servers, optimum.Server{
				Name: plans[i].Name, Price: bought.Price, MilliCPU: free.milliCPU, MemoryMiB: free.memoryMiB, Pods: free.pods,
			})
		}
	}
	return servers
}
