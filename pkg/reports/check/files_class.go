package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
)

// checkFileClass checks a NodeClass from a file, and returns a Ready class with which to check its NodePools.
func (c *fileChecker) checkFileClass(ctx context.Context, class *v1alpha1.UpCloudNodeClass) *v1alpha1.UpCloudNodeClass {
	c.beginObject(v1alpha1.Kind, class)
	from := len(c.findings)
	c.checkSpec(ctx, class)
	resolved, err := c.resolveAnywhere(ctx, class)
	c.checkJoin(ctx, resolved)
	for _, fault := range nodeclass.Faults(resolved) {
		if fix := routeFix(resolved, fault.Message); fix != "" {
			c.fail(fault.Reason+": "+fault.Message, fix)
		} else {
			c.failOnce(fault.Reason, fault.Message)
		}
	}
	switch {
	case c.ListPrices:
		c.skip("its template, networks and other references need working credentials")
	// If the zones were resolved, the error came from the join settings, and checkJoin has reported it.
	case err != nil && len(resolved.Status.Zones) == 0:
		c.callFailed(Failed, err)
	}
	if c.ZoneUnknown(class) || (c.ListPrices && len(class.Spec.Zones) == 0 && c.Options.ClusterZone == "") {
		c.skip("its zone needs --cluster-zone, so every zone counts")
	}
	faulty := slices.ContainsFunc(c.findings[from:], func(f Finding) bool { return f.Status == Failed })
	if !faulty {
		c.pass("%s", describeValid(resolved))
	}
	shown := resolved.DeepCopy()
	if c.ZoneUnknown(class) {
		// Every zone was tried, so it is no news that some do not work.
		shown.Status.Zones = nil
	}
	c.addRemarks(shown)
	if faulty || resolved.Status.UsableZones == "" {
		return c.standIn(class)
	}
	// The lookups succeeded. Validation may be unfinished only because the join settings could not be checked.
	resolved.StatusConditions().SetTrue(v1alpha1.ConditionValidationSucceeded)
	return resolved
}

// checkSpec runs the checks that need neither the account nor the cluster. The controller stops at the first
// problem, so its steps are run separately here, and repeated messages are dropped.
func (c *fileChecker) checkSpec(ctx context.Context, class *v1alpha1.UpCloudNodeClass) {
	c.addMistakes(Warning, mistakes.OnClass(class)...)
	found := mistakes.InClass(class)
	if stored := c.stored[class.Name]; stored != nil && class.DeletionTimestamp.IsZero() {
		found = append(found, mistakes.BeingDeleted(stored)...)
	}
	c.addMistakes(Failed, found...)
	c.reported = lo.SliceToMap(found, func(mistake mistakes.Mistake) (string, bool) { return mistake.Message(), true })
	for _, problem := range lo.Slice(c.NodeClasses.Inspect(class), 0, manifests.MaxFlaws) {
		c.failOnce(problem.Reason, problem.Message)
	}
	if invalid := c.tryUserData(ctx, class); invalid != nil {
		c.failOnce(invalid.Reason, invalid.Message)
	}
	c.checkListedZones(class)
}

func (c *fileChecker) failOnce(reason, message string) {
	if !c.reported[message] {
		c.reported[message] = true
		c.fail(reason+": "+message, correctTheFile)
	}
}

func describeValid(resolved *v1alpha1.UpCloudNodeClass) string {
	if resolved.Status.StorageTemplate == nil {
		return "its spec is valid"
	}
	return "its spec is valid, and gives " + resolved.Status.StorageTemplate.Title
}

// tryUserData renders the class's inline user data. It removes the bootstrap settings and the Secret reference first,
// so that no cluster is needed.
func (c *fileChecker) tryUserData(ctx context.Context, class *v1alpha1.UpCloudNodeClass) *join.InvalidError {
	alone := class.DeepCopy()
	alone.Spec.Network.Interfaces = class.Interfaces()
	alone.Spec.Bootstrap, alone.Spec.UserDataSecretRef = nil, nil
	_, err := c.Joins.Resolve(ctx, alone)
	invalid, _ := errors.AsType[*join.InvalidError](err)
	return invalid
}

// checkListedZones checks spec.zones against the built-in list. The controller's own zone check is of no use without
// credentials, because its result is discarded when a later lookup fails.
func (c *fileChecker) checkListedZones(class *v1alpha1.UpCloudNodeClass) {
	for _, zone := range class.Spec.Zones {
		if c.ListPrices && zone == mistakes.ZoneName(zone) && !slices.Contains(c.zones, zone) {
			fix := "choose from " + strings.Join(c.zones, ", ")
			if nearest := advice.Nearest(zone, c.zones); nearest != "" {
				fix = "did you mean " + nearest + "?"
			}
			c.fail(fmt.Sprintf("%s: spec.zones: the built-in list has no zone %q, and a private or new one needs credentials",
				mistakes.ZonesNotFound, zone), fix)
		}
	}
}

// resolveAnywhere returns a copy of the class with as much of its status as could be resolved. If the class's zone is
// unknown, it tries all zones, up to the limit of a class.
func (c *fileChecker) resolveAnywhere(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (*v1alpha1.UpCloudNodeClass, error) {
	resolved := class.DeepCopy()
	resolved.ResourceVersion = ""
	if c.ZoneUnknown(class) {
		resolved.Spec.Zones = lo.Slice(c.zones, 0, v1alpha1.MaxZones)
	}
	return resolved, c.NodeClasses.Resolve(ctx, resolved)
}

// checkJoin checks the bootstrap settings and Secrets. Outside the controller's pod it only warns, because a problem
// may come from the caller's own permissions, or from a Secret that will be applied along with the class.
func (c *fileChecker) checkJoin(ctx context.Context, resolved *v1alpha1.UpCloudNodeClass) {
	switch spec := &resolved.Spec; {
	case spec.Bootstrap == nil && spec.UserDataSecretRef == nil:
		return
	case c.Offline != nil:
		c.skip("its join and its Secrets need the cluster")
		return
	case spec.UKS() != nil && resolved.Status.UKS == nil:
		c.skip("its join needs the UKS cluster in the account")
		return
	}
	_, err := c.Joins.Resolve(ctx, resolved)
	invalid, isInvalid := errors.AsType[*join.InvalidError](err)
	switch {
	case isInvalid && !c.reported[invalid.Message]:
		c.add(failedIf(c.InControllerPod), invalid.Reason+": "+invalid.Message,
			"correct it, unless it comes from your own rights or from a Secret that is yet to be applied")
		c.reported[invalid.Message] = true
	case !isInvalid && err != nil:
		c.callFailed(Warning, err)
	}
}

// standIn is a Ready class for checking pools, in place of one that is faulty or could not be resolved.
func (c *fileChecker) standIn(class *v1alpha1.UpCloudNodeClass) *v1alpha1.UpCloudNodeClass {
	class = class.DeepCopy()
	wanted := lo.CoalesceSliceOrEmpty(class.WantedZones(c.Options.ClusterZone), []string{c.Options.ClusterZone})
	zones := lo.Filter(wanted, func(zone string, _ int) bool { return slices.Contains(c.zones, zone) })
	class.Spec.Zones = lo.CoalesceSliceOrEmpty(zones, lo.Slice(c.zones, 0, v1alpha1.MaxZones))
	class.Spec.Kubelet = v1alpha1.Kubelet{}
	class.Status = v1alpha1.UpCloudNodeClassStatus{}
	return dryrun.Assume(class, c.Options.ClusterZone)
}
