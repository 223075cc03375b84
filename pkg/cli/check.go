package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/check"
)

func checkCommand() command {
	return command{
		name: "check", summary: "Find out why nodes do not come, and what to do about it.",
		formats: []string{formatTable, formatJSON}, readsSettings: true,
		details: "It tests the settings, credentials, credits, quota, zone, CRDs, the controller, the cloud controller manager, each\n" +
			"NodeClass and NodePool, load balancers, the CSI driver, unfinished NodeClaims, and clusters of the same name. It changes\n" +
			"nothing. The exit code is 1 if any check fails; warnings do not count.\n\n" +
			"With -f it checks manifests before they are applied, and not the installation. That needs neither a cluster nor\n" +
			"credentials: what only they can tell is skipped.",
		files: "Manifests to check.",
		define: func(flags *pflag.FlagSet) runner {
			flags.Bool(flagNoCluster, false, "With -f, do not look at any cluster.")
			return runCheck
		},
	}
}

// checkReport is the JSON output of check.
type checkReport struct {
	OK     bool            `json:"ok"`
	Checks []check.Finding `json:"checks"`
}

func runCheck(ctx context.Context, in *invocation) error {
	findings, err := findProblems(ctx, in)
	if err != nil {
		return err
	}
	for i := range findings {
		findings[i].Fix = in.program.inHints(findings[i].Fix)
	}
	failures := lo.CountBy(findings, func(f check.Finding) bool { return f.Status == check.Failed })
	if err := writeResult(in, checkReport{OK: failures == 0, Checks: findings}, (*page).findings); err != nil || failures == 0 {
		return err
	}
	return fmt.Errorf("%s failed", advice.Count(failures, "check"))
}

func findProblems(ctx context.Context, in *invocation) ([]check.Finding, error) {
	if !in.hasFiles() && (in.isSet(flagNoCluster) || in.recursive) {
		return nil, usagef("--no-cluster and --recursive need -f")
	}
	files, err := in.loadFiles(ctx)
	if _, misused := errors.AsType[usageError](err); misused {
		return nil, err
	}
	if err != nil {
		return []check.Finding{check.Unreadable(err)}, nil
	}
	s, err := in.open(ctx, true)
	if err != nil {
		return nil, err
	}
	if in.hasFiles() {
		return check.Files(ctx, s, files, in.namesCluster() && !in.isSet(flagNoCluster))
	}
	return check.Installation(ctx, s)
}

func (p *page) findings(report checkReport) {
	rows := [][]string{{"STATUS", "CHECK", "DETAIL"}}
	for _, f := range report.Checks {
		result := string(f.Status)
		if f.Status == check.Failed {
			result = "FAILED"
		}
		rows = append(rows, []string{result, f.Check, f.Message})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	p.table(rows)
}
