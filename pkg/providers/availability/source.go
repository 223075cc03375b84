package availability

import (
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// The sources of blocks that stop launches. The values are stored in the status of NodeClasses.
const (
	// SourceRefusal is a launch that was refused for lack of stock or quota, or for its configuration.
	SourceRefusal v1alpha1.BlockSource = "Refusal"
	// SourceAccountRefusal is a launch that was refused for lack of credits, or for its credentials.
	SourceAccountRefusal v1alpha1.BlockSource = "AccountRefusal"
	// SourcePlanRefusal is a refusal that is blamed on the plan, which may be retired or closed to the account.
	SourcePlanRefusal v1alpha1.BlockSource = "PlanRefusal"
	// SourceSlowRefusals is a NodePool whose refusals take so long that other NodePools must get a turn.
	SourceSlowRefusals v1alpha1.BlockSource = "SlowRefusals"
	// SourceUnclearCreation is a creation that got no clear answer, and whose server was not found.
	SourceUnclearCreation v1alpha1.BlockSource = "UnclearCreation"
	// SourceServerList is a list of servers that cannot be read while a creation is unclear.
	SourceServerList v1alpha1.BlockSource = "ServerList"
	// SourceFirewall is a new server whose firewall rules were refused, so that it can never register.
	SourceFirewall v1alpha1.BlockSource = "Firewall"
	// SourceFailedNodes is servers that were bought, and did not join, ran no pod or lacked GPU slices.
	SourceFailedNodes v1alpha1.BlockSource = "FailedNodes"
)

// The sources of blocks that leave offerings available, and hold back something else.
const (
	// SourceSplit keeps a NodePool's nodes from being split, after the new nodes of a split did not come up.
	SourceSplit v1alpha1.BlockSource = "Split"
	// SourceReplacement has drift and repair pass over a NodeClaim whose replacement a cap on spend refused.
	SourceReplacement v1alpha1.BlockSource = "Replacement"
	// SourceStaticPool keeps a static NodePool that cannot launch from creating one NodeClaim after another.
	SourceStaticPool v1alpha1.BlockSource = "StaticPool"
	// SourceNodeClaim keeps a NodeClaim from being sent to UpCloud a second time.
	SourceNodeClaim v1alpha1.BlockSource = "NodeClaim"
)

// policy is how the blocks of one source behave.
type policy struct {
	// first is the pause after one strike. If longest is set, the pause doubles with each further strike up to it.
	first, longest time.Duration
	// memory is how long a block is kept after its last strike, even if its pause has ended.
	memory time.Duration
	// stopsLaunches makes the offerings in the block's scope unavailable.
	stopsLaunches bool
	// stored blocks go in the status of NodeClasses. The others are about work that a new leader starts over.
	stored bool
	// awaitsEvent means that a new leader also keeps a block that has no fixed end, because it will see the event that
	// ends it. For other sources that event may have passed, and the block is set again at once if it has not.
	awaitsEvent bool
}

var policies = map[v1alpha1.BlockSource]policy{
	SourceRefusal:         {first: 3 * time.Minute, stopsLaunches: true, stored: true},
	SourceAccountRefusal:  {first: 2 * time.Minute, stopsLaunches: true, stored: true},
	SourcePlanRefusal:     {first: 30 * time.Minute, stopsLaunches: true, stored: true},
	SourceFirewall:        {first: 30 * time.Minute, stopsLaunches: true, stored: true, awaitsEvent: true},
	SourceServerList:      {stopsLaunches: true, stored: true, awaitsEvent: true},
	SourceUnclearCreation: {first: time.Minute, longest: 8 * time.Minute, memory: 30 * time.Minute, stopsLaunches: true, stored: true},
	// The pause is long enough for core to place the pods anew.
	SourceSlowRefusals: {first: 30 * time.Second, stopsLaunches: true, stored: true},
	// The pause grows to the hour that a server is billed for.
	SourceFailedNodes: {first: 2 * time.Minute, longest: time.Hour, memory: 2 * time.Hour, stopsLaunches: true, stored: true},
	// A failed split leaves several servers that are each billed for an hour.
	SourceSplit:       {first: 10 * time.Minute, longest: 4 * time.Hour, memory: 24 * time.Hour, stored: true},
	SourceReplacement: {first: 30 * time.Second},
	SourceStaticPool:  {first: 3 * time.Minute},
	SourceNodeClaim:   {first: time.Hour},
}

// Pause returns how long a block lasts after so many strikes in a row. It is the only rule of escalation.
func Pause(source v1alpha1.BlockSource, strikes int) time.Duration {
	p := policies[source]
	// The limit on doublings keeps the shift from overflowing.
	doublings := min(max(strikes-1, 0), 16)
	return min(p.first<<doublings, max(p.first, p.longest))
}
