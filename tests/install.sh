#!/usr/bin/env bash
# Installs the last commit as a user would, deletes the clone, and uses the command elsewhere,
# with an empty cache and no toolkit.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet . "$work/clone"
mkdir "$work/some folder"
cp -r tests/tools tests/workloads/{common.h,sgemm_tiled.*} "$work/some folder"
cd "$work/some folder"

CARGO_TARGET_DIR=$work/target cargo install --locked --git "file://$work/clone" --root "$work" warplift
rm -rf "$work/clone" "$work/target"

export PATH=$work/bin:$PATH XDG_CACHE_HOME=$work/cache XDG_DATA_HOME="$work/my data"
warplift demo
warplift toolkit install
warplift run -- python3 tools/transcripts.py . --with ''
