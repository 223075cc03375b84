package charts_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = Describe("Rendering", func() {
	It("passes helm lint", func(ctx context.Context) {
		Expect(api.Helm(ctx, withValues("", "lint", "--strict", chart, "charts/karpenter-crd")...)).To(ContainSubstring("0 chart(s) failed"))
	})

	It("lists every missing value at once", func(ctx context.Context) {
		Expect(api.Helm(ctx, "template", chart)).Error().To(MatchError(And(
			ContainSubstring("settings.clusterName is required"),
			ContainSubstring("settings.clusterZone is required"),
			ContainSubstring("image.repository is required"),
			ContainSubstring("set credentials.existingSecret"),
		)))
	})

	DescribeTable("refuses", func(ctx context.Context, values, message string) {
		Expect(api.Helm(ctx, withValues(values, "template", chart)...)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("both forms of credentials", `credentials: {existingSecret: "", token: t, username: u, password: p}`, "not both"),
		Entry("a username alone", `credentials: {existingSecret: "", username: u}`, "with credentials.password"),
		Entry("an unnamed ServiceAccount", `serviceAccount: {create: false}`, "serviceAccount.name is required"),
		Entry("one port used twice", `controller: {metrics: {port: 8081}}`, "must differ"),
		Entry("a misspelt setting", `settings: {clustername: x}`, "clustername"),
		Entry("a misspelt gate", `settings: {featureGates: {nodeRepairs: true}}`, "nodeRepairs"),
		Entry("a duration with no unit", `settings: {repairToleration: "10"}`, "repairToleration"),
		Entry("an overhead in percent", `settings: {vmMemoryOverheadPercent: 7.5}`, "vmMemoryOverheadPercent"),
		Entry("a malformed digest", `image: {digest: abc}`, "digest"),
		Entry("a zone in capitals", `settings: {clusterZone: FI-HEL1}`, "set it to fi-hel1"),
		Entry("a cap with a unit", `settings: {maxHourlyCost: 0.50 EUR}`, `settings.maxHourlyCost is "0.50 EUR": set it to an amount`),
		Entry("a negative cap", `settings: {maxHourlyCost: -1}`, `settings.maxHourlyCost is "-1"`),
		Entry("a cap that is no amount", `settings: {maxHourlyCost: false}`, "maxHourlyCost"),
		Entry("no name server", `dnsPolicy: None`, "needs dnsConfig.nameservers"),
	)

	DescribeTable("passes the cap on", func(ctx context.Context, values, want string, flags ...string) {
		output, err := api.Helm(ctx, append(withValues(values, "template", chart), flags...)...)
		Expect(err).NotTo(HaveOccurred())
		Expect(environment(manifests(lo.Must(cluster.Decode(output))).deployment())).To(HaveKeyWithValue("MAX_HOURLY_COST", want))
	},
		Entry("as text", `settings: {maxHourlyCost: "0.50"}`, "0.50"),
		Entry("as a fraction", `settings: {maxHourlyCost: 0.5}`, "0.5"),
		Entry("as zero", `settings: {maxHourlyCost: 0}`, "0"),
		Entry("as a large number", `settings: {maxHourlyCost: 1000000}`, "1000000"),
		Entry("from --set", "", "0", "--set", "settings.maxHourlyCost=0"),
		Entry("from --set-string", "", "0.50", "--set-string", "settings.maxHourlyCost=0.50"),
	)

	It("has no cap, the node's DNS and Kubernetes's strategy by default", func(ctx context.Context) {
		deployment := render(ctx, "").deployment()
		Expect(environment(deployment)).NotTo(HaveKey("MAX_HOURLY_COST"))
		Expect(yaml.Marshal(deployment.Spec.Strategy.RollingUpdate)).To(MatchYAML("{maxSurge: 25%, maxUnavailable: 25%}"))
		Expect(deployment.Spec.Template.Spec).To(And(HaveField("DNSPolicy", corev1.DNSDefault), HaveField("HostNetwork", false)))
	})

	It("applies the values of AWS's chart, which win over our names", func(ctx context.Context) {
		const own = "settings: {logLevel: error}\nresources: {limits: {memory: 2Gi}}\nserviceMonitor: {enabled: true}\n"
		before := render(ctx, own).deployment()
		Expect(environment(before)).To(HaveKeyWithValue("LOG_LEVEL", "error"))
		Expect(before.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String()).To(Equal("2Gi"))

		objects := render(ctx, own+`
dnsPolicy: ClusterFirstWithHostNet
hostNetwork: true
additionalLabels: {team: "no", app.kubernetes.io/name: other}
strategy: {rollingUpdate: {maxUnavailable: 2}}
logLevel: debug
controller: {resources: {requests: {memory: 4Gi}}}`)
		after := objects.deployment()
		Expect(environment(after)).To(HaveKeyWithValue("LOG_LEVEL", "debug"))
		Expect(after.Spec.Template.Spec).To(And(HaveField("DNSPolicy", corev1.DNSClusterFirstWithHostNet), HaveField("HostNetwork", true)))
		Expect(yaml.Marshal(after.Spec.Template.Spec.Containers[0].Resources)).To(MatchYAML("requests: {memory: 4Gi}"))
		Expect(yaml.Marshal(after.Spec.Strategy)).To(MatchYAML("rollingUpdate: {maxUnavailable: 2}"))
		Expect(objects).To(HaveEach(HaveField("GetLabels()", And(HaveKeyWithValue("team", "no"), HaveKeyWithValue("app.kubernetes.io/name", "karpenter")))))
		Expect(after.Spec.Selector).To(Equal(before.Spec.Selector))
		Expect(after.Spec.Template.Labels).To(Equal(before.Spec.Template.Labels))
	})

	It("frees the host's ports before it starts a new pod", func(ctx context.Context) {
		Expect(yaml.Marshal(render(ctx, "hostNetwork: true").deployment().Spec.Strategy.RollingUpdate)).To(MatchYAML("{maxSurge: 0, maxUnavailable: 1}"))
	})

	It("sets the controller's variables, keeping false and zero", func(ctx context.Context) {
		env := environment(render(ctx, `
settings: {clusterName: 12345678, clusterIdentity: old, cloudControllerManager: false, vmMemoryOverheadPercent: 0,
  garbageCollectionDryRun: true, softSpreadNodes: 0, preferencePolicy: Ignore}
controller: {env: [{name: LOG_LEVEL, value: debug}]}`).deployment())
		for name, value := range map[string]string{
			"CLUSTER_NAME": "12345678", "CLUSTER_ZONE": "fi-hel1", "CLUSTER_IDENTITY": "old", "CLOUD_CONTROLLER_MANAGER": "false",
			"VM_MEMORY_OVERHEAD_PERCENT": "0", "GARBAGE_COLLECTION_DRY_RUN": "true", "REPAIR_TOLERATION": "10m", "LOG_LEVEL": "debug",
			"UPCLOUD_TOKEN": "", "UPCLOUD_USERNAME": "", "UPCLOUD_PASSWORD": "", "SOFT_SPREAD_NODES": "0", "PREFERENCE_POLICY": "Ignore",
		} {
			Expect(env).To(HaveKeyWithValue(name, value))
		}
	})

	It("has each of core's feature gates, at core's default but for CapacityBuffer", func(ctx context.Context) {
		var want []string
		for _, gate := range options.KarpenterFeatureGates {
			want = append(want, fmt.Sprintf("%s=%t", gate.Name, gate.Default || gate.Name == "CapacityBuffer"))
		}
		Expect(strings.Split(environment(render(ctx, "").deployment())["FEATURE_GATES"], ",")).To(ConsistOf(want))
	})

	DescribeTable("grants a gate's rights only with the gate", func(ctx context.Context, gate, resource, verb string) {
		right := ContainElement(And(HaveField("Resources", ContainElement(resource)), HaveField("Verbs", ContainElement(verb))))
		Expect(typed[rbacv1.ClusterRole](render(ctx, "").first("ClusterRole")).Rules).NotTo(right)
		on := render(ctx, fmt.Sprintf("settings: {featureGates: {%s: true}}", gate))
		Expect(typed[rbacv1.ClusterRole](on.first("ClusterRole")).Rules).To(right)
	},
		Entry(nil, "predictionEnabled", "verticalpodautoscalers", "watch"),
		Entry(nil, "predictionEnabled", "jobs", "watch"),
	)

	DescribeTable("keeps an awkward string as text", func(ctx context.Context, text string) {
		objects := render(ctx, fmt.Sprintf(`
settings: {clusterName: %[1]q}
credentials: {existingSecret: "", username: %[1]q, password: %[1]q}
podAnnotations: {note: %[1]q}`, text))
		Expect(environment(objects.deployment())).To(HaveKeyWithValue("CLUSTER_NAME", strings.ReplaceAll(text, "$", "$$")))
		Expect(objects.deployment().Spec.Template.Annotations).To(HaveKeyWithValue("note", text))
		Expect(typed[corev1.Secret](objects.first("Secret")).Data).To(Equal(map[string][]byte{
			"UPCLOUD_USERNAME": []byte(text), "UPCLOUD_PASSWORD": []byte(text),
		}))
	},
		Entry(nil, "no"), Entry(nil, "1e3"), Entry(nil, `a: "b" #c\`), Entry(nil, "{{ fail 1 }}"), Entry(nil, "$(HOME)"),
		Entry(nil, "a\n---\nkind: Pod\n"), Entry(nil, " ä "),
	)

	It("spreads two replicas softly", func(ctx context.Context) {
		spec := render(ctx, "podLabels: {app.kubernetes.io/name: other}").deployment().Spec
		Expect(spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(spec.Template.Labels).To(Equal(spec.Selector.MatchLabels))
		Expect(spec.Template.Spec.TopologySpreadConstraints).To(HaveEach(And(
			HaveField("WhenUnsatisfiable", corev1.ScheduleAnyway), HaveField("LabelSelector", spec.Selector),
		)))
	})

	DescribeTable("keeps the controller off its own nodes", func(ctx context.Context, values string, terms int) {
		affinity := render(ctx, values).deployment().Spec.Template.Spec.Affinity
		Expect(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).To(And(
			HaveLen(terms),
			HaveEach(HaveField("MatchExpressions", ContainElement(
				corev1.NodeSelectorRequirement{Key: "karpenter.sh/nodepool", Operator: corev1.NodeSelectorOpDoesNotExist},
			))),
		))
	},
		Entry("by default", "", 1),
		Entry("with no affinity", "affinity: null", 1),
		Entry("with the user's terms", `
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: role, operator: Exists}]
        - matchFields: [{key: metadata.name, operator: In, values: [one]}]`, 2),
	)

	It("pins the image and mounts extra volumes", func(ctx context.Context) {
		digest := "sha256:" + strings.Repeat("a", 64)
		pod := render(ctx, `
image: {tag: v1, digest: "`+digest+`"}
extraVolumes: [{name: ca, configMap: {name: ca}}]
controller: {extraVolumeMounts: [{name: ca, mountPath: /ca}]}`).deployment().Spec.Template.Spec
		Expect(pod.Containers[0].Image).To(Equal("registry.example/controller:v1@" + digest))
		Expect(pod.Volumes).To(ContainElement(HaveField("Name", "ca")))
		Expect(pod.Containers[0].VolumeMounts).To(ContainElement(HaveField("MountPath", "/ca")))
	})

	It("turns the approval of serving certificates on together with its rights", func(ctx context.Context) {
		for values, on := range map[string]bool{"": false, "settings: {approveKubeletServingCertificates: true}": true} {
			objects := render(ctx, values)
			Expect(environment(objects.deployment())).To(HaveKeyWithValue("APPROVE_KUBELET_SERVING_CERTIFICATES", fmt.Sprint(on)))
			Expect(yaml.Marshal(objects)).To(WithTransform(func(text []byte) bool { return strings.Contains(string(text), "certificates.k8s.io") }, Equal(on)))
		}
	})

	It("renders optional objects only when asked", func(ctx context.Context) {
		Expect(render(ctx, `{podDisruptionBudget: {enabled: false}, serviceAccount: {create: false, name: mine}}`).kinds()).
			To(ConsistOf("ClusterRole", "ConfigMap", "ConfigMap", "ClusterRoleBinding", "Role", "RoleBinding", "Service", "Deployment"))

		objects := render(ctx, `
serviceMonitor: {enabled: true, additionalLabels: {release: prometheus}, endpointConfig: {interval: 15s}}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Values.settings.clusterName }}"}}
  - "{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Name }} }}"`)
		Expect(yaml.Marshal(objects.first("ServiceMonitor"))).To(And(
			ContainSubstring("release: prometheus"), ContainSubstring("interval: 15s"), ContainSubstring("port: http-metrics"),
		))
		Expect(typed[corev1.ConfigMap](objects.first("ConfigMap")).Name).To(Equal("prod"))
		Expect(typed[corev1.Namespace](objects.first("Namespace")).Name).To(Equal("karpenter"))
	})
})
