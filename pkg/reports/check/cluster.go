package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// leaseMaxAge is four times the Lease's duration, which allows for clock skew on the machine that runs the command.
	leaseMaxAge = time.Minute
	// initialisationTime is ample for a cloud controller manager to notice a Node.
	initialisationTime = 2 * time.Minute
)

func (c *checker) checkKubernetes(context.Context) {
	if c.Offline != nil {
		c.fail(c.Offline.Error(), "point KUBECONFIG or --kubeconfig at the cluster, or run the command in the controller's pod")
		return
	}
	c.pass("%s at %s", c.KubeVersion, c.Kube.Config.Host)
}

func (c *checker) checkCRDs(ctx context.Context) {
	// crds.Check passes if it may not read the CRDs, so test for that permission first.
	err := c.Kube.Clientset.Discovery().RESTClient().Get().
		AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "upcloudnodeclasses."+v1alpha1.Group).Do(ctx).Error()
	if apierrors.IsForbidden(err) {
		c.hasCRDs = true
		c.warn("not checked: "+err.Error(), "allow get on customresourcedefinitions, as the chart's ClusterRole does")
		return
	}
	problems := advice.Split(crds.Check(ctx, c.Kube.Config, c.Options.Core.FeatureGates))
	for _, problem := range problems {
		c.addError(problem, "install the karpenter-crd chart")
	}
	c.hasCRDs = len(problems) == 0
	if c.hasCRDs {
		c.pass("they have every field that this version uses")
	}
}

func (c *checker) checkController(ctx context.Context) {
	core := c.Options.Core
	key := client.ObjectKey{Namespace: cmp.Or(core.LeaderElectionNamespace, c.Options.Namespace), Name: core.LeaderElectionName}
	lease := &coordinationv1.Lease{}
	if err := c.Kube.Client.Get(ctx, key, lease); client.IgnoreNotFound(err) != nil {
		c.callFailed(Failed, err)
		return
	}
	holder := lo.FromPtr(lease.Spec.HolderIdentity)
	c.hasLeader = holder != "" && time.Since(lo.FromPtr(lease.Spec.RenewTime).Time) < leaseMaxAge
	if !c.hasLeader {
		c.fail(fmt.Sprintf("no controller holds the Lease %s", key), "install the karpenter chart, or see why its pods do not run: "+
			"kubectl -n "+key.Namespace+" describe pods -l app.kubernetes.io/name=karpenter")
		return
	}
	pod, _, _ := strings.Cut(holder, "_")
	c.pass("%s leads", pod)
}

// checkCloudController looks for the cloud controller manager's effect on Nodes, because a managed cluster does not
// show its pod.
func (c *checker) checkCloudController(ctx context.Context) {
	nodes := &corev1.NodeList{}
	if !c.list(ctx, Failed, nodes) {
		return
	}
	var waiting, initialised []string
	for i := range nodes.Items {
		node := &nodes.Items[i]
		_, onUpCloud := upcloud.ParseProviderID(node.Spec.ProviderID)
		tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
		switch {
		case tainted && time.Since(node.CreationTimestamp.Time) > initialisationTime:
			waiting = append(waiting, node.Name)
		// Karpenter sets the region label on its own Nodes, so those are no evidence of a cloud controller manager.
		case !tainted && onUpCloud && node.Labels[corev1.LabelTopologyRegion] != "" && node.Labels[karpv1.NodePoolLabelKey] == "":
			initialised = append(initialised, node.Name)
		}
	}
	fix := "install UpCloud's cloud controller manager and give nodes a private interface, or set settings.cloudControllerManager=false"
	if !c.Options.CloudControllerManager {
		fix = "remove --cloud-provider=external from the kubelet's flags, or install UpCloud's cloud controller manager"
	}
	switch {
	case len(waiting) > 0:
		c.fail(fmt.Sprintf("it has left %s uninitialised: %s", advice.Count(len(waiting), "Node"), firstFew(waiting)), fix)
	case !c.Options.CloudControllerManager:
		c.pass("the cluster is set to run without one")
	case len(initialised) > 0:
		c.pass("it has initialised %s", firstFew(initialised))
	case c.cloudControllerPodRuns(ctx):
		c.pass("its pod is running")
	default:
		c.warn("it has no pod in kube-system, and no Node shows its work", fix)
	}
}

func (c *checker) cloudControllerPodRuns(ctx context.Context) bool {
	pods := &corev1.PodList{}
	// If the list fails the result is false, and the caller only warns.
	_ = c.Kube.Client.List(ctx, pods, client.InNamespace(metav1.NamespaceSystem))
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
			return strings.Contains(container.Image, "upcloud") && strings.Contains(container.Image, "cloud-controller-manager")
		})
	})
}

const tolerateAll = `{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}`

// checkStorageDriver finds NodePools whose taints keep UpCloud's CSI driver off their nodes. Startup taints are
// ignored, as they are removed.
func (c *checker) checkStorageDriver(ctx context.Context, pools []*karpv1.NodePool) {
	c.begin("CSI driver")
	sets := &appsv1.DaemonSetList{}
	if !c.list(ctx, Warning, sets) {
		return
	}
	drivers := lo.Filter(sets.Items, func(set appsv1.DaemonSet, _ int) bool { return isStorageDriver(&set) })
	if len(drivers) == 0 {
		c.pass("UpCloud's is not installed")
	}
	for _, driver := range drivers {
		name := driver.Namespace + "/" + driver.Name
		pod := &corev1.Pod{Spec: driver.Spec.Template.Spec}
		untolerated := lo.FilterMap(pools, func(pool *karpv1.NodePool, _ int) (string, bool) {
			return pool.Name, !daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints)
		})
		if len(untolerated) == 0 {
			c.pass("DaemonSet %s tolerates the taints of every NodePool", name)
			continue
		}
		c.warn(fmt.Sprintf("DaemonSet %s does not tolerate the taints of NodePool %s, so pods there cannot mount its volumes",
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
