package capacity_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("The ConfigMap", func() {
	const annotation = v1alpha1.Group + "/node-reports"
	var w *world
	var released map[string]string
	key := learned.Key{Plan: plan, Template: simulator.UbuntuTemplate}.MemoryKey()
	stored := func() *corev1.ConfigMap {
		GinkgoHelper()
		configMap, err := w.configMaps.Get(w.ctx, learned.ConfigMapName, metav1.GetOptions{})
		Expect(err).NotTo(HaveOccurred())
		return configMap
	}
	store := func(data map[string]string, reports string) {
		GinkgoHelper()
		configMap := stored()
		configMap.Data, configMap.Annotations = data, map[string]string{annotation: reports}
		Expect(w.configMaps.Update(w.ctx, configMap, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	}
	BeforeEach(func() {
		w = newWorld(v1alpha1.UpCloudNodeClassSpec{})
		reserved := learned.Key{Plan: plan, Template: simulator.UbuntuTemplate, Configuration: learned.Configuration(w.class.Hash(), "")}.ReservedKey()
		released = map[string]string{key: "4000000000", reserved: "2000000000"}
	})

	It("keeps an earlier release's figures for a week, across restarts", func() {
		store(released, "")
		w.after(0)
		w.Clock.Step(6 * 24 * time.Hour)
		w.restart()
		Expect(w.offers(plan, memory)).To(BeEquivalentTo(2000000000 * 1000))
		Expect(stored().Data).To(Equal(released))
		w.after(2 * 24 * time.Hour)
		Expect(stored().Data).To(BeEmpty())
	})

	It("lets two nodes overrule an earlier release's figures", func() {
		store(released, "")
		w.buy(plan, nil)
		w.restart()
		Expect(stored().Data).To(Equal(released))
		node := w.buy(plan, nil)
		Expect(w.offers(plan, memory)).To(Equal(milli(node.Status.Allocatable, memory)))
	})

	It("lets one node show that an earlier release's reservation was huge pages", func() {
		delete(released, key)
		store(released, "")
		node := w.buy(plan, nil, hasHugePages("1Gi"))
		Expect(w.offers(plan, memory)).To(Equal(milli(node.Status.Allocatable, memory)))
	})

	It("gives the commands what the controller knows", func() {
		node := w.buy(plan, nil, reserves(cpu, "250m"))
		w.Restart()
		w.Refresh()
		Expect(w.InstanceTypes.LoadLearned(w.ctx, w.configMaps, time.Now())).To(Succeed())
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1680))
		Expect(w.offers(plan, memory)).To(Equal(milli(node.Status.Allocatable, memory)))
	})

	It("forgets a plan whose keys are removed", func() {
		w.remove(w.buy(plan, nil, reserves(cpu, "250m")))
		store(nil, stored().Annotations[annotation])
		w.restart()
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1930))
	})

	It("is not called while nothing changes", func() {
		w.buy(plan, nil)
		w.clientset.ClearActions()
		w.after(0)
		Expect(w.clientset.Actions()).To(BeEmpty())
	})

	It("skips what makes no sense", func() {
		store(map[string]string{"a": "lots", "b": "-1", "c": "3900", key: "4000000000"}, `{"reports": 7}`)
		w.after(0)
		Expect(stored().Data).To(Equal(map[string]string{key: "4000000000"}))
	})

	It("stays within Kubernetes' limit on annotations", func() {
		history, data := learned.History{}, map[string]string{}
		for i := range 3000 {
			report := learned.Report{Key: learned.Key{Plan: plan, Template: fmt.Sprint("image-", i)}, Claim: fmt.Sprint("claim-", i), Seen: w.Clock.Now(), Memory: 4e9}
			history.Reports, data[report.MemoryKey()] = append(history.Reports, report), "4000000000"
		}
		encoded, err := json.Marshal(history)
		Expect(err).NotTo(HaveOccurred())
		store(data, string(encoded))
		w.remove(w.buy(plan, nil, reserves(cpu, "250m")))
		Expect(validation.ValidateAnnotationsSize(stored().Annotations)).To(Succeed())
		w.restart()
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1680))
	})

	DescribeTable("can be done without, and loses nothing once it can be used", func(verb string) {
		store(map[string]string{"earlier": "4000000000"}, "")
		var refusal error = apierrors.NewForbidden(corev1.Resource("configmaps"), learned.ConfigMapName, errors.New("no"))
		w.clientset.PrependReactor(verb, "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) { return refusal != nil, nil, refusal })
		w.remove(w.buy(plan, nil, reserves(cpu, "250m")))
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1680))

		refusal = nil
		w.after(time.Minute)
		w.restart()
		Expect(w.offers(plan, cpu)).To(BeEquivalentTo(1680))
		Expect(stored().Data).To(HaveKey("earlier"))
	}, Entry("when reading is forbidden", "get"), Entry("when writing is forbidden", "update"))
})
