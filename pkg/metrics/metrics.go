// Package metrics declares the provider's Prometheus metrics. Every label has a bounded set of values.
package metrics

// The catalogue.
var (
	InstanceTypeCPU = newGauges("karpenter_cloudprovider_instance_type_cpu_cores",
		"CPU cores of a plan.", "instance_type")
	InstanceTypeMemory = newGauges("karpenter_cloudprovider_instance_type_memory_bytes",
		"Memory of a plan.", "instance_type")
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
	DriftedNodes = newSnapshot("karpenter_upcloud_nodepool_drifted_nodes",
		"Nodes of a NodePool that have drifted, and are still to be replaced.", "nodepool")
	WaitingPods = newSnapshot("karpenter_upcloud_waiting_pods",
		"Pods that have no node, by reason: Unschedulable, Gated or NotTried.", "reason")
	NodePoolPaused = newSnapshot("karpenter_upcloud_nodepool_paused",
		"1 while a NodePool is paused or limited to one new server at a time for this reason, and otherwise 0.", "nodepool", "reason")
	LaunchPauses = newSnapshot("karpenter_upcloud_launch_pauses",
		"Pauses in launching that are in force.", "scope", "reason")
	NodeClassCondition = newSnapshot("karpenter_upcloud_nodeclass_condition",
		"1 if a condition of an UpCloudNodeClass is True, and otherwise 0.", "nodeclass", "condition")
)

// Calls to UpCloud.
var (
	APIRequests = newCounters("karpenter_upcloud_api_requests_total",
		"Requests to the UpCloud API. The result is Success or the kind of failure.", "operation", "result")
	APIDuration = newHistograms("karpenter_upcloud_api_request_duration_seconds",
		"Time that requests to the UpCloud API took.",
		[]float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60}, "operation")
)

// Packing.
var (
	PackingPrice = newGauges("karpenter_upcloud_packing_hourly_price",
		"Hourly price of the fleet that was last planned (chosen), and of Karpenter core's for the same pods (core).", "fleet")
	PackingFallbacks = newCounters("karpenter_upcloud_packing_fallbacks_total",
		"Batches that got Karpenter core's packing because planning timed out or failed.", "reason")
	PackingDuration = newHistograms("karpenter_upcloud_packing_duration_seconds",
		"Time that the search for a cheaper fleet took.",
		[]float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}).WithLabelValues()
	Splits = newCounters("karpenter_upcloud_packing_splits_total",
		"Replacements of running nodes by a cheaper set, by whether the new nodes came up.", "result")
)

// The life of servers.
var (
	LaunchFailures = newCounters("karpenter_upcloud_launch_failures_total",
		"Attempts to create a server that failed.", "reason")
	LaunchToReady = newHistograms("karpenter_upcloud_launch_to_ready_seconds",
		"Time from UpCloud's accepting a server until its Node was ready for pods.",
		[]float64{15, 30, 45, 60, 90, 120, 150, 180, 240, 300, 450, 600, 900}).WithLabelValues()
	PodWait = newHistograms("karpenter_upcloud_pod_wait_seconds",
		"Each stage of the longest wait of a pod for each new node: batch, create, boot, join and opening.",
		[]float64{1, 2, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600}, "stage")
	Interruptions = newCounters("karpenter_upcloud_interruptions_total",
		"NodeClaims removed because their server stopped, failed or vanished.", "reason", "capacity_type")
	InterruptionsHeld = newGauges("karpenter_upcloud_interruptions_held",
		"Stopped servers that are parked because too many stopped at once or the account has no credits.").WithLabelValues()
	StuckDeletions = newGauges("karpenter_upcloud_stuck_deletions",
		"Servers or root disks that UpCloud will not delete.").WithLabelValues()
	Orphans = newGauges("karpenter_upcloud_orphans",
		"Servers, disks and Nodes that belong to no NodeClaim, and NodeClaims that lost their Node, by what is being done about them.",
		"resource", "state")
	OrphansRemoved = newCounters("karpenter_upcloud_orphans_removed_total",
		"Servers, disks, Nodes and NodeClaims removed by garbage collection.", "resource")
)

// Costs by NodePool, node and namespace. The label is pod_namespace, because Prometheus sets namespace to the
// controller's own.
var (
	NodePoolMonthlyCost = newSnapshot("karpenter_upcloud_nodepool_monthly_cost",
		"What a NodePool's servers would cost if they ran for a whole month.", "nodepool", "currency")
	UnrequestedHourlyCost = newSnapshot("karpenter_upcloud_nodepool_unrequested_hourly_cost",
		"The part of a NodePool's hourly cost that no pod requests.", "nodepool", "currency")
	UnrequestedMonthlyCost = newSnapshot("karpenter_upcloud_nodepool_unrequested_monthly_cost",
		"The part of a NodePool's monthly cost that no pod requests.", "nodepool", "currency")
	NodeHourlyCost = newSnapshot("karpenter_upcloud_node_hourly_cost",
		"Hourly price of a server with its root disk and addresses.", "node", "nodeclaim", "nodepool", "currency")
	NodeMonthlyCost = newSnapshot("karpenter_upcloud_node_monthly_cost",
		"What a server would cost if it ran for a whole month.", "node", "nodeclaim", "nodepool", "currency")
	NamespaceHourlyCost = newSnapshot("karpenter_upcloud_namespace_hourly_cost",
		"The part of the servers' hourly cost that a namespace's pods request.", "pod_namespace", "currency")
	NamespaceMonthlyCost = newSnapshot("karpenter_upcloud_namespace_monthly_cost",
		"The part of the servers' monthly cost that a namespace's pods request.", "pod_namespace", "currency")
	RepackHourlySaving = newSnapshot("karpenter_upcloud_nodepool_repack_hourly_saving",
		"What a NodePool would cost less in an hour if its pods were packed afresh.", "nodepool", "currency")
	RepackMonthlySaving = newSnapshot("karpenter_upcloud_nodepool_repack_monthly_saving",
		"What a NodePool would cost less in a month if its pods were packed afresh.", "nodepool", "currency")
)

// Caps on spend. The scope is cluster, with no nodepool, or nodepool.
var (
	SpendCap = newSnapshot("karpenter_upcloud_spend_cap",
		"The most that the servers of the cluster or of a NodePool may cost in an hour.", "scope", "nodepool", "currency")
	SpendCapReached = newSnapshot("karpenter_upcloud_spend_cap_reached",
		"1 while pods or a static NodePool wait because of this cap, and otherwise 0.", "scope", "nodepool")
	SpendCapUnreadable = newSnapshot("karpenter_upcloud_spend_cap_unreadable",
		"1 if a NodePool's cap cannot be read, which stops its growth, and otherwise 0.", "nodepool")
)
