package capacity_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/capacity"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestCapacity(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Learned capacity")
}

const (
	plan, sameSize, larger = "STARTER-2xCPU-4GB", "PREMIUM-2xCPU-4GB", "STARTER-4xCPU-8GB"

	cpu, memory, disk, pods                     = corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods
	hugePages               corev1.ResourceName = "hugepages-2Mi"
)

// world is a controller on real providers, whose launches become Nodes.
type world struct {
	*rig.Rig
	ctx        context.Context
	class      *v1alpha1.UpCloudNodeClass
	clientset  *kubefake.Clientset
	configMaps corev1client.ConfigMapInterface
	controller *capacity.Controller
}

func newWorld(spec v1alpha1.UpCloudNodeClassSpec) *world {
	GinkgoHelper()
	w := &world{Rig: rig.New(simulator.Config{}), ctx: context.Background()}
	w.class = w.Class(spec)
	w.clientset = kubefake.NewClientset(
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter", Name: learned.ConfigMapName}})
	w.configMaps = w.clientset.CoreV1().ConfigMaps("karpenter")
	w.start()
	return w
}

func (w *world) start() {
	w.controller = capacity.NewController(w.Kube, w.configMaps, w.InstanceTypes)
	w.controller.SetClock(w.Clock)
}

func (w *world) restart() {
	GinkgoHelper()
	w.Restart()
	w.Refresh()
	w.start()
	w.after(0)
}

// after lets time pass, and runs the controller.
func (w *world) after(d time.Duration) {
	GinkgoHelper()
	w.Clock.Step(d)
	Expect(w.controller.Reconcile(w.ctx, reconcile.Request{})).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
}

// flaw changes what a node reports.
type flaw func(*corev1.NodeStatus)

func list(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}

func reserves(name corev1.ResourceName, amount string) flaw {
	return func(s *corev1.NodeStatus) { s.Allocatable = resources.Subtract(s.Allocatable, list(name, amount)) }
}

func loses(name corev1.ResourceName, amount string) flaw {
	return func(s *corev1.NodeStatus) {
		s.Capacity = resources.Subtract(s.Capacity, list(name, amount))
		reserves(name, amount)(s)
	}
}

func has(name corev1.ResourceName, amount string) flaw {
	return func(s *corev1.NodeStatus) {
		s.Capacity[name], s.Allocatable[name] = resource.MustParse(amount), resource.MustParse(amount)
	}
}

func hasHugePages(amount string) flaw {
	return func(s *corev1.NodeStatus) {
		has(hugePages, amount)(s)
		reserves(memory, amount)(s)
	}
}

// buy launches a server for the requests, of the given plan or with "" of the cheapest. Its Node has 96% of the plan's
// memory, and keeps back what the class declares.
func (w *world) buy(planName string, requests corev1.ResourceList, flaws ...flaw) *corev1.Node {
	GinkgoHelper()
	w.Clock.Step(time.Minute)
	claim := w.Claim(w.class, lo.Ternary(planName == "", nil, []karpv1.NodeSelectorRequirementWithMinValues{rig.In(corev1.LabelInstanceTypeStable, planName)})...)
	claim.Spec.Resources.Requests = requests
	server := w.Launch(claim)
	status := corev1.NodeStatus{Capacity: corev1.ResourceList{
		cpu: *resource.NewQuantity(int64(server.Cores), resource.DecimalSI), memory: *resource.NewQuantity(int64(server.MemoryMiB)*96/100<<20, resource.BinarySI),
		disk: *resource.NewScaledQuantity(int64(server.Disks[0].SizeGB-2), resource.Giga), pods: resource.MustParse("110"),
	}}
	config := kubelet.Resolve(w.class.Spec.Kubelet, server.Cores, server.MemoryMiB)
	status.Allocatable = resources.Subtract(status.Capacity, config.Overhead(status.Capacity).Total())
	for _, apply := range flaws {
		apply(&status)
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}, Status: status}
	Expect(w.Kube.Create(w.ctx, node)).To(Succeed())
	w.after(0)
	return node
}

func (w *world) change(node *corev1.Node, apply flaw) {
	GinkgoHelper()
	apply(&node.Status)
	Expect(w.Kube.Status().Update(w.ctx, node)).To(Succeed())
	w.after(0)
}

func (w *world) remove(node *corev1.Node) {
	GinkgoHelper()
	Expect(w.Kube.Delete(w.ctx, node)).To(Succeed())
}

func (w *world) instanceType(name string) *cloudprovider.InstanceType {
	GinkgoHelper()
	types, err := w.InstanceTypes.List(w.ctx, w.class, nil)
	Expect(err).NotTo(HaveOccurred())
	return lo.KeyBy(types, func(t *cloudprovider.InstanceType) string { return t.Name })[name]
}

// offers is what the scheduler is told of a plan, in thousandths.
func (w *world) offers(planName string, name corev1.ResourceName) int64 {
	GinkgoHelper()
	return milli(w.instanceType(planName).Allocatable(), name)
}

func milli(list corev1.ResourceList, name corev1.ResourceName) int64 {
	return new(list[name]).MilliValue()
}
