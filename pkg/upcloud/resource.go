package upcloud

import (
	"context"
	"net/http"
	"regexp"
	"strings"
)

// UpCloud's cloud controller manager writes four slashes, and core matches Nodes by the exact text.
const providerIDPrefix = "upcloud:////"

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func ProviderID(uuid string) string { return providerIDPrefix + uuid }

// ParseProviderID returns the server's UUID, or false if the ID is not an UpCloud server's.
func ParseProviderID(providerID string) (string, bool) {
	uuid, ok := strings.CutPrefix(providerID, providerIDPrefix)
	if !ok || !uuidPattern.MatchString(uuid) {
		return "", false
	}
	return uuid, true
}

// collection is a kind of resource that the API addresses by UUID.
type collection struct {
	path string
	// goneCode, if set, is the only error code that shows a resource to be gone. A gateway's 404 does not.
	goneCode string
}

var (
	serverCollection      = collection{path: "/server", goneCode: "SERVER_NOT_FOUND"}
	storageCollection     = collection{path: "/storage", goneCode: "STORAGE_NOT_FOUND"}
	serverGroupCollection = collection{path: "/server-group"}
	clusterCollection     = collection{path: "/kubernetes"}
)

// address puts a resource's path before the call's own. It keeps text that is not a UUID out of the URL, where it could
// name another resource.
func (in collection) address(uuid string, request *call) error {
	uuid = strings.ToLower(uuid)
	if !uuidPattern.MatchString(uuid) {
		return &Error{Operation: request.operation, Kind: KindNotFound, Message: "that is not a UUID", Unsent: true}
	}
	request.path = in.path + "/" + uuid + request.path
	return nil
}

// checkGone turns a not-found error without the collection's goneCode into KindUnavailable.
func (in collection) checkGone(err error) error {
	if failure := AsError(err); failure.Kind == KindNotFound && in.goneCode != "" && failure.Code != in.goneCode {
		failure.Kind = KindUnavailable
	}
	return err
}

// readResource reads one resource, or a path below it.
func readResource[T any](ctx context.Context, c *Client, in collection, uuid string, request call, decode decoder[T]) (value T, err error) {
	if err := in.address(uuid, &request); err != nil {
		return value, err
	}
	request.method = http.MethodGet
	value, err = get(ctx, c, request, decode)
	return value, in.checkGone(err)
}

// change sends a call whose path is relative to a resource's.
func (c *Client) change(ctx context.Context, in collection, uuid string, request call) error {
	if err := in.address(uuid, &request); err != nil {
		return err
	}
	_, err := c.send(ctx, request)
	return in.checkGone(err)
}
