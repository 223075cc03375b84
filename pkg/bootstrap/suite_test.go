package bootstrap_test

import (
	"encoding/base64"
	"flag"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestBootstrap(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bootstrap")
}

func newNode() *bootstrap.Node {
	return &bootstrap.Node{
		Hostname: "default-abcde", InstanceType: "PREMIUM-2xCPU-4GB", Zone: "fi-hel1",
		ClaimLabels: map[string]string{"team": "007", "karpenter.sh/nodepool": "default"},
		Labels: map[string]string{
			"team": "007", "karpenter.sh/nodepool": "default", corev1.LabelTopologyZone: "fi-hel1", "node-role.kubernetes.io/worker": "",
		},
		Taints:        []corev1.Taint{{Key: "dedicated", Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		StartupTaints: []corev1.Taint{{Key: v1alpha1.CiliumNotReadyTaint, Effect: corev1.TaintEffectNoExecute}},
		Kubelet:       kubelet.Resolve(v1alpha1.Kubelet{CPUCFSQuota: new(false)}, 2, 4096),
		Interfaces:    []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}, {Type: v1alpha1.InterfaceUtility}},
	}
}

func joinFor(mode string) bootstrap.Join {
	cluster := bootstrap.Cluster{
		Endpoint: "https://172.16.0.2:6443", CABundle: "the CA", Version: "v1.34.3", DownloadURL: "https://dl.k8s.io/release", CloudControllerManager: true,
	}
	agent := func(release string, manager bool) bootstrap.Join {
		return &bootstrap.Agent{
			Distribution: mode, ServerURL: "https://172.16.0.2:6443", Version: "v1.34.3+" + release, InstallerURL: "https://get." + mode + ".io",
			Token: "the-token", CloudControllerManager: manager,
		}
	}
	return map[string]bootstrap.Join{
		"kubeadm": &bootstrap.Kubeadm{Cluster: cluster, KubeletVersion: "v1.33.5", Token: "the-token"},
		"uks":     &bootstrap.UKS{Cluster: cluster, ClusterDNS: []string{"10.128.0.10"}, ClusterDomain: "cluster.local", Certificate: "the certificate", Key: "the key"},
		"k3s":     agent("k3s1", true),
		"rke2":    agent("rke2r1", false),
		"talos":   &bootstrap.Talos{MachineConfig: string(lo.Must(os.ReadFile("testdata/worker.yaml"))), KubeletVersion: "v1.34.3", CloudControllerManager: true},
	}[mode]
}

func inline(text string) []bootstrap.Source {
	return []bootstrap.Source{{Field: "spec.userData", Text: text}}
}

type part struct{ Type, Name, MergeType, Body string }

// split takes the result of Render.
func split(text string, err error) []part {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	message := lo.Must(mail.ReadMessage(strings.NewReader(text)))
	_, parameters := lo.Must2(mime.ParseMediaType(message.Header.Get("Content-Type")))
	var parts []part
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		next, err := reader.NextPart()
		if err != nil {
			Expect(err).To(Equal(io.EOF))
			return parts
		}
		body := lo.Must(io.ReadAll(next))
		if next.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = lo.Must(base64.StdEncoding.DecodeString(string(body)))
		}
		mediaType, _, _ := strings.Cut(next.Header.Get("Content-Type"), ";")
		parts = append(parts, part{Type: mediaType, Name: next.FileName(), MergeType: next.Header.Get("Merge-Type"), Body: string(body)})
	}
}
