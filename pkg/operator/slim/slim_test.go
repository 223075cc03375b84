package slim_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/slim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

func TestSlim(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Slim")
}

func bulkyPod() *corev1.Pod {
	container := func(name, cpu string) corev1.Container {
		return corev1.Container{
			Name: name, Image: "pause", Args: []string{"--serve"}, Env: []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}
	}
	app, sidecar := container("app", "500m"), container("sidecar", "250m")
	app.Ports, sidecar.RestartPolicy = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}, new(corev1.ContainerRestartPolicyAlways)
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{app}, InitContainers: []corev1.Container{sidecar},
		Volumes: []corev1.Volume{
			{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}},
			{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
		},
	}}
}

var _ = Describe("A slim cache", Ordered, func() {
	var api *cluster.APIServer
	var cached cache.Cache
	BeforeAll(func() {
		ctx, stop := context.WithCancel(context.Background())
		var err error
		api, err = cluster.StartAPIServer(context.Background())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(api.Stop)
		DeferCleanup(stop)
		cached, err = cache.New(api.Config, cache.Options{Scheme: api.Client.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		Expect(slim.Cache(ctx, cached, true)).To(Succeed())
		go func() { _ = cached.Start(ctx) }()
	})
	fromCache := func(ctx context.Context, stored, into client.Object) {
		GinkgoHelper()
		Eventually(func() error { return cached.Get(ctx, client.ObjectKeyFromObject(stored), into) }).Should(Succeed())
	}

	It("keeps what schedules a pod, and a patch of it loses nothing", func(ctx SpecContext) {
		stored, pod := bulkyPod(), &corev1.Pod{}
		Expect(api.Client.Create(ctx, stored)).To(Succeed())
		fromCache(ctx, stored, pod)
		Expect(pod.ManagedFields).To(BeEmpty())
		Expect(append(pod.Spec.InitContainers, pod.Spec.Containers...)).To(HaveEach(And(HaveField("Env", BeEmpty()), HaveField("Args", BeEmpty()))))
		Expect(pod.Spec.Volumes).To(HaveExactElements(HaveField("PersistentVolumeClaim.ClaimName", "data")))
		Expect(new(resources.RequestsForPods(pod)[corev1.ResourceCPU]).MilliValue()).To(BeEquivalentTo(750))
		Expect(scheduling.GetHostPorts(pod)).To(HaveExactElements(HaveField("Port", int32(8080))))

		before := pod.DeepCopy()
		pod.Annotations = map[string]string{corev1.PodDeletionCost: "1"}
		Expect(api.Client.Patch(ctx, pod, client.MergeFrom(before))).To(Succeed())
		Expect(pod.Spec).To(Equal(stored.Spec))
		Expect(pod.ManagedFields).NotTo(BeEmpty())
	})

	It("drops a Node's images, and keeps who wrote its annotations", func(ctx SpecContext) {
		stored, node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node", Annotations: map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}},
			Status:     corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: []string{"pause"}}}},
		}, &corev1.Node{}
		Expect(api.Client.Create(ctx, stored)).To(Succeed())
		Expect(stored.Status.Images).To(HaveLen(1))
		fromCache(ctx, stored, node)
		Expect(node.Status.Images).To(BeEmpty())
		Expect(node.ManagedFields).To(And(Not(BeEmpty()), Equal(stored.ManagedFields)))
	})

	It("drops a NodeClaim's managed fields", func(ctx SpecContext) {
		stored, claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim"}, Spec: karpv1.NodeClaimSpec{
			NodeClassRef: &karpv1.NodeClassReference{Group: "example.com", Kind: "Class", Name: "default"},
			Requirements: []karpv1.NodeSelectorRequirementWithMinValues{},
		}}, &karpv1.NodeClaim{}
		Expect(api.Client.Create(ctx, stored)).To(Succeed())
		fromCache(ctx, stored, claim)
		Expect(claim.ManagedFields).To(BeEmpty())
		Expect(claim.Spec).To(Equal(stored.Spec))
	})
})
