// Package replay plays a trace of pods through the controller's own provisioning and disruption, on a fake clock. It
// stands in for all the rest: the API server, Deployments, kube-scheduler and UpCloud. It decides nothing itself.
package replay

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/replay/trace"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// sampleInterval is the distance between the entries of Outcome.Fleet.
const sampleInterval = 5 * time.Minute

type Config struct {
	dryrun.Config
	// Objects has ready NodePools and NodeClasses, and any DaemonSets and NodeOverlays. It is not changed.
	Objects *memclient.Client
	Trace   *trace.Trace
	// SkipPlain leaves out the comparison, which takes most of the time for a large cluster.
	SkipPlain bool
	// Progress is told the share of the work that is done. It may be called from several goroutines.
	Progress func(share float64)
}

// Report has amounts in the account's currency. Its own Outcome is this provider's.
type Report struct {
	Minutes float64 `json:"minutes"`
	Pods    int     `json:"pods"`
	// LowerBound is that of the function, for the plans that the NodePools allow.
	LowerBound float64 `json:"lowerBound"`
	Outcome
	PlainKarpenter *Outcome `json:"plainKarpenter,omitempty"`
}

// Outcome is what one policy made of a trace.
type Outcome struct {
	// Billed has every hour that a server began before the trace ended.
	Billed    float64 `json:"billed"`
	Launches  int     `json:"launches"`
	Evictions int     `json:"evictions"`
	// P95WaitSeconds is from the arrival of a pod of the trace until it runs.
	P95WaitSeconds float64 `json:"p95WaitSeconds"`
	// EvictedPodsWaited counts the evictions after which the new pod found no room at once.
	EvictedPodsWaited int `json:"evictedPodsWaited"`
	// UnplacedPods waited for longer than a boot takes, and never ran.
	UnplacedPods int      `json:"unplacedPods"`
	Fleet        []Sample `json:"fleet"`
}

// Sample is the fleet at one moment. Billed and Evictions count from the start.
type Sample struct {
	Minute     float64 `json:"minute"`
	Pods       int     `json:"pods"`
	Nodes      int     `json:"nodes"`
	Hourly     float64 `json:"hourly"`
	LowerBound float64 `json:"lowerBound"`
	Billed     float64 `json:"billed"`
	Evictions  int     `json:"evictions"`
}

// Run plays the trace twice: with the classes as they are, and with those that leave everything to Karpenter core.
func Run(ctx context.Context, config Config) (*Report, error) {
	plain := func(class *v1alpha1.UpCloudNodeClass) {
		class.Spec.UsePaidHour = false
		class.Spec.Packing = v1alpha1.Packing{Mode: v1alpha1.PackingFewestNodes}
	}
	edits := []func(*v1alpha1.UpCloudNodeClass){func(*v1alpha1.UpCloudNodeClass) {}}
	if !config.SkipPlain {
		edits = append(edits, plain)
	}
	group, ctx := errgroup.WithContext(ctx)
	var clusters []*cluster
	for _, edit := range edits {
		c, err := newCluster(ctx, config, edit)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, c)
	}
	bounds := lowerBounds(config.Trace, clusters[0].catalogue())
	for _, c := range clusters {
		group.Go(func() error {
			return c.play(func() { config.Progress(lo.MeanBy(clusters, (*cluster).progress)) })
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report := &Report{
		Minutes: config.Trace.End().Minutes(), Pods: len(config.Trace.Pods), LowerBound: rounded(bounds.total()),
		Outcome: clusters[0].result(bounds),
	}
	if !config.SkipPlain {
		report.PlainKarpenter = new(clusters[1].result(bounds))
	}
	return report, nil
}

func (c *cluster) sample() {
	c.outcome.Fleet = append(c.outcome.Fleet, Sample{
		Minute: c.elapsed().Round(time.Second).Minutes(), Nodes: len(c.servers), Billed: rounded(c.outcome.Billed),
		Pods:   len(c.pending) + lo.SumBy(c.servers, func(s *server) int { return len(s.pods) }),
		Hourly: rounded(lo.SumBy(c.servers, func(s *server) float64 { return s.Price })), Evictions: c.outcome.Evictions,
	})
}

func (c *cluster) result(bounds bounds) Outcome {
	for _, p := range c.pending {
		c.giveUp(p)
	}
	outcome := c.outcome
	outcome.Billed = rounded(outcome.Billed)
	if len(c.waits) > 0 {
		slices.Sort(c.waits)
		outcome.P95WaitSeconds = c.waits[(len(c.waits)*95+99)/100-1].Round(time.Second).Seconds()
	}
	for i := range outcome.Fleet {
		outcome.Fleet[i].LowerBound = rounded(bounds.at(time.Duration(i) * sampleInterval))
	}
	return outcome
}

func rounded(amount float64) float64 { return math.Round(amount*1e4) / 1e4 }
