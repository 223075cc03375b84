package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
)

type buildVersion struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	Karpenter string `json:"karpenter,omitempty"`
	SDK       string `json:"upcloudSDK,omitempty"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
}

func versionCommand() command {
	return command{
		name: "version", summary: "Print what this binary was built from.",
		formats: []string{formatText, formatJSON},
		details: "It needs neither a cluster nor credentials.",
		define:  func(*pflag.FlagSet) runner { return runVersion },
	}
}

func runVersion(_ context.Context, in *invocation) error {
	v := buildVersion{Version: coreoperator.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		// go install sets no version. Only a module that it downloaded has a checksum.
		if build.Main.Sum != "" {
			v.Version = strings.TrimPrefix(build.Main.Version, "v")
		}
		modules := lo.SliceToMap(build.Deps, func(m *debug.Module) (string, string) { return m.Path, m.Version })
		settings := lo.SliceToMap(build.Settings, func(s debug.BuildSetting) (string, string) { return s.Key, s.Value })
		v.Karpenter, v.SDK = modules["sigs.k8s.io/karpenter"], modules["github.com/UpCloudLtd/upcloud-go-api/v8"]
		v.Commit = settings["vcs.revision"]
		if settings["vcs.modified"] == "true" {
			v.Commit += "-dirty"
		}
	}
	return writeResult(in, v, (*page).version)
}

func (p *page) version(v buildVersion) {
	p.table(lo.Filter([][]string{
		{"Version:", v.Version}, {"Commit:", v.Commit}, {"Karpenter:", v.Karpenter},
		{"UpCloud SDK:", v.SDK}, {"Go:", v.Go}, {"Platform:", v.Platform},
	}, func(row []string, _ int) bool { return row[1] != "" }))
}
