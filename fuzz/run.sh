#!/usr/bin/env bash
# Fuzzes one parser, starting from the tests' own inputs.
# Needs `cargo install --locked cargo-fuzz`, and nvcc for the inputs of `fatbin`.
# Usage: fuzz/run.sh ptx|fatbin [SECONDS]
set -euo pipefail
cd "$(dirname "$0")"
target=${1:?name a target: ptx or fatbin}
corpus=corpus/$target
mkdir -p "$corpus"

seed_ptx() {
  local data=../ptx-grammar/tests/parse/data count=0 line globals
  local head='.version 9.0 .target sm_90 .address_size 64 .global .u32 g[4]; .shared .u32 s[4];'
  local registers='.reg .pred p<9>; .reg .b16 h<9>; .reg .b32 r<9>; .reg .b64 d<9>; .reg .f32 f<9>;
    .reg .u32 u<9>; .reg .f64 fd<9>; .reg .v2 .b32 v; .reg .b128 q;'
  cp "$data/tour.ptx" "$corpus"
  # Each case is `[inputs => ][declarations##]statements[ => outcome]`.
  sed -E '/^\/\//d; s/^[^;]* => (.*;)/\1/; s/ => .*//; s/\^//' "$data"/*.txt | while read -r line; do
    [[ $line == *'##'* ]] && globals=${line%%##*} || globals=
    echo "$head $globals .entry k(.param .u64 a) { $registers ${line#*##} }" >"$corpus/$((++count))"
  done
}

seed_fatbin() {
  local source=../tests/fixtures/squares.cu
  for mode in none speed size; do
    nvcc -fatbin --compress-mode=$mode -Xfatbin -compress-all $source -o "$corpus/$mode"
  done
  nvcc -c -rdc=true $source -o "$corpus/object"
  ar rc "$corpus/archive" "$corpus/object"
}

"seed_$target"
# The parsers have no unsafe code for a sanitizer to check, and without one stable Rust is enough.
cargo fuzz run --sanitizer none --fuzz-dir . "$target" -- \
  -max_total_time="${2:-1200}" -max_len=16384 -timeout=30 -print_final_stats=1
