package servingcert_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/servingcert"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestServingCertificates(t *testing.T) {
	RegisterFailHandler(Fail)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "Serving certificates")
}

var (
	api *cluster.APIServer
	// account has the rights that the chart grants, and no more.
	account *rest.Config
)

var _ = BeforeSuite(func(ctx context.Context) {
	api = lo.Must(cluster.StartAPIServer(context.Background()))
	DeferCleanup(api.Stop)
	Expect(api.Apply(ctx, lo.Must(api.Helm(ctx, "template", "karpenter", "charts/karpenter", "--namespace", "kube-system",
		"--set", "image.repository=r,credentials.existingSecret=s,settings.clusterName=c,settings.clusterZone=fi-hel1,settings.approveKubeletServingCertificates=true",
		"-s", "templates/serviceaccount.yaml", "-s", "templates/rbac.yaml", "-s", "templates/rbac-serving-certificates.yaml",
	)))).To(Succeed())
	account = lo.Must(api.ServiceAccountConfig(ctx, "kube-system", "karpenter"))
})

// request is what a kubelet sends, and as whom.
type request struct {
	x509.CertificateRequest
	user, group, signer string
	usages              []certificatesv1.KeyUsage
}

func requestOf(name string, addresses ...string) *request {
	return &request{
		CertificateRequest: x509.CertificateRequest{
			Subject:  pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}},
			DNSNames: []string{name}, IPAddresses: lo.Map(addresses, func(address string, _ int) net.IP { return net.ParseIP(address) }),
		},
		user: "system:node:" + name, group: "system:nodes", signer: certificatesv1.KubeletServingSignerName,
		usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}
}

func (r *request) send(ctx context.Context) *certificatesv1.CertificateSigningRequest {
	GinkgoHelper()
	der := lo.Must(x509.CreateCertificateRequest(rand.Reader, &r.CertificateRequest, lo.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"}, Spec: certificatesv1.CertificateSigningRequestSpec{
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), SignerName: r.signer, Usages: r.usages,
	}}
	config := rest.CopyConfig(api.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: r.user, Groups: []string{r.group, "system:masters"}}
	Expect(lo.Must(client.New(config, client.Options{Mapper: api.Client.RESTMapper()})).Create(ctx, csr)).To(Succeed())
	return csr
}

func approved(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) bool {
	GinkgoHelper()
	Expect(api.Client.Get(ctx, client.ObjectKeyFromObject(csr), csr)).To(Succeed())
	return slices.ContainsFunc(csr.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == certificatesv1.CertificateApproved
	})
}

var _ = Describe("A request for a serving certificate", func() {
	var (
		r          *rig.Rig
		recorded   *record.FakeRecorder
		kube       client.Client
		controller *servingcert.Controller
		class      *v1alpha1.UpCloudNodeClass
		claim      *karpv1.NodeClaim
		server     simulator.Server
		own        *request
	)
	// launch buys a server through the rig, and stores its claim in the real API server.
	launch := func(ctx context.Context) (*karpv1.NodeClaim, simulator.Server) {
		launched := r.Claim(class)
		server := r.Launch(launched)
		stored := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: launched.Name, Finalizers: []string{karpv1.TerminationFinalizer}}, Spec: launched.Spec}
		stored.Spec.Requirements = append(stored.Spec.Requirements, rig.In(corev1.LabelOSStable, "linux"))
		Expect(api.Client.Create(ctx, stored)).To(Succeed())
		stored.Status.ProviderID = launched.Status.ProviderID
		Expect(api.Client.Status().Update(ctx, stored)).To(Succeed())
		return stored, server
	}
	setStatus := func(ctx context.Context, providerID, node string) {
		claim.Status.ProviderID, claim.Status.NodeName = providerID, node
		Expect(api.Client.Status().Update(ctx, claim)).To(Succeed())
	}
	// decide reports whether the request was approved. One that was not must be neither denied nor forgotten.
	decide := func(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) bool {
		GinkgoHelper()
		result, err := controller.Reconcile(ctx, csr)
		Expect(err).NotTo(HaveOccurred())
		if approved(ctx, csr) {
			return true
		}
		Expect(csr.Status.Conditions).To(BeEmpty())
		Expect(result.RequeueAfter).To(BeNumerically(">", 0))
		return false
	}
	refused := func(ctx context.Context, request *request, why string) {
		GinkgoHelper()
		Expect(decide(ctx, request.send(ctx))).To(BeFalse())
		Expect(recorded.Events).To(Receive(And(HavePrefix("Warning ServingCertificateNotApproved"), ContainSubstring(why))))
	}

	BeforeEach(func(ctx context.Context) {
		r, recorded = rig.New(simulator.Config{}), record.NewFakeRecorder(100)
		class = r.Class(v1alpha1.UpCloudNodeClassSpec{HostnamePrefix: "prod", Network: v1alpha1.Network{Interfaces: []v1alpha1.Interface{
			{Type: v1alpha1.InterfacePrivate, Network: r.Simulator.AddNetwork(simulator.Network{Zone: rig.ClusterZone})},
			{Type: v1alpha1.InterfacePublic, IPFamilies: []v1alpha1.IPFamily{"IPv4", "IPv6"}},
		}}})
		Expect(api.Client.Create(ctx, &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name}, Spec: class.Spec})).To(Succeed())
		claim, server = launch(ctx)
		own = requestOf(server.Hostname, lo.FlatMap(server.Interfaces, func(nic simulator.Interface, _ int) []string { return nic.Addresses })...)
		kube = lo.Must(client.New(account, client.Options{Mapper: api.Client.RESTMapper()}))
		controller = servingcert.NewController(kube, events.NewRecorder(recorded), r.Clock, r.Servers)
		r.Simulator.ResetCalls()
	})

	It("is approved by a running controller before the node registers, and again when it is renewed", func(ctx context.Context) {
		m := lo.Must(manager.New(account, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
		kube = m.GetClient()
		Expect(servingcert.NewController(kube, events.NewRecorder(recorded), r.Clock, r.Servers).Register(ctx, m)).To(Succeed())
		running, stop := context.WithCancel(context.Background())
		stopped := make(chan error)
		go func() { stopped <- m.Start(running) }()
		DeferCleanup(func() {
			stop()
			Expect(<-stopped).To(Succeed())
		})
		Expect(own.IPAddresses).To(And(HaveLen(3), ContainElement(WithTransform(net.IP.To4, BeNil()))), "a private, a public and an IPv6 address")
		Eventually(approved, "30s").WithArguments(ctx, own.send(ctx)).Should(BeTrue())

		setStatus(ctx, claim.Status.ProviderID, server.Hostname)
		own.usages = append(own.usages, certificatesv1.UsageKeyEncipherment)
		Eventually(approved, "30s").WithArguments(ctx, own.send(ctx)).Should(BeTrue())
	})

	It("waits quietly for a claim that does not name its server yet", func(ctx context.Context) {
		providerID, csr := claim.Status.ProviderID, own.send(ctx)
		setStatus(ctx, "", "")
		Expect(decide(ctx, csr)).To(BeFalse())
		setStatus(ctx, providerID, "")
		Expect(decide(ctx, csr)).To(BeTrue())
		Expect(recorded.Events).To(BeEmpty())
	})

	It("is approved on registration, if the class's hostname prefix changed since the launch", func(ctx context.Context) {
		Expect(api.Client.Patch(ctx, class, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"hostnamePrefix": "new"}}`)))).To(Succeed())
		csr := own.send(ctx)
		Expect(decide(ctx, csr)).To(BeFalse())
		setStatus(ctx, claim.Status.ProviderID, server.Hostname)
		Expect(decide(ctx, csr)).To(BeTrue())
	})

	extension := func(id asn1.ObjectIdentifier, values ...asn1.RawValue) []pkix.Extension {
		return []pkix.Extension{{Id: id, Value: lo.Must(asn1.Marshal(values))}}
	}
	DescribeTable("is left pending, with an event, for", func(ctx context.Context, change func(*request), why string) {
		change(own)
		refused(ctx, own, why)
	},
		Entry("another name", func(r *request) { r.DNSNames = append(r.DNSNames, "kubernetes.default") }, `"kubernetes.default" is not the server's hostname`),
		Entry("a name below its own", func(r *request) { r.DNSNames[0] += ".example.com" }, "is not the server's hostname"),
		Entry("another IPv6 address", func(r *request) { r.IPAddresses = append(r.IPAddresses, net.ParseIP("2001:db8::dead")) }, "2001:db8::dead is not one of"),
		Entry("no names", func(r *request) { r.DNSNames, r.IPAddresses = nil, nil }, "no DNS name"),
		Entry("an e-mail address", func(r *request) { r.EmailAddresses = []string{"a@example.com"} }, "more than DNS names"),
		Entry("a URI", func(r *request) { r.URIs = []*url.URL{{Scheme: "spiffe", Host: "a"}} }, "more than DNS names"),
		Entry("a kind of name that Go skips", func(r *request) {
			r.ExtraExtensions = extension(asn1.ObjectIdentifier{2, 5, 29, 17},
				asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 2, Bytes: []byte(r.DNSNames[0])}, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 8, Bytes: []byte{42}})
		}, "more than DNS names"),
		Entry("another extension", func(r *request) { r.ExtraExtensions = extension(asn1.ObjectIdentifier{2, 5, 29, 19}) }, "more than DNS names"),
		Entry("a second organisation", func(r *request) { r.Subject.Organization = append(r.Subject.Organization, "ops") }, "its subject"),
		Entry("a longer subject", func(r *request) { r.Subject.Country = []string{"FI"} }, "its subject"),
		Entry("client auth", func(r *request) { r.usages = append(r.usages, certificatesv1.UsageClientAuth) }, "its usages"),
		Entry("no server auth", func(r *request) { r.usages = r.usages[:1] }, "its usages"),
		Entry("a requester that is no node", func(r *request) { r.group = "ops" }, "not in the group"),
	)

	It("is not approved for another node's subject", func(ctx context.Context) {
		// This API server refuses to store such a request, which one without NodeRestriction would not.
		csr, other := own.send(ctx), requestOf("other")
		other.DNSNames = own.DNSNames
		csr.Spec.Request = other.send(ctx).Spec.Request
		Expect(decide(ctx, csr)).To(BeFalse())
		Expect(recorded.Events).To(Receive(ContainSubstring("its subject")))
	})

	It("is not approved for an address that only the Node's status has", func(ctx context.Context) {
		_, neighbour := launch(ctx)
		address := neighbour.Interfaces[0].Addresses[0]
		Expect(api.Client.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: server.Hostname}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}},
		})).To(Succeed())
		setStatus(ctx, claim.Status.ProviderID, server.Hostname)
		refused(ctx, requestOf(server.Hostname, address), address+" is not one of the server's")
	})

	It("is not approved for a node of another name that registered with the server's provider ID", func(ctx context.Context) {
		setStatus(ctx, claim.Status.ProviderID, "other")
		request := requestOf("other")
		request.DNSNames = own.DNSNames
		refused(ctx, request, `the node is named "other"`)
	})

	It("is not approved for a claim that is being deleted", func(ctx context.Context) {
		Expect(api.Client.Delete(ctx, claim)).To(Succeed())
		refused(ctx, own, "being deleted")
	})

	It("is not approved for another cluster's server", func(ctx context.Context) {
		Expect(r.Simulator.SetServerLabels(server.UUID, lo.Assign(server.Labels, map[string]string{v1alpha1.ServerLabelClusterID: "other"}))).To(Succeed())
		refused(ctx, own, "not this cluster's")
	})

	It("is approved once UpCloud answers again, which is not asked meanwhile", func(ctx context.Context) {
		restore := r.Simulator.Forbid(http.MethodGet, "/server/*")
		refused(ctx, own, "looking up the server")
		restore()
		csr := own.send(ctx)
		Expect(decide(ctx, csr)).To(BeFalse())
		Expect(r.Simulator.Calls()).To(HaveLen(1))
		r.Clock.Step(30 * time.Second)
		Expect(decide(ctx, csr)).To(BeTrue())
	})

	It("costs two calls for each server, and waits its turn in a crowd", func(ctx context.Context) {
		var names []string
		for range 21 {
			_, server := launch(ctx)
			names = append(names, server.Hostname)
		}
		r.Simulator.ResetCalls()
		for _, name := range slices.Concat(names[:20], names[:3]) {
			Expect(decide(ctx, requestOf(name).send(ctx))).To(BeTrue())
		}
		last := requestOf(names[20]).send(ctx)
		Expect(decide(ctx, last)).To(BeFalse())
		Expect(r.Simulator.Calls()).To(HaveLen(20))
		r.Clock.Step(time.Second)
		Expect(decide(ctx, last)).To(BeTrue())
		Expect(recorded.Events).To(BeEmpty())
	})

	DescribeTable("is left alone", func(ctx context.Context, prepare func(context.Context) *certificatesv1.CertificateSigningRequest) {
		csr := prepare(ctx)
		Expect(controller.Reconcile(ctx, csr.DeepCopy())).Error().NotTo(HaveOccurred())
		Expect(approved(ctx, csr)).To(BeFalse())
		Expect(recorded.Events).To(BeEmpty())
		Expect(r.Simulator.Calls()).To(BeEmpty())
	},
		Entry("if it is another node's", func(ctx context.Context) *certificatesv1.CertificateSigningRequest {
			return requestOf("control-plane").send(ctx)
		}),
		Entry("if someone else made it in our node's name", func(ctx context.Context) *certificatesv1.CertificateSigningRequest {
			own.user = server.Hostname
			return own.send(ctx)
		}),
		Entry("if it is for another signer", func(ctx context.Context) *certificatesv1.CertificateSigningRequest {
			own.signer = certificatesv1.KubeAPIServerClientKubeletSignerName
			return own.send(ctx)
		}),
		Entry("if it was denied", func(ctx context.Context) *certificatesv1.CertificateSigningRequest {
			csr := own.send(ctx)
			csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateDenied, Status: corev1.ConditionTrue}}
			Expect(api.Client.SubResource("approval").Update(ctx, csr)).To(Succeed())
			return csr
		}),
	)
})
