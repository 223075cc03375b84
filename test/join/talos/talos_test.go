// Package talos checks the golden machine config with Talos's own code. It is a module of its own to keep Talos's
// dependencies out of the controller's.
package talos

import (
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
)

type cloud struct{}

func (cloud) String() string        { return "cloud" }
func (cloud) RequiresInstall() bool { return false }
func (cloud) InContainer() bool     { return false }

func TestGoldenConfigIsValid(t *testing.T) {
	config, err := configloader.NewFromFile("../../../pkg/bootstrap/testdata/talos.golden")
	if err != nil {
		t.Fatal(err)
	}
	if warnings, err := config.Validate(cloud{}); err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	if hostname := config.Machine().Network().Hostname(); hostname != "default-abcde" {
		t.Errorf("the hostname is %q", hostname)
	}
	if rules := config.NetworkRules(); rules.DefaultAction().String() != "block" || len(rules.Rules()) != 4 {
		t.Errorf("the ingress firewall's default is %s, with %d rules", rules.DefaultAction(), len(rules.Rules()))
	}
	if pods := config.Machine().Kubelet().ExtraConfig()["maxPods"]; pods != 110 {
		t.Errorf("maxPods is %v", pods)
	}
}
