package availability

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

// Scope identifies a block, and says what it applies to.
type Scope v1alpha1.BlockScope

// ClassScope covers all of a NodeClass, as it is now.
func ClassScope(source v1alpha1.BlockSource, class *v1alpha1.UpCloudNodeClass) Scope {
	return Scope{Source: source, Class: v1alpha1.RevisionOf(class)}
}

// PoolScope covers all of a NodePool, as it and its NodeClass are now.
func PoolScope(source v1alpha1.BlockSource, class *v1alpha1.UpCloudNodeClass, pool *karpv1.NodePool) Scope {
	return Scope{Source: source, Class: v1alpha1.RevisionOf(class), Pool: v1alpha1.RevisionOf(pool)}
}

// Narrowed returns the scope for one plan and one zone. An empty string stands for all of them.
func (s Scope) Narrowed(plan, zone string) Scope {
	s.Plan = plan
	s.Zone = zone
	return s
}

// Server is a server that might be launched. Pool and NodeClaim are empty if the question is about the class alone.
type Server struct {
	pricing.Node
	Class, Pool v1alpha1.Revision
	NodeClaim   types.UID
}

// Extent is how much a block takes out of use. The values are fit for metric labels.
type Extent string

const (
	ExtentAccount  Extent = "account"
	ExtentClass    Extent = "class"
	ExtentPool     Extent = "pool"
	ExtentZone     Extent = "zone"
	ExtentOffering Extent = "offering"
)

// Extent says how much the scope takes out of use.
func (s Scope) Extent() Extent {
	switch {
	case s.Plan != "", s.Family != "", s.DiskTier != "", s.AtLeast != v1alpha1.ServerSize{}:
		return ExtentOffering
	case s.Zone != "":
		return ExtentZone
	case s.Pool != v1alpha1.Revision{}:
		return ExtentPool
	case s.Class != v1alpha1.Revision{}:
		return ExtentClass
	default:
		return ExtentAccount
	}
}

// StopsClass reports whether the scope leaves a class nothing to launch.
func (s Scope) StopsClass() bool { return s.Extent() == ExtentAccount || s.Extent() == ExtentClass }

// CoversOffering reports whether the scope's plan and zone, where it has them, are the given ones.
func (s Scope) CoversOffering(plan, zone string) bool {
	return unsetOr(s.Plan, plan) && unsetOr(s.Zone, zone)
}

func (s Scope) covers(server *Server) bool {
	plan := server.Plan
	least := s.AtLeast
	switch {
	case !unsetOr(s.Class, server.Class), !unsetOr(s.Pool, server.Pool):
		return false
	case !s.CoversOffering(plan.Name, server.Zone), !unsetOr(s.DiskTier, server.DiskTier):
		return false
	case s.Family != "" && s.Family != plan.Family():
		return false
	case plan.Cores < least.Cores, plan.MemoryMiB < least.MemoryMiB, plan.GPUs < least.GPUs:
		return false
	default:
		return server.PublicIPv4 >= least.PublicIPv4 && server.DiskGB >= least.DiskGB
	}
}

func unsetOr[T comparable](field, value T) bool {
	var unset T
	return field == unset || field == value
}

// Describe names the servers in the scope, such as "plan X in fi-hel1".
func (s Scope) Describe() string {
	text := s.servers()
	if s.Zone != "" {
		text += " in " + s.Zone
	}
	return text
}

func (s Scope) servers() string {
	switch {
	case s.Source == SourceServerList:
		return "any more servers"
	case s.Source == SourceFirewall:
		return "servers with this class's firewall"
	case s.Source == SourceSlowRefusals:
		return "further plans of NodePool " + s.Pool.Name
	case s.Pool.Name != "" && s.Plan != "":
		return fmt.Sprintf("plan %s for NodePool %s", s.Plan, s.Pool.Name)
	case s.Pool.Name != "":
		return "servers of NodePool " + s.Pool.Name
	case s.Plan != "":
		return "plan " + s.Plan
	case s.Family != "":
		return fmt.Sprintf("%s plans with a %s disk", s.Family, s.DiskTier)
	case s.AtLeast.DiskGB > 0:
		return fmt.Sprintf("%s disks of %d GB or more", s.DiskTier, s.AtLeast.DiskGB)
	case s.DiskTier != "":
		return s.DiskTier + " disks"
	case s.AtLeast.Cores > 0:
		return fmt.Sprintf("plans of %d cores or more", s.AtLeast.Cores)
	case s.AtLeast.MemoryMiB > 0:
		return fmt.Sprintf("plans of %d MiB or more", s.AtLeast.MemoryMiB)
	case s.AtLeast.GPUs > 0 && s.Source == SourcePlanRefusal:
		return "GPU plans"
	case s.AtLeast.GPUs > 0:
		return fmt.Sprintf("plans of %d GPUs or more", s.AtLeast.GPUs)
	case s.AtLeast.PublicIPv4 > 0:
		return "servers with public IPv4"
	case s.Class != v1alpha1.Revision{}:
		return "servers of this class"
	default:
		return "any server"
	}
}
