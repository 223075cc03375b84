// Package lifecycle owns every server from its launch on. Each pass reads UpCloud and the cluster, has package rules
// judge what it read, and carries the verdicts out. UpCloud gives no notice, not even of a spot reclaim, so it polls.
package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// idleInterval is for a cluster with no claims, and busyInterval for while an orphan is being drained or deleted.
	idleInterval = 20 * time.Second
	busyInterval = 5 * time.Second
	diskInterval = time.Minute
	// freshList is the age up to which a list of servers that another controller fetched is reused for a poll.
	freshList = 2 * time.Second
)

// Config sets up a Controller.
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
	Availability *instancetype.Availability
}

// Controller polls UpCloud and the cluster, and carries out package rules' verdicts.
type Controller struct {
	Config
	Policy rules.Policy

	memory            rules.Memory
	listDue, disksDue time.Time
	// disks holds a list that no pass has judged yet.
	disks  atomic.Pointer[[]upcloud.Storage]
	jobs   *jobs
	stalls stalls
	report *report
}

// NewController returns a Controller.
func NewController(config Config, policy rules.Policy) *Controller {
	return &Controller{Config: config, Policy: policy, jobs: newJobs(), report: newReport()}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "server.lifecycle" }

// Reconcile makes one pass. A failure does not lengthen the interval, so that polling resumes as soon as UpCloud does.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	wait, err := c.pass(ctx)
	logFailure(ctx, "check the servers", err)
	return reconciler.Result{RequeueAfter: max(wait, time.Second)}, nil
}

func (c *Controller) pass(ctx context.Context) (time.Duration, error) {
	j, err := c.judge(ctx)
	if err != nil {
		// Retry sooner while a server's fault is waiting to be confirmed.
		return lo.Ternary(c.memory.Doubts(), busyInterval, instance.PollInterval), err
	}
	snapshot, outcome, verdicts := j.snapshot, j.outcome, j.outcome.Verdicts
	c.memory = outcome.Memory
	c.stalls.retain(verdicts, snapshot.Disks != nil)
	c.report.publish(ctx, verdicts, outcome.Parked, snapshot.Disks != nil)
	for _, v := range verdicts {
		c.jobs.start(ctx, string(v.Subject)+" "+v.UUID, v.Subject == rules.Server || v.Subject == rules.Disk, c.executor(v, j.confirmed))
	}
	c.jobs.wait()

	c.listDue = snapshot.Inventory.Taken.Add(lo.Ternary(len(snapshot.Claims) == 0, idleInterval, instance.PollInterval))
	if !outcome.Recheck.IsZero() {
		c.listDue = lo.Earliest(c.listDue, outcome.Recheck)
	}
	wait := c.listDue.Sub(c.Clock.Now())
	if slices.ContainsFunc(verdicts, func(v rules.Verdict) bool {
		return v.Subject == rules.Server && c.stalls.needsConfirming(v, c.Clock.Now())
	}) {
		wait = min(wait, busyInterval)
	}
	return wait, nil
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	poll := controllerruntime.NewControllerManagedBy(m).Named(c.Name()).WatchesRawSource(singleton.Source())
	return errors.Join(poll.Complete(singleton.AsReconciler(c)), c.registerDeadline(m))
}
