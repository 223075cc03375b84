package learned

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	// ConfigMapName is the ConfigMap, made by the chart, that keeps the figures across restarts.
	ConfigMapName = "karpenter-learned-capacity"
	// The history is in an annotation, because an earlier release drops any data that is not a number of bytes.
	historyAnnotation = v1alpha1.Group + "/node-reports"
	// Kubernetes allows 256 KiB for all annotations together.
	maxHistoryBytes = 200 << 10
	// A stored figure below this is a slip in a hand edit, such as MiB for bytes.
	leastBytes = 1 << 20
)

// Store reads and writes the ConfigMap.
type Store struct {
	ConfigMaps corev1client.ConfigMapInterface
	// current is nil until it has been read, and again after a failed write.
	current *corev1.ConfigMap
}

// Load adds what is stored to the history, unless it has done so before.
func (s *Store) Load(ctx context.Context, history *History, now time.Time) error {
	if s.current != nil {
		return nil
	}
	configMap, err := s.ConfigMaps.Get(ctx, ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading ConfigMap %s, %w", ConfigMapName, err)
	}
	s.current = configMap
	figures := map[string]int64{}
	for key, text := range configMap.Data {
		if bytes, err := strconv.ParseInt(text, 10, 64); err == nil && bytes >= leastBytes {
			figures[key] = bytes
		}
	}
	var stored History
	if json.Unmarshal([]byte(configMap.Annotations[historyAnnotation]), &stored) != nil {
		stored = History{}
	}
	history.Restore(stored, figures, now)
	return nil
}

// Save writes the history if it has changed. It may be called only after a Load that succeeded.
func (s *Store) Save(ctx context.Context, history History, now time.Time) error {
	data := lo.MapValues(history.Memory(now), func(bytes int64, _ string) string { return strconv.FormatInt(bytes, 10) })
	encoded, err := json.Marshal(history)
	for err == nil && len(encoded) > maxHistoryBytes {
		history.Reports = history.Reports[:len(history.Reports)*3/4]
		encoded, err = json.Marshal(history)
	}
	if err != nil {
		return fmt.Errorf("encoding the nodes' reports, %w", err)
	}
	if maps.Equal(s.current.Data, data) && lo.ValueOr(s.current.Annotations, historyAnnotation, "{}") == string(encoded) {
		return nil
	}
	changed := s.current
	s.current = nil
	changed.Data = data
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, historyAnnotation, string(encoded))
	saved, err := s.ConfigMaps.Update(ctx, changed, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s, %w", ConfigMapName, err)
	}
	s.current = saved
	return nil
}
