#include "Harness.h"

#include <cstdlib>

#include "../../kernels/src/cuda/Library.h"

namespace nom::test {
namespace {

std::filesystem::path programFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::string standInFile() { return programFolder() / "cuda/libstand_in.so"; }

void useOwnCache(Environment& environment) {
  static const Scratch kCache;
  environment.set("NOM_CACHE_DIR", kCache / "cache");
}

void useStandIn(Environment& environment) {
  for (const char* library : {"NOM_CUDA_DRIVER", "NOM_NVRTC", "NOM_CUBLAS"})
    environment.set(library, standInFile());
}

}  // namespace

OnStandIn::OnStandIn() {
  useOwnCache(*this);
  useStandIn(*this);
  set("NOM_CUDA_POOL", "1");
}

OnDevice::OnDevice() {
  useOwnCache(*this);
  if (!testsRealGpu()) useStandIn(*this);
  set("NOM_CUDA_POOL", "0");
}

bool testsRealGpu() { return kernels::cuda::environment("NOM_TEST_GPU") == "1"; }

stand_in::Counts standInCountsNow() {
  const kernels::cuda::Library library("the stand-in", "NOM_CUDA_DRIVER", {standInFile()});
  return library.find<decltype(&standInCounts)>("standInCounts")();
}

std::string nomCommand() { return "'" + (programFolder() / "../cli/nom").string() + "'"; }

Feeds randomFeeds(const repr::NNModule& module, const std::vector<Shape>& shapes) {
  Feeds feeds;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const repr::NodeRef input = module.inputs().at(index);
    feeds[repr::nn::getName(input)] =
        randomTensor(repr::nn::getType(input).dtype(), shapes[index], index + 1);
  }
  return feeds;
}

repr::NNModule lstmGates(DType type) {
  using namespace repr;
  NNModule module;
  Builder b(module);
  const std::vector<NodeRef> gates{b.input("gates", {type, {Dim::named("N"), Dim::named("G")}})};
  const Val cx = b.input("cx", {type, {Dim::named("N"), Dim::named("H")}});
  const std::vector<NodeRef> parts = b.ops(4, operatorNamed("Split"), gates, {{"axis", 1}});
  const Val kept = b.op("Sigmoid", {parts[1]}) * cx, in = b.op("Sigmoid", {parts[0]});
  const Val cy = kept + in * b.op("Tanh", {parts[2]}), out = b.op("Sigmoid", {parts[3]});
  b.output(out * b.op("Tanh", {cy}), "hy");
  b.output(cy, "cy");
  return module;
}

}  // namespace nom::test
