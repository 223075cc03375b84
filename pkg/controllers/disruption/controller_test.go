package disruption_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/disruption"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/replacement"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

func TestDisruption(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Disruption")
}

var _ = Describe("Drift and provisioning buy one node for the pod of a leaving node", func() {
	var r *corerig.Rig
	var provisioner *provisioning.Controller
	var disrupter *disruption.Controller
	// onList is called for each list that the planner reads, and onPatch for each patch by core's disruption queue.
	var onList func(client.ObjectList)
	var onPatch func()

	round := func(ctx context.Context) {
		GinkgoHelper()
		Expect(provisioner.Provision(ctx)).Error().NotTo(HaveOccurred())
	}
	pass := func() {
		GinkgoHelper()
		Expect(disrupter.Reconcile(r.Context)).Error().NotTo(HaveOccurred())
	}
	boughtFor := func() []string {
		return lo.FlatMap(r.Bought(), func(claim *karpv1.NodeClaim, _ int) []string {
			record, _ := purchase.Of(claim)
			return record.Pods.First
		})
	}

	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		onList = func(client.ObjectList) {}
		onPatch = func() {}
		kube := interceptor.NewClient(r.API.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				onList(list)
				return kube.List(ctx, list, options...)
			},
			Patch: func(ctx context.Context, kube client.WithWatch, o client.Object, p client.Patch, options ...client.PatchOption) error {
				onPatch()
				return kube.Patch(ctx, o, p, options...)
			},
		})
		r.Planner.Kube = kube
		core := r.ProvisionerFor(r.API)
		provisioner = provisioning.NewController(core, r.Planner, provisioning.NewTriggers(r.Clock, r.State), r.Events)
		disrupter = disruption.NewController(r.Context, replacement.Config{
			Planner: r.Planner, Provisioner: core, ProvisionerFor: r.ProvisionerFor, Recorder: r.Events,
			Queue: coredisruption.NewQueue(kube, r.Events, r.State, r.Clock, core, nodepoolbackoff.NewState(r.Clock)),
		}, nil)

		r.Pod("web", "1500m", r.Node(corerig.Medium, karpv1.ConditionTypeDrifted))
		leaving := r.Node(corerig.Medium)
		r.Pod("moving", "1500m", leaving)
		r.Drain(leaving)
	})

	It("if a round runs while the replacement is planned", func() {
		onList = func(list client.ObjectList) {
			// Only a snapshot lists these.
			if _, snapshot := list.(*corev1.NamespaceList); snapshot {
				onList = func(client.ObjectList) {}
				round(r.Context)
			}
		}
		pass()
		Expect(boughtFor()).To(ConsistOf("default/moving"))

		By("replacing the drifted node once that purchase is out of the way")
		bought := r.Bought()[0]
		Expect(r.API.Delete(r.Context, bought)).To(Succeed())
		r.State.DeleteNodeClaim(bought.Name)
		pass()
		Expect(boughtFor()).To(ConsistOf("default/web", "default/moving"))
	})

	It("if a round runs just before the replacement is created", func() {
		onPatch = sync.OnceFunc(func() { round(r.Context) })
		pass()
		Expect(boughtFor()).To(ConsistOf("default/web", "default/moving"))
	})

	It("if a pass runs while the round plans", func() {
		round(log.IntoContext(r.Context, funcr.New(func(_, line string) {
			if strings.Contains(line, "computing scheduling decision") {
				pass()
			}
		}, funcr.Options{Verbosity: 1})))
		Expect(boughtFor()).To(ConsistOf("default/web", "default/moving"))
	})
})

var _ = It("looks for savings again as soon as a command has failed", func() {
	r := corerig.New(coreoptions.FeatureGates{})
	core := r.ProvisionerFor(r.API)
	queue := coredisruption.NewQueue(r.API, r.Events, r.State, r.Clock, core, nodepoolbackoff.NewState(r.Clock))
	disrupter := disruption.NewController(r.Context, replacement.Config{
		Planner: r.Planner, Provisioner: core, ProvisionerFor: r.ProvisionerFor, Recorder: r.Events, Queue: queue,
	}, nil)
	pass := func() time.Time {
		GinkgoHelper()
		r.Clock.Step(time.Second)
		Expect(disrupter.Reconcile(r.Context)).Error().NotTo(HaveOccurred())
		return r.State.ConsolidationState()
	}
	r.Pod("web", "1500m", r.Node(corerig.Medium, karpv1.ConditionTypeDrifted))
	pass()
	Expect(queue.GetCommands()).To(HaveLen(1))
	during := pass()
	Expect(pass()).To(Equal(during))

	queue.CompleteCommand(queue.GetCommands()[0])
	Expect(pass()).To(BeTemporally(">", during))
})
