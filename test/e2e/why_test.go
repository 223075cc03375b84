//go:build e2e

package e2e

import (
	"encoding/json"
	"os/exec"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

var _ = Describe("why", func() {
	It("follows a pod and its node from the wait to a replacement", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone()})
		inPod := func(args ...string) string {
			stdout, stderr, _ := r.Controller.Exec(r.ctx, append([]string{"why"}, args...)...)
			GinkgoWriter.Println(stdout + stderr)
			return stdout + stderr
		}
		withNoToken := func(args ...string) string {
			cmd := exec.CommandContext(r.ctx, lo.Must(programs.Controller(r.ctx)), append([]string{"why"}, args...)...)
			cmd.Env = []string{"KUBECONFIG=" + r.Kubeconfig, "UPCLOUD_DEBUG_API_BASE_URL=" + r.sim.URL()}
			output, _ := cmd.CombinedOutput()
			GinkgoWriter.Println(string(output))
			return string(output)
		}
		await := func(args ...string) AsyncAssertion {
			return Eventually(func() string { return inPod(args...) }).WithPolling(time.Second)
		}
		podOf := func(app string) string {
			pods := &corev1.PodList{}
			Eventually(func() ([]corev1.Pod, error) {
				err := r.Client.List(r.ctx, pods, client.MatchingLabels{"app": app})
				return pods.Items, err
			}).ShouldNot(BeEmpty())
			return pods.Items[0].Name
		}
		r.Nodes.BlockJoining(true)
		r.apply(nodeClass("default", "usePaidHour: true"),
			pool{name: "default", requirements: "{key: node.kubernetes.io/instance-type, operator: In, values: [PREMIUM-2xCPU-4GB]}"}.manifest(),
			pool{name: "batch", class: "default", template: "taints: [{key: batch, effect: NoSchedule}]"}.manifest(),
			workload{name: "big", replicas: 1, resources: "requests: {cpu: 6}"}.manifest(), workload{name: "web", replicas: 1}.manifest())

		By("ruling out each NodePool")
		big, web := podOf("big"), podOf("web")
		tooLarge := ContainSubstring("NodePool default: needs 6 CPUs; the largest plan allowed, PREMIUM-2xCPU-4GB, offers 1.9")
		await("pod/"+big, "-n", "default").Should(SatisfyAll(tooLarge, ContainSubstring("Not meant for it: batch (Taint)")))
		Expect(withNoToken("pod", big)).To(SatisfyAll(tooLarge, ContainSubstring("With no UPCLOUD_TOKEN")))
		Expect(withNoToken("po/"+big, "-n", "kube-system")).To(ContainSubstring("try -n default"))

		By("showing a server that has not joined")
		await("pod/"+web, "-n", "default").Should(ContainSubstring("is on its way"))
		claim := r.claims("default")[0]
		Expect(inPod("node/" + r.serverOf(&claim).Hostname)).To(SatisfyAll(
			ContainSubstring("for 1 pending pod (default/"+web+")"), ContainSubstring("the same as plain Karpenter's"), ContainSubstring("has not joined"),
			MatchRegexp(`addresses +\d+\.`), ContainSubstring("/var/log/cloud-init-output.log")))

		By("giving the paid hour")
		r.Nodes.BlockJoining(false)
		r.awaitRunning("web", 1)
		old := r.serverOf(&claim).Hostname
		await("node/" + old).Should(SatisfyAll(ContainSubstring("its hour is paid until"), ContainSubstring("nothing cheaper")))
		Expect(withNoToken("nodeclaim/" + claim.Name)).To(ContainSubstring("nothing cheaper"))

		By("naming the node that a replacement was bought for")
		r.apply(nodeClass("default", "usePaidHour: true", "kubelet: {maxPods: 50}"))
		Eventually(r.claims).WithArguments("default").Should(HaveLen(2))
		for _, each := range r.claims("default") {
			if each.Name != claim.Name {
				claim = each
				break
			}
		}
		var answer struct {
			Bought struct{ Reason, Message string }
		}
		Expect(json.Unmarshal([]byte(inPod("nodeclaim", claim.Name, "-o", "json")), &answer)).To(Succeed())
		Expect(answer.Bought.Reason).To(Equal("Replacement"))
		Expect(answer.Bought.Message).To(ContainSubstring("to replace " + old + ", which had drifted (NodeClassDrift). That purchase was 1 node"))
	})
})
