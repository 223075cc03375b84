package rig

import (
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/utils/clock"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// Bubble runs a spec under testing/synctest, for rules that involve real timers or several goroutines. Time passes only
// while every goroutine waits, so the spec sees the same times on any machine. It uses package time, and not r.Clock.
// t is the suite's.
func Bubble(t *testing.T, config simulator.Config, spec func(context.Context, *Rig)) {
	// A cache that cleans itself, as core's recorder has, starts a goroutine that never ends. No bubble may hold one.
	r := newRig()
	synctest.Test(t, func(t *testing.T) {
		defer GinkgoRecover()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r.Simulator = simulator.New(config)
		r.clock = clock.RealClock{}
		defer r.Simulator.Close()

		// A goroutine that waits on a socket keeps the bubble's time from passing.
		pipes := &pipeListener{accepted: make(chan net.Conn), closed: ctx.Done()}
		server := &http.Server{Handler: r.Simulator}
		go func() { _ = server.Serve(pipes) }()
		defer server.Close()
		defer cancel()
		r.url = "http://127.0.0.1"
		r.transport = &http.Transport{DialContext: pipes.dial, DisableKeepAlives: true}

		r.start(ctx)
		spec(ctx, r)
	})
}

// pipeListener connects a client to a server in memory.
type pipeListener struct {
	accepted chan net.Conn
	closed   <-chan struct{}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.accepted <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.accepted:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (*pipeListener) Close() error { return nil }

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
