package nodeclass_test

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// recorder keeps every event, with no deduplication.
type recorder struct{ events []events.Event }

func (r *recorder) Publish(published ...events.Event) { r.events = append(r.events, published...) }

func (r *recorder) warnings(reason string) []string {
	return lo.FilterMap(r.events, func(e events.Event, _ int) (string, bool) {
		return e.Message, e.Reason == reason && e.Type == "Warning"
	})
}

var _ = Describe("An image pipeline", func() {
	const day = 24 * time.Hour
	var r *rig.Rig
	labels := map[string]string{"role": "node"}
	BeforeEach(func() { r = rig.New(simulator.Config{}) })
	publish := func(zone, title string, age time.Duration) string {
		return r.Simulator.SeedDisk(simulator.Disk{Type: simulator.DiskTemplate, Zone: zone, Title: title, Labels: labels, Created: r.Clock.Now().Add(-age)})
	}
	selecting := func(newest *v1alpha1.NewestTemplate, zones ...string) spec {
		return spec{Zones: zones, Storage: v1alpha1.Storage{TemplateSelectorTerms: []v1alpha1.TemplateSelectorTerm{{Labels: labels}}, NewestTemplate: newest}}
	}
	newest := func(age string, zones ...string) *v1alpha1.UpCloudNodeClass {
		return r.Class(selecting(&v1alpha1.NewestTemplate{MinimumAge: age}, zones...))
	}
	// chosen advances to the next check of the NodeClass, and returns each zone's template.
	chosen := func(class *v1alpha1.UpCloudNodeClass) []string {
		GinkgoHelper()
		r.Clock.Step(2 * time.Minute)
		r.Resolve(class)
		Expect(class.StatusConditions().Root().IsTrue()).To(BeTrue(), "%v", class.Status.Conditions)
		return lo.Map(class.Status.Zones, func(z v1alpha1.ZoneStatus, _ int) string { return z.Template.Title })
	}
	condition := func(class *v1alpha1.UpCloudNodeClass) *status.Condition {
		return class.StatusConditions().Get(v1alpha1.ConditionStorageTemplateReady)
	}
	says := func(reason, message string) OmegaMatcher {
		return And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message)))
	}

	It("keeps the template in use and warns, over a restart too, until only the new one matches", func(ctx SpecContext) {
		first, heard := publish("fi-hel1", "v1", day), &recorder{}
		r.Recorder = heard
		class := r.Class(selecting(nil))
		claim := r.Claim(class)
		r.Launch(claim)
		publish("fi-hel1", "v2", 0)
		for range 2 {
			Expect(chosen(class)).To(ConsistOf("v1"))
		}
		Expect(heard.warnings("StorageTemplateAmbiguous")).To(ConsistOf(MatchRegexp(`fi-hel1: .*"v2".*keeping "v1"`)))

		r.Restart()
		r.Refresh()
		Expect(chosen(class)).To(ConsistOf("v1"))
		Expect(condition(class)).To(says("StorageTemplateAmbiguous", `keeping "v1"`))
		Expect(r.Launch(r.Claim(class)).Disks[0].Labels).To(HaveKeyWithValue("_template_uuid", first))
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())

		By("losing the status, as in a restore")
		class.Status = v1alpha1.UpCloudNodeClassStatus{}
		Expect(chosen(class)).To(ConsistOf("v1"))

		Expect(r.Simulator.SetDiskLabels(first, nil)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v2"))
		Expect(condition(class).Message).To(BeEmpty())
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo("TemplateDrift"))
	})

	It("goes back to its nodes' template when the one in use is withdrawn", func() {
		publish("fi-hel1", "v1", 3*day)
		class := r.Class(selecting(nil))
		r.Launch(r.Claim(class))
		publish("fi-hel1", "v2", 2*day)
		withdrawn := publish("fi-hel1", "v3", day)
		r.Edit(class, func(s *spec) { s.Storage.NewestTemplate = &v1alpha1.NewestTemplate{} })
		Expect(chosen(class)).To(ConsistOf("v3"))
		r.Edit(class, func(s *spec) { s.Storage.NewestTemplate = nil })
		Expect(r.Simulator.DeleteDisk(withdrawn)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v1"))
	})

	It("rolls the newest out in each zone once it is old enough", func(ctx SpecContext) {
		publish("fi-hel1", "v1", 3*day)
		publish("fi-hel1", "v0", 9*day)
		publish("fi-hel2", "w1", 3*day)
		class := newest("24h", "fi-hel1", "fi-hel2")
		here, there := r.Claim(class, rig.In("topology.kubernetes.io/zone", "fi-hel1")), r.Claim(class, rig.In("topology.kubernetes.io/zone", "fi-hel2"))
		r.Launch(here)
		r.Launch(there)
		publish("fi-hel1", "v2", day-3*time.Minute)
		publish("fi-hel1", "v3", 0)
		Expect(chosen(class)).To(HaveExactElements("v1", "w1"))
		Expect(r.DriftReason(ctx, here)).To(BeEmpty())
		Expect(chosen(class)).To(HaveExactElements("v2", "w1"))
		Expect(condition(class).Message).To(BeEmpty())
		Expect(r.DriftReason(ctx, here)).To(BeEquivalentTo("TemplateDrift"))
		Expect(r.DriftReason(ctx, there)).To(BeEmpty())
	})

	It("replaces no node for being turned on", func(ctx SpecContext) {
		publish("fi-hel1", "v1", time.Hour)
		class := r.Class(selecting(nil))
		claim := r.Claim(class)
		r.Launch(claim)
		r.Edit(class, func(s *spec) { s.Storage.NewestTemplate = &v1alpha1.NewestTemplate{MinimumAge: "48h"} })
		Expect(chosen(class)).To(ConsistOf("v1"))
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
	})

	It("waits for a template to be online, and goes back only when it no longer matches", func() {
		publish("fi-hel1", "v1", 9*day)
		class, second := newest(""), publish("fi-hel1", "v2", 0)
		Expect(r.Simulator.SetDiskState(second, simulator.StateMaintenance)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v1"))
		Expect(r.Simulator.SetDiskState(second, simulator.StateOnline)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v2"))

		Expect(r.Simulator.SetDiskState(second, simulator.StateMaintenance)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v2"))
		r.Edit(class, func(s *spec) { s.Storage.NewestTemplate.MinimumAge = "48h" })
		Expect(chosen(class)).To(ConsistOf("v2"))
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TemplatesWithoutCreated = true })
		Expect(chosen(class)).To(ConsistOf("v2"))
		Expect(condition(class)).To(says("StorageTemplateSkipped", "no creation time"))
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TemplatesWithoutCreated = false })

		Expect(r.Simulator.DeleteDisk(second)).To(Succeed())
		Expect(chosen(class)).To(ConsistOf("v1"))
	})

	It("gives a tie to the template in use, and otherwise to the higher UUID", func() {
		created := r.Clock.Now().Add(-day)
		twin := func(title, digit string) {
			r.Simulator.SeedDisk(simulator.Disk{UUID: "01aaaaaa-0000-4000-8000-00000000000" + digit, Type: simulator.DiskTemplate, Title: title, Labels: labels, Created: created})
		}
		twin("middle", "2")
		class := newest("")
		twin("high", "3")
		twin("low", "1")
		Expect(chosen(class)).To(ConsistOf("middle"))
		Expect(chosen(newest(""))).To(ConsistOf("high"))
	})

	It("passes over a newer template that the class cannot use", func() {
		publish("fi-hel1", "v1", day)
		class := newest("")
		r.Edit(class, func(s *spec) { s.Storage.Size = 20 })
		r.Simulator.SeedDisk(simulator.Disk{Type: simulator.DiskTemplate, Title: "v2", Labels: labels, SizeGB: 25})
		Expect(chosen(class)).To(ConsistOf("v1"))
		Expect(condition(class)).To(says("StorageTemplateSkipped", `"v2" needs 25`))
		r.Edit(class, func(s *spec) { s.Storage.Size = 25 })
		Expect(chosen(class)).To(ConsistOf("v2"))
	})

	It("starts from a public template, which counts as the oldest", func() {
		wanted := selecting(&v1alpha1.NewestTemplate{MinimumAge: "1h"})
		wanted.Storage.TemplateSelectorTerms = append(wanted.Storage.TemplateSelectorTerms, v1alpha1.TemplateSelectorTerm{UUID: simulator.UbuntuTemplate})
		publish("fi-hel1", "v1", 0)
		class := r.Class(wanted)
		Expect(chosen(class)).To(ConsistOf(HavePrefix("Ubuntu")))
		r.Clock.Step(time.Hour)
		Expect(chosen(class)).To(ConsistOf("v1"))
	})

	It("says why a new class has nothing to choose", func() {
		publish("fi-hel1", "v1", time.Hour)
		publish("fi-hel1", "v2", 0)
		Expect(condition(newest("48h"))).To(And(HaveField("Status", BeEquivalentTo("False")), says("StorageTemplateNotFound", "at least 48h.*lower minimumAge")))
		Expect(newest("soon").StatusConditions().Get(v1alpha1.ConditionValidationSucceeded)).To(says("StorageValidationFailed", "minimumAge must be"))
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.TemplatesWithoutCreated = true })
		r.Clock.Step(time.Minute)
		Expect(condition(newest(""))).To(And(HaveField("Status", BeEquivalentTo("False")), says("StorageTemplateAmbiguous", "no creation time")))
	})
})
