package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxBlocks is the most blocks that the status of a NodeClass holds.
const MaxBlocks = 64

// Block is something that the controller holds back after a failure.
type Block struct {
	BlockScope `json:",inline"`

	// Kind is the reason that conditions, events and metrics give, such as SoldOut.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Message says what failed.
	// +optional
	Message string `json:"message,omitempty"`

	// Strikes counts the failures in a row. For some sources, each one doubles the pause.
	// +optional
	Strikes int `json:"strikes,omitempty"`

	// LastStrike is when the latest failure happened.
	// +optional
	LastStrike metav1.Time `json:"lastStrike,omitzero"`

	// Until is when the pause ends. A block may stay listed after that, while its strikes still count.
	// +optional
	Until metav1.Time `json:"until,omitzero"`

	// EndsWhen describes the event that ends a pause with no fixed time.
	// +optional
	EndsWhen string `json:"endsWhen,omitempty"`

	// Trial is the UID of the one NodeClaim that may launch despite the block.
	// +optional
	Trial types.UID `json:"trial,omitempty"`
}

// BlockSource is what a block was set for. It decides how long the pause is, and what is held back.
type BlockSource string

// BlockScope identifies a block. The block applies to whatever matches all of the fields that are set.
type BlockScope struct {
	// Source is what the block was set for, such as Refusal or FailedNodes.
	Source BlockSource `json:"source"`

	// Class is the NodeClass. Without it, the block applies to the whole account.
	// +optional
	Class Revision `json:"class,omitzero"`

	// Pool is the NodePool.
	// +optional
	Pool Revision `json:"pool,omitzero"`

	// NodeClaim is the UID of a NodeClaim.
	// +optional
	NodeClaim types.UID `json:"nodeClaim,omitempty"`

	// Zone is the zone's name.
	// +optional
	Zone string `json:"zone,omitempty"`

	// Plan is the plan's name.
	// +optional
	Plan string `json:"plan,omitempty"`

	// Family is the plan's family.
	// +optional
	Family string `json:"family,omitempty"`

	// DiskTier is the tier of the root disk.
	// +optional
	DiskTier string `json:"diskTier,omitempty"`

	// AtLeast limits the block to servers of this size or larger.
	// +optional
	AtLeast ServerSize `json:"atLeast,omitzero"`
}

// Revision is one generation of an object, so that an edit of the object ends its blocks.
type Revision struct {
	// Name is the object's name.
	// +optional
	Name string `json:"name,omitempty"`

	// UID is the object's UID.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// Generation is the object's metadata.generation.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}

// RevisionOf identifies an object as it is now.
func RevisionOf(object metav1.Object) Revision {
	return Revision{Name: object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration()}
}

// ServerSize is how much a server takes of the account's quotas.
type ServerSize struct {
	// Cores is the number of CPU cores.
	// +optional
	Cores int `json:"cores,omitempty"`

	// MemoryMiB is the memory.
	// +optional
	MemoryMiB int `json:"memoryMiB,omitempty"`

	// GPUs is the number of GPUs.
	// +optional
	GPUs int `json:"gpus,omitempty"`

	// PublicIPv4 is the number of public IPv4 addresses.
	// +optional
	PublicIPv4 int `json:"publicIPv4,omitempty"`

	// DiskGB is the size of the root disk.
	// +optional
	DiskGB int `json:"diskGB,omitempty"`
}
