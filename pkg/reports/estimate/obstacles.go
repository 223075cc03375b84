package estimate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/workload"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// ObstacleKind classifies an obstacle, for scripts that read the JSON output.
type ObstacleKind string

const (
	NoRequests   ObstacleKind = "NoRequests"
	NodeSelector ObstacleKind = "NodeSelector"
	LocalVolume  ObstacleKind = "LocalVolume"
	Budget       ObstacleKind = "DisruptionBudget"
	DoNotDisrupt ObstacleKind = "DoNotDisrupt"
	SafeToEvict  ObstacleKind = "SafeToEvict"
	NoController ObstacleKind = "NoController"
	Unplaced     ObstacleKind = "Unplaced"
	Quota        ObstacleKind = "Quota"
)

// annotationSafeToEvict protects a pod from Cluster Autoscaler when it is "false".
const annotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// The obstacles whose text is always the same.
var (
	missingLabel = Obstacle{
		Kind: NodeSelector, Message: "pods select a node label that no NodePool gives",
		Fix: "put the label in a NodePool's spec.template.metadata.labels, as `import` does, or drop the selector",
	}
	noRequests = Obstacle{
		Kind: NoRequests, Message: "pods request no CPU or no memory, so none is bought for them and the estimate is too low",
		Fix: "set resources.requests to what they use",
	}
	localVolume = Obstacle{
		Kind: LocalVolume, Message: "pods use a volume on the node's own disk, which is lost with the node",
		Fix: "move the data to UpCloud's block storage, or keep these pods on fixed nodes",
	}
	blockingBudget = Obstacle{
		Kind: Budget, Message: "PodDisruptionBudgets allow no eviction, so their pods' nodes cannot be drained",
		Fix: "add a replica, allow one pod to be unavailable or, for a Deployment, set settings.startBeforeEvict; " +
			"and give each pod one budget at most",
	}
	doNotDisrupt = Obstacle{
		Kind: DoNotDisrupt, Message: "pods have karpenter.sh/do-not-disrupt, so their nodes are never consolidated",
		Fix: "remove the annotation where it is not needed",
	}
	safeToEvict = Obstacle{
		Kind: SafeToEvict, Message: "pods rely on " + annotationSafeToEvict + ", which Karpenter ignores, so they would be evicted",
		Fix: `give them the annotation karpenter.sh/do-not-disrupt: "true"`,
	}
	noController = Obstacle{
		Kind: NoController, Message: "pods have no controller, so they do not come back after an eviction",
		Fix: "run them from a Deployment, a StatefulSet or a Job",
	}
)

// obstacles gathers the subjects that share a message.
type obstacles []Obstacle

func (o *obstacles) add(obstacle Obstacle, subject string) {
	at := slices.IndexFunc(*o, func(other Obstacle) bool { return other.Message == obstacle.Message })
	if at < 0 {
		at = len(*o)
		*o = append(*o, obstacle)
	}
	(*o)[at].Subjects = append((*o)[at].Subjects, subject)
}

// sorted returns the obstacles with their subjects in order, each once.
func (o *obstacles) sorted() []Obstacle {
	return lo.Map(*o, func(obstacle Obstacle, _ int) Obstacle {
		obstacle.Subjects = sets.List(sets.New(obstacle.Subjects...))
		return obstacle
	})
}

// selectorObstacles reports pods that select a node label that no NodePool gives. If the NodePools are defaults, which
// cannot know the user's labels, it also drops those selectors so that the pods are still priced.
func (e *estimator) selectorObstacles(ctx context.Context) error {
	daemonSets, err := memclient.All[appsv1.DaemonSet](ctx, e.objects)
	if err != nil {
		return err
	}
	offered := labelsOf(e.pools)
	report := func(owner string, spec *corev1.PodSpec) bool {
		missing := offered.missing(spec)
		if len(missing) > 0 {
			e.obstacles.add(missingLabel, fmt.Sprintf("%s (%s)", owner, strings.Join(missing, ", ")))
		}
		return len(missing) > 0
	}
	for _, pod := range e.pods {
		reported := report(e.owners[pod.UID].String(), &pod.Spec)
		if reported && e.defaultPools {
			offered.dropMissing(&pod.Spec)
			e.assume("Pods that select a label of today's nodes are priced as if any new node had it.")
		}
	}
	for _, set := range daemonSets {
		// Skip a DaemonSet with no pod on a replaced node, such as one for the control plane, since new nodes do not
		// need it.
		if e.cluster == nil || e.cluster.leaving[set.UID] {
			report(workload.Ref{Kind: "DaemonSet", Namespace: set.Namespace, Name: set.Name}.String(), &set.Spec.Template.Spec)
		}
	}
	return nil
}

func (e *estimator) podObstacles(ctx context.Context) error {
	for _, pod := range e.pods {
		if requests := resources.RequestsForPods(pod); requests.Cpu().IsZero() || requests.Memory().IsZero() {
			e.obstacles.add(noRequests, e.owners[pod.UID].String())
		}
		for _, volume := range pod.Spec.Volumes {
			local, err := packing.OnLocalDisk(ctx, e.objects, pod, volume)
			if err != nil {
				return err
			}
			if local {
				e.obstacles.add(localVolume, fmt.Sprintf("%s (%s)", e.owners[pod.UID], volume.Name))
			}
		}
	}
	return nil
}

// evictionObstacles reports the pods that would block a drain, by Karpenter core's own checks, or would not come back
// after one.
func (e *estimator) evictionObstacles(ctx context.Context) error {
	starter := e.Starter(e.cluster.before)
	startsFirst := sets.New[string]()
	limits, err := pdb.NewLimits(ctx, starter.Planning(e.objects))
	if err != nil {
		return fmt.Errorf("reading PodDisruptionBudgets: %w", err)
	}
	for _, moving := range e.pods {
		pod := e.cluster.running[moving.UID]
		if pod == nil || pod.Spec.NodeName == "" {
			continue
		}
		if starter.Applies(ctx, pod) {
			startsFirst.Insert(e.owners[pod.UID].String())
		}
		budgets, _ := limits.CanEvictPods([]*corev1.Pod{pod}, e.Clock, dryrun.NoEvents{})
		for _, budget := range budgets {
			e.obstacles.add(blockingBudget, "PodDisruptionBudget "+budget.String())
		}
		if !podutils.IsDisruptable(pod, e.Clock, dryrun.NoEvents{}) {
			e.obstacles.add(doNotDisrupt, e.owners[pod.UID].String())
		} else if pod.Annotations[annotationSafeToEvict] == "false" {
			e.obstacles.add(safeToEvict, e.owners[pod.UID].String())
		}
		if metav1.GetControllerOfNoCopy(pod) == nil {
			e.obstacles.add(noController, e.owners[pod.UID].String())
		}
	}
	if len(startsFirst) > 0 {
		e.assume("With startBeforeEvict, Deployments with all pods on one node (%d) get a new pod before a drain stops the old.",
			len(startsFirst))
	}
	return nil
}

const (
	// explainedWorkloads limits how many workloads get an explanation, as each one runs the scheduler several times.
	explainedWorkloads = 20
	unplacedMessage    = "pods get no node, and are not in the estimate"
)

// unplacedObstacles gives one reason for each workload that has pods with no node.
func (e *estimator) unplacedObstacles(ctx context.Context, b *buyer) error {
	left := lo.Filter(e.pods, func(pod *corev1.Pod, _ int) bool { return lo.HasKey(b.unplaced, pod.UID) })
	for i, pods := range lo.PartitionBy(left, func(pod *corev1.Pod) string { return e.owners[pod.UID].String() }) {
		obstacle := Obstacle{Kind: Unplaced, Message: "more " + unplacedMessage, Fix: "put the others right, and estimate again"}
		if i < explainedWorkloads {
			var err error
			if obstacle.Message, obstacle.Fix, err = e.explain(ctx, b, pods[0]); err != nil {
				return err
			}
		}
		e.obstacles.add(obstacle, fmt.Sprintf("%s (%d)", e.owners[pods[0].UID], len(pods)))
	}
	return nil
}

// explain says why a pod got no node. It gives each NodePool's reason if all of them rule the pod out, and otherwise
// the scheduler's error.
func (e *estimator) explain(ctx context.Context, b *buyer, pod *corev1.Pod) (message, fix string, err error) {
	cause, fix := fmt.Sprint(b.unplaced[pod.UID]), "change the pods or a NodePool"
	if b.Validate(ctx, pod) == nil {
		config := why.Config{World: b.World}
		if !e.ListPrices {
			config.Client = e.Providers.Client
		}
		answers, err := config.Pools(ctx, pod.DeepCopy())
		if err != nil {
			return "", "", err
		}
		if lo.EveryBy(answers, func(answer why.PoolAnswer) bool { return answer.Verdict == why.No }) {
			answers, others := why.Relevant(answers)
			cause = strings.Join(lo.Map(answers, func(answer why.PoolAnswer, _ int) string {
				return "NodePool " + answer.NodePool + ": " + answer.Message
			}), ". ")
			if len(others) > 0 {
				cause += fmt.Sprintf(". Other NodePools (%d) are not meant for them", len(others))
			}
			fixes := lo.Map(answers, func(answer why.PoolAnswer, _ int) string { return answer.Fix })
			fix = strings.Join(lo.Uniq(lo.Compact(fixes)), "; or ")
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		fix = "add the price of their nodes yourself, or estimate them with an extended resource such as nvidia.com/gpu"
	}
	return unplacedMessage + ". " + sizelimit.Message(cause), sizelimit.Message(fix), nil
}
