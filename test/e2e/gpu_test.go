//go:build e2e

package e2e

import (
	"os"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The example of GPU time-slicing", Ordered, long, func() {
	const name = "gpu-time-slicing"
	var r *rig
	var shipped corev1.ConfigMap
	pause := func() string {
		condition := lo.FromPtr(r.nodePool(name).StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy))
		return lo.Ternary(condition.IsFalse(), condition.Reason+": "+condition.Message, "")
	}

	BeforeAll(func() {
		text, err := os.ReadFile("../../examples/gpu-device-plugin.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.UnmarshalStrict(text, &shipped)).To(Succeed())
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"bootstrap.kubeadm.enabled=true"}})
		// The example expects what a kubeadm cluster on a private network has.
		r.sim.AddNetwork(simulator.Network{Name: "kubernetes", Zone: "fi-hel2"})
		r.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, `+
			`data: {kubeconfig: "{apiVersion: v1, kind: Config, clusters: [{name: '', cluster: {server: 'https://172.16.0.2:6443'}}]}"}}`,
			"{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}")
		// With quota to spare, only the NodePool's limit or a pause keeps a server from being bought.
		r.sim.SetQuota(simulator.QuotaGPUs, 10)
		r.applyExamples(name)
	})

	It("puts four pods on one server, waits for a slow plugin, and counts slices against the limit", func() {
		r.Nodes.SetDevicePlugin(cluster.DevicePlugin{Configs: shipped.Data, Delay: 8 * time.Second})
		r.apply(workload{name: name, replicas: 5, resources: "limits: {nvidia.com/gpu: 1}", spec: "tolerations: [{key: nvidia.com/gpu, operator: Exists}]"}.manifest())
		pods := r.awaitRunning(name, 4)
		Expect(r.node(pods[0].Spec.NodeName).Labels).To(HaveKeyWithValue(v1alpha1.LabelInstanceGPUCount, "1"))
		r.awaitEvent("FailedScheduling", "^"+name+"-.*limits")
		Expect(r.bought(name)).To(ConsistOf("GPU-SPOT-8xCPU-64GB-1xL4"))
		// A pool that has ever been paused keeps the condition.
		Expect(r.nodePool(name).Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionLaunchesHealthy)))
		table, _, _ := r.Controller.Exec(r.ctx, "plans", "--nodepool", name)
		Expect(table).To(MatchRegexp(`GPU-8xCPU-64GB-1xL4 .* 64Gi +1 .* 4 GPU slices`))
	})

	It("pauses the pool while a new node reports whole GPUs, and goes on once the plugin is fixed", func() {
		// The running node keeps its slices, as its plugin is not restarted.
		r.Nodes.SetDevicePlugin(cluster.DevicePlugin{Configs: map[string]string{"time-slices-4": "version: v1"}, OnlyNewNodes: true})
		r.scale(name, 8)
		Eventually(r.Kubectl).WithArguments(r.ctx, "get", "deployment", name, "--namespace=default", "--output=jsonpath={.status.replicas}").Should(Equal("8"))
		r.patch(r.nodePool(name), `{"spec": {"limits": {"nvidia.com/gpu": "40"}}}`)
		Eventually(pause).Should(MatchRegexp(`^GPUSlicesMissing: node \S+ reports 1 nvidia.com/gpu .* promises 4; .*nvidia.com/device-plugin.config`))
		r.awaitRunning(name, 5)
		// Karpenter looks at a pending pod again every 10 s.
		Consistently(r.bought, 12*time.Second).WithArguments(name).Should(HaveLen(2))

		r.Nodes.SetDevicePlugin(cluster.DevicePlugin{Configs: shipped.Data})
		Eventually(pause).Should(BeEmpty())
		r.scale(name, 9)
		r.awaitRunning(name, 9)
		Expect(r.bought(name)).To(HaveLen(3))
	})
})
