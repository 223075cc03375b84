package nodeclass

import (
	"fmt"

	"github.com/awslabs/operatorpkg/status"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	reasonPlansUnavailable  = "PlansUnavailable"
	reasonPricesUnavailable = "PricesUnavailable"
	reasonPricesNotFound    = "PricesNotFound"
)

// catalogueProblem names the list that has never loaded, without which nothing can be launched.
func (c *Resolver) catalogueProblem() problem {
	const format = "nothing can be launched until UpCloud's %s load (%s); %s"
	if err := c.InstanceTypes.PlansState().Failure(); err != nil {
		return problem{reasonPlansUnavailable, fmt.Sprintf(format, "plans", err, readingAdvice(err, "GET /plan"))}
	}
	if err := c.InstanceTypes.PricesState().Failure(); err != nil {
		return problem{reasonPricesUnavailable, fmt.Sprintf(format, "prices", err, readingAdvice(err, "GET /price"))}
	}
	return problem{}
}

// showCatalogueProblem is for a pass whose lookups failed. It updates ValidationSucceeded only if that is True or
// already reports missing plans or prices, so that no other problem is overwritten.
func (c *Resolver) showCatalogueProblem(conditions status.ConditionSet) {
	valid := conditions.Get(v1alpha1.ConditionValidationSucceeded)
	if valid.IsTrue() || valid.Reason == reasonPlansUnavailable || valid.Reason == reasonPricesUnavailable {
		c.catalogueProblem().set(conditions, v1alpha1.ConditionValidationSucceeded)
	}
}

// CatalogueLoaded reports whether the plans and prices have loaded.
func (c *Resolver) CatalogueLoaded() bool {
	return c.InstanceTypes.PlansState().Loaded() && c.InstanceTypes.PricesState().Loaded()
}

// checkPrices takes a zone out of use if none of the class's servers has a price there.
func (r *resolution) checkPrices() {
	if !r.CatalogueLoaded() {
		return
	}
	r.inEachZone(v1alpha1.ConditionZonesReady, func(zone *v1alpha1.ZoneStatus) problem {
		if r.InstanceTypes.Priced(r.class, zone.ID) {
			return problem{}
		}
		r.InstanceTypes.PlansState().MarkStale()
		r.InstanceTypes.PricesState().MarkStale()
		return problem{reasonPricesNotFound, "UpCloud lists no price for any plan with this class's disk and addresses; " +
			"choose another zone or spec.storage.tier, or ask UpCloud why the account's price list lacks them"}
	})
}

// readingAdvice says what to do about a list that cannot be read.
func readingAdvice(err error, call string) string {
	switch kind := upcloud.KindOf(err); kind {
	case upcloud.KindForbidden:
		return "allow the UpCloud account to call " + call
	case upcloud.KindUnauthorized, upcloud.KindNoCredits:
		return kind.Advice()
	default:
		return "see status.upcloud.com if it lasts, and check that the controller can reach the API"
	}
}
