#include <algorithm>

#include "Inputs.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::cli {
namespace {

/// A tensor that was read lies in its mapped file, at whatever offset that gives it.
Feeds inMemory(Feeds feeds) {
  for (auto& [name, data] : feeds) {
    if (!holdsNumbers(data.dtype())) continue;
    TensorData copy = TensorData::allocate(data.dtype(), data.shape());
    std::ranges::copy(data.bytes(), copy.mutableBytes());
    data = std::move(copy);
  }
  return feeds;
}

/// The least time of each kernel over a few runs, the costliest first.
std::vector<KernelTime> kernelTimes(const Executable& executable, const Feeds& feeds,
                                    std::size_t runs) {
  std::vector<KernelTime> best = executable.profile(feeds);
  for (std::size_t run = 1; run < runs; ++run) {
    const std::vector<KernelTime> times = executable.profile(feeds);
    for (std::size_t index = 0; index < std::min(best.size(), times.size()); ++index) {
      best[index].seconds = std::min(best[index].seconds, times[index].seconds);
    }
  }
  std::ranges::stable_sort(best, std::greater(), &KernelTime::seconds);
  return best;
}

void reportKernels(Console& console, const std::vector<KernelTime>& kernels, std::size_t listed) {
  double total = 0;
  for (const KernelTime& kernel : kernels) total += kernel.seconds;
  console.print("kernels  {}, of which {} fused\n", kernels.size(),
                std::ranges::count(kernels, true, &KernelTime::isFused));
  console.print("{:>9} {:>6} {:>9} {:>6}  kernel", "ms", "share", "moved", "GB/s");
  std::vector<Json> rows;
  for (const KernelTime& kernel : kernels) {
    const double gigabytesPerSecond = static_cast<double>(kernel.bytes) / kernel.seconds / 1e9;
    rows.emplace_back()
        .set("name", kernel.name)
        .set("result", kernel.result)
        .set("fused", kernel.isFused)
        .set("device", std::string(kernel.device == Device::Cuda ? "cuda" : "cpu"))
        .set("ms", kernel.seconds * 1000)
        .set("bytes", static_cast<std::size_t>(kernel.bytes))
        .set("gb_per_s", gigabytesPerSecond);
    if (rows.size() > listed) continue;
    console.print("{:>9.3f} {:>5.1f}% {:>9} {:>6.1f}  {} -> {}", kernel.seconds * 1000,
                  100 * kernel.seconds / total, byteCount(static_cast<std::size_t>(kernel.bytes)),
                  gigabytesPerSecond, kernel.isFused ? "[" + kernel.name + "]" : kernel.name,
                  kernel.result);
  }
  if (rows.size() > listed) console.print("and {} more; --top lists them", rows.size() - listed);
  console.json.set("kernels", rows);
}

void reportLeftToCpu(Console& console, const std::vector<KernelTime>& kernels) {
  std::vector<std::string> names;
  for (const KernelTime& kernel : kernels) {
    if (kernel.device == Device::Cpu) names.push_back(kernel.name);
  }
  console.print("on CPU   {}", names.empty() ? "nothing" : countedNames(names) + " (with copies)");
  console.json.set("on_cpu", names);
}

class Bench final : public Command {
 public:
  Description describe() override {
    Description description{
        "bench", "Time a model, and list its costliest kernels",
        "  nom bench model.onnx                  (on made-up inputs)\n"
        "  nom bench model.onnx --data test_data_set_0 --threads 1 --repeat 100\n"
        "  nom bench model.onnx --no-fuse --json",
        flags_.flags()};
    description.flags.push_back(
        {"--repeat", &repeat_, "N", "Timed runs; the default is half a second's worth"});
    description.flags.push_back(
        {"--top", &top_, "N", "How many kernels to list; the default is 12"});
    return description;
  }

  void run(Console& console) override {
    const CompileOptions options = flags_.compileOptions(console);
    if (!flags_.watch.start(console, compilePipeline(options), flags_.model)) return;
    Feeds given;
    const repr::NNModule module = flags_.readRunnable(options, console, given);
    const Feeds feeds = inMemory(transforms::sampleInputs(
        module, {.size = 8, .varySizes = false, .fitSizes = given.empty()}, given));
    console.progress.show("compiling");
    flags_.dumpKernels(module, options);
    const Stopwatch compiling;
    const Executable executable = flags_.compileWatched(module, options, given, console);
    const double compileMs = compiling.milliseconds();
    flags_.watch.verify(console, &executable);

    console.progress.show("timing");
    double firstMs = 0;
    {
      const Stopwatch first;
      const std::vector<TensorData> outputs = executable.run(feeds);
      firstMs = first.milliseconds();
      flags_.writeOutputs(module, outputs);
    }
    std::vector<double> times;
    for (const Stopwatch all; repeat_ > 0 ? std::ssize(times) < repeat_
                                          : times.size() < 3 || all.milliseconds() < 500;) {
      const Stopwatch one;
      executable.run(feeds);
      times.push_back(one.milliseconds());
    }
    std::ranges::sort(times);
    const double median = times[times.size() / 2];
    const std::vector<KernelTime> kernels =
        kernelTimes(executable, feeds, std::min<std::size_t>(times.size(), 5));

    console.json.set("compile_ms", compileMs).set("min_ms", times.front()).set("median_ms", median);
    console.json.set("first_ms", firstMs);
    console.json.set("repeat", times.size()).set("machine", executable.describeMachine());
    for (const auto& [name, data] : feeds) {
      console.print("input    {}: {}{}", name, toString(data),
                    given.contains(name) ? "" : " (made up)");
    }
    console.print("machine  {}", executable.describeMachine());
    console.print("compile  {:.3f} ms, and {:.3f} ms for the first run", compileMs, firstMs);
    console.print("run      {:.3f} ms at best, {:.3f} ms median, of {}", times.front(), median,
                  plural(times.size(), "run"));
    if (options.device == Device::Cuda) reportLeftToCpu(console, kernels);
    reportKernels(console, kernels, static_cast<std::size_t>(top_));
    flags_.watch.reportVerification(console);
  }

 private:
  RunFlags flags_;
  int repeat_ = 0, top_ = 12;
};

}  // namespace

std::unique_ptr<Command> benchCommand() { return std::make_unique<Bench>(); }

}  // namespace nom::cli
