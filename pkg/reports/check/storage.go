package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

const tolerateAll = `{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}`

// checkStorageDriver finds NodePools whose taints keep UpCloud's CSI driver off their nodes. Startup taints are
// ignored, as they are removed.
func (c *checker) checkStorageDriver(ctx context.Context, pools []*karpv1.NodePool) {
	const check = "CSI driver"
	sets := &appsv1.DaemonSetList{}
	if !c.list(ctx, check, Warning, sets) {
		return
	}
	drivers := lo.Filter(sets.Items, func(set appsv1.DaemonSet, _ int) bool { return isStorageDriver(&set) })
	if len(drivers) == 0 {
		c.pass(check, "UpCloud's is not installed")
	}
	for _, driver := range drivers {
		name := driver.Namespace + "/" + driver.Name
		pod := &corev1.Pod{Spec: driver.Spec.Template.Spec}
		untolerated := lo.FilterMap(pools, func(pool *karpv1.NodePool, _ int) (string, bool) {
			return pool.Name, !daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints)
		})
		if len(untolerated) == 0 {
			c.pass(check, "DaemonSet %s tolerates the taints of every NodePool", name)
			continue
		}
		c.warn(check, fmt.Sprintf("DaemonSet %s does not tolerate the taints of NodePool %s, so pods there cannot mount its volumes",
			name, firstFew(untolerated)),
			fmt.Sprintf("add tolerations: kubectl -n %s patch daemonset %s -p '%s'", driver.Namespace, driver.Name, tolerateAll))
	}
}

// isStorageDriver reports whether a DaemonSet is UpCloud's CSI driver. It recognises a renamed or mirrored one by the
// host path at which it registers with the kubelet.
func isStorageDriver(set *appsv1.DaemonSet) bool {
	pod := &set.Spec.Template.Spec
	return set.Name == "csi-upcloud-node" ||
		slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return strings.Contains(c.Image, "upcloud-csi") }) ||
		slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
			return strings.Contains(lo.FromPtr(volume.HostPath).Path, v1alpha1.CSIDriver)
		})
}
