package upcloud_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var _ = DescribeTable("A server's size", func(details string, want upcloud.ServerSize) {
	var server upcloud.Server
	Expect(json.Unmarshal([]byte(`{"uuid": "00000000-0000-4000-8000-000000000001", `+details+`}`), &server)).To(Succeed())
	Expect(server.Size).To(Equal(want))
},
	Entry("has the root disk, and no volume", `"storage_devices": {"storage_device": [
		{"address": "virtio:1", "storage_size": 500, "storage_tier": "hdd"}, {"address": "virtio:0", "storage_size": 60, "storage_tier": "maxiops"}]}`,
		upcloud.ServerSize{DiskGB: 60, DiskTier: "maxiops"}),
	Entry("leaves out a floating address, which outlives the server", `"networking": {"interfaces": {"interface": [
		{"type": "public", "ip_addresses": {"ip_address": [{"family": "IPv4", "floating": "no"}, {"family": "IPv4", "floating": "yes"}]}},
		{"type": "public", "ip_addresses": {"ip_address": [{"family": "IPv6"}]}}, {"type": "utility", "ip_addresses": {"ip_address": [{"family": "IPv4"}]}}]}}`,
		upcloud.ServerSize{PublicIPv4: 1}),
	Entry("is zero if it cannot be read", `"core_number": "2", "networking": 7`, upcloud.ServerSize{}),
)
