#!/usr/bin/env bash
# Usage: hack/cluster/test.sh
#
# Builds the image, starts a one-node cluster, runs test/cluster on its node, and removes the cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ $(uname -s) != Linux || $EUID != 0 ]]; then
  echo "make test-cluster runs a kubelet, so it needs Linux and root. make test needs neither." >&2
  exit 1
fi

export CLUSTER_TOOLS=$PWD/.tools/cluster
hack/tools.sh go envoy helm valkey-server
hack/cluster/tools.sh "$CLUSTER_TOOLS"
make image

CLUSTER_STATE=$(mktemp -d -t headgate-cluster-XXXXXX)
export CLUSTER_STATE
tear_down() {
  local status=$?
  hack/cluster/node.sh down
  if ((status == 0)); then rm -r "$CLUSTER_STATE"; else echo "The cluster's logs are in $CLUSTER_STATE/logs" >&2; fi
}
trap tear_down EXIT
trap 'exit 1' INT TERM HUP

hack/cluster/node.sh up
go test -tags cluster -count=1 -timeout=20m -v -exec "'$PWD/hack/cluster/node.sh' exec" ./test/cluster
