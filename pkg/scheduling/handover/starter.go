package handover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// ErrWaiting answers the eviction of a pod that must wait for a successor. Core's drain takes a conflict silently, and asks
// again in a second.
var ErrWaiting = apierrors.NewConflict(corev1.Resource("pods"), "", errors.New("its Deployment's new pod is not ready yet"))

// ErrGivenUp is for a pod whose successor lately did not become ready in time.
var ErrGivenUp = errors.New("its Deployment's new pod did not become ready in time")

// Starter begins handovers. A nil Starter begins none.
type Starter struct {
	Kube  client.Client
	Clock clock.Clock

	// refused has the UIDs of the Deployments whose pods an admission policy keeps from being changed.
	refused sync.Map
}

// Prepare returns nil for a pod that may be evicted now, and otherwise ErrWaiting, ErrGivenUp or a failure. It begins a
// handover if the pod's Deployment needs one.
func (s *Starter) Prepare(ctx context.Context, listed *corev1.Pod) error {
	if s == nil {
		return nil
	}
	// The caller's copy may be one that Planning has changed.
	pod := &corev1.Pod{}
	if err := s.Kube.Get(ctx, client.ObjectKeyFromObject(listed), pod); err != nil || !podutils.IsEvictable(pod, s.Clock, nil) {
		return client.IgnoreNotFound(err)
	}
	w, err := s.dependent(ctx, pod)
	if w == nil || err != nil {
		return err
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return err
	}
	// One handover serves all the replicas that leave. Each of them picks the same pod for it.
	movable := lo.Filter(pods, func(other *corev1.Pod, _ int) bool {
		leaves := other.Spec.NodeName == pod.Spec.NodeName || !w.nodeStays(ctx, other.Spec.NodeName)
		return leaves && IsReady(other) && podutils.IsEvictable(other, s.Clock, nil)
	})
	switch {
	case slices.ContainsFunc(pods, UnderWay):
		return ErrWaiting
	case slices.ContainsFunc(pods, s.givenUp):
		return ErrGivenUp
	case len(movable) == 0 || w.rollingOut(s.Clock.Now()):
		return ErrWaiting
	}
	first := lo.MinBy(movable, func(a, b *corev1.Pod) bool { return a.Name < b.Name })
	if err := begin(ctx, s.Kube, first, w.Deployment, s.Clock.Now()); isRefusal(err) {
		log.FromContext(ctx).Info("cannot start a new pod before an eviction", "error", err.Error())
		s.refused.Store(w.UID, true)
		return ErrGivenUp
	} else if err != nil {
		if deleted := NodeDeleted(ctx, s.Kube, pod); !deleted.IsZero() && s.Clock.Since(deleted) > patience {
			return ErrGivenUp
		}
		return cmp.Or(client.IgnoreNotFound(err), error(ErrWaiting))
	}
	log.FromContext(ctx).Info("starting a new pod before an eviction", "leaving", klog.KObj(first))
	return ErrWaiting
}

// dependent returns the Deployment that would have no ready pod without this one, if a handover can prevent that.
func (s *Starter) dependent(ctx context.Context, pod *corev1.Pod) (*Workload, error) {
	if s == nil || !IsReady(pod) || podutils.ToleratesDisruptedNoScheduleTaint(pod) {
		return nil, nil
	}
	w, err := WorkloadOf(ctx, s.Kube, pod)
	if w == nil {
		return nil, err
	}
	if _, refused := s.refused.Load(w.UID); refused {
		return nil, nil
	}
	if allowed, err := w.allowsHandover(ctx); !allowed {
		return nil, err
	}
	if spared, err := w.Spares(ctx, pod, s.Clock.Now()); spared || err != nil {
		return nil, err
	}
	return w, nil
}

// Applies reports whether a pod would get a successor before its eviction.
func (s *Starter) Applies(ctx context.Context, pod *corev1.Pod) bool {
	w, _ := s.dependent(ctx, pod)
	return w != nil
}

func (s *Starter) givenUp(pod *corev1.Pod) bool {
	return podutils.IsActive(pod) && s.Clock.Now().Before(RecordOf(pod).RetryAt())
}

// Evicting returns a client whose evictions wait for handovers. A pod whose handover was given up is evicted as it is.
func (s *Starter) Evicting(kube client.Client) client.Client {
	if s == nil {
		return kube
	}
	return evicting{Client: kube, starter: s}
}

type evicting struct {
	client.Client
	starter *Starter
}

func (c evicting) SubResource(name string) client.SubResourceClient {
	if name != "eviction" {
		return c.Client.SubResource(name)
	}
	return evictions{SubResourceClient: c.Client.SubResource(name), starter: c.starter}
}

type evictions struct {
	client.SubResourceClient
	starter *Starter
}

func (c evictions) Create(ctx context.Context, object, eviction client.Object, options ...client.SubResourceCreateOption) error {
	pod := object.(*corev1.Pod)
	if dryRun := len((&client.SubResourceCreateOptions{}).ApplyOptions(options).DryRun) > 0; dryRun {
		if c.starter.Applies(ctx, pod) {
			return nil
		}
	} else if err := c.starter.Prepare(ctx, pod); err != nil && !errors.Is(err, ErrGivenUp) {
		return err
	}
	return c.SubResourceClient.Create(ctx, object, eviction, options...)
}

// isRefusal reports whether an admission policy forbids the change of a pod's labels.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// Planning returns an Evicting client for the code that chooses what to move. In its lists, a pod whose handover is under way
// or was given up has do-not-disrupt, so that it gets no other node and its own is left alone. A PodDisruptionBudget that
// only a handover can satisfy allows an eviction.
func (s *Starter) Planning(kube client.Client) client.Client {
	if s == nil {
		return kube
	}
	return planning{evicting{Client: kube, starter: s}}
}

type planning struct{ evicting }

func (c planning) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	switch list := list.(type) {
	case *corev1.PodList:
		for i := range list.Items {
			if pod := &list.Items[i]; UnderWay(pod) || c.starter.givenUp(pod) {
				pod.Annotations = lo.Assign(pod.Annotations, map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"})
			}
		}
	case *policyv1.PodDisruptionBudgetList:
		for i := range list.Items {
			if budget := &list.Items[i]; c.starter.satisfies(ctx, budget) {
				budget.Spec.MinAvailable, budget.Spec.MaxUnavailable = nil, new(intstr.FromInt32(1))
				budget.Status.DisruptionsAllowed = 1
			}
		}
	}
	return err
}

// satisfies reports whether a budget allows no eviction of its one pod, and would once that pod has a successor.
func (s *Starter) satisfies(ctx context.Context, budget *policyv1.PodDisruptionBudget) bool {
	if status := budget.Status; status.DisruptionsAllowed > 0 || status.ExpectedPods != 1 || status.DesiredHealthy != 1 {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	list := &corev1.PodList{}
	if err != nil || s.Kube.List(ctx, list, client.InNamespace(budget.Namespace), client.MatchingLabelsSelector{Selector: selector},
		client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	pods := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) })
	return len(pods) == 1 && s.Applies(ctx, pods[0])
}
