package spend

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// creditLifetime is how long after a server has gone its pods may still get a replacement. A static pool has no limit.
const creditLifetime = time.Hour

// Read works the budgets out from the cluster's objects, and changes nothing. It does not know of launches under way.
func Read(ctx context.Context, kube client.Reader, instanceTypes *instancetype.Provider, clusterCap Cap) (*Budgets, error) {
	l := NewLedger(Config{Kube: kube, InstanceTypes: instanceTypes, Clock: clock.RealClock{}, ClusterCap: clusterCap})
	pools, err := l.listPools(ctx)
	if err != nil {
		return nil, err
	}
	r, err := l.readAll(ctx, pools, "")
	if err != nil {
		return nil, err
	}
	return r.Budgets, nil
}

// reading is the budgets with the objects behind them, which are the cache's own and must not be changed.
type reading struct {
	*Budgets
	pools   map[string]*karpv1.NodePool
	classes map[string]*v1alpha1.UpCloudNodeClass
	claims  map[string]*karpv1.NodeClaim
}

func (l *Ledger) listPools(ctx context.Context) (*reading, error) {
	pools := &karpv1.NodePoolList{}
	if err := l.config.Kube.List(ctx, pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodePools, %w", err)
	}
	currency := l.config.InstanceTypes.Currency()
	r := &reading{
		Budgets: &Budgets{Cluster: Budget{Cap: l.config.ClusterCap, Currency: currency}, Pools: map[string]Budget{}, credits: map[string]credit{}},
		pools:   map[string]*karpv1.NodePool{},
	}
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		if v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
			r.pools[pool.Name], r.Pools[pool.Name] = pool, Budget{Pool: pool.Name, Cap: PoolCap(pool), Currency: currency}
		}
	}
	return r, nil
}

// read works out the budgets, leaving out the hold of the NodeClaim whose UID is except. If no cap is set anywhere, it
// skips adding up the rates. l.mu must be held.
func (l *Ledger) read(ctx context.Context, except types.UID) (*reading, error) {
	r, err := l.listPools(ctx)
	if err != nil {
		return nil, err
	}
	if !r.Capped() {
		clear(l.credits)
		return r, nil
	}
	return l.readAll(ctx, r, except)
}

func (l *Ledger) readAll(ctx context.Context, r *reading, except types.UID) (*reading, error) {
	classes, claims := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	for _, list := range []client.ObjectList{classes, claims} {
		if err := l.config.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	r.classes = lo.KeyBy(lo.ToSlicePtr(classes.Items), func(class *v1alpha1.UpCloudNodeClass) string { return class.Name })
	r.claims = lo.FilterSliceToMap(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim) (string, *karpv1.NodeClaim, bool) {
		return claim.Name, claim, v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef)
	})
	l.restore(r)
	if err := l.addClaims(ctx, r); err != nil {
		return nil, err
	}
	l.addCredits(r)
	l.addHolds(r, except)
	l.addUnclaimed(r)
	return r, nil
}

// restore loads the credits that an earlier leader stored on the NodePools. Each NodePool is read only once, because
// after that the credits in memory are newer than its annotation.
func (l *Ledger) restore(r *reading) {
	for name, pool := range r.pools {
		if l.restored.Has(pool.UID) {
			continue
		}
		l.restored.Insert(pool.UID)
		var stored map[string]credit
		if json.Unmarshal([]byte(pool.Annotations[AnnotationPredecessors]), &stored) != nil {
			continue
		}
		for claim, c := range stored {
			c.pool = name
			l.credits[claim] = &c
		}
	}
}

// addClaims counts the launched NodeClaims, and opens a credit for each that has been deleted.
func (l *Ledger) addClaims(ctx context.Context, r *reading) error {
	for name, claim := range r.claims {
		if claim.Status.ProviderID == "" {
			continue
		}
		delete(l.holds, claim.UID)
		pool := claim.Labels[karpv1.NodePoolLabelKey]
		price := PricesOf(l.config.InstanceTypes, claim, r.classes[claim.Spec.NodeClassRef.Name]).Current().Hourly
		r.add(pool, price, 0)
		if claim.DeletionTimestamp.IsZero() {
			marked := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDisruptionReason).IsTrue()
			r.credits[name] = credit{Price: price, pool: pool, node: claim.Status.NodeName, stage: lo.Ternary(marked, disrupted, running)}
			delete(l.credits, name)
			continue
		}
		if l.credits[name] == nil {
			c, err := creditOf(ctx, l.config.Kube, claim, r.pools[pool])
			if err != nil {
				return err
			}
			// A replacement that is deleted while its predecessor still runs gets no credit: the predecessor keeps its
			// own.
			c.void = c.void || slices.ContainsFunc(drawsOf(claim).names(), func(name string) bool { return r.claims[name] != nil && v1alpha1.IsLive(r.claims[name]) })
			l.credits[name] = c
		}
		c := l.credits[name]
		c.Price, c.pool, c.node = price, pool, claim.Status.NodeName
	}
	return nil
}

// addCredits brings the credits up to date with what the running NodeClaims have drawn.
func (l *Ledger) addCredits(r *reading) {
	now, live := l.config.Clock.Now(), map[string]int64{}
	r.replaced = map[string]bool{}
	for name, claim := range r.claims {
		if !v1alpha1.IsLive(claim) {
			continue
		}
		live[claim.Labels[karpv1.NodePoolLabelKey]]++
		draws := drawsOf(claim)
		r.draw(name, draws)
		l.draw(name, draws)
		for predecessor := range draws {
			r.replaced[predecessor] = lo.ValueOr(r.replaced, predecessor, true) && now.Sub(claim.CreationTimestamp.Time) < creditLifetime &&
				claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeInitialized)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.credits)) {
		c, pool := l.credits[name], r.pools[l.credits[name].pool]
		c.void = c.void || (isStatic(pool) && live[c.pool] >= *pool.Spec.Replicas)
		if c.stage = deleting; r.claims[name] == nil || r.claims[name].Status.ProviderID == "" {
			c.stage, c.goneAt = gone, lo.CoalesceOrEmpty(c.goneAt, now)
			if c.left() == 0 || (!isStatic(pool) && now.Sub(c.goneAt) > creditLifetime) {
				delete(l.credits, name)
				continue
			}
			r.add(c.pool, 0, c.left())
		}
		if r.credits[name] = *c; c.open() {
			r.open = append(r.open, name)
		}
	}
}

// addHolds counts the launches that no NodeClaim shows yet.
func (l *Ledger) addHolds(r *reading, except types.UID) {
	for uid, h := range l.holds {
		if !h.until.IsZero() && l.config.Clock.Now().After(h.until) && (r.claims[h.claim] == nil || !h.launched) {
			delete(l.holds, uid)
		} else if uid != except {
			r.add(h.pool, h.price, 0)
			r.draw(h.claim, h.draws)
		}
	}
}

// addUnclaimed counts the servers that have no NodeClaim: orphans, and those that an earlier leader did not record.
func (l *Ledger) addUnclaimed(r *reading) {
	if l.config.Servers == nil {
		return
	}
	claimed := lo.Keyify(lo.MapToSlice(r.claims, func(_ string, claim *karpv1.NodeClaim) string { return claim.Status.ProviderID }))
	for _, server := range l.config.Servers() {
		if lo.HasKey(claimed, upcloud.ProviderID(server.UUID)) || lo.HasKey(l.holds, types.UID(server.Labels[v1alpha1.ServerLabelNodeClaimUID])) {
			continue
		}
		class := lo.ValueOr(r.classes, server.Labels[v1alpha1.ServerLabelNodeClass], &v1alpha1.UpCloudNodeClass{})
		price, _ := l.config.InstanceTypes.Price(class, server.Plan, server.Zone)
		r.add(server.Labels[v1alpha1.ServerLabelNodePool], price, 0)
	}
}
