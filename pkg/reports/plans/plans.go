// Package plans lists the plans as the scheduler sees them, with their prices and availability.
package plans

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
)

// Query chooses the plans to list. The zero value chooses all.
type Query struct {
	// At most one of NodePool and NodeClass is set.
	NodePool, NodeClass string
	Zones               []string
	MinCPU, MinGPUs     int
	MinMemoryBytes      float64
	NoGPUs              bool
	OnlyAvailable       bool
}

// Report is the output of plans.
type Report struct {
	Currency string `json:"currency"`
	// ListPricesOf is the date of the built-in list, if the prices are not the account's.
	ListPricesOf string `json:"listPricesOf,omitempty"`
	Plans        []Row  `json:"plans"`
	// FromCluster is true if the rows are limited by the cluster's NodeClasses.
	FromCluster bool `json:"-"`
}

// Row is one plan in one zone, for one class.
type Row struct {
	Plan         string              `json:"plan"`
	Zone         string              `json:"zone"`
	NodeClass    string              `json:"nodeClass,omitempty"`
	CapacityType string              `json:"capacityType"`
	CPU          int                 `json:"cpu"`
	MemoryMiB    int                 `json:"memoryMiB"`
	GPUs         int                 `json:"gpus"`
	GPUModel     string              `json:"gpuModel,omitempty"`
	DiskGB       int                 `json:"diskGB"`
	DiskTier     string              `json:"diskTier"`
	Allocatable  corev1.ResourceList `json:"allocatable"`
	HourlyPrice  float64             `json:"hourlyPrice,omitempty"`
	MonthlyPrice float64             `json:"monthlyPrice,omitempty"`
	// OverlayPrice is what a NodeOverlay tells the scheduler instead of HourlyPrice.
	OverlayPrice *float64 `json:"overlayPrice,omitempty"`
	Available    bool     `json:"available"`
	Reason       string   `json:"reason,omitempty"`
}

// List returns the matching plans of each NodeClass, cheapest first. If the cluster has no class, it uses a default one.
func List(ctx context.Context, s *session.Session, q *Query) (*Report, error) {
	classes, pool, err := q.subjects(ctx, s)
	if err != nil {
		return nil, s.Advised(err)
	}
	report := &Report{Currency: s.InstanceTypes.Currency(), Plans: []Row{}, FromCluster: classes[0].Name != ""}
	if s.ListPrices {
		report.ListPricesOf = published.Date
	}
	for _, class := range classes {
		offerings, err := Offerings(ctx, s, class, pool)
		if err != nil {
			return nil, err
		}
		rows := lo.FilterMap(offerings, func(o Offering, _ int) (Row, bool) {
			row := rowOf(s, &o)
			return row, q.matches(&row)
		})
		priced, unpriced := lo.FilterReject(rows, func(row Row, _ int) bool { return row.HourlyPrice > 0 })
		report.Plans = slices.Concat(report.Plans, priced, unpriced)
	}
	return report, nil
}

func (q *Query) matches(row *Row) bool {
	inZone := len(q.Zones) == 0 || slices.Contains(q.Zones, row.Zone)
	largeEnough := row.CPU >= q.MinCPU && row.GPUs >= q.MinGPUs && float64(row.MemoryMiB)*(1<<20) >= q.MinMemoryBytes
	excluded := (q.NoGPUs && row.GPUs > 0) || (q.OnlyAvailable && !row.Available)
	return inZone && largeEnough && !excluded
}

// subjects returns at least one resolved class, and the pool if one was named.
func (q *Query) subjects(ctx context.Context, s *session.Session) ([]*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	zones, err := s.ZoneIDs(ctx)
	if err != nil {
		return nil, nil, err
	}
	named := append(slices.Clone(q.Zones), s.Options.ClusterZone)
	if missing := lo.Without(lo.Compact(named), zones...); len(missing) > 0 {
		return nil, nil, fmt.Errorf("UpCloud has no zone %q; choose from %s", missing[0], strings.Join(zones, ", "))
	}
	classes, pool, err := q.stored(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	if len(classes) == 0 {
		wanted := lo.CoalesceSliceOrEmpty(lo.Uniq(q.Zones), lo.Compact([]string{s.Options.ClusterZone}), zones)
		class := dryrun.Assume(&v1alpha1.UpCloudNodeClass{Spec: v1alpha1.UpCloudNodeClassSpec{Zones: wanted}}, "")
		return []*v1alpha1.UpCloudNodeClass{class}, nil, nil
	}
	for i, class := range classes {
		// Keep the stored status if it is current, since that is what the scheduler uses.
		if !nodeclass.IsCurrent(class) && s.ListPrices {
			classes[i] = dryrun.Assume(class, cmp.Or(s.Options.ClusterZone, published.DefaultZone))
		} else if !nodeclass.IsCurrent(class) {
			if classes[i], err = s.Resolve(ctx, class); err != nil {
				return nil, nil, err
			}
		}
		for _, fault := range nodeclass.Faults(classes[i]) {
			s.Note("NodeClass %s is not ready: %s.", class.Name, fault.Message)
		}
		if launches := availability.UnlistedRefusal(class); launches != nil {
			s.Note("The controller is holding back offerings of NodeClass %s that may show as available here: %s.",
				class.Name, launches.Message)
		}
	}
	return classes, pool, nil
}

func (q *Query) stored(ctx context.Context, s *session.Session) ([]*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	name := q.NodeClass
	var pool *karpv1.NodePool
	if q.NodePool != "" {
		var err error
		if pool, err = s.NodePool(ctx, q.NodePool); err != nil {
			return nil, nil, err
		}
		name = v1alpha1.ClassNameOf(pool)
	}
	if name != "" {
		class, err := s.NodeClass(ctx, name)
		return []*v1alpha1.UpCloudNodeClass{class}, pool, err
	}
	list := &v1alpha1.UpCloudNodeClassList{}
	if s.Offline == nil {
		if err := s.Kube.Client.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
			return nil, nil, fmt.Errorf("%w; --no-cluster needs no access to it", err)
		}
	}
	return lo.ToSlicePtr(list.Items), nil, nil
}

func rowOf(s *session.Session, o *Offering) Row {
	plan := o.Shape.Plan
	price, _ := s.InstanceTypes.PriceOf(o.Shape.Node)
	row := Row{
		Plan: plan.Name, Zone: o.Zone(), NodeClass: o.Class.Name, CapacityType: o.CapacityType(),
		CPU: plan.Cores, MemoryMiB: plan.MemoryMiB, GPUs: plan.GPUs, GPUModel: plan.GPUModel,
		DiskGB: o.Shape.DiskGB, DiskTier: o.Shape.DiskTier, Allocatable: o.InstanceType.Allocatable(),
		HourlyPrice: bill.RoundHourly(price.Hourly), MonthlyPrice: bill.RoundMonthly(price.Monthly),
		Available: o.Obstacle == "", Reason: o.Obstacle,
	}
	if o.Price != price.Hourly {
		row.OverlayPrice = &o.Price
	}
	return row
}
