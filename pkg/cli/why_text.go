package cli

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
)

// reasonLines returns a reason's message after the lead, and its fix, if any, on an indented second line.
func reasonLines(lead, indent string, reason why.Reason) []string {
	lines := []string{lead + reason.Message}
	if reason.Fix != "" {
		lines = append(lines, indent+"fix: "+reason.Fix)
	}
	return lines
}

func podLines(a *why.PodAnswer) []string {
	lines := reasonLines(fmt.Sprintf("Pod %s/%s: ", a.Namespace, a.Name), "  ", a.Reason)
	if len(a.NodePools) > 0 {
		lines = append(lines, "")
	}
	for _, pool := range a.NodePools {
		lines = append(lines, reasonLines("NodePool "+pool.NodePool+": ", "  ", pool.Reason)...)
	}
	return lines
}

func nodeLines(a *why.NodeAnswer) []string {
	facts := []string{a.Plan, a.Zone}
	if a.HourlyPrice > 0 {
		facts = append(facts, strings.TrimSpace(fmt.Sprintf("%.4f %s", a.HourlyPrice, a.Currency))+" an hour")
	}
	if a.NodePool != "" {
		facts = append(facts, "NodePool "+a.NodePool)
	}
	if a.Node != "" && a.NodeClaim != "" && a.NodeClaim != a.Node {
		facts = append(facts, "NodeClaim "+a.NodeClaim)
	}
	title := "Node " + a.Node
	if a.Node == "" {
		title = "NodeClaim " + a.NodeClaim
	}
	lines := []string{strings.TrimSuffix(title+": "+strings.Join(lo.Compact(facts), ", "), ": ")}
	if a.Bought != nil {
		lines = append(lines, "", "Why it was bought, at "+a.Bought.At.Format(time.RFC3339)+":", "  - "+a.Bought.Message)
	}
	lines = append(lines, "", "Why it is still there:")
	for _, reason := range a.Stays {
		lines = append(lines, reasonLines("  - ", "    ", reason)...)
	}
	if s := a.Server; s != nil {
		lines = append(lines, "", "Server "+s.UUID+":")
		addresses := strings.Join(lo.Map(s.Addresses, func(address netip.Addr, _ int) string { return address.String() }), ", ")
		for _, row := range [][2]string{
			{"hostname", s.Hostname}, {"state", s.State}, {"addresses", addresses},
			{"left out", s.Unread}, {"access", s.Access}, {"read", strings.Join(s.Logs, ", then ")},
		} {
			if row[1] != "" {
				lines = append(lines, fmt.Sprintf("  %-10s %s", row[0], row[1]))
			}
		}
	} else if !a.ExpiresAt.IsZero() {
		lines = append(lines, "", "It expires at "+a.ExpiresAt.Format(time.RFC3339)+".")
	}
	return lines
}
