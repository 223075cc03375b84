package nodeclass_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The route to the API server", Ordered, ContinueOnFailure, func() {
	const (
		public, gateway = "https://uks.invalid:6443", "203.0.113.9"
		// These match what verdict returns.
		open, warned, refused = "^Ready=True Reachable=True", "^Ready=True Reachable=False ", "^Ready=False Reachable=False "
	)
	type uks = simulator.UKSCluster
	var (
		ctx = context.Background()
		api *cluster.APIServer
		r   *rig.Rig
	)
	BeforeAll(func() {
		api = apiServer()
		Expect(api.Apply(ctx, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: kube-public}, data: {ca.crt: %q}}", authority(newKey())))).To(Succeed())
	})
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		r.NodeClasses = lo.Must(providers.New(ctx, &options.Options{
			ClusterIdentity: rig.ClusterID, ClusterZone: rig.ClusterZone, Namespace: "default", Credentials: upcloud.Credentials{Token: r.Simulator.Token()}, BaseURL: r.Simulator.URL(),
		}, providers.Kubernetes{Config: api.Config, Clientset: api.Clientset, Client: r.Kube, Recorder: &recorder{}, Clock: r.Clock})).NodeClasses
		r.NodeClasses.InstanceTypes = r.InstanceTypes
	})
	setTrial := func(trial bool) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Trial = trial })
		Expect(r.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
	}
	classIn := func(managed uks, endpoint string) *v1alpha1.UpCloudNodeClass {
		managed.Kubeconfig, managed.GatewayAddress = "clusters: [{cluster: {server: '"+public+"'}}]", gateway
		return r.Class(spec{
			Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: r.Simulator.AddUKSCluster(managed).UUID, ControlPlane: v1alpha1.ControlPlane{Endpoint: endpoint}}},
			Kubelet:   v1alpha1.Kubelet{ClusterDNS: []string{"10.96.0.10"}},
		})
	}
	verdict := func(class *v1alpha1.UpCloudNodeClass) string {
		r.Clock.Step(2 * time.Minute)
		r.Resolve(class)
		reachable := class.StatusConditions().Get(v1alpha1.ConditionControlPlaneReachable)
		return fmt.Sprintf("Ready=%s Reachable=%s %s: %s", class.StatusConditions().Root().Status, reachable.Status, reachable.Reason, reachable.Message)
	}
	// expectVerdict also asks the simulator, so that no class is passed whose nodes it would stop, or the reverse.
	expectVerdict := func(class *v1alpha1.UpCloudNodeClass, endpoint, want string) {
		GinkgoHelper()
		Expect(verdict(class)).To(MatchRegexp(want))
		server := r.Simulator.SeedServer(simulator.Server{Interfaces: lo.Map(class.Interfaces(), func(nic v1alpha1.Interface, _ int) simulator.Interface {
			return simulator.Interface{Type: string(nic.Type), Network: lo.Ternary(nic.Type == v1alpha1.InterfacePrivate, class.Status.Zones[0].NetworkUUIDs(), "")}
		})})
		if class.StatusConditions().Root().IsFalse() {
			Expect(r.Simulator.ReachesAPIServer(server, endpoint)).To(BeFalse())
		} else if want == open {
			r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TrialLimitsPrivateRoutes = true })
			Expect(r.Simulator.ReachesAPIServer(server, endpoint)).To(BeTrue())
		}
	}

	DescribeTable("through a UKS cluster's IP filter", func(managed uks, endpoint, want string) {
		expectVerdict(classIn(managed, endpoint), lo.CoalesceOrEmpty(endpoint, public), want)
	},
		Entry("that is null", uks{NullIPFilter: true}, "", open),
		Entry("that admits anyone", uks{IPFilter: []string{"192.0.2.1", "0.0.0.0/0"}}, "", open),
		Entry("that does so in halves", uks{IPFilter: []string{"128.0.0.0/1", "0.0.0.0/1"}}, "", open),
		Entry("that is empty", uks{IPFilter: []string{}}, "", refused+"ControlPlaneIPFilter: .*no address.*add 0.0.0.0/0"),
		Entry("for an office", uks{IPFilter: []string{"192.0.2.0/24", "192.0.2.7", "10.0.0.0/8", "::/0"}}, "", refused+".*only 192.0.2.0/24"),
		Entry("that may list UpCloud's networks", uks{IPFilter: []string{"198.18.0.0/20"}}, "", warned),
		Entry("that cannot be read", uks{IPFilter: []string{"office"}}, "", warned),
		Entry("that may list the gateway", uks{PrivateNodeGroups: true, IPFilter: []string{gateway}}, "", warned+".*NAT gateway"),
		Entry("that cannot list the gateway", uks{PrivateNodeGroups: true, IPFilter: []string{"172.16.0.0/16"}}, "", refused+".*NAT gateway"),
		Entry("or round it, by a private endpoint", uks{IPFilter: []string{}}, "https://172.16.0.2:6443", open),
		Entry("or by what may be a proxy", uks{IPFilter: []string{}}, "https://proxy.invalid", warned),
	)

	DescribeTable("from a trial account to UKS", func(managed uks, endpoint, want string) {
		setTrial(true)
		class := classIn(managed, endpoint)
		expectVerdict(class, lo.CoalesceOrEmpty(endpoint, public), want)
		setTrial(false)
		Expect(verdict(class)).To(MatchRegexp(open))
	},
		Entry("from a public address", uks{}, "", refused+"TrialAccount: .*port 6443.*first payment"),
		Entry("through a gateway", uks{PrivateNodeGroups: true}, "", warned+"TrialAccount"),
		Entry("on a web port", uks{}, "https://proxy.invalid", open),
		Entry("over the private network", uks{}, "https://172.16.0.2:6443", open),
	)

	DescribeTable("from a trial account to kubeadm", func(endpoint, want string) {
		setTrial(true)
		expectVerdict(r.Class(spec{Bootstrap: &v1alpha1.Bootstrap{Kubeadm: &v1alpha1.KubeadmBootstrap{ControlPlane: v1alpha1.ControlPlane{Endpoint: endpoint}}}}), endpoint, want)
	},
		Entry("at a public address", "https://192.0.2.1:6443", refused),
		Entry("at a name", "https://kubernetes.invalid:6443", warned),
		Entry("over the utility network", "https://10.1.0.2:6443", warned),
	)

	It("is not refused while nodes get through, whatever the filter says", func() {
		class := classIn(uks{IPFilter: []string{}}, "")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "joined", Labels: map[string]string{v1alpha1.LabelNodeClass: class.Name}}}
		Expect(r.Kube.Create(ctx, node)).To(Succeed())
		Expect(verdict(class)).To(MatchRegexp(warned + ".*earlier ones have"))
		Expect(verdict(r.Class(class.Spec))).To(MatchRegexp(warned), "a new class with the same route")
		Expect(verdict(classIn(uks{PrivateNodeGroups: true, IPFilter: []string{}}, ""))).To(MatchRegexp(refused), "one with another")

		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		Expect(r.Kube.Status().Update(ctx, node)).To(Succeed())
		Expect(verdict(class)).To(MatchRegexp(refused))
	})

	It("is in no doubt once a pool's nodes have registered, even after they have gone", func() {
		class := classIn(uks{PrivateNodeGroups: true, IPFilter: []string{gateway}}, "")
		pool := r.Pool(class)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeRegistrationHealthy)
		Expect(r.Kube.Update(ctx, pool)).To(Succeed())
		expectVerdict(class, public, open)
	})
})

var _ = It("A class that is being deleted is not Ready, and says how to keep it", func(ctx context.Context) {
	r := rig.New(simulator.Config{})
	class := r.Class(spec{})
	class.DeletionTimestamp = new(metav1.Now())
	Expect(r.NodeClasses.Resolve(ctx, class)).To(Succeed())
	Expect(class.StatusConditions().Root().IsFalse()).To(BeTrue())
	Expect(class.StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(And(HaveField("Reason", "Terminating"), HaveField("Message", ContainSubstring("finalizers"))))
})
