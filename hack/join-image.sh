#!/usr/bin/env bash
# Builds the server templates that test-join boots, and the apt repository that they install from, in the given folder.
# It needs root and a Debian mirror. The tests themselves then run with no network.
set -euo pipefail
out=$1
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
stamp=$(sha256sum <"$0")
[[ $(cat "$out/stamp" 2>/dev/null) != "$stamp" ]] || exit 0

rm -rf --one-file-system "$out"
mkdir -p "$out/packages"
debootstrap --variant=minbase trixie "$out/bare" "$mirror" | tail -n 3
# No service may start while the templates are built.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$out/bare/usr/sbin/policy-rc.d"

apt_in() { DEBIAN_FRONTEND=noninteractive chroot "$out/$1" apt-get -qq -y --no-install-recommends "${@:2}" 2>&1 | tail -n 3; }
apt_in bare update
# What cloud-init needs, and nothing that a node does: no curl, containerd, iptables or nftables.
apt_in bare install systemd systemd-sysv dbus cloud-init iproute2 procps kmod
apt_in bare clean
cp -a "$out/bare" "$out/containerd"
apt_in bare install --download-only containerd containernetworking-plugins conntrack iptables nftables curl
mv "$out"/bare/var/cache/apt/archives/*.deb "$out/packages"
(cd "$out/packages" && dpkg-scanpackages . >Packages)

# Debian's containerd as it comes: with the cgroupfs driver, and no CNI plugins.
cp "$out"/packages/*.deb "$out/containerd/var/cache/apt/archives"
apt_in containerd install containerd curl iptables nftables
apt_in containerd clean
rm -rf "$out"/{bare,containerd}/{usr/sbin/policy-rc.d,var/lib/apt/lists/*}
echo "$stamp" >"$out/stamp"
