//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// releaseRig is a cluster whose nodes a released binary launched. It has these NodePools:
//
//   - "data" has a node with a volume.
//   - "web" has a node with several pods.
//   - "held" has an empty node that only the paid hour keeps.
//   - "learned" has had a node, whose memory only the ConfigMap remembers.
//   - "grown" has a cap on spend, and a node whose disk was grown and is not of the first tier that was asked for.
type releaseRig struct {
	*rig
	release compat.Release
	// nodes must outlast every change of version. They are keyed by pool.
	nodes map[string]rigNode
	// learned and stored are what the release left in the ConfigMap and on everything else.
	learned map[string]string
	stored  map[string]string
}

const (
	// firstRelease lacks what the pool "grown" needs.
	firstRelease   = "1ecd5c4"
	releaseNetwork = "03000000-0000-4000-8000-000000000001"
	// releasePlan is the plan of the pool "learned". No other node is of its size.
	releasePlan     = "PREMIUM-8xCPU-32GB"
	releaseUserData = `{apiVersion: v1, kind: Secret, metadata: {name: user-data, namespace: kube-system}, stringData: {script: "#!/bin/sh\necho hello"}}`
	// releaseWatch is longer than core takes from its start to a first consolidation: a 10 s poll and a 15 s wait.
	releaseWatch = 30 * time.Second
)

var (
	releaseData    = workload{name: "data", replicas: 1, selector: "karpenter.sh/nodepool: data", spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"}
	releaseWeb     = workload{name: "web", replicas: 4, selector: "karpenter.sh/nodepool: web", resources: "requests: {cpu: 700m}"}
	releaseGrown   = workload{name: "grown", replicas: 1, selector: "karpenter.sh/nodepool: grown", resources: "requests: {cpu: 500m, ephemeral-storage: 80Gi}"}
	releaseLearned = workload{name: "learned", replicas: 1, selector: "karpenter.sh/nodepool: learned"}
)

// startReleaseRig makes what the cluster's owner supplies.
func startReleaseRig(release compat.Release, options cluster.BedOptions) *releaseRig {
	GinkgoHelper()
	options.Account.Quotas = simulator.RealQuotas()
	options.Set = []string{"bootstrap.kubeadm.enabled=true"}
	r := &releaseRig{rig: startRig(options), release: release, nodes: map[string]rigNode{}}
	r.sim.AddNetwork(simulator.Network{UUID: releaseNetwork, Name: "kubernetes", Zone: "fi-hel1"})
	r.apply(releaseUserData)
	return r
}

func (r *releaseRig) hasGrown() bool { return r.release.Commit != firstRelease }

// workloads run through every change of version, each on one node of the pool of its name.
func (r *releaseRig) workloads() []workload {
	if r.hasGrown() {
		return []workload{releaseData, releaseWeb, releaseGrown}
	}
	return []workload{releaseData, releaseWeb}
}

// remember waits for the release's pods to run, and notes what later versions must keep.
func (r *releaseRig) remember() {
	GinkgoHelper()
	pools := []string{"held"}
	for _, w := range r.workloads() {
		r.awaitRunning(w.name, w.replicas)
		pools = append(pools, w.name)
	}
	for _, name := range pools {
		claims := r.claims(name)
		Expect(rigNames(claims)).To(HaveLen(1), name)
		r.nodes[name] = rigNode{claim: claims[0], server: r.serverOf(&claims[0])}
	}
	Expect(r.nodes["data"].server.Disks).To(HaveLen(2), "the volume is attached")
	Expect(r.node(r.nodes["held"].name()).Annotations).To(HaveKey(v1alpha1.AnnotationPaidUntil))
	r.learned, r.stored = r.learnedCapacity().Data, r.marks()
}

func (r *releaseRig) learnedCapacity() *corev1.ConfigMap {
	GinkgoHelper()
	configMap := &corev1.ConfigMap{}
	Expect(r.Client.Get(r.ctx, client.ObjectKey{Namespace: r.Namespace, Name: "karpenter-learned-capacity"}, configMap)).To(Succeed())
	return configMap
}

// marks returns every label and annotation of the nodes, their NodeClaims, servers and disks, and the tiers
// that their classes remember as refused.
func (r *releaseRig) marks() map[string]string {
	GinkgoHelper()
	all := map[string]string{}
	add := func(owner string, marks ...map[string]string) {
		maps.Copy(all, lo.MapKeys(lo.Assign(marks...), func(_, key string) string { return owner + " " + key }))
	}
	for name, n := range r.nodes {
		claim, node, server := r.claimOf(n), r.node(n.name()), r.serverOf(&n.claim)
		add(name+" NodeClaim", claim.Labels, claim.Annotations)
		add(name+" Node", node.Labels, node.Annotations)
		add(name+" server", server.Labels)
		for _, refused := range r.class(claim.Spec.NodeClassRef.Name).Status.RefusedTiers {
			add(name+" class", map[string]string{"refused " + refused.Plan: refused.Tier})
		}
		for _, disk := range server.Disks {
			add(name+" disk "+disk.Address, disk.Labels, map[string]string{"UUID": disk.UUID})
		}
	}
	// A new hash version restamps these, and a wrong one shows as drift.
	return lo.OmitBy(all, func(key, _ string) bool {
		return strings.Contains(key, v1alpha1.AnnotationHash) || strings.Contains(key, karpv1.NodePoolHashAnnotationKey)
	})
}

// expectKept watches a controller that has just started. It must leave the nodes, and what is stored on them, as they are.
func (r *releaseRig) expectKept() {
	GinkgoHelper()
	launches := len(r.sim.Launched())
	names := lo.MapToSlice(r.nodes, func(_ string, n rigNode) string { return n.claim.Name })
	kept := func() {
		GinkgoHelper()
		claims := r.claims("")
		for _, claim := range claims {
			Expect(claim.StatusConditions().Get(karpv1.ConditionTypeDrifted)).To(BeNil(), "%s drifted", claim.Name)
			Expect(claim.DeletionTimestamp).To(BeNil(), "%s is being deleted", claim.Name)
		}
		Expect(rigNames(claims)).To(ConsistOf(names))
		Expect(releaseChanges(r.stored, r.marks())).To(BeEmpty(), "labels and annotations")
		Expect(releaseChanges(r.learned, r.learnedCapacity().Data)).To(BeEmpty(), "learned capacity")
	}
	Eventually(func() (float64, error) {
		kept()
		scrape, err := r.Controller.Metrics(r.ctx)
		calls := func(method string) float64 {
			return scrape.Sum("karpenter_cloudprovider_duration_seconds_count", map[string]string{"method": method})
		}
		// A release on core v1.15 has the first name for the method.
		return calls("IsDrifted") + calls("GetDriftStatus"), err
	}).Should(BeNumerically(">=", len(names)), "the controller has looked for drift")
	Consistently(func() int { kept(); return len(r.sim.Launched()) }, releaseWatch).Should(Equal(launches), "servers launched")
	for name, n := range r.nodes {
		Expect(r.condition(n.claim.Spec.NodeClassRef.Name, "Ready")).To(HavePrefix("True"), "the class of %s", name)
	}
}

// releaseChanges lists the entries that are gone or have another value.
func releaseChanges(before, after map[string]string) []string {
	return lo.FilterMapToSlice(before, func(key, value string) (string, bool) {
		now, ok := after[key]
		return key + " was " + value + ", and is " + lo.Ternary(ok, now, "gone"), !ok || now != value
	})
}

// expectLearnedLaunch launches a node of the plan that the release has seen. Its NodeClaim must have the memory that
// the release learned, and the node must be marked in all the ways that the release marks one.
func (r *releaseRig) expectLearnedLaunch() {
	GinkgoHelper()
	r.apply(releaseLearned.manifest())
	node := r.awaitNode("learned")
	capacity, reserved := releaseMemory(r.learned)
	Expect(node.claim.Status.Capacity.Memory().Value()).To(Equal(capacity), "capacity")
	Expect(node.claim.Status.Allocatable.Memory().Value()).To(Equal(capacity-reserved), "allocatable")
	// Otherwise this node would outvote the one that the release learned from.
	r.reserveMore(node)

	// The pools "learned" and "web" share a class.
	r.nodes["learned"] = node
	keys := func(marks map[string]string, pool string) []string {
		return lo.FilterMap(slices.Collect(maps.Keys(marks)), func(key string, _ int) (string, bool) { return strings.CutPrefix(key, pool+" ") })
	}
	Eventually(func() []string { return lo.Without(keys(r.stored, "web"), keys(r.marks(), "learned")...) }).Should(BeEmpty(), "labels and annotations that a new node lacks")
}

// reserveMore has a node of the pool "learned" report a larger reservation than its class declares, and waits until the
// ConfigMap has it.
func (r *releaseRig) reserveMore(n rigNode) {
	GinkgoHelper()
	node := r.node(n.name())
	allocatable := node.Status.Allocatable.Memory()
	allocatable.Sub(resource.MustParse("1Gi"))
	patch := client.MergeFrom(node.DeepCopy())
	node.Status.Allocatable[corev1.ResourceMemory] = *allocatable
	Expect(r.Client.Status().Patch(r.ctx, node, patch)).To(Succeed())
	Eventually(func() int64 {
		capacity, reserved := releaseMemory(r.learnedCapacity().Data)
		return capacity - reserved
	}).Should(Equal(allocatable.Value()))
}

// releaseMemory returns what the ConfigMap says of releasePlan, with zero for a figure that it lacks.
func releaseMemory(learned map[string]string) (capacity, reserved int64) {
	for key, text := range learned {
		switch bytes := lo.Must(strconv.ParseInt(text, 10, 64)); {
		case !strings.HasPrefix(key, releasePlan+"_"):
		case strings.HasSuffix(key, ".reserved"):
			reserved = bytes
		default:
			capacity = bytes
		}
	}
	return capacity, reserved
}

// expectScaleDown removes every pod and switches the paid hour off, which lifts only a hold that the controller takes
// for its own.
func (r *releaseRig) expectScaleDown() {
	GinkgoHelper()
	volume := r.nodes["data"].server.Disks[1].UUID
	r.patch(r.class("held"), `{"spec":{"usePaidHour":false}}`)
	for _, w := range append(r.workloads(), releaseLearned) {
		r.delete(w.manifest())
	}
	Eventually(func() []string { return rigNames(r.claims("")) }).Should(BeEmpty())
	for _, node := range r.nodes {
		Eventually(r.hasNode).WithArguments(node.name()).Should(BeFalse(), node.name())
	}
	Expect(r.sim.Servers()).To(BeEmpty())
	Expect(r.sim.Disks()).To(ConsistOf(HaveField("UUID", volume)))
	r.expectUntouched(volume)
}
