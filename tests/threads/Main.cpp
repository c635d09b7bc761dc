// One executable, run by several threads at once, under ThreadSanitizer.
#include <atomic>
#include <iostream>
#include <thread>

#include "Models.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Samples.h"

namespace {

using namespace nom;

/// How many runs gave other bits than a run on one thread does.
int faultsOf(const repr::NNModule& module) {
  constexpr int kCallers = 4, kRounds = 6;
  const Executable alone = compile(module, {.threads = 1}),
                   shared = compile(module, {.threads = 3});
  std::vector<Feeds> feeds;
  std::vector<std::vector<TensorData>> expected;
  // Sizes of 1 need kernels that `compile` has not made, and large ones wake the pool.
  for (const std::int64_t size : {1, 7, 300}) {
    feeds.push_back(transforms::sampleInputs(module, {.size = size, .varySizes = false}));
    expected.push_back(alone.run(feeds.back()));
  }
  std::atomic<int> faults = 0;
  {
    std::vector<std::jthread> callers;
    for (std::size_t caller = 0; caller < kCallers; ++caller) {
      callers.emplace_back([&, caller] {
        for (std::size_t round = caller; round < caller + kRounds; ++round)
          faults += shared.run(feeds[round % feeds.size()]) != expected[round % feeds.size()];
      });
    }
  }
  return faults;
}

repr::NNModule convolutionAndSoftmax() {
  repr::NNModule module;
  repr::Builder b(module);
  const repr::Val x = b.input("x", {DType::Float32, {1, 32, Dim::named("height"), 16}});
  const repr::Val weights =
      b.constant(TensorData::of({32, 32, 3, 3}, std::vector(std::size_t{32} * 32 * 9, 0.01F)));
  const repr::Val y =
      b.op("Relu", {b.op("Conv", {x, weights}, {{"pads", repr::Ints{1, 1, 1, 1}}})});
  b.output(b.op("Softmax", {y + b.op("Sin", {x})}));
  return module;
}

}  // namespace

int main() {
  const int faults = faultsOf(demo::lstmCell(Dim::named("batch"), 64, 256)) +
                     faultsOf(demo::transformerBlock(64, 64, 2)) +
                     faultsOf(convolutionAndSoftmax());
  std::cout << faults << " runs differed\n";
  return faults == 0 ? 0 : 1;
}
