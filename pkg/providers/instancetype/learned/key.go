package learned

import "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"

// ReservedSuffix ends the ConfigMap's keys for reserved memory.
const ReservedSuffix = ".reserved"

// Key names the nodes that should all be alike.
type Key struct {
	Plan          string `json:"plan"`
	Template      string `json:"template"`
	Configuration string `json:"configuration"`
}

// Configuration returns a digest of everything in a NodeClass that configures its kubelets.
func Configuration(classHash, userDataHash string) string {
	return v1alpha1.Digest([]string{classHash, userDataHash})
}

// MemoryKey is the ConfigMap's key for memory capacity, which the image's kernel decides.
func (k Key) MemoryKey() string { return k.Plan + "_" + k.Template }

// ReservedKey is the ConfigMap's key for reserved memory, which the configuration decides too.
func (k Key) ReservedKey() string { return k.MemoryKey() + "_" + k.Configuration + ReservedSuffix }

// anyPlan names the nodes of a class, whatever their plan.
func (k Key) anyPlan() Key { return Key{Template: k.Template, Configuration: k.Configuration} }

// anyConfiguration names the nodes of a plan and image, whatever their class.
func (k Key) anyConfiguration() Key { return Key{Plan: k.Plan, Template: k.Template} }

func (k Key) whole() Key { return k }
