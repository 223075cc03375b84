package live

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// dialTimeout is also how finely a firewall that drops packets can be timed.
const dialTimeout = 2 * time.Second

// Guest sets up the script on the first server. It has no defaults, so that no test can reach a real host by omission.
type Guest struct {
	Listen netip.AddrPort
	// Manifest is the URL that the server fetches.
	Manifest string
}

// guestProgram is Python, which every image with cloud-init has.
//
//go:embed guest.py
var guestProgram string

// guestScript is user data of exactly the given size.
func (r *run) guestScript(size int) string {
	const padding = "# padding to find the size limit\n"
	script := fmt.Sprintf("#!/usr/bin/env python3\nNAME, HOST, PORT, MANIFEST = %q, %q, %d, %q\n%s",
		r.name, r.Guest.Listen.Addr(), r.Guest.Listen.Port(), r.Guest.Manifest, guestProgram)
	// It does not end in white space, which might be trimmed on the way.
	return (script + strings.Repeat(padding, size/len(padding)+1))[:size-1] + "#"
}

// greeting is what the script on the server reports when the run connects to it.
type greeting struct{ userDataBytes, registryStatus int }

// askGuest answers the questions that need a connection to the server.
func (r *run) askGuest(ctx context.Context, server *first) {
	rulesErr := r.setRules(ctx, server.server, admitAll)
	if !r.account.trial() && upcloud.AsError(rulesErr).Code == "TRIAL_FIREWALL" {
		r.account.Trial = json.RawMessage("true")
		r.settle(qTrial, "yes: trial_mode does not say so, but rules get TRIAL_FIREWALL")
	}
	if r.account.trial() {
		r.accepted(qTrialRules, rulesErr, upcloud.KindForbidden)
	}
	address, hello, err := r.awaitGuest(ctx, server.server)
	if err != nil {
		for _, q := range []*question{qUserDataWhole, qRegistry, qFirewall} {
			r.unsettled(q, err)
		}
		return
	}
	if sent := server.userDataKiB << 10; hello.userDataBytes == sent {
		r.settle(qUserDataWhole, "yes: all %d KiB", server.userDataKiB)
	} else {
		r.settle(qUserDataWhole, "no: %d of %d bytes", hello.userDataBytes, sent)
	}
	switch hello.registryStatus {
	case http.StatusOK:
		r.settle(qRegistry, "yes, for this one address; others may be refused")
	case http.StatusForbidden:
		r.settle(qRegistry, "no: 403, for this one address")
	case 0:
		r.unsettled(qRegistry, reason("the server could not connect to it"))
	default:
		r.unsettled(qRegistry, reason(fmt.Sprintf("it answered %d, which is neither the manifest nor a block", hello.registryStatus)))
	}
	if rulesErr != nil {
		r.unsettled(qFirewall, rulesErr)
	} else {
		r.askFirewall(ctx, server.server, address)
	}
}

func (r *run) awaitGuest(ctx context.Context, uuid string) (address string, hello greeting, err error) {
	if r.Dial == nil {
		return "", hello, reason("this run connects to no server")
	}
	r.say("Waiting for its user data to run.")
	err = repeatOn(ctx, r.Clock, r.Patience, r.Poll, "the server's script to answer", func(ctx context.Context) (answered bool, err error) {
		if address == "" {
			if address, err = r.guestAddress(ctx, uuid); err != nil {
				return false, err
			}
		}
		hello, answered = r.greet(ctx, address)
		return answered, nil
	})
	return address, hello, err
}

func (r *run) guestAddress(ctx context.Context, uuid string) (string, error) {
	details, err := get[struct {
		Server struct {
			Addresses struct {
				All []struct{ Access, Family, Address string } `json:"ip_address"`
			} `json:"ip_addresses"`
		} `json:"server"`
	}](ctx, r.raw, "get server", "/server/"+uuid)
	for _, a := range details.Server.Addresses.All {
		if a.Access == "public" && a.Family == "IPv4" && a.Address != "" {
			return net.JoinHostPort(a.Address, strconv.Itoa(int(r.Guest.Listen.Port()))), nil
		}
	}
	return "", cmp.Or[error](err, reason("the server has no public address"))
}

// greet counts only this run's script as an answer, and not a proxy that takes every connection.
func (r *run) greet(ctx context.Context, address string) (hello greeting, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	connection, err := r.Dial(ctx, "tcp", address)
	if err != nil {
		return hello, false
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(dialTimeout))
	line, _ := io.ReadAll(io.LimitReader(connection, 100))
	_, err = fmt.Sscanf(string(line), r.name+" %d %d\n", &hello.userDataBytes, &hello.registryStatus)
	return hello, err == nil
}
