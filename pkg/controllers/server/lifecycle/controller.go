// Package lifecycle owns every server from its launch on. Each pass reads UpCloud and the cluster, has package rules
// classify what it read, and carries the verdicts out. UpCloud gives no notice, not even of a spot reclaim, so it polls.
package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// idleInterval is for a cluster with no NodeClaims.
	idleInterval = 20 * time.Second
	// busyInterval applies while an orphan is being drained or deleted, or a failed pass has left a fault unconfirmed.
	busyInterval = 5 * time.Second
	diskInterval = time.Minute
	// freshList is the age up to which a list of servers that another controller fetched is reused for a poll.
	freshList = 2 * time.Second
)

type Config struct {
	Kube client.Client
	// Live reads from the API server. It confirms every deletion, as the cache may be stale.
	Live         client.Reader
	Recorder     events.Recorder
	Clock        clock.Clock
	Client       *upcloud.Client
	Cluster      instance.Cluster
	Servers      *instance.Servers
	Labeler      *instance.Labeler
	Deleter      *instance.Deleter
	Attempts     *instance.Attempts
	Availability *availability.Record
}

type Controller struct {
	Config
	Policy rules.Policy

	memory            rules.Memory
	listDue, disksDue time.Time
	// disks holds a list that no pass has classified yet.
	disks  atomic.Pointer[[]upcloud.Storage]
	jobs   *jobs
	stalls stalls
	report *report
}

func NewController(config Config, policy rules.Policy) *Controller {
	return &Controller{Config: config, Policy: policy, jobs: newJobs(), report: newReport()}
}

// Reconcile makes one pass. A failure does not lengthen the interval, so that polling resumes as soon as UpCloud does.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	wait, err := c.pass(ctx)
	logFailure(ctx, "check the servers", err)
	return reconciler.Result{RequeueAfter: max(wait, time.Second)}, nil
}

func (c *Controller) pass(ctx context.Context) (time.Duration, error) {
	seen, err := c.observe(ctx)
	if err != nil {
		if c.memory.AwaitsProbe() {
			return busyInterval, err
		}
		return instance.PollInterval, err
	}
	snapshot, outcome := seen.snapshot, seen.outcome
	c.memory = outcome.Memory
	c.stalls.retain(outcome.Verdicts, snapshot.Disks != nil)
	c.report.publish(ctx, outcome.Verdicts, outcome.Parked, snapshot.Disks != nil)
	for _, v := range outcome.Verdicts {
		callsUpCloud := v.Subject == rules.Server || v.Subject == rules.Disk
		if v.Action != rules.Keep || v.Reason == rules.KubeletAlive {
			c.jobs.start(ctx, string(v.Subject)+" "+v.UUID, callsUpCloud, func(ctx context.Context) error {
				return ignoreStale(c.execute(ctx, v, seen.confirmed))
			})
		}
	}
	c.jobs.wait()

	interval := instance.PollInterval
	if len(snapshot.Claims) == 0 {
		interval = idleInterval
	}
	c.listDue = snapshot.Inventory.Taken.Add(interval)
	if !outcome.Recheck.IsZero() {
		c.listDue = lo.Earliest(c.listDue, outcome.Recheck)
	}
	wait := c.listDue.Sub(c.Clock.Now())
	if slices.ContainsFunc(outcome.Verdicts, func(v rules.Verdict) bool {
		return v.Subject == rules.Server && c.stalls.needsConfirming(v, c.Clock.Now())
	}) {
		wait = min(wait, busyInterval)
	}
	return wait, nil
}

// Register adds the controller to a manager, with a second one that ends a NodeClaim's initialisation timeout as soon as
// it has initialised. That one watches, because a reboot resets the Initialized condition and a poll could miss it.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	initialized := predicate.NewPredicateFuncs(func(object client.Object) bool {
		return lo.HasKey(object.GetAnnotations(), v1alpha1.AnnotationAwaitsInitialization) &&
			object.(*karpv1.NodeClaim).StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeInitialized)
	})
	poll := controllerruntime.NewControllerManagedBy(m).Named("server.lifecycle").WatchesRawSource(singleton.Source())
	deadline := controllerruntime.NewControllerManagedBy(m).Named("nodeclaim.deadline").
		For(&karpv1.NodeClaim{}).WithEventFilter(initialized)
	return errors.Join(poll.Complete(singleton.AsReconciler(c)), deadline.Complete(reconcile.AsReconciler(c.Kube, deadlineLifter{c})))
}

type deadlineLifter struct{ controller *Controller }

func (l deadlineLifter) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	return reconcile.Result{}, client.IgnoreNotFound(l.controller.annotate(ctx, claim, v1alpha1.AnnotationAwaitsInitialization, ""))
}
