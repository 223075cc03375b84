package instance

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// unclearCreations counts the server creations that got no clear answer and whose server was not found. Such a creation
// may have bought a server that UpCloud lists late, or the zone may be failing with 5xx for good. The two cannot be told
// apart, so both get one more try, and then a growing pause.
type unclearCreations struct {
	record *availability.Record
	clock  clock.PassiveClock

	mu sync.Mutex
	// busy holds the zones with strikes in which a creation is under way.
	busy sets.Set[availability.Scope]
}

// unclearScope is a zone as used by one NodeClass, since UpCloud may fail on something in that class's requests alone.
func unclearScope(class v1alpha1.Revision, zone string) availability.Scope {
	return availability.Scope{Source: availability.SourceUnclearCreation, Class: class, Zone: zone}
}

// enter allows one creation at a time in a zone that has strikes. The caller must call leave once the creation's
// outcome is known.
func (u *unclearCreations) enter(ctx context.Context, s *shape) (leave func(), err error) {
	zone := unclearScope(s.Class, s.Zone)
	leave = func() {}
	err = wait.PollUntilContextCancel(ctx, 10*gatePoll, true, func(context.Context) (bool, error) {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.record.Get(zone).Strikes == 0 {
			return true, nil
		}
		if u.busy.Has(zone) {
			return false, nil
		}
		u.busy.Insert(zone)
		leave = func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.busy.Delete(zone)
		}
		return true, nil
	})
	return leave, err
}

// clear forgets a zone's strikes, after a server was created there.
func (u *unclearCreations) clear(s *shape) {
	zone := unclearScope(s.Class, s.Zone)
	if u.record.Get(zone).Strikes > 0 {
		u.record.Lift(func(b availability.Block) bool { return b.Narrowed("", b.Zone) == zone })
	}
}

// strike records a creation that was sent at the given time. It returns the zone's block if that is now paused.
func (u *unclearCreations) strike(o *order, s *shape, failure *upcloud.Error, sent time.Time) (availability.Block, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := u.clock.Now()
	block := u.record.Get(unclearScope(s.Class, s.Zone))
	// Creations that were under way at the same time count as one.
	if !sent.Before(block.LastStrike) {
		block.Strikes++
	}
	block.LastStrike = now
	// The one retry is per NodeClass: once any of its zones has failed twice, a first failure pauses a zone.
	paused := block.Strikes > 1 || slices.ContainsFunc(o.Class.Status.Zones, func(zone v1alpha1.ZoneStatus) bool {
		return u.record.Get(unclearScope(s.Class, zone.ID)).Strikes > 1
	})
	if paused {
		block.Kind = upcloud.KindUnavailable
		block.Cause = fmt.Sprintf("creations keep failing with no clear outcome (%s)", failure.Summary())
		block.Until = now.Add(availability.Pause(block.Source, block.Strikes-1))
	}
	u.record.Set(block)
	u.record.Set(availability.Block{Scope: block.Narrowed(s.Plan.Name, s.Zone), Strikes: 1, LastStrike: now})
	return block, paused
}

// keepsFailing reports whether an offering is among those of a zone that has failed more than once. The fault may be
// the plan's alone.
func (u *unclearCreations) keepsFailing(class v1alpha1.Revision, o offering) bool {
	zone := unclearScope(class, o.zone)
	return u.record.Get(zone).Strikes > 1 && u.record.Get(zone.Narrowed(o.plan, o.zone)).Strikes > 0
}
