#!/usr/bin/env bash
# run.sh BUILD [TARGET] [SECONDS]: builds and runs fuzzers for `./dev fuzz`. What they learn stays
# in BUILD/corpus/TARGET, where you can add files of your own; findings go to BUILD/findings/TARGET.
set -euo pipefail
build=$1 targets=${2:-all} seconds=${3:-60}
[[ $targets != all ]] || targets='npy npz rules ir onnx'
if [[ ! $targets =~ ^((npy|npz|rules|ir|onnx)\ ?)+$ || ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo 'Usage: ./dev fuzz [onnx|ir|rules|npy|npz|all] [SECONDS]' >&2
  exit 2
fi
compile() { ninja -C "$build" -j "${JOBS:-$(nproc)}" "$@"; }

compile fuzz/seeds
mapfile -t texts < <(find tests docs examples transforms -type f \( -name '*.cpp' -o -name '*.md' -o -name '*.rules' \))
ASAN_OPTIONS=detect_leaks=0 "$build/fuzz/seeds" "$build/corpus" "${texts[@]}"
mkdir -p "$build/corpus/npz"
python3 - "$build/corpus" <<'PYTHON'
import pathlib, sys, zipfile
corpus = pathlib.Path(sys.argv[1])
for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
    for array in corpus.glob("npy/*.npy"):
        with zipfile.ZipFile(corpus / "npz" / f"{array.stem}-{method}", "w", method) as archive:
            archive.write(array, "x.npy")
PYTHON

status=0
for target in $targets; do
  compile "fuzz/fuzz_$target"
  findings=$build/findings/$target
  mkdir -p "$findings"
  dictionary=()
  [[ ! -f fuzz/$target.dict ]] || dictionary=("-dict=fuzz/$target.dict")
  # With -fork, one run goes on after a finding.
  ASAN_OPTIONS=symbolize=0 "$build/fuzz/fuzz_$target" "$build/corpus/$target" "${dictionary[@]}" -artifact_prefix="$findings/" \
    -max_total_time="$seconds" -max_len=4096 -timeout=25 -fork=1 \
    -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 || status=1
  for finding in "$findings"/{crash,leak,oom,timeout}-*; do
    [[ -f $finding ]] || continue
    # One from an earlier run may have been fixed since.
    if "$build/fuzz/fuzz_$target" -timeout=25 "$finding" 2>/dev/null; then
      rm "$finding"
    else
      echo "Found: $build/fuzz/fuzz_$target $finding"
      status=1
    fi
  done
done
exit $status
