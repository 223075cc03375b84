#!/bin/bash
set -euo pipefail
export PATH="/usr/local/sbin:/usr/local/bin:$PATH"

say() { step=$1; echo "karpenter: $1"; }
warn() { echo "karpenter: $1" >&2; }
fail() { warn "$1"; exit 1; }
# The unit does not try again after this status.
refuse() { warn "$1"; exit 78; }

# Takes the folder for this node's progress. cloud-init runs the script with no argument, and that only starts the unit.
action=${1:-start}
begin() {
  state=$1
  [[ ! -e $state/joined ]] || exit 0
  mkdir -p "$state"
  # cloud-init forgets its errors at the next boot.
  if grep -qsE "\('(scripts.user|scripts.per.[a-z]+|runcmd|bootcmd|write.files[a-z_-]*|package.update[a-z_-]*)', " /run/cloud-init/status.json; then mark user-data-failed; fi
  case $action in
    start)
      # systemd refuses during a reboot, which is no failure of the user data.
      { systemctl daemon-reload && systemctl start --no-block karpenter-join; } || warn "the join starts at the next boot"
      exit 0
      ;;
    note-errors) exit 0 ;;
  esac
  exec >>/var/log/cloud-init-output.log 2>&1
  step=starting
  trap 'if (($?)); then warn "join FAILED while $step"; fi' EXIT
  trap 'warn "join interrupted while $step; it resumes at the next boot"; exit 0' TERM
  exec {instance_data}< <(query_instance)
}

# Prints the server's UUID, and lines of a network type, a kind and an address. cloud-init is slow to start, so it is
# asked once, in the background.
query_instance() {
  cloud-init query --format "id {{ v1.instance_id }}
    {% for nic in ds.meta_data.network.interfaces %}{{ nic.type }} MAC {{ nic.get('mac', '') }}
    {% for ip in nic.ip_addresses %}{{ nic.type }} {{ 'floating' if ip.get('floating') else ip.family }} {{ ip.address }}
    {% endfor %}{% endfor %}"
}

mark() { sync && touch "$state/$1" && sync; }

finish() {
  mark joined
  say "join finished"
}

require_user_data() {
  say "checking the user data"
  [[ ! -e $state/user-data-failed ]] || refuse "the user data failed, and spec.requireUserDataSuccess is set; see the errors above"
}

have() { command -v "$1" >/dev/null; }

retry() {
  local pause
  for pause in 1 2 4 10 20 30; do
    "$@" && return
    sleep "$pause"
  done
  "$@"
}

# The first install prepares apt for the later ones, unless it fails.
apt_ready=false
apt_install() {
  if ! $apt_ready; then
    # A reboot may have cut an earlier run short.
    dpkg --configure -a --force-confold || true
    # Old lists may do when one source is down.
    apt-get update -q || true
  fi
  apt_ready=false
  apt-get install -qyf --no-install-recommends -o DPkg::Lock::Timeout=120 -o DPkg::Options::=--force-confold "$@" && apt_ready=true
}

install_packages() {
  local status=0
  say "installing $*"
  echo "$@" >"$state/installing"
  if have apt-get; then
    DEBIAN_FRONTEND=noninteractive retry apt_install "$@" || status=$?
  elif have dnf; then
    retry dnf install -qy "$@" || status=$?
  else
    refuse "the image lacks $* and has neither apt-get nor dnf"
  fi
  rm "$state/installing"
  return $status
}

resume_packages() {
  local packages
  if [[ -s $state/installing ]]; then
    read -ra packages <"$state/installing"
    install_packages "${packages[@]}"
  fi
}

download() {
  local during=$step
  have curl || install_packages curl ca-certificates || return
  step=$during
  retry curl -fsSL --connect-timeout 10 --max-time 300 -o "$2" "$1"
}

write() {
  mkdir -p "${1%/*}"
  (umask 077 && rm -f "$1" && cat >"$1")
}

# Writes a file for systemd, which warns about one that only root can read.
write_unit() {
  write "/etc/systemd/system/$1"
  chmod 644 "/etc/systemd/system/$1"
}

# Enables services, and has systemd read all the files that the join wrote. That is slow, so it is done once.
enable_services() {
  systemctl enable --no-reload karpenter-filter "$@"
  systemctl daemon-reload
}

declare -A facts
fill() {
  local text name
  text=$(cat)
  for name in "${!facts[@]}"; do text=${text//"@$name@"/${facts[$name]}}; done
  write "$1" <<<"$text"
}

# Prints the server's first fixed address of a network type and family.
address() { awk -v type="$1" -v family="$2" '$1 == type && $2 == family { print $3; exit }' <<<"$instance"; }

assigned() {
  local _
  for _ in {1..300}; do
    [[ -n $(ip -o address show to "$1") ]] && return
    sleep 0.1
  done
  return 1
}

# Takes the node's name and whether it has IPv6.
prepare_host() {
  say "reading instance data"
  local uuid ipv4 ipv6='' file
  instance=$(cat <&"$instance_data")
  uuid=$(awk '$1 == "id" { print $2 }' <<<"$instance")
  [[ $uuid =~ ^[0-9a-f-]{36}$ ]] || fail "the instance ID $uuid is not a server UUID"
  ipv4=$(address private IPv4)
  [[ -n $ipv4 ]] || ipv4=$(address utility IPv4)
  [[ $ipv4 =~ ^[0-9.]+$ ]] || fail "the server has no private or utility address; a private network needs DHCP"
  assigned "$ipv4" || fail "no interface has the address $ipv4"
  if [[ $2 == true ]]; then
    ipv6=$(address public IPv6)
    if ! { [[ $ipv6 =~ ^[0-9a-f:]+$ ]] && assigned "$ipv6"; }; then
      echo "karpenter: no interface has an IPv6 address, so the node has IPv4 only" >&2
      ipv6=''
    fi
  fi
  facts+=([PROVIDER_ID]="upcloud:////$uuid" [NODE_IP]=$ipv4 [NODE_IPS]=$ipv4${ipv6:+,$ipv6})

  say "preparing the host"
  awk -v name="$1" '{ for (i = 2; i <= NF; i++) if ($i == name) found = 1 } END { exit !found }' /etc/hosts ||
    echo "$ipv4 $1" >>/etc/hosts
  printf '%s\n' overlay br_netfilter | write /etc/modules-load.d/karpenter.conf
  modprobe -qa overlay br_netfilter || true
  {
    printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-ip{,6}tables
    # A kubelet sets these itself, but with protectKernelDefaults or RKE2's cis profile it demands them instead.
    printf '%s = %s\n' vm.overcommit_memory 1 vm.panic_on_oom 0 kernel.panic 10 kernel.panic_on_oops 1 \
      kernel.keys.root_maxkeys 1000000 kernel.keys.root_maxbytes 25000000
    if [[ -n $ipv6 ]]; then
      # Forwarding would otherwise end router advertisements, and the default route with them.
      for file in /proc/sys/net/ipv6/conf/*/accept_ra; do
        if [[ $(<"$file") != 0 ]]; then echo "${file#/proc/sys/} = 2"; fi
      done
      echo 'net.ipv6.conf.all.forwarding = 1'
    fi
  } | write /etc/sysctl.d/99-zz-karpenter.conf
  sysctl -qe -p /etc/sysctl.d/99-zz-karpenter.conf
}
