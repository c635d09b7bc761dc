// What a kernel is given, and the values that flow between kernels.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nomnigraph/Internal/BufferPool.h"
#include "nomnigraph/Internal/ThreadPool.h"
#include "nomnigraph/Kernels/KernelCall.h"
#include "nomnigraph/Representations/Operators.h"

namespace nom::kernels {

using Sequence = std::vector<TensorData>;

class Arena;
class Draws;
struct Context;
struct DeviceTensor;

/// The memory of another processor.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  /// Waits for the work that makes the tensor.
  virtual void download(std::span<std::byte> to, const DeviceTensor& from) const = 0;
  /// Waits for all work on the device, also for that of other libraries.
  virtual void waitForAll() const noexcept = 0;
};

/// A dense, row-major tensor at an address that the host cannot read.
struct DeviceTensor {
  DType dtype = DType::Unknown;
  Shape shape;
  std::shared_ptr<void> memory;
  std::shared_ptr<const DeviceMemory> home;
};

/// What one run has under way on a device.
struct DeviceRun {
  /// The device may read these until it has been waited for.
  std::vector<TensorData> uploading;
  /// Where kernels report a fault, once one that can has been queued.
  std::shared_ptr<const DeviceTensor> fault;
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
  /// Of a tensor, wherever it is.
  DType dtype() const { return device ? device->dtype : tensor.dtype(); }
  const Shape& shape() const { return device ? device->shape : tensor.shape(); }
  /// `tensor`, downloaded first if it is only on a device.
  const TensorData& fetch(const Context& context);
};

struct StepCost {
  double seconds = 0;
  /// What it read and wrote.
  std::int64_t bytes = 0;
  bool isOnDevice = false, isOnSizes = false;
};

/// What one run may use. Without pools, work is done on the caller's thread in fresh memory.
struct Context {
  BufferPool* buffers = nullptr;
  ThreadPool* threads = nullptr;
  /// If set, each step adds its cost here.
  std::vector<StepCost>* costs = nullptr;
  /// If set, it is used before `buffers`, for all that does not outlive the run.
  Arena* arena = nullptr;
  /// A run that is given none makes its own, without a seed.
  Draws* draws = nullptr;
  /// Each run sets its own.
  DeviceRun* device = nullptr;

  /// Aligned to 64 bytes.
  TensorData allocate(DType dtype, Shape shape) const;
  void parallelFor(std::int64_t count, std::int64_t grain, ThreadPool::Body body) const;
};

using Kernel = void (*)(KernelCall&);

/// The plain kernel of a primitive, or null. That of a registered operator is its own.
Kernel findKernel(const repr::OpDef& def);
/// Runs a kernel, on float32 where it would get a narrow type that it knows nothing of.
void runKernel(Kernel kernel, KernelCall& call);
/// Throws unless a registered operator's kernel has made each result as its meta function says.
void checkResults(KernelCall& call);

}  // namespace nom::kernels
