#include <algorithm>

#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::tasks {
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

void reportKernels(Account& account, const std::vector<KernelTime>& kernels, std::size_t listed) {
  double total = 0;
  for (const KernelTime& kernel : kernels) total += kernel.seconds;
  account.print("kernels  {}, of which {} fused\n", kernels.size(),
                std::ranges::count(kernels, true, &KernelTime::isFused));
  account.print("{:>9} {:>6} {:>9} {:>6}  kernel", "ms", "share", "moved", "GB/s");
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
    account.print("{:>9.3f} {:>5.1f}% {:>9} {:>6.1f}  {} -> {}", kernel.seconds * 1000,
                  100 * kernel.seconds / total, byteCount(static_cast<std::size_t>(kernel.bytes)),
                  gigabytesPerSecond, kernel.isFused ? "[" + kernel.name + "]" : kernel.name,
                  kernel.result);
  }
  if (rows.size() > listed) account.print("and {} more; --top lists them", rows.size() - listed);
  account.json.set("kernels", rows);
}

void reportLeftToCpu(Account& account, const std::vector<KernelTime>& kernels) {
  std::vector<std::string> names;
  for (const KernelTime& kernel : kernels) {
    if (kernel.device == Device::Cpu && !kernel.isOnSizes) names.push_back(kernel.name);
  }
  account.print("on CPU   {}", names.empty() ? "nothing" : countedNames(names) + " (with copies)");
  account.json.set("on_cpu", names);
}

Executable compileUnverified(Watch& watch, const repr::NNModule& module, CompileOptions options) {
  watch.account.doing("compiling");
  options.runner = [&](transforms::Pipeline& pipeline, repr::NNModule& copy) {
    watch.run(pipeline, copy);
  };
  return nom::compile(module, options);
}

}  // namespace

Executable compile(Watch& watch, const repr::NNModule& module, CompileOptions options) {
  Executable executable = compileUnverified(watch, module, std::move(options));
  watch.verify(&executable);
  if (const std::vector<std::string> left = executable.leftToCpu(); !left.empty())
    watch.account.notice("these run on the CPU, with copies: " + countedNames(left));
  return executable;
}

void bench(Watch& watch, const repr::NNModule& module, const BenchRequest& request,
           FunctionRef<void(const std::vector<TensorData>& outputs)> keep) {
  Account& account = watch.account;
  const Feeds& given = watch.data();
  const Feeds feeds = inMemory(transforms::sampleInputs(
      module, {.size = 8, .varySizes = false, .fitSizes = given.empty()}, given));
  const Stopwatch compiling;
  const Executable executable = compileUnverified(watch, module, request.options);
  const double compileMs = compiling.milliseconds();
  watch.verify(&executable);

  account.doing("timing");
  double firstMs = 0;
  {
    const Stopwatch first;
    const std::vector<TensorData> outputs = executable.run(feeds);
    firstMs = first.milliseconds();
    keep(outputs);
  }
  std::vector<double> times;
  for (const Stopwatch all; request.repeat > 0 ? std::ssize(times) < request.repeat
                                               : times.size() < 3 || all.milliseconds() < 500;) {
    const Stopwatch one;
    executable.run(feeds);
    times.push_back(one.milliseconds());
  }
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  const std::vector<KernelTime> kernels =
      kernelTimes(executable, feeds, std::min<std::size_t>(times.size(), 5));

  account.json.set("compile_ms", compileMs).set("min_ms", times.front()).set("median_ms", median);
  account.json.set("first_ms", firstMs);
  account.json.set("repeat", times.size()).set("machine", executable.describeMachine());
  for (const auto& [name, data] : feeds) {
    account.print("input    {}: {}{}", name, toString(data),
                  given.contains(name) ? "" : " (made up)");
  }
  account.print("machine  {}", executable.describeMachine());
  account.print("compile  {:.3f} ms, and {:.3f} ms for the first run", compileMs, firstMs);
  account.print("run      {:.3f} ms at best, {:.3f} ms median, of {}", times.front(), median,
                plural(times.size(), "run"));
  if (request.options.device == Device::Cuda) reportLeftToCpu(account, kernels);
  reportKernels(account, kernels, static_cast<std::size_t>(request.listedKernels));
  watch.reportVerification();
}

}  // namespace nom::tasks
