package cli_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// sharedCluster is an API server that is started when a spec first needs it, and stopped with the suite.
type sharedCluster struct {
	start func(context.Context) (*cluster.APIServer, error)
	api   *cluster.APIServer
}

var (
	withCRDs    = &sharedCluster{start: cluster.StartAPIServer}
	withoutCRDs = &sharedCluster{start: cluster.StartEmptyAPIServer}
)

var _ = AfterSuite(func() {
	for _, shared := range []*sharedCluster{withCRDs, withoutCRDs} {
		if shared.api != nil {
			Expect(shared.api.Stop()).To(Succeed())
		}
	}
})

// use points KUBECONFIG at the cluster, so it comes after laptop. The objects that the caller creates are deleted when
// its spec or ordered container ends.
func (c *sharedCluster) use() *cluster.APIServer {
	GinkgoHelper()
	if c.api == nil {
		c.api = lo.Must(c.start(context.Background()))
	}
	GinkgoT().Setenv("KUBECONFIG", c.api.Kubeconfig)
	DeferCleanup(c.empty)
	return c.api
}

func (c *sharedCluster) empty(ctx context.Context) {
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	for _, list := range []client.ObjectList{
		&v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}, &karpv1.NodeClaimList{}, &appsv1.DaemonSetList{},
		&corev1.NodeList{}, &corev1.PodList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.SecretList{},
		&corev1.PersistentVolumeList{}, &corev1.PersistentVolumeClaimList{}, &policyv1.PodDisruptionBudgetList{},
	} {
		err := c.api.Client.List(ctx, list)
		if meta.IsNoMatchError(err) {
			continue
		}
		Expect(err).NotTo(HaveOccurred())
		Expect(meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			if !madeBySpec(object) {
				return nil
			}
			if len(object.GetFinalizers()) > 0 {
				Expect(c.api.Client.Patch(ctx, object, noFinalizers)).To(Succeed())
			}
			return client.IgnoreNotFound(c.api.Client.Delete(ctx, object, client.GracePeriodSeconds(0)))
		})).To(Succeed())
	}
}

// madeBySpec is false for what the API server has created for itself.
func madeBySpec(object client.Object) bool {
	return !slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "kube-apiserver"
	})
}
