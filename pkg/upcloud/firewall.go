package upcloud

import (
	"context"
	"encoding/json"
	"net/http"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
)

// FirewallRule is a rule in UpCloud's own form.
type FirewallRule = sdktypes.FirewallRule

// SetFirewall turns a server's firewall on or off.
func (c *Client) SetFirewall(ctx context.Context, uuid string, on bool) error {
	return c.change(ctx, serverCollection, uuid, call{
		operation: "set firewall", method: http.MethodPut, body: request.ModifyServerRequest{Firewall: onOff(on)},
	})
}

// SetFirewallRules replaces all of a server's rules in one step.
func (c *Client) SetFirewallRules(ctx context.Context, uuid string, rules []FirewallRule) error {
	body, err := json.Marshal(request.CreateFirewallRulesRequest{FirewallRules: append(request.FirewallRuleSlice{}, rules...)})
	if err != nil {
		return err
	}
	return c.change(ctx, serverCollection, uuid, call{
		operation: "set firewall rules", method: http.MethodPut, path: "/firewall_rule", body: json.RawMessage(body),
	})
}
