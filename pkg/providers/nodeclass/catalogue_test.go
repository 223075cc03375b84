package nodeclass_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/refresh"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The catalogue", func() {
	var r *rig.Rig
	// bodies replace the simulator's answers, by path, and next does so once.
	var bodies, next *sync.Map
	var everything spec
	ready := func(class *v1alpha1.UpCloudNodeClass) bool { return class.StatusConditions().Root().IsTrue() }
	load := func(ctx context.Context) {
		_, _ = refresh.NewPlans(r.Kube, r.InstanceTypes).Reconcile(ctx)
		_, _ = refresh.NewPrices(r.Pricing).Reconcile(ctx)
	}
	BeforeEach(func(ctx context.Context) {
		r, bodies, next = rig.New(simulator.Config{}), &sync.Map{}, &sync.Map{}
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			path := strings.TrimSuffix(strings.TrimPrefix(request.URL.Path, "/1.3"), "/")
			body, replaced := next.LoadAndDelete(path)
			if !replaced {
				body, replaced = bodies.Load(path)
			}
			if replaced {
				_, _ = io.WriteString(w, body.(string))
			} else {
				r.Simulator.ServeHTTP(w, request)
			}
		}))
		DeferCleanup(front.Close)
		var err error
		r.Providers, err = providers.New(ctx, &options.Options{
			ClusterName: rig.ClusterName, ClusterIdentity: rig.ClusterID, ClusterZone: rig.ClusterZone,
			Credentials: upcloud.Credentials{Token: r.Simulator.Token()}, BaseURL: front.URL,
		}, providers.Kubernetes{
			Config: &rest.Config{}, Clientset: kubefake.NewClientset(), Client: r.Kube, Recorder: events.NewRecorder(&record.FakeRecorder{}), Clock: r.Clock,
		})
		Expect(err).NotTo(HaveOccurred())
		r.Simulator.AddNetwork(simulator.Network{Name: "nodes", Zone: rig.ClusterZone})
		everything = spec{
			Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{UUID: simulator.UbuntuTemplate}}},
			Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{{Type: "private", NetworkSelectorTerms: []v1alpha1.NetworkSelectorTerm{{Name: "nodes"}}}}},
		}
	})

	DescribeTableSubtree("without", func(path, empty, condition, reason, call string) {
		DescribeTable("says so on the class, and recovers", func(ctx context.Context, status int, message string) {
			if status == http.StatusOK {
				bodies.Store(path, empty)
			} else {
				r.Simulator.Inject(simulator.Fault{Path: path, Status: status})
			}
			load(ctx)
			class := r.Class(everything)
			Expect(ready(class)).To(BeFalse())
			Expect(class.StatusConditions().Get(condition)).To(And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message))))

			bodies.Clear()
			r.Simulator.ClearFaults()
			r.Clock.Step(15 * time.Second)
			load(ctx)
			r.Resolve(class)
			Expect(ready(class)).To(BeTrue())
		},
			Entry("when forbidden", http.StatusForbidden, "403.*allow the UpCloud account to call "+call),
			Entry("when failing", http.StatusBadGateway, "502.*status.upcloud.com"),
			Entry("when empty", http.StatusOK, "status.upcloud.com"),
		)

		It("keeps a working class as it is", func(ctx context.Context) {
			load(ctx)
			class := r.Class(everything)
			before := class.Status.DeepCopy()
			bodies.Store(path, empty)
			r.Clock.Step(time.Hour)
			load(ctx)
			r.Resolve(class)
			Expect(ready(class)).To(BeTrue())
			Expect(class.Status.Zones).To(Equal(before.Zones))
		})
	},
		Entry("prices", "/price", `{"prices":{"zone":[{"name":"fi-hel1"}]}}`, "ValidationSucceeded", "PricesUnavailable", "GET /price"),
		Entry("plans", "/plan", `{"plans":{"plan":[]}}`, "ValidationSucceeded", "PlansUnavailable", "GET /plan"),
		Entry("zones", "/zone", `{"zones":{"zone":[]}}`, "ZonesReady", "ZoneResolutionFailed", "GET /zone"),
		Entry("templates", "/storage/template", `{"storages":{"storage":[]}}`, "StorageTemplateReady", "StorageTemplateResolutionFailed", "GET /storage"),
		Entry("networks", "/network", `{"networks":{"network":[]}}`, "ValidationSucceeded", "NetworkResolutionFailed", "GET /network"),
	)

	It("says on a class that was Ready that a new controller has no prices, even if no lookup works", func(ctx context.Context) {
		load(ctx)
		class := r.Class(everything)
		r.Restart()
		r.Simulator.Forbid(http.MethodGet, "")
		Expect(r.Pricing.Refresh(ctx)).NotTo(Succeed())
		r.Resolve(class)
		Expect(class.StatusConditions().Get("ValidationSucceeded")).To(HaveField("Reason", "PricesUnavailable"))

		r.Simulator.ClearFaults()
		r.Simulator.Forbid(http.MethodGet, "/zone")
		load(ctx)
		r.Resolve(class)
		Expect(ready(class)).To(BeTrue())
	})

	It("takes a zone without prices out of use, and asks for them again", func(ctx context.Context) {
		bodies.Store("/price", `{"prices":{"zone":[{"name":"fi-hel2","server_plan_PREMIUM-2xCPU-4GB":{"amount":1,"price":4},"storage_maxiops":{"amount":1,"price":0.03}}]}}`)
		load(ctx)
		one, both := r.Class(spec{}), r.Class(spec{Zones: []string{"fi-hel1", "fi-hel2"}})
		Expect(one.StatusConditions().Get("ZonesReady")).To(And(HaveField("Reason", "PricesNotFound"), HaveField("Message", HavePrefix("fi-hel1: "))))
		Expect(ready(both)).To(BeTrue())
		Expect(both.Status.UsableZones).To(Equal("fi-hel2"))
		Expect(r.Pricing.State().Stale()).To(BeTrue())

		bodies.Clear()
		Expect(refresh.NewPrices(r.Pricing).Reconcile(ctx)).To(HaveField("RequeueAfter", BeNumerically("<", time.Minute)))
		r.Resolve(one)
		Expect(ready(one)).To(BeTrue())
	})

	It("does not believe one list that leaves out a working class's zone", func(ctx context.Context) {
		load(ctx)
		class := r.Class(everything)
		next.Store("/zone", `{"zones":{"zone":[{"id":"de-fra1"}]}}`)
		r.Clock.Step(time.Hour)
		r.Resolve(class)
		Expect(next.CompareAndDelete("/zone", `{"zones":{"zone":[{"id":"de-fra1"}]}}`)).To(BeFalse(), "the list was asked for")
		Expect(ready(class)).To(BeTrue())
	})
})
