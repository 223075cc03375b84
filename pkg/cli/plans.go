package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/plans"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const listPricesRemark = "Prices are from the built-in list of UpCloud's published prices of " + published.Date +
	", and an account's own may differ."

type plansFlags struct {
	plans.Query
	memory string
}

func plansCommand() command {
	return command{
		name: "plans", summary: "List the plans as the scheduler sees them, with prices and availability.",
		formats: []string{formatTable, formatJSON}, readsSettings: true,
		details: "Prices cover the plan, the root disk and public addresses. Each NodeClass of the cluster gets its own rows; with no\n" +
			"cluster or no NodeClass they are for a class with default settings. The exit code is 1 if nothing matches.",
		define: func(flags *pflag.FlagSet) runner {
			f := &plansFlags{}
			flags.StringSliceVar(&f.Zones, "zone", nil, "Only these zones.")
			flags.IntVar(&f.MinCPU, "cpu", 0, "Only plans with at least this many cores.")
			flags.StringVar(&f.memory, "memory", "", "Only plans with at least this much memory, such as 16Gi. A bare number is in GiB.")
			flags.IntVar(&f.MinGPUs, "gpu", 0, "Only plans with at least this many GPUs. Given as 0, only plans with none.")
			flags.StringVar(&f.NodePool, "nodepool", "", "Only what this NodePool allows, with its limits and NodeOverlays applied.")
			flags.StringVar(&f.NodeClass, "nodeclass", "", "Only this NodeClass.")
			flags.BoolVar(&f.OnlyAvailable, "available", false, "Only what can be launched now.")
			flags.Bool(flagNoCluster, false, "Do not look at any cluster.")
			flags.Bool(flagListPrices, false, "Use the built-in list of published prices, which needs no credentials.")
			return f.run
		},
	}
}

func (f *plansFlags) run(ctx context.Context, in *invocation) error {
	if err := f.finishQuery(in); err != nil {
		return err
	}
	s, err := in.openLoaded(ctx, true, needsAccount)
	if errors.Is(err, upcloud.ErrNoCredentials) {
		return fmt.Errorf("%w; --list-prices needs none", err)
	}
	if err != nil {
		return err
	}
	report, err := plans.List(ctx, s, &f.Query)
	if err != nil {
		return err
	}
	if s.ListPrices {
		in.note("%s Availability ignores stock and quota.", listPricesRemark)
	}
	switch err := writeResult(in, report, (*page).plans); {
	case err != nil || len(report.Plans) > 0:
		return err
	case report.FromCluster:
		return errors.New("no plan matches; --no-cluster shows what the cluster's NodeClasses and NodePools leave out")
	default:
		return errors.New("no plan matches")
	}
}

// finishQuery validates the flags, and fills in the parts of the query that no flag sets directly.
func (f *plansFlags) finishQuery(in *invocation) error {
	text := cmp.Or(f.memory, "0")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "Gi"
	}
	memory, err := resource.ParseQuantity(text)
	switch {
	case err != nil || memory.Sign() < 0:
		return usagef("--memory is %q, and must be an amount such as 16Gi", f.memory)
	case f.MinCPU < 0 || f.MinGPUs < 0:
		return usagef("--cpu and --gpu must not be negative")
	case f.NodePool != "" && f.NodeClass != "":
		return usagef("give --nodepool or --nodeclass, not both")
	}
	f.MinMemoryBytes = memory.AsApproximateFloat64()
	f.NoGPUs = in.flags.Changed("gpu") && f.MinGPUs == 0
	return nil
}

func (p *page) plans(l *plans.Report) {
	if len(l.Plans) == 0 {
		return
	}
	unit := cmp.Or(l.Currency, "PRICE")
	rows := [][]string{
		{"NODECLASS", "PLAN", "ZONE", "CPU", "MEMORY", "GPU", "DISK", "ALLOCATABLE", unit + "/HOUR", unit + "/MONTH", "AVAILABLE"},
	}
	for _, row := range lo.ToSlicePtr(l.Plans) {
		hourly, monthly := "-", "-"
		if row.HourlyPrice > 0 {
			hourly, monthly = fmt.Sprintf("%.4f", row.HourlyPrice), fmt.Sprintf("%.2f", row.MonthlyPrice)
		}
		if row.OverlayPrice != nil {
			hourly += fmt.Sprintf(" (overlay %.4f)", *row.OverlayPrice)
		}
		allocatable := fmt.Sprintf("%dm, %dMi, %d pods",
			row.Allocatable.Cpu().MilliValue(), row.Allocatable.Memory().Value()>>20, row.Allocatable.Pods().Value())
		if offered := row.Allocatable[v1alpha1.ResourceNVIDIAGPU]; offered.Value() > int64(row.GPUs) {
			allocatable += fmt.Sprintf(", %d GPU slices", offered.Value())
		}
		available := "yes"
		if !row.Available {
			available = "no: " + row.Reason
		}
		rows = append(rows, []string{
			row.NodeClass, row.Plan, row.Zone, strconv.Itoa(row.CPU), fmt.Sprintf("%gGi", float64(row.MemoryMiB)/1024),
			strconv.Itoa(row.GPUs), fmt.Sprintf("%dGB %s", row.DiskGB, row.DiskTier), allocatable, hourly, monthly, available,
		})
	}
	// The column of the NodeClass is left out if there is only one.
	if len(lo.UniqBy(l.Plans, func(row plans.Row) string { return row.NodeClass })) == 1 {
		rows = lo.Map(rows, func(row []string, _ int) []string { return row[1:] })
	}
	p.table(rows)
}
