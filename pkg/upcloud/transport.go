package upcloud

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// A page of a thousand servers takes about 2 MiB.
	maxAnswerBytes = 16 << 20
	// A Retry-After beyond maxRetryAfter is taken for a mistake, and counts as fallbackRetryAfter.
	maxRetryAfter      = 10 * time.Minute
	fallbackRetryAfter = time.Minute
)

// exchange keeps the facts about one request that the SDK does not pass on.
type exchange struct {
	connected  atomic.Bool
	retryAfter time.Duration
}

type exchangeKey struct{}

func withExchange(ctx context.Context) (context.Context, *exchange) {
	e := &exchange{}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) }})
	return context.WithValue(ctx, exchangeKey{}, e), e
}

type transport struct {
	next http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	if e, ok := request.Context().Value(exchangeKey{}).(*exchange); ok {
		e.retryAfter = parseRetryAfter(response.Header.Get("Retry-After"))
	}
	return response, nil
}

// isRetryable reports whether an HTTP status says that UpCloud is overloaded or failing.
func isRetryable(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

func parseRetryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = max(time.Until(date), 0)
	}
	if wait > maxRetryAfter {
		return fallbackRetryAfter
	}
	return wait
}
