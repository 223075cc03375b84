package bootstrap

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const talosMirrorKind = "RegistryMirrorConfig"

// talosEndpoint is one mirror. Unless overridePath is set, containerd adds /v2 to its URL.
type talosEndpoint struct {
	URL          string `yaml:"url"`
	OverridePath bool   `yaml:"overridePath,omitempty"`
}

// root is the URL as it must be written with overridePath.
func (e talosEndpoint) root() string {
	if e.OverridePath || e.URL == Mask {
		return e.URL
	}
	return strings.TrimSuffix(strings.TrimRight(e.URL, "/"), "/v2") + "/v2"
}

// addMirror puts the class's endpoints before those that the config has for the registry.
func (c *talosConfig) addMirror(mirror v1alpha1.RegistryMirror) {
	endpoints := lo.Map(mirror.Endpoints, func(endpoint v1alpha1.HTTPURL, _ int) talosEndpoint {
		url := strings.TrimRight(string(endpoint), "/")
		return talosEndpoint{URL: url, OverridePath: strings.Count(url, "/") > len("//")}
	})
	// An entry for the registry hides the one for all registries, so it takes over that one's settings.
	existing := c.mirrorOf(mirror.Registry)
	if existing == nil {
		existing = c.mirrorOf("*")
	}
	endpoints = lo.UniqBy(append(endpoints, endpointsOf(existing)...), talosEndpoint.root)

	var entry document
	if len(c.ofKind(talosMirrorKind)) > 0 {
		entry = c.ensure(talosMirrorKind, mirror.Registry)
		entry["endpoints"] = endpoints
		delete(c.mainMirrors(), mirror.Registry)
	} else {
		// The main document has one overridePath for all of a registry's endpoints.
		override := slices.ContainsFunc(endpoints, func(e talosEndpoint) bool { return e.OverridePath })
		entry = c.main.at("machine", "registries", "mirrors", mirror.Registry)
		entry["endpoints"] = lo.Map(endpoints, func(e talosEndpoint, _ int) string { return e.URL })
		delete(entry, "overridePath")
		if override {
			entry["endpoints"] = lo.Map(endpoints, func(e talosEndpoint, _ int) string { return e.root() })
			entry["overridePath"] = true
		}
	}
	if skip, set := existing["skipFallback"]; set {
		entry["skipFallback"] = skip
	}
}

// mainMirrors returns nil if the main document has none.
func (c *talosConfig) mainMirrors() document {
	mirrors, _ := c.main.value("machine", "registries", "mirrors").(document)
	return mirrors
}

// mirrorOf prefers a document of its own to an entry in the main one, as Talos does.
func (c *talosConfig) mirrorOf(registry string) document {
	if own := c.named(talosMirrorKind, registry); own != nil {
		return own
	}
	entry, _ := c.mainMirrors()[registry].(document)
	return entry
}

func endpointsOf(mirror document) []talosEndpoint {
	return lo.FilterMap(mirror.list("endpoints"), func(entry any, _ int) (talosEndpoint, bool) {
		switch entry := entry.(type) {
		case string:
			return talosEndpoint{URL: entry, OverridePath: mirror["overridePath"] == true}, true
		case document:
			return talosEndpoint{URL: entry.text("url"), OverridePath: entry["overridePath"] == true}, true
		default:
			return talosEndpoint{}, false
		}
	})
}
