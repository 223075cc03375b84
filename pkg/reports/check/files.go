package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
)

const (
	filesCheck     = "files"
	correctTheFile = "correct the file"
	giveManifests  = "give -f the manifests to check"
)

// fileChecker checks manifests that have not been applied. It does not check the controller's installation, which may
// not exist yet.
type fileChecker struct {
	*checker
	// zones are the account's, or those of the built-in list.
	zones []string
	// inFiles are the files' NodeClasses by name. Each is marked Ready, so that a faulty class does not hide the faults
	// of its NodePools.
	inFiles map[string]*v1alpha1.UpCloudNodeClass
	// reported holds the messages about the current NodeClass, since several steps may find the same problem.
	reported map[string]bool
	// stored are the cluster's classes, unless storedErr says why they are unknown.
	stored    map[string]*v1alpha1.UpCloudNodeClass
	storedErr error
}

// Unreadable is the finding for files that could not be read.
func Unreadable(err error) Finding {
	return Finding{Check: filesCheck, Status: Failed, Message: err.Error(), Fix: giveManifests}
}

// Files checks manifests. It starts the session's providers itself, and fails only if the context ends. Checks that
// need the cluster are skipped if there is none, unless needsCluster makes that a failure.
func Files(ctx context.Context, s *session.Session, files *manifests.Set, needsCluster bool) ([]Finding, error) {
	c := &fileChecker{
		checker: &checker{Session: s, files: files, classes: map[string]*v1alpha1.UpCloudNodeClass{}},
		inFiles: map[string]*v1alpha1.UpCloudNodeClass{},
	}
	c.checkCluster(ctx, needsCluster)
	c.loadCatalogue(ctx)
	c.checkDocuments()
	c.begin("NodeClasses and NodePools")
	if c.needs(c.hasCatalogue, "valid settings") {
		for _, class := range files.Classes {
			c.inFiles[class.Name] = c.checkFileClass(ctx, class)
		}
		for _, pool := range files.Pools {
			c.checkFilePool(ctx, pool)
		}
		ours := lo.Filter(files.Pools, func(pool *karpv1.NodePool, _ int) bool { return v1alpha1.UsesNodeClass(pool) })
		c.checkTimetables(ctx, ours, sync.OnceValue(func() workloadPods { return c.podsOfFiles(ctx) }))
		c.checkSpend(ctx, ours)
		for _, object := range files.Refused {
			c.checkRefused(ctx, object)
		}
	}
	for _, object := range files.Others {
		c.beginObject(object.GetObjectKind().GroupVersionKind().Kind, object)
		if overlay, ok := object.(*karpv1alpha1.NodeOverlay); ok {
			c.checkOverlay(ctx, overlay)
		}
		if buffer, isBuffer := object.(*autoscaling.CapacityBuffer); isBuffer {
			c.addMistakes(Failed, mistakes.InTimetable(buffer)...)
			if lo.FromPtr(buffer.Spec.Replicas) > headroom.MaxReplicas && len(buffer.Spec.Limits) == 0 {
				c.fail(fmt.Sprintf("spec.replicas is over the limit of %d", headroom.MaxReplicas), correctTheFile)
			}
		}
		c.addMistakes(Warning, mistakes.InWorkload(object)...)
	}
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	// Drop the "ok" findings of any object that also has a failure.
	faulty := lo.Keyify(lo.FilterMap(c.findings, func(f Finding, _ int) (string, bool) { return f.Check, f.Status == Failed }))
	return merge(lo.Reject(c.findings, func(f Finding, _ int) bool { return f.Status == OK && lo.HasKey(faulty, f.Check) })), nil
}

// checkCluster reads the cluster's NodeClasses, if there is a cluster. One without the CRD has none, which is no error.
func (c *fileChecker) checkCluster(ctx context.Context, needed bool) {
	c.begin("Kubernetes")
	c.storedErr = c.Offline
	switch {
	case c.Offline == nil:
		c.checkKubernetes(ctx)
		list := &v1alpha1.UpCloudNodeClassList{}
		if err := c.Kube.Client.List(ctx, list); !meta.IsNoMatchError(err) {
			c.storedErr = err
		}
		c.stored = lo.KeyBy(lo.ToSlicePtr(list.Items), (*v1alpha1.UpCloudNodeClass).GetName)
	case needed:
		c.fail(c.Offline.Error(), "correct --kubeconfig and --context, or give --no-cluster")
	default:
		c.skip(c.Offline.Error())
	}
}

// loadCatalogue checks the settings and credentials, and loads plans and zones from the account or else from the
// built-in list.
func (c *fileChecker) loadCatalogue(ctx context.Context) {
	c.begin("settings")
	problems := c.BlockingWithoutAccount()
	for _, problem := range problems {
		c.addError(problem, "correct the flag or the variable")
	}
	if len(problems) > 0 {
		return
	}
	c.begin("credentials")
	if c.HasCredentials() {
		c.checkCredentials(ctx)
	} else {
		c.skip("none are set")
	}
	c.begin("catalogue")
	if c.hasAccount {
		err := c.loadPlansAndZones(ctx)
		if err == nil {
			// The balance tells whether this is a trial account. GPU stock is not loaded, as it changes from run to run.
			_ = c.InstanceTypes.Quota.Refresh(ctx)
			c.pass("plans and zones are the account's")
			return
		}
		c.callFailed(Failed, err)
	}
	c.UseListPrices()
	err := c.Start(ctx)
	if err == nil {
		err = c.loadPlansAndZones(ctx)
	}
	if err != nil {
		c.addError(err, "correct the settings")
		return
	}
	c.pass("plans and zones are from the built-in list of %s", published.Date)
}

func (c *fileChecker) loadPlansAndZones(ctx context.Context) error {
	zones, err := c.ZoneIDs(ctx)
	if err == nil {
		err = c.LoadCatalogue(ctx)
	}
	c.zones = zones
	c.hasCatalogue = err == nil
	return err
}

// checkDocuments reports what the API server would refuse, and what it would take but is unlikely to be meant.
func (c *fileChecker) checkDocuments() {
	c.begin(filesCheck)
	files := c.files
	flawedKinds := lo.Map(files.Flaws, func(f manifests.Flaw, _ int) string { return f.Kind })
	hasOurs := len(files.Classes)+len(files.Pools) > 0 || slices.ContainsFunc(flawedKinds, manifests.IsKarpenterKind)
	switch {
	case files.Documents == 0 && len(files.Flaws) == 0:
		c.fail("there is no object in "+files.Source, giveManifests)
	case slices.Contains(flawedKinds, ""):
		// A document could not be read, so a count of the objects would mislead.
	case !hasOurs:
		c.warn(advice.Count(files.Documents, "object")+", but no NodeClass or NodePool",
			"give -f their files too, and -R for folders within folders")
	default:
		c.pass("%s in %s", advice.Count(files.Documents, "object"), files.Source)
	}
	for _, f := range files.Flaws {
		check, place := filesCheck, f.String()
		if f.Kind != "" && f.Name != "" {
			check, place = checkName(f.Kind, f.Name), f.File
		}
		c.begin(sizelimit.Message(check))
		// A duplicate Karpenter object is a failure: it is unclear which was meant, and tools other than kubectl refuse
		// both.
		severity := failedIf(!f.Tolerated || manifests.IsKarpenterKind(f.Kind))
		c.add(severity, sizelimit.Message(place+": "+f.Message), cmp.Or(f.Fix, correctTheFile))
	}
}

// checkRefused checks an object that breaks its CRD's rules, using only the checks that do not assume those rules hold.
func (c *fileChecker) checkRefused(ctx context.Context, object client.Object) {
	const rest = "further checks need its faults corrected"
	switch object := object.(type) {
	case *v1alpha1.UpCloudNodeClass:
		c.beginObject(v1alpha1.Kind, object)
		c.checkSpec(ctx, object)
		c.skip(rest)
	case *karpv1.NodePool:
		c.beginObject(manifests.KindNodePool, object)
		if v1alpha1.UsesNodeClass(object) {
			c.checkPoolSpec(ctx, object, nil)
		}
		c.addMistakes(Warning, mistakes.InClassRef(object, c.servedKinds())...)
		c.skip(rest)
	}
}

func (c *fileChecker) checkOverlay(ctx context.Context, overlay *karpv1alpha1.NodeOverlay) {
	switch err := overlay.RuntimeValidate(ctx); {
	case err != nil:
		c.fail(err.Error(), correctTheFile)
	case c.Options.Core.FeatureGates.NodeOverlay:
		c.pass("it is valid")
	default:
		c.warn("it is ignored unless the feature gate NodeOverlay is on", gateFix("nodeOverlay", "NodeOverlay"))
	}
}

func gateFix(value, gate string) string {
	return fmt.Sprintf("set the chart's settings.featureGates.%s=true; if it is set, give --feature-gates %s=true", value, gate)
}
