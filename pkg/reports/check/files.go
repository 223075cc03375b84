package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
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
	files *manifests.Set
	// zones are the account's, or those of the built-in list.
	zones []string
	// classes are the files' NodeClasses by name, for checkPool. Each is marked Ready, so that a faulty class does not
	// hide the faults of its NodePools.
	classes map[string]*v1alpha1.UpCloudNodeClass
	// used are the classes that the pools were checked with, wherever they came from.
	used map[string]*v1alpha1.UpCloudNodeClass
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
		checker: &checker{Session: s}, files: files,
		classes: map[string]*v1alpha1.UpCloudNodeClass{}, used: map[string]*v1alpha1.UpCloudNodeClass{},
	}
	c.checkCluster(ctx, needsCluster)
	c.loadCatalogue(ctx)
	c.checkDocuments()
	if c.needs("NodeClasses and NodePools", c.hasCatalogue, "valid settings") {
		for _, class := range files.Classes {
			c.inFile(class, func() { c.classes[class.Name] = c.checkFileClass(ctx, class) })
		}
		for _, pool := range files.Pools {
			c.inFile(pool, func() { c.checkFilePool(ctx, pool) })
		}
		c.checkFileCaps(ctx)
		for _, object := range files.Refused {
			c.inFile(object, func() { c.checkRefused(ctx, object) })
		}
	}
	for _, object := range files.Others {
		if overlay, ok := object.(*karpv1alpha1.NodeOverlay); ok {
			c.inFile(overlay, func() { c.checkOverlay(ctx, overlay) })
		}
		check := object.GetObjectKind().GroupVersionKind().Kind + " " + object.GetName()
		c.inFile(object, func() { c.addMistakes(check, Warning, mistakes.InWorkload(object)...) })
	}
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	// Drop the "ok" findings of any object that also has a failure.
	faulty := lo.Keyify(lo.FilterMap(c.findings, func(f Finding, _ int) (string, bool) { return f.Check, f.Status == Failed }))
	return lo.Reject(c.findings, func(f Finding, _ int) bool { return f.Status == OK && lo.HasKey(faulty, f.Check) }), nil
}

// checkCluster reads the cluster's NodeClasses, if there is a cluster. One without the CRD has none, which is no error.
func (c *fileChecker) checkCluster(ctx context.Context, needed bool) {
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
		c.fail("Kubernetes", c.Offline.Error(), "correct --kubeconfig and --context, or give --no-cluster")
	default:
		c.skip("Kubernetes", c.Offline.Error())
	}
}

// loadCatalogue checks the settings and credentials, and loads plans and zones from the account or else from the
// built-in list.
func (c *fileChecker) loadCatalogue(ctx context.Context) {
	const check = "catalogue"
	problems := c.BlockingWithoutAccount()
	for _, problem := range problems {
		c.addError("settings", problem, "correct the flag or the variable")
	}
	if len(problems) > 0 {
		return
	}
	if c.HasCredentials() {
		c.checkCredentials(ctx)
	} else {
		c.skip("credentials", "none are set")
	}
	if c.hasAccount {
		err := c.loadPlansAndZones(ctx)
		if err == nil {
			// The balance tells whether this is a trial account. GPU stock is not loaded, as it changes from run to run.
			_ = c.InstanceTypes.Quota.Refresh(ctx)
			c.pass(check, "plans and zones are the account's")
			return
		}
		c.callFailed(check, Failed, err)
	}
	c.UseListPrices()
	err := c.Start(ctx)
	if err == nil {
		err = c.loadPlansAndZones(ctx)
	}
	if err != nil {
		c.addError(check, err, "correct the settings")
		return
	}
	c.pass(check, "plans and zones are from the built-in list of %s", published.Date)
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
	files := c.files
	flawedKinds := lo.Map(files.Flaws, func(f manifests.Flaw, _ int) string { return f.Kind })
	hasOurs := len(files.Classes)+len(files.Pools) > 0 || slices.ContainsFunc(flawedKinds, manifests.IsKarpenterKind)
	switch {
	case files.Documents == 0 && len(files.Flaws) == 0:
		c.fail(filesCheck, "there is no object in "+files.Source, giveManifests)
	case slices.Contains(flawedKinds, ""):
		// A document could not be read, so a count of the objects would mislead.
	case !hasOurs:
		c.warn(filesCheck, advice.Count(files.Documents, "object")+", but no NodeClass or NodePool",
			"give -f their files too, and -R for folders within folders")
	default:
		c.pass(filesCheck, "%s in %s", advice.Count(files.Documents, "object"), files.Source)
	}
	for _, f := range files.Flaws {
		check, place := filesCheck, f.String()
		if f.Kind == v1alpha1.Kind && f.Name != "" {
			check, place = "NodeClass "+f.Name, f.File
		} else if f.Kind != "" && f.Name != "" {
			check, place = f.Kind+" "+f.Name, f.File
		}
		// A duplicate Karpenter object is a failure: it is unclear which was meant, and tools other than kubectl refuse
		// both.
		severity := failedIf(!f.Tolerated || manifests.IsKarpenterKind(f.Kind))
		c.add(sizelimit.Message(check), severity, sizelimit.Message(place+": "+f.Message), cmp.Or(f.Fix, correctTheFile))
	}
}

// inFile runs a check that was written for objects in the cluster, and rewrites its findings to refer to the object's file.
func (c *fileChecker) inFile(object client.Object, check func()) {
	from := len(c.findings)
	check()
	for _, f := range lo.ToSlicePtr(c.findings[from:]) {
		if f.Status == Failed || f.Status == Warning {
			f.Message = c.files.FileOf(object) + ": " + f.Message
		}
		if strings.HasPrefix(f.Fix, "kubectl edit ") {
			f.Fix = correctTheFile
		}
	}
}

// checkRefused checks an object that breaks its CRD's rules, using only the checks that do not assume those rules hold.
func (c *fileChecker) checkRefused(ctx context.Context, object client.Object) {
	const rest = "further checks need its faults corrected"
	switch object := object.(type) {
	case *v1alpha1.UpCloudNodeClass:
		check := "NodeClass " + object.Name
		c.checkSpec(ctx, check, object)
		c.skip(check, rest)
	case *karpv1.NodePool:
		check := "NodePool " + object.Name
		if v1alpha1.UsesNodeClass(object) {
			c.checkPoolSpec(ctx, check, object, nil)
		}
		c.addMistakes(check, Warning, mistakes.InClassRef(object, c.servedKinds())...)
		c.skip(check, rest)
	}
}

func (c *fileChecker) checkOverlay(ctx context.Context, overlay *karpv1alpha1.NodeOverlay) {
	check := "NodeOverlay " + overlay.Name
	switch err := overlay.RuntimeValidate(ctx); {
	case err != nil:
		c.fail(check, err.Error(), correctTheFile)
	case c.Options.Core.FeatureGates.NodeOverlay:
		c.pass(check, "it is valid")
	default:
		c.warn(check, "it is ignored unless the feature gate NodeOverlay is on", gateFix("nodeOverlay", "NodeOverlay"))
	}
}

func gateFix(value, gate string) string {
	return fmt.Sprintf("set the chart's settings.featureGates.%s=true; if it is set, give --feature-gates %s=true", value, gate)
}
