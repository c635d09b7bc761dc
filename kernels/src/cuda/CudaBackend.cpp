// Chooses, for each operator, the step that runs it on the device or else the CPU's own.
#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "Groups.h"
#include "Operators.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Placement.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace cuda {
namespace {

using namespace repr;

/// Gives the same elements another shape, wherever they are.
bool view(Call& call) {
  const RunValue& input = *call.host.inputs[0];
  if (input.tensor) runPlain(call.host);
  if (!input.device) return true;
  DeviceTensor result = *input.device;
  result.shape = call.host.resultShape();
  if (elementCount(result.shape) != elementCount(input.device->shape))
    fail("cannot reshape {} to {}", toString(input.type()), nom::toString(result.shape));
  call.host.results[0].device = std::make_shared<DeviceTensor>(std::move(result));
  return true;
}

/// The plain kernel needs no elements, so none are downloaded for it.
bool readShape(Call& call) {
  runPlain(call.host);
  return true;
}

/// One call of a registered operator's kernel.
class OwnKernel final : public CudaCall {
 public:
  explicit OwnKernel(Call& call) : CudaCall(call.op), call_(call) {}

  static bool run(Call& call) {
    // The meta function may need the elements of a setting, such as a list of axes.
    for (std::size_t index = 0; index < call.host.inputs.size(); ++index) {
      if (call.op.getDef().operandAt(index)->asAttribute != AttributeKind::Any)
        call.host.inputs[index]->fetch(call.host.context);
    }
    call.host.resultType();
    OwnKernel kernel(call);
    call.op.getDef().cuda(kernel);
    checkResults(call.host);
    return true;
  }

  bool has(std::size_t index) const override { return call_.has(index); }
  std::size_t resultCount() const override { return call_.host.resultCount(); }

  CudaTensor input(std::size_t index) override {
    if (!has(index) || call_.host.inputs[index]->sequence)
      fail("its operand {} must be a tensor", index);
    return {call_.input(index), call_.dtype(index), call_.shape(index)};
  }

  CudaTensor allocateResult(std::size_t index) override {
    if (index >= resultCount()) fail("it has no result {}", index);
    const DeviceTensor& result = call_.result(index);
    return {addressOf(result), result.dtype, result.shape};
  }

  unsigned blocksFor(std::int64_t elements) const override { return call_.blocksFor(elements); }

 private:
  void queue(const CudaLaunch& kernel, void** arguments) override {
    if (kernel.blocks == 0) return;
    call_.session.device->launch(call_.session.functionOf(kernel.source, kernel.entry),
                                 kernel.blocks, kernel.threadsPerBlock, arguments);
  }

  Call& call_;
};

/// For an operator that is no group and not pointwise.
std::optional<DeviceOperator> deviceOperatorFor(NodeRef op) {
  static const auto kTable = [] {
    DeviceOperators table;
    for (const auto add : {addMovement, addIndexing, addReductions, addProducts, addImages})
      add(table);
    std::unordered_map<const OpDef*, DeviceOperator> byOperator;
    for (const auto& [name, each] : table) byOperator[&operatorNamed(name)] = each;
    byOperator[&attentionForm()] = table.at("Attention");
    return byOperator;
  }();
  const OpDef& def = nn::getDef(op);
  if (def.cuda) return DeviceOperator{OwnKernel::run};
  if (def.cpu || (def.body && !findKernel(def) && !hasAttentionStep(op))) return std::nullopt;
  if (def.has(Trait::KeepsElements)) return DeviceOperator{view, 1};
  if (def.has(Trait::ReadsShape)) return DeviceOperator{readShape};
  const auto found = kTable.find(&def);
  return found == kTable.end() ? std::nullopt : std::optional(found->second);
}

bool isPointwise(const OpDef& def) {
  return def.has(Trait::Pointwise) && !def.body && !def.cpu && !def.cuda;
}

/// The kernels know nothing of sequences, or of types narrower than a byte.
bool suitsKernels(KernelCall& call) {
  const OpDef& def = call.op.getDef();
  if (def.cuda) return true;
  const bool movesNothing = def.has(Trait::KeepsElements | Trait::ReadsShape);
  return std::ranges::all_of(call.inputs,
                             [&](const RunValue* value) {
                               return !value->sequence &&
                                      (!*value || movesNothing || isComputable(value->dtype()));
                             }) &&
         (isFusedGroup(def) ||
          (call.has(0) && (movesNothing || isComputable(call.resultType().dtype()))));
}

class DeviceBackend final : public CudaBackend {
 public:
  explicit DeviceBackend(std::int64_t narrowLimit)
      : limits_{session_.device->mostBlocks(), narrowLimit} {}

  Step prepare(NodeRef op) override {
    const NodeRef owner = nn::get<repr::Instruction>(op)->getBlock()->owner();
    const bool isInGroup = owner && isFusedGroup(owner),
               staysOnCpu = keptOnCpu_.contains(isInGroup ? owner : op);
    if (!sizes_) sizes_.emplace(op);
    const bool isFromSizes = sizes_->isFromSizes(op), isGroup = isFusedGroup(op);
    if (!isGroup && !nn::getDef(op).blocks.empty()) return nullptr;
    OnDevice onDevice;
    try {
      // The members of a group run one by one only where the group cannot.
      if (!staysOnCpu) onDevice = prepareOnDevice(op, !isInGroup && !isFromSizes);
    } catch (const Error& error) {
      fail("{}: {}", nn::describe(op), error.what());
    }
    if (!onDevice.run && !isInGroup && !isFromSizes) leftToCpu_.push_back(op);
    const Step onCpu = !onDevice.run || isFromSizes ? cpu_->prepare(op) : nullptr;
    return [=, this](KernelCall& call) {
      call.isOnSizes = isArithmeticOnSizes(call, isFromSizes);
      if (!call.isOnSizes && onDevice.run) {
        if (run(onDevice, call)) return true;
        if (isGroup) return false;
      }
      for (RunValue* input : call.inputs) input->fetch(call.context);
      return onCpu && onCpu(call);
    };
  }

  nom::Device device() const override { return nom::Device::Cuda; }
  void wait() const override { session_.device->wait(); }

  std::optional<std::pair<std::size_t, std::string>> finish(const DeviceRun& run) const override {
    if (!run.fault && !run.uploading.empty()) wait();
    return faultOf(run);
  }

  bool stack(KernelCall& loop, std::span<RunValue> parts, RunValue& whole) const override {
    const auto isAlike = [&](const RunValue& part) {
      return part.device && part.dtype() == parts[0].dtype() && part.shape() == parts[0].shape();
    };
    if (!std::ranges::all_of(parts, isAlike) || !isComputable(parts[0].dtype())) return false;
    Shape shape = parts[0].shape();
    const std::int64_t each = elementCount(shape);
    shape.insert(shape.begin(), std::ssize(parts));
    whole.device = session_.memory->allocate(parts[0].dtype(), std::move(shape));
    const Weights none;
    Call call(session_, loop, none);
    for (std::int64_t index = 0; const RunValue& part : parts)
      call.copy(part.dtype(), {each}, {addressOf(*part.device), {1}},
                {advanced(addressOf(*whole.device), part.dtype(), each * index++), {1}});
    return true;
  }

  bool hasStep(NodeRef op) const override {
    return isFusedGroup(op) || isPointwise(nn::getDef(op)) || deviceOperatorFor(op);
  }
  void keepOnCpu(NodeRef op) override { keptOnCpu_.insert(op); }
  const std::vector<NodeRef>& leftToCpu() const override { return leftToCpu_; }

  void upload(RunValue& value) override {
    if (!value.device) value.device = session_.memory->upload(value.tensor);
  }

  std::shared_ptr<const DeviceMemory> memory() const override { return session_.memory; }
  std::uintptr_t stream() const override {
    return std::bit_cast<std::uintptr_t>(session_.device->stream());
  }

  std::string describe() const override {
    const Device& device = *session_.device;
    return fmt::format("{} (sm_{}), driver for CUDA {}, NVRTC {}", device.name(),
                       device.architecture(), versionText(device.driverVersion()),
                       session_.compiler.version());
  }

 private:
  struct OnDevice {
    std::function<bool(Call&)> run;
    std::size_t dataOperands = SIZE_MAX;
    Weights weights;
  };

  /// If it `isLikely` to run, it compiles, opens and uploads ahead what it can.
  OnDevice prepareOnDevice(NodeRef op, bool isLikely) {
    OnDevice step;
    if (isFusedGroup(op)) {
      step.run = prepareGroup(session_, op, limits_, isLikely);
    } else if (const std::optional<DeviceOperator> found = deviceOperatorFor(op)) {
      step = {found->run, found->dataOperands};
      if (found->usesBlas) session_.blas();
    } else if (isPointwise(nn::getDef(op))) {
      step.run = [this](Call& call) { return runPointwise(call, limits_); };
    }
    const bool readsData = step.run && !nn::hasTrait(op, Trait::KeepsElements | Trait::ReadsShape);
    for (const NodeRef operand : nn::getInputs(op)) {
      if (!readsData || step.weights.size() == step.dataOperands) break;
      const TensorData* constant = nn::getConstant(operand);
      const TensorData* data = constant ? constant : nn::get<Tensor>(operand)->getDefault();
      step.weights.push_back(
          data ? &weights_.try_emplace(operand, *data, constant != nullptr).first->second
               : nullptr);
      if (data && isLikely && isComputable(data->dtype())) step.weights.back()->onDevice(session_);
    }
    return step;
  }

  bool run(const OnDevice& step, KernelCall& host) {
    for (std::size_t index = step.dataOperands; index < host.inputs.size(); ++index)
      host.inputs[index]->fetch(host.context);
    try {
      Call call(session_, host, step.weights);
      host.isOnDevice = suitsKernels(host) && step.run(call);
    } catch (const std::length_error&) {
      host.isOnDevice = false;  // it has too many axes
    }
    if (!host.isOnDevice) std::ranges::fill(host.results, RunValue());
    return host.isOnDevice;
  }

  mutable Session session_;
  LaunchLimits limits_;
  std::unique_ptr<Backend> cpu_ = cpuBackend();
  // These change only while a schedule is planned.
  std::unordered_map<NodeRef, Weight> weights_;
  std::unordered_set<NodeRef> keptOnCpu_;
  std::vector<NodeRef> leftToCpu_;
  std::optional<SizeTracker> sizes_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<CudaBackend> cudaBackend(std::int64_t narrowLimit) {
  return std::make_unique<cuda::DeviceBackend>(narrowLimit);
}

}  // namespace nom::kernels
