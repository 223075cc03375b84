package operator

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

func TestOperator(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Operator")
}

// idleManager is as much of a manager as it takes to build a controller. It runs none.
type idleManager struct{ manager.Manager }

func (idleManager) Add(manager.Runnable) error { return nil }

func (idleManager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true), Logger: logr.Discard()}
}

var _ = Describe("A controller", func() {
	// With the priority queue, one of the first few rounds hangs.
	It("stops while its queue is busy", func(ctx SpecContext) {
		const items = 500
		for round := range 200 {
			running, stop := context.WithCancel(ctx)
			var reconciled atomic.Int32
			busy, err := controller.NewTyped("busy", plainQueues{idleManager{}}, controller.TypedOptions[int]{
				MaxConcurrentReconciles: 50,
				Reconciler: reconcile.TypedFunc[int](func(context.Context, int) (reconcile.Result, error) {
					if reconciled.Add(1) == items/2 {
						stop()
					}
					return reconcile.Result{}, nil
				}),
			})
			Expect(err).NotTo(HaveOccurred())
			Expect(busy.Watch(source.TypedFunc[int](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[int]) error {
				for item := range items {
					queue.Add(item)
				}
				return nil
			}))).To(Succeed())

			stopped := make(chan error, 1)
			go func() { stopped <- busy.Start(running) }()
			Eventually(stopped, "30s", "1ms").Should(Receive(Succeed()), "round %d", round)
		}
	})
})
