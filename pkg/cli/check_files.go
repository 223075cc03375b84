package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const correctTheFile = "correct the file"

// fileChecker checks manifests that have not been applied. It does not check the controller's installation, which may
// not exist yet.
type fileChecker struct {
	*checker
	files *manifests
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

func checkFiles(ctx context.Context, in *invocation, flags *fileFlags, useCluster bool) error {
	files, unreadable := flags.load(ctx)
	if _, misused := errors.AsType[usageError](unreadable); misused {
		return unreadable
	}
	if unreadable != nil {
		c := &checker{session: &session{invocation: in}}
		c.add("files", failed, unreadable.Error(), "give -f the manifests to check")
		return c.report()
	}
	s, err := open(ctx, in, useCluster)
	if err != nil {
		return err
	}
	c := &fileChecker{checker: &checker{session: s}, files: files, classes: map[string]*v1alpha1.UpCloudNodeClass{}, used: map[string]*v1alpha1.UpCloudNodeClass{}}
	c.checkSources(ctx)
	c.checkDocuments(flags)
	if c.needs("NodeClasses and NodePools", c.catalogue, "valid settings") {
		for _, class := range files.classes {
			c.inFile(files.fileOf(class), func() { c.classes[class.Name] = c.checkFileClass(ctx, class) })
		}
		for _, pool := range files.pools {
			c.inFile(files.fileOf(pool), func() { c.checkFilePool(ctx, pool) })
		}
		c.checkFileCaps(ctx)
		for _, object := range files.refused {
			c.inFile(files.fileOf(object), func() { c.checkRefused(ctx, object) })
		}
	}
	for _, object := range files.others {
		if overlay, ok := object.(*karpv1alpha1.NodeOverlay); ok {
			c.inFile(files.fileOf(overlay), func() { c.checkOverlay(ctx, overlay) })
		}
		check := object.GetObjectKind().GroupVersionKind().Kind + " " + object.GetName()
		c.inFile(files.fileOf(object), func() { c.addMistakes(check, warned, mistakes.InWorkload(object)) })
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	// Drop the "ok" findings of any object that also has a failure.
	faulty := lo.Keyify(lo.FilterMap(c.findings, func(f finding, _ int) (string, bool) { return f.Check, f.Status == failed }))
	c.findings = lo.Reject(c.findings, func(f finding, _ int) bool { return f.Status == passed && lo.HasKey(faulty, f.Check) })
	return c.report()
}

// checkSources checks the cluster, settings and credentials, and loads plans and zones from the account or else from
// the built-in list.
func (c *fileChecker) checkSources(ctx context.Context) {
	const check = "Kubernetes"
	switch c.storedErr = c.offline; {
	case c.offline == nil:
		c.pass(check, "%s at %s", c.kubeVersion, c.kube.Config.Host)
		c.listStoredClasses(ctx)
	case (c.flags.Changed("kubeconfig") || c.flags.Changed("context")) && c.flagValue("no-cluster") != "true":
		c.add(check, failed, c.offline.Error(), "correct --kubeconfig and --context, or give --no-cluster")
	default:
		c.add(check, skipped, c.offline.Error(), "")
	}
	problems := c.blockingProblems(false)
	for _, problem := range problems {
		c.addError("settings", problem, "correct the flag or the variable")
	}
	if len(problems) > 0 {
		return
	}
	if c.opts.Credentials == (upcloud.Credentials{}) {
		c.add("credentials", skipped, "none are set", "")
	} else if c.checkCredentials(ctx); c.account {
		if err := c.loadPlansAndZones(ctx); err != nil {
			c.unanswered("catalogue", err)
		} else {
			// The balance tells whether this is a trial account. GPU stock is not loaded, as it changes from run to
			// run.
			_ = c.InstanceTypes.Quota.Refresh(ctx)
			c.pass("catalogue", "plans and zones are the account's")
			return
		}
	}
	c.account = false
	c.useListPrices()
	err := c.startProviders(ctx)
	if err == nil {
		err = c.loadPlansAndZones(ctx)
	}
	if err != nil {
		c.addError("catalogue", err, "correct the settings")
		return
	}
	c.pass("catalogue", "plans and zones are from the built-in list of %s", published.Date)
}

func (c *fileChecker) loadPlansAndZones(ctx context.Context) error {
	zones, err := c.zoneIDs(ctx)
	if err == nil {
		err = c.loadCatalogue(ctx)
	}
	c.zones, c.catalogue = zones, err == nil
	return err
}

// checkDocuments reports what the API server would refuse, and what it would take but is unlikely to be meant.
func (c *fileChecker) checkDocuments(flags *fileFlags) {
	const check = "files"
	ours := len(c.files.classes)+len(c.files.pools) > 0 || lo.SomeBy(c.files.flaws, func(f flaw) bool { return isKarpenters(f.kind) })
	switch {
	case c.files.documents == 0 && len(c.files.flaws) == 0:
		c.add(check, failed, "there is no object in "+flags.String(), "give -f the manifests to check")
	case lo.SomeBy(c.files.flaws, func(f flaw) bool { return f.kind == "" }):
	case !ours:
		c.add(check, warned, count(c.files.documents, "object")+", but no NodeClass or NodePool", "give -f their files too, and -R for folders within folders")
	default:
		c.pass(check, "%s in %s", count(c.files.documents, "object"), flags)
	}
	for _, f := range c.files.flaws {
		name, place := check, f.String()
		if f.kind != "" && f.name != "" {
			name, place = lo.Ternary(f.kind == v1alpha1.Kind, "NodeClass", f.kind)+" "+f.name, f.file
		}
		// A duplicate Karpenter object is a failure: it is unclear which was meant, and tools other than kubectl refuse
		// both.
		severity := lo.Ternary(f.doubt && !isKarpenters(f.kind), warned, failed)
		c.add(sizelimit.Message(name), severity, sizelimit.Message(place+": "+f.message), cmp.Or(f.fix, correctTheFile))
	}
}

// inFile runs a check that was written for objects in the cluster, and rewrites its findings to refer to the file.
func (c *fileChecker) inFile(file string, check func()) {
	from := len(c.findings)
	check()
	for i := from; i < len(c.findings); i++ {
		f := &c.findings[i]
		if f.Status == failed || f.Status == warned {
			f.Message = file + ": " + f.Message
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
		c.add(check, skipped, rest, "")
	case *karpv1.NodePool:
		check := kindNodePool + " " + object.Name
		if v1alpha1.IsNodeClassRef(object.Spec.Template.Spec.NodeClassRef) {
			c.addPoolMistakes(check, mistakes.InPool(object, nil, nil))
			if err := spend.PoolCap(object).Err; err != nil {
				c.addError(check, err, correctTheFile)
			}
		}
		c.addMistakes(check, warned, mistakes.InClassRef(object, c.servedKinds()))
		c.add(check, skipped, rest, "")
	}
}

func (c *fileChecker) checkOverlay(ctx context.Context, overlay *karpv1alpha1.NodeOverlay) {
	check := kindNodeOverlay + " " + overlay.Name
	switch err := overlay.RuntimeValidate(ctx); {
	case err != nil:
		c.add(check, failed, err.Error(), correctTheFile)
	case c.opts.Core.FeatureGates.NodeOverlay:
		c.pass(check, "it is valid")
	default:
		c.add(check, warned, "it is ignored unless the feature gate NodeOverlay is on", gateFix("nodeOverlay", "NodeOverlay"))
	}
}

func gateFix(value, gate string) string {
	return fmt.Sprintf("set the chart's settings.featureGates.%s=true; if it is set, give --feature-gates %s=true", value, gate)
}
