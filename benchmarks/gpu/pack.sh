#!/usr/bin/env bash
# pack.sh BUILD [--check]: makes BUILD/nom-gpu-bundle.tar.gz from a finished build with tests.
# With --check, it then unpacks the bundle elsewhere and runs it.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
archive=$build/nom-gpu-bundle.tar.gz
most_bytes=50000000

if [[ ! -f $build/tests/cuda/libstand_in.so ]]; then
  echo "The bundle needs a build with the CUDA Toolkit; see docs/cuda.md." >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch" "$archive.part"' EXIT
bundle=$scratch/nom-gpu-bundle
mkdir -p "$bundle/lib/runtime"

# The tests find these by their places in the build.
programs=(cli/nom tests/nom_tests tests/cuda/libstand_in.so benchmarks/gpu_timings)
for program in "${programs[@]}"; do
  install -D --strip "$build/$program" "$bundle/$program"
done
install "$here/run.sh" "$bundle/run"
cp "$here"/{compare,models}.py "$bundle/benchmarks"
cp "$here/../../LICENSE" "$here/../../docs/cuda.md" "$bundle"

# All that they link, but the C library and what belongs to NVIDIA.
(cd "$build" && ldd "${programs[@]}") | awk '$2 == "=>" { print $1, $3 }' | sort -u |
  while read -r name path; do
    case $name in
      libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libnvrtc*) ;;
      libstdc++* | libgcc_s*) cp -L "$path" "$bundle/lib/runtime/$name" ;;
      *) cp -L "$path" "$bundle/lib/$name" ;;
    esac
  done

tar -C "$scratch" -czf "$archive.part" nom-gpu-bundle
bytes=$(stat -c %s "$archive.part")
if ((bytes >= most_bytes)); then
  echo "The bundle has $bytes bytes, and must stay under $most_bytes." >&2
  exit 1
fi
mv "$archive.part" "$archive"
echo "$archive: $((bytes / 1000000)) MB. Unpack it, and run nom-gpu-bundle/run."

if [[ ${2:-} == --check ]]; then
  rm -r "$bundle"
  tar -C "$scratch" -xzf "$archive"
  "$bundle/run"
fi
