package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// nearLimit is the share of a quota from which its use is worth a warning.
	nearLimit = 0.8
	// optional is the fix for a part of the account that cannot be read.
	optional = "nothing, as launches work without it; to see it here and in the metrics, allow the UpCloud account to read it"
)

func (c *checker) checkSettings(context.Context) {
	if c.DeploymentErr != nil {
		c.warn("the controller's own settings are unknown: "+c.DeploymentErr.Error(),
			"give them as flags, or run the command in the controller's pod")
	}
	// checkCredentials reports a problem with the credentials.
	credentials := c.Options.Credentials.Validate()
	problems := lo.Reject(c.Problems, func(err error, _ int) bool {
		return credentials != nil && strings.HasPrefix(err.Error(), credentials.Error())
	})
	for _, problem := range problems {
		c.addError(problem, "correct the flag, the variable or the chart's value")
	}
	if len(problems) > 0 {
		return
	}
	message := fmt.Sprintf("cluster %s in %s", c.Options.ClusterName, c.Options.ClusterZone)
	if c.Deployment != "" {
		message += ", with the settings of Deployment " + c.Deployment
	}
	c.pass("%s", message)
}

func (c *checker) checkCredentials(ctx context.Context) {
	if err := c.Options.Credentials.Validate(); err != nil {
		c.addError(err, "correct the variables, or the keys of the credentials Secret")
		return
	}
	if c.Options.ClientTimeout <= 0 || c.Start(ctx) != nil {
		c.skip("needs valid settings")
		return
	}
	if _, err := c.ZoneIDs(ctx); err != nil {
		c.callFailed(Failed, err)
		return
	}
	c.hasAccount = true
	if c.Options.Credentials.Token != "" {
		c.pass("UpCloud accepts the token")
	} else {
		c.pass("UpCloud accepts the username and password")
	}
}

func (c *checker) checkCredits(ctx context.Context) {
	c.quotaErr = c.InstanceTypes.Quota.Refresh(ctx)
	// The prices are loaded only for their currency. checkCatalogue reports a failure to load them.
	_ = c.Pricing.Refresh(ctx)
	balance := c.InstanceTypes.Quota.Account()
	switch credits := balance.Credits; {
	case credits == nil:
		c.warn("the balance could not be read", optional)
	case *credits <= 0:
		c.warn("the balance is empty, so UpCloud launches nothing and shuts servers down, "+
			"unless it lets this account run below zero", upcloud.KindNoCredits.Advice())
	default:
		c.pass("%s", strings.TrimSpace(fmt.Sprintf("%.2f %s", *credits/100, c.InstanceTypes.Currency())))
	}
	if balance.Trial {
		c.begin("trial")
		c.warn("this is a trial account: its quotas are low, it cannot set firewall rules, "+
			"and its firewall lets servers connect out only to common web ports, "+
			"so not to an API server's public address on port 6443", upcloud.KindTrial.Advice())
	}
}

// checkQuotas fails if cores or memory are used up, since every server needs those. Other quotas only warn here, and
// the check of each NodeClass shows whether they block it.
func (c *checker) checkQuotas(context.Context) {
	if c.quotaErr != nil {
		c.warn(c.quotaErr.Error(), optional)
		return
	}
	balance := c.InstanceTypes.Quota.Account()
	var roomy []string
	for _, q := range balance.Quotas {
		use := fmt.Sprintf("%d of %d %s", q.Used, q.Limit, q.Resource)
		switch essential := q.Resource == quota.Cores || q.Resource == quota.MemoryMiB; {
		case essential && q.Used >= q.Limit:
			c.fail(balance.Cause("the account uses "+use), upcloud.KindQuota.Advice())
			c.blame(q.Resource)
		case q.Used > 0 && float64(q.Used) >= nearLimit*float64(q.Limit):
			c.warn(balance.Cause("the account uses "+use), upcloud.KindQuota.Advice())
			c.blame(q.Resource)
		case essential || q.Used > 0:
			roomy = append(roomy, use)
		}
	}
	if len(roomy) > 0 {
		c.pass("the account uses %s", strings.Join(roomy, ", "))
	} else if lo.LastOrEmpty(c.findings).Check != c.check {
		c.pass("no limit is near")
	}
}

func (c *checker) checkZone(ctx context.Context) {
	switch zones, err := c.ZoneIDs(ctx); {
	case err != nil:
		c.callFailed(Failed, err)
	case !slices.Contains(zones, c.Options.ClusterZone):
		c.fail(fmt.Sprintf("UpCloud has no zone %q", c.Options.ClusterZone),
			"set settings.clusterZone to one of "+strings.Join(zones, ", "))
	default:
		c.pass("%s is one of the account's %s", c.Options.ClusterZone, advice.Count(len(zones), "zone"))
	}
}

func (c *checker) checkCatalogue(ctx context.Context) {
	if err := c.LoadCatalogue(ctx); err != nil {
		c.fail(err.Error(), c.AdviceFor(err))
		return
	}
	c.hasCatalogue = true
	if err := c.InstanceTypes.RefreshStock(ctx); err != nil {
		c.warn(err.Error(), "nothing, as launches find out for themselves which GPU plans are in stock")
		return
	}
	c.pass("plans, prices and GPU stock are readable")
}

// checkClusterName finds servers with this cluster's name that have no NodeClaim, or that belong to another cluster.
func (c *checker) checkClusterName(ctx context.Context) {
	if c.Cluster.ID == session.Unknown {
		c.callFailed(Failed, errors.New("the cluster's identity, the UID of the kube-system namespace, could not be read"))
		return
	}
	// Servers are listed before NodeClaims, so that a server launched between the two calls does not look unclaimed.
	inventory, err := c.Servers.List(ctx, 0)
	claims := &karpv1.NodeClaimList{}
	if err == nil {
		err = c.Kube.Client.List(ctx, claims)
	}
	if err != nil {
		c.callFailed(Failed, err)
		return
	}
	unclaimed := lo.Filter(lo.Values(inventory.Servers), func(server upcloud.Server, _ int) bool {
		return !slices.ContainsFunc(claims.Items, func(claim karpv1.NodeClaim) bool {
			labelled := string(claim.UID) == server.Labels[v1alpha1.ServerLabelNodeClaimUID]
			return labelled || claim.Status.ProviderID == upcloud.ProviderID(server.UUID)
		})
	})
	if len(unclaimed) > 0 {
		c.warn(fmt.Sprintf("%s of this name without a NodeClaim: %s", advice.Count(len(unclaimed), "server"), hostnames(unclaimed)),
			"the controller removes those that it is sure of, and logs why it keeps the others; "+
				"delete those by hand if they are not in use")
	}
	if strangers := inventory.Strangers; len(strangers) > 0 {
		c.fail(fmt.Sprintf("another cluster named %s has %s in this account: %s",
			c.Options.ClusterName, advice.Count(len(strangers), "server"), hostnames(strangers)),
			fmt.Sprintf("if this cluster was restored from that one, set settings.clusterIdentity=%s; "+
				"otherwise give one of them another settings.clusterName", strangers[0].Labels[v1alpha1.ServerLabelClusterID]))
	} else {
		c.pass("no other cluster of this name has a server in the account")
	}
}

func hostnames(servers []upcloud.Server) string {
	return firstFew(lo.Map(servers, func(server upcloud.Server, _ int) string { return server.Hostname }))
}
