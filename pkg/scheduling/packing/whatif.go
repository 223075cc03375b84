package packing

import (
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

// changed returns a copy of the market in which each NodePool has been edited. One that is left with no plans is dropped.
func (m *Market) changed(edit func(*pool)) *Market {
	copied := *m
	copied.pools = map[string]*pool{}
	for name, original := range m.pools {
		edited := *original
		edit(&edited)
		if len(edited.all) > 0 {
			copied.pools[name] = &edited
		}
	}
	return &copied
}

// changedFor applies a request's Pool and Ignore.
func (m *Market) changedFor(request *Request) *Market {
	return m.changed(func(p *pool) {
		if request.Ignore.Limits {
			p.dropLimits()
		}
		if request.Ignore.DaemonSets {
			p.extraStorage = nil
		}
		if request.Pool != "" && request.Pool != p.Name {
			// The plans stay, because their zones count for topology spread.
			p.setAvailable(false)
		} else if request.Ignore.Availability {
			p.setAvailable(true)
		}
	})
}

func (p *pool) dropLimits() {
	p.NodePool = p.DeepCopy()
	p.Spec.Limits = nil
}

func (p *pool) setAvailable(available bool) {
	p.setPlans(lo.Map(p.all, func(plan *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		return instancetype.WithAvailability(plan, func(*cloudprovider.Offering) bool { return available })
	}))
}

// nodePoolList returns the NodePools as core's scheduler is to see them.
func (m *Market) nodePoolList() *karpv1.NodePoolList {
	list := &karpv1.NodePoolList{}
	for _, nodePool := range m.nodePools {
		if pool, known := m.pools[nodePool.Name]; known {
			nodePool = pool.NodePool
		}
		if !slices.ContainsFunc(m.sleeping, func(pool *sleepingPool) bool { return pool.Name == nodePool.Name }) {
			list.Items = append(list.Items, *nodePool)
		}
	}
	return list
}
