// Package replacement adapts core's disruption methods to the planner, and adds one of its own, which splits nodes.
package replacement

import (
	"context"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/packing"
)

// Config sets up the methods.
type Config struct {
	Planner *packing.Planner
	// Provisioner and Queue are core's.
	Provisioner *provisioning.Provisioner
	Queue       *disruption.Queue
	Recorder    events.Recorder
	// BillingHour is an hour, except in tests.
	BillingHour time.Duration
}

// Methods returns core's disruption methods in their order, and splitting after them.
func Methods(ctx context.Context, config Config) []disruption.Method {
	p := config.Planner
	shared := disruption.MakeConsolidation(p.Clock, p.Cluster, p.Kube, config.Provisioner, p.Cloud, config.Recorder, config.Queue)
	cores := disruption.NewMethods(ctx, p.Clock, p.Cluster, p.Kube, config.Provisioner, p.Cloud, config.Recorder, config.Queue)
	methods := lo.Map(cores, func(method disruption.Method, _ int) disruption.Method {
		switch method.(type) {
		case *disruption.Drift, *disruption.Repair:
			return &repacking{Method: method, planner: p}
		case *disruption.MultiNodeConsolidation:
			c := &consolidation{planner: p, validator: disruption.NewMultiConsolidationValidator(shared)}
			c.consolidator = disruption.NewMultiNodeConsolidation(shared, disruption.WithValidator(c))
			return c
		case *disruption.SingleNodeConsolidation:
			c := &consolidation{planner: p, validator: disruption.NewSingleConsolidationValidator(shared)}
			c.consolidator = disruption.NewSingleNodeConsolidation(shared, disruption.WithValidator(c))
			return c
		default:
			return method
		}
	})
	return append(methods, newSplit(config, disruption.NewSingleNodeConsolidation(shared).ShouldDisrupt))
}
