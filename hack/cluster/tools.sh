#!/usr/bin/env bash
# Usage: hack/cluster/tools.sh DIR
#
# Installs what node.sh needs into DIR, unless this very script has done so. It installs no system
# package: those that conda-forge lacks are unpacked there from Debian 12.
set -euo pipefail
self=$(realpath "$0") dir=$(realpath -m "${1:?usage: hack/cluster/tools.sh DIR}")
if cmp -s "$self" "$dir/installed-by"; then exit; fi

for program in micromamba apt-get; do
  command -v $program >/dev/null || { echo "hack/cluster/tools.sh: the test cluster's tools need $program" >&2; exit 1; }
done
echo "Installing the test cluster's tools" >&2
rm -rf "$dir"
micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge \
  kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 \
  runc=1.4.1 cni-plugins=1.3.0 coredns=1.8.4 >/dev/null

mkdir -p "$dir/debian/lists/partial"
cd "$dir/debian"
apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/lists")
"${apt[@]}" update
"${apt[@]}" download containerd nftables iproute2 \
  libnftables1 libnftnl11 libmnl0 libxtables12 libjansson4 libedit2 libbpf1 libelf1 libbsd0
for deb in *.deb; do dpkg -x "$deb" .; done
rm -r lists ./*.deb

ln -sf ../debian/usr/bin/{containerd,containerd-shim-runc-v2,ctr} "$dir/bin/"
libraries=$(echo "$PWD"/usr/lib/*-linux-gnu)
for program in usr/sbin/nft bin/ip; do
  wrapper=$dir/bin/${program##*/}
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$PWD/$program" >"$wrapper"
  chmod +x "$wrapper"
done
cp "$self" "$dir/installed-by"
