//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Needless drift", Ordered, func() {
	var r *rig
	var helsinki1, helsinki2, canary rigNode
	const bothZones, labels = "zones: [fi-hel1, fi-hel2]", "labels: {team: storage}"

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone()})
		r.apply(
			nodeClass("default", "zones: [fi-hel2]", "labels: {team: web, old: x}"),
			nodeClass("canary", "network: {interfaces: [{type: public}, {type: utility}]}"),
		)
		r.scenario(pool{name: "anywhere"}, workload{})
		r.scenario(pool{name: "canary", class: "canary"}, workload{})
		helsinki2, canary = r.awaitNode("anywhere"), r.awaitNode("canary")
	})

	It("adds a zone, and edits labels in place, keeping other tools' labels", func() {
		Expect(r.sim.SetServerLabels(helsinki2.server.UUID, lo.Assign(helsinki2.server.Labels, map[string]string{"backup": "nightly"}))).To(Succeed())
		r.apply(nodeClass("default", bothZones, labels))
		wanted := lo.Assign(lo.OmitByKeys(helsinki2.server.Labels, []string{"old"}), map[string]string{"team": "storage", "backup": "nightly"})
		Eventually(func() map[string]string { return r.serverOf(&helsinki2.claim).Labels }).Should(Equal(wanted))
		r.scenario(pool{name: "pinned", requirements: "{key: topology.kubernetes.io/zone, operator: In, values: [fi-hel1]}"}, workload{})
		helsinki1 = r.awaitNode("pinned")
	})

	It("carries nodes over from an earlier hash version", func() {
		Expect(r.Controller.Terminate(r.ctx)).To(Succeed())
		for _, object := range []client.Object{r.class("default"), r.claimOf(helsinki1), r.claimOf(helsinki2)} {
			r.patch(object, fmt.Sprintf(`{"metadata":{"annotations":{%q:"1234",%q:"v0",%q:null}}}`,
				v1alpha1.AnnotationHash, v1alpha1.AnnotationHashVersion, v1alpha1.AnnotationLaunchedWith))
		}
		r.restart()
		Eventually(r.claimOf).WithArguments(helsinki1).Should(HaveField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationHash, r.class("default").Hash())))
	})

	It("keeps those nodes when their disks are written out, and names the field that then differs", func() {
		nodes := []rigNode{helsinki1, helsinki2}
		for _, node := range nodes {
			Eventually(r.claimOf).WithArguments(node).Should(HaveField("Annotations", HaveKey(v1alpha1.AnnotationLaunchedWith)))
		}
		disk := helsinki1.server.Disks[0]
		r.patch(r.class("default"), fmt.Sprintf(`{"spec":{"storage":{"size":%d,"tier":%q}}}`, disk.SizeGB, disk.Tier))
		for _, node := range nodes {
			Eventually(r.claimOf).WithArguments(node).Should(HaveField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationHash, r.class("default").Hash())))
		}

		r.apply(nodeClass("named"))
		r.scenario(pool{name: "named", class: "named", disruption: `budgets: [{nodes: "0"}], consolidateAfter: Never`}, workload{})
		named := r.awaitNode("named")
		r.apply(nodeClass("named", "timeZone: Europe/Helsinki", `simpleBackup: "no"`))
		Eventually(r.claimOf).WithArguments(named).Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Reason", v1alpha1.DriftNodeClass), HaveField("Message", "a new node would differ in spec.timeZone"),
		))))
	})

	It("replaces a node for reordered interfaces, and by then nothing for the changes before", func() {
		r.apply(nodeClass("canary", "network: {interfaces: [{type: utility}, {type: public}]}"))
		Expect(r.awaitReplaced(canary).server.Interfaces[0].Type).To(Equal(simulator.NetworkUtility))
		Expect(r.launchedFor("anywhere")).To(HaveLen(1))
		for _, node := range []rigNode{helsinki1, helsinki2} {
			Expect(r.claimOf(node).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)).To(BeFalse())
		}
	})

	It("replaces only the nodes of a zone that is removed", func() {
		r.apply(nodeClass("default", "zones: [fi-hel1]", labels))
		Expect(r.awaitReplaced(helsinki2).server.Zone).To(Equal("fi-hel1"))
		Expect(r.live(helsinki1)).To(BeTrue())
		Expect(r.claimOf(helsinki1).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)).To(BeFalse())
	})
})
