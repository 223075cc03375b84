package options

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

var zonePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func (o *Options) validate() []error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require := func(value, name, fix string) {
		if value == "" {
			problems = append(problems, &advice.Error{Cause: name + " is not set", Fix: fix})
		}
	}
	require(o.ClusterName, "CLUSTER_NAME (--cluster-name)", "set it to the name to label this cluster's servers with")
	check(fitsLabel(o.ClusterName), "CLUSTER_NAME must be at most 255 printable characters, with no space at either end")
	check(fitsLabel(o.ClusterIdentity), "CLUSTER_IDENTITY must be at most 255 printable characters, with no space at either end")
	require(o.ClusterZone, "CLUSTER_ZONE (--cluster-zone)", "set it to an UpCloud zone, such as fi-hel1")
	if zone := mistakes.ZoneName(o.ClusterZone); zone != o.ClusterZone && zonePattern.MatchString(zone) {
		cause := fmt.Sprintf("CLUSTER_ZONE is %q, and zones are in lower case", o.ClusterZone)
		problems = append(problems, &advice.Error{Cause: cause, Fix: "set it to " + zone})
	} else if o.ClusterZone != "" {
		check(zonePattern.MatchString(o.ClusterZone), "CLUSTER_ZONE is %q, and must be an UpCloud zone, such as fi-hel1", o.ClusterZone)
	}
	check(len(validation.IsDNS1123Label(o.Namespace)) == 0, "SYSTEM_NAMESPACE is %q, and must be the name of a namespace", o.Namespace)
	check(o.VMMemoryOverheadPercent >= 0 && o.VMMemoryOverheadPercent < 1,
		"VM_MEMORY_OVERHEAD_PERCENT is %v, and must be at least 0 and below 1, such as 0.075", o.VMMemoryOverheadPercent)
	check(o.ClientTimeout > 0, "UPCLOUD_CLIENT_TIMEOUT is %s, and must be positive, such as 30s", o.ClientTimeout)
	check(o.InitializationTimeout >= 0, "INITIALIZATION_TIMEOUT is %s, and must not be negative", o.InitializationTimeout)
	check(o.RepairToleration >= 0, "REPAIR_TOLERATION is %s, and must not be negative", o.RepairToleration)
	check(o.PackingNodeLimit >= 0, "PACKING_NODE_LIMIT is %d, and must be a number of nodes, or 0 for the default", o.PackingNodeLimit)
	check(o.PackingTimeout > 0, "PACKING_TIMEOUT is %s, and must be positive, such as 10s", o.PackingTimeout)
	check(o.SoftSpreadNodes >= 0, "SOFT_SPREAD_NODES is %d, and must be a number of nodes, or 0 for one for each replica",
		o.SoftSpreadNodes)
	check(o.BillingHour >= time.Minute && o.BillingHour <= time.Hour,
		"BILLING_HOUR is %s, and must be from 1m to 1h; it is for tests, so leave it unset on UpCloud", o.BillingHour)
	if err := spend.ClusterCap(o.MaxHourlyCost).Err; err != nil {
		problems = append(problems, err)
	}
	return problems
}

func fitsLabel(value string) bool {
	printable := !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) })
	return printable && len(value) <= 255 && value == strings.TrimSpace(value)
}

// checkGates finds misspelt feature gates, which core ignores.
func checkGates(gates string) error {
	known := lo.Map(coreoptions.KarpenterFeatureGates, func(gate coreoptions.FeatureGate, _ int) string { return gate.Name })
	var problems []error
	for gate := range strings.SplitSeq(gates, ",") {
		name, _, _ := strings.Cut(gate, "=")
		if name = strings.TrimSpace(name); name != "" && !lo.Contains(known, name) {
			cause := fmt.Sprintf("FEATURE_GATES has no gate %q", name)
			problems = append(problems, &advice.Error{Cause: cause, Fix: "choose from " + strings.Join(known, ", ")})
		}
	}
	return errors.Join(problems...)
}
