# shellcheck shell=bash
# Takes k3s or rke2, a version and the URL of its installer.
ensure_agent() {
  local installer=/run/karpenter-install.sh
  PATH=$PATH:/opt/rke2/bin
  # An installer that a reboot cut short may have left the program and its unit, and not the rest.
  if [[ ! -e $state/installer ]] && have "$1" && [[ $("$1" --version) == *" version $2 "* ]] && systemctl cat "$1-agent" >/dev/null 2>&1; then
    return
  fi
  say "installing $1 $2"
  mark installer
  download "$3" "$installer"
  if [[ $1 == k3s ]]; then
    INSTALL_K3S_VERSION=$2 INSTALL_K3S_SKIP_START=true retry sh "$installer" agent
  else
    INSTALL_RKE2_VERSION=$2 INSTALL_RKE2_TYPE=agent retry sh "$installer"
  fi
  hash -r
  [[ $("$1" --version) == *" version $2 "* ]] || fail "$1 is still not $2"
  rm "$state/installer"
}

start_agent() {
  say "starting $1-agent"
  enable_services "$1-agent"
  # The unit reports ready once it has joined, and otherwise waits for ever.
  if ! timeout 600 systemctl restart "$1-agent"; then
    journalctl -u "$1-agent" -n 30 --no-pager | sed -E 's/(K10[0-9a-f]*::)[^ "]+/\1REDACTED/g' >&2 || true
    fail "$1-agent has not joined; see journalctl -u $1-agent"
  fi
}

# Takes k3s or rke2 and an option, and succeeds if the agent's configuration has it.
has_option() { grep -qs "^$2:" "/etc/rancher/$1/config.yaml" "/etc/rancher/$1/config.yaml.d"/*; }

# Flannel ignores node-ip and would take the public interface, which has the default route.
keep_flannel_private() {
  has_option k3s flannel-iface ||
    ip -o address show to "${facts[NODE_IP]}" | awk 'NR == 1 { print "flannel-iface: " $2 }' |
    write /etc/rancher/k3s/config.yaml.d/zz-karpenter-flannel.yaml
}

use_nvidia_runtime() {
  if ! have nvidia-container-runtime; then
    warn "the image lacks NVIDIA's container toolkit, so pods get no GPU until something installs it"
  elif ! has_option "$1" default-runtime; then
    write "/etc/rancher/$1/config.yaml.d/zz-karpenter-nvidia.yaml" <<<'default-runtime: nvidia'
  fi
}

# Adds the mirrors on standard input to a registries.yaml. That may hold the user's credentials, so it is edited as
# nodes, which keeps a password such as 0123 as it is. cloud-init needs the same Python modules.
add_mirrors() {
  local merged
  merged=$(python3 -c '
import os, sys, yaml
def put(node, name, value):
    node.value = [pair for pair in node.value if pair[0].value != name] + [(yaml.ScalarNode("tag:yaml.org,2002:str", name), value)]
    return value
def child(node, name):
    return next((v for k, v in node.value if k.value == name and v.id == "mapping"), None) or put(node, name, yaml.compose("{}"))
file = os.path.exists(sys.argv[1]) and yaml.compose(open(sys.argv[1], "rb"))
if not file or file.tag.endswith("null"):
    file = yaml.compose("{}")
for registry, mirror in yaml.compose(sys.stdin).value:
    put(child(child(file, "mirrors"), registry.value), "endpoint", mirror.value[0][1])
print(yaml.serialize(file))' "$1" 2>/dev/null) || refuse "cannot add spec.host.registryMirrors to $1; check that it is valid YAML"
  write "$1" <<<"$merged"
}
