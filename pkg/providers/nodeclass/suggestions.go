package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// mostListed keeps a list within the length of a condition's message.
const mostListed = 6

// existing is something in the account that a selector could have named.
type existing struct {
	name, uuid string
	labels     upcloud.Labels
	// public is true for what UpCloud gives to every account.
	public bool
}

// origin sorts the account's own resources before the public ones.
func (e existing) origin() int {
	if e.public {
		return 1
	}
	return 0
}

// selection is what a selector that matched nothing asked for.
type selection struct {
	name, uuid string
	byLabels   bool
}

// list names the likeliest first: those nearest to what was asked for, and then the account's own.
func (s selection) list(all []existing) string {
	distances := lo.SliceToMap(all, func(e existing) (string, int) { return e.uuid, s.distance(e) })
	slices.SortFunc(all, func(a, b existing) int {
		return cmp.Or(cmp.Compare(distances[a.uuid], distances[b.uuid]), cmp.Compare(a.origin(), b.origin()),
			cmp.Compare(a.name, b.name), cmp.Compare(a.uuid, b.uuid))
	})
	return pretty.Slice(lo.Map(all, func(e existing, _ int) string {
		if s.byLabels && !e.public {
			return fmt.Sprintf("%.64q (%s, labels: %.80s)", e.name, e.uuid, cmp.Or(labels.Set(e.labels).String(), "none"))
		}
		return fmt.Sprintf("%.64q (%s)", e.name, e.uuid)
	}), mostListed)
}

// distance is 0 for a name that contains what was asked for. Both the name and the UUID are compared, because users
// often write a name where a UUID belongs.
func (s selection) distance(e existing) int {
	wanted := strings.ToLower(fmt.Sprintf("%.64s", cmp.Or(s.name, s.uuid)))
	name := strings.ToLower(e.name)
	if strings.Contains(name, wanted) {
		return 0
	}
	return min(levenshtein.ComputeDistance(wanted, name), levenshtein.ComputeDistance(wanted, e.uuid))
}

// listAge lets a message reuse the list that the selector has just been tried on.
func (r *resolution) listAge() time.Duration { return max(r.maxAge, editedMaxAge) }

// templatesOnOffer returns advice that lists the templates a NodeClass could use in a zone, or in any zone for "".
func (r *resolution) templatesOnOffer(ctx context.Context, zone string) string {
	storage := &r.class.Spec.Storage
	// An empty term matches every template.
	all, err := r.Templates.Select(ctx, []v1alpha1.TemplateSelectorTerm{{}}, r.listAge())
	uksImage := storage.Template == "" && len(storage.TemplateSelectorTerms) == 0
	usable := lo.FilterMap(all, func(t upcloud.Storage, _ int) (existing, bool) {
		inZone := zone == "" || t.Zone == "" || t.Zone == zone
		suitable := !uksImage || template.UKSVersion(t.Title) != nil
		return existing{name: t.Title, uuid: t.UUID, labels: t.Labels, public: t.Zone == ""}, inZone && suitable
	})
	if err != nil || len(usable) == 0 {
		return "set spec.storage.template to a UUID from `upctl storage list --template --public`"
	}
	if uksImage {
		return "wait until UpCloud publishes it, or set spec.storage.template to one of " +
			selection{name: "UpCloud K8s " + lo.FromPtr(r.class.Status.UKS).Version}.list(usable)
	}
	term := lo.FirstOrEmpty(storage.TemplateSelectorTerms)
	asked := selection{name: term.Title, uuid: cmp.Or(storage.Template, term.UUID), byLabels: len(term.Labels) > 0}
	return "choose from " + asked.list(usable)
}

// networksOnOffer returns advice that lists the networks an interface could use in a zone.
func (r *resolution) networksOnOffer(ctx context.Context, zone string, nic *v1alpha1.Interface) string {
	all, err := r.Networks.Select(ctx, zone, []v1alpha1.NetworkSelectorTerm{{}}, r.listAge())
	term := lo.FirstOrEmpty(nic.NetworkSelectorTerms)
	asked := selection{name: term.Name, uuid: cmp.Or(nic.Network, term.UUID), byLabels: len(term.Labels) > 0}
	fix := "choose from " + asked.list(
		lo.Map(all, func(n upcloud.Network, _ int) existing { return existing{name: n.Name, uuid: n.UUID, labels: n.Labels} }))
	switch {
	case err != nil:
		return "choose from `upctl network list --zone " + zone + "`"
	case len(all) == 0:
		return "the account has none in " + zone + ", so create one there, or choose another zone in spec.zones"
	case nic.Network != "" && len(r.class.Status.Zones) > 1:
		return "a network belongs to one zone, so use networkSelectorTerms, and " + fix
	default:
		return fix
	}
}

// listings are the lists that only a message needs. They are read for a class that names something that is not there.
type listings struct {
	clusters, groups *lookup.Cache[[]existing]
}

func newListings(config *Config) listings {
	return listings{
		clusters: lookup.New(config.Clock, func(ctx context.Context, _ string) ([]existing, error) {
			clusters, err := config.Client.ListManagedClusters(ctx)
			return lo.Map(clusters, func(c upcloud.ManagedCluster, _ int) existing { return existing{name: c.Name, uuid: c.UUID} }), err
		}),
		groups: lookup.New(config.Clock, func(ctx context.Context, _ string) ([]existing, error) {
			groups, err := config.Client.ListServerGroups(ctx)
			return lo.Map(groups, func(g upcloud.ServerGroup, _ int) existing { return existing{name: g.Title, uuid: g.UUID} }), err
		}),
	}
}

// uuidsOnOffer returns advice that lists the valid UUIDs for a field. If the list cannot be read, it suggests the upctl
// command instead.
func (r *resolution) uuidsOnOffer(ctx context.Context, listing *lookup.Cache[[]existing], given, command string) string {
	switch all, err := listing.LastGood(ctx, "", r.listAge()); {
	case err != nil:
		return "use a UUID from `" + command + "`"
	case len(all) == 0:
		return "the account has none that these credentials can see"
	default:
		return "use the UUID of one of " + selection{uuid: given}.list(slices.Clone(all))
	}
}
