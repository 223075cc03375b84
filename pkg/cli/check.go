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
		define: func(flags *pflag.FlagSet) runner {
			files := addFileFlags(flags, "Manifests to check.")
			flags.Bool(flagNoCluster, false, "With -f, do not look at any cluster.")
			return func(ctx context.Context, in *invocation) error {
				findings, err := runCheck(ctx, in, files)
				if err != nil {
					return err
				}
				return writeFindings(in, findings)
			}
		},
	}
}

func runCheck(ctx context.Context, in *invocation, flags *fileFlags) ([]check.Finding, error) {
	useCluster := !in.isSet(flagNoCluster)
	if !flags.given() && (!useCluster || flags.recursive) {
		return nil, usagef("--no-cluster and --recursive need -f")
	}
	files, err := flags.load(ctx)
	if _, misused := errors.AsType[usageError](err); misused {
		return nil, err
	}
	if err != nil {
		return []check.Finding{check.Unreadable(err)}, nil
	}
	s, err := in.open(ctx, useCluster)
	if err != nil {
		return nil, err
	}
	if flags.given() {
		return check.Files(ctx, s, files, useCluster && in.namesCluster())
	}
	return check.Installation(ctx, s)
}

// checkReport is the JSON output of check.
type checkReport struct {
	OK     bool            `json:"ok"`
	Checks []check.Finding `json:"checks"`
}

// writeFindings prints the findings, and returns an error if any is a failure.
func writeFindings(in *invocation, findings []check.Finding) error {
	for i := range findings {
		findings[i].Fix = in.program.inHints(findings[i].Fix)
	}
	failures := lo.CountBy(findings, func(f check.Finding) bool { return f.Status == check.Failed })
	var err error
	if in.format == formatJSON {
		err = writeJSON(in.stdout, checkReport{OK: failures == 0, Checks: findings})
	} else {
		err = writeTable(in.stdout, findingsTable(findings))
	}
	if err == nil && failures > 0 {
		return fmt.Errorf("%s failed", advice.Count(failures, "check"))
	}
	return err
}

func findingsTable(findings []check.Finding) [][]string {
	rows := [][]string{{"STATUS", "CHECK", "DETAIL"}}
	for _, f := range findings {
		result := string(f.Status)
		if f.Status == check.Failed {
			result = "FAILED"
		}
		rows = append(rows, []string{result, f.Check, f.Message})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	return rows
}
