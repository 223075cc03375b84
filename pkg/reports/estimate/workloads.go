package estimate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corev1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// MaxPods is above what the largest UKS plan can run, which is 120 nodes of 110 pods.
const MaxPods = 20_000

// Workloads are pods that need nodes, and the cluster that they would find.
type Workloads struct {
	objects *memclient.Client
	pods    []*corev1.Pod
	owners  map[types.UID]workload.Ref
	// passing are the pods that run only now and then: those of Jobs, CronJobs and hooks.
	passing sets.Set[types.UID]
	scales  map[workload.Ref]scale
	// cluster is nil for workloads from files.
	cluster *cluster
	// leftOut names what could make pods, and is not priced.
	assumptions, leftOut []string
}

func newWorkloads(objects *memclient.Client) *Workloads {
	return &Workloads{objects: objects, owners: map[types.UID]workload.Ref{}, passing: sets.New[types.UID]()}
}

// source is what the pods of one object have in common.
type source struct {
	workload.Ref
	template corev1.PodTemplateSpec
	// like, if it is in the files, has the containers to use, and for a Rollout the whole template. takesOver is true if that
	// one then has no pods of its own.
	like      workload.Ref
	takesOver bool
	// replicas is nil if the object does not say.
	replicas *int32
	// field is the path of the field that sets the number of pods, for error messages.
	field  string
	claims []corev1.PersistentVolumeClaim
	// daemon marks a DaemonSet's pod.
	daemon, passing bool
}

// sourceOf returns false for an object that makes no pods, or that is not one of Kubernetes' own.
func sourceOf(object client.Object) (source, bool) {
	var w source
	switch o := object.(type) {
	case *appsv1.Deployment:
		w.Kind, w.template, w.replicas = "Deployment", o.Spec.Template, o.Spec.Replicas
	case *appsv1.ReplicaSet:
		w.Kind, w.template, w.replicas = "ReplicaSet", o.Spec.Template, o.Spec.Replicas
	case *corev1.ReplicationController:
		w.Kind, w.template, w.replicas = "ReplicationController", lo.FromPtr(o.Spec.Template), o.Spec.Replicas
	case *appsv1.StatefulSet:
		w.Kind, w.template, w.replicas, w.claims = "StatefulSet", o.Spec.Template, o.Spec.Replicas, o.Spec.VolumeClaimTemplates
	case *appsv1.DaemonSet:
		w.Kind, w.template, w.replicas = "DaemonSet", o.Spec.Template, new(int32(0))
	case *batchv1.Job:
		w.Kind, w.template, w.replicas, w.field, w.passing = "Job", o.Spec.Template, runningAtOnce(o), "spec.parallelism", true
	case *batchv1.CronJob:
		job := &batchv1.Job{Spec: o.Spec.JobTemplate.Spec}
		job.Spec.Suspend = o.Spec.Suspend
		w, _ = sourceOf(job)
		w.Kind, w.field = "CronJob", "spec.jobTemplate.spec.parallelism"
	case *corev1.Pod:
		w.Kind, w.template = "Pod", corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
		w.daemon, w.passing = podutils.IsOwnedByDaemonSet(o), isPassing(o)
		if !podutils.IsReschedulable(o) {
			w.replicas = new(int32(0))
		}
	default:
		return w, false
	}
	w.Namespace = namespaceOf(object)
	w.Name = cmp.Or(object.GetName(), object.GetGenerateName())
	w.field = cmp.Or(w.field, "spec.replicas")
	return w, true
}

// isPassing reports whether a pod is a Job's, or is a test or hook of Helm or Argo CD.
func isPassing(pod *corev1.Pod) bool {
	return workload.Of(pod).Kind == "Job" || lo.HasKey(pod.Annotations, "helm.sh/hook") ||
		lo.HasKey(pod.Annotations, "argocd.argoproj.io/hook")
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
		_, makesPods := sourceOf(object)
		return makesPods || operators[kindOf(object)] != nil
	})
}

// FromFiles returns the pods that the objects would make in an empty cluster. It takes only the scheme from kube.
func FromFiles(ctx context.Context, kube client.Client, objects []client.Object) (*Workloads, error) {
	w := newWorkloads(memclient.Empty(kube))
	w.scales = scalesOf(objects)
	ranges, namespaces, runtimes := limitRanges(objects), byName[*corev1.Namespace](objects), byName[*nodev1.RuntimeClass](objects)
	sources, err := distinct(objects)
	if err != nil {
		return nil, err
	}
	for _, each := range sources {
		replicas := int(lo.FromPtrOr(each.replicas, 1))
		if each.daemon {
			w.leaveOut("the pods of DaemonSets that are not in the files; add the DaemonSets")
		}
		// A HorizontalPodAutoscaler does not scale up a workload that has zero replicas.
		if s, scaled := w.scales[each.Ref]; replicas > 0 {
			replicas = max(replicas, s.least)
		} else if scaled {
			w.leaveOut("%s, which has an autoscaler and no replicas", each.Ref)
		}
		switch {
		case replicas < 0:
			return nil, fmt.Errorf("%s: %s is %d, and must not be negative", each.Ref, each.field, replicas)
		case len(w.pods)+replicas > MaxPods:
			return nil, fmt.Errorf("%s: %s takes the workloads over the limit of %d pods; estimate a part at a time",
				each.Ref, each.field, MaxPods)
		}
		each.template = *each.template.DeepCopy()
		each.template.Labels = lo.Assign(each.controllerLabels(), each.template.Labels)
		applyRuntimeClass(&each.template.Spec, runtimes[lo.FromPtr(each.template.Spec.RuntimeClassName)])
		if err := admit(&each.template.Spec, ranges[each.Namespace]); err != nil {
			return nil, fmt.Errorf("%s: %w", each.Ref, err)
		}
		applyLabelKeys(&each.template)
		if err := w.add(ctx, &each, replicas, lo.FromPtr(namespaces[each.Namespace]).Labels); err != nil {
			return nil, err
		}
	}
	if len(w.scales) > 0 {
		w.assume("In the first total, a workload with an autoscaler runs its replicas or the autoscaler's minimum, whichever is more.")
	}
	unknown := lo.GroupBy(lo.Filter(objects, func(object client.Object, _ int) bool { return mayMakePods(object) }), kindOf)
	for _, kind := range slices.Sorted(maps.Keys(unknown)) {
		names := lo.Map(unknown[kind], func(object client.Object, _ int) string { return object.GetName() })
		w.leaveOut("any pods that %s makes (%s)", kind, pretty.Slice(names, 3))
	}
	return w, errors.Join(w.addOverlays(ctx, objects), w.addBuffers(ctx, objects))
}

// Samples returns one pod of each workload, by the workload's name.
func (w *Workloads) Samples() map[string]*corev1.Pod {
	return lo.KeyBy(w.pods, func(pod *corev1.Pod) string { return w.owners[pod.UID].String() })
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
func (w *source) controllerLabels() map[string]string {
	revision := v1alpha1.Digest(w.String())
	switch w.Kind {
	case "Deployment":
		return map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: revision}
	case "StatefulSet":
		return map[string]string{appsv1.ControllerRevisionHashLabelKey: revision}
	case "Job":
		return map[string]string{batchv1.JobNameLabel: w.Name, "job-name": w.Name}
	}
	return nil
}

// distinct returns each workload once. Of two with one name the later counts, as with kubectl apply. What `kubectl get
// all` saves has a Deployment's pods three times, so an object is left out if its controller is there too.
func distinct(objects []client.Object) ([]source, error) {
	var order []workload.Ref
	all, controllers := map[workload.Ref][]source{}, map[workload.Ref]workload.Ref{}
	for i, object := range objects {
		var sources []source
		if own, makesPods := sourceOf(object); makesPods {
			if object.GetName() == "" {
				own.Name += strconv.Itoa(i)
			}
			sources = []source{own}
		} else if foreign, is := object.(*unstructured.Unstructured); is {
			var err error
			if sources, err = operated(foreign); err != nil {
				return nil, err
			}
		}
		if len(sources) == 0 {
			continue
		}
		ref := sources[0].Ref
		order, all[ref] = append(order, ref), sources
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			controllers[ref] = workload.Ref{Kind: owner.Kind, Namespace: ref.Namespace, Name: owner.Name}
		}
	}
	for _, sources := range all {
		if model := all[sources[0].like]; len(model) > 0 && sources[0].takesOver {
			model[0].replicas = new(int32(0))
		}
	}
	return lo.FlatMap(lo.Uniq(order), func(ref workload.Ref, _ int) []source {
		first := all[ref][0]
		if owner := controllers[ref]; lo.HasKey(all, owner) || lo.HasKey(all, owner.Above(first.template.Labels)) {
			return nil
		}
		if model := all[first.like]; len(model) > 0 {
			first.template.Spec.Containers = model[0].template.Spec.Containers
			if first.Kind == "Rollout" {
				first.template = model[0].template
			}
			return []source{first}
		}
		return all[ref]
	}), nil
}

func (w *Workloads) add(ctx context.Context, each *source, replicas int, namespaceLabels map[string]string) error {
	if each.Kind == "DaemonSet" {
		return w.objects.Add(ctx, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: each.Namespace, Name: each.Name, UID: types.UID(each.String())},
			Spec:       appsv1.DaemonSetSpec{Template: each.template},
		})
	}
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: each.Namespace, Labels: lo.Assign(namespaceLabels, map[string]string{corev1.LabelMetadataName: each.Namespace}),
	}}}
	for i := range replicas {
		// The leading number makes names unique across kinds, and makes the scheduler break ties in the order of the
		// files.
		name := fmt.Sprintf("%05d-%s-%d", len(w.pods), each.Name, i)
		meta := metav1.ObjectMeta{
			Namespace: each.Namespace, Name: name, UID: types.UID(name),
			Labels: each.template.Labels, Annotations: each.template.Annotations,
		}
		pod := pending(&corev1.Pod{ObjectMeta: meta, Spec: each.template.Spec})
		objects = append(objects, provideVolumes(pod, each.claims)...)
		w.addPod(pod, each.Ref, each.passing)
	}
	return w.objects.Add(ctx, objects...)
}

func (w *Workloads) addPod(pod *corev1.Pod, owner workload.Ref, passing bool) {
	w.pods = append(w.pods, pod)
	w.owners[pod.UID] = owner
	if passing {
		w.passing.Insert(pod.UID)
	}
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
