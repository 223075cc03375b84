package instancetype

import (
	"context"
	"reflect"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// RefreshStock loads the GPU stock. On failure it forgets the old figures, so that they rule out no launch.
func (p *Provider) RefreshStock(ctx context.Context) error {
	stock, err := p.config.Client.GetGPUStock(ctx)
	// An answer that names no zone must not read as "sold out everywhere".
	if len(stock) == 0 {
		stock = nil
	}
	a := p.Availability
	a.mu.Lock()
	defer a.mu.Unlock()
	if !reflect.DeepEqual(a.stock, stock) {
		a.stock = stock
		a.counter++
	}
	return err
}

// SetAccount makes a reading of the account decide which offerings fit the quota. The end of a trial lifts its blocks.
func (a *Availability) SetAccount(account quota.Account) {
	a.mu.Lock()
	defer a.mu.Unlock()
	previous := a.account
	a.account = account
	if previous.Trial && !account.Trial {
		a.lift(func(b Block) bool { return b.Kind == upcloud.KindTrial })
	}
	if previous.Trial != account.Trial || previous.Headroom() != account.Headroom() {
		a.announce()
	}
}

// Freed is called when a server has been deleted. It lifts the quota blocks and forgets the headroom, as both are then
// out of date.
func (a *Availability) Freed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lift(func(b Block) bool { return b.Kind == upcloud.KindQuota })
	if len(a.account.Quotas) > 0 {
		a.account.Quotas = nil
		a.announce()
	}
}

// SpentQuota names a quota that leaves no room for even the smallest server of the class, or returns "".
func (p *Provider) SpentQuota(class *v1alpha1.UpCloudNodeClass) string {
	smallest := shapeOf(class, &upcloud.Plan{Cores: 1, MemoryMiB: 1024, DiskGB: 10, DiskTier: "any"}, "")
	p.Availability.mu.Lock()
	defer p.Availability.mu.Unlock()
	if resource, exceeded := p.Availability.account.Exceeded(smallest.Node); exceeded {
		return resource.Noun()
	}
	return ""
}
