//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = Describe("Classes that are over a limit", func() {
	It("are refused by that limit, and stop no other pool", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone()})
		labels := lo.Times(246, func(i int) string { return fmt.Sprintf("key-%d: %q", i, strings.Repeat("&", 255)) })
		for name, class := range map[string]struct{ field, refusal string }{
			"loop":     {`userData: "{{range 99999999999}}{{end}}"`, "spec.userData.* 1000000 steps"},
			"doubling": {`userData: '{{$s := "x"}}{{range .NodeLabels}}{{$s = print $s $s}}{{end}}'`, "spec.userData.* 1048576 bytes"},
			"labels":   {"labels: {" + strings.Join(labels, ", ") + "}", "spec.labels.* 262144"},
		} {
			r.apply(nodeClass(name, class.field))
			r.scenario(pool{name: name, class: name}, workload{})
			r.awaitCondition(name, v1alpha1.ConditionValidationSucceeded, "^False .*"+class.refusal)
		}
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "healthy"}, workload{})
		r.awaitNode("healthy")
		Expect(r.creations()).To(HaveLen(1))
	})
})
