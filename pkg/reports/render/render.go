// Package render builds the create request and the user data that a NodeClass would produce, with secrets masked.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/manifests"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/plans"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// These replace the name suffix and the UID that the API server would give the NodeClaim.
	sampleSuffix = "xxxxx"
	sampleUID    = "00000000-0000-0000-0000-000000000000"
	// shortestMasked is the length from which a credential is masked. A shorter one could match ordinary words of a
	// script.
	shortestMasked = 8
)

// Request says what to render. It has a NodeClass, a NodePool or files. Any other field may be empty.
type Request struct {
	Files               *manifests.Set
	NodeClass, NodePool string
	Plan, Zone          string
}

// Server is the output of render. The user data is in UserData, and is left out of Request.
type Server struct {
	NodeClass string              `json:"nodeClass"`
	Plan      string              `json:"plan"`
	Zone      string              `json:"zone"`
	Request   *upcloud.ServerSpec `json:"request"`
	UserData  string              `json:"userData"`
}

// Render returns the server that would be created. For a class that is not ready it returns an error, together with the
// server if that could be rendered, as it may explain the fault.
func Render(ctx context.Context, s *session.Session, r *Request) (*Server, error) {
	class, pool, err := r.subjects(ctx, s)
	if err != nil {
		return nil, err
	}
	if class, err = s.Resolve(ctx, class); err != nil {
		return nil, s.Advised(err)
	}
	server, err := r.build(ctx, s, class, pool)
	if faults := nodeclass.Faults(class); len(faults) > 0 {
		messages := lo.Map(faults, func(c status.Condition, _ int) string { return c.Message })
		err = fmt.Errorf("%s %q cannot launch a server:\n%s", v1alpha1.Kind, class.Name, strings.Join(messages, "\n"))
	}
	return server, err
}

// subjects returns the NodeClass and the NodePool to render, preferring the files to the cluster.
func (r *Request) subjects(ctx context.Context, s *session.Session) (*v1alpha1.UpCloudNodeClass, *karpv1.NodePool, error) {
	var err error
	name := r.NodeClass
	pool, inFile := lo.Find(r.Files.Pools, func(pool *karpv1.NodePool) bool { return pool.Name == r.NodePool })
	if r.NodePool != "" && !inFile {
		if pool, err = s.NodePool(ctx, r.NodePool); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case pool != nil && name != "" && name != v1alpha1.ClassNameOf(pool):
		return nil, nil, fmt.Errorf("NodePool %q uses the NodeClass %q, not %q", pool.Name, v1alpha1.ClassNameOf(pool), name)
	case pool != nil:
		name = v1alpha1.ClassNameOf(pool)
	case name == "" && len(r.Files.Classes) != 1:
		return nil, nil, fmt.Errorf("%s has %d objects of kind %s: name the one to render",
			r.Files.Source, len(r.Files.Classes), v1alpha1.Kind)
	case name == "":
		name = r.Files.Classes[0].Name
	}
	class, inFile := lo.Find(r.Files.Classes, func(class *v1alpha1.UpCloudNodeClass) bool { return class.Name == name })
	switch {
	case !inFile && len(r.Files.Classes) > 0:
		return nil, nil, fmt.Errorf("%s has no %s %q", r.Files.Source, v1alpha1.Kind, name)
	case !inFile:
		if class, err = s.NodeClass(ctx, name); err != nil {
			return nil, nil, err
		}
	}
	return class, cmp.Or(pool, poolFor(name, r.Files.Pools)), nil
}

// poolFor returns the only one of the NodePools that uses a class, or else a new one with no requirements.
func poolFor(class string, pools []*karpv1.NodePool) *karpv1.NodePool {
	users := lo.Filter(pools, func(pool *karpv1.NodePool, _ int) bool { return v1alpha1.ClassNameOf(pool) == class })
	if len(users) == 1 {
		return users[0]
	}
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "example"}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind, Name: class}
	return pool
}

func (r *Request) build(ctx context.Context, s *session.Session, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) (*Server, error) {
	offerings, err := plans.Offerings(ctx, s, class, pool)
	if err != nil {
		return nil, err
	}
	offerings = lo.Filter(offerings, func(o plans.Offering, _ int) bool {
		wanted := (r.Plan == "" || r.Plan == o.InstanceType.Name) && (r.Zone == "" || r.Zone == o.Zone())
		return wanted && class.Status.Zone(o.Zone()).Usable()
	})
	if len(offerings) == 0 {
		return nil, errors.New("no plan and zone suit the NodeClass, the NodePool, --plan and --zone; `controller plans` lists them")
	}
	chosen, available := lo.Find(offerings, func(o plans.Offering) bool { return o.Obstacle == "" })
	if !available {
		chosen = lo.FindOrElse(offerings, offerings[0], func(o plans.Offering) bool { return o.Available })
		s.Note("%s cannot be launched in %s now: %s.", chosen.InstanceType.Name, chosen.Zone(), chosen.Obstacle)
	}
	template := corescheduling.NewNodeClaimTemplate(pool)
	template.Requirements[corev1.LabelInstanceTypeStable] = chosen.InstanceType.Requirements.Get(corev1.LabelInstanceTypeStable)
	template.InstanceTypeOptions = append(template.InstanceTypeOptions, chosen.InstanceType)
	claim := template.ToNodeClaim()
	claim.Name, claim.UID = claim.GenerateName+sampleSuffix, sampleUID
	userData, err := s.Joins.Preview(ctx, class, instance.Node(s.InstanceTypes, class, claim, &chosen.Shape))
	if err != nil {
		return nil, err
	}
	// User data that sets up UpCloud's own add-ons may hold the account's credentials.
	for _, secret := range []string{s.Options.Credentials.Token, s.Options.Credentials.Password} {
		if len(secret) >= shortestMasked {
			userData = strings.ReplaceAll(userData, secret, bootstrap.Mask)
		}
	}
	return &Server{
		NodeClass: class.Name, Plan: chosen.InstanceType.Name, Zone: chosen.Zone(),
		Request: s.Cluster.ServerSpec(class, claim, &chosen.Shape, time.Now()), UserData: userData,
	}, nil
}
