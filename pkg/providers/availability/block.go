package availability

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Block is something that is held back after a failure. Conditions, events, metrics and commands all print this type.
// A block with neither Until nor EndsWhen holds nothing back, and only remembers its strikes.
type Block struct {
	Scope
	// Kind is the reason on conditions, events and metrics, and decides the Fix.
	Kind  upcloud.Kind
	Cause string

	// Strikes counts the failures in a row.
	Strikes    int
	LastStrike time.Time

	Until time.Time
	// EndsWhen describes the event that ends a block with no fixed time. Until is then ignored, and the block must be
	// lifted.
	EndsWhen string
	// Trial is the one NodeClaim that may launch, to test whether the scope works again.
	Trial types.UID
}

// The kinds of block that do not come from an UpCloud error. Each applies to one NodePool.
const (
	// KindPoolInvalid means that the class works, but not with this pool's labels or taints.
	KindPoolInvalid upcloud.Kind = "NodePoolInvalid"
	// KindNotJoining means that servers do not become ready nodes.
	KindNotJoining upcloud.Kind = "NodesNotJoining"
	// KindUnused means that nodes come and go without running a pod.
	KindUnused upcloud.Kind = "NodesUnused"
	// KindSlicesMissing means that nodes report fewer GPU slices than their class says.
	KindSlicesMissing upcloud.Kind = "GPUSlicesMissing"
)

// UntilOneWorks is the EndsWhen of a block that allows one trial server at a time.
const UntilOneWorks = "one works"

// Fix says what to do about a block of the given kind.
func Fix(kind upcloud.Kind) string {
	const correct = ", then correct the NodePool or its UpCloudNodeClass"
	switch kind {
	case KindPoolInvalid:
		return "correct the NodePool's labels and taints, or the user data of its UpCloudNodeClass"
	case KindNotJoining:
		return "read the cloud-init log on a server's console and the Initialized condition of its NodeClaim" + correct
	case KindUnused:
		return "compare a new Node's taints, labels and allocatable with what the pending pods need" + correct
	case KindSlicesMissing:
		return "give NVIDIA's device plugin a configuration whose timeSlicing replicas equal spec.gpu.timeSlices, " +
			"name it in the NodePool's label nvidia.com/device-plugin.config, and restart the plugin"
	default:
		return kind.Advice()
	}
}

// Summary says what happened, what is not launched, and for how long.
func (b *Block) Summary() string {
	servers := b.Describe()
	if b.EndsWhen == UntilOneWorks {
		servers = b.describeOneAtATime()
	}
	end := cmp.Or(b.EndsWhen, b.Until.UTC().Format(time.RFC3339))
	return fmt.Sprintf("%s; not launching %s until %s", b.Cause, servers, end)
}

func (b *Block) describeOneAtATime() string {
	text := "more than one server of NodePool " + b.Pool.Name
	if b.Plan != "" {
		text += " with plan " + b.Plan
	}
	if b.Zone != "" {
		text += " in " + b.Zone
	}
	return text + " at a time"
}

// Message is the Summary and the Fix.
func (b *Block) Message() string { return b.Summary() + "; " + Fix(b.Kind) }

// OfKind returns a filter for Lift and Select.
func OfKind(kinds ...upcloud.Kind) func(Block) bool {
	return func(b Block) bool { return slices.Contains(kinds, b.Kind) }
}

// AboutCredentials is a filter for the blocks that other credentials may cure.
func AboutCredentials(b Block) bool {
	return b.Kind == upcloud.KindUnauthorized || b.Kind == upcloud.KindForbidden
}

func (b *Block) inForce(now time.Time) bool { return b.EndsWhen != "" || now.Before(b.Until) }

func (b *Block) remembered(now time.Time) bool {
	return b.inForce(now) || now.Before(b.LastStrike.Add(policies[b.Source].memory))
}

// shown reports whether the block goes in the status of NodeClasses.
func (b *Block) shown() bool {
	return policies[b.Source].stored && (b.EndsWhen != "" || !b.Until.IsZero())
}

// byImportance puts first the blocks that stop all launches, then quotas, and among equals the longest.
func byImportance(a, b Block) int {
	rank := func(block *Block) int {
		switch {
		case block.StopsClass():
			return 0
		case block.Extent() == ExtentPool:
			return 1
		case block.Kind == upcloud.KindQuota:
			return 2
		default:
			return 3
		}
	}
	if order := cmp.Or(cmp.Compare(rank(&a), rank(&b)), b.Until.Compare(a.Until)); order != 0 {
		return order
	}
	// The order must be total, or the status would be rewritten for nothing.
	return cmp.Compare(fmt.Sprint(a.Scope), fmt.Sprint(b.Scope))
}
