package check

import (
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/plans"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// checkPool checks a NodePool. If it does not use an UpCloudNodeClass, the only check is whether its nodeClassRef is a
// mistake.
func (c *checker) checkPool(ctx context.Context, pool *karpv1.NodePool) {
	if !v1alpha1.UsesNodeClass(pool) {
		c.addMistakes(Warning, mistakes.InClassRef(pool, c.servedKinds())...)
		return
	}
	if !pool.DeletionTimestamp.IsZero() {
		c.warn("it is being deleted with its nodes, even if it has been applied again since",
			"to keep the pool, apply it again once it has gone")
		return
	}
	className := v1alpha1.ClassNameOf(pool)
	class, exists := c.classes[className]
	c.checkPoolSpec(ctx, pool, class)
	invalid := pool.RuntimeValidate(ctx)
	switch pause := availability.ReportedPause(pool); {
	case invalid != nil:
		c.fail(invalid.Error(), c.edit)
	case !exists:
		c.fail(fmt.Sprintf("its NodeClass %q does not exist", className), "create it, or correct spec.template.spec.nodeClassRef.name")
	case pool.Spec.Replicas != nil && !c.Options.Core.FeatureGates.StaticCapacity:
		c.fail("it has spec.replicas, and such pools are ignored", "set settings.featureGates.staticCapacity=true, or remove spec.replicas")
	case pause != nil:
		c.addPause(severityOf(pause), pause)
	case !nodeclass.IsReady(class) || !c.hasCatalogue:
		c.skip("needs the catalogue and NodeClass " + className)
	default:
		c.checkLaunches(ctx, pool, class)
	}
}

// checkLaunches checks what a valid NodePool with a Ready class can launch, and how its latest launches went.
func (c *checker) checkLaunches(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) {
	offerings, err := plans.Offerings(ctx, c.Session, class, pool)
	if err != nil {
		c.callFailed(Failed, err)
		return
	}
	// Offerings has loaded the blocks. Those of a plan or a zone are not in the NodePool's condition.
	for _, block := range c.InstanceTypes.Availability.PoolBlocks(class, pool) {
		c.warn(string(block.Kind)+": "+block.Summary(), availability.Fix(block.Kind))
		c.blame(block.Scope)
	}
	c.checkOfferings(pool, offerings)
	c.possibleNodes = append(c.possibleNodes, possibleNodes(pool, offerings)...)
	if pool.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeNodeRegistrationHealthy).IsFalse() {
		c.fail("its latest servers did not launch or did not join the cluster", joinAdvice)
	}
}

// checkPoolSpec finds the mistakes in a NodePool that its CRD lets through. The class may be nil.
func (c *checker) checkPoolSpec(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) {
	var types []*corecloud.InstanceType
	if c.hasCatalogue && nodeclass.IsReady(class) {
		// checkPool reports the same error when it lists the offerings.
		types, _ = c.InstanceTypes.List(ctx, class, nil)
	}
	// A budget's bad schedule silently stops the pool's disruption, and a bad timetable its sleep. The other mistakes may be intended.
	schedules, others := lo.FilterReject(mistakes.InPool(pool, class, types), func(mistake mistakes.Mistake, _ int) bool {
		return mistake.Reason == mistakes.InvalidSchedule || mistake.Reason == mistakes.InvalidTimetable
	})
	c.addMistakes(Failed, schedules...)
	c.addMistakes(Warning, others...)
	if err := spend.PoolCap(pool).Err; err != nil {
		c.addError(err, c.edit)
	}
}

// checkOfferings checks that a NodePool has something to launch. It always adds exactly one finding.
func (c *checker) checkOfferings(pool *karpv1.NodePool, offerings []plans.Offering) {
	sold := lo.Filter(offerings, func(o plans.Offering, _ int) bool { return o.Obstacle == "" || o.OverLimit })
	open := lo.Filter(sold, func(o plans.Offering, _ int) bool { return o.Obstacle == "" })
	types := lo.UniqMap(sold, func(o plans.Offering, _ int) *corecloud.InstanceType { return o.InstanceType })
	_, _, tooFew := corecloud.InstanceTypes(types).SatisfiesMinValues(corescheduling.NewNodeClaimTemplate(pool).Requirements)
	switch {
	case len(offerings) == 0:
		c.fail("its requirements match no plan in the zones of its NodeClass",
			"loosen spec.template.spec.requirements; `controller plans --nodeclass "+v1alpha1.ClassNameOf(pool)+"` lists what there is")
	case len(sold) == 0:
		c.failUnavailable(pool, offerings)
	case tooFew != nil:
		c.add(failedIf(c.Options.Core.MinValuesPolicy == "Strict"), tooFew.Error(), "lower minValues, or allow more plans")
	case len(open) == 0:
		c.warn("it is full, as for even the cheapest plan "+sold[0].Obstacle, "raise spec.limits if more nodes are wanted")
	default:
		c.pass("%s available, the cheapest %s in %s", advice.Count(len(open), "offering"), open[0].InstanceType.Name, open[0].Zone())
	}
}

// failUnavailable reports a NodePool that has no available offering. It explains the cheapest one that only a quota, a block
// or the stock rules out, or else the cheapest of all.
func (c *checker) failUnavailable(pool *karpv1.NodePool, offerings []plans.Offering) {
	fail := func(o *plans.Offering, reason, fix string) {
		c.fail(fmt.Sprintf("none of its offerings is available; for %s, %s", o.InstanceType.Name, reason), fix)
	}
	allowMore := "allow more plans or zones; `controller plans --nodepool " + pool.Name + "` gives each reason"
	for _, o := range lo.ToSlicePtr(offerings) {
		obstacle := lo.FromPtr(c.InstanceTypes.Obstacle(o.Class, pool, &o.Shape))
		resource, exceeded := c.InstanceTypes.Availability.ExceededQuota(o.Shape.Node)
		switch {
		case obstacle.IsQuota() && exceeded:
			fail(o, "the account's quota has no room for its "+resource.Noun(), upcloud.KindQuota.Advice())
			c.blame(resource)
		case obstacle.Reason == availability.Blocked:
			fail(o, string(obstacle.Block.Kind)+": "+obstacle.Block.Summary(), availability.Fix(obstacle.Block.Kind))
			c.blame(obstacle.Block.Scope)
		case obstacle.Reason == availability.OutOfStock:
			fail(o, obstacle.Message, allowMore)
			c.blame([2]string{o.InstanceType.Name, o.Zone()})
		default:
			continue
		}
		return
	}
	fail(&offerings[0], offerings[0].Obstacle, allowMore)
}

// servedKinds returns the cluster's REST mapper, or nil if there is no cluster.
func (c *checker) servedKinds() meta.RESTMapper {
	if c.Offline != nil {
		return nil
	}
	return c.Kube.Client.RESTMapper()
}
