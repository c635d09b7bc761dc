// A vendor's operator, which no other operators can spell: Wright's omega function, the w for which
// w + log(w) = x. It gets a meta function, a kernel for each device, and a gradient.
//
// With arguments this program is a `nom` that knows the operator. Without any, it uses it on
// arrays.
#include <nomnigraph/Cli/Main.h>
#include <nomnigraph/Kernels/KernelCall.h>
#include <nomnigraph/Runtime/Array.h>
#include <nomnigraph/Runtime/Recorder.h>

#include <cmath>
#include <iostream>

using namespace nom;

namespace {

/// Newton's method on the logarithm of w, which keeps the digits of a tiny w.
double omega(double x) {
  if (!std::isfinite(x)) return x < 0 ? 0 : x;
  double u = x < 1 ? x : std::log(x);
  for (int step = 0; step < 8; ++step) u -= (u + std::exp(u) - x) / (1 + std::exp(u));
  return std::exp(u);
}

Type omegaType(const repr::MetaCall& call) {
  if (isHalf(call.type(0).dtype())) throw Error("it takes float32 and float64");
  return repr::likeFirst(call);
}

template <typename T>
void omegaOf(KernelCall& call) {
  const std::span<const T> x = call.input(0).values<T>();
  const std::span<T> w = call.allocateResult().mutableValues<T>();
  call.parallelFor(std::ssize(x), 1024, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin; at < end; ++at) w[at] = static_cast<T>(omega(x[at]));
  });
}

void omegaOnCpu(KernelCall& call) {
  call.input(0).dtype() == DType::Float64 ? omegaOf<double>(call) : omegaOf<float>(call);
}

constexpr const char* kOmegaSource = R"(
extern "C" __global__ void omega(T* w, const T* xs, long long count) {
  const long long stride = (long long)gridDim.x * blockDim.x;
  for (long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x; at < count; at += stride) {
    const double x = xs[at];
    double u = x < 1 ? x : log(x);
    for (int step = 0; step < 8; ++step) u -= (u + exp(u) - x) / (1 + exp(u));
    w[at] = T(x - x == 0 ? exp(u) : x < 0 ? 0 : x);
  }
})";

void omegaOnCuda(CudaCall& call) {
  const CudaTensor x = call.input(0), w = call.allocateResult(0);
  const std::string type = x.dtype == DType::Float64 ? "double" : "float";
  call.launch({"using T = " + type + ";" + kOmegaSource, "omega", call.blocksFor(x.size())},
              w.address, x.address, x.size());
}

void showOnArrays(const repr::OpDef& def) {
  const auto omegaOfArray = [&](const Array& x) { return call(1, def, {x}).front(); };
  const Array x = array<double>({0, 1, 2});
  std::cout << "omega      " << omegaOfArray(x) << '\n';
  std::cout << "grad       " << grad([&](const Array& a) { return sum(omegaOfArray(a)); })(x)
            << '\n';

  Recorder recorder;
  recorder.start();
  const Array variable = recorder.variable("x", scalar(0.0));
  const Array slope = recorder.derivative(omegaOfArray(variable), variable);
  recorder.stop();
  recorder.execute({{"x", scalar(1.0)}});
  std::cout << "derivative " << slope << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  cli::Extensions extensions;
  const repr::OpDef& def = extensions.rules.add({
      .name = "acme::Omega",
      .operands = {"x"},
      .types = repr::OpDef::Types::Floating,
      .traits = repr::Trait::Pointwise,
      .meta = omegaType,
      .cpu = omegaOnCpu,
      .cuda = omegaOnCuda,
      .gradient = "grad omega: w = acme::Omega(x) given dw => x: dw * w / (1 + w)",
  });
  extensions.rules.parse("approx rule omega_inverse: acme::Omega(w + Log(w)) => w");
  if (argc > 1) return cli::main(argc, argv, extensions);
  showOnArrays(def);
}
