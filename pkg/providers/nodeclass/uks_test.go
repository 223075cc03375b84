package nodeclass_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	certutil "k8s.io/client-go/util/cert"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func newKey() crypto.Signer { return lo.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// authority returns a CA certificate with the subject name that every cluster's CA has.
func authority(key crypto.Signer) string {
	return string(lo.Must(certutil.EncodeCertificates(lo.Must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: "kubernetes"}, key)))))
}

var _ = Describe("A class that joins a cluster", Ordered, ContinueOnFailure, func() {
	const elsewhere, adminKey = "https://uks.invalid:6443", "admin-secret"
	var (
		ctx          = context.Background()
		ownKey       = newKey()
		ownCA, other = authority(ownKey), authority(newKey())
		api          *cluster.APIServer
		controlPlane *version.Version
		r            *rig.Rig
		heard        *recorder
	)
	minor := func(step int) string { return fmt.Sprintf("1.%d", int(controlPlane.Minor())+step) }
	trust := func(bundle string) {
		Expect(api.Apply(ctx, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: kube-public}, data: {ca.crt: %q}}", bundle))).To(Succeed())
	}
	// restart gives the rig a status controller that has the real API server for its cluster.
	restart := func() {
		started := lo.Must(providers.New(ctx, &options.Options{
			ClusterIdentity: rig.ClusterID, ClusterZone: rig.ClusterZone, Namespace: "default", Credentials: upcloud.Credentials{Token: r.Simulator.Token()}, BaseURL: r.Simulator.URL(),
		}, providers.Kubernetes{Config: api.Config, Clientset: api.Clientset, Client: r.Kube, Recorder: heard, Clock: r.Clock}))
		r.NodeClasses = started.NodeClasses
		r.Recorder = heard
		r.NodeClasses.InstanceTypes = r.InstanceTypes
	}
	kubeconfig := func(server, ca string) string {
		return fmt.Sprintf("{clusters: [{cluster: {server: %q, certificate-authority-data: %q}}], users: [{user: {token: %s}}]}", server, base64.StdEncoding.EncodeToString([]byte(ca)), adminKey)
	}
	classOf := func(uks simulator.UKSCluster) *v1alpha1.UpCloudNodeClass {
		return r.Class(spec{
			Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: uks.UUID, ControlPlane: v1alpha1.ControlPlane{Endpoint: elsewhere}}},
			Kubelet:   v1alpha1.Kubelet{ClusterDNS: []string{"10.96.0.10"}},
		})
	}
	verdict := func(class *v1alpha1.UpCloudNodeClass) string {
		valid := class.StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)
		return fmt.Sprintf("%s %s: %s", class.StatusConditions().Root().Status, valid.Reason, valid.Message)
	}
	after := func(d time.Duration, class *v1alpha1.UpCloudNodeClass) string {
		r.Clock.Step(d)
		r.Resolve(class)
		return verdict(class)
	}
	fetches := func() []simulator.Call { return r.Simulator.CallsTo("GET", "/kubernetes/*/kubeconfig") }

	BeforeAll(func() {
		api = apiServer()
		controlPlane = version.MustParse(lo.Must(api.Clientset.Discovery().ServerVersion()).GitVersion)
	})
	BeforeEach(func() {
		r, heard = rig.New(simulator.Config{}), &recorder{}
		trust(ownCA)
		restart()
	})

	DescribeTable("has the node limit of the cluster's plan", func(plan string, list func(), limit int) {
		list()
		class := classOf(r.Simulator.AddUKSCluster(simulator.UKSCluster{Plan: plan, Kubeconfig: kubeconfig(elsewhere, ownCA)}))
		Expect(verdict(class)).To(HavePrefix("True"))
		Expect(class.Status.UKS.NodeLimit).To(BeEquivalentTo(limit))
	},
		Entry("for development", "dev-md", func() {}, 30),
		Entry("for production", "prod-md-ha", func() {}, 120),
		Entry("as UpCloud lists it", "prod-md-ha", func() {
			r.Simulator.Configure(func(c *simulator.Config) { c.UKSNodeLimit = 50 })
		}, 50),
		Entry("as documented, if the list is forbidden", "dev-md", func() { r.Simulator.Forbid("GET", "/kubernetes/plans") }, 30),
		Entry("as documented, if it is no longer listed", "prod-md", func() {}, 120),
		Entry("or none, for an unknown plan", "giant", func() {}, 0),
	)

	DescribeTable("is refused only on proof that it names another", func(config func() string, want string) {
		class := classOf(r.Simulator.AddUKSCluster(simulator.UKSCluster{Kubeconfig: config()}))
		Expect(verdict(class)).To(MatchRegexp(want))
		Expect(fmt.Sprint(class.Status, heard.events)).NotTo(ContainSubstring(adminKey))
	},
		Entry("the same authority at another address", func() string { return kubeconfig(elsewhere, ownCA) }, "^True ValidationSucceeded: $"),
		Entry("one of a bundle", func() string { return kubeconfig(elsewhere, other+ownCA) }, "^True ValidationSucceeded: $"),
		Entry("the same key, issued anew", func() string { return kubeconfig(elsewhere, authority(ownKey)) }, "^True ValidationSucceeded: $"),
		Entry("another authority", func() string { return kubeconfig(elsewhere, other) }, "^False UKSClusterMismatch: spec.bootstrap.uks.clusterID"),
		Entry("another authority at the controller's own address", func() string { return kubeconfig(api.Config.Host, other) }, "^True UKSClusterUnverified"),
		Entry("no authority", func() string { return kubeconfig(elsewhere, "") }, "^True UKSClusterUnverified: .*no certificate authority"),
		Entry("no kubeconfig", func() string { return "" }, "^True UKSClusterUnverified"),
	)

	It("warns once of a kubeconfig that it may not read, and asks rarely", func() {
		r.Simulator.Forbid("GET", "/kubernetes/*/kubeconfig")
		class := classOf(r.Simulator.AddUKSCluster(simulator.UKSCluster{Kubeconfig: kubeconfig(elsewhere, other)}))
		for range 5 {
			Expect(after(5*time.Minute, class)).To(MatchRegexp("^True UKSClusterUnverified: .*403"))
		}
		Expect(fetches()).To(HaveLen(1))
		Expect(heard.warnings("UKSClusterUnverified")).To(HaveLen(1))
	})

	It("reads a matching kubeconfig again only when the cluster's authority changes", func() {
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{Kubeconfig: kubeconfig(elsewhere, ownCA)})
		class := classOf(uks)
		Expect(after(5*time.Hour, class)).To(HavePrefix("True ValidationSucceeded"))
		Expect(fetches()).To(HaveLen(1))
		uks.Kubeconfig = kubeconfig(elsewhere, other)
		r.Simulator.AddUKSCluster(uks)
		trust(other)
		Expect(after(time.Minute, class)).To(HavePrefix("True ValidationSucceeded"))
		Expect(fetches()).To(HaveLen(2))
	})

	It("keeps a proof through a restart and an outage, until the class is corrected", func() {
		class := classOf(r.Simulator.AddUKSCluster(simulator.UKSCluster{Kubeconfig: kubeconfig(elsewhere, other)}))
		r.Simulator.Inject(simulator.Fault{Path: "/kubernetes/*/kubeconfig", Drop: true, Times: 1})
		restart()
		Expect(after(time.Minute, class)).To(HavePrefix("False UKSClusterMismatch"))
		Expect(r.Simulator.FaultsInjected()).To(Equal(1))
		r.Edit(class, func(s *spec) {
			s.Bootstrap.UKS.ClusterID = r.Simulator.AddUKSCluster(simulator.UKSCluster{Kubeconfig: kubeconfig(elsewhere, ownCA)}).UUID
		})
		Expect(verdict(class)).To(HavePrefix("True ValidationSucceeded"))
	})

	DescribeTable("gets the control plane's image when it is made during an upgrade", func(state string, versionLags bool) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.UKSVersionLagsUpgrade = versionLags })
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{Version: minor(0)})
		Expect(r.Simulator.BeginUKSUpgrade(uks.UUID, minor(1), state)).To(Succeed())
		class := classOf(uks)
		Expect(after(2*time.Minute, class)).To(HavePrefix("True"))
		Expect(class.Status.StorageTemplate.UUID).To(Equal(simulator.K8sTemplate(minor(0))))
		Expect(r.Simulator.UpgradeUKSCluster(uks.UUID, minor(1))).To(Succeed())
		Expect(after(2*time.Minute, class)).To(HavePrefix("True"))
		Expect(class.Status.StorageTemplate.UUID).To(Equal(simulator.K8sTemplate(minor(1))))
	},
		Entry(nil, simulator.UKSUpgradePending, false), Entry(nil, simulator.UKSUpgradePending, true),
		Entry(nil, simulator.UKSUpgrading, false), Entry(nil, simulator.UKSUpgradeFailed, false),
	)

	It("does not trust one upgraded API server while the others may be behind", func() {
		node := &corev1.Node{}
		node.Name, node.Status.NodeInfo.KubeletVersion = "system", "v"+minor(-1)+".3"
		Expect(api.Client.Create(ctx, node)).To(Succeed())
		DeferCleanup(func() { Expect(api.Client.Delete(ctx, node)).To(Succeed()) })
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{Version: minor(-1)})
		Expect(r.Simulator.BeginUKSUpgrade(uks.UUID, minor(0), simulator.UKSUpgrading)).To(Succeed())
		Eventually(func() string { return classOf(uks).Status.StorageTemplate.UUID }).Should(Equal(simulator.K8sTemplate(minor(-1))))
	})

	It("launches nothing for a cluster that is being made or deleted", func() {
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{State: "pending"})
		class := classOf(uks)
		Expect(verdict(class)).To(HavePrefix("Unknown"))
		for _, step := range [][2]string{{"running", "^True"}, {"terminating", "^False BootstrapValidationFailed: .*terminating"}} {
			uks.State = step[0]
			r.Simulator.AddUKSCluster(uks)
			Expect(after(2*time.Minute, class)).To(MatchRegexp(step[1]))
		}
	})

	DescribeTable("encrypts a new disk if the class or the cluster says so, and the cluster's word changes nothing else", func(byClass bool, byCluster string, encrypted bool) {
		uks := r.Simulator.AddUKSCluster(simulator.UKSCluster{})
		class := classOf(uks)
		r.Edit(class, func(s *spec) { s.Storage.Encrypted = byClass })
		claim := r.Claim(class)
		request := func() *upcloud.ServerSpec {
			shape, _ := r.InstanceTypes.Shape(class, "PREMIUM-2xCPU-4GB", "fi-hel1")
			return r.Cluster.ServerSpec(class, claim, &shape, time.Now())
		}
		hash, origin := class.Hash(), request().Labels[v1alpha1.ServerLabelConfig]
		uks.StorageEncryption = byCluster
		r.Simulator.AddUKSCluster(uks)
		Expect(after(2*time.Minute, class)).To(HavePrefix("True"))
		created := lo.Must(r.Client.CreateServer(ctx, request()))
		server, _ := r.Simulator.Server(created.UUID)
		Expect(server.Disks).To(HaveExactElements(HaveField("Encrypted", encrypted)))
		Expect(server.Labels).To(HaveKeyWithValue(v1alpha1.ServerLabelConfig, origin))
		Expect(class.Hash()).To(Equal(hash))
	},
		Entry(nil, false, "", false), Entry(nil, false, "none", false), Entry(nil, false, "data-at-rest", true), Entry(nil, true, "none", true),
	)

	kubeadm := &v1alpha1.Bootstrap{Kubeadm: &v1alpha1.KubeadmBootstrap{ControlPlane: v1alpha1.ControlPlane{Endpoint: elsewhere}}}
	DescribeTable("refuses a native template only when the join needs cloud-init", func(bootstrap *v1alpha1.Bootstrap, typeUnknown bool, want string) {
		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Secret, metadata: {name: worker, namespace: default}, stringData: {value: "machine: {type: worker}"}}`)).To(Succeed())
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TemplatesWithoutType = typeUnknown })
		own := r.Simulator.AddTemplate("fi-hel1", "imported", nil)
		Expect(r.Simulator.SetTemplateNative(own)).To(Succeed())
		for _, storage := range []v1alpha1.Storage{{Template: simulator.NativeTemplate}, {TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{UUID: own}}}} {
			Expect(verdict(r.Class(spec{Bootstrap: bootstrap, Storage: storage}))).To(MatchRegexp(want))
		}
	},
		Entry("kubeadm", kubeadm, false, "^False StorageValidationFailed: .*native.*spec.bootstrap.kubeadm"),
		Entry("kubeadm, when UpCloud gives no type", kubeadm, true, "^True"),
		Entry("Talos", &v1alpha1.Bootstrap{Talos: &v1alpha1.TalosBootstrap{MachineConfigSecretRef: v1alpha1.SecretKeyRef{Name: "worker", Key: "value"}}}, false, "^True"),
		Entry("user data that passes through", nil, false, "^True"),
	)
})
