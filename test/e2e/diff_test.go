//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/diff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func (r *rig) file(manifests ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "change.yaml")
	Expect(os.WriteFile(path, []byte("---\n"+strings.Join(manifests, "\n---\n")), 0o600)).To(Succeed())
	return path
}

// diff also checks that the exit code goes with the report.
func (r *rig) diff(manifests ...string) (report diff.Report) {
	GinkgoHelper()
	stdout, stderr, err := r.Controller.Exec(r.ctx, "diff", "-o", "json", "-f", r.file(manifests...))
	Expect(json.Unmarshal([]byte(stdout), &report)).To(Succeed(), stderr)
	code := 0
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code = exit.ExitCode()
	}
	Expect(code).To(Equal(min(len(report.Nodes), 1)), stderr)
	return report
}

// specFields returns the paths of a kind's fields. It does not look into lists, maps, and the fields that are given.
func specFields(kind string, whole ...string) (paths []string) {
	var walk func(string, apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		if len(schema.Properties) == 0 || slices.Contains(whole, path) {
			paths = append(paths, path)
			return
		}
		for name, child := range schema.Properties {
			walk(strings.TrimPrefix(path+"."+name, "."), child)
		}
	}
	crd, _ := lo.Find(crds.All(), func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind == kind })
	walk("", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	return paths
}

var _ = Describe("diff", func() {
	const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"

	It("foretells a roll, and the other commands follow it to the node that is gone", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone()})
		held := pool{name: "default", disruption: `consolidateAfter: Never, budgets: [{nodes: "0"}]`}
		free := pool{name: "default", disruption: `consolidateAfter: Never, budgets: [{nodes: "1"}]`}
		r.apply(nodeClass("default"), held.manifest(), workload{name: "web", replicas: 2, apart: true}.manifest())
		var nodes []string
		Eventually(func() []string { nodes = rigNames(r.claims("default")); return nodes }).Should(HaveLen(2))
		r.awaitRunning("web", 2)
		r.apply(workload{name: "db", replicas: 1, resources: "requests: {cpu: 100m}"}.manifest())
		r.awaitRunning("db", 1)
		Eventually(r.claims).WithArguments("default").Should(HaveEach(HaveField("Annotations", HaveKey(v1alpha1.AnnotationLaunchedWith))))

		Expect(r.diff(nodeClass("default"), held.manifest()).Changes).To(BeEmpty())
		Expect(r.diff(nodeClass("default", "labels: {team: web}"))).To(SatisfyAll(HaveField("Changes", HaveLen(1)),
			HaveField("Nodes", BeEmpty())))
		keyed := nodeClass("default", "loginUser: {sshKeys: ["+sshKey+"]}", "storage: {template: "+simulator.UbuntuTemplate+", size: 100}")
		Expect(r.diff(keyed).Obstacles).To(ConsistOf(HaveField("Nodes", ConsistOf(nodes))))
		report := r.diff(keyed, free.manifest())
		Expect(report.Obstacles).To(BeEmpty())
		Expect(report.Workloads).To(HaveExactElements(
			SatisfyAll(HaveField("Name", "db"), HaveField("Effect", diff.Down)),
			SatisfyAll(HaveField("Name", "web"), HaveField("Effect", diff.Restarts))))
		Expect(report.After.Hourly).To(BeNumerically(">", report.Before.Hourly))

		By("showing the roll while its budget holds it")
		r.apply(keyed)
		Eventually(r.metric("nodepool_drifted_nodes", "nodepool", "default")).Should(Equal(2.0))
		Eventually(r.says).WithArguments("why", "nodepool/default").Should(SatisfyAll(
			ContainSubstring("0 up to date, 0 starting, 0 leaving, 2 still to go"), ContainSubstring("spec.loginUser.sshKeys"),
			ContainSubstring(`(nodes: "0")`)))

		By("coming true")
		r.apply(free.manifest())
		for _, node := range nodes {
			Eventually(r.says).WithArguments("why", "node/"+node).WithPolling(time.Second).WithTimeout(3 * time.Minute).
				Should(MatchRegexp(`It is gone: it went at .* because it had drifted: a new node would differ in spec.loginUser.sshKeys`))
		}
		Eventually(r.metric("nodepool_hourly_cost", "nodepool", "default")).Should(BeNumerically("~", report.After.Hourly, 1e-5))
		Eventually(r.says).WithArguments("why", "deployment/web", "-n", "default").Should(ContainSubstring("2 of 2 ready: nothing waits"))
	})

	It("says of every field what the controller then does", long, func() {
		r := startUKSRecipe("", "fi-hel1", "bootstrap.kubeadm.enabled=true", "settings.featureGates.staticCapacity=true").rig
		const (
			kubeadm  = `bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}`
			template = "template: " + simulator.UbuntuTemplate
			soft     = "evictionSoft: {memory.available: %s}, evictionSoftGracePeriod: {memory.available: %s}"
		)
		older := version.MustParseSemantic(lo.Must(r.Clientset.Discovery().ServerVersion()).GitVersion).SubtractMinor(1)
		other := r.sim.AddTemplate("fi-hel1", "other", map[string]string{"role": "node"})
		secret := func(name, text string) string {
			return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: kube-system}, stringData: {script: %q}}",
				name, "#!/bin/sh\n"+text)
		}
		certificate := lo.Must(r.Clientset.CoreV1().ConfigMaps("kube-system").Get(r.ctx, "kube-root-ca.crt",
			metav1.GetOptions{})).Data["ca.crt"]
		// Each entry has the fields of a class before and after. What follows a space in its key tells apart the edits of one field.
		classes := map[string][2]string{
			"zones": {"", "zones: [fi-hel2]"}, "zones added": {"", "zones: [fi-hel1, fi-hel2]"},
			"bootstrap": {"bootstrap: null", ""},
			"bootstrap version": {"", strings.Replace(kubeadm, "}}", fmt.Sprintf(", "+
				"version: v%d.%d.0}}", older.Major(), older.Minor()), 1)},
			"userData":                  {"", `userData: "#!/bin/sh\ntrue"`},
			"userData newline":          {`userData: "#!/bin/sh\ntrue"`, `userData: "#!/bin/sh\ntrue\n"`},
			"userDataSecretRef":         {"", "userDataSecretRef: {name: same}"},
			"userDataSecretRef content": {"userDataSecretRef: {name: edited}", "userDataSecretRef: {name: edited}"},
			"requireUserDataSuccess":    {"", "requireUserDataSuccess: true"},
			"host.registryMirrors": {"", `host: {registryMirrors: [{registry: docker.io, ` +
				`endpoints: ["https://172.16.0.3:5000"]}]}`},
			"host.sandboxImage":                  {"", `host: {sandboxImage: "registry.example.com/pause:3.10"}`},
			"host.prePullImages":                 {"", `host: {prePullImages: ["registry.example.com/web:1"]}`},
			"host.proxy":                         {"", `host: {proxy: {url: "http://172.16.0.3:3128"}}`},
			"host.caCertificates":                {"", fmt.Sprintf("host: {caCertificates: %q}", certificate)},
			"gpu.timeSlices":                     {"", "gpu: {timeSlices: 2}"},
			"usePaidHour":                        {"", "usePaidHour: true"},
			"packing.mode":                       {"", "packing: {mode: FewestNodes}"},
			"packing.split":                      {"", "packing: {split: true}"},
			"storage.template":                   {"", "storage: {template: " + other + "}"},
			"storage.templateSelectorTerms":      {"", "storage: {templateSelectorTerms: [{labels: {role: node}}]}"},
			"storage.templateSelectorTerms same": {"", "storage: {templateSelectorTerms: [{uuid: " + simulator.UbuntuTemplate + "}]}"},
			"storage.newestTemplate": {"storage: {templateSelectorTerms: [{title: other}]}",
				"storage: {templateSelectorTerms: [{title: other}], newestTemplate: {}}"},
			"storage.size":         {"", "storage: {" + template + ", size: 80}"},
			"storage.size same":    {"", "storage: {" + template + ", size: 50}"},
			"storage.maxSize":      {"", "storage: {" + template + ", maxSize: 200}"},
			"storage.tier":         {"", "storage: {" + template + ", tier: standard}"},
			"storage.encrypted":    {"", "storage: {" + template + ", encrypted: true}"},
			"network.interfaces":   {"", "network: {interfaces: [{type: utility}, {type: public}]}"},
			"openPorts":            {"", "openPorts: [443/tcp]"},
			"firewall":             {"", "firewall: true"},
			"firewallRules":        {"", "firewallRules: [{direction: in, action: accept}]"},
			"firewallDelaySeconds": {"", "firewallDelaySeconds: 1"},
			"serverGroup":          {"", "serverGroup: " + r.sim.AddServerGroup(simulator.ServerGroup{})},
			"labels":               {"", "labels: {team: web}"},
			"loginUser.username": {"loginUser: {sshKeys: [" + sshKey + "]}",
				"loginUser: {username: ops, sshKeys: [" + sshKey + "]}"},
			"loginUser.sshKeys":    {"", "loginUser: {sshKeys: [" + sshKey + "]}"},
			"hostnamePrefix":       {"", "hostnamePrefix: web"},
			"simpleBackup":         {"", `simpleBackup: "0400,dailies"`},
			"timeZone":             {"", "timeZone: Europe/Helsinki"},
			"metadata":             {"", "metadata: true"},
			"kubelet.evictionSoft": {"", "kubelet: {" + fmt.Sprintf(soft, "300Mi", "1m") + "}"},
			"kubelet.evictionSoftGracePeriod": {
				"kubelet: {" + fmt.Sprintf(soft, "300Mi", "1m") + "}", "kubelet: {" + fmt.Sprintf(soft, "300Mi", "2m") + "}",
			},
		}
		for name, value := range map[string]string{
			"maxPods": "50", "podsPerCore": "10", "kubeReserved": "{cpu: 200m}", "systemReserved": "{memory: 100Mi}",
			"clusterDNS":   "[10.96.0.53]",
			"evictionHard": "{memory.available: 200Mi}", "evictionMaxPodGracePeriod": "30", "cpuCFSQuota": "false",
			"imageGCHighThresholdPercent": "90", "imageGCLowThresholdPercent": "70", "config": "{containerLogMaxFiles: 9}",
		} {
			classes["kubelet."+name] = [2]string{"", fmt.Sprintf("kubelet: {%s: %s}", name, value)}
		}
		// Each entry is a merge patch of a pool's spec.
		const plans = "{key: node.kubernetes.io/instance-type, operator: In, values: [%s]}"
		pools := map[string][2]string{
			"template.metadata.labels":         {"", "template: {metadata: {labels: {team: web}}}"},
			"template.metadata.labels removed": {"template: {metadata: {labels: {team: web}}}", ""},
			"template.metadata.annotations":    {"", "template: {metadata: {annotations: {team: web}}}"},
			"template.spec.taints":             {"", "template: {spec: {taints: [{key: a, effect: PreferNoSchedule}]}}"},
			"template.spec.startupTaints": {"template: {spec: {startupTaints: []}}",
				"template: {spec: {startupTaints: [{key: a, effect: PreferNoSchedule}]}}"},
			"template.spec.requirements": {"",
				"template: {spec: {requirements: [" + fmt.Sprintf(plans, "PREMIUM-2xCPU-4GB") + "]}}"},
			"template.spec.requirements wider":     {"", "template: {spec: {requirements: []}}"},
			"template.spec.nodeClassRef":           {"", "template: {spec: {nodeClassRef: {name: spare}}}"},
			"template.spec.expireAfter":            {"", "template: {spec: {expireAfter: 100h}}"},
			"template.spec.terminationGracePeriod": {"", "template: {spec: {terminationGracePeriod: 1h}}"},
			"disruption.budgets":                   {"", `disruption: {budgets: [{nodes: "5"}]}`},
			"disruption.consolidateAfter":          {"", "disruption: {consolidateAfter: 0s}"},
			"disruption.consolidationPolicy":       {"", "disruption: {consolidationPolicy: WhenEmpty}"},
			"limits":                               {"", "limits: {cpu: 50}"},
			"weight":                               {"", "weight: 5"},
			"replicas":                             {"replicas: 1", "replicas: 0"},
		}
		fieldsOf := func(edits map[string][2]string) []string {
			return lo.UniqMap(lo.Keys(edits), func(key string, _ int) string { return strings.Fields(key)[0] })
		}
		Expect(specFields(v1alpha1.Kind, "bootstrap", "userDataSecretRef", "host.proxy",
			"storage.newestTemplate")).To(ConsistOf(fieldsOf(classes)))
		Expect(specFields("NodePool", "template.spec.nodeClassRef")).To(ConsistOf(fieldsOf(pools)))

		patched := func(manifest, patch string) string {
			return string(lo.Must(jsonpatch.MergePatch(lo.Must(yaml.YAMLToJSON([]byte(manifest))),
				lo.Must(yaml.YAMLToJSON([]byte("{spec: {"+patch+"}}"))))))
		}
		manifests := [2][]string{{secret("same", "true"), secret("edited", "true"), nodeClass("spare", kubeadm)},
			{secret("edited", "false")}}
		edits := map[string]string{}
		var pods []string
		for i, key := range slices.Sorted(maps.Keys(lo.Assign(classes, pools))) {
			name := fmt.Sprint("edit-", i)
			edits[name] = key
			for stage := range manifests {
				class := lo.Filter([]string{classes[key][stage]}, func(field string, _ int) bool {
					return strings.HasPrefix(field, "storage:")
				})
				manifests[stage] = append(manifests[stage], patched(nodeClass(name, append(class, kubeadm)...), classes[key][stage]),
					patched(pool{name: name, disruption: rigKeep, requirements: fmt.Sprintf(plans, "CLOUDNATIVE-2xCPU-4GB")}.manifest(),
						pools[key][stage]))
			}
			pods = append(pods, workload{name: name, replicas: 1, selector: karpv1.NodePoolLabelKey + ": " + name}.manifest())
		}
		r.apply(manifests[0]...)
		r.apply(pods...)
		Eventually(func() []string {
			return lo.Filter(lo.Keys(edits), func(name string, _ int) bool {
				claims := r.claims(name)
				return len(claims) != 1 || !claims[0].StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) ||
					len(r.running(name)) != 1
			})
		}).WithTimeout(5*time.Minute).WithPolling(2*time.Second).Should(BeEmpty(), "pools without their node")
		before := r.claims("")

		report := r.diff(manifests[1]...)
		Expect(report.Obstacles).To(BeEmpty())
		foretold := lo.KeyBy(report.Nodes, func(node diff.Node) string { return node.NodeClaim })
		Expect(len(foretold)).To(SatisfyAll(BeNumerically(">", 30), BeNumerically("<", len(before)-15)))
		r.apply(manifests[1]...)

		// A node has been judged once it has drifted or gone. Every other must stay as it is for as long as that takes, and longer.
		said := map[string]string{}
		judged := func() []string {
			for _, claim := range r.claims("") {
				if drifted := claim.StatusConditions().Get(karpv1.ConditionTypeDrifted); drifted.IsTrue() {
					said[claim.Name] = max(said[claim.Name], drifted.Message)
				}
			}
			for _, entry := range lo.Must(departure.Read(r.ctx, r.Clientset.CoreV1().ConfigMaps("kube-system"))) {
				said[entry.NodeClaim] = entry.Cause
			}
			return lo.FilterMap(before, func(claim karpv1.NodeClaim, _ int) (string, bool) {
				return edits[claim.Labels[karpv1.NodePoolLabelKey]], said[claim.Name] != ""
			})
		}
		expected := ConsistOf(lo.Map(report.Nodes, func(node diff.Node, _ int) string { return edits[node.NodePool] }))
		Eventually(judged).WithTimeout(5 * time.Minute).WithPolling(time.Second).Should(expected)
		Consistently(judged).WithTimeout(30 * time.Second).WithPolling(time.Second).Should(expected)
		for name, node := range foretold {
			edit := edits[node.NodePool]
			if edit != "template.metadata.labels removed" && edit != "bootstrap version" && edit != "storage.templateSelectorTerms" {
				Expect(node.Fields).To(ContainElement(ContainSubstring(strings.Fields(edit)[0])), edit)
			}
			if lo.HasKey(classes, edit) {
				fields := lo.Map(node.Fields, func(field string, _ int) string { return strings.TrimPrefix(field, "NodeClass ") })
				Expect(said[name]).To(HaveSuffix("would differ in "+strings.Join(fields, ", ")), edit)
			}
		}
	})
})
