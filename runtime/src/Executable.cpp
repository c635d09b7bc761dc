#include "nomnigraph/Runtime/Executable.h"

#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom {
namespace {

using namespace repr;

NNModule lowered(const NNModule& source, const CompileOptions& options) {
  NNModule module = source.copy();
  // It is never written, so any operator may be added. Those it has keep their meaning.
  module.opset = kNewestOpset;
  transforms::prepareScript(module, {.rules = options.rules}, {.opset = kNewestOpset});
  Rewriter rw(module);
  transforms::adoptOperators(rw, options.rules);
  rules::applyRules(rw, options.rules);
  transforms::lower(rw);
  transforms::fuse(rw, options.fuse);
  return module;
}

KernelTime describeKernel(NodeRef op) {
  const NodeRef result = nn::getOutput(op);
  const std::string& name = nn::getName(result);
  KernelTime time{nn::getName(op),
                  (name.empty() ? "" : name + ": ") + toString(nn::getType(result))};
  if (nn::hasTrait(op, Trait::Isolated)) {
    const std::vector<NodeRef> members =
        nn::get<NeuralNetOperator>(op)->getBlocks().front()->operators();
    time.name = join(members, " ", nn::getName);
    time.isFused = members.size() > 1;
  }
  return time;
}

}  // namespace

struct Executable::Parts {
  Parts(const NNModule& source, const CompileOptions& options)
      : module(lowered(source, options)),
        cuda(options.device == Device::Cuda ? kernels::cudaBackend() : nullptr),
        cpu(cuda ? nullptr : kernels::cpuBackend()),
        schedule(module, cuda ? cuda.get() : cpu.get()),
        threads(options.threads > 0 ? options.threads : kernels::availableThreads()) {}

  NNModule module;
  /// One of these is null.
  std::unique_ptr<kernels::CudaBackend> cuda;
  std::unique_ptr<kernels::Backend> cpu;
  kernels::Schedule schedule;
  std::shared_ptr<kernels::BufferPool> buffers =
      std::make_shared<kernels::BufferPool>(kernels::hostAllocator());
  kernels::ThreadPool threads;
};

Executable::Executable(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

std::vector<TensorData> Executable::run(const Feeds& feeds) const {
  return parts_->schedule.run(feeds, {parts_->buffers.get(), &parts_->threads});
}

std::vector<kernels::RunValue> Executable::runValues(std::vector<kernels::RunValue> inputs,
                                                     const kernels::Context& context) const {
  std::vector<kernels::RunValue> outputs = parts_->schedule.run(std::move(inputs), context);
  if (parts_->cuda) parts_->cuda->wait();
  return outputs;
}

std::vector<KernelTime> Executable::profile(const Feeds& feeds) const {
  const std::vector<NodeRef>& ops = parts_->schedule.stepOperators();
  std::vector<double> seconds(ops.size());
  std::vector<bool> isFast(ops.size());
  parts_->schedule.run(feeds, {parts_->buffers.get(), &parts_->threads, &seconds, &isFast});
  std::vector<KernelTime> times;
  for (std::size_t step = 0; step < ops.size(); ++step) {
    if (seconds[step] == 0) continue;
    KernelTime& time = times.emplace_back(describeKernel(ops[step]));
    time.seconds = seconds[step];
    if (parts_->cuda && isFast[step]) time.device = Device::Cuda;
  }
  return times;
}

const NNModule& Executable::module() const { return parts_->module; }

std::vector<std::string> Executable::leftToCpu() const {
  std::vector<std::string> names;
  if (!parts_->cuda) return names;
  for (const NodeRef op : parts_->schedule.plainOperators()) names.push_back(nn::getName(op));
  return names;
}

std::string Executable::describeMachine() const {
  return fmt::format("{}{}, {}, OpenBLAS for {}",
                     parts_->cuda ? parts_->cuda->describe() + "; " : "",
                     plural(static_cast<std::size_t>(parts_->threads.size()), "thread"),
                     kernels::simdTargetName(), kernels::blasKernelName());
}

Executable compile(const NNModule& module, const CompileOptions& options) {
  constexpr int kMostThreads = 1024;
  if (options.threads < 0 || options.threads > kMostThreads) {
    fail("compile: {} threads is not between 0 and {}", options.threads, kMostThreads);
  }
  return Executable(std::make_unique<Executable::Parts>(module, options));
}

std::vector<std::string> cudaSources(const NNModule& module, const CompileOptions& options) {
  const NNModule fused = lowered(module, options);
  std::vector<std::string> sources;
  for (const NodeRef op : fused.opsInOrder()) {
    if (nn::isOperator(op, operatorNamed("prim::FusionGroup")))
      sources.push_back(kernels::cudaSource(op));
  }
  return sources;
}

}  // namespace nom
