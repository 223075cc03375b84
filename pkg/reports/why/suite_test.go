package why_test

import (
	"context"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestWhy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Why")
}

const (
	small = "PREMIUM-2xCPU-4GB"
	large = "PREMIUM-8xCPU-16GB"
	gpu   = "GPU-8xCPU-64GB-1xL40S"
	zone  = corev1.LabelTopologyZone
)

// scene is a cluster with one class and one NodePool, which allows the small plan. Its objects can be changed until a
// question is asked.
type scene struct {
	*rig.Rig
	class   *v1alpha1.UpCloudNodeClass
	pool    *karpv1.NodePool
	objects []client.Object
	noToken bool
	// clusterCap is the value of --max-hourly-cost.
	clusterCap string
}

func newScene() *scene {
	s := &scene{Rig: rig.New(simulator.Config{})}
	s.class = s.Class(v1alpha1.UpCloudNodeClassSpec{})
	s.pool = s.addPool("default", small)
	return s
}

func from[T any](text string) *T {
	GinkgoHelper()
	value := new(T)
	Expect(yaml.UnmarshalStrict([]byte(text), value)).To(Succeed())
	return value
}

func add[T client.Object](s *scene, object T) T {
	object.SetUID(uuid.NewUUID())
	s.objects = append(s.objects, object)
	return object
}

func (s *scene) addPool(name string, plans ...string) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: s.class.Name}
	pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{rig.In(corev1.LabelInstanceTypeStable, plans...)}
	pool.Spec.Disruption = karpv1.Disruption{ConsolidateAfter: karpv1.MustParseNillableDuration("0s"), ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized}
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	return add(s, pool)
}

func (s *scene) allow(plans ...string) { s.pool.Spec.Template.Spec.Requirements[0].Values = plans }

func (s *scene) inZones(zones ...string) {
	s.Edit(s.class, func(spec *v1alpha1.UpCloudNodeClassSpec) { spec.Zones = zones })
}

func requesting(requests string) string {
	return "containers: [{name: main, resources: {requests: {" + requests + "}}}]"
}

// pod adds a pod that kube-scheduler has marked unschedulable. The spec is YAML, without its braces.
func (s *scene) pod(name, spec string) *corev1.Pod {
	return add(s, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop", Labels: map[string]string{"app": "web"}}, Spec: *from[corev1.PodSpec]("{" + spec + "}"),
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}},
	})
}

func (s *scene) running(name string, node *corev1.Node, spec string) *corev1.Pod {
	pod := s.pod(name, spec)
	pod.Spec.NodeName, pod.Status = node.Name, corev1.PodStatus{Phase: corev1.PodRunning}
	return pod
}

func (s *scene) daemon(spec string) {
	add(s, from[appsv1.DaemonSet]("{metadata: {name: agent, namespace: shop}, spec: {template: {spec: {"+spec+"}}}}"))
}

// launch adds a NodeClaim whose server has not joined.
func (s *scene) launch(plan string) *karpv1.NodeClaim {
	claim := s.Claim(s.class, rig.In(corev1.LabelInstanceTypeStable, plan))
	s.Launch(claim)
	Expect(s.Kube.Delete(context.Background(), claim)).To(Succeed())
	claim.Labels = lo.Assign(claim.Labels, map[string]string{karpv1.NodePoolLabelKey: s.pool.Name, v1alpha1.LabelNodeClass: s.class.Name})
	claim.StatusConditions(status.WithClock(s.Clock)).SetTrue(karpv1.ConditionTypeLaunched)
	return add(s, claim)
}

// node adds a ready node that has been unchanged for long enough to be consolidated.
func (s *scene) node(plan string) (*corev1.Node, *karpv1.NodeClaim) {
	claim := s.launch(plan)
	claim.Status.NodeName = claim.Name
	for _, condition := range []string{karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized, karpv1.ConditionTypeConsolidatable} {
		claim.StatusConditions(status.WithClock(s.Clock)).SetTrue(condition)
	}
	return add(s, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Annotations: map[string]string{}, Labels: lo.Assign(claim.Labels, map[string]string{
			corev1.LabelHostname: claim.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}), claim
}

func (s *scene) limit(name corev1.ResourceName, amount string) {
	s.pool.Spec.Limits = karpv1.Limits{name: resource.MustParse(amount)}
}

// open returns the World to ask. After the spec, it checks that the account was only read.
func (s *scene) open() (context.Context, why.Config) {
	GinkgoHelper()
	ctx := context.Background()
	s.Refresh()
	Expect(s.InstanceTypes.RefreshStock(ctx)).To(Succeed())
	Expect(s.InstanceTypes.Quota.Refresh(ctx)).To(Succeed())
	s.Simulator.ResetCalls()
	DeferCleanup(func() {
		Expect(s.Simulator.Calls()).NotTo(ContainElement(HaveField("Method", Not(Equal("GET")))))
	})
	snapshot := memclient.Empty(s.Kube)
	Expect(snapshot.Add(ctx, append(s.objects, s.class)...)).To(Succeed())
	GinkgoT().Setenv("UPCLOUD_TOKEN", s.Simulator.Token())
	GinkgoT().Setenv("UPCLOUD_DEBUG_API_BASE_URL", s.Simulator.URL())
	flags, opts := options.NewFlagSet("")
	Expect(opts.Load(flags, []string{
		"--cluster-name=" + rig.ClusterName, "--cluster-zone=" + rig.ClusterZone, "--feature-gates=NodeRepair=true", "--max-hourly-cost=" + s.clusterCap,
	})).To(Succeed())
	ctx, world, err := dryrun.New(ctx, snapshot, dryrun.Config{Options: opts, Providers: s.Providers, Clock: s.Clock})
	Expect(err).NotTo(HaveOccurred())
	return ctx, why.Config{World: world, Client: lo.Ternary(s.noToken, nil, s.Client)}
}

func (s *scene) whyPod(pod *corev1.Pod) *why.PodAnswer {
	GinkgoHelper()
	ctx, config := s.open()
	answer, err := config.Pod(ctx, pod)
	Expect(err).NotTo(HaveOccurred())
	return answer
}

func (s *scene) whyNode(name string) *why.NodeAnswer {
	GinkgoHelper()
	ctx, config := s.open()
	answer, err := config.Node(ctx, name)
	Expect(err).NotTo(HaveOccurred())
	return answer
}

// told returns a reason as one line of text.
func told(reason why.Reason) string {
	return string(reason.Code) + ": " + reason.Message + " => " + reason.Fix
}
