package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

type outcome string

const (
	passed outcome = "ok"
	// warned is for a problem that may be intentional, or that does not stop nodes from launching.
	warned  outcome = "warning"
	failed  outcome = "failed"
	skipped outcome = "skipped"
)

// finding is the result of one check.
type finding struct {
	Check   string  `json:"check"`
	Status  outcome `json:"status"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// checkReport is the output of check.
type checkReport struct {
	OK     bool      `json:"ok"`
	Checks []finding `json:"checks"`
}

// checker runs the checks in order. A check is skipped if it depends on an earlier one that failed.
type checker struct {
	*session
	findings []finding
	// These are set as the checks of the credentials, the catalogue, the CRDs and the controller's Lease pass.
	account, catalogue, crds, leader bool
	// possibleNodes are what the NodePools checked so far can launch.
	possibleNodes []member
}

func checkCommand() command {
	return command{
		name: "check", summary: "Find out why nodes do not come, and what to do about it.", formats: []string{formatTable, formatJSON},
		details: "It tests the settings, credentials, credits, quota, zone, CRDs, the controller, the cloud controller manager, each\n" +
			"NodeClass and NodePool, load balancers, the CSI driver, unfinished NodeClaims, and clusters of the same name. It changes\n" +
			"nothing. The exit code is 1 if any check fails; warnings do not count.\n\n" +
			"With -f it checks manifests before they are applied, and not the installation. That needs neither a cluster nor\n" +
			"credentials: what only they can tell is skipped.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			files := addFileFlags(flags, "Manifests to check.")
			standalone := flags.Bool("no-cluster", false, "With -f, do not look at any cluster.")
			addSettingsFlags(flags)
			return func(ctx context.Context, in *invocation) error {
				switch {
				case files.given():
					return checkFiles(ctx, in, files, !*standalone)
				case *standalone || files.Recursive:
					return usagef("--no-cluster and --recursive need -f")
				}
				return runCheck(ctx, in)
			}
		},
	}
}

func runCheck(ctx context.Context, in *invocation) error {
	s, err := open(ctx, in, true)
	if err != nil {
		return err
	}
	c := &checker{session: s}
	for _, check := range []func(context.Context){
		c.checkSettings, c.checkCredentials, c.checkBalance, c.checkZone, c.checkCatalogue,
		c.checkKubernetes, c.checkCRDs, c.checkController, c.checkCloudController,
		c.checkClassesAndPools, c.checkClaims, c.checkOpenNodes, c.checkNamesakes,
	} {
		check(ctx)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	return c.report()
}

// report prints the findings, and returns an error if any is a failure.
func (c *checker) report() error {
	failures := lo.CountBy(c.findings, func(f finding) bool { return f.Status == failed })
	report := checkReport{OK: failures == 0, Checks: lo.Map(c.findings, func(f finding, _ int) finding {
		f.Fix = c.program.inHints(f.Fix)
		return f
	})}
	var err error
	if c.format == formatJSON {
		err = writeJSON(c.stdout, report)
	} else {
		err = writeTable(c.stdout, report.table())
	}
	if err == nil && failures > 0 {
		return fmt.Errorf("%s failed", count(failures, "check"))
	}
	return err
}

func (r *checkReport) table() [][]string {
	rows := [][]string{{"STATUS", "CHECK", "DETAIL"}}
	for _, f := range r.Checks {
		rows = append(rows, []string{lo.Ternary(f.Status == failed, "FAILED", string(f.Status)), f.Check, f.Message})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	return rows
}

func (c *checker) add(check string, result outcome, message, fix string) {
	c.findings = append(c.findings, finding{Check: check, Status: result, Message: message, Fix: fix})
}

func (c *checker) pass(check, format string, args ...any) {
	c.add(check, passed, fmt.Sprintf(format, args...), "")
}

// addError reports a failure with its own fix, if it has one.
func (c *checker) addError(check string, err error, fallback string) {
	cause, fix := advice.Of(err, fallback)
	c.add(check, failed, cause, fix)
}

// addPause reports a condition that says launches are paused. The condition's reason is an upcloud.Kind, which
// determines the fix.
func (c *checker) addPause(check string, severity outcome, pause *status.Condition) {
	fix := (&instancetype.Block{Kind: upcloud.Kind(pause.Reason)}).Fix()
	c.add(check, severity, pause.Reason+": "+strings.TrimSuffix(pause.Message, "; "+fix), fix)
}

// needs returns met. If that is false, it records the check as skipped for lack of what.
func (c *checker) needs(check string, met bool, what string) bool {
	if !met {
		c.add(check, skipped, "needs "+what, "")
	}
	return met
}

// unanswered reports a failed call to UpCloud or Kubernetes.
func (c *checker) unanswered(check string, err error) {
	if upcloud.KindOf(err) != "" {
		c.add(check, failed, err.Error(), adviceFor(err))
	} else {
		c.add(check, failed, err.Error(), "use a kubeconfig that may read this, or run the command in the controller's pod")
	}
}

// unchecked is like unanswered, but records a warning instead of a failure.
func (c *checker) unchecked(check string, err error) {
	c.unanswered(check, err)
	c.findings[len(c.findings)-1].Status = warned
}
