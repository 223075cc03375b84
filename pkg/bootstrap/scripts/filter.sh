# shellcheck shell=bash
# Prints the interfaces of the given network types, as the members of an nftables set. An interface may have no address
# yet, so its MAC address counts too.
interfaces() {
  local key
  awk -v types="$1" 'NF == 3 && index(types, $1) { print $3 }' <<<"${instance:?}" | while read -r key; do
    { ip -o link; ip -o address; } | awk -v key="$key" '
      { sub(/[@:].*/, "", $2); for (i = 3; i <= NF; i++) if (index($i "/", tolower(key) "/") == 1) print "\"" $2 "\"" }'
  done | sort -u | paste -sd,
}

# Takes whether the node has a public interface.
prepare_filter() {
  have nft || install_packages nftables
  say "setting up the packet filter"
  facts[PUBLIC]=$(interfaces public)
  facts[INTERFACES]=$(interfaces 'public private utility')
  [[ $1 == false || -n ${facts[PUBLIC]} ]] || fail "the public interface was not found"
}

# Takes the service that runs the kubelet, which then cannot start without the filter. The unit closes the node earlier
# in each boot.
start_filter() {
  local nft load
  nft=$(command -v nft)
  # The egress hook needs Linux 5.16, and interfaces that already have their names.
  load=("$nft -f /etc/karpenter/filter.nft" "-$nft -f /etc/karpenter/egress.nft")
  printf '%s\n' '[Unit]' 'Description=Packet filter of this Kubernetes node' DefaultDependencies=no After=local-fs.target \
    {Wants,Before}=network-pre.target '[Install]' WantedBy=sysinit.target '[Service]' Type=oneshot "${load[@]/#/ExecStart=}" |
    write_unit karpenter-filter.service
  # The image's own service flushes all rules when it starts, reloads or stops.
  printf '%s\n' '[Service]' "${load[@]/#/ExecStartPost=}" "${load[@]/#/ExecReload=}" "${load[@]/#/ExecStopPost=}" |
    write_unit nftables.service.d/karpenter-filter.conf
  printf '%s\n' '[Service]' "${load[@]/#/ExecStartPre=}" | write_unit "$1.service.d/karpenter-filter.conf"
  "$nft" -f /etc/karpenter/filter.nft
  "$nft" -f /etc/karpenter/egress.nft || warn "this kernel has no egress hook, so pods that are routed by eBPF can reach the metadata service"
}
