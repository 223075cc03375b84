package nodeclass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
)

// resolveCluster finds what nodes need from the cluster. The join comes first, as it tells whether Talos has KubeSpan.
func (r *resolution) resolveCluster(ctx context.Context) *lookupFailure {
	if err := r.resolveJoin(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "BootstrapResolutionFailed", err: err}
	}
	if err := r.resolvePodNetwork(ctx); err != nil {
		return &lookupFailure{condition: v1alpha1.ConditionValidationSucceeded, reason: "NetworkResolutionFailed", err: err}
	}
	return nil
}

// resolveJoin keeps the previous Kubernetes version and user data hash when it finds a problem, so that the problem
// causes no drift.
func (r *resolution) resolveJoin(ctx context.Context) error {
	if r.class.Spec.UKS() != nil && r.class.Status.UKS == nil {
		return nil
	}
	r.checkOwnCluster(ctx)
	resolved, err := r.Joins.Resolve(ctx, r.class)
	if invalid, ok := errors.AsType[*join.InvalidError](err); ok {
		r.invalid(invalid.Reason, "%s", invalid.Message)
		return nil
	}
	if err == nil {
		r.class.Status.KubernetesVersion = resolved.KubernetesVersion
		r.class.Status.UserDataHash = resolved.UserDataHash
		r.kubeSpan = resolved.KubeSpan
	}
	return err
}

const reasonPodNetwork = "PodNetworkBlocked"

// resolvePodNetwork finds what the cluster's network plugin means for nodes that close their public address.
func (r *resolution) resolvePodNetwork(ctx context.Context) error {
	filter := lo.FromPtr(r.class.NodeFilter())
	if !filter.Closed {
		r.class.Status.NodePortsBypassFilter = false
		return nil
	}
	daemonSets, nodes := &appsv1.DaemonSetList{}, &corev1.NodeList{}
	err := cmp.Or(r.Kube.List(ctx, daemonSets, client.UnsafeDisableDeepCopy), r.Kube.List(ctx, nodes, client.UnsafeDisableDeepCopy))
	if err != nil {
		return fmt.Errorf("finding the network plugin: %w", err)
	}
	mode := r.class.Spec.Bootstrap.Mode()
	plugins := network.PluginsOf(daemonSets.Items)
	// A DaemonSet does not show whether it serves node ports with eBPF, so any plugin that can is assumed to. The
	// exception is Calico beside kube-proxy on Talos, the one mode in which needless firewall rules could lose connections.
	mayUseEBPF := mode == v1alpha1.ModeUKS || plugins.Cilium || (plugins.Calico && (mode != v1alpha1.ModeTalos || !plugins.KubeProxy))
	r.class.Status.NodePortsBypassFilter = mayUseEBPF && !r.InstanceTypes.Quota.Account().Trial

	if r.kubeSpan {
		return nil
	}
	var blocked []string
	for i := range nodes.Items {
		if message := blockedOverlay(&nodes.Items[i], network.OverlayOf(&nodes.Items[i], plugins), &filter, mode); message != "" {
			blocked = append(blocked, message)
		}
	}
	if len(blocked) > 0 {
		r.invalid(reasonPodNetwork, "%s", slices.Min(blocked))
	}
	return nil
}

// blockedOverlay says why a closed node would get no pods' traffic in a cluster that is set up like the given Node.
func blockedOverlay(node *corev1.Node, overlay network.Overlay, filter *v1alpha1.NodeFilter, mode v1alpha1.Mode) string {
	const ownRules = "set spec.firewallRules that admit the other nodes"
	talos := mode == v1alpha1.ModeTalos
	switch {
	case talos && overlay.Protocol != "":
		return fmt.Sprintf("%s on Node %s uses %s, which Talos's ingress firewall cannot admit; switch it to VXLAN or WireGuard, or %s",
			overlay.Plugin, node.Name, overlay.Protocol, ownRules)
	case overlay.PublicAddress == "", overlay.WireGuard && filter.Opens(v1alpha1.UDP, network.WireGuardPort):
		return ""
	case overlay.ToInternalIP && !talos:
		// The join script gives a new node a private address, whatever the other nodes have.
		return ""
	}
	message := fmt.Sprintf("%s on Node %s carries the pod network over the public address %s, which new nodes would close; "+
		"move it to the private network as docs/tasks/firewall.md describes, or %s",
		overlay.Plugin, node.Name, overlay.PublicAddress, ownRules)
	if overlay.WireGuard {
		message += fmt.Sprintf(", or add %d/udp to spec.openPorts", network.WireGuardPort)
	}
	return message
}
