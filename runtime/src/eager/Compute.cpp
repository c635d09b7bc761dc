// The bottom of the stack. An operation is a module of one operator, compiled when its like is
// first met; so it has the meta function and the kernels of any model. Small pointwise ones go
// straight to the kernel's loop.
#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "Cell.h"
#include "nomnigraph/Internal/Cuda.h"
#include "nomnigraph/Internal/Elementwise.h"
#include "nomnigraph/Internal/Forks.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace eager {
namespace {

using namespace repr;
using kernels::RunValue;

const kernels::Elementwise& elementwise(const OpDef& def, DType dtype) {
  constexpr std::size_t kTypes = static_cast<std::size_t>(DType::BFloat16) + 1;
  // By the hash of its name, which is all that the loop depends on.
  thread_local std::unordered_map<std::uint64_t,
                                  std::array<std::optional<kernels::Elementwise>, kTypes>>
      found;
  auto& entry = found[def.key][static_cast<std::size_t>(dtype)];
  if (!entry) entry = kernels::findElementwise(def, dtype);
  return *entry;
}

/// Runs `work`, and has its errors name the operator and its operands.
template <typename Work>
auto explained(const Operation& operation, std::span<const Array> operands, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    std::string_view why = error.what();
    if (const std::string own = operation.def.name + ": "; why.starts_with(own))
      why.remove_prefix(own.size());
    fail("{}({}): {}", operation.def.name, join(operands, ", ", describe), why);
  }
}

/// Axes are baked into a kernel: they are few, and a reduction is fused only where they are known.
bool isBakedIn(const OpDef& def, std::size_t index) {
  using enum AttributeKind;
  const OperandDef* operand = def.operandAt(index);
  const AttributeKind kind = operand ? operand->asAttribute : Any;
  return kind == Axis || kind == Axes || kind == ResultAxes;
}

/// What tells one compiled operation from another.
class OperationKey {
 public:
  OperationKey(const Operation& operation, std::span<const Array> operands, Device device) {
    add(std::bit_cast<std::intptr_t>(&operation.def));
    add(static_cast<std::int64_t>(operation.resultCount * 2) + (device == Device::Cuda ? 1 : 0));
    add(std::ssize(operation.attributes));
    for (const Attribute& attribute : operation.attributes) {
      key += fmt::format("{}={}:{};", attribute.name, attribute.value.index(),
                         repr::toString(attribute.value));
      if (const auto* data = std::get_if<TensorData>(&attribute.value)) add(*data);
      if (const auto* real = std::get_if<double>(&attribute.value))
        add(std::bit_cast<std::int64_t>(*real));
    }
    for (std::size_t index = 0; const Array& operand : operands) {
      Shape& sizes = shapes.emplace_back();
      add(static_cast<std::int64_t>(operand.isNull() ? DType::Unknown : operand.dtype()));
      if (!operand.isNull() && isBakedIn(operation.def, index)) {
        add(hostData(operand));
      } else if (!operand.isNull()) {
        sizes = cellOf(operand).shape();
        // Without a meta function, only a body can check the sizes, and it may need to know them.
        if (operation.def.meta && !isSetting(operation.def, index)) generalize(sizes);
        add(std::ssize(sizes));
        for (const std::int64_t size : sizes) add(size);
      }
      ++index;
    }
  }

  std::string key;
  /// Of each operand. A negative number stands for any size, the same wherever it stands.
  std::vector<Shape> shapes;

 private:
  void add(std::int64_t number) { key.append(reinterpret_cast<const char*>(&number), 8); }
  void add(const TensorData& data) {
    key += nom::toString(data);
    key.append(reinterpret_cast<const char*>(data.bytes().data()), data.bytes().size());
  }

  void generalize(Shape& sizes) {
    for (std::int64_t& size : sizes) {
      if (size <= 1) continue;
      if (std::ranges::count(met_, size) == 0) met_.push_back(size);
      size = met_.begin() - std::ranges::find(met_, size) - 1;
    }
  }

  Shape met_;
};

/// Fusion would compute a product of operands that are broadcast ahead, in a kernel of its own.
NodeRef asOneKernel(Builder& builder, const NeuralNetOperator& op,
                    const std::vector<NodeRef>& operands) {
  const NodeRef group = builder.begin(operatorNamed("prim::FusionGroup"), operands);
  Builder body = builder.addBlock(group, "subgraph");
  std::vector<NodeRef> parameters;
  parameters.reserve(operands.size());
  for (const NodeRef operand : operands) parameters.push_back(body.input("", nn::getType(operand)));
  body.output(op.getDef().body({body, op, parameters}).front());
  return builder.finish(group, 1).front();
}

class CompiledOperation {
 public:
  CompiledOperation(const Operation& operation, std::span<const Array> operands,
                    const OperationKey& signature, Device device) {
    Builder builder(source_);
    std::vector<NodeRef> values;
    for (const Array& operand : operands) {
      const std::size_t index = values.size();
      if (operand.isNull() || isBakedIn(operation.def, index)) {
        values.push_back(operand.isNull() ? builder.absent() : builder.constant(hostData(operand)));
        continue;
      }
      Dims dims;
      for (const std::int64_t size : signature.shapes[index])
        dims.push_back(size < 0 ? Dim::named(fmt::format("n{}", -size)) : Dim(size));
      values.push_back(builder.input(fmt::format("x{}", index), {operand.dtype(), dims}));
      fed_.push_back(index);
    }
    std::vector<NodeRef> results =
        builder.ops(operation.resultCount, operation.def, values, operation.attributes);
    op_ = nn::get<NeuralNetOperator>(nn::getProducer(results.front()));
    if (isAddc(operation.def)) results = {asOneKernel(builder, *op_, values)};
    for (const NodeRef result : results) builder.output(result);
    executable_ = compile(source_, {.device = device});
  }

  /// Compiling takes a module's inputs for right, and may leave out what would find them wrong.
  void check(std::span<const Array> operands, std::size_t resultCount) const {
    const OpDef& def = op_->getDef();
    // The signature says all about a broadcast.
    if (!def.meta || def.has(Trait::Pointwise)) return;
    std::vector<Type> types(operands.size(), Type::absent());
    std::vector<TensorData> settings(operands.size());
    std::vector<Operand> facts;
    for (std::size_t index = 0; index < operands.size(); ++index) {
      if (const Array& operand = operands[index]; !operand.isNull()) {
        types[index] = valueOf(operand).type();
        settings[index] = isSetting(def, index) ? hostData(operand) : valueOf(operand).tensor;
      }
      facts.push_back({&types[index], settings[index] ? &settings[index] : nullptr});
    }
    def.meta({*op_, facts, resultCount});
  }

  std::vector<RunValue> run(std::span<const Array> operands) const {
    std::vector<RunValue> inputs;
    inputs.reserve(fed_.size());
    for (const std::size_t index : fed_) inputs.push_back(valueOf(operands[index]));
    return Access::run(*executable_, std::move(inputs), {.threads = &sharedThreads()});
  }

 private:
  NNModule source_{kNewestOpset};
  const NeuralNetOperator* op_ = nullptr;
  std::vector<std::size_t> fed_;
  std::optional<Executable> executable_;
};

struct Kernels {
  kernels::ForkSafeMutex mutex;
  std::unordered_map<std::string, std::shared_ptr<const CompiledOperation>> bySignature;
  std::shared_ptr<kernels::CudaBackend> uploader;
};

/// Never destroyed: at exit, the CUDA driver may be gone first.
Kernels& kernelCache() {
  static Kernels& cache = *new Kernels;
  return cache;
}

std::vector<Type> resultTypes(const Operation& operation, std::span<const Array> operands,
                              const std::vector<bool>& known) {
  if (!operation.def.blocks.empty()) fail("it has blocks; write C++'s own control flow instead");
  if (operation.resultCount == 0) fail("it must have a result");
  NNModule scratch(kNewestOpset);
  Builder builder(scratch);
  std::vector<NodeRef> values;
  for (const Array& operand : operands) {
    if (operand.isNull()) {
      values.push_back(builder.absent());
    } else if (const Cell& cell = cellOf(operand); known[values.size()] && cell.value.tensor) {
      values.push_back(builder.constant(cell.value.tensor));
    } else {
      values.push_back(builder.input("", {cell.dtype, {cell.shape().begin(), cell.shape().end()}}));
    }
  }
  std::vector<Type> types;
  for (const NodeRef result :
       builder.ops(operation.resultCount, operation.def, values, operation.attributes)) {
    types.push_back(nn::getType(result));
    if (types.back().kind() == Type::Kind::Sequence) fail("an Array cannot hold a sequence");
  }
  return types;
}

std::shared_ptr<const CompiledOperation> compiled(const Operation& operation,
                                                  std::span<const Array> operands, Device device) {
  constexpr std::size_t kMostKept = 2048;
  const OperationKey signature(operation, operands, device);
  Kernels& cache = kernelCache();
  {
    const std::scoped_lock lock(cache.mutex);
    const auto found = cache.bySignature.find(signature.key);
    if (found != cache.bySignature.end()) return found->second;
  }
  // So that a refusal speaks of the real sizes.
  resultTypes(operation, operands, std::vector(operands.size(), true));
  auto made = std::make_shared<const CompiledOperation>(operation, operands, signature, device);
  const std::scoped_lock lock(cache.mutex);
  if (cache.bySignature.size() == kMostKept) cache.bySignature.clear();
  return cache.bySignature[signature.key] = std::move(made);
}

void upload(RunValue& value) {
  Kernels& cache = kernelCache();
  std::unique_lock lock(cache.mutex);
  if (!cache.uploader) cache.uploader = kernels::cudaBackend();
  const std::shared_ptr<kernels::CudaBackend> backend = cache.uploader;
  lock.unlock();
  backend->upload(value);
}

}  // namespace

Array computeSmall(const OpDef& def, std::size_t arity, const Array& first, const Array& last) {
  constexpr std::size_t kMostElements = 16384, kTile = 128;
  if (!def.has(Trait::Pointwise) || def.body || def.cpu || first.isNull() || last.isNull())
    return {};
  const Cell &left = cellOf(first), &right = cellOf(last);
  const TensorData &a = left.value.tensor, &b = right.value.tensor;
  if (!a || a.dtype() != b.dtype() || left.device != Device::Cpu || right.device != Device::Cpu)
    return {};
  const TensorData& whole = a.rank() == 0 ? b : a;
  const auto count = static_cast<std::size_t>(whole.size());
  if (count > kMostElements || (b.rank() > 0 && b.shape() != whole.shape())) return {};
  const kernels::Elementwise& kernel = elementwise(def, a.dtype());
  if (!kernel.loop || kernel.arity != arity) return {};

  const std::size_t width = sizeOf(a.dtype()), resultWidth = sizeOf(kernel.result);
  // One allocation, where TensorData::allocate makes two and aligns them.
  const auto memory = std::make_shared_for_overwrite<double[]>(count * resultWidth / 8 + 1);
  auto* const out = reinterpret_cast<std::byte*>(memory.get());
  if (a.size() == b.size()) {
    kernel.loop(out, a.bytes().data(), b.bytes().data(), nullptr, count);
  } else {
    alignas(8) std::array<std::byte, kTile * 8> tile;
    for (std::size_t at = 0; at < std::min(count, kTile); ++at)
      std::memcpy(&tile[at * width], (&whole == &a ? b : a).bytes().data(), width);
    for (std::size_t at = 0; at < count; at += kTile) {
      const std::byte* part = whole.bytes().data() + at * width;
      kernel.loop(out + at * resultWidth, &whole == &a ? part : tile.data(),
                  &whole == &a ? tile.data() : part, nullptr, std::min(kTile, count - at));
    }
  }
  return arrayOf({TensorData(kernel.result, whole.shape(), {out, count * resultWidth}, memory)},
                 Device::Cpu);
}

kernels::ThreadPool& sharedThreads() {
  static kernels::ThreadPool& threads = *new kernels::ThreadPool(kernels::availableThreads());
  return threads;
}

bool isSetting(const OpDef& def, std::size_t operand) {
  const OperandDef* known = def.operandAt(operand);
  return known && known->asAttribute != AttributeKind::Any &&
         known->role != OperandDef::Role::Shared;
}

Device deviceOf(const Operation& operation, std::span<const Array> operands) {
  if (operation.device) return *operation.device;
  const auto isOnCuda = [](const Array& each) {
    return !each.isNull() && each.device() == Device::Cuda;
  };
  return std::ranges::any_of(operands, isOnCuda) ? Device::Cuda : Device::Cpu;
}

Array adopt(RunValue result, Device device, std::span<const Array> operands) {
  const auto isViewOf = [&](const Array& operand) {
    return !operand.isNull() && cellOf(operand).isWrapped() &&
           overlap(cellOf(operand).value.tensor.bytes(), result.tensor.bytes());
  };
  if (device == Device::Cpu) {
    result.fetch({});
    result.device = nullptr;
    const TensorData& data = result.tensor;
    if (std::ranges::any_of(operands, isViewOf))
      result.tensor = TensorData::copyOf(data.dtype(), data.shape(), data.bytes());
  } else {
    if (!result.device) upload(result);
    result.tensor = {};
  }
  return arrayOf(std::move(result), device);
}

std::vector<Type> inferResults(const Operation& operation, std::span<const Array> operands,
                               const std::vector<bool>& known) {
  return explained(operation, operands, [&] { return resultTypes(operation, operands, known); });
}

std::vector<Array> compute(const Operation& operation, std::span<const Array> operands) {
  static const OpDef& kIdentity = operatorNamed("Identity");
  const bool isPlain = operation.resultCount == 1 && operation.attributes.empty();
  if (isPlain && !operands.empty() && !operation.device) {
    const Array result = computeSmall(operation.def, operands.size(), operands[0], operands.back());
    if (!result.isNull()) return {result};
  }
  const Device device = deviceOf(operation, operands);
  if (&operation.def == &kIdentity && operands.size() == 1 && isPlain)
    return {adopt(valueOf(operands[0]), device, operands)};

  return explained(operation, operands, [&] {
    const Device home = deviceOf({operation.def, operation.attributes}, operands);
    const std::shared_ptr<const CompiledOperation> kernel = compiled(operation, operands, home);
    kernel->check(operands, operation.resultCount);
    std::vector<Array> results;
    results.reserve(operation.resultCount);
    for (RunValue& result : kernel->run(operands))
      results.push_back(adopt(std::move(result), device, operands));
    return results;
  });
}

}  // namespace eager

void releaseKernels() {
  eager::Kernels& cache = eager::kernelCache();
  const std::scoped_lock lock(cache.mutex);
  cache.bySignature.clear();
  cache.uploader = nullptr;
}

}  // namespace nom
