package upcloud_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var _ = DescribeTable("An account's trial_mode", func(value string, trial bool) {
	var account upcloud.Account
	Expect(json.Unmarshal([]byte(`{"credits": -1, "resource_limits": {"cores": 2, "gpus": null}, "trial_mode": `+value+"}"), &account)).To(Succeed())
	Expect(account).To(Equal(upcloud.Account{Credits: new(-1.0), Limits: upcloud.Resources{"cores": 2}, Trial: trial}))
},
	Entry(nil, "1", true), Entry(nil, `"1"`, true), Entry(nil, "true", true), Entry(nil, `"yes"`, true),
	Entry(nil, "0", false), Entry(nil, `"no"`, false), Entry(nil, "null", false), Entry(nil, "{}", false),
)
