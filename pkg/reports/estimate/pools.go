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
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const defaultName = "default"

// providePools puts ready NodePools and NodeClasses among the objects: those given, or else the cluster's, or else defaults.
func (e *estimator) providePools(ctx context.Context) error {
	storedClasses, err := memclient.All[v1alpha1.UpCloudNodeClass](ctx, e.objects)
	if err != nil {
		return err
	}
	// As with kubectl apply, the later of two objects with one name counts.
	classes := lo.KeyBy(append(storedClasses, e.Classes...), (*v1alpha1.UpCloudNodeClass).GetName)
	if err := e.choosePools(ctx, slices.Sorted(maps.Keys(classes))); err != nil {
		return err
	}
	pools, ready := &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}
	var classNames []string
	e.poolHours = map[string]timetable.Timetable{}
	for _, pool := range e.pools {
		e.poolHours[pool.Name] = e.takeTimetable("NodePool", pool)
		if err := pool.RuntimeValidate(ctx); err != nil {
			return fmt.Errorf("NodePool %q: %w", pool.Name, err)
		}
		if pool.Spec.Replicas != nil && e.cluster == nil {
			e.leaveOut("the fixed nodes of NodePool %s, which has spec.replicas", pool.Name)
		}
		pool.UID = types.UID("NodePool " + pool.Name)
		pool.Status = karpv1.NodePoolStatus{}
		dryrun.AssumeReady(pool)
		pools.Items = append(pools.Items, *pool)
		classNames = append(classNames, pool.Spec.Template.Spec.NodeClassRef.Name)
	}
	for _, name := range lo.Uniq(classNames) {
		class, err := e.readyClass(ctx, name, classes[name])
		if err != nil {
			return fmt.Errorf("%s %q: %w", v1alpha1.Kind, name, err)
		}
		ready.Items = append(ready.Items, *class)
	}
	return errors.Join(e.objects.Replace(pools), e.objects.Replace(ready))
}

// noteTimetables says what each NodePool's timetable saves.
func (e *estimator) noteTimetables(ours *buyer) {
	for _, pool := range e.pools {
		hours := e.poolHours[pool.Name]
		always := bill.Sum(lo.Filter(ours.bought, func(s packing.Server, _ int) bool { return s.Pool == pool.Name }), bill.CostOfServer)
		if hours.BilledHours() > 0 && always.Monthly > 0 {
			e.assume("NodePool %s is awake %s, so its month counts %.0f billed hours a week: %.2f %s in place of %.2f.", pool.Name,
				hours.Text, hours.BilledHours(), always.During(hours).Monthly, e.Providers.InstanceTypes.Currency(), always.Monthly)
		}
	}
}

// choosePools sets e.pools. classes names the NodeClasses that were given or are in the cluster.
func (e *estimator) choosePools(ctx context.Context, classes []string) error {
	stored, err := memclient.All[karpv1.NodePool](ctx, e.objects)
	if err != nil {
		return err
	}
	byName := lo.KeyBy(append(lo.Filter(stored, isOurs), e.Pools...), (*karpv1.NodePool).GetName)
	e.defaultPools = len(byName) == 0
	switch {
	case !e.defaultPools:
		e.pools = lo.Map(slices.Sorted(maps.Keys(byName)), func(name string, _ int) *karpv1.NodePool { return byName[name].DeepCopy() })
	case len(classes) == 1:
		e.pools = e.defaultNodePools(classes[0])
	case len(classes) == 0 || slices.Contains(classes, defaultName):
		e.pools = e.defaultNodePools(defaultName)
	default:
		return fmt.Errorf("there are %d NodeClasses and no NodePool; add the NodePools, or give one class", len(classes))
	}
	return nil
}

func isOurs(pool *karpv1.NodePool, _ int) bool {
	return v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef)
}

// defaultNodePools are the README's NodePool with no limits, and one for GPUs if any pod asks for them.
func (e *estimator) defaultNodePools(class string) []*karpv1.NodePool {
	pool := func(name string, families ...string) *karpv1.NodePool {
		pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
		// These are the CRD's defaults.
		pool.Spec.Disruption = karpv1.Disruption{
			ConsolidateAfter: karpv1.MustParseNillableDuration("0s"), Budgets: []karpv1.Budget{{Nodes: "10%"}},
			ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		}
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
	plans := "on-demand Premium and Cloud Native ones with at least 2 CPUs and 4 GB"
	if gpuPods := e.gpuPods(); len(gpuPods) > 0 {
		// Without a taint, other pods would fill a GPU node until it needed a dearer plan.
		gpus := pool("gpu", "gpu")
		key := string(v1alpha1.ResourceNVIDIAGPU)
		gpus.Spec.Template.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		for _, pod := range gpuPods {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
		pools = append(pools, gpus)
		plans += ", and GPU plans for pods that ask for a GPU"
	}
	e.assume("No NodePool was given, so the plans are %s.", plans)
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
		class = e.defaultClass(name)
	}
	if len(class.Spec.Zones) == 0 && class.Spec.UKS() == nil {
		class.Spec.Zones = e.zonesFor(name)
	}
	if given != nil && !e.ListPrices {
		class.ResourceVersion = ""
		class.Status.Conditions = nil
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
	known := upcloud.ZoneIDs(zones)
	if missing := lo.Without(class.WantedZones(""), known...); len(missing) > 0 {
		return nil, fmt.Errorf("UpCloud has no zone %q; choose from %s", missing[0], strings.Join(known, ", "))
	}
	class.UID = types.UID(v1alpha1.Kind + " " + name)
	return dryrun.Assume(class, ""), nil
}

// defaultClass returns a default NodeClass. It has a public address unless none of the cluster's current servers has
// one.
func (e *estimator) defaultClass(name string) *v1alpha1.UpCloudNodeClass {
	class := &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
	private := len(e.servers) > 0 && lo.EveryBy(lo.Values(e.servers), func(s server) bool { return s.PublicIPv4 == 0 })
	addresses := "one"
	if private {
		addresses = "no"
		class.Spec.Network.Interfaces = []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}, {Type: v1alpha1.InterfaceUtility}}
	}
	e.assume("NodeClass %s was not given, so its servers have their plan's disk or 50 GB, and %s public address.", name, addresses)
	return class
}

// zonesFor returns the zones of a class that names none.
func (e *estimator) zonesFor(class string) []string {
	today := slices.Sorted(slices.Values(lo.Uniq(lo.MapToSlice(e.servers, func(_ string, s server) string { return s.Zone }))))
	if zones := lo.CoalesceSliceOrEmpty(e.Zones, lo.Compact([]string{e.Options.ClusterZone}), today); len(zones) > 0 {
		return zones
	}
	zone := published.DefaultZone
	if len(e.gpuPods()) > 0 {
		zone = published.GPUZone
		e.zoneRemark = fmt.Sprintf("The fleet is in %s, as some pods ask for a GPU. --zone names another zone.", zone)
	}
	e.assume("NodeClass %s is in %s; --zone names another.", class, zone)
	return []string{zone}
}
