package availability

import (
	"reflect"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Reason is why an offering is unavailable.
type Reason int

// The reasons, in the order in which they are checked. The first five come from the NodeClass and the catalogue, and
// the rest from the Record.
const (
	ZoneUnusable Reason = iota + 1
	Unpriced
	// Retired means that UpCloud no longer lists the plan.
	Retired
	// Discontinued means that the plan is sold, but only to a NodePool that names it.
	Discontinued
	TierRefused
	Blocked
	OutOfStock
	OverQuota
)

// Obstacle is what keeps an offering from being launched.
type Obstacle struct {
	Reason  Reason
	Message string
	// Block is set if the Reason is Blocked.
	Block *Block
}

// IsQuota reports whether a quota is in the way, by the account's reading or by a refused launch. The Obstacle may be nil.
func (o *Obstacle) IsQuota() bool {
	return o != nil && (o.Reason == OverQuota || (o.Reason == Blocked && o.Block.Kind == upcloud.KindQuota))
}

// Obstacle returns the block, the lack of stock or the quota that rules out a server now, or nil.
func (r *Record) Obstacle(server *Server) *Obstacle {
	defer r.lock()()
	for i := range r.stopping {
		isTrial := server.NodeClaim != "" && server.NodeClaim == r.stopping[i].Trial
		if r.stopping[i].covers(server) && !isTrial {
			block := r.stopping[i]
			return &Obstacle{Reason: Blocked, Message: block.Message(), Block: &block}
		}
	}
	if r.stock != nil && server.Plan.GPUs > 0 && r.stock[server.Zone][server.Plan.Name] <= 0 {
		return &Obstacle{Reason: OutOfStock, Message: "UpCloud has none in stock"}
	}
	if resource, exceeded := r.account.Exceeded(server.Node); exceeded {
		return &Obstacle{Reason: OverQuota, Message: "the account's quota has no room for its " + resource.Noun()}
	}
	return nil
}

// ExceededQuota returns the first quota that has no room for a server.
func (r *Record) ExceededQuota(server pricing.Node) (quota.Resource, bool) {
	defer r.lock()()
	return r.account.Exceeded(server)
}

// SetStock replaces the stock of GPU plans. One that names no zone rules out nothing.
func (r *Record) SetStock(stock upcloud.GPUStock) {
	if len(stock) == 0 {
		stock = nil
	}
	defer r.lock()()
	if !reflect.DeepEqual(r.stock, stock) {
		r.stock = stock
		r.version++
	}
}

// SetAccount makes a reading of the account decide which offerings fit the quota. The end of a trial lifts its blocks.
func (r *Record) SetAccount(account quota.Account) {
	defer r.lock()()
	if r.account.Trial && !account.Trial {
		r.lift(OfKind(upcloud.KindTrial))
	}
	r.setAccount(account)
}

// Freed is called when a server has been deleted. It lifts the quota blocks and forgets the account's usage, as both
// are then out of date.
func (r *Record) Freed() {
	defer r.lock()()
	r.lift(OfKind(upcloud.KindQuota))
	r.setAccount(quota.Account{Trial: r.account.Trial})
}

func (r *Record) setAccount(account quota.Account) {
	if r.account.Trial != account.Trial || r.account.Headroom() != account.Headroom() {
		r.version++
		r.Recheck()
	}
	r.account = account
}
