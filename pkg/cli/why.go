package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

var (
	podKind   = corev1.SchemeGroupVersion.WithKind("Pod")
	nodeKind  = corev1.SchemeGroupVersion.WithKind("Node")
	claimKind = schema.FromAPIVersionAndKind("karpenter.sh/v1", "NodeClaim")

	deploymentKind  = appsv1.SchemeGroupVersion.WithKind("Deployment")
	statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	jobKind         = batchv1.SchemeGroupVersion.WithKind("Job")
	// whyKinds has the names that kubectl takes, and the one that it prints.
	whyKinds = map[string]schema.GroupVersionKind{
		"pod": podKind, "pods": podKind, "po": podKind, "node": nodeKind, "nodes": nodeKind, "no": nodeKind,
		"nodeclaim": claimKind, "nodeclaims": claimKind, "nodeclaim.karpenter.sh": claimKind, "nodeclaims.karpenter.sh": claimKind,
		"nodepool": poolKind, "nodepools": poolKind, "nodepool.karpenter.sh": poolKind, "nodepools.karpenter.sh": poolKind,
		"deployment": deploymentKind, "deployments": deploymentKind, "deploy": deploymentKind, "deployment.apps": deploymentKind,
		"statefulset": statefulSetKind, "statefulsets": statefulSetKind, "sts": statefulSetKind, "statefulset.apps": statefulSetKind,
		"job": jobKind, "jobs": jobKind, "job.batch": jobKind,
	}
)

const whyForms = "KIND/NAME, where KIND is pod, deployment, statefulset, job, node, nodeclaim or nodepool"

func whyCommand() command {
	return command{
		name: "why", arguments: "KIND NAME", summary: "Say why pods wait, why a NodePool does not grow, or why a node came, stays or went.",
		formats: []string{formatText, formatJSON}, readsSettings: true,
		details: "Name one object as kubectl does: " + whyForms + ".\n" +
			"For a pod, each NodePool gets the one thing that rules it out, and the fix.\n" +
			"For a server that never joined, give its hostname or its NodeClaim's name. Without\n" +
			"credentials, quota, stock and a server's state are left out. The exit code is 0 whenever there is an answer.",
		complete: completeWhy,
		define: func(flags *pflag.FlagSet) runner {
			flags.StringP("namespace", "n", "", "Namespace of the pod or workload. The default is that of the kubeconfig's context.")
			return runWhy
		},
	}
}

func completeWhy(ctx context.Context, in *invocation, typed string) []string {
	word, _, slashed := strings.Cut(lo.FirstOr(in.args, typed), "/")
	kind, known := whyKinds[strings.ToLower(word)]
	switch {
	case len(in.args) == 0 && !slashed:
		return []string{"pod/", "deployment/", "statefulset/", "job/", "node/", "nodeclaim/", "nodepool/"}
	case !known || (len(in.args) > 0 && slashed):
		return nil
	}
	names := storedNames(kind)(ctx, in, typed)
	if !slashed {
		return names
	}
	return lo.Map(names, func(name string, _ int) string { return word + "/" + name })
}

// whySubject reads KIND/NAME or KIND NAME.
func whySubject(args []string) (schema.GroupVersionKind, string, error) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind, known := whyKinds[strings.ToLower(word)]
	switch {
	case len(args) > 1 && strings.Contains(args[0], "/"):
		return kind, "", usagef("unexpected argument %q: ask about one object at a time", args[1])
	case name == "":
		return kind, "", usagef("name what to ask about: %s", whyForms)
	case !known:
		return kind, "", usagef("%q is not a kind that can be asked about: give %s", word, whyForms)
	case len(validation.IsDNS1123Subdomain(name)) == 0:
		return kind, name, nil
	case kind != nodeKind && kind.Group != poolKind.Group:
		return kind, "", usagef("%q cannot be the name of a %s; give its namespace with -n", name, kind.Kind)
	default:
		return kind, "", usagef("%q cannot be the name of a %s", name, kind.Kind)
	}
}

func runWhy(ctx context.Context, in *invocation) error {
	kind, name, err := whySubject(in.args)
	if err != nil {
		return err
	}
	if namespace := in.flagValue("namespace"); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return usagef("--namespace is %q, which cannot be the name of a namespace", namespace)
	}
	kube, _, err := in.connect(ctx)
	if err != nil {
		return fmt.Errorf("this needs the cluster, but %w", err)
	}
	switch kind {
	case podKind:
		return whyPod(ctx, in, kube.Client, name)
	case deploymentKind:
		return whyWorkload(ctx, in, kube.Client, kind, name, &appsv1.Deployment{})
	case statefulSetKind:
		return whyWorkload(ctx, in, kube.Client, kind, name, &appsv1.StatefulSet{})
	case jobKind:
		return whyWorkload(ctx, in, kube.Client, kind, name, &batchv1.Job{})
	case poolKind:
		return answer(ctx, in, (*page).nodePoolAnswer, func(ctx context.Context, config why.Config) (*why.NodePoolAnswer, error) {
			return config.NodePool(ctx, name)
		})
	default:
		return answer(ctx, in, (*page).nodeAnswer, func(ctx context.Context, config why.Config) (*why.NodeAnswer, error) {
			return config.Node(ctx, name)
		})
	}
}

// answer asks a question of a copy of the cluster, and prints the result.
func answer[T any](ctx context.Context, in *invocation, layout func(*page, T), ask func(context.Context, why.Config) (T, error)) error {
	ctx, config, err := openWhy(ctx, in)
	if err != nil {
		return err
	}
	result, err := ask(ctx, config)
	if err != nil {
		return err
	}
	return writeResult(in, result, layout)
}

func whyWorkload(
	ctx context.Context, in *invocation, kube client.Reader, kind schema.GroupVersionKind, name string, object client.Object,
) error {
	if err := find(ctx, in, kube, kind, name, object); err != nil {
		return err
	}
	refusals := &corev1.EventList{}
	// Without the events, the answer says where to look for them.
	_ = kube.List(ctx, refusals, client.InNamespace(object.GetNamespace()), client.MatchingFields{"reason": "FailedCreate"})
	return answer(ctx, in, (*page).workloadAnswer, func(ctx context.Context, config why.Config) (*why.WorkloadAnswer, error) {
		return config.Workload(ctx, object, refusals.Items)
	})
}

func whyPod(ctx context.Context, in *invocation, kube client.Reader, name string) error {
	pod := &corev1.Pod{}
	if err := find(ctx, in, kube, podKind, name, pod); err != nil {
		return err
	}
	// Most pods can be explained from the pod alone, which needs no permission to read the whole cluster.
	if settled, is := why.Settled(pod); is {
		settled.Wait = why.WaitOf(ctx, kube, pod)
		return writeResult(in, settled, (*page).podAnswer)
	}
	return answer(ctx, in, (*page).podAnswer, func(ctx context.Context, config why.Config) (*why.PodAnswer, error) {
		return config.Pod(ctx, pod)
	})
}

// find reads an object of the invocation's namespace.
func find(ctx context.Context, in *invocation, kube client.Reader, kind schema.GroupVersionKind, name string, object client.Object) error {
	namespace, err := in.namespace()
	if err != nil {
		return err
	}
	if err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); !apierrors.IsNotFound(err) {
		return err
	}
	missing := &advice.Error{
		Cause: fmt.Sprintf("namespace %s has no %s %q", namespace, strings.ToLower(kind.Kind), name),
		Fix:   "check the name, or give its namespace with -n",
	}
	namesakes := &metav1.PartialObjectMetadataList{}
	namesakes.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if kube.List(ctx, namesakes, client.MatchingFields{"metadata.name": name}) == nil && len(namesakes.Items) > 0 {
		missing.Fix = "try -n " + namesakes.Items[0].Namespace
	}
	return missing
}

func openWhy(ctx context.Context, in *invocation) (context.Context, why.Config, error) {
	s, err := in.openLoaded(ctx, true, accountIfAny)
	if err != nil {
		return nil, why.Config{}, err
	}
	if s.Deployment == "" && s.DeploymentErr == nil && !s.InControllerPod {
		in.note("No Deployment in this cluster runs the controller. Unless it runs elsewhere, nothing buys or removes nodes.")
	}
	config := why.Config{Client: s.Client}
	if s.ListPrices {
		config.Client = nil
		in.note("With no UPCLOUD_TOKEN, the account's quota, GPU stock and servers are left out. %s", listPricesRemark)
	}
	// A user who may not read this still gets every other answer.
	config.Departures, _ = departure.Read(ctx, s.Kube.Clientset.CoreV1().ConfigMaps(s.Options.Namespace))
	ctx, config.World, err = dryrun.New(ctx, memclient.Of(s.Kube.Client), s.DryRun())
	return ctx, config, err
}
