package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const soldOutFix = "nothing, if the NodePools allow other plans or zones, as those are bought meanwhile; otherwise allow more"

func (c *checker) checkClassesAndPools(ctx context.Context) {
	classes, pools := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}
	if !c.list(ctx, Failed, classes, pools) {
		return
	}
	for _, stored := range lo.ToSlicePtr(classes.Items) {
		class := c.checkClass(ctx, stored)
		if class == nil {
			// Without its conditions, the class counts as not Ready when its NodePools are checked.
			class = stored
			class.Status.Conditions = nil
		}
		c.classes[class.Name] = class
	}
	ours := lo.Filter(lo.ToSlicePtr(pools.Items), func(pool *karpv1.NodePool, _ int) bool { return v1alpha1.UsesNodeClass(pool) })
	if len(ours) == 0 {
		c.begin("NodePools")
		c.warn("no NodePool uses an "+v1alpha1.Kind+", so nothing is launched",
			fmt.Sprintf("apply a NodePool whose nodeClassRef has the group %s and the kind %s", v1alpha1.Group, v1alpha1.Kind))
	}
	for i := range pools.Items {
		c.beginObject(manifests.KindNodePool, &pools.Items[i])
		c.checkPool(ctx, &pools.Items[i])
	}
	c.checkTimetables(ctx, ours, sync.OnceValue(func() workloadPods { return c.podsOfPools(ctx) }))
	c.checkSpend(ctx, ours)
	c.checkLoadBalancers(ctx)
	c.checkStorageDriver(ctx, ours)
}

// checkClass checks a NodeClass, and returns it resolved, or nil if it cannot be used. It looks at both the stored
// status, which reflects the controller's permissions and refused launches, and a freshly resolved one, which reflects
// the account's current state.
func (c *checker) checkClass(ctx context.Context, stored *v1alpha1.UpCloudNodeClass) *v1alpha1.UpCloudNodeClass {
	c.beginObject(v1alpha1.Kind, stored)
	c.addMistakes(Warning, mistakes.OnClass(stored)...)
	if found := mistakes.InClass(stored); len(found) > 0 {
		c.addMistakes(Failed, found...)
		return nil
	}
	// The stored status is trusted only if a controller is keeping it current.
	trusted := nodeclass.IsCurrent(stored) && (c.hasLeader || c.Options.Core.DisableLeaderElection)
	if trusted && c.addFaults(Failed, stored) {
		return nil
	}
	if !c.needs(c.hasAccount && c.Options.ClusterZone != "", "working credentials and CLUSTER_ZONE") {
		return nil
	}
	// Outside the controller's pod, a fault that the controller did not find may come from the caller's permissions.
	severity := failedIf(!trusted || c.InControllerPod)
	class, err := c.Resolve(ctx, stored)
	if err != nil {
		c.callFailed(severity, err)
		return nil
	}
	if c.addFaults(severity, class) {
		return nil
	}
	c.pass("ready in %s, with %s", class.Status.UsableZones, class.Status.StorageTemplate.Title)
	c.addRemarks(class)
	// Only the controller knows of the launches that UpCloud has refused.
	if refused := classPause(stored); trusted && refused != nil && classPause(class) == nil {
		c.addClassPause(severityOf(refused), stored, refused)
	}
	return class
}

func (c *checker) addFaults(severity Status, class *v1alpha1.UpCloudNodeClass) bool {
	found := nodeclass.Faults(class)
	for _, fault := range found {
		// A pause that stops the whole class shows in both conditions.
		if pause := classPause(class); pause != nil && pause.Reason == fault.Reason {
			c.addClassPause(severity, class, &fault)
		} else {
			c.add(severity, fault.Reason+": "+fault.Message, cmp.Or(routeFix(class, fault.Message), c.edit))
		}
	}
	return len(found) > 0
}

// classPause returns the condition that says why some of a class's launches are paused, or nil.
func classPause(class *v1alpha1.UpCloudNodeClass) *status.Condition {
	if launches := nodeclass.Condition(class, v1alpha1.ConditionLaunchesHealthy); launches.IsFalse() {
		return launches
	}
	return nil
}

// addClassPause is addPause for a class, and blames the quota or the block that is behind the pause.
func (c *checker) addClassPause(severity Status, class *v1alpha1.UpCloudNodeClass, pause *status.Condition) {
	c.addPause(severity, pause)
	if pause.Reason == string(upcloud.KindSoldOut) {
		c.findings[len(c.findings)-1].Fix = soldOutFix
	}
	if pause.Reason == string(upcloud.KindQuota) && c.hasAccount {
		if resource, spent := c.InstanceTypes.SpentQuota(class); spent {
			c.blame(resource)
			return
		}
	}
	for _, block := range class.Status.Blocks {
		if block.Kind == pause.Reason && strings.HasPrefix(pause.Message, block.Message) && time.Now().Before(block.Until.Time) {
			c.blame(availability.Scope(block.BlockScope))
			return
		}
	}
}

// addRemarks reports the problems that do not make a NodeClass unready. The class was resolved just now.
func (c *checker) addRemarks(class *v1alpha1.UpCloudNodeClass) {
	for _, zone := range class.Status.Zones {
		if zone.Message != "" {
			c.warn("no offerings in "+zone.ID+": "+zone.Message, c.edit)
		}
	}
	if class.Spec.Bootstrap == nil && class.Spec.UserData == "" && class.Spec.UserDataSecretRef == nil {
		c.warn("it has neither bootstrap nor user data, so only the template itself can make a server join", "set spec.bootstrap")
	}
	for _, name := range []string{v1alpha1.ConditionCloudControllerCompatible, v1alpha1.ConditionPublicInterfaceFiltered} {
		if condition := nodeclass.Condition(class, name); condition.IsFalse() {
			c.warn(condition.Message, c.edit)
		}
	}
	route := nodeclass.Condition(class, v1alpha1.ConditionControlPlaneReachable)
	repeatsRoute := func(fault status.Condition) bool { return fault.Message == route.Message }
	if route.IsFalse() && !slices.ContainsFunc(nodeclass.Faults(class), repeatsRoute) {
		c.warn(route.Reason+": "+route.Message, routeFix(class, route.Message))
	}
	for _, condition := range class.Status.Conditions {
		if nodeclass.IsWarning(condition) {
			c.warn(condition.Reason+": "+condition.Message, c.edit)
		}
	}
	if pause := classPause(class); pause != nil {
		c.addClassPause(Failed, class, pause)
	}
}

// severityOf makes a pause for a sold-out plan only a warning, since other plans may still launch.
func severityOf(pause *status.Condition) Status {
	return failedIf(pause.Reason != string(upcloud.KindSoldOut))
}

// routeFix returns the fix for a condition's message if that is about the route to the API server, which is changed at
// UpCloud and not in the class. Otherwise it returns "".
func routeFix(class *v1alpha1.UpCloudNodeClass, message string) string {
	switch route := nodeclass.Condition(class, v1alpha1.ConditionControlPlaneReachable); {
	case !route.IsFalse() || route.Message != message:
		return ""
	case route.Reason == nodeclass.ReasonIPFilter:
		return "run `upctl kubernetes modify CLUSTER --kubernetes-api-allow-ip ADDRESS`, " +
			"with the flag repeated for each entry to keep; see docs/tasks/join/uks.md#the-ip-filter"
	default:
		return upcloud.KindTrial.Advice()
	}
}
