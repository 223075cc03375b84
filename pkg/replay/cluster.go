package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/disruption"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/paidhour"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
)

const (
	// poll is how often core looks for nodes to disrupt, and how often a waiting pod asks for another round.
	poll = 10 * time.Second
	// nomination outlasts the time for which core keeps a node that a round expects pods on.
	nomination = 21 * time.Second
	// commandsPerQueue is below what core's queue can take while its own controller does not run.
	commandsPerQueue = 5000
)

// cluster is one run of a trace.
type cluster struct {
	*timeline
	ctx   context.Context
	trace *trace.Trace
	end   time.Duration
	store *store
	// err is the first failure, which ends the run.
	err error

	planner      *packing.Planner
	market       *packing.Market
	provisioning *provisioning.Controller
	disruption   *disruption.Controller
	queue        *coredisruption.Queue
	// roundDue is true while a provisioning round is on the timeline, and provisioned counts the writes up to the last.
	roundDue    bool
	provisioned int64
	// lookAgain is set by a change that may let a node go, and that core's cluster state does not count as one.
	lookAgain bool
	// settled counts the writes up to the last call of settleAll.
	settled int64

	pools      map[string]*karpv1.NodePool
	classes    map[string]*v1alpha1.UpCloudNodeClass
	daemonSets []*appsv1.DaemonSet
	servers    []*server
	// deployments has those that have a name, and changed all that may need to add or remove pods.
	deployments map[string]*deployment
	changed     []*deployment
	pending     []*pod

	// random orders the pods of a drain.
	random  *rand.Rand
	outcome Outcome
	waits   []time.Duration
	played  atomic.Int64
}

// newCluster applies edit to a copy of each class.
func newCluster(ctx context.Context, config Config, edit func(*v1alpha1.UpCloudNodeClass)) (*cluster, error) {
	c := &cluster{timeline: &timeline{FakeClock: clocktesting.NewFakeClock(start)}, trace: config.Trace, end: config.Trace.End()}
	c.settle = c.settleAll
	c.random = rand.New(rand.NewPCG(1, 1)) //nolint:gosec // a replay should repeat itself
	c.store = &store{Client: memclient.Of(config.Objects), clock: c.timeline, evict: c.evictByUID}
	classes, pools, sets := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}, &appsv1.DaemonSetList{}
	if err := errors.Join(c.store.List(ctx, classes), c.store.List(ctx, pools), c.store.List(ctx, sets)); err != nil {
		return nil, err
	}
	c.classes = lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.UpCloudNodeClass).GetName)
	c.pools = lo.KeyBy(lo.ToSlicePtr(pools.Items), (*karpv1.NodePool).GetName)
	c.daemonSets = lo.ToSlicePtr(sets.Items)
	for _, class := range c.classes {
		edit(class)
	}
	if err := c.store.Replace(classes); err != nil {
		return nil, err
	}
	config.Clock = c.timeline
	ctx, world, err := dryrun.New(log.IntoContext(ctx, logr.New(log.NullLogSink{})), c.store.Client, config.Config)
	if err != nil {
		return nil, err
	}
	// A trace has all the pods that there are.
	settings := *coreoptions.FromContext(ctx)
	settings.FeatureGates.CapacityBuffer = false
	c.ctx = coreoptions.ToContext(ctx, &settings)
	return c, c.startController(world.Config)
}

// startController wires the controllers that decide, as package operator does.
func (c *cluster) startController(config packing.Config) (err error) {
	if config.Cloud, err = newFixedCloud(c.ctx, config.Cloud, c.pools); err != nil {
		return err
	}
	c.store.state = state.NewCluster(c.timeline, c.store, config.Cloud)
	config.Kube, config.Cluster, config.History, config.Starter = c.store, c.store.state, history.New(time.Hour), nil
	config.Ledger = spend.NewLedger(spend.Config{
		Kube: c.store, InstanceTypes: config.InstanceTypes, Clock: c.timeline, ClusterCap: config.ClusterCap,
	})
	c.planner = packing.NewPlanner(config)
	if c.market, err = c.planner.Market(c.ctx); err != nil {
		return err
	}
	triggers := provisioning.NewTriggers(c.timeline, config.Cluster)
	c.provisioning = provisioning.NewController(c.provisionerFor(c.store), c.planner, triggers, dryrun.NoEvents{})
	c.startDisruption()
	paidHours := paidhour.NewController(paidhour.Config{
		Kube: c.store, Recorder: dryrun.NoEvents{}, Cluster: config.Cluster, Clock: c.timeline, History: config.History,
		Shortage: c.planner.Shortage,
	})
	c.every(poll, func() { c.check(errorOf(paidHours.Reconcile(c.ctx))) })
	return nil
}

func (c *cluster) startDisruption() {
	provisioner := c.provisionerFor(c.store)
	c.queue = replacement.NewQueue(c.planner, provisioner, dryrun.NoEvents{}, nodepoolbackoff.NewState(c.timeline))
	c.disruption = disruption.NewController(c.ctx, replacement.Config{
		Planner: c.planner, Provisioner: provisioner, ProvisionerFor: c.provisionerFor, Queue: c.queue, Recorder: dryrun.NoEvents{},
	}, nil)
}

func (c *cluster) provisionerFor(kube client.Client) *coreprovisioning.Provisioner {
	p := c.planner
	kube = p.ClientForCore(kube)
	return coreprovisioning.NewProvisioner(kube, dryrun.NoEvents{}, p.Cloud, p.Cluster, p.Clock, nil, nil, nil)
}

// play runs core's disruption loop until the trace ends. It skips the passes in which nothing can have changed.
func (c *cluster) play(report func()) error {
	c.addWorkloads()
	c.every(sampleInterval, c.sample)
	if coreoptions.FromContext(c.ctx).FeatureGates.PodDeletionCostManagement {
		c.every(time.Minute, c.rankNodes)
	}
	var seen time.Time
	for commands := 0; !c.over() && c.err == nil; c.check(c.ctx.Err()) {
		wait := poll
		now := c.store.state.ConsolidationState()
		if (!now.Equal(seen) || c.lookAgain) && slices.ContainsFunc(c.servers, c.mayBeDisrupted) {
			seen, c.lookAgain = now, false
			result, err := c.disruption.Reconcile(c.ctx)
			c.check(err)
			if result.RequeueAfter < time.Second {
				commands++
				wait, c.lookAgain = 0, true
			}
		}
		// Core tells the states of a cluster apart by their times, so time passes before the cluster reacts.
		c.in(time.Millisecond, func() {})
		c.advance(max(wait, time.Second))
		if commands > commandsPerQueue && c.queue.IsEmpty() {
			commands = 0
			c.startDisruption()
		}
		c.played.Store(int64(c.elapsed()))
		report()
	}
	if c.err != nil {
		return fmt.Errorf("replaying minute %.0f: %w", c.elapsed().Minutes(), c.err)
	}
	return nil
}

func (c *cluster) over() bool { return c.elapsed() >= c.end }

func (c *cluster) progress() float64 { return min(float64(c.played.Load())/float64(c.end), 1) }

// settleAll lets every part of the cluster react to what has changed.
func (c *cluster) settleAll() {
	for c.err == nil && (c.settled != c.store.writes.Load() || len(c.changed) > 0) {
		c.settled = c.store.writes.Load()
		for _, command := range c.queue.GetCommands() {
			c.check(errorOf(c.queue.Reconcile(c.ctx, command.Candidates[0].NodeClaim)))
		}
		c.syncServers()
		c.syncDeployments()
		c.schedule()
	}
	wanted := len(c.pending) > 0 || slices.ContainsFunc(c.servers, func(s *server) bool { return s.tainted && len(s.pods) > 0 })
	// With no change since the last round, another would decide the same.
	if wanted && !c.roundDue && c.provisioned != c.store.writes.Load() {
		c.roundDue = true
		c.in(coreoptions.FromContext(c.ctx).BatchIdleDuration, func() {
			c.roundDue = false
			c.provisioned = c.store.writes.Load()
			c.check(errorOf(c.provisioning.Provision(c.ctx)))
			c.in(nomination, func() { c.lookAgain = true })
		})
	}
}

func (c *cluster) check(err error) { c.err = cmp.Or(c.err, err) }

func errorOf[T any](_ T, err error) error { return err }

// fixedCloud lists once the plans that each NodePool allows. Core's scheduler would sort out the others in every run.
type fixedCloud struct {
	cloudprovider.CloudProvider
	plans map[string]cloudprovider.InstanceTypes
}

func newFixedCloud(ctx context.Context, cloud cloudprovider.CloudProvider, pools map[string]*karpv1.NodePool) (fixedCloud, error) {
	fixed := fixedCloud{CloudProvider: cloud, plans: map[string]cloudprovider.InstanceTypes{}}
	for name, pool := range pools {
		plans, err := cloud.GetInstanceTypes(ctx, pool)
		if err != nil {
			return fixed, fmt.Errorf("listing the plans of NodePool %s: %w", name, err)
		}
		allowed := scheduler.NewNodeClaimTemplate(pool).Requirements
		fixed.plans[name] = lo.Filter(plans, func(plan *cloudprovider.InstanceType, _ int) bool {
			return plan.Requirements.Intersects(allowed) == nil
		})
	}
	return fixed, nil
}

func (f fixedCloud) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return slices.Clone(f.plans[pool.Name]), nil
}
