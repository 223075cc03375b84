package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	lop "github.com/samber/lo/parallel"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const (
	// plan bundles nothing, so its disk and address are billed too.
	plan     = "CLOUDNATIVE-2xCPU-4GB"
	ubuntu   = "storage: {template: " + simulator.UbuntuTemplate + "}"
	classRef = "nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: %q}"
	onePlan  = "{key: node.kubernetes.io/instance-type, operator: In, values: [" + plan + "]}"
)

// rig is a cluster with the real controller binary.
type rig struct{ *cluster.Bed }

func withRig[T any](ctx context.Context, options cluster.BedOptions, use func(rig) (T, error)) (result T, err error) {
	// A busy machine must not end a long run by costing the controller its lease.
	options.Env = lo.Assign(map[string]string{"DISABLE_LEADER_ELECTION": "true"}, options.Env)
	// Where no node fails, heartbeats would only take processor time from what is measured.
	options.NodeGracePeriod = cmp.Or(options.NodeGracePeriod, 20*time.Minute)
	bed, err := cluster.StartBed(ctx, options)
	if err != nil {
		return result, err
	}
	if result, err = use(rig{bed}); err == nil && !bed.Controller.Running() {
		err = errors.New("the controller exited")
	}
	if err != nil {
		bed.StopKeepingLogs()
		return result, fmt.Errorf("%w (the logs are in %s)", err, bed.Dir)
	}
	return result, bed.Stop()
}

// addClass applies a class, whose spec is in YAML's flow style, and waits until it is ready.
func (r rig) addClass(ctx context.Context, name, spec string) error {
	if err := r.Apply(ctx, fmt.Sprintf("{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: %q}, spec: {%s}}", name, spec)); err != nil {
		return err
	}
	return await(ctx, "class "+name+" to be ready", 2*time.Minute, func() (bool, error) {
		class := &v1alpha1.UpCloudNodeClass{}
		err := r.Client.Get(ctx, client.ObjectKey{Name: name}, class)
		return class.StatusConditions().Root().IsTrue(), err
	})
}

// addPool applies a pool for the class of the same name, and waits until it is ready.
func (r rig) addPool(ctx context.Context, name, requirements, disruption string) error {
	if err := r.Apply(ctx, fmt.Sprintf("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %q}, spec: {disruption: {%s}, template: {spec: {"+classRef+", requirements: [%s]}}}}",
		name, disruption, name, requirements)); err != nil {
		return err
	}
	return await(ctx, "pool "+name+" to be ready", 2*time.Minute, func() (bool, error) {
		pool := &karpv1.NodePool{}
		err := r.Client.Get(ctx, client.ObjectKey{Name: name}, pool)
		return pool.StatusConditions().Root().IsTrue(), err
	})
}

// replicaSet runs pods in one pool.
func replicaSet(name, pool, cpu string, replicas int) *appsv1.ReplicaSet {
	labels := map[string]string{"app": name}
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				NodeSelector: map[string]string{karpv1.NodePoolLabelKey: pool},
				Containers: []corev1.Container{{
					Name: "app", Image: "pause", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
				}},
			}},
		},
	}
}

// groupSet runs a group's pods in one pool.
func groupSet(name, pool string, group workloads.Group) *appsv1.ReplicaSet {
	set := replicaSet(name, pool, fmt.Sprintf("%dm", group.MilliCPU), group.Count)
	if group.MemoryMiB > 0 {
		set.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(group.MemoryMiB<<20, resource.BinarySI)
	}
	return set
}

// run creates a ReplicaSet and waits until all its pods are ready.
func (r rig) run(ctx context.Context, set *appsv1.ReplicaSet, patience time.Duration) error {
	if err := r.Client.Create(ctx, set); err != nil {
		return err
	}
	return await(ctx, "the pods of "+set.Name, patience, func() (bool, error) {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(set), set)
		return set.Status.ReadyReplicas == *set.Spec.Replicas, err
	})
}

// claim creates a NodeClaim that has no pool, and so stays until it is deleted.
func (r rig) claim(ctx context.Context, name, class string) error {
	return r.Client.Create(ctx, &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: karpv1.NodeClaimSpec{
		NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class},
		Requirements: []karpv1.NodeSelectorRequirementWithMinValues{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{plan}}},
	}})
}

// claimMany creates claims all at once.
func (r rig) claimMany(ctx context.Context, count int, class string) error {
	return errors.Join(lop.Times(count, func(i int) error { return r.claim(ctx, fmt.Sprintf("%s-%d", class, i), class) })...)
}

// awaitClaims waits until there are so many claims, all with the condition.
func (r rig) awaitClaims(ctx context.Context, count int, condition string, patience time.Duration) error {
	return await(ctx, fmt.Sprintf("%d claims that are %s", count, condition), patience, func() (bool, error) {
		claims := &karpv1.NodeClaimList{}
		err := r.Client.List(ctx, claims)
		if len(claims.Items) == count && lo.EveryBy(claims.Items, func(claim karpv1.NodeClaim) bool { return claim.StatusConditions().IsTrue(condition) }) {
			return true, err
		}
		// Listing is costly, and would slow what is being measured.
		return false, errors.Join(err, sleep(ctx, time.Second+time.Duration(len(claims.Items))*5*time.Millisecond))
	})
}

// calls returns the number of requests since the log was reset, and what they were.
func (r rig) calls() (int, string) {
	calls := r.Simulator.Calls()
	counts := lo.CountValuesBy(calls, func(call simulator.Call) string {
		return call.Method + " " + uuidInPath.ReplaceAllString(call.Path, "*")
	})
	return len(calls), strings.Join(lo.Map(slices.Sorted(maps.Keys(counts)), func(call string, _ int) string { return fmt.Sprintf("%d %s", counts[call], call) }), ", ")
}

var uuidInPath = regexp.MustCompile(`[0-9a-f-]{36}`)

// await polls until done. An error counts only if it lasts to the end.
func await(ctx context.Context, what string, patience time.Duration, done func() (bool, error)) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, true, func(context.Context) (ok bool, _ error) {
		ok, last = done()
		return ok && last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, last))
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// percentile uses the nearest rank.
func percentile(samples []time.Duration, p float64) time.Duration {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(p/100*float64(len(samples))))-1]
}
