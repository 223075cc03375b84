package estimate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const defaultName = "default"

// providePools puts ready NodePools and NodeClasses in the snapshot: those given, or else the cluster's, or else defaults.
func (e *estimator) providePools(ctx context.Context) error {
	storedPools, storedClasses := &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	if err := errors.Join(e.snapshot.List(ctx, storedPools), e.snapshot.List(ctx, storedClasses)); err != nil {
		return err
	}
	classes := lo.KeyBy(append(lo.ToSlicePtr(storedClasses.Items), e.Classes...), (*v1alpha1.UpCloudNodeClass).GetName)
	if foreign, found := lo.Find(e.Pools, func(pool *karpv1.NodePool) bool { return !isOurs(pool, 0) }); found {
		return fmt.Errorf("NodePool %q: spec.template.spec.nodeClassRef must have the group %s and the kind %s", foreign.Name, v1alpha1.Group, v1alpha1.Kind)
	}
	// As with kubectl apply, the later of two pools with one name counts.
	byName := lo.KeyBy(append(lo.Filter(lo.ToSlicePtr(storedPools.Items), isOurs), e.Pools...), (*karpv1.NodePool).GetName)
	e.pools = lo.Map(slices.Sorted(maps.Keys(byName)), func(name string, _ int) *karpv1.NodePool { return byName[name].DeepCopy() })
	if e.defaultPools = len(e.pools) == 0; e.defaultPools {
		if len(classes) > 1 && classes[defaultName] == nil {
			return fmt.Errorf("there are %d NodeClasses and no NodePool; add the NodePools, or give one class", len(classes))
		}
		e.pools = e.sensiblePools(lo.Ternary(len(classes) == 1, lo.FirstOrEmpty(lo.Keys(classes)), defaultName))
	}
	pools, ready := &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, pool := range e.pools {
		if err := pool.RuntimeValidate(ctx); err != nil {
			return fmt.Errorf("NodePool %q: %w", pool.Name, err)
		}
		if pool.Spec.Replicas != nil && e.cluster == nil {
			e.assume("NodePool %s has spec.replicas, and its fixed nodes are not counted.", pool.Name)
		}
		pool.UID, pool.Status = types.UID("NodePool "+pool.Name), karpv1.NodePoolStatus{}
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
		pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
		pools.Items = append(pools.Items, *pool)
	}
	for _, name := range lo.Uniq(lo.Map(e.pools, func(pool *karpv1.NodePool, _ int) string { return pool.Spec.Template.Spec.NodeClassRef.Name })) {
		class, err := e.readyClass(ctx, name, classes[name])
		if err != nil {
			return fmt.Errorf("%s %q: %w", v1alpha1.Kind, name, err)
		}
		ready.Items = append(ready.Items, *class)
	}
	return errors.Join(e.snapshot.Replace(pools), e.snapshot.Replace(ready))
}

func isOurs(pool *karpv1.NodePool, _ int) bool {
	return v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
}

// sensiblePools are the README's NodePool with no limits, and one for GPUs if any pod asks for them.
func (e *estimator) sensiblePools(class string) []*karpv1.NodePool {
	pool := func(name string, families ...string) *karpv1.NodePool {
		pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class}
		pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
			{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{karpv1.CapacityTypeOnDemand}},
			{Key: v1alpha1.LabelInstanceFamily, Operator: corev1.NodeSelectorOpIn, Values: families},
			{Key: v1alpha1.LabelInstanceCPU, Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
			{Key: v1alpha1.LabelInstanceMemory, Operator: corev1.NodeSelectorOpGt, Values: []string{"4095"}},
		}
		return pool
	}
	pools := []*karpv1.NodePool{pool(defaultName, "premium", "cloudnative")}
	if gpuPods := e.gpuPods(); len(gpuPods) > 0 {
		// Without a taint, other pods would fill a GPU node until it needed a dearer plan.
		gpus, key := pool("gpu", "gpu"), string(v1alpha1.ResourceNVIDIAGPU)
		gpus.Spec.Template.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		for _, pod := range gpuPods {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
		pools = append(pools, gpus)
	}
	e.assume("No NodePool was given, so the plans are on-demand Premium and Cloud Native ones with at least 2 CPUs and 4 GB%s.",
		lo.Ternary(len(pools) > 1, ", and GPU plans for pods that ask for a GPU", ""))
	return pools
}

func (e *estimator) gpuPods() []*corev1.Pod {
	return lo.Filter(e.pods, func(pod *corev1.Pod, _ int) bool {
		return !new(resources.RequestsForPods(pod)[v1alpha1.ResourceNVIDIAGPU]).IsZero()
	})
}

// readyClass returns a Ready class, resolved against the account where possible. If given is nil, it uses a default
// class.
func (e *estimator) readyClass(ctx context.Context, name string, given *v1alpha1.UpCloudNodeClass) (*v1alpha1.UpCloudNodeClass, error) {
	class := given.DeepCopy()
	if given == nil {
		class = e.sensibleClass(name)
	}
	if len(class.Spec.Zones) == 0 && class.Spec.UKS() == nil {
		class.Spec.Zones = e.zonesFor(name)
	}
	if given != nil && !e.ListPrices {
		class.ResourceVersion, class.Status.Conditions = "", nil
		// The error is ignored: the join settings do not affect the price, and cannot be checked before the controller
		// is installed.
		_ = e.Providers.NodeClasses.Resolve(ctx, class)
		if template := class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionStorageTemplateReady); template.IsFalse() {
			e.assume("NodeClass %s is priced with a public template, as its own was not found: %s.", name, template.Message)
		}
	}
	if len(class.WantedZones("")) == 0 {
		class.Spec.Zones = e.zonesFor(name)
	}
	zones, err := e.Providers.Networks.Zones(ctx, lookupAge)
	if err != nil {
		return nil, err
	}
	known := lo.Map(zones, func(zone upcloud.Zone, _ int) string { return zone.ID })
	if missing := lo.Without(class.WantedZones(""), known...); len(missing) > 0 {
		return nil, fmt.Errorf("UpCloud has no zone %q; choose from %s", missing[0], strings.Join(slices.Sorted(slices.Values(known)), ", "))
	}
	class.UID = types.UID(v1alpha1.Kind + " " + name)
	return dryrun.Assume(class, ""), nil
}

// sensibleClass returns a default NodeClass. It has a public address unless none of the cluster's current servers has
// one.
func (e *estimator) sensibleClass(name string) *v1alpha1.UpCloudNodeClass {
	class := &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
	private := len(e.servers) > 0 && lo.EveryBy(lo.Values(e.servers), func(s server) bool { return s.PublicIPv4 == 0 })
	if private {
		class.Spec.Network.Interfaces = []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}, {Type: v1alpha1.InterfaceUtility}}
	}
	e.assume("NodeClass %s was not given, so its servers have their plan's disk or 50 GB, and %s public address.", name, lo.Ternary(private, "no", "one"))
	return class
}

// zonesFor returns the zones of a class that names none.
func (e *estimator) zonesFor(class string) []string {
	today := slices.Sorted(slices.Values(lo.Uniq(lo.MapToSlice(e.servers, func(_ string, s server) string { return s.Zone }))))
	if zones := lo.CoalesceSliceOrEmpty(e.Zones, lo.Compact([]string{e.Options.ClusterZone}), today); len(zones) > 0 {
		return zones
	}
	zone := lo.Ternary(len(e.gpuPods()) > 0, published.GPUZone, published.DefaultZone)
	e.assume("NodeClass %s is in %s; --zone names another.", class, zone)
	return []string{zone}
}
