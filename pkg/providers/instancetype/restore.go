package instancetype

import (
	"context"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/learned"
)

// LoadLearned applies what the controller has stored about the real capacity of plans. It is for a subcommand, which
// does not watch Nodes.
func (p *Provider) LoadLearned(ctx context.Context, configMaps corev1client.ConfigMapInterface, now time.Time) error {
	store := learned.Store{ConfigMaps: configMaps}
	var history learned.History
	if err := store.Load(ctx, &history, now); err != nil {
		return err
	}
	p.SetFindings(history.Findings(now))
	p.SetLearnedMemory(history.Memory(now))
	return nil
}
