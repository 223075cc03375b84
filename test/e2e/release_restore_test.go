//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// capturedAccount is the simulator's servers with their disks, and what differs from one test cluster to the next.
type capturedAccount struct {
	Captured                     time.Time
	ClusterID, KubernetesVersion string
	Servers                      []simulator.Server
}

var (
	capturedTime    = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	capturedSeconds = regexp.MustCompile(`(karpenter.sh/created-at: ")(\d+)`)
)

// relocation rewrites captured text for the cluster that it is loaded into.
type relocation struct {
	// elapsed is added to every time, so that the nodes are as young as they were and the paid hour has not ended.
	elapsed time.Duration
	// pairs are old and new text in turn. The API server lets no client choose a UID.
	pairs []string
}

func (m *relocation) apply(text string) []byte {
	text = capturedTime.ReplaceAllStringFunc(text, func(match string) string {
		return lo.Must(time.Parse(time.RFC3339, match)).Add(m.elapsed).Format(time.RFC3339)
	})
	text = capturedSeconds.ReplaceAllStringFunc(text, func(match string) string {
		parts := capturedSeconds.FindStringSubmatch(match)
		return parts[1] + strconv.Itoa(lo.Must(strconv.Atoi(parts[2]))+int(m.elapsed.Seconds()))
	})
	return []byte(strings.NewReplacer(m.pairs...).Replace(text))
}

func (r *releaseRig) kubernetesVersion() string {
	GinkgoHelper()
	server, err := r.Clientset.Discovery().ServerVersion()
	Expect(err).NotTo(HaveOccurred())
	return "v" + version.MustParseGeneric(server.GitVersion).String()
}

// restore loads the captured objects and servers, and runs the release's pods on them.
func (r *releaseRig) restore() {
	GinkgoHelper()
	accountText := lo.Must(r.release.Read(compat.AccountFile))
	var account capturedAccount
	Expect(yaml.UnmarshalStrict(accountText, &account)).To(Succeed())
	move := &relocation{
		elapsed: time.Since(account.Captured).Truncate(time.Second),
		pairs:   []string{account.ClusterID, r.clusterID, account.KubernetesVersion, r.kubernetesVersion()},
	}
	// An object comes after those whose UIDs it holds.
	for _, captured := range lo.Must(cluster.Decode(string(lo.Must(r.release.Read(compat.ObjectsFile))))) {
		object := &unstructured.Unstructured{}
		Expect(object.UnmarshalJSON(move.apply(string(lo.Must(captured.MarshalJSON()))))).To(Succeed())
		move.pairs = append(move.pairs, string(captured.GetUID()), r.store(object))
	}
	Expect(yaml.UnmarshalStrict(move.apply(string(accountText)), &account)).To(Succeed())
	for _, server := range account.Servers {
		r.sim.SeedServer(server)
	}
	for _, w := range r.workloads() {
		r.apply(w.manifest())
	}
	r.remember()
}

// store writes an object with its status, and returns its new UID. A field that the CRD lacks is an error.
func (r *releaseRig) store(object *unstructured.Unstructured) string {
	GinkgoHelper()
	strict, name := client.FieldValidation("Strict"), object.GetKind()+" "+object.GetName()
	object.SetUID("")
	if object.GetKind() == "ConfigMap" {
		// The chart has made it.
		r.patch(object, string(lo.Must(object.MarshalJSON())))
		return string(object.GetUID())
	}
	status := object.Object["status"]
	Expect(r.Client.Create(r.ctx, object, strict)).To(Succeed(), name)
	// A Node is created with its status, and Kubernetes works out that of a volume.
	if object.GetAPIVersion() != "v1" {
		object.Object["status"] = status
		Expect(r.Client.Status().Update(r.ctx, object, strict)).To(Succeed(), name)
	}
	return string(object.GetUID())
}
