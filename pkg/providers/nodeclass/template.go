package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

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
