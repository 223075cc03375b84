// Package upcloud is the one place that speaks to the UpCloud API. It gives every call a deadline and a rate limit, and
// sorts failures by what the caller should do next. Answers are decoded here because the SDK's types drop fields that
// we need, such as a listed server's labels.
package upcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/client"
)

const (
	// DefaultTimeout covers a server creation, the slowest call, which takes up to 17 s.
	DefaultTimeout = 30 * time.Second
	// optionalTimeout is short, as the caller can carry on without the answer.
	optionalTimeout = 5 * time.Second
	readAttempts    = 3
	readRetryDelay  = 250 * time.Millisecond
)

type Config struct {
	Credentials Credentials
	// BaseURL replaces the real API's address, without the version.
	BaseURL string
	// Timeout bounds each request.
	Timeout   time.Duration
	UserAgent string
	// Transport, if set, takes the place of the network, for tests.
	Transport http.RoundTripper
	// Lease, if set, must be held for every call but a read.
	Lease Lease
	// Observe is told of each request that was sent. The kind is empty on success.
	Observe func(operation string, kind Kind, took time.Duration)
}

// Client calls the UpCloud API. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
	pacer  *pacer
	// session is nil for NoAccount.
	session atomic.Pointer[session]
}

type session struct {
	sdk         *sdk.Client
	credentials Credentials
}

// NewClient checks the configuration and makes no call.
func NewClient(config Config) (*Client, error) {
	if err := errors.Join(config.Credentials.Validate(), ValidateBaseURL(config.BaseURL)); err != nil {
		return nil, err
	}
	config.BaseURL = strings.TrimRight(cmp.Or(config.BaseURL, sdk.APIBaseURL), "/")
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	// The SDK's transport never reuses a connection, so a creation cannot be lost on one that went stale.
	c := &Client{config: config, http: sdk.NewDefaultHTTPClient(), pacer: newPacer()}
	// Following a redirect could repeat a creation.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.SetCredentials(config.Credentials)
	checkLeaseOnWrite(c.http.Transport.(*http.Transport))
	c.http.Transport = &transport{next: cmp.Or(config.Transport, c.http.Transport)}
	return c, nil
}

// NoAccount returns a Client that sends nothing, and answers every call as forbidden.
func NoAccount() *Client { return &Client{pacer: newPacer()} }

// ValidateBaseURL refuses the values for which the SDK would silently choose the real API.
func ValidateBaseURL(raw string) error {
	if raw == "" {
		return nil
	}
	u, err := url.Parse(raw)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	if !isHTTP || u.User != nil || strings.ContainsAny(raw, "?# ") {
		return fmt.Errorf("%s must be a URL such as http://127.0.0.1:8080, with no user or query; unset it to use UpCloud",
			sdk.EnvDebugAPIBaseURL)
	}
	return nil
}

// SetCredentials makes later calls use credentials, and reports whether they differ from the current ones.
func (c *Client) SetCredentials(credentials Credentials) bool {
	if current := c.session.Load(); current != nil && current.credentials == credentials {
		return false
	}
	options := []sdk.ConfigFn{sdk.WithBaseURL(c.config.BaseURL), sdk.WithHTTPClient(c.http)}
	if credentials.Token != "" {
		options = append(options, sdk.WithBearerAuth(credentials.Token))
	}
	client := sdk.New(credentials.Username, credentials.Password, options...)
	client.UserAgent = strings.TrimSpace(c.config.UserAgent + " " + client.UserAgent)
	c.session.Store(&session{sdk: client, credentials: credentials})
	return true
}

type call struct {
	// operation names the endpoint in errors, metrics and pauses.
	operation string
	method    string
	path      string
	body      json.Marshaler
	// secret is a part of the body that an error must not quote.
	secret string
	// optional is true for an endpoint that is not needed to launch or remove nodes.
	optional bool
}

// send makes one attempt. The deadline starts after any wait for the rate limit, so that queueing cannot cut a
// creation short.
func (c *Client) send(ctx context.Context, request call) ([]byte, error) {
	if c.session.Load() == nil {
		return nil, &Error{Operation: request.operation, Kind: KindForbidden, Message: "this needs an account: set UPCLOUD_TOKEN"}
	}
	var body []byte
	if request.body != nil {
		var err error
		if body, err = request.body.MarshalJSON(); err != nil {
			return nil, fmt.Errorf("encoding the request to %s, %w", request.operation, err)
		}
	}
	if err := c.pacer.wait(ctx, request, c.config.Timeout); err != nil {
		return nil, &Error{
			Operation: request.operation, Kind: KindThrottled, Message: err.Error(), Unsent: true, RetryAfter: c.pacer.remaining(request),
		}
	}
	ctx, err := c.awaitLease(ctx, request)
	if err != nil {
		return nil, err
	}
	timeout := c.config.Timeout
	if request.optional {
		timeout = min(timeout, optionalTimeout)
	}
	caller := ctx
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	current := c.session.Load()
	started := time.Now()
	ctx, exchange := withExchange(ctx)
	answer, err := current.do(ctx, request, body)
	if err != nil {
		err = classify(request, err, exchange, current.credentials)
	}
	// That one caller stopped waiting says nothing of how long the endpoint would have taken.
	callerGaveUp := caller.Err() != nil && AsError(err).Status == 0
	c.pacer.record(request, outcome{err: err, timedOut: ctx.Err() != nil && !callerGaveUp, callerGaveUp: callerGaveUp})
	if c.config.Observe != nil {
		c.config.Observe(request.operation, KindOf(err), time.Since(started))
	}
	return answer, err
}

func (s *session) do(ctx context.Context, request call, body []byte) ([]byte, error) {
	switch request.method {
	case http.MethodPost:
		return s.sdk.Post(ctx, request.path, body)
	case http.MethodPut:
		return s.sdk.Put(ctx, request.path, body)
	case http.MethodDelete:
		return s.sdk.Delete(ctx, request.path)
	default:
		return s.sdk.Get(ctx, request.path)
	}
}

func read[T any](ctx context.Context, c *Client, operation, path string, decode decoder[T]) (T, error) {
	return get(ctx, c, call{operation: operation, method: http.MethodGet, path: path}, decode)
}

func readOptional[T any](ctx context.Context, c *Client, operation, path string, decode decoder[T]) (T, error) {
	return get(ctx, c, call{operation: operation, method: http.MethodGet, path: path, optional: true}, decode)
}

// get is the only kind of call that is retried here, as repeating it changes nothing.
func get[T any](ctx context.Context, c *Client, request call, decode decoder[T]) (T, error) {
	var zero T
	answer, err := c.send(ctx, request)
	// Only 429 and 5xx answers are retried. A call with no answer may already have used its whole timeout.
	for attempt := 1; attempt < readAttempts && isRetryable(AsError(err).Status); attempt++ {
		if sleep(ctx, jitter(readRetryDelay<<(attempt-1))) != nil {
			break
		}
		previous := err
		// If the pacer held the retry back, UpCloud's previous error is the more useful one.
		answer, err = c.send(ctx, request)
		if AsError(err).Unsent {
			return zero, previous
		}
	}
	if err != nil {
		return zero, err
	}
	value, err := decode(answer)
	if err != nil {
		return zero, unreadable(request.operation)
	}
	return value, nil
}

// Trouble returns the latest failure if every call since some time has met an outage, a throttle or bad credentials,
// and how long that has lasted.
func (c *Client) Trouble() (*Error, time.Duration) { return c.pacer.trouble() }
