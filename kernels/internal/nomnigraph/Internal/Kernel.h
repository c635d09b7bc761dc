// What a kernel is given, and the values that flow between kernels.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nomnigraph/Internal/BufferPool.h"
#include "nomnigraph/Internal/ThreadPool.h"
#include "nomnigraph/Representations/Operators.h"

namespace nom::kernels {

using Sequence = std::vector<TensorData>;

class Arena;
struct Context;
struct DeviceTensor;

/// The memory of another processor.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  /// Waits for the work that makes the tensor.
  virtual void download(std::span<std::byte> to, const DeviceTensor& from) const = 0;
};

/// A dense, row-major tensor at an address that the host cannot read.
struct DeviceTensor {
  DType dtype = DType::Unknown;
  Shape shape;
  std::shared_ptr<void> memory;
  std::shared_ptr<const DeviceMemory> home;
};

/// A tensor, a sequence of tensors, or nothing. Tensors are aligned. One may be on the host, on a
/// device, or both; a plain kernel always finds it on the host.
struct RunValue {
  TensorData tensor;
  std::shared_ptr<const Sequence> sequence;
  /// Of a sequence, which may be empty.
  DType elementType = DType::Unknown;
  std::shared_ptr<const DeviceTensor> device;

  explicit operator bool() const { return tensor || sequence || device; }
  Type type() const;
  /// `tensor`, downloaded first if it is only on a device.
  const TensorData& fetch(const Context& context);
};

struct StepCost {
  double seconds = 0;
  /// What it read and wrote.
  std::int64_t bytes = 0;
  /// Whether the back end ran it.
  bool isFast = false;
};

/// What one run may use. Without pools, work is done on the caller's thread in fresh memory.
struct Context {
  BufferPool* buffers = nullptr;
  ThreadPool* threads = nullptr;
  /// If set, each step adds its cost here.
  std::vector<StepCost>* costs = nullptr;
  /// If set, it is used before `buffers`, for all that does not outlive the run.
  Arena* arena = nullptr;

  /// Aligned to 64 bytes.
  TensorData allocate(DType dtype, Shape shape) const;
  void parallelFor(std::int64_t count, std::int64_t grain, ThreadPool::Body body) const;
};

class KernelCall {
 public:
  KernelCall(const repr::NeuralNetOperator& calledOp, std::span<RunValue* const> inputValues,
             std::span<RunValue> resultValues, const Context& runContext)
      : op(calledOp), inputs(inputValues), results(resultValues), context(runContext) {}

  bool has(std::size_t index) const { return index < inputs.size() && *inputs[index]; }
  /// These two throw if the operand is something else.
  const TensorData& input(std::size_t index) const;
  const Sequence& sequence(std::size_t index) const;

  /// Asks the operator's meta function, which also refuses operands that cannot be right. So a
  /// kernel calls one of these before it relies on a shape.
  Type resultType(std::size_t index = 0);
  Shape resultShape(std::size_t index = 0);
  TensorData& allocateResult(std::size_t index = 0);

  const repr::NeuralNetOperator& op;
  std::span<RunValue* const> inputs;
  std::span<RunValue> results;
  const Context& context;
  /// For `StepCost`: a kernel that reads only a part of its operands says how much.
  std::optional<std::int64_t> bytesRead;

 private:
  std::vector<Type> types_;
  std::vector<repr::Operand> operands_;
};

using Kernel = void (*)(KernelCall&);

/// The plain kernel of a primitive, or null.
Kernel findKernel(const repr::OpDef& def);

}  // namespace nom::kernels
