package cli_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// shop is a cluster with a class and a pool of that name, as a controller would have left them.
type shop struct {
	*cluster.APIServer
	sim *simulator.Simulator
}

const shopPlan = "CLOUDNATIVE-2xCPU-4GB"

func shopClass(spec string) string {
	return "{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: shop}, spec: {storage: {template: " +
		simulator.UbuntuTemplate + "}, " + spec + "}}"
}

// shopPool takes the plans that it allows, and more fields of its metadata and its spec.
func shopPool(plans, metadata, spec string) string {
	if !strings.Contains(spec, "disruption") {
		spec += `disruption: {consolidateAfter: Never, budgets: [{nodes: "1"}]}`
	}
	return fmt.Sprintf("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: shop, %s}, spec: {template: {spec: {"+
		"nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: shop}, "+
		"requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [%s]}]}}, %s}}", metadata, plans, spec)
}

func openShop() *shop {
	GinkgoHelper()
	s := &shop{sim: laptop(), APIServer: withCRDs.use()}
	GinkgoT().Setenv("CLUSTER_ZONE", "fi-hel1")
	GinkgoT().Setenv("CLUSTER_IDENTITY", "ours")
	s.apply(shopClass(""), shopPool(shopPlan, "", ""), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	class, pool := &v1alpha1.UpCloudNodeClass{}, &karpv1.NodePool{}
	s.editStatus("shop", class, func() {
		class.Status.Zones = []v1alpha1.ZoneStatus{{ID: "fi-hel1", Template: &v1alpha1.Template{UUID: simulator.UbuntuTemplate}}}
		for _, condition := range v1alpha1.ReadyConditions() {
			class.StatusConditions().SetTrue(condition)
		}
	})
	s.editStatus("shop", pool, func() {
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	})
	return s
}

func (s *shop) apply(manifests ...string) {
	GinkgoHelper()
	Expect(s.Apply(context.Background(), strings.Join(manifests, "\n---\n"))).To(Succeed())
}

func (s *shop) editStatus(name string, object client.Object, edit func()) {
	GinkgoHelper()
	Expect(s.Client.Get(context.Background(), client.ObjectKey{Namespace: "default", Name: name}, object)).To(Succeed())
	edit()
	Expect(s.Client.Status().Update(context.Background(), object)).To(Succeed())
}

// node adds a running node of shopPlan, whose server was created then.
func (s *shop) node(name string, created time.Time) {
	GinkgoHelper()
	ctx, class, pool := context.Background(), &v1alpha1.UpCloudNodeClass{}, &karpv1.NodePool{}
	Expect(errors.Join(s.Client.Get(ctx, client.ObjectKey{Name: "shop"}, class),
		s.Client.Get(ctx, client.ObjectKey{Name: "shop"}, pool))).To(Succeed())
	server := s.server(name, "ours", created)
	labels := map[string]string{
		karpv1.NodePoolLabelKey: "shop", corev1.LabelInstanceTypeStable: shopPlan, corev1.LabelTopologyZone: "fi-hel1",
		karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
	}
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{
			v1alpha1.AnnotationHash: class.Hash(), v1alpha1.AnnotationHashVersion: v1alpha1.HashVersion,
			v1alpha1.AnnotationRootDisk:      server.Disks[0].UUID,
			karpv1.NodePoolHashAnnotationKey: pool.Hash(), karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion,
		}},
		Spec: pool.Spec.Template.ToNodeClaim().Spec,
	}
	Expect(s.Client.Create(ctx, claim)).To(Succeed())
	room := corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("3Gi"), "pods": resource.MustParse("110")}
	s.editStatus(name, claim, func() {
		claim.Status.ProviderID, claim.Status.NodeName, claim.Status.Capacity = upcloud.ProviderID(server.UUID), name, room
		for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
			claim.StatusConditions().SetTrue(condition)
		}
	})
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: lo.Assign(labels, map[string]string{
			corev1.LabelHostname: name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: server.Interfaces[0].Addresses[0]}},
		},
	}
	Expect(s.Client.Create(ctx, node)).To(Succeed())
	node.Spec.Taints = nil
	Expect(s.Client.Update(ctx, node)).To(Succeed())
}

func (s *shop) server(name, clusterID string, created time.Time) simulator.Server {
	labels := map[string]string{v1alpha1.ServerLabelClusterID: clusterID}
	server, _ := s.sim.Server(s.sim.SeedServer(simulator.Server{
		Hostname: name, Plan: shopPlan, Zone: "fi-hel1", Labels: labels, Created: created,
		Disks:      []simulator.Disk{{SizeGB: 50, Tier: "maxiops", Labels: labels, Created: created}},
		Interfaces: []simulator.Interface{{Type: simulator.NetworkPublic}},
	}))
	return server
}

// pods adds one pod of a Deployment on each of the nodes. With "" it waits for a node.
func (s *shop) pods(app, cpu string, nodes ...string) {
	GinkgoHelper()
	for i, node := range nodes {
		name, pod := fmt.Sprint(app, "-", i), &corev1.Pod{}
		s.apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s, pod-template-hash: 5d}, ownerReferences: "+
			"[{apiVersion: apps/v1, kind: ReplicaSet, name: %[2]s-5d, uid: %[2]s, controller: true}]}, spec: {nodeName: %q, "+
			"containers: [{name: app, image: pause, resources: {requests: {cpu: %s, memory: 256Mi}}}]}}", name, app, node, cpu))
		s.editStatus(name, pod, func() {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
				Reason: corev1.PodReasonUnschedulable}}
			if node != "" {
				pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning,
					[]corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			}
		})
	}
}

// guard adds a PodDisruptionBudget that keeps one pod up, and allows so many evictions now.
func (s *shop) guard(app string, allowed int32) {
	GinkgoHelper()
	s.apply(fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {minAvailable: 1, "+
		"selector: {matchLabels: {app: %[1]s}}}}", app))
	budget := &policyv1.PodDisruptionBudget{}
	s.editStatus(app, budget, func() { budget.Status.DesiredHealthy, budget.Status.DisruptionsAllowed = 1, allowed })
}
