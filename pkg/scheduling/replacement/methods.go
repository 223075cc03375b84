// Package replacement adapts Karpenter core's disruption methods to the planner and the spend caps, and adds a method
// that splits nodes. The methods compute commands, and carry none out.
package replacement

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// passTime bounds the search of one method in one pass, as the other methods wait for it. The next pass carries on.
const passTime = 15 * time.Second

// Config sets up Methods.
type Config struct {
	Planner *packing.Planner
	// Provisioner is core's, and reads the live cluster.
	Provisioner *provisioning.Provisioner
	// ProvisionerFor returns one like it that reads from kube. It is needed only if the Planner has a Ledger.
	ProvisionerFor func(kube client.Client) *provisioning.Provisioner
	Queue          *disruption.Queue
	Recorder       events.Recorder
	// BillingHour is an hour, except in tests.
	BillingHour time.Duration
}

// Methods are the disruption methods of one controller. Only one may run at a time.
type Methods struct {
	// All has core's methods in their order, and then splitting.
	All   []disruption.Method
	split *split
}

// NewMethods returns the methods that core's options in ctx turn on.
func NewMethods(ctx context.Context, config Config) *Methods {
	p := config.Planner
	simulator := newSimulator(config)
	shared := disruption.MakeConsolidation(p.Clock, p.Cluster, p.Kube, simulator.provisioner, p.Cloud, config.Recorder, config.Queue)
	split := newSplit(config, simulator, disruption.NewSingleNodeConsolidation(shared).ShouldDisrupt)
	consolidationWith := func(validator disruption.Validator) *consolidation {
		return &consolidation{planner: p, simulator: simulator, split: split, validator: validator}
	}
	all := disruption.NewMethods(ctx, p.Clock, p.Cluster, p.Kube, simulator.provisioner, p.Cloud, config.Recorder, config.Queue)
	for i, method := range all {
		switch core := method.(type) {
		case *disruption.Repair:
			all[i] = repair{core, newRepacking(config, simulator)}
		case *disruption.Drift:
			all[i] = drift{core, newRepacking(config, simulator)}
		case *disruption.StaticDrift:
			all[i] = staticDrift{core, newRepacking(config, simulator)}
		case *disruption.MultiNodeConsolidation:
			ours := consolidationWith(disruption.NewMultiConsolidationValidator(shared))
			all[i] = multiNode{disruption.NewMultiNodeConsolidation(shared, disruption.WithValidator(ours)), ours}
		case *disruption.SingleNodeConsolidation:
			ours := consolidationWith(disruption.NewSingleConsolidationValidator(shared))
			all[i] = singleNode{disruption.NewSingleNodeConsolidation(shared, disruption.WithValidator(ours)), ours}
		}
	}
	return &Methods{All: append(all, split), split: split}
}

// NoteOutcomes must be called before each pass. It records how the splits that have finished went. The split method
// cannot do that itself, because core does not call a method that has no candidates.
func (m *Methods) NoteOutcomes(ctx context.Context) { m.split.noteOutcomes(ctx) }

// Each adapted method embeds core's concrete type. Core's controller looks for further methods on it, some of them
// unexported, which embedding the Method interface would hide.
type (
	repair struct {
		*disruption.Repair
		ours *repacking
	}
	drift struct {
		*disruption.Drift
		ours *repacking
	}
	staticDrift struct {
		*disruption.StaticDrift
		ours *repacking
	}
	multiNode struct {
		*disruption.MultiNodeConsolidation
		ours *consolidation
	}
	singleNode struct {
		*disruption.SingleNodeConsolidation
		ours *consolidation
	}
)

func (m repair) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	return m.ours.computeCommands(ctx, m.Repair, budgets, all)
}

func (m drift) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	return m.ours.computeCommands(ctx, m.Drift, budgets, all)
}

func (m staticDrift) ComputeCommands(
	ctx context.Context, budgets map[string]int, all ...*disruption.Candidate,
) ([]disruption.Command, error) {
	return m.ours.computeCommands(ctx, m.StaticDrift, budgets, all)
}

func (m multiNode) ComputeCommands(
	ctx context.Context, budgets map[string]int, all ...*disruption.Candidate,
) ([]disruption.Command, error) {
	return m.ours.computeCommands(ctx, m.MultiNodeConsolidation, budgets, all)
}

func (m singleNode) ComputeCommands(
	ctx context.Context, budgets map[string]int, all ...*disruption.Candidate,
) ([]disruption.Command, error) {
	return m.ours.computeCommands(ctx, m.SingleNodeConsolidation, budgets, all)
}

func (m multiNode) SetNodePoolTotals(totals poolTotals) {
	m.MultiNodeConsolidation.SetNodePoolTotals(totals)
	m.ours.setNodePoolTotals(totals)
}

func (m singleNode) SetNodePoolTotals(totals poolTotals) {
	m.SingleNodeConsolidation.SetNodePoolTotals(totals)
	m.ours.setNodePoolTotals(totals)
}
