#!/usr/bin/env bash
# The one command of the GPU bundle: tests, the tests under compute-sanitizer, and timings.
# Without a driver or a device it uses the stand-in, which needs a C++ compiler, and says so.
# PYTHON names an interpreter that has PyTorch; CUDA_HOME the toolkit, if not /usr/local/cuda.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")" || exit 1
toolkit=${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}
export NOM_CACHE_DIR=$PWD/cache

# Only our own programs get these libraries, and the C++ runtime only if the machine's is too old.
libraries=$PWD/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64
LD_LIBRARY_PATH=$libraries cli/nom --version >/dev/null 2>&1 || libraries=$PWD/lib/runtime:$libraries
ours=(env "LD_LIBRARY_PATH=$libraries")
"${ours[@]}" cli/nom --version || {
  echo "The bundle's programs do not start here. Pack it on a system with an older C library." >&2
  exit 1
}

passed=0
failed=0
step() {
  printf '\n=== %s\n' "$1"
  if "${@:2}"; then ((++passed)); else ((++failed)) && echo "FAILED: $1"; fi
}

if device=$("${ours[@]}" benchmarks/gpu_timings 2>&1); then
  where="on $device"
  echo "Running $where."
  tests=(tests/nom_tests --test-suite=cuda)
  step tests "${ours[@]}" NOM_TEST_GPU=1 "${tests[@]}"
  step "tests under compute-sanitizer" "${ours[@]}" NOM_TEST_GPU=1 "PATH=$toolkit/bin:$PATH" \
    compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 "${tests[@]}" \
    --test-case-exclude='*2^32*'
  step timings "${PYTHON:-python3}" benchmarks/compare.py -- "${ours[@]}" benchmarks/gpu_timings
  step "whole models" "${PYTHON:-python3}" benchmarks/models.py -- "${ours[@]}" benchmarks/gpu_timings
elif [[ $device == *"NVIDIA driver was not found"* || $device == *"there is no CUDA device"* ]]; then
  where="on the STAND-IN: no GPU was used, and compute-sanitizer was not run"
  printf '%s\nRunning %s.\n' "$device" "$where"
  command -v "${CXX:-c++}" >/dev/null || {
    echo "The stand-in needs a C++ compiler; name one in CXX." >&2
    exit 1
  }
  stand_in=$PWD/tests/cuda/libstand_in.so
  step tests "${ours[@]}" NOM_TEST_GPU=0 tests/nom_tests --test-suite='cuda*'
  emulated=("${ours[@]}" "NOM_CUDA_DRIVER=$stand_in" "NOM_NVRTC=$stand_in" "NOM_CUBLAS=$stand_in" benchmarks/gpu_timings)
  step timings "${PYTHON:-python3}" benchmarks/compare.py --rehearse -- "${emulated[@]}"
  step "whole models" "${PYTHON:-python3}" benchmarks/models.py --rehearse -- "${emulated[@]}"
else
  echo "$device" >&2
  exit 1
fi

printf '\nRan %s.\nbundle: %d passed, %d failed\n' "$where" "$passed" "$failed"
((failed == 0))
