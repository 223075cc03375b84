package replacement

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// simulator holds the Provisioner with which core's disruption methods simulate scheduling.
//
// Core sizes every replacement for all pending pods too. While pods wait at a spend cap, it would find no replacement
// that is cheaper or that the cap allows. It then simulates on a copy of the cluster that lacks those pods.
type simulator struct {
	Config
	// current keeps its address, since core's methods hold on to it. Nothing else shares it.
	current *provisioning.Provisioner
}

// refresh must be called before core simulates, and again after any wait.
func (s *simulator) refresh(ctx context.Context) error {
	*s.current = *s.Provisioner
	if s.Planner.Ledger == nil {
		return nil
	}
	waiting := s.Planner.Ledger.WaitingPods()
	if len(waiting) == 0 {
		return nil
	}
	pods := &corev1.PodList{}
	if err := s.Planner.Kube.List(ctx, pods, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing pods, %w", err)
	}
	all := len(pods.Items)
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && waiting[pod.UID] != nil })
	if len(pods.Items) == all {
		return nil
	}
	objects := memclient.Of(s.Planner.Kube)
	if err := objects.Replace(pods); err != nil {
		return err
	}
	*s.current = *s.ProvisionerFor(objects)
	return nil
}
