package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	reasonTemplateNotFound = "StorageTemplateNotFound"
	reasonStorageInvalid   = "StorageValidationFailed"
)

func (r *resolution) resolveTemplates(ctx context.Context) error {
	field, matches, err := r.matchTemplates(ctx)
	if err != nil {
		return err
	}
	r.class.Status.StorageTemplate = nil
	if len(r.class.Status.Zones) == 0 && len(matches) == 0 {
		r.fail(v1alpha1.ConditionStorageTemplateReady, reasonTemplateNotFound, "%s", r.noTemplate(ctx, "", field, nil))
	}
	chosen := map[string]*upcloud.Storage{}
	var warning problem
	r.inEachZone(v1alpha1.ConditionStorageTemplateReady, func(zone *v1alpha1.ZoneStatus) problem {
		local := lo.Filter(matches, func(t upcloud.Storage, _ int) bool { return t.Zone == "" || t.Zone == zone.ID })
		if len(local) == 0 {
			return problem{reasonTemplateNotFound, r.noTemplate(ctx, zone.ID, field, matches)}
		}
		choice := r.chooseTemplate(ctx, zone.ID, field, local)
		if choice.template == nil {
			return choice.problem
		}
		if choice.reason != "" {
			warning.reason = cmp.Or(warning.reason, choice.reason)
			warning.message += "; " + zone.ID + ": " + choice.message
		}
		chosen[zone.ID] = choice.template
		zone.Template = describeTemplate(choice.template)
		r.class.Status.StorageTemplate = cmp.Or(r.class.Status.StorageTemplate, zone.Template)
		return problem{}
	})
	delete(r.warnings, v1alpha1.ConditionStorageTemplateReady)
	if warning.reason != "" {
		r.warnings[v1alpha1.ConditionStorageTemplateReady] = problem{warning.reason, strings.TrimPrefix(warning.message, "; ")}
	}
	r.inEachZone(v1alpha1.ConditionValidationSucceeded, func(zone *v1alpha1.ZoneStatus) problem {
		return r.checkTemplate(chosen[zone.ID])
	})
	return nil
}

// noTemplate explains why a zone has no template. The matches are those in other zones.
func (r *resolution) noTemplate(ctx context.Context, zone, field string, matches []upcloud.Storage) string {
	storage := &r.class.Spec.Storage
	switch {
	case storage.Template == "" && len(storage.TemplateSelectorTerms) == 0 && r.uksVersion() == nil:
		return "the node image is unknown until spec.bootstrap.uks.clusterID names a cluster whose version is known"
	case len(matches) > 0:
		zones := lo.Uniq(lo.Map(matches, func(t upcloud.Storage, _ int) string { return t.Zone }))
		return fmt.Sprintf("%s matches no template in this zone, only in %s; a private template belongs to one zone, "+
			"so make one here too, or %s", field, strings.Join(slices.Sorted(slices.Values(zones)), ", "), r.templatesOnOffer(ctx, zone))
	default:
		return field + " matches no template; " + r.templatesOnOffer(ctx, zone)
	}
}

func describeTemplate(t *upcloud.Storage) *v1alpha1.Template {
	described := &v1alpha1.Template{UUID: t.UUID, Title: t.Title, Size: t.SizeGB}
	// Only a private template fixes the tier of its clones.
	if t.Zone != "" {
		described.Tier = t.Tier
	}
	return described
}

// matchTemplates also returns what to call the choice in a message.
func (r *resolution) matchTemplates(ctx context.Context) (string, []upcloud.Storage, error) {
	storage := &r.class.Spec.Storage
	switch {
	case storage.Template != "":
		const field = "spec.storage.template"
		found, err := r.Templates.Get(ctx, storage.Template, r.maxAge)
		switch {
		case upcloud.IsNotFound(err):
			r.fail(v1alpha1.ConditionStorageTemplateReady, reasonTemplateNotFound, "%s: UpCloud has no storage %q; %s",
				field, storage.Template, r.templatesOnOffer(ctx, ""))
			return field, nil, nil
		case err == nil && found.Type != upcloud.StorageTemplate:
			r.fail(v1alpha1.ConditionStorageTemplateReady, "StorageNotATemplate",
				"%s: %q is of type %s; make a template of it and use that UUID", field, found.Title, found.Type)
			return field, nil, nil
		}
		return field, []upcloud.Storage{found}, err
	case len(storage.TemplateSelectorTerms) > 0:
		matches, err := r.Templates.Select(ctx, storage.TemplateSelectorTerms, r.maxAge)
		return "spec.storage.templateSelectorTerms", matches, err
	default:
		return r.matchUKSImage(ctx)
	}
}

// matchUKSImage stays with the previous version's image for as long as UpCloud lists none for the new one.
func (r *resolution) matchUKSImage(ctx context.Context) (string, []upcloud.Storage, error) {
	cluster := r.uksVersion()
	if cluster == nil {
		return "the UKS node image", nil, nil
	}
	matches, err := r.Templates.ForUKS(ctx, cluster, r.maxAge)
	previous := template.UKSVersion(lo.FromPtr(r.previous.StorageTemplate).Title)
	if err == nil && len(matches) == 0 && previous != nil && cluster.AtLeast(previous) {
		matches, err = r.Templates.ForUKS(ctx, previous, r.maxAge)
	}
	return "the UKS node image for Kubernetes " + cluster.String(), matches, err
}

func (r *resolution) uksVersion() *version.Version {
	parsed, err := version.ParseMajorMinor(lo.FromPtr(r.class.Status.UKS).Version)
	if err != nil {
		return nil
	}
	return parsed
}

func (r *resolution) checkTemplate(candidate *upcloud.Storage) problem {
	storage := &r.class.Spec.Storage
	mode := r.class.Spec.Bootstrap.Mode()
	chosen := describeTemplate(candidate)
	image, cluster := template.UKSVersion(chosen.Title), r.uksVersion()
	switch {
	case candidate.Native && mode != "" && mode != v1alpha1.ModeTalos:
		return problemf(reasonStorageInvalid, "template %q is of type native and does not run cloud-init, which spec.bootstrap.%s needs; "+
			"choose a cloud-init template in spec.storage", chosen.Title, mode)
	case storage.Size != 0 && storage.Size < chosen.Size:
		return problemf(reasonStorageInvalid, "spec.storage.size is %d GB and template %q needs %d; raise it",
			storage.Size, chosen.Title, chosen.Size)
	case storage.Tier != "" && chosen.Tier != "" && storage.Tier != chosen.Tier:
		return problemf(reasonStorageInvalid, "spec.storage.tier is %s, but clones of private template %q must be %s; remove the field",
			storage.Tier, chosen.Title, chosen.Tier)
	case image != nil && cluster != nil && cluster.LessThan(image):
		return problemf(reasonStorageInvalid, "template %q is newer than the control plane, which runs %s; remove it from spec.storage",
			chosen.Title, cluster)
	default:
		return problem{}
	}
}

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
