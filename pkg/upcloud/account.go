package upcloud

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

type Account struct {
	// Credits are in cents. They are nil for an account that may not see them.
	Credits *float64  `json:"credits"`
	Limits  Resources `json:"resource_limits"`
	// Trial is true in trial mode, which has low quotas and a firewall that cannot be changed.
	Trial bool `json:"-"`
}

// UnmarshalJSON accepts trial_mode as 1, true or "yes". It is documented as 0 or 1, but UpCloud writes other flags in
// all of these forms.
func (a *Account) UnmarshalJSON(data []byte) error {
	type plain Account
	wire := struct {
		*plain
		TrialMode json.RawMessage `json:"trial_mode"`
	}{plain: (*plain)(a)}
	err := json.Unmarshal(data, &wire)
	a.Trial = slices.Contains([]string{"1", "true", "yes"}, strings.Trim(string(wire.TrialMode), `"`))
	return err
}

// Resources are the amounts that quotas count, by UpCloud's name for each. What is unlimited or unknown is absent.
type Resources map[string]int

// UnmarshalJSON leaves out each entry that is not a whole number, such as the null of an unlimited resource.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var wire map[string]json.RawMessage
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*r = Resources{}
	for name, raw := range wire {
		if amount, err := strconv.Atoi(string(raw)); err == nil {
			(*r)[name] = amount
		}
	}
	return nil
}

// OutOfCredits reports whether the balance is empty, at which UpCloud shuts every server down unless it lets the
// account run into debt.
func (a *Account) OutOfCredits() bool { return a.Credits != nil && *a.Credits <= 0 }

func (c *Client) GetAccount(ctx context.Context) (Account, error) {
	return readOptional(ctx, c, "get account", "/account", at[Account]("account"))
}

// GetUsage returns how much of its quotas the account uses.
func (c *Client) GetUsage(ctx context.Context) (Resources, error) {
	return readOptional(ctx, c, "get usage", "/account/resource-usage", at[Resources]())
}
