# shellcheck shell=bash
# The kubelet refuses to start with swap on. cloud-init may turn it on again at any boot.
disable_swap() {
  printf '%s\n' '[Service]' 'ExecStartPre=-swapoff -a' | write_unit kubelet.service.d/karpenter-swap.conf
  if [[ -n $(swapon --noheadings) ]]; then
    swapoff -a
    sed -i '/^[^#].*\sswap\s/s/^/#/' /etc/fstab
  fi
}

version_of() {
  have "$1" || return 0
  if [[ $1 == kubeadm ]]; then kubeadm version -o short; else "$1" --version; fi | sed -nE 's/.*(v[0-9]+\.[0-9]+\.[0-9]+).*/\1/p'
}

minor() { cut -d. -f2 <<<"$1"; }

# Takes a program, a version, what the image's copy must be to stay (exact, same-minor or not-newer) and a mirror.
ensure_program() {
  local found url=$4/$2/bin/linux/amd64/$1 target=/usr/local/bin/$1
  found=$(version_of "$1")
  case $3 in
    exact) [[ $found != "$2" ]] || return 0 ;;
    same-minor) [[ ${found%.*} != "${2%.*}" ]] || return 0 ;;
    not-newer) [[ -z $found ]] || (($(minor "$found") > $(minor "$2"))) || return 0 ;;
  esac
  say "installing $1 $2 (the image has ${found:-none})"
  download "$url" "$target.new"
  download "$url.sha256" "$target.sha256"
  sha256sum --check --quiet <<<"$(cut -c-64 "$target.sha256")  $target.new"
  chmod 755 "$target.new"
  mv "$target.new" "$target"
  rm "$target.sha256"
  hash -r
  [[ $(version_of "$1") == "$2" ]] || fail "$1 is still not $2"
}

prepare_kubelet() {
  say "preparing the kubelet"
  facts[KUBELET]=$(command -v kubelet)
  facts[RESOLV_CONF]=/etc/resolv.conf
  if [[ -e /run/systemd/resolve/resolv.conf ]]; then facts[RESOLV_CONF]=/run/systemd/resolve/resolv.conf; fi
  mkdir -p /etc/kubernetes/manifests
  if ! systemctl cat kubelet >/dev/null 2>&1; then
    printf '%s\n' '[Unit]' 'Description=Kubernetes node agent' '[Install]' 'WantedBy=multi-user.target' | write_unit kubelet.service
  fi
  # A template may hold the identity of the node that it was made from. Any that appears later is this node's.
  if [[ ! -e $state/cleaned ]]; then
    systemctl stop kubelet || true
    rm -f /etc/kubernetes/{,bootstrap-}kubelet.conf /var/lib/kubelet/pki/kubelet*
    mark cleaned
  fi
}

has_identity() { [[ -s /var/lib/kubelet/pki/kubelet-client-current.pem && -s /etc/kubernetes/kubelet.conf ]]; }

enable_kubelet() {
  chmod 644 /etc/systemd/system/kubelet.service.d/zz-karpenter.conf
  enable_services containerd kubelet
  say "waiting for containerd"
  systemctl start containerd
}

kubelet_failed() {
  journalctl -u kubelet -n 30 --no-pager >&2 || true
  fail "$1"
}
