package instancetype

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// tierMemory is how long a refused disk tier is remembered. It is long because prices change when it ends, which
	// may set off consolidation.
	tierMemory = 30 * 24 * time.Hour
	// maxStoredTiers bounds a class's status.
	maxStoredTiers = 64
)

// The ranks of a disk tier for a plan, from most to least preferred.
const (
	tierOpen = iota
	tierRefusedInFamily
	// tierSlow is HDD, which a root disk gets only when the plan itself has refused the others.
	tierSlow
	tierRefused
)

// shapeOf is the NodeClass's shape, with another disk tier if UpCloud refuses the usual one and the controller may
// choose the tier.
func (p *Pricer) shapeOf(class *v1alpha1.UpCloudNodeClass, plan *upcloud.Plan, zone string) Shape {
	shape := shapeOf(class, plan, zone)
	template, ours := choosesTier(class, zone)
	remembered := lo.FromPtr(p.inputs().refusedTiers)
	anyRefusal := len(remembered)+len(class.Status.RefusedTiers) > 0 || plan.RefusesTier(shape.DiskTier)
	if !ours || !anyRefusal {
		return shape
	}
	now := p.now()
	refusals := slices.DeleteFunc(slices.Concat(remembered, class.Status.RefusedTiers), func(r v1alpha1.RefusedTier) bool {
		return r.Template != template || !now.Before(r.Until.Time)
	})
	// MinFunc takes the first of equal ranks, so a plan that was refused on every tier gets its usual one.
	tiers := []string{shape.DiskTier, upcloud.TierStandard, upcloud.TierMaxIOPS, upcloud.TierHDD}
	shape.DiskTier = slices.MinFunc(tiers, func(a, b string) int {
		return cmp.Compare(tierRank(refusals, plan, a), tierRank(refusals, plan, b))
	})
	return shape
}

// choosesTier is false when the user names the tier, or a private template's clones must keep its own.
func choosesTier(class *v1alpha1.UpCloudNodeClass, zone string) (template string, ours bool) {
	status := class.Status.Zone(zone)
	if status == nil || status.Template == nil {
		return "", false
	}
	return status.Template.UUID, class.Spec.Storage.Tier == "" && status.Template.Tier == ""
}

func tierRank(refusals []v1alpha1.RefusedTier, plan *upcloud.Plan, tier string) int {
	ofPlan := func(r v1alpha1.RefusedTier) bool { return r.Tier == tier && r.Plan == plan.Name }
	ofFamily := func(r v1alpha1.RefusedTier) bool {
		return r.Tier == tier && (&upcloud.Plan{Name: r.Plan}).Family() == plan.Family()
	}
	switch {
	case plan.RefusesTier(tier), slices.ContainsFunc(refusals, ofPlan):
		return tierRefused
	case tier == upcloud.TierHDD:
		return tierSlow
	case slices.ContainsFunc(refusals, ofFamily):
		return tierRefusedInFamily
	default:
		return tierOpen
	}
}

// RefuseTier records that UpCloud refused a shape's disk tier, and returns the tier to try next. That is the same tier
// if the NodeClass or its private template fixes it.
func (p *Provider) RefuseTier(class *v1alpha1.UpCloudNodeClass, refused *Shape) string {
	template, ours := choosesTier(class, refused.Zone)
	if !ours {
		return refused.DiskTier
	}
	// The status stores whole seconds.
	until := metav1.NewTime(p.config.Clock.Now().Add(tierMemory).Truncate(time.Second))
	refusal := v1alpha1.RefusedTier{Plan: refused.Plan.Name, Tier: refused.DiskTier, Template: template, Until: until}
	for stored := false; !stored; {
		previous := p.refusedTiers.Load()
		next := p.inForce([]v1alpha1.RefusedTier{refusal}, lo.FromPtr(previous))
		stored = p.refusedTiers.CompareAndSwap(previous, &next)
	}
	p.Availability.Recheck()
	return p.shapeOf(class, refused.Plan, refused.Zone).DiskTier
}

// RefusedTiers returns the refusals for a class's status, which carries them over a restart.
func (p *Provider) RefusedTiers(class *v1alpha1.UpCloudNodeClass) []v1alpha1.RefusedTier {
	refusals := p.inForce(lo.FromPtr(p.refusedTiers.Load()), class.Status.RefusedTiers)
	refusals = slices.DeleteFunc(refusals, func(r v1alpha1.RefusedTier) bool {
		return !slices.ContainsFunc(class.Status.Zones, func(zone v1alpha1.ZoneStatus) bool {
			template, ours := choosesTier(class, zone.ID)
			return ours && template == r.Template
		})
	})
	return refusals[:min(len(refusals), maxStoredTiers)]
}

// inForce joins two lists, and leaves out what has ended or is repeated.
func (p *Provider) inForce(newer, older []v1alpha1.RefusedTier) []v1alpha1.RefusedTier {
	now := p.config.Clock.Now()
	current := slices.DeleteFunc(slices.Concat(newer, older), func(r v1alpha1.RefusedTier) bool { return !now.Before(r.Until.Time) })
	return lo.UniqBy(current, func(r v1alpha1.RefusedTier) [3]string { return [3]string{r.Plan, r.Tier, r.Template} })
}
