package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	reasonTemplateAmbiguous = "StorageTemplateAmbiguous"
	reasonTemplateSkipped   = "StorageTemplateSkipped"
)

// templateChoice is a zone's template, or the problem that left it with none. If it has both, the problem is a warning.
type templateChoice struct {
	template *upcloud.Storage
	problem
}

// chooseTemplate picks one of a zone's matches, of which there is at least one.
func (r *resolution) chooseTemplate(ctx context.Context, zone, field string, found []upcloud.Storage) templateChoice {
	matches := lo.ToSlicePtr(found)
	storage := &r.class.Spec.Storage
	newest := storage.NewestTemplate != nil && len(storage.TemplateSelectorTerms) > 0
	if !newest && len(matches) == 1 {
		return templateChoice{template: matches[0]}
	}
	inUse := r.templateInUse(ctx, zone, matches)
	if newest {
		return r.chooseNewest(matches, inUse)
	}
	several := fmt.Sprintf("%s matches %s", field, templateNames(matches))
	const fix = "choose one with spec.storage.templateSelectorTerms, or set spec.storage.newestTemplate"
	if inUse == nil {
		return templateChoice{problem: problem{reasonTemplateAmbiguous, several + "; " + fix}}
	}
	return templateChoice{inUse, problemf(reasonTemplateAmbiguous,
		"%s; keeping %q (%s), which is in use; %s", several, inUse.Title, inUse.UUID, fix)}
}

// templateInUse finds the match that the class chose before. If that one has gone, or a restore has lost the status,
// it is the newest match that the class's NodeClaims have.
func (r *resolution) templateInUse(ctx context.Context, zone string, matches []*upcloud.Storage) *upcloud.Storage {
	byUUID := lo.KeyBy(matches, func(t *upcloud.Storage) string { return t.UUID })
	if previous := r.previous.Zone(zone); previous != nil && previous.Template != nil && byUUID[previous.Template.UUID] != nil {
		return byUUID[previous.Template.UUID]
	}
	claims := &karpv1.NodeClaimList{}
	// A subcommand may have no cluster, and the class is then treated as new.
	_ = r.Kube.List(ctx, claims, client.UnsafeDisableDeepCopy)
	var newest *upcloud.Storage
	for _, claim := range lo.ToSlicePtr(claims.Items) {
		ref := claim.Spec.NodeClassRef
		ours := v1alpha1.IsNodeClassRef(ref) && ref.Name == r.class.Name && claim.Labels[corev1.LabelTopologyZone] == zone
		if used := byUUID[claim.Status.ImageID]; ours && used != nil && (newest == nil || byCreation(used, newest) > 0) {
			newest = used
		}
	}
	return newest
}

// chooseNewest only ever moves to a template that is newer than the one in use, whatever becomes of that one's state
// or of minimumAge, so that nodes are not replaced back and forth.
func (r *resolution) chooseNewest(matches []*upcloud.Storage, inUse *upcloud.Storage) templateChoice {
	// validateSpec reports an age that cannot be read, and nothing is rolled out until it can.
	age, err := minimumAge(r.class.Spec.Storage.NewestTemplate)
	if inUse != nil && err != nil {
		return templateChoice{template: inUse}
	}
	if inUse != nil && inUse.Created.IsZero() && inUse.Zone != "" && len(matches) > 1 {
		return templateChoice{inUse, problemf(reasonTemplateSkipped, "UpCloud gives no creation time for %s, which is in use and is kept; "+
			"to replace it, make spec.storage.templateSelectorTerms no longer match it", templateNames([]*upcloud.Storage{inUse}))}
	}
	dated, undated := lo.FilterReject(matches, func(t *upcloud.Storage, _ int) bool { return !t.Created.IsZero() })
	slices.SortFunc(dated, func(a, b *upcloud.Storage) int { return byCreation(b, a) })
	choice := templateChoice{template: inUse}
	var unfit *upcloud.Storage
	for _, t := range dated {
		if inUse != nil && !t.Created.After(inUse.Created) {
			break
		}
		if !t.Online() || (age > 0 && r.Clock.Since(t.Created) < age) {
			continue
		}
		fault := r.checkTemplate(t)
		if fault.reason == "" {
			choice.template = t
			break
		}
		if unfit == nil {
			unfit = t
			choice.problem = problem{reasonTemplateSkipped, "a newer template is passed over: " + fault.message}
		}
	}
	if choice.template == nil {
		return lastResort(dated, undated, unfit, age)
	}
	ignored := lo.Filter(undated, func(t *upcloud.Storage, _ int) bool { return t.Zone != "" && t != choice.template })
	if choice.reason == "" && len(ignored) > 0 {
		choice.problem = problem{reasonTemplateSkipped, "passed over, as UpCloud gives no creation time: " + templateNames(ignored)}
	}
	return choice
}

// lastResort is for a zone with no template in use, and none that is known to be old enough and fit.
func lastResort(dated, undated []*upcloud.Storage, unfit *upcloud.Storage, age time.Duration) templateChoice {
	const field = "spec.storage.newestTemplate"
	switch {
	// A public template has no creation time, and counts as the oldest.
	case len(undated) == 1 && undated[0].Online() && (undated[0].Zone == "" || age == 0):
		return templateChoice{template: undated[0]}
	case unfit != nil:
		// The check of the chosen template says what is wrong with it.
		return templateChoice{template: unfit}
	case len(dated) == 0:
		return templateChoice{problem: problemf(reasonTemplateAmbiguous, "%s: UpCloud gives no creation time for %s; "+
			"remove the field, and choose one with spec.storage.templateSelectorTerms", field, templateNames(undated))}
	default:
		return templateChoice{problem: problemf(reasonTemplateNotFound,
			"%s: none of %s is online and at least %s old; wait, or lower minimumAge", field, templateNames(dated), age)}
	}
}

// byCreation breaks a tie by UUID, so that the order of UpCloud's list does not matter.
func byCreation(a, b *upcloud.Storage) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.UUID, b.UUID))
}

func minimumAge(newest *v1alpha1.NewestTemplate) (time.Duration, error) {
	return time.ParseDuration(cmp.Or(lo.FromPtr(newest).MinimumAge, "0"))
}

func templateNames(templates []*upcloud.Storage) string {
	return candidates(templates, func(t *upcloud.Storage) (string, string) { return t.Title, t.UUID })
}
