package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const listPricesRemark = "Prices are from the built-in list of UpCloud's published prices of " + published.Date + ", and an account's own may differ."

type plansFlags struct {
	zones                     []string
	cpu, gpu                  int
	memory, pool, class       string
	onlyAvailable, standalone bool
	listPrices                bool
}

// planList is the output of plans.
type planList struct {
	Currency string `json:"currency"`
	// ListPricesOf is the date of the built-in list, if the prices are not the account's.
	ListPricesOf string    `json:"listPricesOf,omitempty"`
	Plans        []planRow `json:"plans"`
}

type planRow struct {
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

func plansCommand() command {
	return command{
		name: "plans", summary: "List the plans as the scheduler sees them, with prices and availability.", formats: []string{formatTable, formatJSON},
		details: "Prices cover the plan, the root disk and public addresses. Each NodeClass of the cluster gets its own rows; with no\n" +
			"cluster or no NodeClass they are for a class with default settings. The exit code is 1 if nothing matches.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			f := &plansFlags{}
			flags.StringSliceVar(&f.zones, "zone", nil, "Only these zones.")
			flags.IntVar(&f.cpu, "cpu", 0, "Only plans with at least this many cores.")
			flags.StringVar(&f.memory, "memory", "", "Only plans with at least this much memory, such as 16Gi. A bare number is in GiB.")
			flags.IntVar(&f.gpu, "gpu", 0, "Only plans with at least this many GPUs. Given as 0, only plans with none.")
			flags.StringVar(&f.pool, "nodepool", "", "Only what this NodePool allows, with its limits and NodeOverlays applied.")
			flags.StringVar(&f.class, "nodeclass", "", "Only this NodeClass.")
			flags.BoolVar(&f.onlyAvailable, "available", false, "Only what can be launched now.")
			flags.BoolVar(&f.standalone, "no-cluster", false, "Do not look at any cluster.")
			flags.BoolVar(&f.listPrices, "list-prices", false, "Use the built-in list of published prices, which needs no credentials.")
			addSettingsFlags(flags)
			return f.run
		},
	}
}

func (f *plansFlags) run(ctx context.Context, in *invocation) error {
	matches, err := f.filter(in.flags.Changed("gpu"))
	if err != nil {
		return err
	}
	s, err := openPriced(ctx, in, !f.standalone, lo.Ternary(f.listPrices, fromList, fromAccount))
	if errors.Is(err, upcloud.ErrNoCredentials) {
		return fmt.Errorf("%w; --list-prices needs none", err)
	}
	if err != nil {
		return err
	}
	classes, pool, err := f.subjects(ctx, s)
	if err != nil {
		return advised(err)
	}
	list := planList{Currency: s.InstanceTypes.Currency(), Plans: []planRow{}}
	if s.listPrices {
		list.ListPricesOf = published.Date
		in.note("%s Availability ignores stock and quota.", listPricesRemark)
	}
	for _, class := range classes {
		offerings, err := s.offerings(ctx, class, pool)
		if err != nil {
			return err
		}
		rows := lo.Map(offerings, func(o offering, _ int) planRow { return s.planRow(&o) })
		priced, unpriced := lo.FilterReject(lo.Filter(rows, matches), func(row planRow, _ int) bool { return row.HourlyPrice > 0 })
		list.Plans = slices.Concat(list.Plans, priced, unpriced)
	}
	if in.format == formatJSON {
		err = writeJSON(in.stdout, list)
	} else if len(list.Plans) > 0 {
		err = writeTable(in.stdout, list.table())
	}
	if err == nil && len(list.Plans) == 0 {
		return errors.New("no plan matches" + lo.Ternary(classes[0].Name == "", "", "; --no-cluster shows what the cluster's NodeClasses and NodePools leave out"))
	}
	return err
}

func (f *plansFlags) filter(gpuGiven bool) (func(planRow, int) bool, error) {
	text := lo.CoalesceOrEmpty(f.memory, "0")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "Gi"
	}
	memory, err := resource.ParseQuantity(text)
	switch {
	case err != nil || memory.Sign() < 0:
		return nil, usagef("--memory is %q, and must be an amount such as 16Gi", f.memory)
	case f.cpu < 0 || f.gpu < 0:
		return nil, usagef("--cpu and --gpu must not be negative")
	case f.pool != "" && f.class != "":
		return nil, usagef("give --nodepool or --nodeclass, not both")
	}
	return func(row planRow, _ int) bool {
		return (len(f.zones) == 0 || slices.Contains(f.zones, row.Zone)) && (row.Available || !f.onlyAvailable) &&
			row.CPU >= f.cpu && memory.AsApproximateFloat64() <= float64(row.MemoryMiB)*(1<<20) &&
			row.GPUs >= f.gpu && (!gpuGiven || f.gpu > 0 || row.GPUs == 0)
	}, nil
}

// subjects returns at least one resolved class, and the pool if one was named.
func (f *plansFlags) subjects(ctx context.Context, s *session) ([]*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	zones, err := s.zoneIDs(ctx)
	if err != nil {
		return nil, nil, err
	}
	if missing := lo.Without(append(slices.Clone(f.zones), s.opts.ClusterZone), append(slices.Clone(zones), "")...); len(missing) > 0 {
		return nil, nil, fmt.Errorf("UpCloud has no zone %q; choose from %s", missing[0], strings.Join(zones, ", "))
	}
	classes, pool, err := f.stored(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	if len(classes) == 0 {
		wanted := lo.CoalesceSliceOrEmpty(lo.Uniq(f.zones), lo.Compact([]string{s.opts.ClusterZone}), zones)
		return []*v1alpha1.UpCloudNodeClass{defaultClass(wanted)}, nil, nil
	}
	for i, class := range classes {
		// Keep the stored status if it is current, since that is what the scheduler uses.
		if !judged(class) && s.listPrices {
			classes[i] = dryrun.Assume(class, cmp.Or(s.opts.ClusterZone, published.DefaultZone))
		} else if !judged(class) {
			if classes[i], err = s.resolve(ctx, class); err != nil {
				return nil, nil, err
			}
		}
		for _, fault := range faults(classes[i]) {
			s.note("NodeClass %s is not ready: %s.", class.Name, fault.Message)
		}
		if launches := class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy); launches.IsFalse() {
			s.note("The controller is holding back offerings of NodeClass %s that may show as available here: %s.", class.Name, launches.Message)
		}
	}
	return classes, pool, nil
}

func (f *plansFlags) stored(ctx context.Context, s *session) ([]*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	name := f.class
	var pool *karpv1.NodePool
	if f.pool != "" {
		var err error
		if pool, err = s.nodePool(ctx, f.pool); err != nil {
			return nil, nil, err
		}
		name = pool.Spec.Template.Spec.NodeClassRef.Name
	}
	if name != "" {
		class, err := s.nodeClass(ctx, name)
		return []*v1alpha1.UpCloudNodeClass{class}, pool, err
	}
	list := &v1alpha1.UpCloudNodeClassList{}
	if s.offline == nil {
		if err := s.kube.Client.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
			return nil, nil, fmt.Errorf("%w; --no-cluster needs no access to it", err)
		}
	}
	return lo.ToSlicePtr(list.Items), nil, nil
}

func (s *session) zoneIDs(ctx context.Context) ([]string, error) {
	zones, err := s.Networks.Zones(ctx, requestTimeout)
	return slices.Sorted(slices.Values(lo.Map(zones, func(zone upcloud.Zone, _ int) string { return zone.ID }))), err
}

// defaultClass is a class that names only a public template, as it would be once resolved.
func defaultClass(zones []string) *v1alpha1.UpCloudNodeClass {
	return dryrun.Assume(&v1alpha1.UpCloudNodeClass{Spec: v1alpha1.UpCloudNodeClassSpec{Zones: zones}}, "")
}

func (s *session) planRow(o *offering) planRow {
	plan := o.shape.Plan
	price, _ := s.InstanceTypes.PriceOf(o.shape.Node)
	row := planRow{
		Plan: plan.Name, Zone: o.Zone(), NodeClass: o.class.Name, CapacityType: o.CapacityType(),
		CPU: plan.Cores, MemoryMiB: plan.MemoryMiB, GPUs: plan.GPUs, GPUModel: plan.GPUModel, DiskGB: o.shape.DiskGB, DiskTier: o.shape.DiskTier,
		Allocatable: o.instanceType.Allocatable(), HourlyPrice: bill.RoundHourly(price.Hourly), MonthlyPrice: bill.RoundMonthly(price.Monthly),
		Available: o.obstacle == "", Reason: o.obstacle,
	}
	if o.Price != price.Hourly {
		row.OverlayPrice = &o.Price
	}
	return row
}

func (l *planList) table() [][]string {
	unit := lo.CoalesceOrEmpty(l.Currency, "PRICE")
	rows := [][]string{{"NODECLASS", "PLAN", "ZONE", "CPU", "MEMORY", "GPU", "DISK", "ALLOCATABLE", unit + "/HOUR", unit + "/MONTH", "AVAILABLE"}}
	for i := range l.Plans {
		p := &l.Plans[i]
		hourly, monthly := "-", "-"
		if p.HourlyPrice > 0 {
			hourly, monthly = fmt.Sprintf("%.4f", p.HourlyPrice), fmt.Sprintf("%.2f", p.MonthlyPrice)
		}
		if p.OverlayPrice != nil {
			hourly += fmt.Sprintf(" (overlay %.4f)", *p.OverlayPrice)
		}
		allocatable := fmt.Sprintf("%dm, %dMi, %d pods", p.Allocatable.Cpu().MilliValue(), p.Allocatable.Memory().Value()>>20, p.Allocatable.Pods().Value())
		if offered := p.Allocatable[v1alpha1.ResourceNVIDIAGPU]; offered.Value() > int64(p.GPUs) {
			allocatable += fmt.Sprintf(", %d GPU slices", offered.Value())
		}
		rows = append(rows, []string{
			p.NodeClass, p.Plan, p.Zone, strconv.Itoa(p.CPU), fmt.Sprintf("%gGi", float64(p.MemoryMiB)/1024), strconv.Itoa(p.GPUs),
			fmt.Sprintf("%dGB %s", p.DiskGB, p.DiskTier), allocatable,
			hourly, monthly, lo.Ternary(p.Available, "yes", "no: "+p.Reason),
		})
	}
	if len(lo.UniqBy(l.Plans, func(p planRow) string { return p.NodeClass })) == 1 {
		return lo.Map(rows, func(row []string, _ int) []string { return row[1:] })
	}
	return rows
}
