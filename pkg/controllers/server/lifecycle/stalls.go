package lifecycle

import (
	"context"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
)

// stalls holds the verdicts that can make no progress for now, such as a drain that a disruption budget blocks. That
// can last for ever, and confirming a verdict lists every Node and NodeClaim. So a stalled verdict is only tried as a
// dry run. Once that would make progress, the next pass confirms the verdict and carries it out.
type stalls struct {
	// set maps a stall to nil, or to the slowDeletion of a server, which has no dry run.
	set sync.Map
}

// A server's deletion that has taken longer than any healthy one is confirmed and tried only now and then.
const slowAfter, slowInterval = 3 * time.Minute, time.Minute

type slowDeletion struct{ began, tried time.Time }

type stall struct {
	subject rules.Subject
	uuid    string
	action  rules.Action
}

func stallOf(v rules.Verdict) stall {
	return stall{subject: v.Subject, uuid: v.UUID, action: v.Action}
}

func (s *stalls) record(v rules.Verdict, stalled bool) {
	if stalled {
		s.set.Store(stallOf(v), nil)
	} else {
		s.set.Delete(stallOf(v))
	}
}

// recordDeletion notes an attempt that has left a server in place.
func (s *stalls) recordDeletion(v rules.Verdict, now time.Time) {
	stored, _ := s.set.Load(stallOf(v))
	deletion, known := stored.(slowDeletion)
	if !known {
		deletion.began = now
	}
	deletion.tried = now
	s.set.Store(stallOf(v), deletion)
}

// needsConfirming reports whether a verdict must be confirmed and is not stalled.
func (s *stalls) needsConfirming(v rules.Verdict, now time.Time) bool {
	stored, stalled := s.set.Load(stallOf(v))
	if deletion, ok := stored.(slowDeletion); ok {
		stalled = now.Sub(deletion.began) > slowAfter && now.Sub(deletion.tried) < slowInterval
	}
	return v.MustBeConfirmed() && !stalled
}

// retain forgets the verdicts that no longer stand. Those about disks last until the disks are listed again.
func (s *stalls) retain(verdicts []rules.Verdict, withDisks bool) {
	standing := lo.Keyify(lo.Map(verdicts, func(v rules.Verdict, _ int) stall { return stallOf(v) }))
	for key := range s.set.Range {
		if old := key.(stall); !lo.HasKey(standing, old) && (withDisks || old.subject != rules.Disk) {
			s.set.Delete(old)
		}
	}
}

// retryStalled finds out whether a stalled verdict could now make progress. It changes nothing.
func (c *Controller) retryStalled(ctx context.Context, v rules.Verdict) error {
	if v.Subject == rules.Disk {
		return c.removeDisk(ctx, v, true)
	}
	if v.Action != rules.Drain {
		return nil
	}
	progress, err := c.drain(ctx, v.Node, true)
	c.stalls.record(v, progress == drainBlocked)
	return err
}
