// Package metrics declares the provider's Prometheus metrics. Every label has a bounded set of values.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

var factory = promauto.With(crmetrics.Registry)

// The catalogue.
var (
	InstanceTypeCPU = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "karpenter_cloudprovider_instance_type_cpu_cores",
		Help: "CPU cores of a plan.",
	}, []string{"instance_type"})
	InstanceTypeMemory = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "karpenter_cloudprovider_instance_type_memory_bytes",
		Help: "Memory of a plan.",
	}, []string{"instance_type"})
	OfferingPrice = newSnapshot("karpenter_upcloud_offering_hourly_price",
		"Hourly price of a class's server with its root disk and addresses, in the account's currency.",
		"nodeclass", "instance_type", "zone", "capacity_type")
	OfferingAvailable = newSnapshot("karpenter_upcloud_offering_available",
		"1 if the scheduler may choose the offering now, and otherwise 0.",
		"nodeclass", "instance_type", "zone", "capacity_type")
)

// The account and the cluster's objects.
var (
	Credits = newSnapshot("karpenter_upcloud_account_credits",
		"The account's balance.", "currency")
	QuotaLimit = newSnapshot("karpenter_upcloud_quota_limit",
		"The account's limit on a resource.", "resource")
	QuotaUsed = newSnapshot("karpenter_upcloud_quota_used",
		"How much of a limited resource the whole account uses.", "resource")
	NodePoolCost = newSnapshot("karpenter_upcloud_nodepool_hourly_cost",
		"Hourly price of a NodePool's servers with their root disks and addresses.", "nodepool", "currency")
	NodePoolPaused = newSnapshot("karpenter_upcloud_nodepool_paused",
		"1 while a NodePool is paused or limited to one new server at a time for this reason, and otherwise 0.", "nodepool", "reason")
	LaunchPauses = newSnapshot("karpenter_upcloud_launch_pauses",
		"Pauses in launching that are in force.", "scope", "reason")
	NodeClassCondition = newSnapshot("karpenter_upcloud_nodeclass_condition",
		"1 if a condition of an UpCloudNodeClass is True, and otherwise 0.", "nodeclass", "condition")
)

// Calls to UpCloud.
var (
	APIRequests = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_api_requests_total",
		Help: "Requests to the UpCloud API. The result is Success or the kind of failure.",
	}, []string{"operation", "result"})
	APIDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "karpenter_upcloud_api_request_duration_seconds",
		Help:    "Time that requests to the UpCloud API took.",
		Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60},
	}, []string{"operation"})
)

// Packing.
var (
	PackingPrice = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "karpenter_upcloud_packing_hourly_price",
		Help: "Hourly price of the fleet that was last planned (chosen), and of Karpenter core's for the same pods (core).",
	}, []string{"fleet"})
	PackingFallbacks = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_packing_fallbacks_total",
		Help: "Batches that got Karpenter core's packing because planning timed out or failed.",
	}, []string{"reason"})
	PackingDuration = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "karpenter_upcloud_packing_duration_seconds",
		Help:    "Time that the search for a cheaper fleet took.",
		Buckets: []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30},
	})
	Splits = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_packing_splits_total",
		Help: "Replacements of running nodes by a cheaper set, by whether the new nodes came up.",
	}, []string{"result"})
)

// The life of servers.
var (
	LaunchFailures = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_launch_failures_total",
		Help: "Attempts to create a server that failed.",
	}, []string{"reason"})
	LaunchToReady = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "karpenter_upcloud_launch_to_ready_seconds",
		Help:    "Time from UpCloud's accepting a server until its Node was ready for pods.",
		Buckets: []float64{15, 30, 45, 60, 90, 120, 150, 180, 240, 300, 450, 600, 900},
	})
	Interruptions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_interruptions_total",
		Help: "NodeClaims removed because their server stopped, failed or vanished.",
	}, []string{"reason", "capacity_type"})
	InterruptionsHeld = factory.NewGauge(prometheus.GaugeOpts{
		Name: "karpenter_upcloud_interruptions_held",
		Help: "Stopped servers that are parked because too many stopped at once or the account has no credits.",
	})
	StuckDeletions = factory.NewGauge(prometheus.GaugeOpts{
		Name: "karpenter_upcloud_stuck_deletions",
		Help: "Servers or root disks that UpCloud will not delete.",
	})
	Orphans = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "karpenter_upcloud_orphans",
		Help: "Servers, disks and Nodes that belong to no NodeClaim, and NodeClaims that lost their Node, by what is being done about them.",
	}, []string{"resource", "state"})
	OrphansRemoved = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karpenter_upcloud_orphans_removed_total",
		Help: "Servers, disks, Nodes and NodeClaims removed by garbage collection.",
	}, []string{"resource"})
)
