package nodeclass

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// resolution is one pass over a class. It works on a copy, so that a lookup that fails leaves nothing half done.
type resolution struct {
	*Resolver
	class    *v1alpha1.UpCloudNodeClass
	previous *v1alpha1.UpCloudNodeClassStatus
	// maxAge is how old a cached answer from UpCloud may be.
	maxAge time.Duration
	// wasReady means that the class was Ready with its current spec.
	wasReady bool
	// problems holds the first problem of each condition.
	problems map[string]problem
	// all holds every problem that fail recorded, for Inspect.
	all []problem
	// warnings are shown on conditions that have no problem, which stay True.
	warnings map[string]problem
	// zoneMistake is the problem of ZonesReady that holds even if no lookup is answered.
	zoneMistake problem
	// kubeSpan means that Talos carries all traffic between nodes, whichever addresses the network plugin uses.
	kubeSpan bool
	// ipFilter is that of the class's UKS cluster.
	ipFilter []string
}

// problem is why a condition is False. With no reason the condition is True, and the message is a remark.
type problem struct {
	reason, message string
}

func problemf(reason, format string, args ...any) problem {
	return problem{reason, fmt.Sprintf(format, args...)}
}

// lookupFailure is a lookup that failed, which does not mean that the NodeClass is wrong.
type lookupFailure struct {
	condition, reason string
	err               error
}

func (p problem) set(conditions status.ConditionSet, condition string) {
	p.message = sizelimit.Message(p.message)
	if p.reason == "" {
		conditions.SetTrueWithReason(condition, condition, p.message)
	} else {
		conditions.SetFalse(condition, p.reason, p.message)
	}
}

// show sets a condition to its problem, or else to its warning.
func (r *resolution) show(conditions status.ConditionSet, condition string) {
	if warning, warned := r.warnings[condition]; warned && r.problems[condition].reason == "" {
		conditions.SetTrueWithReason(condition, warning.reason, sizelimit.Message(warning.message))
		return
	}
	r.problems[condition].set(conditions, condition)
}

// isMissing reports whether an error shows that something is not there. A 404 that names no resource may come
// from a gateway, so it does not make a working NodeClass unready.
func (r *resolution) isMissing(err error) bool {
	inconclusive := r.wasReady && upcloud.IsBareNotFound(err)
	return upcloud.IsNotFound(err) && !inconclusive
}

func (r *resolution) fail(condition, reason, format string, args ...any) {
	found := problemf(reason, format, args...)
	r.all = append(r.all, found)
	if r.problems[condition].reason == "" {
		r.problems[condition] = found
	}
}

func (r *resolution) invalid(reason, format string, args ...any) {
	r.fail(v1alpha1.ConditionValidationSucceeded, reason, format, args...)
}

// confirmPlacement asks UpCloud again before it believes that a working class has lost or changed something, since that
// stops launches or drifts nodes.
func (r *resolution) confirmPlacement(ctx context.Context) *lookupFailure {
	problems := maps.Clone(r.problems)
	failure := r.resolvePlacement(ctx)
	unchanged := maps.Equal(problems, lo.OmitBy(r.problems, func(_ string, p problem) bool { return p.reason == "" }))
	if failure != nil || !r.wasReady || (unchanged && equality.Semantic.DeepEqual(&r.class.Status, r.previous)) {
		return failure
	}
	r.problems = problems
	r.maxAge = 0
	return r.resolvePlacement(ctx)
}

// resolvePlacement finds the zones, templates and networks, which only make sense together.
func (r *resolution) resolvePlacement(ctx context.Context) *lookupFailure {
	for _, step := range []struct {
		run                     func(context.Context) error
		condition, reason, call string
	}{
		{r.resolveUKS, v1alpha1.ConditionZonesReady, "ZoneResolutionFailed", "GET /kubernetes"},
		{r.resolveZones, v1alpha1.ConditionZonesReady, "ZoneResolutionFailed", "GET /zone"},
		{r.resolveTemplates, v1alpha1.ConditionStorageTemplateReady, "StorageTemplateResolutionFailed", "GET /storage"},
		{r.resolveNetworks, v1alpha1.ConditionValidationSucceeded, "NetworkResolutionFailed", "GET /network"},
		{r.checkServerGroup, v1alpha1.ConditionValidationSucceeded, "ServerGroupResolutionFailed", "GET /server-group"},
	} {
		if err := step.run(ctx); err != nil {
			err = fmt.Errorf("%w; %s", err, readingAdvice(err, step.call))
			return &lookupFailure{condition: step.condition, reason: step.reason, err: err}
		}
	}
	r.checkPrices()
	usable := lo.FilterMap(r.class.Status.Zones, func(z v1alpha1.ZoneStatus, _ int) (string, bool) { return z.ID, z.Usable() })
	r.class.Status.UsableZones = strings.Join(usable, ",")
	if skipped := r.skippedZones(); skipped != "" && r.problems[v1alpha1.ConditionZonesReady].reason == "" {
		r.problems[v1alpha1.ConditionZonesReady] = problem{message: "no offerings in " + skipped}
	}
	return nil
}

// inEachZone applies a check to the zones that are still usable. One that fails it gets a message and the others carry
// on, so the condition fails only when the check leaves none.
func (r *resolution) inEachZone(condition string, check func(*v1alpha1.ZoneStatus) problem) {
	var last problem
	passed := false
	for i := range r.class.Status.Zones {
		if zone := &r.class.Status.Zones[i]; zone.Message == "" {
			last = check(zone)
			zone.Message = sizelimit.Message(last.message)
			passed = passed || last.reason == ""
		}
	}
	if !passed && last.reason != "" {
		r.fail(condition, last.reason, "%s", r.skippedZones())
	}
}

func (r *resolution) skippedZones() string {
	return strings.Join(lo.FilterMap(r.class.Status.Zones, func(z v1alpha1.ZoneStatus, _ int) (string, bool) {
		return z.ID + ": " + z.Message, z.Message != ""
	}), "; ")
}

// candidates names the matches of an ambiguous selector, in a stable order.
func candidates[T any](matches []T, describe func(T) (name, uuid string)) string {
	names := lo.Map(matches, func(match T, _ int) string {
		name, uuid := describe(match)
		return fmt.Sprintf("%q (%s)", name, uuid)
	})
	slices.Sort(names)
	return pretty.Slice(names, 8)
}
