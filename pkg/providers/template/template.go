// Package template finds the storage templates that a class's root disks are cloned from.
package template

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// uksTitlePrefix is followed by the minor version in the title of a UKS node image.
const uksTitlePrefix = "UpCloud K8s "

// Provider looks templates up, and keeps the last good answers through an outage.
type Provider struct {
	byUUID *lookup.Cache[upcloud.Storage]
	all    *lookup.Cache[[]upcloud.Storage]
}

func NewProvider(client *upcloud.Client, clk clock.PassiveClock) *Provider {
	return &Provider{
		byUUID: lookup.New(clk, client.GetStorage),
		all:    lookup.New(clk, func(ctx context.Context, _ string) ([]upcloud.Storage, error) { return client.ListTemplates(ctx) }),
	}
}

// Get returns a storage, which may turn out not to be a template.
func (p *Provider) Get(ctx context.Context, uuid string, maxAge time.Duration) (upcloud.Storage, error) {
	return p.byUUID.LastGood(ctx, uuid, maxAge)
}

// Select returns the templates that match any term, in whichever zone.
func (p *Provider) Select(ctx context.Context, terms []v1alpha1.TemplateSelectorTerm, maxAge time.Duration) ([]upcloud.Storage, error) {
	return p.filter(ctx, maxAge, func(t *upcloud.Storage) bool {
		return slices.ContainsFunc(terms, func(term v1alpha1.TemplateSelectorTerm) bool {
			return (term.UUID == "" || strings.EqualFold(term.UUID, t.UUID)) &&
				(term.Title == "" || term.Title == t.Title) && t.Labels.Contains(term.Labels)
		})
	})
}

// ForUKS returns UpCloud's own node images for a Kubernetes version. A private template of the same title is not one.
func (p *Provider) ForUKS(ctx context.Context, kubernetesVersion *version.Version, maxAge time.Duration) ([]upcloud.Storage, error) {
	return p.filter(ctx, maxAge, func(t *upcloud.Storage) bool {
		image := UKSVersion(t.Title)
		return t.Zone == "" && image != nil && image.Major() == kubernetesVersion.Major() && image.Minor() == kubernetesVersion.Minor()
	})
}

// UKSVersion returns the Kubernetes version in the title of a UKS node image, or nil for any other title.
func UKSVersion(title string) *version.Version {
	text, ok := strings.CutPrefix(title, uksTitlePrefix)
	parsed, err := version.ParseMajorMinor(text)
	if !ok || err != nil || parsed.String() != text {
		return nil
	}
	return parsed
}

func (p *Provider) filter(ctx context.Context, maxAge time.Duration, matches func(*upcloud.Storage) bool) ([]upcloud.Storage, error) {
	all, err := p.all.LastGood(ctx, "", maxAge)
	return lo.Filter(all, func(t upcloud.Storage, _ int) bool { return t.Type == upcloud.StorageTemplate && matches(&t) }), err
}
