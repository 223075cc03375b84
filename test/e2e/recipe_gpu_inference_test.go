//go:build e2e

package e2e

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Recipe: gpu-inference", long, func() {
	It("gives the model server an on-demand GPU node, on UKS and on k3s", func() {
		r := startUKSRecipe("gpu-inference", "fi-hel2", "bootstrap.k3s.enabled=true")
		text, err := os.ReadFile("../../examples/gpu-device-plugin.yaml")
		Expect(err).NotTo(HaveOccurred())
		var configs corev1.ConfigMap
		Expect(yaml.Unmarshal(text, &configs)).To(Succeed())
		r.Nodes.SetDevicePlugin(cluster.DevicePlugin{Configs: configs.Data})
		// The second server is bought while the first is being deleted.
		r.sim.SetQuota(simulator.QuotaGPUs, 2)

		// Agents take their version from a k3s server's Node.
		const controlPlane = "node-role.kubernetes.io/control-plane"
		Expect(r.Client.Create(r.ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "k3s-server", Labels: map[string]string{controlPlane: "true", cluster.LabelKubeletAlive: "true"}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}}},
			Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: fmt.Sprintf("v%s.0+k3s1", r.managed.Version)}},
		})).To(Succeed())

		expectServedBy := func(poolName, joinFile string) {
			GinkgoHelper()
			Eventually(r.launchedFor).WithArguments(poolName).ShouldNot(BeEmpty())
			server := r.launchedFor(poolName)[0]
			Eventually(func() []string {
				var nodes []string
				for _, pod := range r.running("inference") {
					nodes = append(nodes, pod.Spec.NodeName)
				}
				return nodes
			}).Should(ConsistOf(server.Hostname))
			Expect(r.bought(poolName)).To(ConsistOf("GPU-8xCPU-64GB-1xL4"))
			Expect(server.CreateRequest).To(ContainSubstring(simulator.UbuntuGPUTemplate))
			Expect(server.Disks).To(ConsistOf(HaveField("SizeGB", 200)))
			Expect(server.UserData).To(And(ContainSubstring(joinFile), MatchRegexp(`(?m)^use_nvidia_runtime( |$)`)))
			Expect(r.node(server.Hostname).Spec.Taints).To(ContainElement(HaveField("Key", "nvidia.com/gpu")))
		}

		r.applyFiles("uks.yaml", "workload.yaml")
		expectServedBy("gpu-inference-uks", "/var/lib/kubelet/config.yaml")

		r.applyFiles("k3s.yaml")
		r.awaitPools("gpu-inference-k3s")
		r.remove(r.nodePool("gpu-inference-uks"))
		expectServedBy("gpu-inference-k3s", "/etc/rancher/k3s/config.yaml.d/zz-karpenter.yaml")
	})
})
