// Package check finds out why nodes do not come, in an installation or in manifests that have not been applied.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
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
	findings []Finding
	// These are set as the checks of the credentials, the catalogue, the CRDs and the controller's Lease pass.
	hasAccount, hasCatalogue, hasCRDs, hasLeader bool
	// possibleNodes are what the NodePools checked so far can launch.
	possibleNodes []member
}

// Installation checks the settings, the account, the cluster and the objects in it. It starts the session's providers
// itself, and fails only if the context ends.
func Installation(ctx context.Context, s *session.Session) ([]Finding, error) {
	c := &checker{Session: s}
	for _, check := range []func(context.Context){
		c.checkSettings, c.checkCredentials, c.checkBalance, c.checkZone, c.checkCatalogue,
		c.checkKubernetes, c.checkCRDs, c.checkController, c.checkCloudController,
		c.checkClassesAndPools, c.checkClaims, c.checkOpenNodes, c.checkClusterName,
	} {
		check(ctx)
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
	}
	return c.findings, nil
}

func (c *checker) add(check string, result Status, message, fix string) {
	c.findings = append(c.findings, Finding{Check: check, Status: result, Message: message, Fix: fix})
}

func (c *checker) pass(check, format string, args ...any) {
	c.add(check, OK, fmt.Sprintf(format, args...), "")
}
func (c *checker) warn(check, message, fix string) { c.add(check, Warning, message, fix) }
func (c *checker) fail(check, message, fix string) { c.add(check, Failed, message, fix) }
func (c *checker) skip(check, message string)      { c.add(check, Skipped, message, "") }

// failedIf makes a problem a failure if it is certain, and otherwise a warning.
func failedIf(certain bool) Status {
	if certain {
		return Failed
	}
	return Warning
}

// addError reports a failure with its own fix, if it has one.
func (c *checker) addError(check string, err error, fallback string) {
	cause, fix := advice.Of(err, fallback)
	c.fail(check, cause, fix)
}

// addPause reports a condition that says launches are paused. The condition's reason is an upcloud.Kind, which
// determines the fix.
func (c *checker) addPause(check string, severity Status, pause *status.Condition) {
	fix := availability.Fix(upcloud.Kind(pause.Reason))
	c.add(check, severity, pause.Reason+": "+strings.TrimSuffix(pause.Message, "; "+fix), fix)
}

// needs returns met. If that is false, it records the check as skipped for lack of what.
func (c *checker) needs(check string, met bool, what string) bool {
	if !met {
		c.skip(check, "needs "+what)
	}
	return met
}

// callFailed reports a failed call to UpCloud or Kubernetes.
func (c *checker) callFailed(check string, severity Status, err error) {
	fix := "use a kubeconfig that may read this, or run the command in the controller's pod"
	if upcloud.KindOf(err) != "" {
		fix = c.AdviceFor(err)
	}
	c.add(check, severity, err.Error(), fix)
}

// list fills lists from the cluster. If that fails, it reports the error with the given severity and returns false.
func (c *checker) list(ctx context.Context, check string, severity Status, lists ...client.ObjectList) bool {
	for _, list := range lists {
		if err := c.Kube.Client.List(ctx, list); err != nil {
			c.callFailed(check, severity, err)
			return false
		}
	}
	return true
}

func (c *checker) addMistakes(check string, severity Status, found ...mistakes.Mistake) {
	for _, mistake := range found {
		c.add(check, severity, string(mistake.Reason)+": "+mistake.Cause, mistake.Fix)
	}
}

// firstFew sorts the names and lists the first three.
func firstFew(names []string) string { return pretty.Slice(slices.Sorted(slices.Values(names)), 3) }
