// The steps that run on the device.
#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "Blas.h"
#include "Compiler.h"
#include "Memory.h"
#include "Source.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace cuda {
namespace {

using namespace repr;

/// A constant, or an input's default, that was uploaded ahead of all runs.
struct Weight {
  bool isConstant = false;
  const std::byte* host = nullptr;
  std::shared_ptr<const DeviceTensor> copy;
};
/// For each operand; null where it is none.
using Weights = std::vector<const Weight*>;

struct Group {
  Program program;
  Layout layout;
  Device::Functions functions;
  Weights weights;
};

bool hasOnlyTensors(const KernelCall& call) {
  return std::ranges::all_of(call.inputs,
                             [](const RunValue* value) { return value->tensor || value->device; });
}

DType dtypeOf(const RunValue& value) {
  return value.device ? value.device->dtype : value.tensor.dtype();
}

const Shape& shapeOf(const RunValue& value) {
  return value.device ? value.device->shape : value.tensor.shape();
}

/// Gives the same elements another shape, wherever they are.
bool view(KernelCall& call) {
  if (!call.has(0)) return false;
  for (RunValue* operand : call.inputs.subspan(1)) operand->fetch(call.context);
  const RunValue& input = *call.inputs[0];
  if (!input.device || input.tensor) runPlain(call);
  if (!input.device) return true;
  DeviceTensor result = *input.device;
  result.shape = call.resultShape();
  if (elementCount(result.shape) != elementCount(input.device->shape))
    fail("cannot reshape {} to {}", toString(input.type()), nom::toString(result.shape));
  call.results[0].device = std::make_shared<DeviceTensor>(std::move(result));
  return true;
}

/// The plain kernel needs no elements, so none are downloaded for it.
bool readShape(KernelCall& call) {
  runPlain(call);
  return true;
}

class DeviceBackend final : public CudaBackend {
 public:
  explicit DeviceBackend(std::int64_t narrowLimit) : limits_{device_->mostBlocks(), narrowLimit} {}

  Step prepare(NodeRef op) override {
    const OpDef& def = nn::getDef(op);
    if (def.cuda) {
      return [this, weights = weightsOf(op)](KernelCall& call) {
        OwnKernel(*this, call, weights).run();
        return true;
      };
    }
    try {
      if (isFusedGroup(op)) return prepareGroup(op);
      if (nn::isOperator(op, "MatMul")) return prepareProduct(op);
    } catch (const Error& error) {
      fail("{}: {}", nn::describe(op), error.what());
    }
    if (def.body) return nullptr;
    if (def.has(Trait::KeepsElements)) return view;
    if (def.has(Trait::ReadsShape)) return readShape;
    return nullptr;
  }

  nom::Device device() const override { return nom::Device::Cuda; }
  void wait() const override { device_->wait(); }

  void upload(RunValue& value) override {
    if (!value.device) value.device = memory_->upload(value.tensor);
  }

  std::string describe() const override {
    return fmt::format("{} (sm_{}), driver for CUDA {}, NVRTC {}", device_->name(),
                       device_->architecture(), versionText(device_->driverVersion()),
                       compiler_.version());
  }

 private:
  /// One call of a registered operator's kernel.
  class OwnKernel final : public CudaCall {
   public:
    OwnKernel(DeviceBackend& backend, KernelCall& call, const Weights& weights)
        : CudaCall(call.op), backend_(backend), call_(call), weights_(weights) {}

    void run() {
      // The meta function may need the elements of a setting, such as a list of axes.
      for (std::size_t index = 0; index < call_.inputs.size(); ++index) {
        if (op.getDef().operandAt(index)->asAttribute != AttributeKind::Any)
          call_.inputs[index]->fetch(call_.context);
      }
      call_.resultType();
      op.getDef().cuda(*this);
      checkResults(call_);
    }

    bool has(std::size_t index) const override { return call_.has(index); }
    std::size_t resultCount() const override { return call_.results.size(); }

    CudaTensor input(std::size_t index) override {
      if (!has(index) || call_.inputs[index]->sequence)
        fail("its operand {} must be a tensor", index);
      const RunValue& value = *call_.inputs[index];
      return {backend_.place(call_, weights_, index), dtypeOf(value), shapeOf(value)};
    }

    CudaTensor allocateResult(std::size_t index) override {
      if (index >= resultCount()) fail("it has no result {}", index);
      const DeviceTensor& result =
          *(call_.results[index].device = backend_.memory_->allocate(
                call_.resultType(index).dtype(), call_.resultShape(index)));
      return {addressOf(result), result.dtype, result.shape};
    }

    unsigned blocksFor(std::int64_t elements) const override {
      return static_cast<unsigned>(std::min<std::int64_t>(
          (elements + kBlockThreads - 1) / kBlockThreads, backend_.limits_.mostBlocks));
    }

   private:
    void queue(const CudaLaunch& kernel, void** arguments) override {
      if (kernel.blocks == 0) return;
      backend_.device_->launch(backend_.functionOf(kernel), kernel.blocks, kernel.threadsPerBlock,
                               arguments);
    }

    DeviceBackend& backend_;
    KernelCall& call_;
    const Weights& weights_;
  };

  CUfunc_st* functionOf(const CudaLaunch& kernel) {
    const std::scoped_lock lock(ownKernelsMutex_);
    CUfunc_st*& function = ownKernels_[{kernel.source, kernel.entry}];
    if (!function) function = device_->load(compiler_.compile(kernel.source), kernel.entry.c_str());
    return function;
  }

  Step prepareGroup(NodeRef op) {
    Program program = programOfGroup(op);
    const Layout layout(program, nn::getType(nn::getOutput(op)));
    if (!layout.fits()) return nullptr;
    const std::string source = printKernel(program, layout);
    auto kernel = kernels_.find(source);
    if (kernel == kernels_.end())
      kernel =
          kernels_.emplace(source, device_->load(compiler_.compile(source), entriesOf(program)))
              .first;
    return [this, group = Group{std::move(program), layout, kernel->second, weightsOf(op)}](
               KernelCall& call) { return runGroup(group, call); };
  }

  Step prepareProduct(NodeRef op) {
    const DType type = nn::getType(nn::getOutput(op)).dtype();
    if (type != DType::Unknown && !Blas::serves(*device_, type)) return nullptr;
    if (!blas_) blas_.emplace(*device_);
    return [this, weights = weightsOf(op)](KernelCall& call) { return runProduct(weights, call); };
  }

  Weights weightsOf(NodeRef op) {
    Weights weights;
    for (const NodeRef operand : nn::getInputs(op)) {
      const TensorData* constant = nn::getConstant(operand);
      const TensorData* data = constant ? constant : nn::get<Tensor>(operand)->getDefault();
      if (data && !weights_.contains(operand))
        weights_[operand] = {constant != nullptr, data->bytes().data(), memory_->upload(*data)};
      weights.push_back(data ? &weights_.at(operand) : nullptr);
    }
    return weights;
  }

  /// Where an operand is on the device. A copy made here stays with the value, for later steps.
  Address place(KernelCall& call, const Weights& weights, std::size_t operand) {
    RunValue& value = *call.inputs[operand];
    if (const Weight* weight = weights[operand]; weight && !value.device) {
      const bool isThatWeight =
          weight->isConstant || (value.tensor.bytes().data() == weight->host &&
                                 value.tensor.shape() == weight->copy->shape);
      if (isThatWeight) return addressOf(*weight->copy);
    }
    upload(value);
    return addressOf(*value.device);
  }

  bool runGroup(const Group& group, KernelCall& call) {
    const Program& program = group.program;
    if (!hasOnlyTensors(call)) return false;
    for (const Load& load : program.loads) {
      if (dtypeOf(*call.inputs[load.operand]) != load.type) return false;
    }
    std::vector<const Shape*> shapes;
    shapes.reserve(call.inputs.size());
    for (const RunValue* value : call.inputs) shapes.push_back(&shapeOf(*value));
    const std::optional<Binding> binding = kernels::bind(program, shapes);
    if (!binding || binding->extents.size() > group.layout.rank) return false;

    std::vector<Address> loads, stores;
    loads.reserve(program.loads.size());
    stores.reserve(program.stores.size());
    for (const Load& load : program.loads)
      loads.push_back(place(call, group.weights, load.operand));
    for (const Store& store : program.stores) {
      RunValue& result = call.results[stores.size()];
      result.device =
          memory_->allocate(program.storedType(stores.size()), binding->shapeOf(program, store));
      stores.push_back(addressOf(*result.device));
    }
    if (call.context.costs) call.bytesRead = binding->bytesRead(program);
    for (Launch& launch : planLaunches(program, group.layout, *binding, loads, stores, limits_))
      device_->launch(group.functions, launch);
    return true;
  }

  bool runProduct(const Weights& weights, KernelCall& call) {
    if (!hasOnlyTensors(call)) return false;
    const Shape shape = call.resultShape();
    const DType type = dtypeOf(*call.inputs[0]);
    const Products products(shapeOf(*call.inputs[0]), shapeOf(*call.inputs[1]));
    if (!Blas::serves(*device_, type) || std::max({products.m, products.k, products.n}) > INT32_MAX)
      return false;

    const Address result = addressOf(*(call.results[0].device = memory_->allocate(type, shape)));
    const auto count = static_cast<std::size_t>(elementCount(shape));
    if (count == 0 || products.k == 0) {
      device_->zero(result, count * sizeOf(type));
    } else {
      const Address a = place(call, weights, 0);
      blas_->multiply(products, type, a, place(call, weights, 1), result);
    }
    return true;
  }

  std::shared_ptr<Device> device_ = std::make_shared<Device>();
  Compiler compiler_{*device_};
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>(device_);
  LaunchLimits limits_;
  std::mutex ownKernelsMutex_;
  std::map<std::pair<std::string, std::string>, CUfunc_st*> ownKernels_;
  // These three change only while a schedule is planned.
  std::optional<Blas> blas_;
  std::unordered_map<std::string, Device::Functions> kernels_;
  std::unordered_map<NodeRef, Weight> weights_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<CudaBackend> cudaBackend(std::int64_t narrowLimit) {
  return std::make_unique<cuda::DeviceBackend>(narrowLimit);
}

}  // namespace nom::kernels
