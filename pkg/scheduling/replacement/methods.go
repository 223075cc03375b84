// Package replacement adapts Karpenter core's disruption methods to the planner and the spend caps, and adds methods
// that merge nodes and make the planner's moves. The methods compute commands, and carry none out.
package replacement

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// passTime bounds the search of one method in one pass, as the other methods wait for it. The next pass carries on.
const passTime = 15 * time.Second

type Config struct {
	Planner *packing.Planner
	// Provisioner is core's, and reads the live cluster.
	Provisioner *provisioning.Provisioner
	// ProvisionerFor returns one like it that reads from kube.
	ProvisionerFor func(kube client.Client) *provisioning.Provisioner
	Queue          *disruption.Queue
	Recorder       events.Recorder
}

// Methods are the disruption methods of one controller. Only one may run at a time.
type Methods struct {
	// All has core's methods in their order, with merging before the consolidations and moves after them.
	All   []disruption.Method
	moves *moves
	// queued has the commands that were under way when the last pass began.
	queued []*disruption.Command
}

// NewMethods returns the methods that core's options in ctx turn on.
func NewMethods(ctx context.Context, config Config) *Methods {
	p := config.Planner
	simulator := newSimulator(config)
	shared := disruption.MakeConsolidation(p.Clock, p.Cluster, simulator.kube, simulator.current, p.Cloud, config.Recorder, config.Queue)
	moves := &moves{
		simulator: simulator, consolidatable: disruption.NewSingleNodeConsolidation(shared).ShouldDisrupt,
		splits: map[string]disruption.Command{},
	}
	all := disruption.NewMethods(ctx, p.Clock, p.Cluster, simulator.kube, simulator.current, p.Cloud, config.Recorder, config.Queue)
	for i, method := range all {
		switch core := method.(type) {
		case *disruption.Repair:
			all[i] = repair{core, &repacking{Method: core, simulator: simulator}}
		case *disruption.Drift, *disruption.StaticDrift:
			all[i] = &repacking{Method: core, simulator: simulator}
		case *disruption.MultiNodeConsolidation:
			c := &consolidation{simulator: simulator, validator: disruption.NewMultiConsolidationValidator(shared)}
			c.consolidator = disruption.NewMultiNodeConsolidation(shared, disruption.WithValidator(c))
			all[i] = c
		case *disruption.SingleNodeConsolidation:
			c := &consolidation{simulator: simulator, validator: disruption.NewSingleConsolidationValidator(shared)}
			c.consolidator = disruption.NewSingleNodeConsolidation(shared, disruption.WithValidator(c))
			all[i] = c
		}
	}
	// A merge comes before the consolidations, which could use up the budget or the address that it needs.
	all = slices.Insert(all, slices.IndexFunc(all, isConsolidation), disruption.Method(merge{simulator}))
	return &Methods{All: append(all, moves), moves: moves}
}

func isConsolidation(method disruption.Method) bool {
	return method.Reason() == karpv1.DisruptionReasonUnderutilized
}

// NoteOutcomes must be called before each pass. It records how the splits that have finished went. The method
// cannot do that itself, because core does not call a method that has no candidates.
func (m *Methods) NoteOutcomes(ctx context.Context) {
	m.moves.noteOutcomes(ctx)
	queued := m.moves.Queue.GetCommands()
	if !lo.Every(queued, m.queued) {
		// The last pass had to place the pods of a command's nodes too, and may have found no saving because of them. If
		// the command has failed, core sees no change in the cluster, and would not look again for five minutes.
		m.moves.Planner.Cluster.MarkUnconsolidated()
	}
	m.queued = queued
}

// repair embeds core's concrete type, because core's controller calls an unexported method of it after each pass.
// Embedding only the Method interface would hide that one.
type repair struct {
	*disruption.Repair
	repacking *repacking
}

func (r repair) ComputeCommands(ctx context.Context, budgets map[string]int, all ...*disruption.Candidate) ([]disruption.Command, error) {
	return r.repacking.ComputeCommands(ctx, budgets, all...)
}
