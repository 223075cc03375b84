// Package check finds out why nodes do not come, in an installation or in manifests that have not been applied.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Status is the result of a check.
type Status string

// The statuses. Warning is for a problem that may be intentional, or that does not stop nodes from launching.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Finding is one thing that a check found.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Also names the other checks that found the same cause, and so have no finding of their own for it.
	Also []string `json:"also,omitempty"`

	about subject
	// cause is equal for findings that describe one thing in different words, such as a quota. It may be nil.
	cause any
}

func warning(message, fix string) *Finding {
	return &Finding{Status: Warning, Message: message, Fix: fix}
}
func failure(message, fix string) *Finding {
	return &Finding{Status: Failed, Message: message, Fix: fix}
}

var errInterrupted = errors.New("interrupted")

// checker collects findings. A check is skipped if it depends on an earlier one that failed.
type checker struct {
	*session.Session
	// files is empty unless manifests are being checked.
	files    *manifests.Set
	findings []Finding
	subject
	// These are set as the checks of the credentials, the catalogue, the CRDs and the controller's Lease pass.
	hasAccount, hasCatalogue, hasCRDs, hasLeader bool
	// quotaErr says why the account's quotas could not be read.
	quotaErr error
	// classes are those that the NodePools were checked with, by name.
	classes map[string]*v1alpha1.UpCloudNodeClass
	// possibleNodes are what the NodePools checked so far can launch.
	possibleNodes []member
}

// subject is what the next findings are about.
type subject struct {
	check string
	// kind and name are empty unless the subject is an object.
	kind, name string
	// For an object, file is where it came from, if anywhere, and edit is the advice to change it.
	file, edit string
}

// prerequisite is something without which a check is skipped.
type prerequisite struct {
	met  bool
	what string
}

// Installation checks the settings, the account, the cluster and the objects in it. It starts the session's providers
// itself, and fails only if the context ends.
func Installation(ctx context.Context, s *session.Session) ([]Finding, error) {
	c := &checker{Session: s, files: &manifests.Set{}, classes: map[string]*v1alpha1.UpCloudNodeClass{}}
	run := func(name string, check func(context.Context), all ...prerequisite) {
		c.begin(name)
		if ctx.Err() == nil && lo.EveryBy(all, func(p prerequisite) bool { return c.needs(p.met, p.what) }) {
			check(ctx)
		}
	}
	run("settings", c.checkSettings)
	run("credentials", c.checkCredentials)
	account := prerequisite{c.hasAccount, "working credentials"}
	run("credits", c.checkCredits, account)
	run("quota", c.checkQuotas, account)
	run("zone", c.checkZone, account, prerequisite{s.Options.ClusterZone != "", "CLUSTER_ZONE"})
	run("catalogue", c.checkCatalogue, account)

	run("Kubernetes", c.checkKubernetes)
	cluster := prerequisite{s.Offline == nil, "the cluster"}
	run("CRDs", c.checkCRDs, cluster)
	run("controller", c.checkController, cluster, prerequisite{!s.Options.Core.DisableLeaderElection, "leader election, which is off"})
	run("cloud controller manager", c.checkCloudController, cluster)
	run("replicas", c.checkReplicas, cluster)
	if s.Offline == nil {
		run("start before evicting", c.checkHandovers)
		run("evacuation", c.checkEvacuations)
	}
	installed := prerequisite{c.hasCRDs, "the CRDs"}
	run("NodeClasses and NodePools", c.checkClassesAndPools, installed)
	run("NodeClaims", c.checkClaims, installed)
	if c.hasCRDs {
		run("open nodes", c.checkOpenNodes)
		run("CapacityBuffers", c.checkBuffers)
	}
	identified := c.hasAccount && c.hasCRDs && s.Options.ClusterName != ""
	run("cluster name", c.checkClusterName, prerequisite{identified, "working credentials, the CRDs and CLUSTER_NAME"})
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	return merge(c.findings), nil
}

// begin names the check that the next findings belong to.
func (c *checker) begin(check string) { c.subject = subject{check: check} }

// beginObject is begin for the checks of one object.
func (c *checker) beginObject(kind string, object client.Object) {
	name := object.GetName()
	c.subject = subject{check: checkName(kind, name), kind: kind, name: name, file: c.files.FileOf(object), edit: correctTheFile}
	if c.file == "" {
		c.edit = "kubectl edit " + strings.ToLower(kind) + " " + name
	}
}

func checkName(kind, name string) string {
	if kind == v1alpha1.Kind {
		kind = "NodeClass"
	}
	return kind + " " + name
}

func (c *checker) add(result Status, message, fix string) {
	if c.file != "" && (result == Failed || result == Warning) {
		message = c.file + ": " + message
	}
	c.findings = append(c.findings, Finding{Check: c.check, Status: result, Message: message, Fix: fix, about: c.subject})
}

// blame gives the latest finding its cause, which must be comparable.
func (c *checker) blame(cause any) { c.findings[len(c.findings)-1].cause = cause }

func (c *checker) pass(format string, args ...any) { c.add(OK, fmt.Sprintf(format, args...), "") }
func (c *checker) warn(message, fix string)        { c.add(Warning, message, fix) }
func (c *checker) fail(message, fix string)        { c.add(Failed, message, fix) }
func (c *checker) skip(message string)             { c.add(Skipped, message, "") }

// failedIf makes a problem a failure if it is certain, and otherwise a warning.
func failedIf(certain bool) Status {
	if certain {
		return Failed
	}
	return Warning
}

// addError reports a failure with its own fix, if it has one.
func (c *checker) addError(err error, fallback string) {
	c.fail(advice.Of(err, fallback))
}

// addPause reports a condition that says launches are paused. The condition's reason is an upcloud.Kind, which
// determines the fix.
func (c *checker) addPause(severity Status, pause *status.Condition) {
	fix := availability.Fix(upcloud.Kind(pause.Reason))
	c.add(severity, pause.Reason+": "+strings.TrimSuffix(pause.Message, "; "+fix), fix)
}

// needs returns met. If that is false, it records the check as skipped for lack of what.
func (c *checker) needs(met bool, what string) bool {
	if !met {
		c.skip("needs " + what)
	}
	return met
}

// callFailed reports a failed call to UpCloud or Kubernetes.
func (c *checker) callFailed(severity Status, err error) {
	fix := "use a kubeconfig that may read this, or run the command in the controller's pod"
	if upcloud.KindOf(err) != "" {
		fix = c.AdviceFor(err)
	}
	c.add(severity, err.Error(), fix)
}

// list fills lists from the cluster. If that fails, it reports the error with the given severity and returns false.
func (c *checker) list(ctx context.Context, severity Status, lists ...client.ObjectList) bool {
	for _, list := range lists {
		if err := c.Kube.Client.List(ctx, list); err != nil {
			c.callFailed(severity, err)
			return false
		}
	}
	return true
}

func (c *checker) addMistakes(severity Status, found ...mistakes.Mistake) {
	for _, mistake := range found {
		c.add(severity, string(mistake.Reason)+": "+mistake.Cause, mistake.Fix)
	}
}

// firstFew sorts the names and lists the first three.
func firstFew(names []string) string { return pretty.Slice(slices.Sorted(slices.Values(names)), 3) }
