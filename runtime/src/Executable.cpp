#include "nomnigraph/Runtime/Executable.h"

#include <list>
#include <mutex>

#include "nomnigraph/Internal/Arena.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Draws.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Forks.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Program.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom {
namespace {

using namespace repr;

NNModule& lower(NNModule& module, const CompileOptions& options) {
  transforms::Pipeline pipeline = compilePipeline(options);
  transforms::prepareScript(module, {.rules = options.rules}, {.opset = kNewestOpset});
  options.runner ? options.runner(pipeline, module) : void(pipeline.run(module));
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
  } else if (kernels::isDenseForm(nn::getDef(op))) {
    time.name = nn::get<NeuralNetOperator>(op)->getString("stands_for");
    time.isFused = time.name != nn::getDef(op).shortName();
  }
  return time;
}

}  // namespace

struct Executable::Parts {
  Parts(const NNModule& source, const CompileOptions& options)
      : module(source.copy()),
        cuda(options.device == Device::Cuda ? kernels::cudaBackend() : nullptr),
        cpu(cuda ? nullptr : kernels::cpuBackend()),
        schedule(lower(module, options), cuda ? cuda.get() : cpu.get()),
        threads(options.threads > 0 ? options.threads : kernels::availableThreads()),
        seed(options.seed) {}

  /// Each run at one time has an arena of its own. A run that throws takes its arena with it.
  std::vector<TensorData> run(const Feeds& feeds, std::vector<kernels::StepCost>* costs = nullptr) {
    std::list<kernels::Arena> own;
    {
      const std::scoped_lock lock(mutex);
      if (!idleArenas.empty()) own.splice(own.end(), idleArenas, idleArenas.begin());
    }
    kernels::Arena& arena = own.empty() ? own.emplace_back() : own.front();
    arena.grow();

    kernels::Draws draws(seed);
    std::vector<TensorData> outputs =
        schedule.run(feeds, {buffers.get(), &threads, costs, &arena, &draws});
    const std::scoped_lock lock(mutex);
    idleArenas.splice(idleArenas.begin(), own);
    return outputs;
  }

  NNModule module;
  kernels::Engine engine = kernels::chosenEngine();
  /// One of these is null.
  std::unique_ptr<kernels::CudaBackend> cuda;
  std::unique_ptr<kernels::Backend> cpu;
  kernels::Schedule schedule;
  std::shared_ptr<kernels::BufferPool> buffers =
      std::make_shared<kernels::BufferPool>(kernels::hostAllocator());
  kernels::ThreadPool threads;
  std::optional<std::uint64_t> seed;
  kernels::ForkSafeMutex mutex;
  std::list<kernels::Arena> idleArenas;
};

Executable::Executable(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

std::vector<TensorData> Executable::run(const Feeds& feeds) const { return parts_->run(feeds); }

std::vector<kernels::RunValue> Executable::runValues(std::vector<kernels::RunValue> inputs,
                                                     const kernels::Context& context) const {
  std::vector<kernels::RunValue> outputs = parts_->schedule.run(std::move(inputs), context);
  if (parts_->cuda) parts_->cuda->wait();
  return outputs;
}

std::vector<KernelTime> Executable::profile(const Feeds& feeds) const {
  const std::vector<NodeRef>& ops = parts_->schedule.stepOperators();
  std::vector<kernels::StepCost> costs(ops.size());
  parts_->run(feeds, &costs);
  std::vector<KernelTime> times;
  for (std::size_t step = 0; step < ops.size(); ++step) {
    if (costs[step].seconds == 0) continue;
    KernelTime& time = times.emplace_back(describeKernel(ops[step]));
    time.op = ops[step];
    time.seconds = costs[step].seconds;
    time.bytes = costs[step].bytes;
    if (parts_->cuda && costs[step].isFast) time.device = Device::Cuda;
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
  return fmt::format("{}{}, {}interpreter in {}",
                     parts_->cuda ? parts_->cuda->describe() + "; " : "",
                     plural(static_cast<std::size_t>(parts_->threads.size()), "thread"),
                     parts_->engine == kernels::Engine::Interpreter
                         ? ""
                         : fmt::format("native {}, ", nameOf(parts_->engine)),
                     kernels::simdTargetName());
}

transforms::Pipeline compilePipeline(const CompileOptions& options) {
  transforms::Pipeline pipeline =
      transforms::loweringPipeline(options.rules, options.device, options.fuse);
  for (const std::string& name : options.skip) pipeline.leaveOut(name);
  return pipeline;
}

Executable compile(const NNModule& module, const CompileOptions& options) {
  constexpr int kMostThreads = 1024;
  if (options.threads < 0 || options.threads > kMostThreads) {
    fail("compile: {} threads is not between 0 and {}", options.threads, kMostThreads);
  }
  return Executable(std::make_unique<Executable::Parts>(module, options));
}

std::vector<std::string> cudaSources(const NNModule& module, const CompileOptions& options) {
  CompileOptions forCuda = options;
  forCuda.device = Device::Cuda;
  forCuda.runner = nullptr;
  std::erase(forCuda.skip, "dense");
  NNModule fused = module.copy();
  lower(fused, forCuda);
  std::vector<std::string> sources;
  for (const NodeRef op : fused.opsInOrder()) {
    if (kernels::isFusedGroup(op)) sources.push_back(kernels::cudaSource(op));
  }
  return sources;
}

}  // namespace nom
