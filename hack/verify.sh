#!/usr/bin/env bash
# Fails if go.mod is untidy or a generated file is stale. It generates in a copy, so it changes
# nothing and works on a tree with uncommitted edits.
set -euo pipefail
cd "$(dirname "$0")/.."

go mod tidy -diff || { echo "go.mod or go.sum is untidy: run 'go mod tidy'" >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/current"
git ls-files -z --cached --others --exclude-standard |
  tar --create --null --files-from - --ignore-failed-read | tar --extract --directory "$scratch/current"
cd "$scratch"
cp -R current generated
go -C generated generate ./...
diff -ru current generated || { echo "generated files are stale: run 'make generate'" >&2; exit 1; }
