package v1alpha1

// PackingMode says what a batch of pods is packed for.
// +kubebuilder:validation:Enum=Cheapest;FewestNodes
type PackingMode string

// The packing modes.
const (
	// PackingCheapest buys the set of nodes with the lowest total price.
	PackingCheapest PackingMode = "Cheapest"
	// PackingFewestNodes fills one node up to the largest plan before it opens another, as Karpenter core does.
	PackingFewestNodes PackingMode = "FewestNodes"
)

// Packing decides which set of nodes is bought for a batch of pods.
type Packing struct {
	// Mode is Cheapest, the default, or FewestNodes.
	// +optional
	Mode PackingMode `json:"mode,omitempty"`

	// Split lets consolidation replace running nodes with several that together cost at least 10% less. It has no
	// effect with FewestNodes.
	// +optional
	Split bool `json:"split,omitempty"`
}

// Cheapest reports whether pods are packed for price.
func (p Packing) Cheapest() bool { return p.Mode != PackingFewestNodes }

// Splits reports whether running nodes may be split.
func (p Packing) Splits() bool { return p.Split && p.Cheapest() }
