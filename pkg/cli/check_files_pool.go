package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// partlyListed are the families of which UpCloud has plans that the built-in list lacks.
var partlyListed = []string{"general", "dev", "hicpu", "himem", "gpu"}

// listStoredClasses reads the cluster's NodeClasses. A cluster without the CRD has none, which is not an error.
func (c *fileChecker) listStoredClasses(ctx context.Context) {
	list := &v1alpha1.UpCloudNodeClassList{}
	if err := c.kube.Client.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
		c.storedErr = err
	}
	c.stored = lo.KeyBy(lo.ToSlicePtr(list.Items), (*v1alpha1.UpCloudNodeClass).GetName)
}

func (c *fileChecker) checkFilePool(ctx context.Context, pool *karpv1.NodePool) {
	check, from := kindNodePool+" "+pool.Name, len(c.findings)
	if !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
		if c.checkPool(ctx, pool, nil); len(c.findings) == from {
			c.add(check, skipped, "it uses another provider's kind of NodeClass", "")
		}
		return
	}
	class := c.classFor(check, classOf(pool))
	c.used[class.Name] = class
	if pool.Spec.Replicas != nil && !c.opts.Core.FeatureGates.StaticCapacity {
		// Only warn if the controller's settings are unknown, since the gate may be on.
		c.add(check, lo.Ternary(c.deployment != "" || inControllerPod(), failed, warned),
			"it has spec.replicas, and is ignored unless the feature gate StaticCapacity is on", gateFix("staticCapacity", "StaticCapacity"))
		c.opts.Core.FeatureGates.StaticCapacity = true
		defer func() { c.opts.Core.FeatureGates.StaticCapacity = false }()
	}
	c.checkPool(ctx, pool, map[string]*v1alpha1.UpCloudNodeClass{class.Name: class})
	// A valid NodePool's last finding comes from checkChoice. Its fix is replaced, as it suggests commands that need
	// the objects to be in the cluster.
	if choice := &c.findings[len(c.findings)-1]; choice.Status == failed && pool.RuntimeValidate(ctx) == nil {
		choice.Fix = "loosen spec.template.spec.requirements; `controller plans" + lo.Ternary(c.listPrices, " --list-prices", "") + "` lists what there is"
		if c.listPrices && reachesBeyondList(pool) {
			choice.Status, choice.Fix = warned, "the built-in list lacks older plans and most GPU plans, so set UPCLOUD_TOKEN to be sure"
		}
	}
}

// checkFileCaps checks the spend caps of all the files' NodePools at once, since they share the cluster's cap.
func (c *fileChecker) checkFileCaps(ctx context.Context) {
	pools := lo.Filter(c.files.pools, func(pool *karpv1.NodePool, _ int) bool {
		return v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
	})
	files := lo.SliceToMap(pools, func(pool *karpv1.NodePool) (string, string) {
		return kindNodePool + " " + pool.Name, c.files.fileOf(pool)
	})
	from := len(c.findings)
	c.checkSpend(ctx, pools, c.used)
	for _, f := range lo.ToSlicePtr(c.findings[from:]) {
		if file, ofPool := files[f.Check]; ofPool {
			f.Message = file + ": " + f.Message
		}
	}
}

// classFor returns the NodeClass of a NodePool. It prefers the files to the cluster, as they are about to be applied. A
// class that is in neither is reported, and one with default settings takes its place.
func (c *fileChecker) classFor(check, name string) *v1alpha1.UpCloudNodeClass {
	if class, inFiles := c.classes[name]; inFiles {
		return class
	}
	faulty := slices.ContainsFunc(c.files.flaws, func(f flaw) bool { return f.kind == v1alpha1.Kind && f.name == name })
	fix := "add it, or correct spec.template.spec.nodeClassRef.name"
	if nearest := advice.Nearest(name, slices.Sorted(maps.Keys(lo.Assign(c.stored, c.classes)))); nearest != "" {
		fix = "did you mean " + nearest + "?"
	}
	switch stored := c.stored[name]; {
	case faulty:
	case isReady(stored):
		return stored
	case stored != nil:
		c.add(check, warned, fmt.Sprintf("its NodeClass %q is in the cluster, but is not ready", name), "`controller check` says why")
		return c.standIn(stored)
	case c.storedErr == nil:
		c.add(check, failed, fmt.Sprintf("its NodeClass %q is in neither the files nor the cluster", name), fix)
	case len(c.classes) > 0:
		c.add(check, warned, fmt.Sprintf("its NodeClass %q is not among those in the files, and the cluster's are unknown", name), fix)
	default:
		c.add(check, skipped, fmt.Sprintf("its NodeClass %q is not in the files, and the cluster's are unknown: %v", name, c.storedErr), "")
	}
	return c.standIn(&v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.UpCloudNodeClassSpec{Zones: c.zones}})
}

// reachesBeyondList reports whether a NodePool asks for GPUs, or for a plan family that the built-in list covers only
// in part.
func reachesBeyondList(pool *karpv1.NodePool) bool {
	requirements := corescheduling.NewNodeClaimTemplate(pool).Requirements
	named := func(key string) []string {
		return lo.Ternary(requirements.Get(key).Operator() == corev1.NodeSelectorOpIn, requirements.Get(key).Values(), nil)
	}
	families := append(named(v1alpha1.LabelInstanceFamily),
		lo.Map(named(corev1.LabelInstanceTypeStable), func(name string, _ int) string { return (&upcloud.Plan{Name: name}).Family() })...)
	return lo.Some(families, partlyListed) || len(named(v1alpha1.LabelInstanceGPUModel)) > 0 || !requirements.Get(v1alpha1.LabelInstanceGPUCount).Has("0")
}
