package spend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// allowanceLifetime is how long after a server has gone its pods may still get a replacement. A static pool has no limit.
const allowanceLifetime = time.Hour

// Read works the budgets out from the cluster's objects, and changes nothing. It does not know of launches under way.
func Read(ctx context.Context, kube client.Reader, instanceTypes *instancetype.Provider, clusterCap Cap) (*Budgets, error) {
	l := NewLedger(Config{Kube: kube, InstanceTypes: instanceTypes, Clock: clock.RealClock{}, ClusterCap: clusterCap})
	s, err := l.readCaps(ctx)
	if err != nil {
		return nil, err
	}
	return s.Budgets, l.addRates(ctx, s, "")
}

// snapshot is the budgets with the objects behind them, which are the cache's own and must not be changed.
type snapshot struct {
	*Budgets
	pools   map[string]*karpv1.NodePool
	classes map[string]*v1alpha1.UpCloudNodeClass
	claims  map[string]*karpv1.NodeClaim
}

// read works out the budgets, leaving out the launch of the NodeClaim whose UID is except. If no cap is set anywhere, it
// skips adding up the rates. l.mu must be held.
func (l *Ledger) read(ctx context.Context, except types.UID) (*snapshot, error) {
	s, err := l.readCaps(ctx)
	if err != nil {
		return nil, err
	}
	if !s.Capped() {
		clear(l.deleted)
		return s, nil
	}
	return s, l.addRates(ctx, s, except)
}

// readCaps returns budgets that have their caps, with nothing counted against them yet.
func (l *Ledger) readCaps(ctx context.Context) (*snapshot, error) {
	pools := &karpv1.NodePoolList{}
	if err := l.config.Kube.List(ctx, pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodePools, %w", err)
	}
	currency := l.config.InstanceTypes.Currency()
	s := &snapshot{
		Budgets: &Budgets{
			Cluster:      Budget{Cap: l.config.ClusterCap, Currency: currency},
			Pools:        map[string]Budget{},
			predecessors: map[string]predecessor{},
			replaced:     map[string]bool{},
		},
		pools:  map[string]*karpv1.NodePool{},
		claims: map[string]*karpv1.NodeClaim{},
	}
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		if v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
			s.pools[pool.Name] = pool
			s.Pools[pool.Name] = Budget{Pool: pool.Name, Cap: PoolCap(pool), Currency: currency}
		}
	}
	return s, nil
}

func (l *Ledger) addRates(ctx context.Context, s *snapshot, except types.UID) error {
	classes, claims := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	for _, list := range []client.ObjectList{classes, claims} {
		if err := l.config.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing %T, %w", list, err)
		}
	}
	s.classes = lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.UpCloudNodeClass).GetName)
	for _, claim := range lo.ToSlicePtr(claims.Items) {
		if v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) {
			s.claims[claim.Name] = claim
		}
	}
	l.restore(s.pools)
	if err := l.addClaims(ctx, s); err != nil {
		return err
	}
	l.addReplacements(s)
	l.addDeleted(s)
	l.addLaunches(s, except)
	l.addUnclaimed(s)
	return nil
}

// addClaims counts the launched NodeClaims, and starts to track each that has been deleted.
func (l *Ledger) addClaims(ctx context.Context, s *snapshot) error {
	for name, claim := range s.claims {
		if claim.Status.ProviderID == "" {
			continue
		}
		delete(l.launches, claim.UID)
		pool := claim.Labels[karpv1.NodePoolLabelKey]
		price := l.config.InstanceTypes.ClaimPrices(claim, s.classes[claim.Spec.NodeClassRef.Name]).Current().Hourly
		s.add(pool, price, 0)
		if claim.DeletionTimestamp.IsZero() {
			p := predecessor{Price: price, pool: pool, node: claim.Status.NodeName, stage: running}
			if condition(claim, karpv1.ConditionTypeDisruptionReason).IsTrue() {
				p.stage = disrupted
			}
			s.predecessors[name] = p
			delete(l.deleted, name)
			continue
		}
		if l.deleted[name] == nil {
			p, err := newPredecessor(ctx, l.config.Kube, claim, s.pools[pool])
			if err != nil {
				return err
			}
			// A replacement that is deleted while its predecessor still runs gets no allowance: the predecessor keeps its
			// own.
			if slices.ContainsFunc(sharesOf(claim).names(), s.isLive) {
				p.obsolete = true
			}
			l.deleted[name] = p
		}
		p := l.deleted[name]
		p.Price = price
		p.pool = pool
		p.node = claim.Status.NodeName
	}
	return nil
}

func (s *snapshot) isLive(claim string) bool {
	return s.claims[claim] != nil && v1alpha1.IsLive(s.claims[claim])
}

// addReplacements takes the shares of the running NodeClaims off their predecessors' allowances.
func (l *Ledger) addReplacements(s *snapshot) {
	for name, claim := range s.claims {
		if !v1alpha1.IsLive(claim) {
			continue
		}
		shares := sharesOf(claim)
		s.give(name, shares)
		l.give(name, shares)
		for predecessor := range shares {
			recent := l.config.Clock.Since(claim.CreationTimestamp.Time) < allowanceLifetime
			othersReady := lo.ValueOr(s.replaced, predecessor, true)
			s.replaced[predecessor] = othersReady && recent && condition(claim, karpv1.ConditionTypeInitialized).IsTrue()
		}
	}
}

// addDeleted adds the deleted NodeClaims as predecessors. It reserves the allowance of each that is gone, and forgets it
// once that is used up or has expired.
func (l *Ledger) addDeleted(s *snapshot) {
	liveInPool := map[string]int64{}
	for _, claim := range s.claims {
		if v1alpha1.IsLive(claim) {
			liveInPool[claim.Labels[karpv1.NodePoolLabelKey]]++
		}
	}
	now := l.config.Clock.Now()
	for _, name := range slices.Sorted(maps.Keys(l.deleted)) {
		p := l.deleted[name]
		pool := s.pools[p.pool]
		if isStatic(pool) && liveInPool[p.pool] >= *pool.Spec.Replicas {
			p.obsolete = true
		}
		p.stage = deleting
		if claim := s.claims[name]; claim == nil || claim.Status.ProviderID == "" {
			p.stage = gone
			p.goneAt = cmp.Or(p.goneAt, now)
			expired := !isStatic(pool) && now.Sub(p.goneAt) > allowanceLifetime
			if expired || p.allowance() == 0 {
				delete(l.deleted, name)
				continue
			}
			s.add(p.pool, 0, p.allowance())
		}
		s.predecessors[name] = *p
		if p.awaitsReplacement() {
			s.awaiting = append(s.awaiting, name)
		}
	}
}

// addLaunches counts the launches that no NodeClaim shows yet.
func (l *Ledger) addLaunches(s *snapshot, except types.UID) {
	for uid, launch := range l.launches {
		awaitsProviderID := launch.succeeded && s.claims[launch.claim] != nil
		if launch.expired(l.config.Clock.Now()) && !awaitsProviderID {
			delete(l.launches, uid)
		} else if uid != except {
			s.add(launch.pool, launch.price, 0)
			s.give(launch.claim, launch.shares)
		}
	}
}

// addUnclaimed counts the servers that have no NodeClaim: orphans, and those that an earlier leader did not record.
func (l *Ledger) addUnclaimed(s *snapshot) {
	if l.config.Servers == nil {
		return
	}
	claimed := sets.New[string]()
	for _, claim := range s.claims {
		claimed.Insert(claim.Status.ProviderID)
	}
	for _, server := range l.config.Servers() {
		launching := l.launches[types.UID(server.Labels[v1alpha1.ServerLabelNodeClaimUID])] != nil
		if launching || claimed.Has(upcloud.ProviderID(server.UUID)) {
			continue
		}
		class := lo.ValueOr(s.classes, server.Labels[v1alpha1.ServerLabelNodeClass], &v1alpha1.UpCloudNodeClass{})
		price, _ := l.config.InstanceTypes.Price(class, server.Plan, server.Zone)
		s.add(server.Labels[v1alpha1.ServerLabelNodePool], price, 0)
	}
}
