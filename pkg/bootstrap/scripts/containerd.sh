# shellcheck shell=bash
containerd_config=/etc/containerd/config.toml

# Takes a release's URL, its SHA-256 and the folder to unpack it in.
unpack_release() {
  local archive=$state/release.tar.gz
  download "$1" "$archive" && sha256sum --check --quiet <<<"$2  $archive" && mkdir -p "$3" && tar -xzf "$archive" -C "$3" && rm "$archive"
}

containerd_version() { "${1:-containerd}" --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p; }

# Takes the oldest version that the cluster supports, and the URL and SHA-256 of a release that is new enough.
ensure_containerd() {
  say "checking containerd"
  local found offered=''
  if ! have containerd; then
    mark image-lacks-containerd
    if have apt-get; then
      install_packages containerd containernetworking-plugins conntrack iptables
    else
      if have dnf; then offered=$(retry dnf -qy repoquery --whatprovides containerd); fi
      [[ -n $offered ]] ||
        refuse "the image has no containerd, and its repositories offer none; install it in the template or from spec.userData, or use Ubuntu or Debian"
      install_packages containerd conntrack-tools iptables-nft tar
    fi
  fi
  found=$(containerd_version)
  if ! printf '%s\n' "$1" "$found" | sort -CV; then
    say "replacing containerd $found, as the cluster needs $1 or later"
    if unpack_release "$2" "$3" "$state/containerd" && containerd_version "$state/containerd/bin/containerd"; then
      # The daemon goes last, so that a reboot in between repeats this step.
      install -D -t /usr/local/bin "$state"/containerd/bin/{containerd-shim-runc-v2,ctr}
      printf '%s\n' '[Service]' 'ExecStart=' 'ExecStart=/usr/local/bin/containerd' | write_unit containerd.service.d/karpenter-release.conf
      install "$state/containerd/bin/containerd" /usr/local/bin/containerd.new
      sync && mv /usr/local/bin/containerd{.new,}
      rm -r "$state/containerd"
      hash -r
    elif [[ ! -e $state/image-lacks-containerd ]]; then
      warn "could not install a newer containerd, so the node tries the image's $found"
    else
      fail "could not install a newer containerd from $2"
    fi
  fi
}

# Sets containerd_settings. The dump of containerd 2.0.0 to 2.0.5 has the defaults in place of a version 2 file's settings.
read_containerd_settings() {
  local command=dump
  if [[ $(containerd_version) == 2.0.* ]]; then command=migrate; fi
  containerd_settings=$(containerd config "$command")
}

# Prints the driver of the default runtime.
cgroup_driver() {
  awk '
    /^ *\[/ { table = $1 }
    $1 == "default_runtime_name" { options = "runtimes." substr($3, 2, length($3) - 2) ".options" }
    $1 == "SystemdCgroup" && $3 == "true" && index(table, options) { found = 1 }
    END { print found ? "systemd" : "cgroupfs" }' <<<"$containerd_settings"
}

# Takes the sandbox image and the folder of the mirrors' settings. Either may be empty.
configure_containerd() {
  say "configuring containerd"
  # Docker's build of containerd comes with the kubelet's interface turned off.
  if grep -qsE "^disabled_plugins *=.*[\"'.]cri[\"']" "$containerd_config"; then
    containerd_settings=$(containerd config default)
  else
    read_containerd_settings
    if [[ -z $1$2 && $(cgroup_driver) == systemd ]]; then return; fi
  fi
  # The settings are rewritten whole, because in containerd 1.x an imported file replaces all of a plugin's.
  awk -v sandbox="$1" -v hosts="$2" '
    /^ *\[/ { table = $1 }
    hosts && table ~ /registry\.(mirrors|configs\..*\.tls\])/ { next }
    hosts && $1 == "config_path" { $0 = $1 " = \"" hosts "\"" }
    sandbox && ($1 == "sandbox_image" || ($1 == "sandbox" && table ~ /pinned_images/)) { $0 = $1 " = \"" sandbox "\"" }
    $1 == "imports" { $0 = "imports = []" }
    $1 == "runtime_type" { runc = $3 ~ /io\.containerd\.runc\.v2/ }
    { ours = runc && table ~ /runtimes\..*\.options\]/ }
    ours && $1 == "SystemdCgroup" { next }
    { print }
    ours && $1 == table { print "SystemdCgroup = true" }' <<<"$containerd_settings" | write "$containerd_config.new"
  # containerd cannot read back its own dump of some files in the oldest format.
  if ! containerd --config "$containerd_config.new" config dump >/dev/null; then
    [[ -z $1$2 ]] || refuse "cannot add spec.host to $containerd_config; bring the image's file to version 2 or later"
    warn "cannot change the cgroup driver in $containerd_config, so the kubelet uses the same"
    return
  fi
  [[ ! -e $containerd_config || -e $containerd_config.orig ]] || cp "$containerd_config"{,.orig}
  sync && mv "$containerd_config"{.new,}
  read_containerd_settings
}

use_nvidia_runtime() {
  if ! have nvidia-ctk; then
    warn "the image lacks NVIDIA's container toolkit, so pods get no GPU until something installs it"
  elif [[ ! $containerd_settings =~ default_runtime_name\ =\ .nvidia ]]; then
    nvidia-ctk runtime configure --runtime=containerd --set-as-default
    read_containerd_settings
  fi
}

# Network plugins install themselves in /opt/cni/bin, and Debian's containerd looks in /usr/lib/cni. They become one.
share_plugin_folder() {
  if [[ $containerd_settings == */usr/lib/cni* && ! -L /opt/cni/bin && ! -L /usr/lib/cni ]]; then
    mkdir -p /opt/cni/bin /usr/lib/cni
    cp -aT /opt/cni/bin /usr/lib/cni
    rm -r /opt/cni/bin
    ln -s /usr/lib/cni /opt/cni/bin
  fi
}

# Takes the URL and SHA-256 of the standard CNI plugins. Some network plugins need none, so a failure only warns.
ensure_plugins() {
  local folder plugin
  [[ ! -x /opt/cni/bin/loopback ]] || return 0
  say "adding the CNI plugins"
  if [[ ! -x /usr/lib/cni/loopback ]] && have apt-get; then install_packages containernetworking-plugins iptables || true; fi
  mkdir -p /opt/cni/bin
  for folder in /usr/lib/cni /usr/libexec/cni; do
    for plugin in "$folder"/*; do
      [[ ! -e $plugin || -e /opt/cni/bin/${plugin##*/} ]] || cp -L "$plugin" /opt/cni/bin
    done
  done
  [[ -x /opt/cni/bin/loopback ]] || unpack_release "$1" "$2" /opt/cni/bin ||
    warn "could not install the CNI plugins; the node becomes Ready only if its network plugin brings its own"
}

# The user's own scripts may have changed containerd too, so it is always restarted. The join goes on meanwhile.
restart_containerd() {
  [[ ! -d /etc/systemd/system/containerd.service.d ]] || systemctl daemon-reload
  systemctl restart --no-block containerd
  # The kubelet must agree with the runtime, whatever the cluster's other nodes use.
  facts[CGROUP_DRIVER]=$(cgroup_driver)
}
