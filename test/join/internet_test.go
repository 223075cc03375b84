//go:build join

package join

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
)

const (
	// internetURL is both a web server and a proxy, which answers for every host itself.
	internetURL = "http://" + gateway
	downloadURL = internetURL + "/release"
	// The registry never answers for the first of these, and does not have the second.
	stalledRepository = "stalled"
	missingRepository = "missing"
)

// internet is all that machines can download: published files, Debian's packages, and busybox under any image's name.
type internet struct {
	// ca signs the HTTPS hosts, which are reached through the proxy. No template trusts it.
	ca       string
	secure   *httptest.Server
	manifest string

	mu    sync.Mutex
	files map[string]string
	asked []string
}

func startInternet() *internet {
	GinkgoHelper()
	i := &internet{files: map[string]string{}}
	layer := archive(map[string]string{"busybox": string(must(os.ReadFile("/bin/busybox")))})
	config := fmt.Sprintf(`{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": ["/busybox", "sleep", "86400"]}, `+
		`"rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}`, checksum(layer))
	blob := func(kind, content string) string {
		i.publish("sha256:"+checksum(content), content)
		return fmt.Sprintf(`{"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %d}`, kind, checksum(content), len(content))
	}
	i.manifest = fmt.Sprintf(`{"schemaVersion": 2, "config": %s, "layers": [%s]}`, blob("config.v1+json", config), blob("layer.v1.tar", layer))

	chain, key, err := certutil.GenerateSelfSignedCertKey("mirror.invalid", nil, []string{"downloads.invalid", "github.com"})
	Expect(err).NotTo(HaveOccurred())
	i.ca = string(must(certutil.EncodeCertificates(must(certutil.ParseCertsPEM(chain))[1])))
	i.secure = httptest.NewUnstartedServer(i)
	i.secure.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(chain, key))}}
	i.secure.StartTLS()
	DeferCleanup(i.secure.Close)

	plain := &httptest.Server{Listener: must(new(net.ListenConfig).Listen(context.Background(), "tcp", gateway+":80")), Config: &http.Server{Handler: i}}
	plain.Start()
	DeferCleanup(plain.Close)
	DeferCleanup(plain.CloseClientConnections)
	return i
}

func (i *internet) publish(path, content string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.files[path] = content
}

// requests lists the host and path of each.
func (i *internet) requests() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.asked)
}

func (i *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if strings.Contains(name, "/blobs/") {
		name = path.Base(name)
	}
	i.mu.Lock()
	i.asked = append(i.asked, r.Host+r.URL.Path)
	content, found := i.files[name]
	i.mu.Unlock()
	switch {
	case r.Method == http.MethodConnect:
		if in, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(in, "HTTP/1.1 200 OK\r\n\r\n")
			relay(r.Context(), in, i.secure.Listener.Addr().String())
		}
	case found:
		fmt.Fprint(w, content)
	case strings.HasPrefix(name, "/debian/"):
		http.ServeFile(w, r, images+"/packages/"+path.Base(name))
	case strings.HasPrefix(name, "/v2/"+stalledRepository+"/"):
		<-r.Context().Done()
	case strings.Contains(name, "/manifests/") && !strings.HasPrefix(name, "/v2/"+missingRepository+"/"):
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Docker-Content-Digest", "sha256:"+checksum(i.manifest))
		fmt.Fprint(w, i.manifest)
	default:
		http.NotFound(w, r)
	}
}

func checksum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func archive(files map[string]string) string {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for name, content := range files {
		Expect(writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})).To(Succeed())
		must(io.WriteString(writer, content))
	}
	Expect(writer.Close()).To(Succeed())
	return out.String()
}

func compressed(content string) string {
	var out bytes.Buffer
	writer := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(io.WriteString(writer, content))
	Expect(writer.Close()).To(Succeed())
	return out.String()
}
