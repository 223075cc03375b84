// Package estimate works out the fleet that the controller would buy for a set of workloads, and what stands in the
// way. The controller's own scheduler and planner decide, on a cluster that exists only in memory.
package estimate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// lookupAge is long enough for one cached lookup at UpCloud to serve a whole run.
const lookupAge = time.Hour

type Config struct {
	dryrun.Config
	// Pools, which must use our classes, and Classes are added to the cluster's, in place of those with the same names.
	Pools   []*karpv1.NodePool
	Classes []*v1alpha1.UpCloudNodeClass
	// Zones are for a class that names none.
	Zones []string
	// ListPrices is true if the providers answer from the built-in list.
	ListPrices bool
}

// estimator is one call of Run.
type estimator struct {
	Config
	*Workloads
	pools        []*karpv1.NodePool
	defaultPools bool
	// poolHours and bufferHours are the timetables, which the objects no longer have.
	poolHours    map[string]timetable.Timetable
	bufferHours  map[client.ObjectKey]timetable.Timetable
	placeholders []*corev1.Pod
	// servers are those of today's nodes, by the Node's name.
	servers map[string]server
	// quotas are the account's current quotas, and freed is how much of them the nodes to be replaced use.
	quotas     []quota.Quota
	freed      quota.Amounts
	obstacles  obstacles
	zoneRemark string
}

// Run makes the estimate. It modifies the workloads, and leaves the providers counting the quota of the replaced nodes
// as free, so neither can be used again.
func Run(ctx context.Context, workloads *Workloads, config Config) (*Report, error) {
	ctx = config.Context(ctx)
	e := &estimator{Config: config, Workloads: workloads, servers: map[string]server{}}
	steps := []func(context.Context) error{e.providePools, e.readBuffers, e.podObstacles, e.selectorObstacles, e.freeQuota}
	if e.cluster != nil {
		steps = append([]func(context.Context) error{e.readServers, e.findNodeLimit, e.evictionObstacles, e.noteEvacuations}, steps...)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	f, err := e.buyFleets(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.unplacedObstacles(ctx, f.withJobs); err != nil {
		return nil, err
	}
	if err := e.quotaObstacles(ctx, f.ours); err != nil {
		return nil, err
	}
	report := &Report{
		Currency: e.Providers.InstanceTypes.Currency(), Fleet: f.ours.fleet(), PlainKarpenter: f.plain.fleet(),
		LimitCost: f.limitCost(), Obstacles: e.obstacles.sorted(), Jobs: e.jobs(f), Autoscaled: e.autoscaled(f), BeforeMove: []Obstacle{},
	}
	return report, e.complete(ctx, report, f.ours, f.withJobs)
}

// complete adds to a report what needs no further fleet of the workloads.
func (e *estimator) complete(ctx context.Context, report *Report, ours, withJobs *buyer) (err error) {
	report.Namespaces, report.Unrequested = bill.Split(report.Cost,
		bill.SumUp(report.Nodes, func(node Node) (bill.Cost, []bill.Share) { return node.Cost, node.Namespaces }))
	if err := e.priceHeadroom(ctx, ours, report); err != nil {
		return err
	}
	e.noteTimetables(ours)
	if e.ListPrices {
		report.ListPricesOf = published.Date
	}
	if e.cluster != nil {
		report.Today = e.today(withJobs)
		report.BeforeMove, err = e.beforeMove(ctx)
		report.Saving = e.saving(report.Today, &report.Fleet)
	}
	if jobs := report.Jobs; jobs != nil {
		e.leaveOut("Jobs and CronJobs, which add %.4f %s an hour if all run at once: %s of %s",
			jobs.Hourly, report.Currency, advice.Count(jobs.Pods, "pod"), pretty.Slice(jobs.Workloads, 3))
	}
	if bare, found := lo.Find(report.Obstacles, func(obstacle Obstacle) bool { return obstacle.Kind == NoRequests }); found {
		e.leaveOut("the CPU or memory of %s with no request for it", advice.Count(len(bare.Subjects), "workload"))
	}
	report.Assumptions, report.LeftOut, report.ZoneRemark = lo.Uniq(e.assumptions), lo.Uniq(e.leftOut), e.zoneRemark
	return err
}

// EmptyCluster returns the ready NodePools and NodeClasses that Run would use, with the DaemonSets and NodeOverlays of the
// workloads, and what it has assumed. It leaves out all pods.
func EmptyCluster(ctx context.Context, workloads *Workloads, config Config) (*memclient.Client, []string, error) {
	e := &estimator{Config: config, Workloads: &Workloads{objects: workloads.objects}}
	if len(workloads.pods) > 0 {
		e.assume("Of the workloads in the files, only DaemonSets count. The trace has all other pods.")
	}
	err := errors.Join(e.providePools(config.Context(ctx)), e.objects.Replace(&corev1.PodList{}))
	if lo.SomeBy(lo.Values(e.poolHours), timetable.Timetable.Sleeps) {
		e.assume("Timetables are left out, as a trace has no dates.")
	}
	return e.objects, lo.Uniq(e.assumptions), err
}

func (w *Workloads) assume(format string, args ...any) {
	w.assumptions = append(w.assumptions, fmt.Sprintf(format, args...))
}

func (w *Workloads) leaveOut(format string, args ...any) {
	w.leftOut = append(w.leftOut, fmt.Sprintf(format, args...))
}
