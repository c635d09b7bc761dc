#include "nomnigraph/Runtime/Executable.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <unordered_set>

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
#include "nomnigraph/Transformations/Targets.h"

namespace nom {
namespace {

using namespace repr;

NNModule& lower(NNModule& module, const CompileOptions& options) {
  transforms::Pipeline pipeline = compilePipeline(options);
  transforms::prepareScript(module, {.rules = options.rules}, {.opset = kNewestOpset});
  options.runner ? options.runner(pipeline, module) : void(pipeline.run(module));
  return module;
}

/// A region of the device that has no product, and lies between operators of the CPU, is not worth
/// the copies.
NNModule& placed(NNModule& module, kernels::CudaBackend* cuda) {
  if (!cuda) return module;
  const auto isOnDevice = [&](NodeRef op) {
    return nn::is<NeuralNetOperator>(op) && cuda->hasStep(op);
  };
  for (const std::vector<NodeRef>& region : transforms::findRegions(module, isOnDevice)) {
    const std::unordered_set<NodeRef> inside(region.begin(), region.end());
    const auto isInsideOrOnCpu = [&](NodeRef op) {
      return inside.contains(op) || (op && nn::is<NeuralNetOperator>(op) &&
                                     nn::getDef(op).blocks.empty() && !isOnDevice(op));
    };
    const auto suitsCpu = [&](NodeRef op) {
      return !nn::hasTrait(op, Trait::Multiplies | Trait::HasWindow) &&
             !kernels::hasAttentionStep(op) && !nn::getDef(op).cuda &&
             std::ranges::all_of(nn::getInputs(op),
                                 [&](NodeRef value) {
                                   return nn::isAbsent(value) || nn::getConstant(value) ||
                                          isInsideOrOnCpu(nn::getProducer(value));
                                 }) &&
             std::ranges::all_of(nn::getOutputs(op), [&](NodeRef value) {
               return std::ranges::all_of(nn::getConsumers(value), isInsideOrOnCpu);
             });
    };
    if (!std::ranges::all_of(region, suitsCpu)) continue;
    for (const NodeRef op : region) cuda->keepOnCpu(op);
  }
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
        schedule(placed(lower(module, options), cuda.get()), cuda ? cuda.get() : cpu.get()),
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

  kernels::CudaBackend& device() const {
    if (!cuda)
      fail("this executable runs on the CPU; compile it for CUDA to keep tensors on the device");
    return *cuda;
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

std::vector<ResidentTensor> Executable::runOnDevice(const ResidentFeeds& feeds) const {
  kernels::CudaBackend& cuda = parts_->device();
  std::map<std::string, kernels::RunValue, std::less<>> given;
  for (const auto& [name, feed] : feeds) {
    const auto* resident = std::get_if<ResidentTensor>(&feed);
    given[name] = resident ? kernels::RunValue{.device = resident->tensor_}
                           : kernels::RunValue{std::get<TensorData>(feed)};
  }
  kernels::Draws draws(parts_->seed);
  std::vector<kernels::RunValue> values;
  try {
    values =
        runValues(kernels::bindFeeds(parts_->module, given),
                  {.buffers = parts_->buffers.get(), .threads = &parts_->threads, .draws = &draws});
  } catch (...) {
    cuda.memory()->waitForAll();  // queued work may still read the feeds
    throw;
  }
  std::vector<ResidentTensor> outputs;
  for (kernels::RunValue& value : values) {
    if (!value.tensor && !value.device)
      fail("the output {} is no tensor, and only tensors can be returned",
           nn::describe(parts_->module.outputs()[outputs.size()]));
    cuda.upload(value);
    outputs.push_back(ResidentTensor(value.device));
  }
  return outputs;
}

ResidentTensor Executable::borrow(DType dtype, Shape shape, std::shared_ptr<void> memory) const {
  if (!isComputable(dtype) || std::bit_cast<std::uintptr_t>(memory.get()) % sizeOf(dtype) != 0)
    fail("cannot borrow a tensor of {} at this address", toString(dtype));
  return ResidentTensor(std::make_shared<kernels::DeviceTensor>(kernels::DeviceTensor{
      dtype, std::move(shape), std::move(memory), parts_->device().memory()}));
}

std::uintptr_t Executable::cudaStream() const { return parts_->device().stream(); }

DType ResidentTensor::dtype() const { return tensor_->dtype; }
const Shape& ResidentTensor::shape() const { return tensor_->shape; }

TensorData ResidentTensor::download() const {
  kernels::RunValue value{.device = tensor_};
  return value.fetch({});
}

std::shared_ptr<void> ResidentTensor::lend() const {
  return {tensor_->memory.get(),
          [tensor = tensor_](void* /*address*/) { tensor->home->waitForAll(); }};
}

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
    time.device = costs[step].isOnDevice ? Device::Cuda : Device::Cpu;
    time.isOnSizes = costs[step].isOnSizes;
  }
  return times;
}

const NNModule& Executable::module() const { return parts_->module; }

std::vector<std::string> Executable::leftToCpu() const {
  std::vector<std::string> names;
  if (!parts_->cuda) return names;
  for (const NodeRef op : parts_->cuda->leftToCpu()) names.push_back(describeKernel(op).name);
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
