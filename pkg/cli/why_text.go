package cli

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/why"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// reason adds a reason's message after the lead, and its fix, if any, on an indented second line.
func (p *page) reason(lead, indent string, reason why.Reason) {
	p.lines(lead + reason.Message)
	if reason.Fix != "" {
		p.lines(indent + "fix: " + reason.Fix)
	}
}

func (p *page) wait(lead string, stages []purchase.Stage) {
	if len(stages) > 0 {
		p.lines(lead + strings.Join(lo.Map(stages, func(stage purchase.Stage, _ int) string {
			return fmt.Sprintf("%s %.0f s", stage.Name, stage.Seconds)
		}), ", "))
	}
}

func (p *page) podAnswer(a *why.PodAnswer) {
	p.reason(fmt.Sprintf("Pod %s/%s: ", a.Namespace, a.Name), "  ", a.Reason)
	p.wait("  Its wait for the node: ", a.Wait)
	if len(a.NodePools) > 0 {
		p.lines("")
	}
	relevant, others := why.Relevant(a.NodePools)
	for _, pool := range relevant {
		p.reason("NodePool "+pool.NodePool+": ", "  ", pool.Reason)
	}
	if len(others) > 0 {
		p.lines("Not meant for it: " + pretty.Slice(lo.Map(others, func(pool why.PoolAnswer, _ int) string {
			return fmt.Sprintf("%s (%s)", pool.NodePool, pool.Code)
		}), shownSubjects))
	}
}

func (p *page) waiting(groups []why.Waiting) {
	for _, group := range groups {
		p.reason(fmt.Sprintf("Waiting, %s of %s: ", advice.Count(group.Pods, "pod"), group.Workload), "  ", group.Example.Cause())
	}
}

func (p *page) workloadAnswer(a *why.WorkloadAnswer) {
	p.reason(fmt.Sprintf("%s, %d of %d ready: ", a.Ref, a.Ready, a.Wanted), "  ", a.Reason)
	// The first group is the answer itself, unless something else comes before it.
	p.waiting(lo.Filter(a.Waiting, func(group why.Waiting, i int) bool { return i > 0 || group.Example.Cause().Code != a.Code }))
}

func (p *page) nodePoolAnswer(a *why.NodePoolAnswer) {
	p.paragraph(fmt.Sprintf("NodePool %s: %s, %.4f %s an hour", a.NodePool, advice.Count(a.Nodes, "node"), a.HourlyCost, a.Currency))
	if a.Verdict == why.No {
		p.reason("It cannot grow: ", "  ", a.Reason)
		p.waiting(a.Waiting)
	} else {
		p.waiting(a.Waiting)
		p.reason("It can grow: for the smallest pod it ", "  ", a.Reason)
	}
	if a.Roll != nil {
		p.lines("It is replacing its nodes: "+a.Roll.Progress(), "  "+a.Roll.Cause)
	}
	for _, reason := range a.Stays {
		p.reason("It keeps nodes: ", "  ", reason)
	}
}

func (p *page) nodeAnswer(a *why.NodeAnswer) {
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
	p.lines(strings.TrimSuffix(title+": "+strings.Join(lo.Compact(facts), ", "), ": "))
	if a.Stays[0].Code == why.Gone {
		p.lines("", "It is gone: "+a.Stays[0].Message+".")
		return
	}
	if a.Drift != "" {
		p.lines("", "It has drifted: "+a.Drift+".")
	}
	if a.Bought != nil {
		p.lines("", "Why it was bought, at "+a.Bought.At.Format(time.RFC3339)+":", "  - "+a.Bought.Message)
		p.wait("  - its start: ", a.Wait)
	}
	p.lines("", "Why it is still there:")
	for _, reason := range a.Stays {
		p.reason("  - ", "    ", reason)
	}
	if s := a.Server; s != nil {
		p.lines("", "Server "+s.UUID+":")
		addresses := strings.Join(lo.Map(s.Addresses, func(address netip.Addr, _ int) string { return address.String() }), ", ")
		for _, row := range [][2]string{
			{"hostname", s.Hostname}, {"state", s.State}, {"addresses", addresses},
			{"left out", s.Unread}, {"access", s.Access}, {"read", strings.Join(s.Logs, ", then ")},
		} {
			if row[1] != "" {
				p.lines(fmt.Sprintf("  %-10s %s", row[0], row[1]))
			}
		}
	} else if !a.ExpiresAt.IsZero() {
		p.lines("", "It expires at "+a.ExpiresAt.Format(time.RFC3339)+".")
	}
}
