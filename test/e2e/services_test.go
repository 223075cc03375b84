//go:build e2e

package e2e

import (
	"errors"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

// create starts services for a pool, with their volumes, in a namespace of the pool's name.
func (r *rig) create(poolName string, services ...workloads.Service) {
	GinkgoHelper()
	r.apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", poolName))
	for _, service := range services {
		Expect(errors.Join(lop.Map(lo.Entries(service.Claims()), func(claim lo.Entry[string, string], _ int) error {
			_, err := r.Volumes.CreateBound(r.ctx, poolName, claim.Key, claim.Value, 10)
			return err
		})...)).To(Succeed())
		Expect(r.Client.Create(r.ctx, service.Object(poolName))).To(Succeed())
	}
}

func (r *rig) podsIn(namespaces ...string) []corev1.Pod {
	GinkgoHelper()
	return lo.FlatMap(namespaces, func(namespace string, _ int) []corev1.Pod {
		list := &corev1.PodList{}
		Expect(r.Client.List(r.ctx, list, client.InNamespace(namespace))).To(Succeed())
		return list.Items
	})
}

// awaitRound waits until the controller has planned for every pod that waits now, and has created the NodeClaims. It shows that by
// refusing a new pod that no node suits. It may do so before it creates them, so a second such pod follows in a later round.
func (r *rig) awaitRound() {
	GinkgoHelper()
	for range 2 {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "unsuited-"},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{corev1.LabelOSStable: "none"},
				Containers:   []corev1.Container{{Name: "app", Image: "pause"}},
			},
		}
		Expect(r.Client.Create(r.ctx, pod)).To(Succeed())
		Eventually(func() ([]corev1.Event, error) {
			list := &corev1.EventList{}
			err := r.Client.List(r.ctx, list, client.MatchingFields{"involvedObject.name": pod.Name, "source": "karpenter"})
			return list.Items, err
		}).Should(ContainElement(HaveField("Reason", "FailedScheduling")))
		r.remove(pod)
	}
}
