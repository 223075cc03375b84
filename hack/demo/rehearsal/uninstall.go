package rehearsal

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// Namespace is where the README installs the charts.
const Namespace = "karpenter"

// StopOnUninstall ends the controller's process once its Deployment is gone, as a cluster would end its pods. It returns
// false if the context ends first.
func StopOnUninstall(ctx context.Context, bed *cluster.Bed) bool {
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := bed.Clientset.AppsV1().Deployments(bed.Namespace).Get(ctx, cluster.Release, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return false
	}
	bed.Controller.Kill()
	return true
}
