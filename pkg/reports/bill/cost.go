package bill

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

// Cost is a rate, and what a whole month at that rate comes to.
type Cost struct {
	Hourly  float64 `json:"hourlyCost"`
	Monthly float64 `json:"monthlyCost"`
}

func (c Cost) Plus(other Cost) Cost {
	return Cost{Hourly: c.Hourly + other.Hourly, Monthly: c.Monthly + other.Monthly}
}

func (c Cost) Minus(other Cost) Cost { return c.Plus(other.Times(-1)) }

func Sum[T any](items []T, costOf func(T) Cost) (sum Cost) {
	for _, item := range items {
		sum = sum.Plus(costOf(item))
	}
	return sum
}

// Rounded rounds to the decimals that UpCloud's prices have.
func (c Cost) Rounded() Cost {
	return Cost{Hourly: RoundHourly(c.Hourly), Monthly: RoundMonthly(c.Monthly)}
}

// ShareOf compares hourly rates, to four decimals. It is 0 if the whole costs nothing.
func (c Cost) ShareOf(whole Cost) float64 {
	if whole.Hourly <= 0 {
		return 0
	}
	return math.Round(c.Hourly/whole.Hourly*1e4) / 1e4
}

func (c Cost) Times(factor float64) Cost {
	return Cost{Hourly: c.Hourly * factor, Monthly: c.Monthly * factor}
}

// During returns the cost of a server that runs only while a timetable has its NodePool awake.
func (c Cost) During(hours timetable.Timetable) Cost {
	return Cost{Hourly: c.Hourly, Monthly: hours.Monthly(pricing.Price(c))}
}

// RoundHourly keeps the six decimals that UpCloud's hourly prices have.
func RoundHourly(price float64) float64 { return math.Round(price*1e6) / 1e6 }

// RoundMonthly rounds to cents.
func RoundMonthly(price float64) float64 { return math.Round(price*100) / 100 }

// currency returns the account's currency. Without the account's prices, it returns the one that most NodeClaims
// recorded.
func (s Source) currency(claims []*karpv1.NodeClaim) string {
	listed := s.InstanceTypes.Currency()
	if listed != "" && !s.ListPrices {
		return listed
	}
	counts := lo.CountValuesBy(claims, instancetype.RecordedCurrency)
	delete(counts, "")
	return cmp.Or(lo.MaxBy(slices.Sorted(maps.Keys(counts)), func(a, b string) bool { return counts[a] > counts[b] }), listed)
}

// CostOf returns what one launched NodeClaim costs now, and the currency. The cost is zero if it is unknown. The class
// may be nil.
func (s Source) CostOf(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass) (Cost, string) {
	currency := s.currency([]*karpv1.NodeClaim{claim})
	billed, _ := s.costs(claim, class, currency)
	return billed.Rounded(), currency
}

// costs returns a server's cost in the bill's currency, and in that of the price list. Either is zero if unknown.
func (s Source) costs(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass, currency string) (billed, listed Cost) {
	prices := s.InstanceTypes.ClaimPrices(claim, class)
	recordedIn := func(currency string) Cost {
		if cmp.Or(instancetype.RecordedCurrency(claim), currency) != currency {
			return Cost{}
		}
		return Cost(prices.Recorded)
	}
	listed = cmp.Or(Cost(prices.Listed), recordedIn(s.InstanceTypes.Currency()))
	switch {
	case currency != s.InstanceTypes.Currency():
		return recordedIn(currency), listed
	case s.ListPrices:
		return cmp.Or(recordedIn(currency), listed), listed
	default:
		return listed, listed
	}
}
