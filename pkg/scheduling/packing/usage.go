package packing

import (
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// The quotas that a server counts against.
const (
	quotaNodes = iota
	quotaCores
	quotaMemory
	quotaGPUs
	quotaPublicIPv4
	quotaMaxIOPS
	quotaStandard
	quotaHDD
	quotaDisk
	quotaSmallestStarters
	quotaCount
)

// smallAccount has the limits that one live account reported in November 2026.
var smallAccount = upcloud.Resources{Cores: new(100), MemoryMiB: new(307200), PublicIPv4: new(20), SmallestStarters: new(5)}

// usage is an amount of each quota.
type usage [quotaCount]float64

func amounts(r upcloud.Resources) [quotaCount]*int {
	return [quotaCount]*int{
		quotaCores: r.Cores, quotaMemory: r.MemoryMiB, quotaGPUs: r.GPUs, quotaPublicIPv4: r.PublicIPv4, quotaMaxIOPS: r.MaxIOPSGB,
		quotaStandard: r.StandardGB, quotaHDD: r.HDDGB, quotaDisk: r.DiskGB, quotaSmallestStarters: r.SmallestStarters,
	}
}

func usageOf(shape *instancetype.Shape) usage {
	u := usage{
		quotaNodes: 1, quotaCores: float64(shape.Plan.Cores), quotaMemory: float64(shape.Plan.MemoryMiB), quotaGPUs: float64(shape.Plan.GPUs),
		quotaPublicIPv4: float64(shape.PublicIPv4), quotaDisk: float64(shape.DiskGB),
	}
	switch shape.DiskTier {
	case upcloud.TierMaxIOPS:
		u[quotaMaxIOPS] = u[quotaDisk]
	case upcloud.TierStandard:
		u[quotaStandard] = u[quotaDisk]
	case upcloud.TierHDD:
		u[quotaHDD] = u[quotaDisk]
	}
	if shape.Plan.Name == upcloud.SmallestStarter {
		u[quotaSmallestStarters] = 1
	}
	return u
}

func (u usage) plus(other usage) usage {
	for quota := range u {
		u[quota] += other[quota]
	}
	return u
}

// minus may go below zero.
func (u usage) minus(other usage) usage {
	for quota := range u {
		u[quota] -= other[quota]
	}
	return u
}

func (u usage) atLeast(other usage) usage {
	for quota := range u {
		u[quota] = max(u[quota], other[quota])
	}
	return u
}

// within ignores the quotas of which nothing is used.
func (u usage) within(room usage) bool {
	for quota := range u {
		if u[quota] > max(room[quota], 0) {
			return false
		}
	}
	return true
}
