// Package corerig adds Karpenter core's cluster state and the planner to a rig, for specs of provisioning and disruption.
package corerig

import (
	"context"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/prediction"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// Plans that the NodePool may buy. They cost 0.0089, 0.0179 and 0.0298 an hour.
const (
	Small  = "STARTER-1xCPU-2GB"
	Medium = "STARTER-2xCPU-4GB"
	Large  = "STARTER-4xCPU-8GB"
)

// Rig has one ready NodePool, whose disruption budget allows anything. Its methods do the work of core's informers.
type Rig struct {
	*rig.Rig
	// Context has core's options.
	Context context.Context
	// API is like the rig's Kube, but gives objects a UID and takes patches of any status.
	API         client.Client
	NodeClass   *v1alpha1.UpCloudNodeClass
	NodePool    *karpv1.NodePool
	State       *state.Cluster
	Planner     *packing.Planner
	VirtualPods *virtualpods.Cache
	Events      *Events
	// EvictionError, if set, answers every eviction, as an admission policy would.
	EvictionError error
}

// Events is a recorder that keeps what it is given.
type Events struct {
	mu  sync.Mutex
	all []events.Event
}

// Publish is safe for concurrent use.
func (e *Events) Publish(published ...events.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.all = append(e.all, published...)
}

// Reasons returns those of the events about the object with a name.
func (e *Events) Reasons(name string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return lo.FilterMap(e.all, func(event events.Event, _ int) (string, bool) {
		return event.Reason, event.InvolvedObject.(client.Object).GetName() == name
	})
}

// New returns a rig that ends with the calling spec.
func New(gates coreoptions.FeatureGates) *Rig {
	GinkgoHelper()
	r := &Rig{Rig: rig.New(simulator.Config{}), Events: &Events{}}
	r.Context = coreoptions.ToContext(context.Background(), &coreoptions.Options{IgnoreDRARequests: true, FeatureGates: gates})
	r.API = interceptor.NewClient(r.Kube.(client.WithWatch), interceptor.Funcs{
		Create: r.create, SubResourcePatch: patchWhole, SubResourceCreate: r.evict,
	})
	r.NodeClass = r.Class(v1alpha1.UpCloudNodeClassSpec{})
	r.NodePool = r.Pool(r.NodeClass, rig.In(corev1.LabelInstanceTypeStable, Small, Medium, Large))
	r.EditPool(func(pool *karpv1.NodePool) {
		pool.Spec.Disruption = karpv1.Disruption{
			ConsolidateAfter:    karpv1.MustParseNillableDuration("0s"),
			ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
			Budgets:             []karpv1.Budget{{Nodes: "100%"}},
		}
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	})
	matcher, err := health.NewRepairPolicyMatcher(r.Context, r.Cloud)
	Expect(err).NotTo(HaveOccurred())
	r.State = state.NewCluster(r.Clock, r.API, r.Cloud, state.WithRepairPolicyMatcher(matcher))
	r.VirtualPods = virtualpods.NewVirtualPodCache(r.API)
	r.Planner = packing.NewPlanner(packing.Config{
		Kube: r.API, Cloud: r.Cloud, Cluster: r.State, Clock: r.Clock, InstanceTypes: r.InstanceTypes, Ledger: r.Ledger,
		Predictions: prediction.NewStore(r.API), SpreadNodes: options.DefaultSoftSpreadNodes,
	})
	return r
}

// evict honours a dry run, which the fake client does not.
func (r *Rig) evict(
	ctx context.Context, kube client.Client, name string, pod, eviction client.Object, options ...client.SubResourceCreateOption,
) error {
	if r.EvictionError != nil || len((&client.SubResourceCreateOptions{}).ApplyOptions(options).DryRun) > 0 {
		return r.EvictionError
	}
	return kube.SubResource(name).Create(ctx, pod, eviction, options...)
}

func (r *Rig) create(ctx context.Context, kube client.WithWatch, object client.Object, options ...client.CreateOption) error {
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.NewTime(r.Clock.Now()))
	return kube.Create(ctx, object, options...)
}

func patchWhole(
	ctx context.Context, kube client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption,
) error {
	return kube.Patch(ctx, object, patch)
}

// ProvisionerFor returns core's provisioner.
func (r *Rig) ProvisionerFor(kube client.Client) *provisioning.Provisioner {
	kube = r.Planner.ClientForCore(kube)
	return provisioning.NewProvisioner(kube, r.Events, r.Cloud, r.State, r.Clock, nil, r.VirtualPods, r.Planner.Predictions)
}

// EditPool changes the NodePool.
func (r *Rig) EditPool(change func(*karpv1.NodePool)) {
	GinkgoHelper()
	change(r.NodePool)
	Expect(r.API.Update(r.Context, r.NodePool)).To(Succeed())
}

// Cap sets the NodePool's spend cap.
func (r *Rig) Cap(amount string) {
	GinkgoHelper()
	r.EditPool(func(pool *karpv1.NodePool) {
		pool.Annotations = map[string]string{v1alpha1.AnnotationMaxHourlyCost: amount}
	})
}

// Pod stores a pod that runs on a node, or with "" one that kube-scheduler could not place.
func (r *Rig) Pod(name, cpu, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
	GinkgoHelper()
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Resources: requests}}},
	}
	if node == "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	}
	for _, change := range changes {
		change(pod)
	}
	Expect(r.API.Create(r.Context, pod)).To(Succeed())
	Expect(r.State.UpdatePod(r.Context, pod)).To(Succeed())
	return pod
}

// Node gives the NodePool an initialised node of a plan, whose NodeClaim has the same name and these conditions too.
func (r *Rig) Node(plan string, conditions ...string) string {
	GinkgoHelper()
	claim := r.Claim(r.NodeClass, rig.In(corev1.LabelInstanceTypeStable, plan))
	claim.Labels = map[string]string{karpv1.NodePoolLabelKey: r.NodePool.Name}
	r.Launch(claim)
	claim.Status.NodeName = claim.Name
	for _, condition := range append(conditions, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized) {
		claim.StatusConditions(status.WithClock(r.Clock)).SetTrue(condition)
	}
	Expect(r.API.Update(r.Context, claim)).To(Succeed())
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Labels: lo.Assign(claim.Labels, map[string]string{
			corev1.LabelHostname: claim.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	Expect(r.API.Create(r.Context, node)).To(Succeed())
	r.State.UpdateNodeClaim(claim)
	Expect(r.State.UpdateNode(r.Context, node)).To(Succeed())
	return node.Name
}

// EditNode changes a Node, its status included, and returns it.
func (r *Rig) EditNode(name string, change func(*corev1.Node)) *corev1.Node {
	GinkgoHelper()
	node := &corev1.Node{}
	Expect(r.API.Get(r.Context, client.ObjectKey{Name: name}, node)).To(Succeed())
	change(node)
	changed := node.Status
	Expect(r.API.Update(r.Context, node)).To(Succeed())
	node.Status = changed
	Expect(r.API.Status().Update(r.Context, node)).To(Succeed())
	Expect(r.State.UpdateNode(r.Context, node)).To(Succeed())
	return node
}

// Drain has core treat a node as one that is being deleted.
func (r *Rig) Drain(name string) {
	GinkgoHelper()
	r.State.MarkForDeletion(r.EditNode(name, func(*corev1.Node) {}).Spec.ProviderID)
}

// Bought returns the NodeClaims that are not launched.
func (r *Rig) Bought() []*karpv1.NodeClaim {
	GinkgoHelper()
	claims := &karpv1.NodeClaimList{}
	Expect(r.API.List(r.Context, claims)).To(Succeed())
	return lo.Filter(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim, _ int) bool { return claim.Status.ProviderID == "" })
}

// Predict has a VerticalPodAutoscaler recommend a CPU request, and returns the change that makes a pod subject to it.
func (r *Rig) Predict(cpu string) func(*corev1.Pod) {
	name := types.NamespacedName{Namespace: "default", Name: "predicted"}
	workload := prediction.WorkloadReference{GroupKind: schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, NamespacedName: name}
	requests := map[string]corev1.ResourceList{"main": {corev1.ResourceCPU: resource.MustParse(cpu)}}
	Expect(r.Planner.Predictions.RegisterTargetKinds(r.Context, nil, workload.GroupKind)).To(Succeed())
	r.Planner.Predictions.Set(name, workload, &prediction.Prediction{Containers: requests}, time.Time{})
	r.Planner.Predictions.MarkHydrated()
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name.Name, Controller: new(true)}}
	}
}
