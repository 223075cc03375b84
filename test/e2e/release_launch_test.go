//go:build e2e && (upgrade || snapshot)

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// releaseBuild is a released commit's source tree and its binary.
type releaseBuild struct {
	compat.Release
	source, binary string
}

// buildRelease fails if the checkout lacks the released commit.
func buildRelease(ctx context.Context, release compat.Release) releaseBuild {
	GinkgoHelper()
	var problem strings.Builder
	unpack := exec.CommandContext(ctx, "../../hack/released-source.sh", release.Commit)
	unpack.Stderr = &problem
	output, err := unpack.Output()
	Expect(err).NotTo(HaveOccurred(), problem.String())
	source := strings.TrimSpace(string(output))
	binary := filepath.Join(source, "bin", "controller")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/controller")
	build.Dir = source
	output, err = build.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return releaseBuild{Release: release, source: source, binary: binary}
}

// launch installs the release from its own charts, and has it make the nodes that releaseRig describes.
func (build releaseBuild) launch() *releaseRig {
	GinkgoHelper()
	r := startReleaseRig(build.Release, cluster.BedOptions{
		Binary: build.binary, Chart: filepath.Join(build.source, "charts", "karpenter"), CRDChart: filepath.Join(build.source, "charts", "karpenter-crd"),
		// The simulator that loads the captured servers has the default seed, and must not come up with their UUIDs again.
		Account: simulator.Config{Seed: 1},
	})
	r.withVolume(releaseData.name)
	held := workload{name: "held", replicas: 1, selector: "karpenter.sh/nodepool: held"}
	// The pools come last, so that the pods of "web" are in one batch and share a node.
	r.apply(releaseData.manifest(), releaseWeb.manifest(), releaseLearned.manifest(), held.manifest())
	r.awaitWaiting(releaseWeb.name, releaseWeb.replicas)
	r.apply(
		// Between them the two classes set most of what is hashed, or compared for drift in another way.
		nodeClass("joined", `bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}`, "userDataSecretRef: {name: user-data}", "zones: [fi-hel1]",
			"storage: {template: "+simulator.UbuntuTemplate+", size: 60, encrypted: true}", "labels: {team: platform}",
			"network: {interfaces: [{type: private, networkSelectorTerms: [{name: kubernetes}], sourceIPFiltering: false}, {type: public}]}",
			`firewallRules: [{direction: in, action: drop, protocol: tcp, destinationPorts: "22"}]`,
			`loginUser: {username: admin, sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA example"]}`,
			"hostnamePrefix: node", "timeZone: Europe/Helsinki",
			"kubelet: {maxPods: 60, clusterDNS: [10.96.0.10], systemReserved: {memory: 100Mi}, evictionHard: {memory.available: 150Mi}}"),
		nodeClass("held", "usePaidHour: true", `userData: "#cloud-config"`),
	)
	if r.hasGrown() {
		r.patch(r.class("joined"), `{"spec":{"firewallDelaySeconds":1,"packing":{"mode":"FewestNodes"}}}`)
		r.launchGrown()
	}
	r.apply(
		pool{name: "data", class: "joined"}.manifest(), pool{name: "web", class: "joined"}.manifest(), pool{name: "held"}.manifest(),
		pool{name: "learned", class: "joined", requirements: fmt.Sprintf("{key: %s, operator: In, values: [%s]}", corev1.LabelInstanceTypeStable, releasePlan)}.manifest(),
	)

	idle := r.awaitNode("held")
	Eventually(func() map[string]string { return r.node(idle.name()).Annotations }).Should(HaveKey(v1alpha1.AnnotationPaidUntil))
	r.delete(held.manifest())
	r.learnAndForget()
	r.awaitNode("data")
	r.remember()
	return r
}

// launchGrown uses the fields and annotations that the first release lacked.
func (r *releaseRig) launchGrown() {
	GinkgoHelper()
	r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Body: `"grown"`, Times: 1, Status: http.StatusConflict, Code: "TIER_INVALID"})
	r.apply(
		// The network and the firewall are left to their defaults.
		nodeClass("grown", `bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}`, `userData: "#!/bin/sh\necho hello\n"`, "requireUserDataSuccess: true",
			"storage: {templateSelectorTerms: [{uuid: "+simulator.UbuntuTemplate+"}], newestTemplate: {minimumAge: 24h}, maxSize: 200}",
			`host: {registryMirrors: [{registry: docker.io, endpoints: ["https://172.16.0.3:5000"]}], sandboxImage: "registry.example.com/pause:3.10", `+
				`proxy: {url: "http://172.16.0.3:3128", noProxy: [example.com]}}`,
			"kubelet: {imageGCHighThresholdPercent: 80, imageGCLowThresholdPercent: 70, config: {serializeImagePulls: false}}",
			"gpu: {timeSlices: 2}", "packing: {mode: Cheapest, split: true}"),
		pool{name: "grown", requirements: fmt.Sprintf("{key: %s, operator: In, values: [CLOUDNATIVE-2xCPU-8GB]}", corev1.LabelInstanceTypeStable)}.manifest(),
	)
	r.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "grown"}}, fmt.Sprintf(`{"metadata":{"annotations":{%q:"0.50"}}}`, v1alpha1.AnnotationMaxHourlyCost))
	r.apply(releaseGrown.manifest())
	Expect(r.awaitNode("grown").claim.Annotations).To(HaveKey(v1alpha1.AnnotationRootDiskSize))
	Eventually(func() []v1alpha1.RefusedTier { return r.class("grown").Status.RefusedTiers }).ShouldNot(BeEmpty())
}

// learnAndForget has the release learn from the node of the pool "learned". It then removes the node, so that no later
// version can learn the figures anew.
func (r *releaseRig) learnAndForget() {
	GinkgoHelper()
	first := r.awaitNode("learned")
	r.reserveMore(first)
	capacity, _ := releaseMemory(r.learnedCapacity().Data)
	Expect(capacity).NotTo(Equal(first.claim.Status.Capacity.Memory().Value()), "the estimate was right, so nothing was learned")

	r.delete(releaseLearned.manifest())
	Eventually(r.running).WithArguments(releaseLearned.name).Should(BeEmpty())
	r.remove(&first.claim)
	Eventually(r.claimOf).WithArguments(first).Should(BeNil())
}
