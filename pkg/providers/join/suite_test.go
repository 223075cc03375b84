package join_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

func TestJoin(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Join")
}

func classOf(spec string) *v1alpha1.UpCloudNodeClass {
	class := &v1alpha1.UpCloudNodeClass{}
	Expect(yaml.UnmarshalStrict([]byte(spec), &class.Spec)).To(Succeed())
	return class
}

var _ = Describe("Provider", Ordered, ContinueOnFailure, func() {
	const (
		kubeadm = `bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}`
		lasting = `bootstrap: {k3s: {serverURL: "https://172.16.0.2:6443", version: v1.33.0+k3s1, tokenSecretRef: {name: join, key: token}}}`
	)
	var (
		api      *cluster.APIServer
		clock    *clocktesting.FakeClock
		provider *join.Provider
		ctx      = context.Background()
		node     = bootstrap.Node{Hostname: "node"}
		claim    = &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim", UID: "uid"}}
	)
	restart := func() {
		provider = join.NewProvider(join.Config{Kube: api.Clientset, RESTConfig: api.Config, Namespace: "default", Clock: clock})
	}
	store := func(token string) {
		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: default}, stringData: {token: `+token+
			`, script: "#!/bin/sh\necho hunter2", worker: "machine: {type: worker, token: hunter2}"}}`)).To(Succeed())
	}
	tokens := func() []string {
		var all []string
		for _, secret := range lo.Must(api.Clientset.CoreV1().Secrets("kube-system").List(ctx, metav1.ListOptions{})).Items {
			all = append(all, string(secret.Data["token-id"])+"."+string(secret.Data["token-secret"]))
		}
		return all
	}
	launch := func(spec string) string { return lo.Must(provider.UserData(ctx, classOf(spec), claim, node)).Text }

	BeforeAll(func() {
		api = lo.Must(cluster.StartEmptyAPIServer(ctx))
		DeferCleanup(api.Stop)
	})
	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		restart()
		store("hunter2")
	})

	DescribeTable("says what the user must fix", func(spec, reason, message string) {
		_, err := provider.Resolve(ctx, classOf(spec))
		Expect(err).To(And(HaveField("Reason", reason), MatchError(ContainSubstring(message))))
	},
		Entry(nil, "userDataSecretRef: {name: gone}", join.ReasonUserData, "default/gone does not exist"),
		Entry(nil, "userDataSecretRef: {name: join}", join.ReasonUserData, `["script" "token" "worker"]`),
		Entry(nil, `userData: "{{ .Plan }}"`, join.ReasonUserData, "Plan"),
		Entry(nil, "bootstrap: {kubeadm: {}}", join.ReasonBootstrap, "set spec.bootstrap.kubeadm.endpoint"),
		Entry(nil, "bootstrap: {kubeadm: {endpoint: x, caBundle: x}}", join.ReasonBootstrap, "PEM"),
		Entry(nil, "bootstrap: {kubeadm: {version: v1.99.0}}", join.ReasonBootstrap, "newer than the control plane"),
		Entry(nil, "bootstrap: {kubeadm: {version: v1.20.0}}", join.ReasonBootstrap, "behind the control plane"),
		Entry(nil, "bootstrap: {rke2: {serverURL: x}}", join.ReasonBootstrap, "not a release of rke2"),
		Entry(nil, "bootstrap: {uks: {clusterID: x, endpoint: x}}", join.ReasonBootstrap, "set spec.kubelet.clusterDNS"),
	)

	It("keeps a message short, however much of the template it quotes", func() {
		_, err := provider.Resolve(ctx, classOf(`userData: "{{ `+strings.Repeat("x", 100_000)+` }}"`))
		Expect(err).To(MatchError(And(HavePrefix("spec.userData"), HaveSuffix("not defined"), MatchRegexp(`^.{0,1000}$`))))
	})

	It("accepts a template that names a label of the NodePool", func() {
		Expect(provider.Resolve(ctx, classOf(`userData: "{{ .NodeLabels.team }}"`))).To(BeZero())
	})

	It("keeps one token per claim, across concurrent launches and a restart, until it is revoked", func() {
		var launches sync.WaitGroup
		texts := make([]string, 50)
		for i := range texts {
			launches.Go(func() { texts[i] = launch(kubeadm) })
		}
		launches.Wait()
		Expect(tokens()).To(HaveLen(1))
		Expect(texts).To(HaveEach(ContainSubstring(tokens()[0])))

		restart()
		Expect(launch(kubeadm)).To(ContainSubstring(tokens()[0]))
		Expect(tokens()).To(HaveLen(1))

		restart()
		Expect(provider.Revoke(ctx, claim.Name)).To(Succeed())
		Expect(tokens()).To(BeEmpty())
	})

	It("uses a rotated token within seconds, and resolves as before", func() {
		before := lo.Must(provider.Resolve(ctx, classOf(lasting)))
		store("rotated")
		clock.Step(3 * time.Second)
		Expect(launch(lasting)).To(ContainSubstring("\nrotated\n"))
		Expect(provider.Resolve(ctx, classOf(lasting))).To(Equal(before))
	})

	DescribeTable("previews with nothing minted or revealed", func(spec string) {
		Expect(provider.Preview(ctx, classOf(spec), node)).To(And(ContainSubstring(bootstrap.Mask), Not(ContainSubstring("hunter2"))))
		Expect(tokens()).To(BeEmpty())
	},
		Entry(nil, kubeadm), Entry(nil, lasting),
		Entry(nil, "userDataSecretRef: {name: join, key: script}"),
		Entry(nil, kubeadm+"\nuserDataSecretRef: {name: join, key: script}"),
		Entry(nil, "bootstrap: {talos: {machineConfigSecretRef: {name: join, key: worker}}}"),
	)

	It("serves the last good discovery after a failed refresh", func() {
		const info = `{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, data: {kubeconfig: "clusters: [{cluster: {server: 'https://found'}}]"}}`
		Expect(api.Apply(ctx, info)).To(Succeed())
		before := lo.Must(provider.Resolve(ctx, classOf("bootstrap: {kubeadm: {}}")))
		Expect(api.Delete(ctx, info)).To(Succeed())
		clock.Step(time.Hour)
		Expect(provider.Preview(ctx, classOf("bootstrap: {kubeadm: {}}"), node)).To(ContainSubstring("server: https://found"))
		Expect(before.KubernetesVersion).To(MatchRegexp(`^v1\.\d+\.\d+$`))
	})

	It("does not have a node wait for the cloud controller that is built into k3s", func() {
		external := func() bool {
			provider = join.NewProvider(join.Config{Kube: api.Clientset, Namespace: "default", Clock: clock, CloudControllerManager: true})
			return strings.Contains(launch(lasting), "cloud-provider=external")
		}
		const server = `{apiVersion: v1, kind: Node, metadata: {name: server, labels: {node-role.kubernetes.io/control-plane: "true"}}, spec: {providerID: "k3s://server"}}`
		Expect(external()).To(BeTrue())
		Expect(api.Apply(ctx, server)).To(Succeed())
		Eventually(external).Should(BeFalse())
		Expect(api.Delete(ctx, server)).To(Succeed())
	})

	DescribeTable("refuses a stock template on which a node could not work", func(title, clusterInfo, kubeProxy, message string) {
		const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {%s: "clusters: [{cluster: {server: '%s'}}]"}}`
		found := fmt.Sprintf(configMap+"\n---\n"+configMap, "cluster-info", "kube-public", "kubeconfig", clusterInfo, "kube-proxy", "kube-system", "kubeconfig.conf", kubeProxy)
		Expect(api.Apply(ctx, found)).To(Succeed())
		DeferCleanup(func() error { return api.Delete(ctx, found) })
		provider = join.NewProvider(join.Config{Kube: api.Clientset, RESTConfig: &rest.Config{Host: "https://10.96.0.1"}, Namespace: "default", Clock: clock})
		resolve := func(spec, tier string) error {
			class := classOf(fmt.Sprintf("bootstrap: {kubeadm: {caBundle: %q}}\n%s", api.Config.CAData, spec))
			class.Status.StorageTemplate = &v1alpha1.Template{Title: title, Tier: tier}
			return lo.T2(provider.Resolve(ctx, class)).B
		}
		Expect(resolve("", "")).To(lo.Ternary(message == "", Succeed(), And(HaveField("Reason", join.ReasonBootstrap), MatchError(ContainSubstring(message)))))
		Expect(resolve("userData: '#!/bin/sh'", "")).To(Succeed(), "user data may supply what is missing")
		Expect(resolve("", "maxiops")).To(Succeed(), "so may a private template")
	},
		Entry("but not an ordinary one", "Debian GNU/Linux 13", "https://10.0.0.2:6443", "https://10.0.0.2:6443", ""),
		Entry("with no containerd to be had", "Rocky Linux 9", "https://10.0.0.2:6443", "https://10.0.0.2:6443", "has no containerd"),
		Entry("with the API server on loopback", "Debian", "https://localhost:6443", "", "set spec.bootstrap.kubeadm.endpoint"),
		Entry("with the API server in /etc/hosts", "Debian", "https://lb-apiserver.kubernetes.local:6443", "", "set spec.bootstrap.kubeadm.endpoint"),
		Entry("with kube-proxy on loopback", "Debian", "https://10.0.0.2:6443", "https://127.0.0.1:6443", "give kube-proxy a real address"),
	)

	It("follows the oldest API server during an upgrade", func() {
		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: kube-system, labels: {tier: control-plane}}, `+
			`spec: {containers: [{name: a, image: "registry.k8s.io/kube-apiserver:v1.30.7"}]}}`)).To(Succeed())
		// The pods are listed from the API server's cache, which may lag.
		Eventually(func(g Gomega) {
			clock.Step(time.Hour)
			g.Expect(provider.Resolve(ctx, classOf(kubeadm))).To(HaveField("KubernetesVersion", "v1.30.7"))
		}).Should(Succeed())
	})
})
