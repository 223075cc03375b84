package replacement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
)

// simulator holds the client and the Provisioner with which core's disruption methods simulate scheduling.
type simulator struct {
	Config
	kube    *simulatedClient
	current *provisioning.Provisioner
}

func newSimulator(config Config) *simulator {
	kube := &simulatedClient{Client: config.Planner.Kube}
	return &simulator{Config: config, kube: kube, current: config.ProvisionerFor(kube)}
}

// refresh must be called before core simulates, and again after any wait.
func (s *simulator) refresh() {
	*s.kube = simulatedClient{Client: s.Planner.Kube}
	if s.Planner.Ledger != nil {
		s.kube.waiting = sets.KeySet(s.Planner.Ledger.WaitingPods())
	}
}

// simulatedClient hides the pods that wait at a spend cap. Core sizes every replacement for all pending pods too, so it
// would find none that is cheaper or that the cap allows.
type simulatedClient struct {
	client.Client
	waiting sets.Set[types.UID]
}

func (c *simulatedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pods, isPods := list.(*corev1.PodList); isPods {
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && c.waiting.Has(pod.UID) })
	}
	return err
}
