//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

type listedPlan struct {
	Plan, Zone   string
	HourlyPrice  float64
	OverlayPrice float64
	Allocatable  corev1.ResourceList
}

var _ = Describe("Subcommands", Ordered, func() {
	const (
		overlaid = "PREMIUM-2xCPU-4GB"
		secret   = "s3cret-of-the-user"
		// Without rules, check warns of the public interface.
		rules = "firewallRules: [{direction: in, action: drop, protocol: tcp, destinationPorts: '10250'}]"
	)
	var b *bed
	inPod := func(args ...string) (string, error) {
		stdout, stderr, err := b.Controller.Exec(b.ctx, args...)
		Expect(stdout + stderr).NotTo(Or(ContainSubstring(b.Simulator.Token()), ContainSubstring(secret), ContainSubstring("forbidden")))
		if err != nil {
			err = fmt.Errorf("%w\n%s%s", err, stdout, stderr)
		}
		return stdout, err
	}
	onLaptop := func(args ...string) (string, error) {
		cmd := exec.CommandContext(b.ctx, lo.Must(programs.Controller(b.ctx)), args...)
		cmd.Env = []string{"KUBECONFIG=" + b.Kubeconfig, "UPCLOUD_TOKEN=" + b.Simulator.Token(), "UPCLOUD_DEBUG_API_BASE_URL=" + b.Simulator.URL()}
		cmd.Stderr = GinkgoWriter
		stdout, err := cmd.Output()
		return string(stdout), err
	}
	firstPlan := func(from func(...string) (string, error)) listedPlan {
		var list struct{ Plans []listedPlan }
		Expect(json.Unmarshal([]byte(lo.Must(from("plans", "--nodepool", "default", "--available", "-o", "json"))), &list)).To(Succeed())
		return list.Plans[0]
	}

	BeforeAll(func() {
		b = startBed(cluster.BedOptions{Namespace: "autoscaling", Set: []string{
			"settings.featureGates.nodeOverlay=true", "bootstrap.kubeadm.enabled=true", "settings.cloudControllerManager=false",
		}})
		b.apply(
			fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: extra, namespace: autoscaling}, stringData: {data: "#!/bin/sh\necho %s"}}`, secret),
			nodeClass("default", rules, `userData: "#!/bin/sh\necho {{ .InstanceType }} {{ .NodeLabelsCSV }}"`),
			nodeClass("joining", rules, `bootstrap: {kubeadm: {endpoint: "https://10.0.0.2:6443"}}`, "userDataSecretRef: {name: extra}", "kubelet: {clusterDNS: [10.96.0.10]}"),
			pool{name: "default", requirements: `{key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ["2"]}`, disruption: "consolidateAfter: Never"}.manifest(),
			fmt.Sprintf(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {price: "0.001", `+
				`requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [%s]}]}}`, overlaid),
		)
		Eventually(b.Kubectl).WithArguments(b.ctx, "wait", "--for=condition=Ready", "--timeout=0", "upcloudnodeclasses,nodepools,nodeoverlays", "--all").Should(Not(BeEmpty()))
	})

	It("pass a healthy cluster, mask secrets and change nothing, in the pod and from a laptop", func() {
		objects := func() string {
			return lo.Must(b.Kubectl(b.ctx, "get", "secrets,certificatesigningrequests,nodeclaims,upcloudnodeclasses", "-A",
				"-o", "jsonpath={range .items[*]}{.metadata.name}@{.metadata.generation} {end}"))
		}
		before := objects()
		for _, from := range []func(...string) (string, error){inPod, onLaptop} {
			Expect(from("check")).To(SatisfyAll(
				MatchRegexp(`ok +settings +cluster test in fi-hel1`), MatchRegexp(`ok +controller `), MatchRegexp(`ok +NodeClass joining`),
				MatchRegexp(`ok +NodePool default .* `+overlaid), Not(ContainSubstring("skipped")), Not(ContainSubstring("warning"))))
			Expect(from("render", "joining")).To(SatisfyAll(ContainSubstring("kubeadm"), ContainSubstring("REDACTED"), Not(ContainSubstring(secret))))
		}
		Expect(objects()).To(Equal(before))
		Expect(b.Simulator.Calls()).To(HaveEach(HaveField("Method", "GET")))
	})

	It("foretell the plan, the allocatable and the request of a launch", func() {
		foretold := firstPlan(inPod)
		Expect(foretold).To(SatisfyAll(HaveField("Plan", overlaid), HaveField("OverlayPrice", 0.001), Equal(firstPlan(onLaptop))))
		var rendered struct {
			Request  struct{ Server map[string]json.RawMessage }
			UserData string
		}
		Expect(json.Unmarshal([]byte(lo.Must(inPod("render", "--nodepool", "default", "-o", "json"))), &rendered)).To(Succeed())

		b.apply(workload{name: "web", replicas: 1}.manifest())
		b.awaitRunning("web", 1)
		claim := b.claims("default")[0]
		server := b.serverOf(&claim)
		Expect(server.Plan).To(Equal(foretold.Plan))
		Expect(server.UserData).To(Equal(rendered.UserData))
		for name, quantity := range claim.Status.Allocatable {
			Expect(quantity.Cmp(foretold.Allocatable[name])).To(BeZero(), string(name))
		}
		var sent struct{ Server map[string]json.RawMessage }
		Expect(json.Unmarshal([]byte(strings.ReplaceAll(server.CreateRequest, claim.Name, "default-xxxxx")), &sent)).To(Succeed())
		// Labels hold the time and the claim's UID.
		for field, value := range lo.OmitByKeys(sent.Server, []string{"user_data", "labels", "storage_devices"}) {
			Expect(rendered.Request.Server[field]).To(MatchJSON(value), field)
		}
	})

	It("use the memory that the controller has learned", func() {
		node := b.node(b.claims("default")[0].Status.NodeName)
		key := overlaid + "_" + b.class("default").Status.StorageTemplate.UUID
		Eventually(b.Kubectl).WithArguments(b.ctx, "-n", b.Namespace, "get", "configmap/karpenter-learned-capacity", "-o", "yaml").Should(ContainSubstring(key))
		allocatable := firstPlan(onLaptop).Allocatable
		Expect(allocatable.Memory().Value()).To(BeNumerically("<=", node.Status.Allocatable.Memory().Value()))
		Expect(onLaptop("plans", "--nodepool", "default", "--available", "--vm-memory-overhead-percent", "0.5")).
			To(MatchRegexp(`%s .* %dMi`, overlaid, allocatable.Memory().Value()>>20))
	})

	It("pass on what only the controller knows", func() {
		b.Simulator.SetSoldOut("", "", true)
		b.apply(workload{name: "web", replicas: 2, apart: true}.manifest())
		Eventually(func() string { stdout, _ := inPod("check"); return stdout }).WithPolling(3 * time.Second).
			Should(MatchRegexp(`Node(Class|Pool) default .*SERVER_RESOURCES_UNAVAILABLE`))

		Expect(b.Controller.Terminate(b.ctx)).To(Succeed())
		stdout, err := onLaptop("check")
		Expect(err).To(MatchError("exit status 1"))
		Expect(stdout).To(MatchRegexp(`FAILED +controller +no controller holds the Lease autoscaling/`))
	})
})
