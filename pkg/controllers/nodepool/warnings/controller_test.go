package warnings_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/record"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/warnings"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const ours = v1alpha1.Group + "/instance-"

func TestWarnings(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NodePool warnings")
}

var _ = It("The controller publishes each mistake of a pool once", func(ctx context.Context) {
	r, sent := rig.New(simulator.Config{}), record.NewFakeRecorder(100)
	controller := warnings.NewController(r.Kube, events.NewRecorder(sent), r.InstanceTypes)
	eventsOf := func(pool *karpv1.NodePool) []string {
		Expect(controller.Reconcile(ctx, pool)).Error().NotTo(HaveOccurred())
		return lo.Times(len(sent.Events), func(int) string { return <-sent.Events })
	}
	class := r.Class(v1alpha1.UpCloudNodeClassSpec{})
	pool := r.Pool(class, rig.In(ours+"category", "c"), rig.In("karpenter.k8s.aws/instance-cpu", "4"))
	Expect(eventsOf(pool)).To(HaveExactElements(
		MatchRegexp("^Warning UnknownLabel .*use "+ours+"family"), MatchRegexp("^Warning UnknownLabel .*use "+ours+"cpu"), HavePrefix("Warning GPUDriverMissing")))
	Expect(eventsOf(pool)).To(BeEmpty())
	Expect(eventsOf(r.Pool(class, rig.In(ours+"family", "premium")))).To(BeEmpty())

	By("waiting for no class to report a label")
	Expect(eventsOf(r.Pool(&v1alpha1.UpCloudNodeClass{}, rig.In(ours+"category", "c")))).To(HaveExactElements(HavePrefix("Warning UnknownLabel ")))

	By("reporting a schedule, and a cap on the class")
	class.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: "1"}
	Expect(r.Kube.Update(ctx, class)).To(Succeed())
	pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0", Schedule: new("0 3 * * sat-sun")}}
	Expect(eventsOf(pool)).To(HaveExactElements(HavePrefix("Warning InvalidSchedule "), MatchRegexp("^Warning IgnoredAnnotation .*NodeClass")))

	pool.Spec.Template.Spec.NodeClassRef.Kind = "UpcloudNodeClass"
	Expect(eventsOf(pool)).To(HaveExactElements(HavePrefix("Warning UnknownNodeClassKind")))
})
