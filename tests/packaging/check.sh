#!/usr/bin/env bash
# Uses the project as others would: from its source package, installed, and as a Meson wrap.
# The library is built twice, by clang 19: without the CUDA Toolkit, and with it where there is one.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
jobs=${JOBS:-$(nproc)}
passed=0

quietly() { "$@" >"$work/log" 2>&1 || { tail -n 60 "$work/log" >&2 && return 1; }; }
pass() { echo "ok: $1" && ((++passed)); }
commit_all() {
  git -C "$1" init -q -b main
  git -C "$1" add -A
  git -C "$1" -c user.name=check -c user.email=check@localhost commit -qm check
}
# Runs a build of examples/own_project.
runs_the_rule() { diff <(printf 'double_neg fired 1\n[0, 100, 200]\n') <("$1"); }
# Optimising would double the time, and find nothing that is looked for here.
setup() { CXX=clang++-19 quietly meson setup "$@" -Doptimization=0 -Dwerror=true; }

# A copy, so that changes count before they are committed, and so that it can be taken away.
mkdir checkout
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read -T - -c | tar -C checkout -x
commit_all checkout
quietly meson setup checkout/build checkout
quietly meson dist -C checkout/build --no-tests --formats gztar
mkdir source
tar -C source --strip-components=1 -xf checkout/build/meson-dist/nomnigraph-*.tar.gz
cp -r source/examples/own_project own
cp source/examples/demo/swish.rules .
rm -rf checkout

setup build source --prefix "$work/prefix" --libdir lib -Dcuda=disabled -Dexamples=false
quietly ninja -C build -j "$jobs"
quietly meson install -C build
mv source repository
rm -rf build
pass "the source package builds and installs"

read -r -a flags < <(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs nomnigraph)
g++ -std=c++20 own/main.cpp "${flags[@]}" -o by_pkg_config
runs_the_rule ./by_pkg_config
pass "pkg-config"

quietly cmake -S own -B by_cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
quietly cmake --build by_cmake
runs_the_rule by_cmake/rewrite
pass "CMake"

(cd prefix/include && find nomnigraph -name '*.h' -printf '#include <%p>\n') >headers.cpp
g++ -std=c++20 -Wall -Wextra -Werror -fsyntax-only -Iprefix/include headers.cpp
if grep -rE '#include <(fmt|hwy|xbyak|CLI|nlohmann|protozero)/' prefix/include; then exit 1; fi
pass "the installed headers need no private one"

prefix/bin/nom opt model.onnx --rules swish.rules --verify -o swish.onnx --json | grep '"swish": 1' >/dev/null
quietly prefix/bin/nom grad swish.onnx -o grad.onnx
quietly prefix/bin/nom bench grad.onnx --repeat 1
quietly prefix/bin/nom dot grad.onnx -o grad.svg
grep -q '<svg' grad.svg
pass "the installed nom, with the checkout gone"

rm -rf prefix
commit_all repository
mkdir own/subprojects
cat >own/subprojects/nomnigraph.wrap <<WRAP
[wrap-git]
url = file://$work/repository
revision = main

[provide]
dependency_names = nomnigraph
WRAP
setup by_wrap own --force-fallback-for nomnigraph
quietly ninja -C by_wrap -j "$jobs"
runs_the_rule by_wrap/rewrite
pass "a Meson wrap"

echo "packaging: $passed passed, 0 failed"
