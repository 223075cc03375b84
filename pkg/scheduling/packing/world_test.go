package packing_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

func TestPacking(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Packing")
}

// world is the planner and core's scheduler on a simulated account, with the cluster in memory. Benchmarks use it too,
// so it takes nothing from Ginkgo. Its text arguments are fields in YAML's flow style.
type world struct {
	*packing.Planner
	g      Gomega
	ctx    context.Context
	sim    *simulator.Simulator
	api    *upcloud.Client
	clock  *clocktesting.FakeClock
	prices *pricing.Provider
	// Once disconnected is set, every read of the cluster fails, and is added to refused.
	disconnected bool
	refused      []string
}

type cleaner interface{ Cleanup(func()) }

func newWorld(g Gomega, t cleaner, config simulator.Config, changes ...func(*simulator.Simulator)) *world {
	w := &world{g: g, sim: simulator.New(config), clock: clocktesting.NewFakeClock(time.Now())}
	w.ctx = coreoptions.ToContext(log.IntoContext(context.Background(), logr.Discard()), &coreoptions.Options{IgnoreDRARequests: true})
	g.Expect(w.sim.Start()).To(Succeed())
	t.Cleanup(w.sim.Close)
	for _, change := range changes {
		change(w.sim)
	}
	var err error
	w.api, err = upcloud.NewClient(upcloud.Config{Credentials: upcloud.Credentials{Token: w.sim.Token()}, BaseURL: w.sim.URL()})
	g.Expect(err).NotTo(HaveOccurred())
	kube := fake.NewClientBuilder().WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).Build()
	prices := pricing.NewProvider(w.api)
	catalogue := instancetype.NewProvider(instancetype.Config{Client: w.api, Pricing: prices, Kube: kube, Clock: w.clock, MemoryOverhead: 0.075})
	g.Expect(prices.Refresh(w.ctx)).To(Succeed())
	g.Expect(catalogue.RefreshPlans(w.ctx, nil)).To(Succeed())
	kube = interceptor.NewClient(kube, interceptor.Funcs{Get: w.get, List: w.list})
	w.prices = prices
	cloud := cloudprovider.New(cloudprovider.Config{Kube: kube, InstanceTypes: catalogue})
	w.Planner = packing.NewPlanner(packing.Config{
		Kube: kube, Cloud: cloud, Cluster: state.NewCluster(w.clock, kube, cloud), Clock: w.clock, InstanceTypes: catalogue, Timeout: time.Minute,
		SpreadNodes: 3,
	})
	return w
}

func (w *world) get(ctx context.Context, kube client.WithWatch, key client.ObjectKey, object client.Object, o ...client.GetOption) error {
	return cmp.Or(w.refuse(object), kube.Get(ctx, key, object, o...))
}

func (w *world) list(ctx context.Context, kube client.WithWatch, list client.ObjectList, o ...client.ListOption) error {
	return cmp.Or(w.refuse(list), kube.List(ctx, list, o...))
}

func (w *world) refuse(object runtime.Object) error {
	if !w.disconnected {
		return nil
	}
	w.refused = append(w.refused, fmt.Sprintf("%T", object))
	return errors.New("disconnected")
}

func decode[T any](g Gomega, format string, args ...any) *T {
	object := new(T)
	g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), object)).To(Succeed())
	return object
}

func (w *world) create(object client.Object) {
	object.SetUID(types.UID(fmt.Sprintf("%T %s", object, object.GetName())))
	w.g.Expect(w.Kube.Create(w.ctx, object)).To(Succeed())
}

// pool describes a NodePool and its class.
type pool struct{ name, class, requirements, spec string }

func (w *world) add(p pool) {
	name := lo.CoalesceOrEmpty(p.name, "default")
	class := decode[v1alpha1.UpCloudNodeClass](w.g, "metadata: {name: %s}, spec: {%s}", name, p.class)
	class.Spec.Zones = lo.CoalesceSliceOrEmpty(class.Spec.Zones, []string{"fi-hel1"})
	for _, zone := range class.Spec.Zones {
		class.Status.Zones = append(class.Status.Zones, v1alpha1.ZoneStatus{ID: zone, Template: &v1alpha1.Template{UUID: simulator.UbuntuTemplate}})
	}
	class.StatusConditions()
	w.create(class)
	nodePool := decode[karpv1.NodePool](w.g, "metadata: {name: %[1]s}, spec: {template: {spec: {requirements: [%[2]s], "+
		"nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %[1]s}}}, %[3]s}", name, p.requirements, p.spec)
	nodePool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	nodePool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	w.create(nodePool)
}

func families(names ...string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", v1alpha1.LabelInstanceFamily, strings.Join(names, ", "))
}

func onlyPlan(name string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", corev1.LabelInstanceTypeStable, name)
}

func requestsOf(group workloads.Group) string {
	return fmt.Sprintf("cpu: %dm, memory: %dMi", group.MilliCPU, group.MemoryMiB)
}

func (w *world) addDaemonSet(name, requests, spec string) {
	w.create(decode[appsv1.DaemonSet](w.g, "metadata: {name: %s, namespace: default}, spec: {template: {spec: {containers: [{resources: {requests: {%s}}}], %s}}}", name, requests, spec))
}

// pods returns pending pods that are labelled app=<name>.
func (w *world) pods(name string, count int, requests, spec string) []*corev1.Pod {
	template := decode[corev1.Pod](w.g, "metadata: {namespace: default, labels: {app: %s}}, spec: {containers: [{resources: {requests: {%s}}}], %s}", name, requests, spec)
	return lo.Times(count, func(i int) *corev1.Pod {
		pod := template.DeepCopy()
		pod.Name = fmt.Sprintf("%s-%d", name, i)
		pod.UID = types.UID(pod.Name)
		return pod
	})
}

func (w *world) podsOf(workload workloads.Workload) []*corev1.Pod {
	return lo.FlatMap(workload.Groups, func(group workloads.Group, i int) []*corev1.Pod {
		return w.pods(fmt.Sprint("group-", i), group.Count, requestsOf(group), "")
	})
}

func (w *world) ask(request packing.Request) packing.Plan {
	plan, err := w.Repack(w.ctx, request)
	w.g.Expect(err).NotTo(HaveOccurred())
	return plan
}

func (w *world) core(pods ...[]*corev1.Pod) scheduler.Results {
	return w.ask(packing.Request{Pods: lo.Flatten(pods), Packing: packing.PackNone, Ignore: packing.Ignore{Caps: true}}).Core.Results
}

func (w *world) plan(pods ...[]*corev1.Pod) packing.Plan {
	return w.ask(packing.Request{Pods: lo.Flatten(pods), PodsWait: true})
}

// first returns the plan that a launch tries first, leaving aside any growth of the disk.
func first(claim *scheduler.NodeClaim) *corecloudprovider.InstanceType {
	return claim.InstanceTypeOptions.OrderByPrice(claim.Requirements)[0]
}

// nodeCount keeps whole NodeClaims, which run to megabytes, out of a failure's message.
func nodeCount(results scheduler.Results) int { return len(results.NewNodeClaims) }

func plans(fleet packing.Fleet) map[string]int {
	return lo.CountValuesBy(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim) string { return first(claim).Name })
}

// launched returns the NodeClaim that a planned one becomes.
func (w *world) launched(name string, planned *scheduler.NodeClaim) *karpv1.NodeClaim {
	instanceType := first(planned)
	zone := instanceType.Offerings.Compatible(planned.Requirements)[0].Zone()
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: lo.Assign(planned.Labels, w.InstanceTypes.Labels(instanceType.Name, zone))},
		Spec:       planned.Spec,
		Status:     karpv1.NodeClaimStatus{ProviderID: name, Capacity: instanceType.Capacity, Allocatable: instanceType.Allocatable()},
	}
}

// launch adds a NodeClaim whose server is still booting.
func (w *world) launch(name string, planned *scheduler.NodeClaim) {
	claim := w.launched(name, planned)
	claim.Annotations = reservation.Count(planned.Pods).Annotations()
	w.create(claim)
	w.Cluster.UpdateNodeClaim(claim)
}

// run adds a ready node for each NodeClaim, with its pods bound to it. It returns the client that it leaves in w.Kube,
// which like the controller's cache does not decode each object that it lists.
func (w *world) run(claims []*scheduler.NodeClaim) *memclient.Client {
	kube := memclient.Of(w.Kube)
	w.Kube, w.Cluster = kube, state.NewCluster(w.clock, kube, w.Cloud)
	var nodes []*corev1.Node
	for i, planned := range claims {
		name := fmt.Sprint("node-", i)
		claim := w.launched(name, planned)
		node := decode[corev1.Node](w.g, "metadata: {name: %[1]s}, spec: {providerID: %[1]s}", name)
		node.Labels = lo.Assign(claim.Labels, map[string]string{
			corev1.LabelHostname: name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})
		node.Status = corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable}
		w.g.Expect(kube.Add(w.ctx, claim, node)).To(Succeed())
		for _, pod := range planned.Pods {
			pod.Spec.NodeName = name
			w.g.Expect(kube.Add(w.ctx, pod)).To(Succeed())
		}
		w.Cluster.UpdateNodeClaim(claim)
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		w.g.Expect(w.Cluster.UpdateNode(w.ctx, node)).To(Succeed())
	}
	return kube
}

func (w *world) snapshot() *packing.Snapshot {
	snapshot, err := w.Snapshot(w.ctx)
	w.g.Expect(err).NotTo(HaveOccurred())
	return snapshot
}
