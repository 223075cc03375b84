package preference

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// labelPrefix begins a label that only copies in memory have. It marks the replicas of a workload that are kept apart.
const labelPrefix = v1alpha1.Group + "/apart-"

// Apart holds the replicas that must be on different nodes. Their other replicas may go anywhere.
type Apart struct {
	labels map[types.UID][]string
	pods   map[string][]*corev1.Pod
}

func NewApart() *Apart {
	return &Apart{labels: map[types.UID][]string{}, pods: map[string][]*corev1.Pod{}}
}

// Add keeps some of a workload's pods apart from each other.
func (a *Apart) Add(workload *Workload, pods ...*corev1.Pod) {
	label := fmt.Sprintf("%s%.8x", labelPrefix, sha256.Sum256([]byte(workload.id)))
	a.pods[label] = append(a.pods[label], pods...)
	for _, pod := range pods {
		a.labels[pod.UID] = append(a.labels[pod.UID], label)
	}
}

// Rewrite returns a pod as core's scheduler is to see it: without its wish to spread over nodes, and with a required
// anti-affinity if it is kept apart. The result shares memory with the pod, which stays as it is.
func (a *Apart) Rewrite(pod *corev1.Pod) *corev1.Pod {
	if !Spreads(pod) {
		return pod
	}
	pod = new(*pod)
	turnOff(pod)
	for _, label := range a.labels[pod.UID] {
		marked := map[string]string{label: "true"}
		pod.Labels = lo.Assign(pod.Labels, marked)
		affinity := lo.FromPtr(pod.Spec.Affinity.DeepCopy())
		anti := lo.FromPtr(affinity.PodAntiAffinity)
		anti.RequiredDuringSchedulingIgnoredDuringExecution = append(anti.RequiredDuringSchedulingIgnoredDuringExecution,
			corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: marked}})
		affinity.PodAntiAffinity = &anti
		pod.Spec.Affinity = &affinity
	}
	return pod
}

// Client returns a client that lists pods as Rewrite returns them.
func (a *Apart) Client(kube client.Client) client.Client { return apartClient{Client: kube, apart: a} }

type apartClient struct {
	client.Client
	apart *Apart
}

func (c apartClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	pods, isPods := list.(*corev1.PodList)
	if !isPods {
		return c.Client.List(ctx, list, options...)
	}
	// No stored pod has one of our labels.
	if label, ours := selectedLabel(options); ours {
		pods.Items = lo.FromSlicePtr(c.apart.pods[label])
	} else if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	for i, pod := range WithDefaults(ctx, c.Client, lo.ToSlicePtr(pods.Items)) {
		pods.Items[i] = *c.apart.Rewrite(pod)
	}
	return nil
}

func selectedLabel(options []client.ListOption) (string, bool) {
	selector := (&client.ListOptions{}).ApplyOptions(options).LabelSelector
	if selector == nil {
		return "", false
	}
	requirements, _ := selector.Requirements()
	found, ours := lo.Find(requirements, func(each labels.Requirement) bool { return strings.HasPrefix(each.Key(), labelPrefix) })
	return found.Key(), ours
}
