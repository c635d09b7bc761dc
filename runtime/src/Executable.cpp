#include "nomnigraph/Runtime/Executable.h"

#include "nomnigraph/Internal/Cpu.h"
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
        backend(kernels::cpuBackend()),
        schedule(module, backend.get()),
        threads(options.threads > 0 ? options.threads : kernels::availableThreads()) {}

  NNModule module;
  std::unique_ptr<kernels::Backend> backend;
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

std::vector<KernelTime> Executable::profile(const Feeds& feeds) const {
  const std::vector<NodeRef>& ops = parts_->schedule.stepOperators();
  std::vector<double> seconds(ops.size());
  parts_->schedule.run(feeds, {parts_->buffers.get(), &parts_->threads, &seconds});
  std::vector<KernelTime> times;
  for (std::size_t step = 0; step < ops.size(); ++step) {
    if (seconds[step] > 0) times.emplace_back(describeKernel(ops[step])).seconds = seconds[step];
  }
  return times;
}

const NNModule& Executable::module() const { return parts_->module; }

std::string Executable::describeMachine() const {
  return fmt::format("{}, {}, OpenBLAS for {}",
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

}  // namespace nom
