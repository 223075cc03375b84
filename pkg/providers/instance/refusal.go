package instance

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// TrialFirewallAdvice says how a class can launch on a trial account.
const TrialFirewallAdvice = "its firewall cannot be changed or turned off, " +
	"so during the trial remove spec.firewallRules and set spec.firewall to true"

// maxGuesses is how many plans an unexplained refusal is blamed on before the class is.
const maxGuesses = 3

type shape = instancetype.Shape

// refusals works out, over one launch, what each of UpCloud's refusals rules out.
type refusals struct {
	class *v1alpha1.UpCloudNodeClass
	count int
	// guesses are the plans that were blamed for a vague refusal.
	guesses []availability.Scope
	// badZones refused the class's configuration.
	badZones []string
}

// blockFor returns the block that a refusal calls for.
func (r *refusals) blockFor(failure *upcloud.Error, refused *shape) availability.Block {
	r.count++
	block := availability.Block{Kind: failure.Kind, Cause: failure.Error()}
	switch failure.Kind {
	case upcloud.KindSoldOut:
		block.Scope = soldOut(failure.Subject(), refused)
	case upcloud.KindQuota:
		block.Scope = overQuota(failure.Subject(), refused)
	case upcloud.KindNoCredits, upcloud.KindUnauthorized:
		block.Scope = availability.Scope{Source: availability.SourceAccountRefusal}
	case upcloud.KindWrongState:
		// The template is the only resource in a creation request that has a state, so the plan is not at fault.
		block.Kind = upcloud.KindInvalid
		block.Scope = r.blameZone(refused)
	case upcloud.KindForbidden:
		planSuspected := refused.Plan.GPUs > 0 || offTier(refused) || failure.AboutTier()
		block.Scope = r.misconfigured(failure, refused, planSuspected)
	default:
		block.Kind = upcloud.KindInvalid
		block.Scope = r.misconfigured(failure, refused, true)
	}
	if failure.AboutTrial() && failure.Kind != upcloud.KindQuota {
		block.Kind = upcloud.KindTrial
	}
	if failure.AboutTrialFirewall() {
		block.Cause += "; " + TrialFirewallAdvice
	}
	return block
}

func soldOut(subject upcloud.Subject, refused *shape) availability.Scope {
	scope := availability.Scope{Source: availability.SourceRefusal, Zone: refused.Zone}
	switch subject {
	case upcloud.SubjectAddress:
		scope.AtLeast.PublicIPv4 = min(refused.PublicIPv4, 1)
	case upcloud.SubjectDisk:
		scope.DiskTier = refused.DiskTier
	case upcloud.SubjectServerGroup:
		scope.Class = refused.Class
	default:
		scope.Plan = refused.Plan.Name
	}
	return scope
}

// overQuota rules out, in every zone, whatever needs at least as much of the resource.
func overQuota(subject upcloud.Subject, refused *shape) availability.Scope {
	scope := availability.Scope{Source: availability.SourceRefusal}
	switch {
	case subject == upcloud.SubjectCores:
		scope.AtLeast.Cores = refused.Plan.Cores
	case subject == upcloud.SubjectMemory:
		scope.AtLeast.MemoryMiB = refused.Plan.MemoryMiB
	case subject == upcloud.SubjectAddress && refused.PublicIPv4 > 0:
		scope.AtLeast.PublicIPv4 = refused.PublicIPv4
	case subject == upcloud.SubjectDisk:
		scope.DiskTier = refused.DiskTier
		scope.AtLeast.DiskGB = refused.DiskGB
	case subject == upcloud.SubjectPlan:
		scope.Plan = refused.Plan.Name
	case refused.Plan.GPUs > 0:
		scope.AtLeast.GPUs = refused.Plan.GPUs
	default:
		scope.Class = refused.Class
	}
	return scope
}

// misconfigured blocks the whole NodeClass unless the zone or the plan may be at fault. UpCloud documents no error code
// for a retired plan or a GPU quota, and may have undocumented ones for a disk tier, so a vague refusal blocks only the
// plan, or plans like it, up to maxGuesses times.
func (r *refusals) misconfigured(failure *upcloud.Error, refused *shape, planSuspected bool) availability.Scope {
	subject := failure.Subject()
	if subject == upcloud.SubjectZone {
		return r.blameZone(refused)
	}
	if subject == upcloud.SubjectRequest || !planSuspected || len(r.guesses) >= maxGuesses {
		return availability.ClassScope(availability.SourceRefusal, r.class)
	}
	scope := availability.ClassScope(availability.SourcePlanRefusal, r.class)
	switch {
	case failure.AboutTier(), subject != upcloud.SubjectPlan && offTier(refused):
		scope.Family = refused.Plan.Family()
		scope.DiskTier = refused.DiskTier
	case subject != upcloud.SubjectPlan && refused.Plan.GPUs > 0:
		scope.AtLeast.GPUs = refused.Plan.GPUs
	default:
		scope.Plan = refused.Plan.Name
	}
	r.guesses = append(r.guesses, scope)
	return scope
}

// blameZone blocks the class in one zone, or as a whole if no other is left. The class must then turn unready, as
// nothing else stops a static NodePool from making NodeClaims.
func (r *refusals) blameZone(refused *shape) availability.Scope {
	r.badZones = append(r.badZones, refused.Zone)
	scope := availability.ClassScope(availability.SourceRefusal, r.class)
	isLeft := func(zone v1alpha1.ZoneStatus) bool { return zone.Usable() && !slices.Contains(r.badZones, zone.ID) }
	if slices.ContainsFunc(r.class.Status.Zones, isLeft) {
		scope.Zone = refused.Zone
	}
	return scope
}

// offTier reports whether the disk is of another tier than the plan bundles.
func offTier(s *shape) bool { return s.Plan.DiskTier != "" && s.Plan.DiskTier != s.DiskTier }

// recordRefusal puts the block for a refusal in force, and returns it.
func (p *Launcher) recordRefusal(ctx context.Context, seen *refusals, failure *upcloud.Error, refused *shape) availability.Block {
	block := p.availability.Strike(seen.blockFor(failure, refused))
	if block.StopsClass() {
		// The plans were not at fault after all.
		p.availability.Lift(func(b availability.Block) bool { return slices.Contains(seen.guesses, b.Scope) })
	}
	if block.Kind != upcloud.KindQuota {
		return block
	}
	// The exact headroom saves the next NodeClaims from trying each smaller size.
	if err := p.instanceTypes.Quota.RefreshIfOlder(ctx, 10*time.Second); err != nil {
		log.FromContext(ctx).V(1).Info("could not read the account's quota", "error", err.Error())
	}
	if account := p.instanceTypes.Quota.Account(); account.Trial {
		block.Cause = account.Cause(block.Cause)
		p.availability.Set(block)
	}
	return block
}
