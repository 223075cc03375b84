package servingcert

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"

	// The tags of a GeneralName in RFC 5280.
	tagDNSName   = 2
	tagIPAddress = 7
)

var subjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

// waitingNode returns the name of the node that made an open request for a serving certificate, or "".
func waitingNode(csr *signingRequest) string {
	name, isNode := strings.CutPrefix(csr.Spec.Username, nodeUserPrefix)
	if !isNode || csr.Spec.SignerName != certificatesv1.KubeletServingSignerName {
		return ""
	}
	for _, condition := range csr.Status.Conditions {
		switch condition.Type {
		case certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed:
			return ""
		}
	}
	return name
}

// parse returns a request that has the form of a kubelet's. Its names and addresses are still to be checked.
func parse(spec *certificatesv1.CertificateSigningRequestSpec) (*x509.CertificateRequest, error) {
	if !slices.Contains(spec.Groups, nodesGroup) {
		return nil, fmt.Errorf("the requester is not in the group %s", nodesGroup)
	}
	// A kubelet asks for key encipherment only with an RSA key.
	usages := lo.Without(lo.Uniq(spec.Usages), certificatesv1.UsageKeyEncipherment)
	if !lo.ElementsMatch(usages, []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth}) {
		return nil, fmt.Errorf("its usages are %q, and must be digital signature and server auth, with or without key encipherment",
			spec.Usages)
	}
	block, _ := pem.Decode(spec.Request)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("it holds no certificate request in PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it cannot be read: %w", err)
	case !isNodeSubject(request.Subject, spec.Username):
		return nil, fmt.Errorf("its subject is %q, and must be CN=%s,O=%s", request.Subject, spec.Username, nodesGroup)
	case !lo.EveryBy(request.Extensions, hasOnlyHosts):
		return nil, errors.New("it asks for more than DNS names and IP addresses")
	case len(request.DNSNames)+len(request.IPAddresses) == 0:
		return nil, errors.New("it has no DNS name or IP address")
	}
	return request, nil
}

// isNodeSubject reports whether a subject has the node's user name, the group of nodes, and nothing else.
func isNodeSubject(subject pkix.Name, username string) bool {
	return subject.CommonName == username && slices.Equal(subject.Organization, []string{nodesGroup}) && len(subject.Names) == 2
}

// hasOnlyHosts reads the extension itself, because crypto/x509 skips the kinds of name that it does not know.
func hasOnlyHosts(extension pkix.Extension) bool {
	var names []asn1.RawValue
	rest, err := asn1.Unmarshal(extension.Value, &names)
	if !extension.Id.Equal(subjectAltName) || err != nil || len(rest) > 0 {
		return false
	}
	return lo.EveryBy(names, func(name asn1.RawValue) bool {
		return name.Class == asn1.ClassContextSpecific && !name.IsCompound && (name.Tag == tagDNSName || name.Tag == tagIPAddress)
	})
}

// checkHosts returns an error for a name or address that is not the server's.
func checkHosts(request *x509.CertificateRequest, node string, server *upcloud.Server) error {
	// A kubelet chooses its Node's provider ID, so the hostname alone ties the requester to the server.
	if node != server.Hostname {
		return fmt.Errorf("the node is named %q, and its server %q; register the node by its server's hostname", node, server.Hostname)
	}
	for _, name := range request.DNSNames {
		if !strings.EqualFold(name, server.Hostname) {
			return fmt.Errorf("the DNS name %q is not the server's hostname, %q", name, server.Hostname)
		}
	}
	for _, ip := range request.IPAddresses {
		if address, _ := netip.AddrFromSlice(ip); !slices.Contains(server.Addresses, address.Unmap()) {
			return fmt.Errorf("the address %s is not one of the server's at UpCloud, %s; give the kubelet one of those as its node IP",
				ip, server.Addresses)
		}
	}
	return nil
}
