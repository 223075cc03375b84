// Package instancetype turns UpCloud's plans into core's instance types, and knows which of their offerings can be
// launched now.
package instancetype

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patrickmn/go-cache"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// firstLoadWait lets the calls that core makes at start-up wait for the catalogue instead of failing.
const firstLoadWait = 20 * time.Second

type Config struct {
	Client *upcloud.Client
	// Catalogue, if set, lists the plans in place of Client.
	Catalogue upcloud.Catalogue
	Pricing   *pricing.Provider
	// Kube is nil where there is no cluster.
	Kube  client.Reader
	Clock clock.PassiveClock
	// ClusterZone is for classes that name no zone.
	ClusterZone string
	// MemoryOverhead is the share of a plan's memory that the kernel is assumed to keep, until a node shows the truth.
	MemoryOverhead float64
}

// Provider answers from memory.
type Provider struct {
	Pricer
	// Availability is the record of what cannot be bought now.
	Availability *availability.Record
	// Quota reads the account, and tells Availability.
	Quota *quota.Provider

	config    Config
	catalogue lookup.Copy[catalogue]
	learned   atomic.Pointer[LearnedMemory]
	findings  atomic.Pointer[learned.Findings]
	started   time.Time

	// refusedTiers is replaced as a whole, and read without a lock, as the planner asks for shapes very often.
	refusedTiers atomic.Pointer[[]v1alpha1.RefusedTier]

	building sync.Mutex
	built    *cache.Cache
}

// inputs is everything that a class's instance types depend on.
type inputs struct {
	pricerInputs
	classVersion string
	learned      *LearnedMemory
	availability uint64
}

type built struct {
	inputs inputs
	types  []variants
}

// variants holds a plan's instance type for pools that ask for it by name or family, and for all others. They differ
// only for a discontinued plan.
type variants struct {
	family         string
	named, unnamed *cloudprovider.InstanceType
}

// NewProvider returns a provider with no catalogue yet.
func NewProvider(config Config) *Provider {
	if config.Catalogue == nil {
		config.Catalogue = config.Client
	}
	p := &Provider{
		Availability: availability.NewRecord(config.Clock), config: config, started: time.Now(), built: cache.New(time.Hour, 0),
	}
	p.Pricer = Pricer{now: config.Clock.Now, inputs: func() pricerInputs {
		return pricerInputs{
			catalogue: p.catalogue.Get(), prices: config.Pricing.List(), findings: p.findings.Load(), refusedTiers: p.refusedTiers.Load(),
		}
	}}
	p.Quota = quota.NewProvider(quota.Config{
		Client: config.Client, Kube: config.Kube, Clock: config.Clock, OnRefresh: p.Availability.SetAccount,
	})
	return p
}

// List returns every plan's instance type for a class, launchable or not. The slice is the caller's, but the types are
// shared and must not be changed. The requirements only decide whether discontinued plans are available.
func (p *Provider) List(
	ctx context.Context, class *v1alpha1.UpCloudNodeClass, requirements scheduling.Requirements,
) ([]*cloudprovider.InstanceType, error) {
	if err := p.awaitFirstLoad(ctx); err != nil {
		return nil, err
	}
	all := p.typesFor(class)
	types := make([]*cloudprovider.InstanceType, len(all))
	for i, v := range all {
		types[i] = v.unnamed
		if v.named != v.unnamed && NamesPlan(requirements, v.named.Name, v.family) {
			types[i] = v.named
		}
	}
	return types, nil
}

// NamesPlan reports whether the requirements list a plan or its family. A discontinued plan is offered only then.
func NamesPlan(requirements scheduling.Requirements, plan, family string) bool {
	return Names(requirements, corev1.LabelInstanceTypeStable, plan) || Names(requirements, v1alpha1.LabelInstanceFamily, family)
}

// Names reports whether the requirements list a value, rather than merely allow it.
func Names(requirements scheduling.Requirements, key, value string) bool {
	requirement, ok := requirements[key]
	return ok && requirement.Operator() == corev1.NodeSelectorOpIn && requirement.Has(value)
}

func (p *Provider) awaitFirstLoad(ctx context.Context) error {
	for p.catalogue.Get() == nil || p.config.Pricing.List() == nil {
		if ctx.Err() != nil || time.Since(p.started) > firstLoadWait {
			return errors.New("UpCloud's plans and prices have not loaded yet; the UpCloudNodeClass's conditions say why")
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

// typesFor builds new objects whenever an input changes, because core freezes what it derives from them.
func (p *Provider) typesFor(class *v1alpha1.UpCloudNodeClass) []variants {
	p.building.Lock()
	defer p.building.Unlock()
	current := inputs{
		pricerInputs: p.inputs(), classVersion: class.ResourceVersion, learned: p.learned.Load(), availability: p.Availability.Version(),
	}
	stored, _ := p.built.Get(string(class.UID))
	if previous, ok := stored.(*built); ok && previous.inputs == current && current.classVersion != "" {
		return previous.types
	}
	builder := builder{provider: p, class: class, inputs: current, zones: class.WantedZones(p.config.ClusterZone), keys: learnedKeys(class)}
	types := make([]variants, len(current.catalogue.plans))
	for i := range current.catalogue.plans {
		types[i] = builder.variants(&current.catalogue.plans[i])
	}
	p.built.DeleteExpired()
	p.built.SetDefault(string(class.UID), &built{inputs: current, types: types})
	return types
}
