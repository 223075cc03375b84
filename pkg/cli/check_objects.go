package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/firewall"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// joinTime is over twice the longest known time from a server's creation until its user data runs.
	joinTime   = 5 * time.Minute
	deleteTime = 15 * time.Minute

	joinAdvice = "read the cloud-init log on the server's console, compare it with `controller render`, and check that the server can reach the API server"
)

func (c *checker) checkClassesAndPools(ctx context.Context) {
	const check = "NodeClasses and NodePools"
	if !c.needs(check, c.crds, "the CRDs") {
		return
	}
	classes, pools := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}
	if err := cmp.Or(c.kube.Client.List(ctx, classes), c.kube.Client.List(ctx, pools)); err != nil {
		c.unanswered(check, err)
		return
	}
	checked := map[string]*v1alpha1.UpCloudNodeClass{}
	for i := range classes.Items {
		checked[classes.Items[i].Name] = c.checkClass(ctx, &classes.Items[i])
	}
	ours := lo.Filter(lo.ToSlicePtr(pools.Items), func(pool *karpv1.NodePool, _ int) bool {
		return v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
	})
	if len(ours) == 0 {
		c.add("NodePools", warned, "no NodePool uses an "+v1alpha1.Kind+", so nothing is launched",
			fmt.Sprintf("apply a NodePool whose nodeClassRef has the group %s and the kind %s", v1alpha1.Group, v1alpha1.Kind))
	}
	for i := range pools.Items {
		c.checkPool(ctx, &pools.Items[i], checked)
	}
	c.checkSpend(ctx, ours, checked)
	c.checkLoadBalancers(ctx)
	c.checkStorageDriver(ctx, ours)
}

// checkClass returns the class for checkPool: resolved and Ready if it can be used, and otherwise with no conditions.
func (c *checker) checkClass(ctx context.Context, stored *v1alpha1.UpCloudNodeClass) *v1alpha1.UpCloudNodeClass {
	if usable := c.usableClass(ctx, stored); usable != nil {
		return usable
	}
	unusable := stored.DeepCopy()
	unusable.Status.Conditions = nil
	return unusable
}

func isReady(class *v1alpha1.UpCloudNodeClass) bool {
	return class != nil && class.StatusConditions(status.WithObservedOnly()).Root().IsTrue()
}

// usableClass checks a NodeClass, and returns it resolved, or nil if it cannot be used. It looks at both the stored
// status, which reflects the controller's permissions and refused launches, and a freshly resolved one, which reflects
// the account's current state.
func (c *checker) usableClass(ctx context.Context, stored *v1alpha1.UpCloudNodeClass) *v1alpha1.UpCloudNodeClass {
	check := "NodeClass " + stored.Name
	c.addMistakes(check, warned, mistakes.OnClass(stored))
	if c.addMistakes(check, failed, mistakes.InClass(stored)) {
		return nil
	}
	trusted := judged(stored) && (c.leader || c.opts.Core.DisableLeaderElection)
	if trusted && c.addFaults(check, failed, stored) {
		return nil
	}
	if !c.needs(check, c.account && c.opts.ClusterZone != "", "working credentials and CLUSTER_ZONE") {
		return nil
	}
	// Outside the controller's pod, a fault that the controller did not find may come from the caller's permissions.
	severity := lo.Ternary(trusted && !inControllerPod(), warned, failed)
	class, err := c.resolve(ctx, stored)
	if err != nil {
		c.unanswered(check, err)
		c.findings[len(c.findings)-1].Status = severity
		return nil
	}
	if c.addFaults(check, severity, class) {
		return nil
	}
	c.pass(check, "ready in %s, with %s", class.Status.UsableZones, class.Status.StorageTemplate.Title)
	c.addRemarks(check, class, lo.Ternary(trusted, stored, class))
	return class
}

func (c *checker) addFaults(check string, severity outcome, class *v1alpha1.UpCloudNodeClass) bool {
	found := faults(class)
	for _, fault := range found {
		// A pause that stops the whole class shows in both conditions.
		if pause := class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy); pause.IsFalse() && pause.Reason == fault.Reason {
			c.addPause(check, severity, &fault)
		} else {
			c.add(check, severity, fault.Reason+": "+fault.Message, cmp.Or(routeFix(class, fault.Message), "kubectl edit upcloudnodeclass "+class.Name))
		}
	}
	return len(found) > 0
}

// addRemarks reports the problems of a NodeClass that is nevertheless Ready. fresh was resolved just now, and
// controllers has the status that the controller stored, if that is current.
func (c *checker) addRemarks(check string, fresh, controllers *v1alpha1.UpCloudNodeClass) {
	edit := "kubectl edit upcloudnodeclass " + fresh.Name
	for _, zone := range fresh.Status.Zones {
		if zone.Message != "" {
			c.add(check, warned, "no offerings in "+zone.ID+": "+zone.Message, edit)
		}
	}
	if fresh.Spec.Bootstrap == nil && fresh.Spec.UserData == "" && fresh.Spec.UserDataSecretRef == nil {
		c.add(check, warned, "it has neither bootstrap nor user data, so only the template itself can make a server join", "set spec.bootstrap")
	}
	conditions := fresh.StatusConditions(status.WithObservedOnly())
	for _, name := range []string{v1alpha1.ConditionCloudControllerCompatible, v1alpha1.ConditionPublicInterfaceFiltered} {
		if warning := conditions.Get(name); warning.IsFalse() {
			c.add(check, warned, warning.Message, edit)
		}
	}
	c.warnOfRoute(check, fresh)
	c.addWarnings(check, fresh)
	if spent := conditions.Get(v1alpha1.ConditionLaunchesHealthy); spent.IsFalse() {
		c.addPause(check, failed, spent)
	} else if refused := controllers.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy); refused.IsFalse() {
		c.addPause(check, severityOf(refused), refused)
	}
}

// severityOf makes a pause for a sold-out plan only a warning, since other plans may still launch.
func severityOf(pause *status.Condition) outcome {
	return lo.Ternary(pause.Reason == string(upcloud.KindSoldOut), warned, failed)
}

// checkPool checks a NodePool. If it does not use an UpCloudNodeClass, the only check is whether its nodeClassRef is a
// mistake.
func (c *checker) checkPool(ctx context.Context, pool *karpv1.NodePool, classes map[string]*v1alpha1.UpCloudNodeClass) {
	check, edit := "NodePool "+pool.Name, "kubectl edit nodepool "+pool.Name
	if !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
		c.addMistakes(check, warned, mistakes.InClassRef(pool, c.servedKinds()))
		return
	}
	if !pool.DeletionTimestamp.IsZero() {
		c.add(check, warned, "it is being deleted with its nodes, even if it has been applied again since", "to keep the pool, apply it again once it has gone")
		return
	}
	class, exists := classes[classOf(pool)]
	c.addPoolMistakes(check, mistakes.InPool(pool, class, c.plansOf(ctx, class)))
	if err := spend.PoolCap(pool).Err; err != nil {
		c.addError(check, err, edit)
	}
	if err := pool.RuntimeValidate(ctx); err != nil {
		c.add(check, failed, err.Error(), edit)
		return
	}
	if !exists {
		c.add(check, failed, fmt.Sprintf("its NodeClass %q does not exist", classOf(pool)), "create it, or correct spec.template.spec.nodeClassRef.name")
		return
	}
	if pool.Spec.Replicas != nil && !c.opts.Core.FeatureGates.StaticCapacity {
		c.add(check, failed, "it has spec.replicas, and such pools are ignored", "set settings.featureGates.staticCapacity=true, or remove spec.replicas")
		return
	}
	if pause := why.PauseOf(pool); pause != nil {
		c.addPause(check, severityOf(pause), pause)
		return
	}
	if !c.needs(check, isReady(class) && c.catalogue, "the catalogue and NodeClass "+classOf(pool)) {
		return
	}
	offerings, err := c.offerings(ctx, class, pool)
	if err != nil {
		c.unanswered(check, err)
		return
	}
	c.checkChoice(check, pool, offerings)
	c.possibleNodes = append(c.possibleNodes, possibleNodes(pool, offerings)...)
	if pool.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeNodeRegistrationHealthy).IsFalse() {
		c.add(check, failed, "its latest servers did not launch or did not join the cluster", joinAdvice)
	}
}

func (c *checker) checkChoice(check string, pool *karpv1.NodePool, offerings []offering) {
	listThem := "`controller plans --nodepool " + pool.Name + "`"
	sold := lo.Filter(offerings, func(o offering, _ int) bool { return o.Available })
	open := lo.Filter(sold, func(o offering, _ int) bool { return o.obstacle == "" })
	types := corecloud.InstanceTypes(lo.Uniq(lo.Map(sold, func(o offering, _ int) *corecloud.InstanceType { return o.instanceType })))
	_, _, tooFew := types.SatisfiesMinValues(corescheduling.NewNodeClaimTemplate(pool).Requirements)
	switch {
	case len(offerings) == 0:
		c.add(check, failed, "its requirements match no plan in the zones of its NodeClass",
			"loosen spec.template.spec.requirements; `controller plans --nodeclass "+classOf(pool)+"` lists what there is")
	case len(sold) == 0:
		c.add(check, failed, fmt.Sprintf("none of its offerings is available; for %s, %s", offerings[0].instanceType.Name, offerings[0].obstacle),
			"allow more plans or zones; "+listThem+" gives each reason")
	case tooFew != nil:
		c.add(check, lo.Ternary(c.opts.Core.MinValuesPolicy == "Strict", failed, warned), tooFew.Error(), "lower minValues, or allow more plans")
	case len(open) == 0:
		c.add(check, warned, "it is full, as for even the cheapest plan "+sold[0].obstacle, "raise spec.limits if more nodes are wanted")
	default:
		c.pass(check, "%s available, the cheapest %s in %s", count(len(open), "offering"), open[0].instanceType.Name, open[0].Zone())
	}
}

// checkClaims reports stuck NodeClaims, grouped by problem, since a hundred of them may have the same one.
func (c *checker) checkClaims(ctx context.Context) {
	const check = "NodeClaims"
	if !c.needs(check, c.crds, "the CRDs") {
		return
	}
	list := &karpv1.NodeClaimList{}
	if err := c.kube.Client.List(ctx, list); err != nil {
		c.unanswered(check, err)
		return
	}
	claims := lo.Filter(list.Items, func(claim karpv1.NodeClaim, _ int) bool { return v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) })
	troubled := lo.Filter(claims, func(claim karpv1.NodeClaim, _ int) bool { return troubleOf(&claim) != finding{} })
	for _, group := range lo.PartitionBy(troubled, func(claim karpv1.NodeClaim) finding { return troubleOf(&claim) }) {
		trouble := troubleOf(&group[0])
		c.add(check, trouble.Status, some(lo.Map(group, func(claim karpv1.NodeClaim, _ int) string { return claim.Name }))+": "+trouble.Message, trouble.Fix)
	}
	if len(troubled) == 0 {
		c.pass(check, "%d, of which none is stuck", len(claims))
	}
}

// awaitsFirewall reports whether registration waits for the firewall hook. Karpenter core lists the pending hooks in
// the condition's message.
func awaitsFirewall(registered *status.Condition) bool {
	return registered.IsUnknown() && strings.Contains(lo.FromPtr(registered).Message, new(firewall.Controller).Name())
}

func troubleOf(claim *karpv1.NodeClaim) finding {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	launched := lo.FromPtr(conditions.Get(karpv1.ConditionTypeLaunched))
	overdue := time.Since(lo.Latest(claim.CreationTimestamp.Time, launched.LastTransitionTime.Time, v1alpha1.FirewallSettles(claim))) > joinTime
	const describe = "see the events in `kubectl describe nodeclaim`"
	switch parked := claim.Annotations[v1alpha1.AnnotationInterruptionHeld]; {
	case !claim.DeletionTimestamp.IsZero() && time.Since(claim.DeletionTimestamp.Time) > deleteTime:
		return finding{Status: warned, Message: "still being deleted, and still billed", Fix: describe + "; a PodDisruptionBudget may hold the drain"}
	case !claim.DeletionTimestamp.IsZero():
		return finding{}
	case parked != "":
		return finding{Status: failed, Message: "the server is not running, and is kept because " + parked, Fix: "start the server, or delete the NodeClaim to replace it"}
	case lo.HasKey(claim.Annotations, v1alpha1.AnnotationQuarantined):
		return finding{Status: failed, Message: "the Node is gone, and the server is kept because many lost theirs at once", Fix: "restart its kubelet, or delete the NodeClaim"}
	case !launched.IsTrue() && (overdue || (launched.Reason != "" && !strings.HasPrefix(launched.Reason, "Awaiting"))):
		return finding{Status: failed, Message: "not launched: " + cmp.Or(launched.Message, "no controller has acted on it"), Fix: describe}
	case overdue && awaitsFirewall(conditions.Get(karpv1.ConditionTypeRegistered)):
		return finding{Status: failed, Message: "the Node has joined, but its firewall rules are not set", Fix: describe}
	case overdue && !conditions.Get(karpv1.ConditionTypeRegistered).IsTrue():
		return finding{Status: failed, Message: "the server has not joined the cluster", Fix: joinAdvice}
	case overdue && !conditions.Get(karpv1.ConditionTypeInitialized).IsTrue() && !conditions.Get(karpv1.ConditionTypeRebooting).IsTrue():
		return finding{
			Status: failed, Message: "the Node is not ready for pods: " + lo.FromPtr(conditions.Get(karpv1.ConditionTypeInitialized)).Message,
			Fix: "see `kubectl describe node`; the CNI, the cloud controller manager or a device plugin has not finished with it",
		}
	default:
		return finding{}
	}
}
