package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// NodePoolAnswer says whether a NodePool can grow, and what keeps it from shrinking.
type NodePoolAnswer struct {
	// PoolAnswer is for the smallest pod that tolerates its taints.
	PoolAnswer
	Nodes      int     `json:"nodes"`
	HourlyCost float64 `json:"hourlyCost"`
	Currency   string  `json:"currency"`
	// Waiting has the pods that seem to belong in it.
	Waiting []Waiting `json:"waiting"`
	Roll    *Roll     `json:"roll,omitempty"`
	// Stays has its settings that keep nodes from going.
	Stays []Reason `json:"stays"`
}

// Roll is how far a NodePool has got with replacing its drifted nodes.
type Roll struct {
	NodePool string `json:"nodePool"`
	// Current counts the running nodes that have not drifted, and Starting those that do not run yet. Leaving is a part of Drifted.
	Current  int    `json:"current"`
	Starting int    `json:"starting"`
	Drifted  int    `json:"drifted"`
	Leaving  int    `json:"leaving"`
	Cause    string `json:"cause"`
}

func (r Roll) Progress() string {
	return fmt.Sprintf("%d up to date, %d starting, %d leaving, %d still to go", r.Current, r.Starting, r.Leaving, r.Drifted-r.Leaving)
}

// Rolls has an entry for each NodePool with a drifted node.
func Rolls(nodes []bill.Node) []Roll {
	byPool := map[string]Roll{}
	for _, node := range nodes {
		roll := byPool[node.Pool]
		roll.NodePool, roll.Cause = node.Pool, max(roll.Cause, node.Drift)
		switch {
		case node.Drift != "":
			roll.Drifted++
			roll.Leaving += lo.Count([]bool{node.Leaving}, true)
		case node.State == bill.Booting:
			roll.Starting++
		case !node.Leaving:
			roll.Current++
		}
		byPool[node.Pool] = roll
	}
	return lo.FilterMap(slices.Sorted(maps.Keys(byPool)), func(name string, _ int) (Roll, bool) {
		return byPool[name], byPool[name].Drifted > 0
	})
}

// NodePool explains a NodePool by its name.
func (c Config) NodePool(ctx context.Context, name string) (*NodePoolAnswer, error) {
	e, err := c.newExplainer(ctx)
	if err != nil {
		return nil, err
	}
	pool, found := lo.Find(e.pools, func(pool *karpv1.NodePool) bool { return pool.Name == name })
	if !found {
		nearest := advice.Nearest(name, lo.Map(e.pools, func(pool *karpv1.NodePool, _ int) string { return pool.Name }))
		return nil, &advice.Error{
			Cause: fmt.Sprintf("the cluster has no NodePool %q", name),
			Fix:   cmp.Or(prefixed("try ", nearest), "see `kubectl get nodepools`"),
		}
	}
	b, err := bill.Read(ctx, bill.Source{Kube: c.World.Objects, InstanceTypes: c.World.InstanceTypes, ListPrices: c.Client == nil})
	if err != nil {
		return nil, err
	}
	own, _ := lo.Find(b.Pools, func(each bill.Pool) bool { return each.Name == name })
	a := &NodePoolAnswer{Nodes: own.Nodes, HourlyCost: own.Hourly, Currency: b.Currency}
	if roll, rolls := lo.Find(Rolls(b.Nodes), func(roll Roll) bool { return roll.NodePool == name }); rolls {
		a.Roll = &roll
	}
	snapshot, err := c.World.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "any", Namespace: metav1.NamespaceDefault, UID: "any"},
		Spec:       corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}},
	}
	if a.PoolAnswer, err = e.askPool(ctx, snapshot, pool, probe, ""); err != nil {
		return nil, err
	}
	pods, err := memclient.All[corev1.Pod](ctx, c.World.Objects)
	if err != nil {
		return nil, err
	}
	if a.Waiting, err = e.waiting(ctx, lo.Filter(pods,
		func(pod *corev1.Pod, _ int) bool { return Waits(pod) && meantFor(pod, pool) })); err != nil {
		return nil, err
	}
	a.Stays, err = e.keepsNodes(ctx, pool, a.Roll != nil)
	return a, err
}

// keepsNodes returns the settings of a NodePool that keep any of its nodes from going.
func (e *explainer) keepsNodes(ctx context.Context, pool *karpv1.NodePool, drifted bool) ([]Reason, error) {
	reasons := []Reason{}
	nodes, _ := disruption.NodePoolStats(e.World.Cluster, karpv1.DisruptionReasonEmpty)
	if nodes[pool.Name] == 0 || !v1alpha1.UsesNodeClass(pool) {
		return reasons, nil
	}
	s, w := &nodeExplainer{explainer: e, pool: pool}, e.World
	var causes []karpv1.DisruptionReason
	if drifted {
		causes = append(causes, karpv1.DisruptionReasonDrifted)
	}
	for _, cause := range append(causes, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized) {
		budgets, err := disruption.BuildDisruptionBudgetMapping(ctx, w.Cluster, w.Clock, w.Kube, w.Cloud, dryrun.NoEvents{}, cause)
		if err != nil {
			return nil, err
		}
		if never, found := s.policy(cause); found {
			reasons = append(reasons, never)
		} else if budgets[pool.Name] == 0 {
			reasons = append(reasons, s.exhaustedBudget(cause))
		}
	}
	return lo.UniqBy(reasons, func(reason Reason) string { return reason.Fix }), nil
}
