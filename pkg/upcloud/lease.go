package upcloud

import (
	"context"
	"errors"
	"net"
	"net/http"
)

// Lease says whether this replica may change anything at UpCloud.
type Lease interface {
	Held() bool
	// Await returns nil once the lease is held.
	Await(ctx context.Context) error
}

var errLeaseLapsed = errors.New("this replica is not sure that it still leads")

type leaseKey struct{}

// awaitLease holds back a call that changes something. Its request must be sent with the returned context.
func (c *Client) awaitLease(ctx context.Context, request call) (context.Context, error) {
	if c.config.Lease == nil || request.method == http.MethodGet {
		return ctx, nil
	}
	if c.config.Lease.Await(ctx) != nil {
		return ctx, &Error{Operation: request.operation, Kind: KindThrottled, Message: errLeaseLapsed.Error(), Unsent: true}
	}
	return context.WithValue(ctx, leaseKey{}, c.config.Lease), nil
}

// checkLeaseOnWrite covers a pause that begins after awaitLease, while the request's connection is being set up. It
// needs a transport that gives each request a connection of its own.
func checkLeaseOnWrite(transport *http.Transport) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if lease, needed := ctx.Value(leaseKey{}).(Lease); needed && err == nil {
			return leasedConn{Conn: conn, lease: lease}, nil
		}
		return conn, err
	}
}

type leasedConn struct {
	net.Conn
	lease Lease
}

func (c leasedConn) Write(data []byte) (int, error) {
	if !c.lease.Held() {
		return 0, errLeaseLapsed
	}
	return c.Conn.Write(data)
}
