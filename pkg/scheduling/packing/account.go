package packing

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// Reserve is the share of each quota that the planner leaves free, where it can, for replacements and later pods.
	Reserve = 0.25
	// readingLifetime is how long a reading of the account is reused. It can be this long because room adjusts the
	// reading for the cluster's own launches and deletions since.
	readingLifetime = 30 * time.Second
	readingTimeout  = 2 * time.Second
)

// AccountConfig sets up an Account.
type AccountConfig struct {
	Client        *upcloud.Client
	InstanceTypes *instancetype.Provider
	// Kube reads from the manager's cache.
	Kube  client.Reader
	Clock clock.PassiveClock
	// NodeLimit counts as one more quota, on all of the cluster's nodes. 0 is no limit.
	NodeLimit int
}

// Account tracks how much of the UpCloud account's quotas is free.
type Account struct {
	config   AccountConfig
	readings *lookup.Cache[reading]
	warned   sync.Once
}

// reading is the account's limits and usage at one moment, with the cluster's servers at that moment by NodeClaim UID.
type reading struct {
	limits, used upcloud.Resources
	servers      map[types.UID]server
}

type server struct {
	usage    usage
	deleting bool
}

// room is what is free of each quota. Neither part is ever negative.
type room struct {
	all, beyondReserve usage
}

// NewAccount returns an Account that has not been read yet.
func NewAccount(config AccountConfig) *Account {
	a := &Account{config: config}
	a.readings = lookup.New(config.Clock, a.read)
	return a
}

func (a *Account) read(ctx context.Context, _ string) (reading, error) {
	servers, _, err := a.servers(ctx)
	if err != nil {
		return reading{}, err
	}
	var used upcloud.Resources
	var usageErr error
	var calls sync.WaitGroup
	calls.Go(func() { used, usageErr = a.config.Client.GetUsage(ctx) })
	account, err := a.config.Client.GetAccount(ctx)
	calls.Wait()
	// Only a temporary failure to read the usage fails the reading. If the account may not read its usage, its real
	// limits are still better than those of smallAccount.
	if err == nil && upcloud.KindOf(usageErr).Passing() {
		err = usageErr
	}
	return reading{limits: account.Limits, used: used, servers: servers}, err
}

func (a *Account) room(ctx context.Context) (room, error) {
	brief, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	last, err := a.readings.LastGood(brief, "", readingLifetime)
	if err != nil {
		a.warned.Do(func() {
			log.FromContext(ctx).Info("packing within a small account's quotas, as this one's cannot be read; allow the UpCloud account to read them", "error", err.Error())
		})
		last = reading{limits: smallAccount}
	}
	servers, nodes, err := a.servers(ctx)
	if err != nil {
		return room{}, err
	}
	var ours, since usage
	for uid, each := range servers {
		if ours = ours.plus(each.usage); !lo.HasKey(last.servers, uid) {
			since = since.plus(each.usage)
		}
	}
	for uid, each := range last.servers {
		// A server that was being deleted may have been missing from the reading already.
		if !each.deleting && !lo.HasKey(servers, uid) {
			since = since.minus(each.usage)
		}
	}
	limits, used := amounts(last.limits), amounts(last.used)
	limits[quotaNodes], ours[quotaNodes] = lo.EmptyableToPtr(a.config.NodeLimit), float64(nodes)
	var free room
	for quota, limit := range limits {
		free.all[quota], free.beyondReserve[quota] = math.Inf(1), math.Inf(1)
		if limit == nil || *limit < 0 {
			continue
		}
		taken := ours[quota]
		if used[quota] != nil {
			taken = float64(*used[quota]) + since[quota]
		}
		free.all[quota], free.beyondReserve[quota] = max(float64(*limit)-taken, 0), max(float64(*limit)*(1-Reserve)-taken, 0)
	}
	return free, nil
}

// servers returns the cluster's launched NodeClaims, and the number of its nodes, whoever made them.
func (a *Account) servers(ctx context.Context) (map[types.UID]server, int, error) {
	claims, nodes, classes := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &v1alpha1.UpCloudNodeClassList{}
	for _, list := range []client.ObjectList{claims, nodes, classes} {
		if err := a.config.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, 0, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	classByName := lo.KeyBy(lo.ToSlicePtr(classes.Items), func(class *v1alpha1.UpCloudNodeClass) string { return class.Name })
	joined := lo.Keyify(lo.Map(lo.ToSlicePtr(nodes.Items), func(node *corev1.Node, _ int) string { return node.Spec.ProviderID }))
	servers, count := map[types.UID]server{}, len(nodes.Items)
	for i := range claims.Items {
		claim := &claims.Items[i]
		if claim.Status.ProviderID == "" || !lo.HasKey(joined, claim.Status.ProviderID) {
			count++
		}
		if !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) || classByName[claim.Spec.NodeClassRef.Name] == nil {
			continue
		}
		if shape, known := a.config.InstanceTypes.RunningShape(claim, classByName[claim.Spec.NodeClassRef.Name]); known {
			servers[claim.UID] = server{usage: usageOf(&shape), deleting: !claim.DeletionTimestamp.IsZero()}
		}
	}
	return servers, count, nil
}
