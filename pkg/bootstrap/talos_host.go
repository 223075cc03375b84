package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

const (
	// talosDocumentName sorts last, as Talos lets the last customisation of containerd win.
	talosDocumentName = "zz-karpenter"
	criCustomization  = "/etc/cri/conf.d/20-customization.part"
)

var setsSandboxImage = regexp.MustCompile(`(?m)^[^#\n]*(pinned_images|sandbox_image)`)

func (c *talosConfig) applyHost(node *Node) error {
	for _, mirror := range node.Host.RegistryMirrors {
		c.addMirror(mirror)
	}
	if node.Host.Proxy != nil {
		c.setProxy(node)
	}
	if node.Host.CACertificates != "" {
		roots := c.ensure("TrustedRootsConfig", talosDocumentName)
		roots["certificates"] = appendLines(roots.text("certificates"), node.Host.CACertificates)
	}
	if node.Host.SandboxImage != "" {
		return c.setSandboxImage(node.Host.SandboxImage)
	}
	return nil
}

// setProxy replaces the config's proxy variables, in lower or upper case, and keeps the entries of its no_proxy.
func (c *talosConfig) setProxy(node *Node) {
	endpoint := cmp.Or(c.first("KubeClusterConfig").text("endpoint"), c.main.text("cluster", "controlPlane", "endpoint"))
	if endpoint == Mask {
		endpoint = "https://" + Mask
	}
	direct := noProxy(node, endpoint)
	environments := lo.Map(c.ofKind("EnvironmentConfig"), func(d document, _ int) document { return d.at("variables") })
	if len(environments) == 0 || c.main.at("machine")["env"] != nil {
		environments = slices.Insert(environments, 0, c.main.at("machine", "env"))
	}
	for _, variables := range environments {
		existing := variables.text("no_proxy") + "," + variables.text("NO_PROXY")
		direct = append(direct, strings.Fields(strings.ReplaceAll(existing, ",", " "))...)
		for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
			delete(variables, name)
			delete(variables, strings.ToUpper(name))
		}
	}
	proxy := string(node.Host.Proxy.URL)
	settings := document{"http_proxy": proxy, "https_proxy": proxy, "no_proxy": strings.Join(lo.Uniq(direct), ",")}
	lo.LastOrEmpty(environments).overlay(settings)
}

func (c *talosConfig) setSandboxImage(image string) error {
	setting := fmt.Sprintf("[plugins.\"io.containerd.cri.v1.images\".pinned_images]\n  sandbox = %q\n", image)
	if len(c.ofKind("CRICustomizationConfig")) > 0 {
		c.ensure("CRICustomizationConfig", talosDocumentName)["content"] = setting
		return nil
	}
	// Talos reads only this one file, so the setting has to share it.
	machine := c.main.at("machine")
	for _, entry := range machine.list("files") {
		if file, _ := entry.(document); file["path"] == criCustomization {
			if setsSandboxImage.MatchString(file.text("content")) {
				return errors.New(criCustomization + " in machine.files pins a sandbox image, and so does spec.host.sandboxImage; " +
					"remove one of the two")
			}
			file["content"] = appendLines(file.text("content"), setting)
			return nil
		}
	}
	machine["files"] = append(machine.list("files"), document{"path": criCustomization, "op": "create", "content": setting})
	return nil
}

func appendLines(text, lines string) string {
	if text == "" {
		return lines
	}
	return strings.TrimSuffix(text, "\n") + "\n" + lines
}
