package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var warning = regexp.MustCompile(`(?m)^warning `)

// TryReadmeClass runs pods on the README's class in a prepared cluster, and returns what check says meanwhile. A warning
// is an error. It leaves the pool empty again.
func TryReadmeClass(ctx context.Context, bed *cluster.Bed) (report string, err error) {
	if _, err := bed.Kubectl(ctx, "scale", "deployment", "web", "--replicas=4"); err != nil {
		return "", err
	}
	if err := await(ctx, "the pods of the README's pool", func(ctx context.Context) (bool, error) { return deploymentsRun(ctx, bed) }); err != nil {
		return "", err
	}
	report, stderr, err := bed.Controller.Exec(ctx, "check")
	if err != nil {
		return report, fmt.Errorf("%w: %s", err, stderr)
	}
	if warning.MatchString(report) {
		return report, errors.New("check has a warning")
	}
	return report, emptyPool(ctx, bed)
}

// emptyPool deletes the nodes, which the class would keep for the rest of their paid hour.
func emptyPool(ctx context.Context, bed *cluster.Bed) error {
	if _, err := bed.Kubectl(ctx, "scale", "deployment", "web", "--replicas=0"); err != nil {
		return err
	}
	if err := await(ctx, "the pods to go", func(ctx context.Context) (bool, error) { return deploymentsRun(ctx, bed) }); err != nil {
		return err
	}
	return await(ctx, "the README's pool to empty", func(ctx context.Context) (bool, error) {
		claims := &karpv1.NodeClaimList{}
		err := errors.Join(bed.Client.DeleteAllOf(ctx, &karpv1.NodeClaim{}), bed.Client.List(ctx, claims))
		return len(claims.Items) == 0, err
	})
}
