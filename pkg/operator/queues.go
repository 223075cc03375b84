package operator

import (
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// plainQueues gives each controller that is registered with it client-go's work queue. The priority queue of
// controller-runtime v0.24 can deadlock when a busy controller stops, so that the process ignores SIGTERM and keeps the
// lease. Delete this once Karpenter core uses v0.25, which has the fix.
type plainQueues struct{ manager.Manager }

func (m plainQueues) GetControllerOptions() config.Controller {
	options := m.Manager.GetControllerOptions()
	options.UsePriorityQueue = new(false)
	return options
}
