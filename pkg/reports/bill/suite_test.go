package bill_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func TestBill(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bill")
}

// Six pods of packedPod get one largePlan from core, and three smallPlan from the planner.
const (
	packedPod = "cpu: 1500m, memory: 2Gi"
	largePlan = "CLOUDNATIVE-12xCPU-24GB"
	smallPlan = "STARTER-4xCPU-8GB"
)

// uncapped is what the disk and the address of a largePlan cost in the hours of a month that its plan is free.
const uncapped = (730 - 672) * (50*0.000306 + 0.004812)

// site is a cluster in memory on a simulated account. It holds the very objects that its methods return, so a spec can
// change them. Text arguments are fields in YAML's flow style.
type site struct {
	*rig.Rig
	kube  *memclient.Client
	class *v1alpha1.UpCloudNodeClass
	pods  int
}

func newSite(config simulator.Config) *site {
	s := &site{Rig: rig.New(config)}
	s.kube = memclient.Empty(s.Kube)
	s.class = add(s, s.Class(v1alpha1.UpCloudNodeClassSpec{}))
	return s
}

func add[T client.Object](s *site, object T) T {
	GinkgoHelper()
	object.SetUID(types.UID(fmt.Sprintf("%T %s", object, object.GetName())))
	Expect(s.kube.Add(context.Background(), object)).To(Succeed())
	return object
}

func decode[T any](format string, args ...any) *T {
	GinkgoHelper()
	object := new(T)
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), object)).To(Succeed())
	return object
}

func (s *site) pool(name, spec string) *karpv1.NodePool {
	pool := decode[karpv1.NodePool]("metadata: {name: %s}, spec: {template: {spec: {nodeClassRef: {group: %s, kind: %s, name: %s}}}, %s}",
		name, v1alpha1.Group, v1alpha1.Kind, s.class.Name, lo.CoalesceOrEmpty(spec, "disruption: {consolidateAfter: 0s}"))
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	return add(s, pool)
}

// claim adds a server that has not joined. Its Node will have the given name.
func (s *site) claim(name, pool, plan string) *karpv1.NodeClaim {
	return add(s, &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-claim", Annotations: map[string]string{}, Labels: lo.Assign(s.InstanceTypes.Labels(plan, rig.ClusterZone),
			map[string]string{karpv1.NodePoolLabelKey: pool})},
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: s.class.Name}},
		Status: karpv1.NodeClaimStatus{ProviderID: name},
	})
}

func (s *site) node(name, pool, plan, allocatable string) (*karpv1.NodeClaim, *corev1.Node) {
	claim := s.claim(name, pool, plan)
	node := decode[corev1.Node]("metadata: {name: %[1]s}, spec: {providerID: %[1]s}, status: {capacity: {%[2]s}, allocatable: {pods: 110, %[2]s}}", name, allocatable)
	node.Labels = lo.Assign(claim.Labels, map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true", corev1.LabelHostname: name})
	return claim, add(s, node)
}

func (s *site) pod(namespace, node, requests, spec string) *corev1.Pod {
	s.pods++
	return add(s, decode[corev1.Pod]("metadata: {name: pod-%d, namespace: %s, labels: {app: %[2]s}}, status: {phase: Running}, "+
		"spec: {nodeName: %s, containers: [{name: main, resources: {requests: {%s}}}], %s}", s.pods, namespace, node, requests, spec))
}

// large adds a largePlan that is full with six pods of packedPod, in a namespace of the node's name.
func (s *site) large(name string) (*karpv1.NodeClaim, *corev1.Node, []*corev1.Pod) {
	claim, node := s.node(name, "default", largePlan, "cpu: 10, memory: 21Gi")
	return claim, node, lo.Times(6, func(int) *corev1.Pod { return s.pod(name, name, packedPod, "") })
}

func (s *site) price(plan string) float64 {
	GinkgoHelper()
	price, priced := s.InstanceTypes.Price(s.class, plan, rig.ClusterZone)
	Expect(priced).To(BeTrue(), plan)
	return price
}

func (s *site) bill(listPrices bool) *bill.Bill {
	GinkgoHelper()
	b, err := bill.Read(context.Background(), bill.Source{Kube: s.kube, InstanceTypes: s.InstanceTypes, ListPrices: listPrices})
	Expect(err).NotTo(HaveOccurred())
	return b
}

func (s *site) dryRun() dryrun.Config {
	settings := &options.Options{ClusterZone: rig.ClusterZone, Core: &coreoptions.Options{}}
	return dryrun.Config{Options: settings, Providers: s.Providers, Clock: s.Clock}
}

func (s *site) world() (context.Context, *dryrun.World) {
	GinkgoHelper()
	ctx, world, err := dryrun.New(context.Background(), s.kube, s.dryRun())
	Expect(err).NotTo(HaveOccurred())
	return ctx, world
}

func record(claim *karpv1.NodeClaim, price, currency string) {
	claim.Annotations[v1alpha1.AnnotationHourlyPrice], claim.Annotations[v1alpha1.AnnotationCurrency] = price, currency
}

func about(value float64) OmegaMatcher { return BeNumerically("~", value, 1e-5) }
