package workloads

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HighPriorityClass is the PriorityClass that a Service with HighPriority names. The caller creates it.
const HighPriorityClass = "high"

const volumeName = "data"

// Object returns a DaemonSet for a NodePool, in the namespace of the pool's name.
func (d DaemonSetPod) Object(pool, name string) *appsv1.DaemonSet {
	template := podTemplate(pool, name, d.MilliCPU, d.MemoryMiB)
	if d.Critical {
		template.Spec.PriorityClassName = "system-node-critical"
	}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pool, Name: name},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(name), Template: template},
	}
}

// Object returns a Deployment for a NodePool, in the namespace of the pool's name. With volumes it is a StatefulSet, whose Claims the
// caller creates first.
func (s Service) Object(pool string) client.Object {
	template := podTemplate(pool, s.Name, s.MilliCPU, s.MemoryMiB)
	s.Rule.addTo(&template.Spec)
	if s.HostPort != 0 {
		template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: s.HostPort, HostPort: s.HostPort}}
	}
	if s.HighPriority {
		template.Spec.PriorityClassName = HighPriorityClass
	}
	meta, replicas := metav1.ObjectMeta{Namespace: pool, Name: s.Name}, new(int32(s.Count))
	if len(s.VolumeZones) == 0 {
		spec := appsv1.DeploymentSpec{Replicas: replicas, Selector: selector(s.Name), Template: template}
		return &appsv1.Deployment{ObjectMeta: meta, Spec: spec}
	}
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Replicas: replicas, Selector: selector(s.Name), Template: template, PodManagementPolicy: appsv1.ParallelPodManagement,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: volumeName},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: size},
			},
		}},
	}}
}

// Claims returns the zone of each PersistentVolumeClaim that the pods mount, by its name.
func (s Service) Claims() map[string]string {
	if len(s.VolumeZones) == 0 {
		return nil
	}
	zones := map[string]string{}
	for i := range s.Count {
		zones[fmt.Sprintf("%s-%s-%d", volumeName, s.Name, i)] = s.VolumeZones[i%len(s.VolumeZones)]
	}
	return zones
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func podTemplate(pool, app string, milliCPU, memoryMiB int64) corev1.PodTemplateSpec {
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memoryMiB<<20, resource.BinarySI),
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{"karpenter.sh/nodepool": pool},
			Containers:   []corev1.Container{{Name: "app", Image: "pause", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

func (r Rule) addTo(spec *corev1.PodSpec) {
	term := corev1.PodAffinityTerm{TopologyKey: r.TopologyKey, LabelSelector: selector(r.Target)}
	var terms corev1.PodAffinity
	whenUnsatisfiable := corev1.ScheduleAnyway
	if r.Required {
		terms.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{term}
		whenUnsatisfiable = corev1.DoNotSchedule
	} else {
		terms.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}
	}
	switch r.Kind {
	case Affinity:
		spec.Affinity = &corev1.Affinity{PodAffinity: &terms}
	case AntiAffinity:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: new(corev1.PodAntiAffinity(terms))}
	case Spread:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: r.TopologyKey, LabelSelector: term.LabelSelector, MaxSkew: r.MaxSkew, WhenUnsatisfiable: whenUnsatisfiable,
		}}
	}
}
