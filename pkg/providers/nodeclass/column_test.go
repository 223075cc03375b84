package nodeclass_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// The API server makes the columns, so these specs need a real one.
var _ = Describe("kubectl get", Ordered, ContinueOnFailure, func() {
	var (
		api   *cluster.APIServer
		r     *rig.Rig
		class *v1alpha1.UpCloudNodeClass
	)
	// columnsAfter returns Ready and Problem once an edit has been reconciled.
	columnsAfter := func(ctx context.Context, edit func(*spec)) string {
		GinkgoHelper()
		edit(&class.Spec)
		Expect(api.Client.Update(ctx, class)).To(Succeed())
		r.Clock.Step(time.Hour)
		r.Resolve(class)
		row := strings.Fields(lo.Must(api.Kubectl(ctx, "get", "ucnc", class.Name, "--no-headers")))
		return strings.Join(append(row[1:2], row[3:]...), " ")
	}
	nothing := func(*spec) {}
	BeforeAll(func() { api = apiServer() })
	// The class has two standing warnings: no firewall, and no private interface.
	BeforeEach(func(ctx context.Context) {
		r = rig.New(simulator.Config{})
		r.Kube, r.NodeClasses.Kube = api.Client, api.Client
		class = &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{GenerateName: "class-"}, Spec: spec{Storage: v1alpha1.Storage{Template: simulator.UbuntuTemplate}}}
		Expect(api.Client.Create(ctx, class)).To(Succeed())
	})

	It("shows a warning only while there is no cause, and then nothing", func(ctx context.Context) {
		Expect(columnsAfter(ctx, nothing)).To(Equal("True NoPrivateInterface"))
		Expect(columnsAfter(ctx, func(s *spec) { s.Storage.Template = "gone" })).To(Equal("False StorageTemplateNotFound"))
		Expect(columnsAfter(ctx, func(s *spec) {
			s.Storage.Template = simulator.UbuntuTemplate
			s.Network.Interfaces = []v1alpha1.Interface{{Type: "private", Network: r.Simulator.AddNetwork(simulator.Network{Zone: "fi-hel1"})}}
		})).To(Equal("True"))
	})

	It("shows a wrong UKS cluster, and not what follows from it", func(ctx context.Context) {
		Expect(columnsAfter(ctx, func(s *spec) {
			s.Storage, s.Bootstrap = v1alpha1.Storage{}, &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: "0d000000-0000-4000-8000-000000000009"}}
		})).To(Equal("False BootstrapValidationFailed"))
	})

	It("shows a lookup that got no answer, before a warning or a cause that has been corrected", func(ctx context.Context) {
		r.Simulator.Forbid("GET", "/network")
		Expect(columnsAfter(ctx, func(s *spec) { s.Zones = []string{"fi-hel9"} })).To(Equal("False ZonesNotFound"))
		Expect(columnsAfter(ctx, func(s *spec) {
			s.Zones = nil
			s.Network.Interfaces = []v1alpha1.Interface{{Type: "public"}, {Type: "private", NetworkSelectorTerms: []v1alpha1.NetworkSelectorTerm{{Name: "nodes"}}}}
		})).To(HaveSuffix(" NetworkResolutionFailed"))
	})

	It("shows why a new class is Unknown", func(ctx context.Context) {
		r.Simulator.Forbid("GET", "/storage/*")
		Expect(columnsAfter(ctx, nothing)).To(Equal("Unknown StorageTemplateResolutionFailed"))
	})

	It("shows refused credentials, and before them the mistakes that need no account", func(ctx context.Context) {
		r.Simulator.RotateToken()
		Expect(columnsAfter(ctx, nothing)).To(Equal("Unknown AuthenticationFailed"))
		Expect(columnsAfter(ctx, func(s *spec) { s.Zones = []string{"FI-HEL1"} })).To(Equal("False ZonesNotFound"))
		Expect(class.StatusConditions().Get(v1alpha1.ConditionZonesReady).Message).To(HaveSuffix(`write "fi-hel1"`))
		Expect(columnsAfter(ctx, func(s *spec) {
			s.Zones, s.LoginUser = nil, &v1alpha1.LoginUser{SSHKeys: []string{"~/.ssh/id_rsa.pub"}}
		})).To(Equal("False SSHKeyValidationFailed"))
	})
})
