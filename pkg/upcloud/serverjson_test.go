package upcloud_test

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

func decodeServer(details string) (server upcloud.Server, err error) {
	err = json.Unmarshal([]byte(`{"uuid": "00000000-0000-4000-8000-000000000001", `+details+`}`), &server)
	return server, err
}

var _ = It("reads a server's addresses from both of its lists, floating ones too", func() {
	server, err := decodeServer(`"ip_addresses": {"ip_address": [{"address": "192.0.2.1"}, {"address": "2001:DB8:0::1"}]},
		"networking": {"interfaces": {"interface": [
		{"ip_addresses": {"ip_address": [{"address": "192.0.2.1", "floating": "no"}, {"address": "192.0.2.2", "floating": "yes"}]}},
		{"ip_addresses": {"ip_address": [{"address": "172.16.0.2"}, {"family": "IPv4"}]}}]}}`)
	Expect(err).NotTo(HaveOccurred())
	Expect(fmt.Sprint(server.Addresses)).To(Equal("[192.0.2.1 2001:db8::1 192.0.2.2 172.16.0.2]"))
})

var _ = It("reads a server's disks and addresses beside fields of the wrong type", func() {
	server, err := decodeServer(`"memory_amount": [], "ip_addresses": 7,
		"storage_devices": {"storage_device": [{"storage_size": "large", "storage_tier": 1, "storage": "root"}]},
		"networking": {"interfaces": {"interface": [{"ip_addresses": {"ip_address": [{"floating": true, "address": "192.0.2.1"}]}}]}}`)
	Expect(err).NotTo(HaveOccurred())
	Expect(server.Disks).To(HaveExactElements(HaveField("UUID", "root")))
	Expect(fmt.Sprint(server.Addresses)).To(Equal("[192.0.2.1]"))
})

var _ = It("refuses a server whose disks cannot be read, as its root disk would leak", func() {
	Expect(decodeServer(`"storage_devices": {"storage_device": [{"storage": 7}]}`)).Error().To(HaveOccurred())
})

var _ = DescribeTable("A server's size", func(details string, want upcloud.ServerSize) {
	Expect(decodeServer(details)).To(HaveField("Size", want))
},
	Entry("has the root disk, and no volume", `"storage_devices": {"storage_device": [
		{"address": "virtio:1", "storage_size": 500, "storage_tier": "hdd"}, {"address": "virtio:0", "storage_size": 60, "storage_tier": "maxiops"}]}`,
		upcloud.ServerSize{DiskGB: 60, DiskTier: "maxiops"}),
	Entry("leaves out a floating address, which outlives the server", `"networking": {"interfaces": {"interface": [
		{"type": "public", "ip_addresses": {"ip_address": [{"family": "IPv4", "floating": "no"}, {"family": "IPv4", "floating": "yes"}]}},
		{"type": "public", "ip_addresses": {"ip_address": [{"family": "IPv6"}]}}, {"type": "utility", "ip_addresses": {"ip_address": [{"family": "IPv4"}]}}]}}`,
		upcloud.ServerSize{PublicIPv4: 1}),
	Entry("is zero if it cannot be read", `"core_number": "2", "networking": 7`, upcloud.ServerSize{}),
	Entry("is zero if a disk's cannot be read", `"core_number": 2, "storage_devices": {"storage_device": [{"storage_size": "large"}]}`,
		upcloud.ServerSize{}),
)
