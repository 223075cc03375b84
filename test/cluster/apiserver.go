package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/process"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

// Core and our API register in the global scheme, so the client must use that one.
func init() { utilruntime.Must(apiextensionsv1.AddToScheme(scheme.Scheme)) }

// APIServer is etcd and kube-apiserver. Its clients are an administrator's, and have no cache.
type APIServer struct {
	// Dir is the temporary folder with the logs and keys.
	Dir        string
	Kubeconfig string
	Config     *rest.Config
	Client     client.Client
	Clientset  kubernetes.Interface

	server *process.Process
	ports  process.Ports

	mu       sync.Mutex
	cleanups []func()
}

// StartAPIServer starts an API server with our CRD and core's. Nothing else runs: there is no garbage collection,
// and pods need no ServiceAccount.
func StartAPIServer(ctx context.Context) (*APIServer, error) {
	a, err := StartEmptyAPIServer(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.InstallCRDs(ctx); err != nil {
		return nil, errors.Join(err, a.Stop())
	}
	return a, nil
}

// StartEmptyAPIServer is StartAPIServer without the CRDs.
func StartEmptyAPIServer(ctx context.Context) (*APIServer, error) {
	return startAPIServer(ctx, "--disable-admission-plugins=ServiceAccount")
}

func startAPIServer(ctx context.Context, flags ...string) (*APIServer, error) {
	dir, err := os.MkdirTemp("", "karpenter-cluster-")
	if err != nil {
		return nil, err
	}
	a := &APIServer{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := a.start(ctx, flags); err != nil {
		return nil, errors.Join(err, a.Stop())
	}
	return a, nil
}

func (a *APIServer) start(ctx context.Context, flags []string) error {
	ports, err := a.ports.Reserve(3)
	if err != nil {
		return err
	}
	etcdURL, peerURL := fmt.Sprintf("http://127.0.0.1:%d", ports[0]), fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	if err := a.connect(fmt.Sprintf("https://127.0.0.1:%d", ports[2])); err != nil {
		return err
	}
	if _, err := a.run(ctx, "etcd",
		"--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
	); err != nil {
		return err
	}
	if a.server, err = a.run(ctx, "kube-apiserver", append(flags,
		"--etcd-servers="+etcdURL,
		"--bind-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", ports[2]),
		// An Endpoints object may not hold a loopback address.
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=apiserver.crt", "--tls-private-key-file=apiserver.key", "--client-ca-file=ca.crt",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tokens.crt", "--service-account-signing-key-file=tokens.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=Node,RBAC", "--enable-bootstrap-token-auth", "--allow-privileged",
		"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--enable-priority-and-fairness=false", "--profiling=false",
		// etcd 3.4.16 cannot serve streamed lists, and KWOK does not fall back unless they are refused outright.
		"--feature-gates=WatchList=false",
	)...); err != nil {
		return err
	}
	return a.server.Await(ctx, func(ctx context.Context) error {
		if err := a.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return fmt.Errorf("%w\n%s", err, process.Tail(a.path("etcd.log"), 5))
		}
		return a.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceDefault}, &corev1.Namespace{})
	})
}

func (a *APIServer) connect(host string) error {
	ca, admin, err := writePKI(a.Dir)
	if err != nil {
		return fmt.Errorf("making certificates, %w", err)
	}
	a.Config = &rest.Config{
		Host: host, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: ca.certPEM, CertData: admin.certPEM, KeyData: admin.keyPEM},
	}
	if a.Clientset, err = kubernetes.NewForConfig(a.Config); err != nil {
		return err
	}
	if a.Client, err = client.New(a.Config, client.Options{}); err != nil {
		return err
	}
	return writeKubeconfig(a.Kubeconfig, a.Config, metav1.NamespaceDefault)
}

// run starts one of the control plane's programs in Dir, with its log in <name>.log.
func (a *APIServer) run(ctx context.Context, name string, args ...string) (*process.Process, error) {
	path, err := programs.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	// Collecting less often trades memory for CPU, which clusters running side by side are short of.
	env := []string{"HOME=" + a.Dir, "GOGC=300"}
	if name == "etcd" && runtime.GOARCH != "amd64" {
		env = append(env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	}
	p, err := process.Start(process.Spec{Path: path, Args: args, Env: env, Log: a.path(name + ".log")})
	if err != nil {
		return nil, err
	}
	a.onStop(p.Kill)
	return p, nil
}

// InstallCRDs creates the embedded CRDs and waits until they are served.
func (a *APIServer) InstallCRDs(ctx context.Context) error {
	for _, crd := range crds.All() {
		if err := a.Client.Create(ctx, crd); err != nil {
			return fmt.Errorf("creating the CRD %s, %w", crd.Name, err)
		}
	}
	return a.AwaitCRDs(ctx)
}

// AwaitCRDs waits until every CRD in the cluster is served.
func (a *APIServer) AwaitCRDs(ctx context.Context) error {
	var all apiextensionsv1.CustomResourceDefinitionList
	if err := a.Client.List(ctx, &all); err != nil {
		return err
	}
	return a.server.Await(ctx, func(ctx context.Context) error {
		for _, crd := range all.Items {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.ListKind})
			if err := a.Client.List(ctx, list, client.Limit(1)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Logs returns the last lines of every program's log, for a failure report.
func (a *APIServer) Logs(lines int) string {
	paths, _ := filepath.Glob(a.path("*.log")) // The pattern is well formed.
	var all strings.Builder
	for _, path := range paths {
		all.WriteString(process.Tail(path, lines))
	}
	return all.String()
}

// Stop ends everything and removes Dir. It may be called twice.
func (a *APIServer) Stop() error {
	a.StopKeepingLogs()
	return os.RemoveAll(a.Dir)
}

// StopKeepingLogs ends everything and leaves the logs in Dir, for use after a failure.
func (a *APIServer) StopKeepingLogs() {
	a.mu.Lock()
	cleanups := a.cleanups
	a.cleanups = nil
	a.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	a.ports.Release()
	_ = os.RemoveAll(a.path("etcd")) // Only saves space.
}

func (a *APIServer) onStop(cleanup func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cleanups = append(a.cleanups, cleanup)
}

func (a *APIServer) path(name string) string { return filepath.Join(a.Dir, name) }
