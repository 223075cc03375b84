package memclient_test

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

func TestMemClient(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "MemClient")
}

func pod(namespace, name, node, app string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}, Spec: corev1.PodSpec{NodeName: node}}
}

var _ = Describe("A client in memory", func() {
	var (
		cluster  client.Client
		snapshot *memclient.Client
	)
	ctx := context.Background()
	names := func(kube client.Reader, options ...client.ListOption) []string {
		GinkgoHelper()
		list := &corev1.PodList{}
		Expect(kube.List(ctx, list, options...)).To(Succeed())
		return lo.Map(list.Items, func(pod corev1.Pod, _ int) string { return pod.Name })
	}
	BeforeEach(func() {
		cluster = fake.NewClientBuilder().WithObjects(pod("shop", "a", "one", "web"), pod("shop", "b", "", "db"), pod("ci", "c", "one", "web")).Build()
		snapshot = memclient.Of(cluster)
	})

	DescribeTable("selects", func(option client.ListOption, want ...string) { Expect(names(snapshot, option)).To(ConsistOf(want)) },
		Entry("by namespace", client.InNamespace("shop"), "a", "b"),
		Entry("by label", client.MatchingLabels{"app": "web"}, "a", "c"),
		Entry("by field", client.MatchingFields{"spec.nodeName": "one"}, "a", "c"),
		Entry("by an empty field", client.MatchingFields{"spec.nodeName": ""}, "b"),
		Entry("by two fields", client.MatchingFields{"spec.nodeName": "one", "metadata.namespace": "ci"}, "c"),
	)

	It("keeps what it first read, and hands out copies", func() {
		read := &corev1.Pod{}
		Expect(snapshot.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "a"}, read)).To(Succeed())
		Expect(cluster.Delete(ctx, read)).To(Succeed())
		read.Labels["app"] = "changed"
		Expect(names(snapshot, client.MatchingLabels{"app": "web"})).To(ConsistOf("a", "c"))
		Expect(snapshot.Get(ctx, client.ObjectKey{Namespace: "ci", Name: "a"}, read)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	It("reads nothing once it is frozen, and fails only for the kinds that it lacks", func() {
		forbidding := interceptor.NewClient(cluster.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				if _, nodes := list.(*corev1.NodeList); nodes {
					return errors.New("forbidden")
				}
				return kube.List(ctx, list, options...)
			},
		})
		frozen := memclient.Frozen(ctx, forbidding, &corev1.PodList{}, &corev1.NodeList{})
		Expect(cluster.Delete(ctx, pod("shop", "a", "", ""))).To(Succeed())
		Expect(names(frozen)).To(ConsistOf("a", "b", "c"))
		Expect(frozen.List(ctx, &corev1.NodeList{})).To(MatchError(ContainSubstring("forbidden")))
		Expect(frozen.List(ctx, &corev1.ServiceList{})).To(MatchError(ContainSubstring("not copied")))
	})

	It("changes neither the cluster nor the snapshot that it was copied from", func() {
		copied := memclient.Of(snapshot)
		Expect(names(copied, client.MatchingFields{"spec.nodeName": "one"})).To(HaveLen(2))
		Expect(copied.Add(ctx, pod("shop", "d", "one", "web"))).To(Succeed())
		Expect(copied.Delete(ctx, pod("shop", "a", "", ""))).To(Succeed())
		Expect(names(copied, client.MatchingFields{"spec.nodeName": "one"})).To(ConsistOf("a", "c", "d"))
		Expect(copied.Replace(&corev1.PodList{})).To(Succeed())
		Expect(names(copied)).To(BeEmpty())
		Expect(names(snapshot)).To(ConsistOf("a", "b", "c"))
		Expect(names(cluster)).To(ConsistOf("a", "b", "c"))
	})
})
