package live

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// ubuntu is the public template of Ubuntu Server 24.04.
const ubuntu = "01000000-0000-4000-8000-000030240200"

// creation is a server with its disk, or a copy of a disk, that the run created or may have created.
type creation struct {
	// name is the server's hostname, or the copy's title.
	name string
	// server and disk are UUIDs. Both are empty while the outcome is unclear.
	server, disk string
	isCopy       bool
	began        time.Time
	removed      bool
}

func (c *creation) diskTitle() string {
	if c.isCopy {
		return c.name
	}
	return c.name + "-root"
}

// adopt records the UUIDs of the server and of the disk that was ordered with it. Other attached disks are ignored.
func (c *creation) adopt(server *upcloud.Server) {
	c.server = server.UUID
	for _, disk := range server.Disks {
		if c.disk == "" && disk.Title == c.diskTitle() {
			c.disk = disk.UUID
		}
	}
}

// buy is the only way to spend money. The request is not cut short by an interrupt, which would lose the UUID.
// The creation is returned, and kept for the clean-up, unless it was plainly refused.
func (r *run) buy(ctx context.Context, o *order, send func(context.Context, *creation) error) (*creation, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if o.bought {
		return nil, errors.New("an item of the quote was ordered twice")
	}
	made := &creation{name: r.name + "-" + strings.ToLower(rand.Text()[:6]), isCopy: o.plan == "", began: r.Clock.Now()}
	err := send(context.WithoutCancel(ctx), made)
	if upcloud.AsError(err).Status == http.StatusTooManyRequests {
		r.rateLimited.Store(true)
	}
	if err != nil && !upcloud.AsError(err).Unclear() {
		return nil, err
	}
	o.bought = true
	r.mu.Lock()
	r.made = append(r.made, made)
	r.mu.Unlock()
	if err == nil {
		r.say("Created %s.", made.name)
	}
	return made, err
}

// create sends one request.
func (r *run) create(ctx context.Context, o *order, userData string) (*creation, error) {
	return r.buy(ctx, o, func(ctx context.Context, made *creation) error {
		spec := &upcloud.ServerSpec{
			Hostname: made.name, Zone: r.Zone, Plan: o.plan, Labels: r.labels(), UserData: userData, SSHKeys: r.sshKeys, Firewall: !o.firewallOff,
			Disk:       upcloud.DiskSpec{Template: ubuntu, Title: made.diskTitle(), SizeGB: o.diskGB, Tier: o.tier, Labels: r.labels()},
			Interfaces: []upcloud.InterfaceSpec{{Type: "utility", Family: "IPv4"}},
		}
		if o.public {
			spec.Interfaces[0].Type = "public"
		}
		server, err := r.client.CreateServer(ctx, spec)
		made.adopt(&server)
		return err
	})
}

// createPatiently waits out a throttle, which is the one failure that is safe to repeat.
func (r *run) createPatiently(ctx context.Context, o *order, userData string) (made *creation, err error) {
	_ = repeat(ctx, r.Patience, 5*r.Poll, "a creation to be let through", func(ctx context.Context) (bool, error) {
		made, err = r.create(ctx, o, userData)
		return upcloud.KindOf(err) != upcloud.KindThrottled, nil
	})
	return made, err
}

func (r *run) labels() upcloud.Labels { return upcloud.Labels{runLabel: r.name} }
