// The largest error of the vectorised functions, in units in the last place, against the C
// library's double precision. Takes every STRIDE-th float (default 1: all of them).
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdlib>

#include "nomnigraph/Runtime/Executable.h"

namespace {

using namespace nom;

double errorInUlps(float got, double want) {
  const auto rounded = static_cast<float>(want);
  if (std::isnan(want)) return std::isnan(got) ? 0 : INFINITY;
  if (std::isinf(rounded) || !std::isfinite(got)) return got == rounded ? 0 : INFINITY;
  return std::abs(got - want) / std::ldexp(1.0, std::max(std::ilogb(want), -126) - 23);
}

void measure(const char* name, double (*reference)(double), std::uint64_t stride) {
  repr::NNModule module;
  repr::Builder builder(module);
  builder.output(builder.op(name, {builder.input("x", {DType::Float32, {Dim::named("n")}})}));
  const Executable executable = compile(module, {.threads = 1});

  double worst = 0;
  float worstAt = 0;
  for (std::uint64_t bits = 0; bits <= UINT32_MAX;) {
    std::vector<float> inputs;
    for (; inputs.size() < 1 << 16 && bits <= UINT32_MAX; bits += stride) {
      inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
    const TensorData results = executable.run({{"x", TensorData::of(inputs)}}).front();
    for (std::size_t index = 0; const float got : results.values<float>()) {
      const float x = inputs[index++];
      const double error = errorInUlps(got, reference(x));
      if (error > worst) std::tie(worst, worstAt) = std::pair(error, x);
    }
  }
  fmt::print("{:<8} {:.2f} ULP, at {}  ({})\n", name, worst, worstAt, executable.describeMachine());
}

}  // namespace

int main(int argc, char** argv) {
  const auto stride = static_cast<std::uint64_t>(std::max(1, argc > 1 ? std::atoi(argv[1]) : 1));
  measure("Exp", std::exp, stride);
  measure("Log", std::log, stride);
  measure("Tanh", std::tanh, stride);
  measure("Erf", std::erf, stride);
  measure("Sin", std::sin, stride);
  measure("Cos", std::cos, stride);
  measure("Asin", std::asin, stride);
  measure("Acos", std::acos, stride);
  measure("Atan", std::atan, stride);
  measure("Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, stride);
  measure(
      "Softplus", [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); },
      stride);
}
