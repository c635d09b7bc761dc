// Kernels that draw numbers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "Kernels.h"
#include "nomnigraph/Internal/Draws.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::kernels {
namespace {

/// Odd, and with its bits well spread, so that its multiples lie far apart.
constexpr std::uint64_t kSeedStride = 0x9e3779b97f4a7c15;

std::mt19937_64 generatorFor(const KernelCall& call) {
  return std::mt19937_64(call.context.draws->seedFor(call.op));
}

/// Fills the result with what `draw` gives for each element's index.
void drawAll(KernelCall& call, FunctionRef<double(std::mt19937_64&, std::int64_t)> draw) {
  std::mt19937_64 random = generatorFor(call);
  TensorData values = call.context.allocate(DType::Float64, call.resultShape());
  for (std::int64_t index = 0; double& value : values.mutableValues<double>())
    value = draw(random, index++);
  call.results[0].tensor = castTo(values, call.resultType().dtype(), call.context);
}

double fractionFrom(std::mt19937_64& random) {
  return static_cast<double>(random() >> 11) * 0x1p-53;
}

void normal(KernelCall& call) {
  const double mean = call.op.getFloat("mean"), scale = call.op.getFloat("scale");
  std::normal_distribution<double> unit;
  drawAll(call, [&](std::mt19937_64& random, std::int64_t) { return mean + scale * unit(random); });
}

void uniform(KernelCall& call) {
  const double low = call.op.getFloat("low"), high = call.op.getFloat("high");
  const DType dtype = call.resultType().dtype();
  // No finer than the type is, so that [0, 1) does not round up to 1.
  const double steps = dtype == DType::Float32    ? 0x1p24
                       : dtype == DType::Float16  ? 0x1p11
                       : dtype == DType::BFloat16 ? 0x1p8
                                                  : 0x1p53;
  drawAll(call, [&](std::mt19937_64& random, std::int64_t) {
    return low + (high - low) * (std::floor(fractionFrom(random) * steps) / steps);
  });
}

void bernoulli(KernelCall& call) {
  drawAll(call, [&](std::mt19937_64& random, std::int64_t index) {
    const double chance = call.input(0).doubleAt(index);
    if (!(chance >= 0 && chance <= 1))
      fail("element {} is {}, which is no probability", index, chance);
    return fractionFrom(random) < chance ? 1 : 0;
  });
}

/// Its operand holds the logarithms of weights.
void multinomial(KernelCall& call) {
  const std::int64_t samples = call.resultShape()[1], classes = call.input(0).shape()[1];
  const std::vector<double> all = call.input(0).toDoubles();
  std::vector<double> totals(static_cast<std::size_t>(classes));
  drawAll(call, [&](std::mt19937_64& random, std::int64_t index) {
    if (index % samples == 0) {
      const std::span row(all.data() + index / samples * classes, totals.size());
      const double most = row.empty() ? 0 : std::ranges::max(row);
      std::transform_inclusive_scan(row.begin(), row.end(), totals.begin(), std::plus<>(),
                                    [&](double each) { return std::exp(each - most); });
      if (row.empty() || std::isnan(totals.back()))
        fail("row {} gives no class a finite weight", index / samples);
    }
    return static_cast<double>(
        std::upper_bound(totals.begin(), totals.end() - 1, fractionFrom(random) * totals.back()) -
        totals.begin());
  });
}

void dropout(KernelCall& call) {
  const Shape shape = call.resultShape();
  const bool trains = call.has(2) && call.input(2).intAt(0) != 0;
  const double ratio = !trains ? 0 : call.has(1) ? call.input(1).doubleAt(0) : 0.5;
  if (!(ratio >= 0 && ratio < 1)) fail("its ratio must be in [0, 1), but is {}", ratio);

  TensorData mask = broadcastTo(TensorData::integerScalar(DType::Bool, 1), shape, call.context);
  call.results[0].tensor = call.input(0);
  if (ratio > 0) {
    std::mt19937_64 random = generatorFor(call);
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

std::uint64_t Draws::nextSeed() {
  if (!seed_) {
    std::random_device device;
    seed_ = std::uint64_t{device()} << 32 | device();
  }
  return *seed_ + ++count_ * kSeedStride;
}

std::uint64_t Draws::seedFor(const repr::NeuralNetOperator& op) {
  const repr::AttributeValue& given = op.getAttribute("seed");
  if (!repr::hasValue(given)) return nextSeed();
  // A file holds a float32, which is so the same before and after it is written.
  const auto* number = std::get_if<double>(&given);
  const auto own = number ? std::bit_cast<std::uint32_t>(static_cast<float>(*number))
                          : static_cast<std::uint64_t>(op.getInt("seed"));
  return own + calls_[&op]++ * kSeedStride;
}

void addRandom(KernelTable& table) {
  table["Bernoulli"] = bernoulli;
  table["Dropout"] = dropout;
  table["Multinomial"] = multinomial;
  table["RandomNormal"] = table["RandomNormalLike"] = normal;
  table["RandomUniform"] = table["RandomUniformLike"] = uniform;
}

}  // namespace nom::kernels
