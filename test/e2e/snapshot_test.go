//go:build e2e && snapshot

package e2e

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// These specs write the snapshot of the latest release, and only `make snapshot` builds them.
var _ = Describe("Snapshot", Ordered, func() {
	var snapshot compat.Snapshot
	var released releaseBuild

	BeforeAll(func(ctx context.Context) {
		snapshot = lo.Must(compat.Open())
		released = buildRelease(ctx, lo.Must(snapshot.Latest()))
	})

	It("records the release's CRDs, chart values and command line", func(ctx context.Context) {
		Expect(snapshot.Write(compat.CRDsFile, lo.Must(compat.CRDSchema(released.source)).YAML())).To(Succeed())
		values := lo.Must(compat.ChartSchema(released.source))
		Expect(snapshot.Write(compat.ChartSchemaFile, values.YAML())).To(Succeed())
		Expect(snapshot.WriteFacts(compat.ChartEffectsFile, lo.Must(compat.ChartEffects(ctx, released.source, values)))).To(Succeed())
		Expect(snapshot.WriteFacts(compat.CommandLineFile, lo.Must(compat.CommandLine(func(args ...string) (string, error) {
			cmd := exec.CommandContext(ctx, released.binary, args...)
			// A variable would change the default that core prints.
			cmd.Env = []string{}
			help, err := cmd.Output()
			return string(help), err
		})))).To(Succeed())
	})

	It("records what the release stores, exports and prints", func() {
		r := released.launch()
		// This lets the objects settle, and shows that the release itself would keep these nodes.
		r.expectKept()
		for name, content := range map[string]string{compat.ObjectsFile: r.captureObjects(), compat.AccountFile: r.captureAccount()} {
			for _, secret := range []string{r.sim.Token(), simulator.RootPassword, simulator.RemoteAccessPassword, "-----BEGIN", r.Dir, released.source} {
				Expect(content).NotTo(ContainSubstring(secret), name)
			}
			Expect(released.Write(name, []byte(content))).To(Succeed())
		}
		Expect(snapshot.WriteFacts(compat.MetricsFile, r.metricFacts())).To(Succeed())
		Expect(snapshot.WriteFacts(compat.OutputFile, r.outputFacts())).To(Succeed())
	})
})

// captureObjects lists each object after those whose UIDs it holds, and leaves out what only the API server may write.
func (r *releaseRig) captureObjects() string {
	GinkgoHelper()
	list := &unstructured.UnstructuredList{}
	Expect(list.UnmarshalJSON([]byte(lo.Must(r.Kubectl(r.ctx, "get", "upcloudnodeclasses,nodepools,nodeclaims,nodes,pvc,pv", "-A", "-o", "json"))))).To(Succeed())
	learned := lo.Must(cluster.Decode(lo.Must(r.Kubectl(r.ctx, "get", "configmap", r.learnedCapacity().Name, "-n", r.Namespace, "-o", "yaml"))))[0]
	// The chart writes the labels and the other annotations.
	learned.SetLabels(nil)
	learned.SetAnnotations(lo.PickBy(learned.GetAnnotations(), func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.Group) }))
	return strings.Join(lo.Map(append(list.Items, *learned), func(object unstructured.Unstructured, _ int) string {
		for _, field := range []string{"resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		return string(lo.Must(yaml.Marshal(object.Object)))
	}), "---\n")
}

// capturedZero matches the line of a field that has its zero value.
var capturedZero = regexp.MustCompile(`(?m)^ +\w+: (""|0|false|null|"0001-01-01T00:00:00Z")\n`)

func (r *releaseRig) captureAccount() string {
	GinkgoHelper()
	servers := r.sim.Servers()
	for i := range servers {
		server := &servers[i]
		// Both hold the node's join token.
		server.UserData, server.CreateRequest = "", ""
		server.Created = server.Created.UTC()
		for j := range server.Disks {
			server.Disks[j].Created = server.Disks[j].Created.UTC()
		}
		// Each simulator has public and utility networks of its own.
		for j, nic := range server.Interfaces {
			server.Interfaces[j].Network = lo.Ternary(nic.Type == simulator.NetworkPrivate, nic.Network, "")
		}
	}
	account := capturedAccount{Captured: time.Now().UTC(), ClusterID: r.clusterID, KubernetesVersion: r.kubernetesVersion(), Servers: servers}
	return capturedZero.ReplaceAllString(string(lo.Must(yaml.Marshal(account))), "")
}
