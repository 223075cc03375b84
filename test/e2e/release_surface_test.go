//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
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
	r.sim.AddUKSCluster(simulator.UKSCluster{NodeGroups: []simulator.NodeGroup{{
		Name: "workers", Labels: map[string]string{"team": "shop"}, Taints: []simulator.Taint{{Key: "team", Value: "shop", Effect: "NoSchedule"}}, AntiAffinity: true,
	}}})
	// Repacking has steps only for a node that is larger than its pod needs.
	small := workload{name: "roomy", replicas: 1, selector: inPool("roomy")}
	roomy := pool{name: "roomy", class: "joined", disruption: rigKeep, requirements: onlyPlans("PREMIUM-4xCPU-32GB")}
	r.apply(roomy.manifest(), small.manifest())
	r.awaitRunning(small.name, small.replicas)
	roomy.requirements = onlyPlans("PREMIUM-4xCPU-32GB, CLOUDNATIVE-2xCPU-8GB")
	r.apply(roomy.manifest())
	defer func() {
		r.delete(small.manifest())
		roomy.disruption = ""
		r.apply(roomy.manifest())
	}()
	huge := workload{name: "huge", replicas: 1, resources: "requests: {cpu: 1000}"}
	r.apply(huge.manifest())
	defer r.delete(huge.manifest())
	r.awaitWaiting(huge.name, huge.replicas)
	waiting := &corev1.PodList{}
	Expect(r.Client.List(r.ctx, waiting, client.MatchingLabels{"app": huge.name})).To(Succeed())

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
		{args: []string{"cost"}},
		{args: []string{"estimate"}},
		{args: []string{"why", "node/" + r.nodes["held"].name()}},
		{args: []string{"why", "node/" + r.nodes["web"].name()}},
		{args: []string{"why", "pod/" + waiting.Items[0].Name, "-n", "default"}},
		{args: []string{"import"}},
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
