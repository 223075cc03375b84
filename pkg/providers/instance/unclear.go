package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// unclearScope is a zone as used by one NodeClass, since UpCloud may fail on something in that class's requests alone.
func unclearScope(class v1alpha1.Revision, zone string) availability.Scope {
	return availability.Scope{Source: availability.SourceUnclearCreation, Class: class, Zone: zone}
}

// enterZone allows one creation at a time in a zone that has strikes. The caller must call leave once the creation's
// outcome is known.
func (p *Launcher) enterZone(ctx context.Context, s *shape) (leave func(), err error) {
	zone := unclearScope(s.Class, s.Zone)
	leave = func() {}
	err = wait.PollUntilContextCancel(ctx, 10*gatePoll, true, func(context.Context) (bool, error) {
		if p.availability.Get(zone).Strikes == 0 {
			return true, nil
		}
		_, busy := p.busyZones.LoadOrStore(zone, true)
		if !busy {
			leave = func() { p.busyZones.Delete(zone) }
		}
		return !busy, nil
	})
	return leave, err
}

// clearUnclear forgets a zone's strikes, after a server was created there.
func (p *Launcher) clearUnclear(s *shape) {
	zone := unclearScope(s.Class, s.Zone)
	if p.availability.Get(zone).Strikes > 0 {
		p.availability.Lift(func(b availability.Block) bool { return b.Narrowed("", b.Zone) == zone })
	}
}

// strikeUnclear counts a creation, sent at the given time, that got no clear answer and whose server was not found. It may
// have bought a server that UpCloud lists late, or the zone may be failing with 5xx for good. The two cannot be told
// apart, so both get one more try, and then a growing pause.
func (p *Launcher) strikeUnclear(ctx context.Context, o *order, s *shape, failure *upcloud.Error, sent time.Time) {
	p.striking.Lock()
	defer p.striking.Unlock()
	now := p.clock.Now()
	block := p.availability.Get(unclearScope(s.Class, s.Zone))
	// Creations that were under way at the same time count as one.
	if !sent.Before(block.LastStrike) {
		block.Strikes++
	}
	block.LastStrike = now
	// The one retry is per NodeClass: once any of its zones has failed twice, a first failure pauses a zone.
	paused := block.Strikes > 1 || slices.ContainsFunc(o.Class.Status.Zones, func(zone v1alpha1.ZoneStatus) bool {
		return p.availability.Get(unclearScope(s.Class, zone.ID)).Strikes > 1
	})
	if paused {
		block.Kind = upcloud.KindUnavailable
		block.Cause = fmt.Sprintf("creations keep failing with no clear outcome (%s)", failure.Summary())
		block.Until = now.Add(availability.Pause(block.Source, block.Strikes-1))
		p.warn(ctx, o.Claim, string(block.Kind), block.Message())
	}
	p.availability.Set(block)
	p.availability.Set(availability.Block{Scope: block.Narrowed(s.Plan.Name, s.Zone), Strikes: 1, LastStrike: now})
}

// keepsFailing reports whether an offering is among those of a zone that has failed more than once. The fault may be
// the plan's alone.
func (p *Launcher) keepsFailing(class v1alpha1.Revision, o offering) bool {
	zone := unclearScope(class, o.zone)
	return p.availability.Get(zone).Strikes > 1 && p.availability.Get(zone.Narrowed(o.plan, o.zone)).Strikes > 0
}
