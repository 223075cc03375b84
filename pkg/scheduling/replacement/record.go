package replacement

import (
	"context"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Methods returns the controller's disruption methods in their order. They compute commands, and carry none out.
func Methods(ctx context.Context, config Config) []disruption.Method {
	return NewController(ctx, config).methods
}

// recording writes on each replacement why it is bought.
type recording struct{ disruption.Method }

func recorded(methods []disruption.Method) []disruption.Method {
	return lo.Map(methods, func(method disruption.Method, _ int) disruption.Method { return recording{method} })
}

func (r recording) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	ctx = purchase.Begin(ctx)
	commands, err := r.Method.ComputeCommands(ctx, budgets, candidates...)
	purchase.Replacing(ctx, r.Reason(), commands)
	return commands, err
}

func (r recording) SetNodePoolTotals(totals poolTotals) {
	if setter, ok := r.Method.(disruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
}
