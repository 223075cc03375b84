package estimate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corev1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// MaxPods is above what the largest UKS plan can run, which is 120 nodes of 110 pods.
const MaxPods = 20_000

// Workloads are pods that need nodes, and the cluster that they would find.
type Workloads struct {
	objects *memclient.Client
	pods    []*corev1.Pod
	// owners name the workload of each pod, such as "Deployment shop/web".
	owners map[types.UID]string
	// cluster is nil for workloads from files.
	cluster     *cluster
	assumptions []string
}

// ref names an object of the files.
type ref struct{ kind, namespace, name string }

func (r ref) String() string { return r.kind + " " + r.namespace + "/" + r.name }

// workload is what the pods of one object have in common.
type workload struct {
	ref
	template corev1.PodTemplateSpec
	// replicas is nil if the object does not say.
	replicas *int32
	// field is the path of the field that sets the number of pods, for error messages.
	field  string
	claims []corev1.PersistentVolumeClaim
	// daemon marks a DaemonSet's pod.
	daemon bool
}

// workloadOf returns false for an object that makes no pods.
func workloadOf(object client.Object) (workload, bool) {
	var w workload
	switch o := object.(type) {
	case *appsv1.Deployment:
		w = workload{ref: ref{kind: "Deployment"}, template: o.Spec.Template, replicas: o.Spec.Replicas}
	case *appsv1.ReplicaSet:
		w = workload{ref: ref{kind: "ReplicaSet"}, template: o.Spec.Template, replicas: o.Spec.Replicas}
	case *corev1.ReplicationController:
		w = workload{ref: ref{kind: "ReplicationController"}, template: lo.FromPtr(o.Spec.Template), replicas: o.Spec.Replicas}
	case *appsv1.StatefulSet:
		w = workload{ref: ref{kind: "StatefulSet"}, template: o.Spec.Template, replicas: o.Spec.Replicas}
		w.claims = o.Spec.VolumeClaimTemplates
	case *appsv1.DaemonSet:
		w = workload{ref: ref{kind: "DaemonSet"}, template: o.Spec.Template, replicas: new(int32(0))}
	case *batchv1.Job:
		w = workload{ref: ref{kind: "Job"}, template: o.Spec.Template, replicas: runningAtOnce(o), field: "spec.parallelism"}
	case *corev1.Pod:
		w = workload{ref: ref{kind: "Pod"}, template: corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}}
		w.daemon = podutils.IsOwnedByDaemonSet(o)
		if !podutils.IsReschedulable(o) {
			w.replicas = new(int32(0))
		}
	default:
		return w, false
	}
	w.namespace = namespaceOf(object)
	w.name = cmp.Or(object.GetName(), object.GetGenerateName())
	w.field = cmp.Or(w.field, "spec.replicas")
	return w, true
}

func namespaceOf(object client.Object) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}

func runningAtOnce(job *batchv1.Job) *int32 {
	finished := lo.SomeBy(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
	if finished || lo.FromPtr(job.Spec.Suspend) {
		return new(int32(0))
	}
	parallelism := lo.FromPtrOr(job.Spec.Parallelism, 1)
	return new(min(parallelism, lo.FromPtrOr(job.Spec.Completions, parallelism)))
}

// HasWorkloads reports whether any of the objects makes pods.
func HasWorkloads(objects []client.Object) bool {
	return lo.SomeBy(objects, func(object client.Object) bool {
		_, makesPods := workloadOf(object)
		return makesPods || isA[*batchv1.CronJob](object)
	})
}

// FromFiles returns the pods that the objects would make in an empty cluster. It takes only the scheme from kube.
func FromFiles(ctx context.Context, kube client.Client, objects []client.Object) (*Workloads, error) {
	w := &Workloads{objects: memclient.Empty(kube), owners: map[types.UID]string{}}
	minimums, ranges := autoscalerMinimums(objects), limitRanges(objects)
	namespaces, runtimes := byName[*corev1.Namespace](objects), byName[*nodev1.RuntimeClass](objects)
	for _, each := range distinct(objects) {
		replicas := int(lo.FromPtrOr(each.replicas, 1))
		if each.daemon {
			w.assume("Pods of a DaemonSet that is not in the files are not counted, so the estimate is too low; add the DaemonSets.")
		}
		// A HorizontalPodAutoscaler does not scale up a workload that has zero replicas.
		if replicas > 0 {
			replicas = max(replicas, minimums[each.ref])
		}
		switch {
		case replicas < 0:
			return nil, fmt.Errorf("%s: %s is %d, and must not be negative", each.ref, each.field, replicas)
		case len(w.pods)+replicas > MaxPods:
			return nil, fmt.Errorf("%s: %s takes the workloads over the limit of %d pods; estimate a part at a time",
				each.ref, each.field, MaxPods)
		}
		each.template = *each.template.DeepCopy()
		each.template.Labels = lo.Assign(each.controllerLabels(), each.template.Labels)
		applyRuntimeClass(&each.template.Spec, runtimes[lo.FromPtr(each.template.Spec.RuntimeClassName)])
		if err := admit(&each.template.Spec, ranges[each.namespace]); err != nil {
			return nil, fmt.Errorf("%s: %w", each.ref, err)
		}
		applyLabelKeys(&each.template)
		if err := w.add(ctx, &each, replicas, lo.FromPtr(namespaces[each.namespace]).Labels); err != nil {
			return nil, err
		}
	}
	if len(minimums) > 0 {
		w.assume("A workload with a HorizontalPodAutoscaler runs its replicas or the autoscaler's minimum, whichever is more.")
	}
	if lo.SomeBy(objects, isA[*batchv1.CronJob]) {
		w.assume("CronJobs are not counted, as they run only now and then.")
	}
	return w, errors.Join(w.addOverlays(ctx, objects), w.addBuffers(ctx, objects))
}

// Samples returns one pod of each workload, by the workload's name.
func (w *Workloads) Samples() map[string]*corev1.Pod {
	return lo.KeyBy(w.pods, func(pod *corev1.Pod) string { return w.owners[pod.UID] })
}

func isA[T client.Object](object client.Object) bool {
	_, is := object.(T)
	return is
}

func byName[T client.Object](objects []client.Object) map[string]T {
	return lo.FilterSliceToMap(objects, func(object client.Object) (string, T, bool) {
		typed, is := object.(T)
		return object.GetName(), typed, is
	})
}

// controllerLabels are those that Kubernetes gives all of a workload's pods, and that affinities may select.
func (w *workload) controllerLabels() map[string]string {
	revision := v1alpha1.Digest(w.String())
	switch w.kind {
	case "Deployment":
		return map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: revision}
	case "StatefulSet":
		return map[string]string{appsv1.ControllerRevisionHashLabelKey: revision}
	case "Job":
		return map[string]string{batchv1.JobNameLabel: w.name, "job-name": w.name}
	}
	return nil
}

// distinct returns each workload once. Of two with one name the later counts, as with kubectl apply. What `kubectl get
// all` saves has a Deployment's pods three times, so an object is left out if its controller is there too.
func distinct(objects []client.Object) []workload {
	var order []ref
	all, controllers := map[ref]workload{}, map[ref]ref{}
	for i, object := range objects {
		w, makesPods := workloadOf(object)
		if !makesPods {
			continue
		}
		if object.GetName() == "" {
			w.name += strconv.Itoa(i)
		}
		order = append(order, w.ref)
		all[w.ref] = w
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			controllers[w.ref] = controllerOf(object, owner)
		}
	}
	return lo.FilterMap(lo.Uniq(order), func(r ref, _ int) (workload, bool) {
		owner := controllers[r]
		return all[r], !lo.HasKey(all, owner) && !lo.HasKey(all, deploymentOf(owner, all[r].template.Labels))
	})
}

func controllerOf(object client.Object, owner *metav1.OwnerReference) ref {
	return ref{kind: owner.Kind, namespace: namespaceOf(object), name: owner.Name}
}

func autoscalerMinimums(objects []client.Object) map[ref]int {
	minimums := map[ref]int{}
	for _, object := range objects {
		switch o := object.(type) {
		case *autoscalingv1.HorizontalPodAutoscaler:
			minimums[ref{o.Spec.ScaleTargetRef.Kind, namespaceOf(o), o.Spec.ScaleTargetRef.Name}] = int(lo.FromPtr(o.Spec.MinReplicas))
		case *autoscalingv2.HorizontalPodAutoscaler:
			minimums[ref{o.Spec.ScaleTargetRef.Kind, namespaceOf(o), o.Spec.ScaleTargetRef.Name}] = int(lo.FromPtr(o.Spec.MinReplicas))
		}
	}
	return minimums
}

func (w *Workloads) add(ctx context.Context, each *workload, replicas int, namespaceLabels map[string]string) error {
	if each.kind == "DaemonSet" {
		return w.objects.Add(ctx, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: each.namespace, Name: each.name, UID: types.UID(each.String())},
			Spec:       appsv1.DaemonSetSpec{Template: each.template},
		})
	}
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: each.namespace, Labels: lo.Assign(namespaceLabels, map[string]string{corev1.LabelMetadataName: each.namespace}),
	}}}
	for i := range replicas {
		// The leading number makes names unique across kinds, and makes the scheduler break ties in the order of the
		// files.
		name := fmt.Sprintf("%05d-%s-%d", len(w.pods), each.name, i)
		meta := metav1.ObjectMeta{
			Namespace: each.namespace, Name: name, UID: types.UID(name),
			Labels: each.template.Labels, Annotations: each.template.Annotations,
		}
		pod := pending(&corev1.Pod{ObjectMeta: meta, Spec: each.template.Spec})
		objects = append(objects, provideVolumes(pod, each.claims)...)
		w.addPod(pod, each.ref)
	}
	return w.objects.Add(ctx, objects...)
}

func (w *Workloads) addPod(pod *corev1.Pod, owner ref) {
	w.pods = append(w.pods, pod)
	w.owners[pod.UID] = owner.String()
}

// addOverlays adds the NodeOverlays among the objects to the cluster.
func (w *Workloads) addOverlays(ctx context.Context, objects []client.Object) error {
	overlays := lo.Filter(objects, func(object client.Object, _ int) bool { return isA[*corev1alpha1.NodeOverlay](object) })
	return w.objects.Add(ctx, overlays...)
}

// pending returns a copy of a pod as it would be while it waits for a node.
func pending(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.DeletionTimestamp = nil
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}
	return pod
}
