package check

import (
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/plans"
)

// checkSpend warns of each cap that has no room for even the cheapest server. checkPool and checkSettings report a cap
// that cannot be read.
func (c *checker) checkSpend(ctx context.Context, pools []*karpv1.NodePool) {
	const check = "spend cap"
	c.begin(check)
	cluster := spend.ClusterCap(c.Options.MaxHourlyCost)
	capped := cluster.Set || slices.ContainsFunc(pools, func(pool *karpv1.NodePool) bool { return spend.PoolCap(pool).Set })
	if !capped || !c.needs(c.hasCatalogue, "the catalogue") {
		return
	}
	budgets := &spend.Budgets{Cluster: spend.Budget{Cap: cluster, Currency: c.InstanceTypes.Currency()}}
	if c.Offline == nil {
		// A cluster without the CRDs has spent nothing yet.
		if read, err := spend.Read(ctx, c.Kube.Client, c.InstanceTypes, cluster); err == nil {
			budgets = read
		} else if !meta.IsNoMatchError(err) {
			c.callFailed(Warning, err)
			return
		}
	}
	cheapestOfAll := math.Inf(1)
	for _, pool := range pools {
		// The pool may come from a file, and have another cap than the one in the cluster.
		budget := budgets.Pools[pool.Name]
		budget.Pool = pool.Name
		budget.Cap = spend.PoolCap(pool)
		budget.Currency = budgets.Cluster.Currency
		cheapest := c.cheapestPrice(ctx, pool, c.classes[v1alpha1.ClassNameOf(pool)])
		cheapestOfAll = min(cheapestOfAll, cheapest)
		c.beginObject(manifests.KindNodePool, pool)
		c.warnAtCap(ctx, budget, cheapest)
	}
	c.begin(check)
	c.warnAtCap(ctx, budgets.Cluster, cheapestOfAll)
}

func (c *checker) warnAtCap(ctx context.Context, budget spend.Budget, cheapest float64) {
	// Money that is kept for replacements lapses within a minute if no pod waits.
	if budget.Reserved > 0 && !c.podsMayWait(ctx) {
		budget.Reserved = 0
	}
	if budget.Cap.Err == nil && !math.IsInf(cheapest, 1) && !budget.Fits(cheapest) {
		c.warn(advice.Of(&spend.CapError{Budget: budget}, ""))
	}
}

// podsMayWait reports whether any pod lacks a node, or the pods cannot be read.
func (c *checker) podsMayWait(ctx context.Context) bool {
	pods := &corev1.PodList{}
	err := c.Kube.Client.List(ctx, pods, client.MatchingFields{"spec.nodeName": "", "status.phase": string(corev1.PodPending)})
	return err != nil || len(pods.Items) > 0
}

// cheapestPrice returns the lowest hourly price that a NodePool can launch at, or infinity if it can launch nothing. It
// ignores NodeOverlays, as spend caps do.
func (c *checker) cheapestPrice(ctx context.Context, pool *karpv1.NodePool, class *v1alpha1.UpCloudNodeClass) float64 {
	cheapest := math.Inf(1)
	if !nodeclass.IsReady(class) || pool.RuntimeValidate(ctx) != nil {
		return cheapest
	}
	// checkPool reports this error.
	offerings, _ := plans.Offerings(ctx, c.Session, class, pool)
	for _, o := range offerings {
		if price, priced := c.InstanceTypes.Price(class, o.InstanceType.Name, o.Zone()); priced && o.Available {
			cheapest = min(cheapest, price)
		}
	}
	return cheapest
}
