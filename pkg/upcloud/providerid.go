package upcloud

import (
	"regexp"
	"strings"
)

// UpCloud's cloud controller manager writes four slashes, and core matches Nodes by the exact text.
const providerIDPrefix = "upcloud:////"

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// ProviderID returns the Kubernetes provider ID of a server.
func ProviderID(uuid string) string { return providerIDPrefix + uuid }

// ParseProviderID returns the server's UUID, or false if the ID is not an UpCloud server's.
func ParseProviderID(providerID string) (string, bool) {
	uuid, ok := strings.CutPrefix(providerID, providerIDPrefix)
	if !ok || !uuidPattern.MatchString(uuid) {
		return "", false
	}
	return uuid, true
}
