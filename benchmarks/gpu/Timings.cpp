// Times three fused kernels, with their tensors on the device as PyTorch would have them.
//
//   gpu_timings                  names the device
//   gpu_timings ELEMENTS CALLS   checks each kernel's results, then prints a line of JSON for it
//   gpu_timings --model FOLDER CALLS   the same for model.onnx, with input_K.npy and output_K.npy
#include <algorithm>
#include <chrono>
#include <cmath>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Samples.h"

namespace {

using namespace nom;
using namespace nom::repr;
using kernels::RunValue;

// compare.py has the same three, and times them in the same way.
constexpr std::int64_t kWidth = 1024;
constexpr int kRounds = 7;

Val matrix(Builder& b, const char* name, std::int64_t rows, std::int64_t columns = kWidth) {
  return b.input(name, {DType::Float32, {rows, columns}});
}

void lstmCell(Builder& b, std::int64_t rows) {
  const std::vector<NodeRef> gates{matrix(b, "gates", rows, 4 * kWidth)};
  const Val cx = matrix(b, "cx", rows);
  const std::vector<NodeRef> parts = b.ops(4, operatorNamed("Split"), gates, {{"axis", 1}});
  const Val kept = b.op("Sigmoid", {parts[1]}) * cx, in = b.op("Sigmoid", {parts[0]});
  const Val cy = kept + in * b.op("Tanh", {parts[2]}), out = b.op("Sigmoid", {parts[3]});
  b.output(out * b.op("Tanh", {cy}), "hy");
  b.output(cy, "cy");
}

void biasGelu(Builder& b, std::int64_t rows) {
  const Val x = matrix(b, "x", rows);
  b.output(b.op("Gelu", {x + b.input("bias", {DType::Float32, {kWidth}})}), "y");
}

void adamStep(Builder& b, std::int64_t rows) {
  const Val p = matrix(b, "p", rows), g = matrix(b, "g", rows);
  const Val m = matrix(b, "m", rows), v = matrix(b, "v", rows);
  const Val mean = 0.9 * m + 0.1 * g, square = 0.999 * v + 0.001 * (g * g);
  b.output(p - 0.001 * mean / (b.op("Sqrt", {square}) + 1e-8), "p_next");
  b.output(mean, "m_next");
  b.output(square, "v_next");
}

void requireClose(const char* name, const TensorData& got, const TensorData& want,
                  float tolerance = 1e-5F) {
  const std::span<const float> a = got.values<float>(), b = want.values<float>();
  const auto isClose = [&](float x, float y) {
    return std::abs(x - y) <= tolerance * (1 + std::abs(y));
  };
  if (!std::ranges::equal(a, b, isClose)) fail("{}: the device's result is wrong", name);
}

/// The median of some rounds, for one call.
template <typename Round>
double secondsPerCall(int calls, const Round& round) {
  std::vector<double> seconds;
  while (seconds.size() < kRounds) {
    const auto start = std::chrono::steady_clock::now();
    round();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls);
  }
  std::ranges::sort(seconds);
  return seconds[kRounds / 2];
}

void measureModel(const std::filesystem::path& folder, int calls) {
  const NNModule module = converters::loadModel(folder / "model.onnx");
  const auto stored = [&](const char* kind, std::size_t index) {
    return converters::loadTensor(folder / fmt::format("{}_{}.npy", kind, index)).data.aligned();
  };
  NNModule identity;
  Builder b(identity);
  b.output(b.input("x", Type(DType::Float32)), "y");
  const Executable uploader = compile(identity, {.device = Device::Cuda}),
                   executable = compile(module, {.device = Device::Cuda});
  ResidentFeeds feeds;
  for (const NodeRef input : module.inputs())
    feeds.emplace(nn::getName(input),
                  uploader.runOnDevice({{"x", stored("input", feeds.size())}})[0]);
  for (std::size_t index = 0; const ResidentTensor& output : executable.runOnDevice(feeds))
    requireClose("the model", output.download(), stored("output", index++), 1e-3F);
  fmt::print("{{\"seconds\": {}}}\n", secondsPerCall(calls, [&] {
               for (int call = 0; call < calls; ++call) executable.runOnDevice(feeds);
             }));
}

void measure(const char* name, void (*build)(Builder&, std::int64_t), std::int64_t rows,
             int calls) {
  NNModule module;
  Builder builder(module);
  build(builder, rows);
  Feeds feeds = transforms::sampleInputs(module);
  // A mean of squares is not negative.
  if (const auto v = feeds.find("v"); v != feeds.end()) {
    for (float& value : v->second.mutableValues<float>()) value = std::abs(value);
  }

  const Executable fused = compile(module);
  const auto backend = kernels::cudaBackend();
  const kernels::Schedule schedule(fused.module(), backend.get());
  std::vector<RunValue> inputs = kernels::bindFeeds(module, feeds);
  std::size_t bytes = 0;
  for (RunValue& input : inputs) {
    backend->upload(input);
    bytes += std::exchange(input.tensor, {}).bytes().size();
  }
  std::vector<RunValue> results = schedule.run(inputs, {});
  for (std::size_t index = 0; const TensorData& want : evaluate(module, feeds)) {
    requireClose(name, results[index++].fetch({}), want);
    bytes += want.bytes().size();
  }
  results.clear();

  const double seconds = secondsPerCall(calls, [&] {
    for (int call = 0; call < calls; ++call) schedule.run(inputs, {});
    backend->wait();
  });
  fmt::print("{{\"name\": \"{}\", \"kernels\": {}, \"bytes\": {}, \"seconds\": {}}}\n", name,
             fused.module().body().operators().size(), bytes, seconds);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 1) {
      fmt::print("{}\n", kernels::cudaBackend()->describe());
      return 0;
    }
    if (argc == 4 && argv[1] == std::string_view("--model")) {
      measureModel(argv[2], std::max(std::atoi(argv[3]), 1));
      return 0;
    }
    const std::int64_t rows = std::atoll(argv[1]) / kWidth;
    const int calls = argc == 3 ? std::atoi(argv[2]) : 0;
    if (rows < 1 || calls < 1)
      fail("usage: gpu_timings [ELEMENTS CALLS], with {} elements or more", kWidth);
    measure("lstm_cell", lstmCell, rows, calls);
    measure("bias_gelu", biasGelu, rows, calls);
    measure("adam_step", adamStep, rows, calls);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
