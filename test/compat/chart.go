package compat

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

const chartRoot = "values"

// baseValues switch on every part of the chart, so that each value has something to change.
var baseValues = []string{
	`image.repository="registry.invalid/controller"`, `settings.clusterName="base"`, `settings.clusterZone="fi-hel1"`,
	`credentials.username="base"`, `credentials.password="base"`, `serviceAccount.name="base"`,
	`serviceMonitor.enabled=true`, `prometheusRule.enabled=true`, `grafanaDashboard.enabled=true`,
}

// baseFor adjusts baseValues for a value that conflicts with them.
var baseFor = map[string][]string{
	"credentials.token": {`credentials.username=""`, `credentials.password=""`, `credentials.token="base"`},
}

// samplesByType are what to set a value to, in JSON, unless samplesByName has it.
var samplesByType = map[string][]string{
	`"boolean"`: {`true`, `false`}, `"integer"`: {`7`}, `"number"`: {`0.5`}, `"string"`: {`"7m"`},
	`"object"`: {`{"sample":"sample"}`}, `"array"`: {`[{"name":"sample"}]`},
}

var samplesByName = map[string][]string{
	"image.digest":                  {`"sha256:` + strings.Repeat("0", 64) + `"`},
	"affinity":                      {`{"podAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":7}]}}`},
	"prometheusRule.disabledAlerts": {`["KarpenterUpCloudCreditsLow"]`},
}

// ChartEffects returns the values of a schema that change what the controller's chart in a source tree renders. A value
// that the chart refuses is an error.
func ChartEffects(ctx context.Context, source string, schema Schema) ([]string, error) {
	helm, err := programs.Find(ctx, "helm")
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "karpenter-helm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	chart := renderer{helm: helm, home: home, chart: filepath.Join(source, "charts", "karpenter"), rendered: map[string]string{}}
	var effective []string
	for name, field := range schema.settable() {
		changes, err := chart.changedBy(ctx, name, samples(name, field))
		if err != nil {
			return nil, err
		}
		if changes {
			effective = append(effective, name)
		}
	}
	return effective, nil
}

// settable returns the values that are set as a whole, by the names that --set takes.
func (s Schema) settable() map[string]Field {
	leaves := lo.PickBy(s, func(path string, _ Field) bool {
		return !strings.ContainsAny(path, "[{") && !slices.ContainsFunc(lo.Keys(s), func(other string) bool { return strings.HasPrefix(other, path+".") })
	})
	return lo.MapKeys(leaves, func(_ Field, path string) string { return strings.TrimPrefix(path, chartRoot+".") })
}

func samples(name string, field Field) []string {
	return lo.CoalesceSliceOrEmpty(samplesByName[name], members(field["enum"]), samplesByType[lo.FirstOrEmpty(members(field["type"]))])
}

type renderer struct {
	helm, home, chart string
	// rendered spares the renderings of the base values, which nearly every value shares.
	rendered map[string]string
}

func (r renderer) changedBy(ctx context.Context, name string, samples []string) (bool, error) {
	base, err := r.render(ctx, baseFor[name])
	if err != nil {
		return false, err
	}
	for _, sample := range samples {
		changed, err := r.render(ctx, append(slices.Clone(baseFor[name]), name+"="+sample))
		if err != nil || changed != base {
			return err == nil, err
		}
	}
	return false, nil
}

func (r renderer) render(ctx context.Context, values []string) (string, error) {
	key := strings.Join(values, " ")
	if output, ok := r.rendered[key]; ok {
		return output, nil
	}
	cmd := exec.CommandContext(ctx, r.helm, "template", "karpenter", r.chart)
	for _, value := range slices.Concat(baseValues, values) {
		cmd.Args = append(cmd.Args, "--set-json", value)
	}
	cmd.Env = []string{"HOME=" + r.home}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("rendering the chart with %s, %w\n%s", key, err, output)
	}
	r.rendered[key] = string(output)
	return string(output), nil
}
