package operator

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/awslabs/operatorpkg/controller"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corecontrollers "sigs.k8s.io/karpenter/pkg/controllers"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

func (idleManager) GetEventRecorderFor(string) record.EventRecorder { return nil }
func (idleManager) GetAPIReader() client.Reader                     { return nil }
func (idleManager) GetCache() cache.Cache                           { return nil }

// sharedState are the types of which substitute makes a new one.
var sharedState = []reflect.Type{
	reflect.TypeFor[*coreprovisioning.Provisioner](), reflect.TypeFor[*coredisruption.Queue](), reflect.TypeFor[*cost.ClusterCost](),
	reflect.TypeFor[*nodepoolbackoff.State](), reflect.TypeFor[*virtualpods.Cache](), reflect.TypeFor[*deviceallocation.Controller](),
}

// holdsSharedState follows a value through core's own types.
func holdsSharedState(value reflect.Value, seen map[uintptr]bool) bool {
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() || seen[value.Pointer()] {
			return false
		}
		seen[value.Pointer()] = true
		return lo.Contains(sharedState, value.Type()) || holdsSharedState(value.Elem(), seen)
	case reflect.Interface:
		return holdsSharedState(value.Elem(), seen)
	case reflect.Slice:
		return lo.SomeBy(lo.Range(value.Len()), func(i int) bool { return holdsSharedState(value.Index(i), seen) })
	case reflect.Struct:
		isCores := strings.HasPrefix(value.Type().PkgPath(), "sigs.k8s.io/karpenter/")
		return isCores && lo.SomeBy(lo.Range(value.NumField()), func(i int) bool { return holdsSharedState(value.Field(i), seen) })
	default:
		return false
	}
}

var _ = Describe("Core's controllers, with every feature on", func() {
	// They register metrics, so they can be built only once.
	It("are replaced if they use state that ours have a copy of, and are otherwise kept", func() {
		gates, err := coreoptions.ParseFeatureGates(strings.Join(lo.Map(coreoptions.KarpenterFeatureGates,
			func(gate coreoptions.FeatureGate, _ int) string { return gate.Name + "=true" }), ","))
		Expect(err).NotTo(HaveOccurred())
		r := corerig.New(gates)
		ctx := coreoptions.ToContext(context.Background(), &coreoptions.Options{FeatureGates: gates})
		cores := corecontrollers.NewControllers(ctx, idleManager{}, r.Clock, r.API, r.Events, r.Cloud, r.Cloud, r.State, nil,
			r.Planner.Predictions, corecontrollers.WithVPAPrediction())
		all := substitutes{planner: r.Planner, cloud: r.Cloud, recorder: r.Events}.substitute(ctx, cores)

		holds := func(c controller.Controller, _ int) bool {
			return holdsSharedState(reflect.ValueOf(c), map[uintptr]bool{})
		}
		holders := lo.Filter(cores, holds)
		Expect(holders).To(ContainElement(BeAssignableToTypeOf(&coreprovisioning.PodController{})))
		kept := lo.Map(lo.Intersect(holders, all), func(c controller.Controller, _ int) string { return fmt.Sprintf("%T", c) })
		Expect(kept).To(BeEmpty())

		Expect(lo.Map(lo.Without(cores, all...), func(c controller.Controller, _ int) string {
			return strings.TrimPrefix(reflect.TypeOf(c).Elem().PkgPath(), "sigs.k8s.io/karpenter/pkg/controllers/") + "." +
				reflect.TypeOf(c).Elem().Name()
		})).To(ConsistOf(
			"provisioning.Provisioner", "provisioning.PodController", "provisioning.NodeController", "static/provisioning.Controller",
			"disruption.Controller", "disruption.Queue", "nodeclaim/disruption.Controller", "capacitybuffer.Controller",
			"state/informer.NodePoolController", "state/informer.NodeClaimController", "state/informer.PricingController",
			"metrics/nodepool.Controller", "dynamicresources/deviceallocation.Controller", "static/deprovisioning.Controller",
		))
	})
})
