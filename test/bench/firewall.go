package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// measureFirewall counts the calls that the targets leave out: launches with firewall rules, and a first takeover.
func measureFirewall(ctx context.Context) ([]row, error) {
	const nodes = 100
	return withRig(ctx, cluster.BedOptions{Account: simulator.Config{Delays: simulator.RealDelays()}}, func(r rig) ([]row, error) {
		if err := r.addClass(ctx, "default", ubuntu+", firewallRules: [{direction: in, action: accept, family: IPv4}]"); err != nil {
			return nil, err
		}
		r.Simulator.ResetCalls()
		if err := r.claimMany(ctx, nodes, "default"); err != nil {
			return nil, err
		}
		if err := r.awaitClaims(ctx, nodes, karpv1.ConditionTypeInitialized, 10*time.Minute); err != nil {
			return nil, err
		}
		rows := []row{r.callsEach("API calls for each launch with firewall rules", nodes, 0)}
		if err := errors.Join(r.Controller.Terminate(ctx), r.disown(ctx)); err != nil {
			return rows, err
		}
		count, calls, err := r.start(ctx)
		if err != nil {
			return rows, err
		}
		taken := lo.CountBy(r.Simulator.Servers(), func(server simulator.Server) bool { return server.Labels[v1alpha1.ServerLabelClusterID] != "" })
		return append(rows, row{what: "API calls in 130 s of a first takeover", result: fmt.Sprintf("%d for %d of %d servers (%s)", count, taken, nodes, calls)}), nil
	})
}

// disown removes the labels and annotations that an earlier provider would not have written.
func (r rig) disown(ctx context.Context) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null,%q:null,%q:null}}}`,
		v1alpha1.AnnotationRootDisk, v1alpha1.AnnotationServerLabels, v1alpha1.AnnotationFirewall))
	var errs []error
	for _, server := range r.Simulator.Servers() {
		claim := &karpv1.NodeClaim{}
		claim.Name = server.Labels[v1alpha1.ServerLabelNodeClaim]
		labels := lo.OmitByKeys(server.Labels, []string{v1alpha1.ServerLabelClusterID, v1alpha1.ServerLabelNodeClaimUID, v1alpha1.ServerLabelConfig})
		errs = append(errs, r.Simulator.SetServerLabels(server.UUID, labels), r.Simulator.SetDiskLabels(server.Disks[0].UUID, nil), r.Client.Patch(ctx, claim, patch))
	}
	return errors.Join(errs...)
}
