package join

import (
	"context"
	"fmt"
	"path"

	"github.com/samber/lo"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

type permission = authorizationv1.ResourceAttributes

const signingRequests = "certificatesigningrequests"

var (
	deleteTokens   = permission{Verb: "delete", Resource: "secrets", Namespace: metav1.NamespaceSystem}
	deleteRequests = permission{Verb: "delete", Group: certificatesv1.GroupName, Resource: signingRequests}
	listRequests   = permission{Verb: "list", Group: certificatesv1.GroupName, Resource: signingRequests}

	permissions = map[credentialKind][]permission{
		bootstrapToken: {{Verb: "create", Resource: "secrets", Namespace: metav1.NamespaceSystem}, deleteTokens},
		clientCertificate: {
			{Verb: "create", Group: certificatesv1.GroupName, Resource: signingRequests},
			{Verb: "get", Group: certificatesv1.GroupName, Resource: signingRequests},
			{Verb: "update", Group: certificatesv1.GroupName, Resource: signingRequests, Subresource: "approval"},
			{Verb: "approve", Group: certificatesv1.GroupName, Resource: "signers", Name: kubeletSigner},
			listRequests, deleteRequests,
		},
	}
)

// checkAccess checks with access reviews that the controller may mint the mode's credential. Trying the calls would
// leave denials in the audit log when the mode is not enabled.
func (p *Provider) checkAccess(ctx context.Context, spec *v1alpha1.Bootstrap) error {
	for _, needed := range permissions[credentialKindOf(spec)] {
		allowed, err := p.allowed(ctx, needed)
		if err != nil {
			return err
		}
		if !allowed {
			return notEnabled(spec.Mode(), describe(needed))
		}
	}
	return nil
}

func (p *Provider) allowed(ctx context.Context, needed permission) (bool, error) {
	return p.access.Recent(ctx, describe(needed), resolveMaxAge)
}

func (p *Provider) reviewAccess(ctx context.Context, description string) (bool, error) {
	all := append(lo.Flatten(lo.Values(permissions)), readKubeProxy)
	needed, _ := lo.Find(all, func(each permission) bool { return describe(each) == description })
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &needed}}
	review, err := p.config.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking whether the controller may %s: %w", description, err)
	}
	return review.Status.Allowed, nil
}

func describe(needed permission) string {
	text := needed.Verb + " " + path.Join(needed.Resource, needed.Subresource, needed.Name)
	if needed.Namespace != "" {
		text += " in " + needed.Namespace
	}
	return text
}

func notEnabled(mode v1alpha1.Mode, action string) error {
	return invalidf(ReasonBootstrap, "spec.bootstrap.%s needs permission to %s; set the chart value bootstrap.%s.enabled=true",
		mode, action, mode)
}
