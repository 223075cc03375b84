package cloudprovider_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/tools/record"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/labeling"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func numbered(format string, count int) []string {
	return lo.Times(count, func(i int) string { return fmt.Sprintf(format, i) })
}

func labelsOf(count int, character string) map[string]v1alpha1.LabelValue {
	return lo.SliceToMap(numbered("key-%d", count), func(key string) (string, v1alpha1.LabelValue) {
		return key, v1alpha1.LabelValue(strings.Repeat(character, 255))
	})
}

// relabel runs the labeling controller on a claim, and returns its server's labels.
func relabel(ctx SpecContext, r *rig.Rig, claim *karpv1.NodeClaim) map[string]string {
	GinkgoHelper()
	recorder := events.NewRecorder(&record.FakeRecorder{})
	controller := &labeling.Controller{Kube: r.Kube, Recorder: recorder, Servers: r.Servers, Labeler: r.Labeler}
	Expect(controller.Reconcile(ctx, claim)).Error().NotTo(HaveOccurred())
	server, _ := r.Simulator.Server(strings.TrimPrefix(claim.Status.ProviderID, "upcloud:////"))
	return server.Labels
}

var _ = Describe("A large class", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	huge := strings.Repeat("x", 1<<20)

	DescribeTable("is refused by field and limit, with no call to UpCloud", func(ctx SpecContext, large spec, reason, message string) {
		r.Simulator.ResetCalls()
		class := r.Class(large)
		Expect(class.StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(And(HaveField("Reason", reason+"ValidationFailed"), HaveField("Message", MatchRegexp(message))))
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(MatchError(core.IsNodeClassNotReadyError, "IsNodeClassNotReadyError"))
		Expect(r.Simulator.Calls()).To(BeEmpty())
	},
		Entry("zones", spec{Zones: numbered("zone-%d", 50_000)}, "Limit", "spec.zones has 50000 entries.* 64;"),
		Entry("a zone's name", spec{Zones: []string{"fi-hel1", huge}}, "Limit", `spec.zones\[1\] .* 2048;`),
		Entry("user data", spec{UserData: huge}, "UserData", "spec.userData .* 262144;"),
		Entry("labels that grow when escaped", spec{Labels: labelsOf(246, "&")}, "Limit", "spec.labels .* 262144;"),
		Entry("a template's UUID", spec{Storage: v1alpha1.Storage{Template: huge}}, "Limit", "spec.storage.template .* 2048;"),
		Entry("a selector's key", spec{Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{Labels: map[string]string{huge: ""}}}}},
			"Limit", `^spec.storage.templateSelectorTerms\[0\].labels .* in a key.* 2048;`),
		Entry("an SSH key", spec{LoginUser: &v1alpha1.LoginUser{SSHKeys: []string{huge}}}, "Limit", `sshKeys\[0\] .* 16384;`),
		Entry("DNS servers", spec{Kubelet: v1alpha1.Kubelet{ClusterDNS: numbered("::%x", 257)}}, "Limit", "clusterDNS .* 256;"),
	)

	It("keeps no claim waiting for a status that may be too large to store", func(ctx SpecContext) {
		class := r.Class(spec{})
		class.Spec.TimeZone, class.Generation = huge, 2
		Expect(r.Kube.Update(ctx, class)).To(Succeed())
		Expect(r.Cloud.Create(ctx, r.Claim(class))).Error().To(MatchError(core.IsNodeClassNotReadyError, "IsNodeClassNotReadyError"))
	})

	It("keeps its nodes and its few offerings when an edit names too many zones", func(ctx SpecContext) {
		class := r.Class(spec{Zones: []string{"fi-hel2"}})
		claim := r.Claim(class)
		r.Launch(claim)
		r.Edit(class, func(s *spec) { s.Zones = append(numbered("zone-%d", 1000), "fi-hel2") })
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
		types, err := r.Cloud.GetInstanceTypes(ctx, r.Pool(class))
		Expect(err).NotTo(HaveOccurred())
		Expect(types[0].Offerings).To(HaveLen(1))
	})

	It("launches with all that the CRD allows of plain labels, rules and long keys", func() {
		rule := v1alpha1.FirewallRule{Direction: "in", Action: "drop", Comment: strings.Repeat("ä", 250)}
		r.Launch(r.Claim(r.Class(spec{
			Labels: labelsOf(246, "ä"), FirewallRules: lo.Times(1000, func(int) v1alpha1.FirewallRule { return rule }),
			LoginUser: &v1alpha1.LoginUser{SSHKeys: numbered("ssh-rsa "+strings.Repeat("A", 2800)+" %d", 32)},
		})))
	})

	It("leaves a small record of its labels, by which edits still apply", func(ctx SpecContext) {
		class := r.Class(spec{Labels: labelsOf(160, "&")})
		claim := r.Claim(class)
		r.Launch(claim)
		Expect(len(claim.Annotations[v1alpha1.AnnotationServerLabels])).To(BeNumerically("<", 16<<10))
		r.Edit(class, func(s *spec) { s.Labels["key-0"] = "edited"; delete(s.Labels, "key-1") })
		Expect(relabel(ctx, r, claim)).To(And(HaveKeyWithValue("key-0", "edited"), Not(HaveKey("key-1")), HaveKey("key-2")))
	})

	It("does not put labels that are over the limit on running servers", func(ctx SpecContext) {
		class := r.Class(spec{Labels: map[string]v1alpha1.LabelValue{"team": "a&b"}})
		claim := r.Claim(class)
		server := r.Launch(claim)
		r.Edit(class, func(s *spec) { s.Labels = labelsOf(246, "&") })
		Expect(relabel(ctx, r, claim)).To(Equal(server.Labels))
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationServerLabels, `{"team":"a\u0026b"}`))
		r.Edit(class, func(s *spec) { s.Labels = nil })
		Expect(relabel(ctx, r, claim)).NotTo(HaveKey("team"))
	})
})
