package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// partlyListed are the families of which UpCloud has plans that the built-in list lacks.
var partlyListed = []string{"general", "dev", "hicpu", "himem", "gpu"}

func (c *fileChecker) checkFilePool(ctx context.Context, pool *karpv1.NodePool) {
	c.beginObject(manifests.KindNodePool, pool)
	if !v1alpha1.UsesNodeClass(pool) {
		from := len(c.findings)
		c.checkPool(ctx, pool)
		if len(c.findings) == from {
			c.skip("it uses another provider's kind of NodeClass")
		}
		return
	}
	class := c.classFor(v1alpha1.ClassNameOf(pool))
	c.classes[class.Name] = class
	if pool.Spec.Replicas != nil && !c.Options.Core.FeatureGates.StaticCapacity {
		// Only warn if the controller's settings are unknown, since the gate may be on.
		c.add(failedIf(c.Deployment != "" || c.InControllerPod),
			"it has spec.replicas, and is ignored unless the feature gate StaticCapacity is on",
			gateFix("staticCapacity", "StaticCapacity"))
		// Check the rest of the pool as if the gate were on.
		c.Options.Core.FeatureGates.StaticCapacity = true
		defer func() { c.Options.Core.FeatureGates.StaticCapacity = false }()
	}
	c.checkPool(ctx, pool)
	// A valid NodePool's last finding comes from checkOfferings. Its fix is replaced, as it suggests commands that need
	// the objects to be in the cluster, unless the cause lies in the account.
	if choice := &c.findings[len(c.findings)-1]; choice.Status == Failed && choice.cause == nil && pool.RuntimeValidate(ctx) == nil {
		switch {
		case !c.ListPrices:
			choice.Fix = "loosen spec.template.spec.requirements; `controller plans` lists what there is"
		case reachesBeyondList(pool):
			choice.Status = Warning
			choice.Fix = "the built-in list lacks older plans and most GPU plans, so set UPCLOUD_TOKEN to be sure"
		default:
			choice.Fix = "loosen spec.template.spec.requirements; `controller plans --list-prices` lists what there is"
		}
	}
}

// classFor returns the NodeClass of a NodePool. It prefers the files to the cluster, as they are about to be applied. A
// class that is in neither is reported, and one with default settings takes its place.
func (c *fileChecker) classFor(name string) *v1alpha1.UpCloudNodeClass {
	if class, inFiles := c.inFiles[name]; inFiles {
		return class
	}
	faulty := slices.ContainsFunc(c.files.Flaws, func(f manifests.Flaw) bool { return f.Kind == v1alpha1.Kind && f.Name == name })
	fix := "add it, or correct spec.template.spec.nodeClassRef.name"
	if nearest := advice.Nearest(name, slices.Sorted(maps.Keys(lo.Assign(c.stored, c.inFiles)))); nearest != "" {
		fix = "did you mean " + nearest + "?"
	}
	switch stored := c.stored[name]; {
	case faulty:
		// checkDocuments has reported it.
	case nodeclass.IsReady(stored):
		// What the controller holds back changes from run to run, and is no fault of the files.
		stored.Status.Blocks = nil
		return stored
	case stored != nil:
		c.warn(fmt.Sprintf("its NodeClass %q is in the cluster, but is not ready", name), "`controller check` says why")
		return c.standIn(stored)
	case c.storedErr == nil:
		c.fail(fmt.Sprintf("its NodeClass %q is in neither the files nor the cluster", name), fix)
	case len(c.inFiles) > 0:
		c.warn(fmt.Sprintf("its NodeClass %q is not among those in the files, and the cluster's are unknown", name), fix)
	default:
		c.skip(fmt.Sprintf("its NodeClass %q is not in the files, and the cluster's are unknown: %v", name, c.storedErr))
	}
	class := &v1alpha1.UpCloudNodeClass{Spec: v1alpha1.UpCloudNodeClassSpec{Zones: c.zones}}
	class.Name = name
	return c.standIn(class)
}

// reachesBeyondList reports whether a NodePool asks for GPUs, or for a plan family that the built-in list covers only
// in part.
func reachesBeyondList(pool *karpv1.NodePool) bool {
	requirements := corescheduling.NewNodeClaimTemplate(pool).Requirements
	named := func(key string) []string {
		if requirements.Get(key).Operator() != corev1.NodeSelectorOpIn {
			return nil
		}
		return requirements.Get(key).Values()
	}
	families := named(v1alpha1.LabelInstanceFamily)
	for _, name := range named(corev1.LabelInstanceTypeStable) {
		families = append(families, (&upcloud.Plan{Name: name}).Family())
	}
	needsGPU := len(named(v1alpha1.LabelInstanceGPUModel)) > 0 || !requirements.Get(v1alpha1.LabelInstanceGPUCount).Has("0")
	return needsGPU || lo.Some(families, partlyListed)
}
