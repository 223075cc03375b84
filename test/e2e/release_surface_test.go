//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

// metricFacts describes the running controller's metrics.
func (r *releaseRig) metricFacts() []string {
	GinkgoHelper()
	scrape, err := r.Controller.Metrics(r.ctx)
	Expect(err).NotTo(HaveOccurred())
	return compat.Metrics(scrape)
}

// outputFacts describes the JSON that the running controller's subcommands print, in cases that fill the optional fields.
func (r *releaseRig) outputFacts() []string {
	GinkgoHelper()
	const overlay = `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {price: "0.001", requirements: []}}`
	r.apply(overlay)
	defer r.delete(overlay)
	var facts []string
	for _, run := range []struct {
		args  []string
		fails bool
	}{
		{args: []string{"version"}},
		{args: []string{"check"}},
		{args: []string{"check", "--cluster-zone", "nowhere"}, fails: true},
		{args: []string{"plans"}},
		{args: []string{"plans", "--nodepool", "learned", "--feature-gates", "NodeOverlay=true"}},
		{args: []string{"render", "--nodepool", "learned"}},
	} {
		stdout, stderr, err := r.Controller.Exec(r.ctx, append(run.args, "-o", "json")...)
		if run.fails {
			Expect(err).To(MatchError("exit status 1"), "%v", run.args)
		} else {
			Expect(err).NotTo(HaveOccurred(), "%v: %s%s", run.args, stdout, stderr)
		}
		printed, err := compat.Output(run.args[0], stdout)
		Expect(err).NotTo(HaveOccurred())
		facts = append(facts, printed...)
	}
	return facts
}
