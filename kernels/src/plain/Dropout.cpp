#include <random>

#include "Kernels.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::kernels {
namespace {

void dropout(KernelCall& call) {
  const Shape shape = call.resultShape();
  const bool trains = call.has(2) && call.input(2).intAt(0) != 0;
  const double ratio = !trains ? 0 : call.has(1) ? call.input(1).doubleAt(0) : 0.5;
  if (!(ratio >= 0 && ratio < 1)) fail("its ratio must be in [0, 1), but is {}", ratio);

  TensorData mask = broadcastTo(TensorData::integerScalar(DType::Bool, 1), shape, call.context);
  call.results[0].tensor = call.input(0);
  if (ratio > 0) {
    std::mt19937_64 random(call.op.hasAttribute("seed")
                               ? static_cast<std::uint64_t>(call.op.getInt("seed"))
                               : std::random_device()());
    const TensorData data = castTo(call.input(0), DType::Float64, call.context);
    TensorData scaled = call.context.allocate(DType::Float64, shape);
    for (std::size_t index = 0; bool& isKept : mask.mutableValues<bool>()) {
      isKept = std::bernoulli_distribution(1 - ratio)(random);
      scaled.mutableValues<double>()[index] =
          data.values<double>()[index] * (isKept ? 1 / (1 - ratio) : 0);
      ++index;
    }
    call.results[0].tensor = castTo(scaled, call.input(0).dtype(), call.context);
  }
  if (call.results.size() > 1) call.results[1].tensor = std::move(mask);
}

}  // namespace

void addDropout(KernelTable& table) { table["Dropout"] = dropout; }

}  // namespace nom::kernels
