package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	formatUserData = "user-data"
	// These replace the name suffix and the UID that the API server would give the NodeClaim.
	sampleSuffix = "xxxxx"
	sampleUID    = "00000000-0000-0000-0000-000000000000"
	// shortestMasked is the length from which a credential is masked. A shorter one could match ordinary words of a
	// script.
	shortestMasked = 8
)

type renderFlags struct {
	files            *fileFlags
	pool, plan, zone string
	standalone       bool
}

// rendering is the output of render. The user data is in UserData, and is left out of Request.
type rendering struct {
	NodeClass string              `json:"nodeClass"`
	Plan      string              `json:"plan"`
	Zone      string              `json:"zone"`
	Request   *upcloud.ServerSpec `json:"request"`
	UserData  string              `json:"userData"`
}

func renderCommand() command {
	return command{
		name: "render", arguments: "[NODECLASS]", summary: "Print the create request and user data that a NodeClass would produce.",
		formats: []string{formatText, formatJSON, formatUserData}, complete: storedNames(classKind),
		details: "The class is a stored one, or one in the files given with -f. Tokens, keys and the content of Secrets are masked, and\n" +
			"nothing is created. The exit code is 1 if the class could not launch a server.\n\n" + settingsHelp,
		define: func(flags *pflag.FlagSet) func(context.Context, *invocation) error {
			f := &renderFlags{}
			f.files = addFileFlags(flags, "Manifests with the NodeClass, and perhaps the NodePool.")
			flags.StringVar(&f.pool, "nodepool", "", "NodePool to take labels, taints and requirements from, in the file or the cluster.")
			flags.StringVar(&f.plan, "plan", "", "Plan of the server. The default is the cheapest that is available.")
			flags.StringVar(&f.zone, "zone", "", "Zone of the server. The default is the cheapest that is available.")
			flags.BoolVar(&f.standalone, "no-cluster", false, "Do not look at any cluster.")
			addSettingsFlags(flags)
			return f.run
		},
	}
}

func (f *renderFlags) run(ctx context.Context, in *invocation) error {
	name := lo.FirstOrEmpty(in.args)
	if name == "" && !f.files.given() && f.pool == "" {
		return usagef("name a NodeClass, or give -f or --nodepool")
	}
	file := &manifests{}
	if f.files.given() {
		var err error
		if file, err = f.files.load(ctx); err != nil {
			return err
		}
		// A fault in an object of another kind has no bearing on the server.
		if err := reportFlaws(in, lo.Filter(file.flaws, func(f flaw, _ int) bool {
			return f.kind == "" || f.kind == v1alpha1.Kind || f.kind == kindNodePool
		})); err != nil {
			return err
		}
	}
	s, err := openCatalogue(ctx, in, !f.standalone)
	if err != nil {
		return err
	}
	class, pool, err := f.subjects(ctx, s, file, name)
	if err != nil {
		return err
	}
	if class, err = s.resolve(ctx, class); err != nil {
		return advised(err)
	}
	result, err := f.render(ctx, s, class, pool)
	if err == nil {
		err = result.write(in)
	}
	// What can be rendered of an unready class is shown all the same, as it may explain the fault.
	if problems := lo.Map(faults(class), func(c status.Condition, _ int) string { return c.Message }); len(problems) > 0 {
		return fmt.Errorf("%s %q cannot launch a server:\n%s", v1alpha1.Kind, class.Name, strings.Join(problems, "\n"))
	}
	return err
}

// subjects returns the NodeClass and the NodePool to render, preferring the files to the cluster. With no NodePool
// named, it takes the files' only one for the class, or else makes one with no requirements.
func (f *renderFlags) subjects(ctx context.Context, s *session, file *manifests, name string) (*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	var err error
	pool, inFile := lo.Find(file.pools, func(pool *karpv1.NodePool) bool { return pool.Name == f.pool })
	if f.pool != "" && !inFile {
		if pool, err = s.nodePool(ctx, f.pool); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case pool != nil && name != "" && name != classOf(pool):
		return nil, nil, fmt.Errorf("NodePool %q uses the NodeClass %q, not %q", pool.Name, classOf(pool), name)
	case pool != nil:
		name = classOf(pool)
	case name == "" && len(file.classes) != 1:
		return nil, nil, fmt.Errorf("%s has %d objects of kind %s: name the one to render", f.files, len(file.classes), v1alpha1.Kind)
	case name == "":
		name = file.classes[0].Name
	}
	class, inFile := lo.Find(file.classes, func(class *v1alpha1.UpCloudNodeClass) bool { return class.Name == name })
	switch {
	case !inFile && len(file.classes) > 0:
		return nil, nil, fmt.Errorf("%s has no %s %q", f.files, v1alpha1.Kind, name)
	case !inFile:
		if class, err = s.nodeClass(ctx, name); err != nil {
			return nil, nil, err
		}
	}
	return class, lo.CoalesceOrEmpty(pool, file.poolOf(name)), nil
}

func classOf(pool *karpv1.NodePool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }

func (m *manifests) poolOf(class string) *karpv1.NodePool {
	if pools := lo.Filter(m.pools, func(pool *karpv1.NodePool, _ int) bool { return classOf(pool) == class }); len(pools) == 1 {
		return pools[0]
	}
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "example"}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class}
	return pool
}

func (f *renderFlags) render(ctx context.Context, s *session, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) (*rendering, error) {
	offerings, err := s.offerings(ctx, class, pool)
	if err != nil {
		return nil, err
	}
	offerings = lo.Filter(offerings, func(o offering, _ int) bool {
		return class.Status.Zone(o.Zone()).Usable() && (f.plan == "" || f.plan == o.instanceType.Name) && (f.zone == "" || f.zone == o.Zone())
	})
	if len(offerings) == 0 {
		return nil, errors.New("no plan and zone suit the NodeClass, the NodePool, --plan and --zone; `controller plans` lists them")
	}
	chosen, available := lo.Find(offerings, func(o offering) bool { return o.obstacle == "" })
	if !available {
		chosen = lo.FindOrElse(offerings, offerings[0], func(o offering) bool { return o.Available })
		s.note("%s cannot be launched in %s now: %s.", chosen.instanceType.Name, chosen.Zone(), chosen.obstacle)
	}
	template := corescheduling.NewNodeClaimTemplate(pool)
	template.Requirements[corev1.LabelInstanceTypeStable] = chosen.instanceType.Requirements.Get(corev1.LabelInstanceTypeStable)
	template.InstanceTypeOptions = append(template.InstanceTypeOptions, chosen.instanceType)
	claim := template.ToNodeClaim()
	claim.Name, claim.UID = claim.GenerateName+sampleSuffix, sampleUID
	userData, err := s.Joins.Preview(ctx, class, instance.Node(s.InstanceTypes, class, claim, &chosen.shape))
	if err != nil {
		return nil, err
	}
	// User data that sets up UpCloud's own add-ons may hold the account's credentials.
	for _, secret := range []string{s.opts.Credentials.Token, s.opts.Credentials.Password} {
		if len(secret) >= shortestMasked {
			userData = strings.ReplaceAll(userData, secret, bootstrap.Mask)
		}
	}
	return &rendering{
		NodeClass: class.Name, Plan: chosen.instanceType.Name, Zone: chosen.Zone(),
		Request: s.Cluster.ServerSpec(class, claim, &chosen.shape, time.Now()), UserData: userData,
	}, nil
}

func (r *rendering) write(in *invocation) error {
	switch in.format {
	case formatJSON:
		return writeJSON(in.stdout, r)
	case formatUserData:
		_, err := io.WriteString(in.stdout, r.UserData)
		return err
	}
	fmt.Fprintf(in.stdout, "# POST /1.3/server, for %s in %s\n", r.Plan, r.Zone)
	if err := writeJSON(in.stdout, r.Request); err != nil {
		return err
	}
	if r.UserData == "" {
		_, err := fmt.Fprintln(in.stdout, "\n# No user_data is sent.")
		return err
	}
	_, err := fmt.Fprintf(in.stdout, "\n# Its user_data\n%s\n", strings.TrimSuffix(r.UserData, "\n"))
	return err
}
