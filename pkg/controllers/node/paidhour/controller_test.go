package paidhour

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// These specs need a real API server, since it records which client wrote each annotation.
var api *cluster.APIServer

func TestPaidHour(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Paid hour")
}

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	api, err = cluster.StartAPIServer(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(api.Stop)
})

type wakeUps int

func (w *wakeUps) MarkUnconsolidated() time.Time { *w++; return time.Time{} }

// racing changes a Node between the controller's read and its write.
type racing struct {
	client.Client
	before func()
}

func (r racing) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	r.before()
	return r.Client.Patch(ctx, object, patch, options...)
}

var _ = Describe("Controller", func() {
	const doNotDisrupt, marker = karpv1.DoNotDisruptAnnotationKey, v1alpha1.AnnotationPaidUntil
	var (
		ctx        = context.Background()
		created    time.Time
		clk        *clocktesting.FakeClock
		woken      wakeUps
		controller *Controller
		claim      *karpv1.NodeClaim
		shortage   *packing.Shortage
	)
	start := func() {
		controller = NewController(Config{
			Kube: api.Client, Recorder: events.NewRecorder(&record.FakeRecorder{}), Cluster: &woken, Clock: clk,
			History: history.New(time.Hour), Shortage: func() *packing.Shortage { return shortage },
		})
	}
	setClass := func(on bool) {
		GinkgoHelper()
		Expect(api.Apply(ctx, fmt.Sprintf(`{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: default},
			spec: {usePaidHour: %t, storage: {template: 01000000-0000-4000-8000-000030240200}}}`, on))).To(Succeed())
	}
	setPool := func(spec string) {
		GinkgoHelper()
		Expect(api.Client.DeleteAllOf(ctx, &karpv1.NodePool{})).To(Succeed())
		Expect(api.Apply(ctx, `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {requirements: [],
			nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: default}}}, `+spec+`}}`)).To(Succeed())
	}
	addNode := func(name string) *karpv1.NodeClaim {
		GinkgoHelper()
		// The API server does not record the writers of an object that was created with no fields at all.
		Expect(api.Client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}})).To(Succeed())
		claim := &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{karpv1.NodePoolLabelKey: "default"},
				Annotations: map[string]string{v1alpha1.AnnotationServerCreated: created.Format(time.RFC3339)},
			},
			Spec: karpv1.NodeClaimSpec{
				NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "UpCloudNodeClass", Name: "default"},
				Requirements: []karpv1.NodeSelectorRequirementWithMinValues{},
			},
		}
		Expect(api.Client.Create(ctx, claim)).To(Succeed())
		claim.Status.ProviderID, claim.Status.NodeName = "upcloud:////"+name, name
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		Expect(api.Client.Status().Update(ctx, claim)).To(Succeed())
		return claim
	}
	// at reconciles at an age of the server, and returns the annotations of node a.
	at := func(age time.Duration) map[string]string {
		GinkgoHelper()
		clk.SetTime(created.Add(age))
		_, err := controller.Reconcile(ctx)
		Expect(err).NotTo(HaveOccurred())
		node := &corev1.Node{}
		Expect(api.Client.Get(ctx, client.ObjectKey{Name: "a"}, node)).To(Succeed())
		return node.Annotations
	}
	heldFor := func(hours int) OmegaMatcher {
		return Equal(map[string]string{doNotDisrupt: "true", marker: created.Add(time.Duration(hours) * time.Hour).Format(time.RFC3339)})
	}
	annotate := func(key, jsonValue string) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, jsonValue))
		Expect(api.Client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, patch, client.FieldOwner("user"))).To(Succeed())
	}
	applyAnnotations := func(entries string) {
		Expect(api.Apply(ctx, `{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {`+entries+`}}}`)).To(Succeed())
	}
	BeforeEach(func() {
		Expect(api.Client.DeleteAllOf(ctx, &corev1.Node{})).To(Succeed())
		Expect(api.Client.DeleteAllOf(ctx, &karpv1.NodeClaim{})).To(Succeed())
		// The server is ten minutes younger than its claim, as after a long queue.
		created, woken = time.Now().UTC().Truncate(time.Second).Add(10*time.Minute), 0
		clk = clocktesting.NewFakeClock(created)
		shortage = nil
		start()
		setClass(true)
		setPool("disruption: {consolidateAfter: 0s}")
		claim = addNode("a")
	})

	DescribeTable("releases a node at once while waiting pods need it gone, and holds it again afterwards", func(wanted *packing.Shortage) {
		shortage = &packing.Shortage{Empty: []string{"b"}}
		Expect(at(2 * time.Minute)).To(heldFor(1))
		shortage = wanted
		Expect(at(3 * time.Minute)).To(BeEmpty())
		Expect(woken).To(BeEquivalentTo(1))
		shortage = nil
		Expect(at(4 * time.Minute)).To(heldFor(1))
	},
		Entry("as it is empty", &packing.Shortage{Empty: []string{"a"}}),
		Entry("as it is merged", &packing.Shortage{Merge: &packing.Merge{Nodes: []string{"a"}}}),
	)

	It("holds a node, releases it before its hour ends, and holds it again when it is too late to go", func() {
		Expect(at(2 * time.Minute)).To(heldFor(1))
		Expect(at(55 * time.Minute)).To(heldFor(1))
		Expect(woken).To(BeZero())
		Expect(at(55*time.Minute + 30*time.Second)).To(BeEmpty())
		Expect(woken).To(BeEquivalentTo(1))
		Expect(at(58 * time.Minute)).To(BeEmpty())
		Expect(at(59*time.Minute + time.Second)).To(heldFor(2))
		Expect(at(117 * time.Minute)).To(BeEmpty())
	})

	DescribeTable("allows for the firewall delay of a replacement", func(rules string, opens time.Duration) {
		Expect(api.Apply(ctx, `{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: default}, spec: {usePaidHour: true,
			firewallDelaySeconds: 120, firewallRules: [`+rules+`], storage: {template: 01000000-0000-4000-8000-000030240200}}}`)).To(Succeed())
		Expect(at(opens - time.Second)).To(heldFor(1))
		Expect(at(opens)).To(BeEmpty())
		Expect(at(59*time.Minute + time.Second)).To(heldFor(2))
	},
		Entry("by releasing that much earlier", "{direction: in, action: drop}", 53*time.Minute+30*time.Second),
		Entry("unless there are no rules to wait for", "", 55*time.Minute+30*time.Second),
	)

	It("explains each paid hour in the Node's events, unless the annotation is the user's", func() {
		sent := record.NewFakeRecorder(10)
		controller.recorder = events.NewRecorder(sent)
		for hour, age := range []time.Duration{2 * time.Minute, 61 * time.Minute} {
			for range 3 {
				at(age)
			}
			Expect(sent.Events).To(Receive(And(HavePrefix("Normal PaidHour"), ContainSubstring("DisruptionBlocked"),
				ContainSubstring("until "+created.Add(time.Duration(hour+1)*time.Hour).Format(time.RFC3339)))))
			Expect(sent.Events).To(BeEmpty())
		}
		annotate(marker, "null")
		at(121 * time.Minute)
		at(122 * time.Minute)
		Expect(sent.Events).To(BeEmpty())
	})

	It("lifts a hold from before a restart", func() {
		Expect(at(0)).To(heldFor(1))
		start()
		Expect(at(57 * time.Minute)).To(BeEmpty())
	})

	It("counts from the claim for a server of unknown age", func() {
		claim.Annotations = nil
		Expect(api.Client.Update(ctx, claim)).To(Succeed())
		created = claim.CreationTimestamp.UTC()
		Expect(at(0)).To(heldFor(1))
	})

	It("releases earlier when more nodes are due than the budget allows, and does not take that back", func() {
		var others []*karpv1.NodeClaim
		for _, name := range []string{"b", "c", "d", "e"} {
			others = append(others, addNode(name))
		}
		Expect(at(53 * time.Minute)).To(heldFor(1))
		Expect(at(54 * time.Minute)).To(BeEmpty())
		for _, other := range others {
			Expect(api.Client.Delete(ctx, other)).To(Succeed())
		}
		Expect(at(55 * time.Minute)).To(BeEmpty())
	})

	DescribeTable("lifts the hold at once and wakes consolidation", func(change func()) {
		Expect(at(time.Minute)).To(heldFor(1))
		change()
		Expect(at(2 * time.Minute)).To(BeEmpty())
		Expect(woken).To(BeEquivalentTo(1))
	},
		Entry("on drift", func() {
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted)
			Expect(api.Client.Status().Update(ctx, claim)).To(Succeed())
		}),
		Entry("when the setting goes off", func() { setClass(false) }),
		Entry("when the class is gone", func() { Expect(api.Client.DeleteAllOf(ctx, &v1alpha1.UpCloudNodeClass{})).To(Succeed()) }),
		Entry("when the claim is gone", func() { Expect(api.Client.Delete(ctx, claim)).To(Succeed()) }),
		Entry("in a static pool", func() { setPool("replicas: 1") }),
		Entry("in a pool that never consolidates", func() { setPool("disruption: {consolidateAfter: Never}") }),
	)

	DescribeTable("leaves a user's annotation through releases and holds", func(value string, act func()) {
		act()
		for _, age := range []time.Duration{2 * time.Minute, 57 * time.Minute, 61 * time.Minute, 117 * time.Minute} {
			Expect(at(age)).To(Equal(map[string]string{doNotDisrupt: value}))
		}
	},
		Entry("set before the hold", "true", func() { annotate(doNotDisrupt, `"true"`) }),
		Entry("given another value during it", "false", func() { at(0); annotate(doNotDisrupt, `"false"`) }),
		Entry("removed and set again during it", "true", func() { at(0); annotate(doNotDisrupt, "null"); annotate(doNotDisrupt, `"true"`) }),
		Entry("applied server-side during it", "true", func() { at(0); applyAnnotations(doNotDisrupt + `: "true"`) }),
		Entry("taken over by removing the marker", "true", func() { at(0); annotate(marker, "null") }),
		Entry("set between the controller's read and its write", "true", func() {
			controller.kube = racing{api.Client, func() { annotate(doNotDisrupt, `"true"`) }}
			at(0)
		}),
	)

	It("lets a user withdraw an annotation that they applied during a hold", func() {
		at(0)
		applyAnnotations(doNotDisrupt + `: "true"`)
		at(time.Minute)
		applyAnnotations("")
		Expect(at(2 * time.Minute)).To(heldFor(1))
		Expect(at(57 * time.Minute)).To(BeEmpty())
	})

	It("lifts a hold that was restored from a backup", func() {
		applyAnnotations(doNotDisrupt + `: "true", ` + marker + `: "2026-01-01T00:00:00Z"`)
		Expect(at(57 * time.Minute)).To(BeEmpty())
	})
})
