package cli

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

var (
	podKind   = corev1.SchemeGroupVersion.WithKind("Pod")
	nodeKind  = corev1.SchemeGroupVersion.WithKind("Node")
	claimKind = schema.FromAPIVersionAndKind("karpenter.sh/v1", "NodeClaim")

	// whyKinds has the names that kubectl takes, and the one that it prints.
	whyKinds = map[string]schema.GroupVersionKind{
		"pod": podKind, "pods": podKind, "po": podKind, "node": nodeKind, "nodes": nodeKind, "no": nodeKind,
		"nodeclaim": claimKind, "nodeclaims": claimKind, "nodeclaim.karpenter.sh": claimKind, "nodeclaims.karpenter.sh": claimKind,
	}
)

func whyCommand() command {
	return command{
		name: "why", arguments: "pod|node|nodeclaim NAME", summary: "Say why a pod waits, or why a node was bought and is still there.",
		formats: []string{formatText, formatJSON}, readsSettings: true,
		details: "Name one object as kubectl does: pod/NAME, node/NAME or nodeclaim/NAME. " +
			"For a pod, each NodePool gets the one thing that\n" +
			"rules it out, and the fix. For a server that never joined, give its hostname or its NodeClaim's name. Without\n" +
			"credentials, quota, stock and a server's state are left out. The exit code is 0 whenever there is an answer.",
		complete: completeWhy,
		define: func(flags *pflag.FlagSet) runner {
			flags.StringP("namespace", "n", "", "Namespace of the pod. The default is that of the kubeconfig's context.")
			return runWhy
		},
	}
}

func completeWhy(ctx context.Context, in *invocation, typed string) []string {
	word, _, slashed := strings.Cut(lo.FirstOr(in.args, typed), "/")
	kind, known := whyKinds[strings.ToLower(word)]
	switch {
	case len(in.args) == 0 && !slashed:
		return []string{"pod/", "node/", "nodeclaim/"}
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
		return kind, "", usagef("name what to ask about: pod/NAME, node/NAME or nodeclaim/NAME")
	case !known:
		return kind, "", usagef("%q is not a kind that can be asked about: give pod/NAME, node/NAME or nodeclaim/NAME", word)
	case len(validation.IsDNS1123Subdomain(name)) == 0:
		return kind, name, nil
	case kind == podKind:
		return kind, "", usagef("%q cannot be the name of a Pod; give its namespace with -n", name)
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
	if kind == podKind {
		return whyPod(ctx, in, kube.Client, name)
	}
	ctx, config, err := openWhy(ctx, in)
	if err != nil {
		return err
	}
	answer, err := config.Node(ctx, name)
	if err != nil {
		return err
	}
	return writeResult(in, answer, (*page).nodeAnswer)
}

func whyPod(ctx context.Context, in *invocation, kube client.Reader, name string) error {
	pod, err := findPod(ctx, in, kube, name)
	if err != nil {
		return err
	}
	// Most pods can be explained from the pod alone, which needs no permission to read the whole cluster.
	answer, settled := why.Settled(pod)
	if !settled {
		ctx, config, err := openWhy(ctx, in)
		if err != nil {
			return err
		}
		if answer, err = config.Pod(ctx, pod); err != nil {
			return err
		}
	}
	if settled {
		answer.Wait = why.WaitOf(ctx, kube, pod)
	}
	return writeResult(in, answer, (*page).podAnswer)
}

func findPod(ctx context.Context, in *invocation, kube client.Reader, name string) (*corev1.Pod, error) {
	namespace, err := in.namespace()
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	if err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, pod); !apierrors.IsNotFound(err) {
		return pod, err
	}
	missing := &advice.Error{
		Cause: fmt.Sprintf("namespace %s has no pod %q", namespace, name), Fix: "check the name, or give its namespace with -n",
	}
	namesakes := &metav1.PartialObjectMetadataList{}
	namesakes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if kube.List(ctx, namesakes, client.MatchingFields{"metadata.name": name}) == nil && len(namesakes.Items) > 0 {
		missing.Fix = "try -n " + namesakes.Items[0].Namespace
	}
	return nil, missing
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
	ctx, config.World, err = dryrun.New(ctx, memclient.Of(s.Kube.Client), s.DryRun())
	return ctx, config, err
}

// reason adds a reason's message after the lead, and its fix, if any, on an indented second line.
func (p *page) reason(lead, indent string, reason why.Reason) {
	p.lines(lead + reason.Message)
	if reason.Fix != "" {
		p.lines(indent + "fix: " + reason.Fix)
	}
}

func (p *page) wait(lead string, stages []purchase.Stage) {
	if len(stages) > 0 {
		p.lines(lead + strings.Join(lo.Map(stages, func(stage purchase.Stage, _ int) string {
			return fmt.Sprintf("%s %.0f s", stage.Name, stage.Seconds)
		}), ", "))
	}
}

func (p *page) podAnswer(a *why.PodAnswer) {
	p.reason(fmt.Sprintf("Pod %s/%s: ", a.Namespace, a.Name), "  ", a.Reason)
	p.wait("  Its wait for the node: ", a.Wait)
	if len(a.NodePools) > 0 {
		p.lines("")
	}
	for _, pool := range a.NodePools {
		p.reason("NodePool "+pool.NodePool+": ", "  ", pool.Reason)
	}
}

func (p *page) nodeAnswer(a *why.NodeAnswer) {
	facts := []string{a.Plan, a.Zone}
	if a.HourlyPrice > 0 {
		facts = append(facts, strings.TrimSpace(fmt.Sprintf("%.4f %s", a.HourlyPrice, a.Currency))+" an hour")
	}
	if a.NodePool != "" {
		facts = append(facts, "NodePool "+a.NodePool)
	}
	if a.Node != "" && a.NodeClaim != "" && a.NodeClaim != a.Node {
		facts = append(facts, "NodeClaim "+a.NodeClaim)
	}
	title := "Node " + a.Node
	if a.Node == "" {
		title = "NodeClaim " + a.NodeClaim
	}
	p.lines(strings.TrimSuffix(title+": "+strings.Join(lo.Compact(facts), ", "), ": "))
	if a.Bought != nil {
		p.lines("", "Why it was bought, at "+a.Bought.At.Format(time.RFC3339)+":", "  - "+a.Bought.Message)
		p.wait("  - its start: ", a.Wait)
	}
	p.lines("", "Why it is still there:")
	for _, reason := range a.Stays {
		p.reason("  - ", "    ", reason)
	}
	if s := a.Server; s != nil {
		p.lines("", "Server "+s.UUID+":")
		addresses := strings.Join(lo.Map(s.Addresses, func(address netip.Addr, _ int) string { return address.String() }), ", ")
		for _, row := range [][2]string{
			{"hostname", s.Hostname}, {"state", s.State}, {"addresses", addresses},
			{"left out", s.Unread}, {"access", s.Access}, {"read", strings.Join(s.Logs, ", then ")},
		} {
			if row[1] != "" {
				p.lines(fmt.Sprintf("  %-10s %s", row[0], row[1]))
			}
		}
	} else if !a.ExpiresAt.IsZero() {
		p.lines("", "It expires at "+a.ExpiresAt.Format(time.RFC3339)+".")
	}
}
