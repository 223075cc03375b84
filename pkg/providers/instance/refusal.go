package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// How long each kind of refusal takes offerings out of use.
const (
	// SoldOutPause also applies to a spot plan whose server UpCloud has just reclaimed.
	SoldOutPause = 3 * time.Minute
	quotaPause   = 3 * time.Minute
	accountPause = 2 * time.Minute
	classPause   = 3 * time.Minute
	planPause    = 30 * time.Minute
)

// TrialFirewallAdvice says how a class can launch on a trial account.
const TrialFirewallAdvice = "its firewall cannot be changed or turned off, so during the trial remove spec.firewallRules and set spec.firewall to true"

// maxGuesses is how many plans an unexplained refusal is blamed on before the class is.
const maxGuesses = 3

type shape = instancetype.Shape

// judge decides, over one launch, what each refusal rules out.
type judge struct {
	now      func() time.Time
	refusals int
	guesses  []instancetype.Block
	// badZones refused the class's configuration.
	badZones []string
}

// noZoneLeft reports whether the class is broken in all of its zones. It must then turn unready, as nothing else stops a
// static NodePool from making claims.
func (j *judge) noZoneLeft(class *v1alpha1.UpCloudNodeClass) bool {
	return !slices.ContainsFunc(class.Status.Zones, func(zone v1alpha1.ZoneStatus) bool { return zone.Usable() && !slices.Contains(j.badZones, zone.ID) })
}

// judge returns the block for a refusal, and whether another offering is worth trying.
func (j *judge) judge(failure *upcloud.Error, refused *shape) (instancetype.Block, bool) {
	j.refusals++
	var block instancetype.Block
	var pause time.Duration
	kind := failure.Kind
	switch kind {
	case upcloud.KindSoldOut:
		block, pause = soldOut(failure.Subject(), refused), SoldOutPause
	case upcloud.KindQuota:
		block, pause = overQuota(failure.Subject(), refused), quotaPause
	case upcloud.KindNoCredits, upcloud.KindUnauthorized:
		block, pause = instancetype.Block{Scope: "any server"}, accountPause
	case upcloud.KindWrongState:
		// The template is the only resource in a creation request that has a state, so the plan is not at fault.
		kind = upcloud.KindInvalid
		block, pause = j.zoneAtFault(refused)
	case upcloud.KindForbidden:
		block, pause = j.misconfigured(failure, refused, refused.Plan.GPUs > 0 || offTier(refused) || failure.AboutTier())
	default:
		kind = upcloud.KindInvalid
		block, pause = j.misconfigured(failure, refused, true)
	}
	block.Kind, block.Cause, block.Until = kind, failure.Error(), j.now().Add(pause)
	if failure.AboutTrial() && kind != upcloud.KindQuota {
		block.Kind = upcloud.KindTrial
	}
	if failure.AboutTrialFirewall() {
		block.Cause += "; " + TrialFirewallAdvice
	}
	return block, !block.StopsClass() && kind != upcloud.KindQuota
}

// SoldOut is the block for one plan in one zone.
func SoldOut(plan, zone string) instancetype.Block {
	return instancetype.Block{
		Scope: fmt.Sprintf("plan %s in %s", plan, zone), Kind: upcloud.KindSoldOut,
		Covers: func(s *shape) bool { return s.Plan.Name == plan && s.Zone == zone },
	}
}

func soldOut(subject upcloud.Subject, refused *shape) instancetype.Block {
	zone, tier := refused.Zone, refused.DiskTier
	switch subject {
	case upcloud.SubjectAddress:
		return instancetype.Block{Scope: "servers with public IPv4 in " + zone, Covers: func(s *shape) bool {
			return s.Zone == zone && (s.PublicIPv4 > 0 || refused.PublicIPv4 == 0)
		}}
	case upcloud.SubjectDisk:
		return instancetype.Block{Scope: fmt.Sprintf("%s disks in %s", tier, zone), Covers: func(s *shape) bool { return s.Zone == zone && s.DiskTier == tier }}
	case upcloud.SubjectServerGroup:
		return classInZone(refused)
	default:
		return SoldOut(refused.Plan.Name, zone)
	}
}

// overQuota rules out, in every zone, whatever needs at least as much of the resource.
func overQuota(subject upcloud.Subject, refused *shape) instancetype.Block {
	plan := refused.Plan
	switch {
	case subject == upcloud.SubjectCores:
		return instancetype.Block{Scope: fmt.Sprintf("plans of %d cores or more", plan.Cores), Covers: func(s *shape) bool { return s.Plan.Cores >= plan.Cores }}
	case subject == upcloud.SubjectMemory:
		return instancetype.Block{Scope: fmt.Sprintf("plans of %d MiB or more", plan.MemoryMiB), Covers: func(s *shape) bool { return s.Plan.MemoryMiB >= plan.MemoryMiB }}
	case subject == upcloud.SubjectAddress && refused.PublicIPv4 > 0:
		return instancetype.Block{Scope: "servers with public IPv4", Covers: func(s *shape) bool { return s.PublicIPv4 >= refused.PublicIPv4 }}
	case subject == upcloud.SubjectDisk:
		return instancetype.Block{Scope: fmt.Sprintf("%s disks of %d GB or more", refused.DiskTier, refused.DiskGB), Covers: func(s *shape) bool {
			return s.DiskTier == refused.DiskTier && s.DiskGB >= refused.DiskGB
		}}
	case subject == upcloud.SubjectPlan:
		return planInAnyZone(plan.Name)
	case plan.GPUs > 0:
		return instancetype.Block{Scope: fmt.Sprintf("plans of %d GPUs or more", plan.GPUs), Covers: func(s *shape) bool { return s.Plan.GPUs >= plan.GPUs }}
	default:
		return wholeClass(refused)
	}
}

// misconfigured blocks the whole NodeClass unless the zone or the plan may be at fault. UpCloud documents no error code
// for a retired plan or a GPU quota, and may have undocumented ones for a disk tier, so a vague refusal blocks only the
// plan, or plans like it, up to maxGuesses times.
func (j *judge) misconfigured(failure *upcloud.Error, refused *shape, planSuspected bool) (instancetype.Block, time.Duration) {
	plan, subject := refused.Plan, failure.Subject()
	switch {
	case subject == upcloud.SubjectZone:
		return j.zoneAtFault(refused)
	case subject == upcloud.SubjectRequest, !planSuspected, len(j.guesses) >= maxGuesses:
		return wholeClass(refused), classPause
	}
	block := planInAnyZone(plan.Name)
	switch {
	case failure.AboutTier(), subject != upcloud.SubjectPlan && offTier(refused):
		block = instancetype.Block{Scope: fmt.Sprintf("%s plans with a %s disk", plan.Family(), refused.DiskTier), Covers: func(s *shape) bool {
			return s.Plan.Family() == plan.Family() && s.DiskTier == refused.DiskTier
		}}
	case subject != upcloud.SubjectPlan && plan.GPUs > 0:
		block = instancetype.Block{Scope: "GPU plans", Covers: func(s *shape) bool { return s.Plan.GPUs >= plan.GPUs }}
	}
	block.Class = refused.Class
	j.guesses = append(j.guesses, block)
	return block, planPause
}

func (j *judge) zoneAtFault(refused *shape) (instancetype.Block, time.Duration) {
	j.badZones = append(j.badZones, refused.Zone)
	return classInZone(refused), classPause
}

// offTier reports whether the disk is of another tier than the plan bundles.
func offTier(s *shape) bool { return s.Plan.DiskTier != "" && s.Plan.DiskTier != s.DiskTier }

func planInAnyZone(plan string) instancetype.Block {
	return instancetype.Block{Scope: "plan " + plan, Covers: func(s *shape) bool { return s.Plan.Name == plan }}
}

func classInZone(refused *shape) instancetype.Block {
	return instancetype.Block{Scope: "servers of this class in " + refused.Zone, Class: refused.Class, Zone: refused.Zone}
}

func wholeClass(refused *shape) instancetype.Block {
	return instancetype.Block{Scope: "servers of this class", Class: refused.Class}
}

// enforce puts a block in force, and returns it with whatever more it finds out about the cause.
func (p *Launcher) enforce(ctx context.Context, verdicts *judge, block instancetype.Block) instancetype.Block {
	availability := p.instanceTypes.Availability
	availability.Block(block)
	if block.StopsClass() {
		// The plans were not at fault after all.
		availability.Lift(func(b instancetype.Block) bool {
			return slices.ContainsFunc(verdicts.guesses, func(guess instancetype.Block) bool { return guess.Scope == b.Scope && guess.Class == b.Class })
		})
	}
	if block.Kind == upcloud.KindQuota {
		// The exact headroom saves the next claims from trying each smaller size.
		if err := p.instanceTypes.Quota.RefreshIfOlder(ctx, 10*time.Second); err != nil {
			log.FromContext(ctx).V(1).Info("could not read the account's quota", "error", err.Error())
		}
		if balance := p.instanceTypes.Quota.Account(); balance.Trial {
			block.Cause = balance.Cause(block.Cause)
			availability.Block(block)
		}
	}
	return block
}
