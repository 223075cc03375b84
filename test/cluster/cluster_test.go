package cluster_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A cluster", Ordered, ContinueOnFailure, func() {
	var (
		c   *cluster.Cluster
		sim *simulator.Simulator
	)

	BeforeAll(func(ctx context.Context) {
		sim = simulator.New(simulator.Config{})
		var err error
		c, err = cluster.Start(ctx, sim, "ours")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(c.Stop)
	})
	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Print(c.Logs(15))
		}
	})

	seed := func(hostname, userData string) string {
		return sim.SeedServer(simulator.Server{Hostname: hostname, UserData: userData, Labels: map[string]string{"karpenter.sh/managed-by": "ours"}})
	}
	node := func(name string) func(context.Context) (*corev1.Node, error) {
		return func(ctx context.Context) (*corev1.Node, error) {
			return c.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		}
	}
	pod := func(name string) func(context.Context) (*corev1.Pod, error) {
		return func(ctx context.Context) (*corev1.Pod, error) {
			return c.Clientset.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
		}
	}
	missing := func(object client.Object, namespace, name string) func(context.Context) bool {
		return func(ctx context.Context) bool {
			return apierrors.IsNotFound(c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object))
		}
	}
	haveCondition := func(kind, status string) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", BeEquivalentTo(kind)), HaveField("Status", BeEquivalentTo(status)))))
	}
	podYAML := func(name, nodeName, metadata, volumes string) string {
		return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, %s}
spec:
  nodeSelector: {kubernetes.io/hostname: %s}
  tolerations: [{operator: Exists}]
  containers: [{name: main, image: "example/app:1"}]
  volumes: [%s]`, name, metadata, nodeName, volumes)
	}

	It("registers its own started servers, once", func(ctx context.Context) {
		sim.SeedServer(simulator.Server{Hostname: "stranger"})
		c.Nodes.BlockJoining(true)
		uuid := seed("first", "kubelet --node-labels=team=a --register-with-taints=gpu=yes:NoSchedule")
		Consistently(ctx, missing(&corev1.Node{}, "", "first")).Should(BeTrue())
		c.Nodes.BlockJoining(false)

		Eventually(ctx, node("first")).Should(And(
			haveCondition("Ready", "True"),
			HaveField("Spec.ProviderID", "upcloud:////"+uuid),
			HaveField("Spec.Taints", ConsistOf(corev1.Taint{Key: "gpu", Value: "yes", Effect: "NoSchedule"})),
			HaveField("Labels", And(HaveKeyWithValue("team", "a"), HaveKeyWithValue("region", "fi-hel1"))),
			HaveField("Status.Capacity", HaveKeyWithValue(corev1.ResourceMemory, BeComparableTo(resource.MustParse("3932Mi")))),
			HaveField("Status.Addresses", ContainElement(HaveField("Type", corev1.NodeInternalIP))),
		))
		Expect(c.Clientset.StorageV1().CSINodes().Get(ctx, "first", metav1.GetOptions{})).
			To(HaveField("Spec.Drivers", ConsistOf(HaveField("Allocatable.Count", HaveValue(BeEquivalentTo(14))))))

		Expect(c.Clientset.CoreV1().Nodes().Delete(ctx, "first", metav1.DeleteOptions{})).To(Succeed())
		Consistently(ctx, func() (*corev1.NodeList, error) {
			return c.Clientset.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		}).Should(HaveField("Items", BeEmpty()))
	})

	It("registers servers that started together one at a time", func(ctx context.Context) {
		c.Nodes.SetJoinInterval(time.Hour)
		DeferCleanup(c.Nodes.SetJoinInterval, time.Duration(0))
		seed("earlier", "")
		seed("later", "")
		Eventually(ctx, node("earlier")).Should(haveCondition("Ready", "True"))
		Consistently(ctx, missing(&corev1.Node{}, "", "later")).Should(BeTrue())
		c.Nodes.SetJoinInterval(time.Second)
		Eventually(ctx, node("later")).Should(haveCondition("Ready", "True"))
	})

	It("has a ready node's CSINode without the driver until the driver has started", func(ctx context.Context) {
		c.Nodes.SetDriverDelay(cluster.Never)
		DeferCleanup(c.Nodes.SetDriverDelay, time.Duration(0))
		seed("driverless", "")
		csiNode := func(ctx context.Context) (*storagev1.CSINode, error) {
			return c.Clientset.StorageV1().CSINodes().Get(ctx, "driverless", metav1.GetOptions{})
		}
		Eventually(ctx, node("driverless")).Should(haveCondition("Ready", "True"))
		Expect(csiNode(ctx)).To(HaveField("Spec.Drivers", BeEmpty()))
		c.Nodes.SetDriverDelay(time.Second)
		Eventually(ctx, csiNode).Should(HaveField("Spec.Drivers", ConsistOf(HaveField("Allocatable.Count", HaveValue(BeEquivalentTo(14))))))
	})

	It("registers no server that an IP filter or a trial's firewall stops", func(ctx context.Context) {
		const endpoint = "https://uks.invalid:6443"
		managed := sim.AddUKSCluster(simulator.UKSCluster{Kubeconfig: "server: " + endpoint, IPFilter: []string{}})
		sim.SeedServer(simulator.Server{
			Hostname: "filtered", UserData: "server: " + endpoint, Labels: map[string]string{"karpenter.sh/managed-by": "ours"},
			Interfaces: []simulator.Interface{{Type: simulator.NetworkPrivate, Network: managed.Network}, {Type: simulator.NetworkPublic}},
		})
		Consistently(ctx, missing(&corev1.Node{}, "", "filtered")).Should(BeTrue())
		sim.Configure(func(c *simulator.Config) { c.Facts.UKSFilterExemptsNetwork, c.Trial = true, true })
		Consistently(ctx, missing(&corev1.Node{}, "", "filtered")).Should(BeTrue())
		sim.Configure(func(c *simulator.Config) { c.Trial = false })
		Eventually(ctx, node("filtered")).Should(haveCondition("Ready", "True"))
	})

	It("plays failing probes and slow shutdowns", func(ctx context.Context) {
		seed("worker", "")
		slow := podYAML("slow", "worker", "annotations: {pod-delete.stage.kwok.x-k8s.io/delay: 4s}", "")
		Expect(c.Apply(ctx, slow+"\n---"+podYAML("sick", "worker", "labels: {kwok.x-k8s.io/stage: unhealthy}", ""))).To(Succeed())
		Eventually(ctx, pod("slow")).Should(haveCondition("Ready", "True"))
		Eventually(ctx, pod("sick")).Should(And(HaveField("Status.Phase", corev1.PodRunning), haveCondition("Ready", "False")))

		deleted := time.Now()
		Expect(c.Delete(ctx, slow)).To(Succeed())
		Eventually(ctx, missing(&corev1.Pod{}, "default", "slow")).Should(BeTrue())
		Expect(time.Since(deleted)).To(BeNumerically(">=", 4*time.Second))
	})

	It("starts a pod once its disk is attached, and detaches it afterwards", func(ctx context.Context) {
		server := seed("storage", "")
		disk, err := c.Volumes.CreateBound(ctx, "default", "data", "fi-hel1", 10)
		Expect(err).NotTo(HaveOccurred())
		attachedTo := func() string { found, _ := sim.Disk(disk); return found.AttachedTo }
		other := sim.SeedServer(simulator.Server{Hostname: "other"})
		Expect(sim.AttachDisk(other, disk)).To(Succeed())

		database := podYAML("database", "storage", "", "{name: data, persistentVolumeClaim: {claimName: data}}")
		Expect(c.Apply(ctx, database)).To(Succeed())
		Eventually(ctx, node("storage")).Should(HaveField("Status.VolumesInUse", ConsistOf(BeEquivalentTo("kubernetes.io/csi/storage.csi.upcloud.com^"+disk))))
		Consistently(ctx, pod("database")).Should(HaveField("Status.Phase", corev1.PodPending))
		Expect(sim.DetachDisk(disk)).To(Succeed())
		Eventually(ctx, pod("database")).Should(haveCondition("Ready", "True"))
		Expect(attachedTo()).To(Equal(server))

		attachments := func(ctx context.Context) ([]storagev1.VolumeAttachment, error) {
			var list storagev1.VolumeAttachmentList
			err := c.Client.List(ctx, &list)
			return list.Items, err
		}
		c.Volumes.BlockDetach(true)
		Expect(c.Delete(ctx, database)).To(Succeed())
		Eventually(ctx, attachments).Should(ConsistOf(HaveField("DeletionTimestamp", Not(BeNil()))))
		Consistently(attachedTo).Should(Equal(server))
		c.Volumes.BlockDetach(false)
		Eventually(ctx, attachments).Should(BeEmpty())
		Expect(attachedTo()).To(BeEmpty())
	})

	It("freezes a node whose server or kubelet is down, until it is back", func(ctx context.Context) {
		server := seed("stopped", "")
		seed("killed", "")
		leaving := podYAML("leaving", "stopped", "", "")
		Expect(c.Apply(ctx, leaving+"\n---"+podYAML("staying", "killed", "", ""))).To(Succeed())
		Eventually(ctx, pod("leaving")).Should(haveCondition("Ready", "True"))
		Eventually(ctx, pod("staying")).Should(haveCondition("Ready", "True"))
		before, err := c.Clientset.CoreV1().Nodes().PatchStatus(ctx, "stopped", []byte(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True"}]}}`))
		Expect(err).NotTo(HaveOccurred())

		Expect(sim.StopServer(server)).To(Succeed())
		Expect(c.Nodes.KillKubelet(ctx, "killed")).To(Succeed())
		Eventually(ctx, node("stopped")).Should(haveCondition("Ready", "Unknown"))
		Eventually(ctx, pod("staying")).Should(haveCondition("Ready", "False"))
		Expect(c.Delete(ctx, leaving)).To(Succeed())
		Expect(c.Apply(ctx, podYAML("arriving", "killed", "", ""))).To(Succeed())
		Consistently(ctx, pod("leaving")).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		Expect(pod("arriving")(ctx)).To(HaveField("Status.Phase", corev1.PodPending))

		Expect(sim.StartServer(server)).To(Succeed())
		Expect(c.Nodes.StartKubelet(ctx, "killed")).To(Succeed())
		Eventually(ctx, node("stopped")).Should(And(
			haveCondition("Ready", "True"), haveCondition("KernelDeadlock", "True"),
			HaveField("Status.NodeInfo.BootID", Not(Equal(before.Status.NodeInfo.BootID))),
		))
		Eventually(ctx, missing(&corev1.Pod{}, "default", "leaving")).Should(BeTrue())
		Eventually(ctx, pod("staying")).Should(haveCondition("Ready", "True"))
		Eventually(ctx, pod("arriving")).Should(haveCondition("Ready", "True"))
	})

	It("signs a node's certificate for a bootstrap token", func(ctx context.Context) {
		Expect(c.Apply(ctx, `
apiVersion: v1
kind: Secret
metadata: {name: bootstrap-token-abcdef, namespace: kube-system}
type: bootstrap.kubernetes.io/token
stringData: {token-id: abcdef, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true"}`)).To(Succeed())
		for _, role := range []string{"system:node-bootstrapper", "system:certificates.k8s.io:certificatesigningrequests:nodeclient"} {
			Expect(c.Kubectl(ctx, "create", "clusterrolebinding", "test:"+role, "--clusterrole", role, "--group", "system:bootstrappers")).
				Error().NotTo(HaveOccurred())
		}
		config := rest.AnonymousClientConfig(c.Config)
		config.BearerToken = "abcdef.0123456789abcdef"
		requests := kubernetes.NewForConfigOrDie(config).CertificatesV1().CertificateSigningRequests()
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Expect(err).NotTo(HaveOccurred())
		request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:new", Organization: []string{"system:nodes"}}, nil, nil)
		Expect(err).NotTo(HaveOccurred())

		Eventually(func() error {
			_, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
				ObjectMeta: metav1.ObjectMeta{Name: "new"},
				Spec: certificatesv1.CertificateSigningRequestSpec{
					Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
					Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
				},
			}, metav1.CreateOptions{})
			return err
		}).Should(Succeed())
		Eventually(requests.Get).WithArguments(ctx, "new", metav1.GetOptions{}).Should(HaveField("Status.Certificate", Not(BeEmpty())))
	})
})
