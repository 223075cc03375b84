// Package spend keeps the hourly cost of each NodePool, and of the cluster, within its spend cap.
package spend

import (
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

// Variable is the setting that holds the cluster's cap.
const Variable = "MAX_HOURLY_COST"

// Cap limits an hourly rate. The zero value is no cap.
type Cap struct {
	// Set is true for a cap of 0 too, and for one that cannot be read.
	Set bool
	// Hourly is in the account's currency.
	Hourly float64
	// Err is an *advice.Error if the value cannot be read. Such a cap allows no growth.
	Err error
}

// ClusterCap reads the cluster's setting, where "" is no cap.
func ClusterCap(text string) Cap {
	if text == "" {
		return Cap{}
	}
	return parse(Variable+" (settings.maxHourlyCost)", text)
}

// PoolCap reads a NodePool's annotation. An empty one cannot be read, as it is more likely a slip than a wish for no cap.
func PoolCap(pool *karpv1.NodePool) Cap {
	text, set := pool.Annotations[v1alpha1.AnnotationMaxHourlyCost]
	if !set {
		return Cap{}
	}
	return parse("the annotation "+v1alpha1.AnnotationMaxHourlyCost+" of NodePool "+pool.Name, text)
}

func parse(field, text string) Cap {
	hourly, ok := pricing.ParseAmount(text)
	if !ok {
		return Cap{Set: true, Err: &advice.Error{
			Cause: fmt.Sprintf("%s is %.40q, which cannot be read as an amount", field, text),
			Fix:   `write the most to spend in an hour with only digits and a decimal point, such as "0.50"`,
		}}
	}
	return Cap{Set: true, Hourly: hourly}
}
