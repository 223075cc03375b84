package packing

import (
	"encoding/json"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
)

// RoomUse is what a node's spare room was bought for.
type RoomUse string

const (
	ForGrowth RoomUse = "Growth"
	// ForMove is room for the pods of nodes that go later, each at the end of its hour.
	ForMove RoomUse = "Move"
	// ForEvacuation is room for the pods of Nodes that are emptied one at a time.
	ForEvacuation RoomUse = "Evacuation"
	// ForRollouts is room for the surge of rolling updates.
	ForRollouts RoomUse = "Rollouts"
)

// Room is the content of v1alpha1.AnnotationRoom. It keeps a node that has room on purpose from counting as oversized.
type Room struct {
	For RoomUse `json:"for"`
	// Load is the NodePool's at the time of the purchase.
	Load history.Load `json:"load"`
	// Surge is the size of a pod of the rolling update.
	Surge history.Load `json:"surge,omitzero"`
	// Until is when the last node of a move is to go.
	Until metav1.Time `json:"until,omitzero"`
	// InPlaceOf is the hourly price of the servers that the waiting pods alone would have got, if those were others.
	InPlaceOf float64 `json:"inPlaceOf,omitempty"`
}

// RoomOf returns false for a NodeClaim with no annotation that can be read.
func RoomOf(claim *karpv1.NodeClaim) (Room, bool) {
	var room Room
	err := json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationRoom]), &room)
	return room, err == nil && room.For != ""
}

// on returns copies of some NodeClaims with the annotation.
func (r Room) on(claims []*scheduler.NodeClaim) []*scheduler.NodeClaim {
	// Finite numbers always encode.
	text, _ := json.Marshal(r)
	return lo.Map(claims, func(claim *scheduler.NodeClaim, _ int) *scheduler.NodeClaim {
		annotated := *claim
		annotated.Annotations = lo.Assign(claim.Annotations, map[string]string{v1alpha1.AnnotationRoom: string(text)})
		return &annotated
	})
}
