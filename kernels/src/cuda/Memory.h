// Tensors on a device, from a pool.
//
// A buffer goes back to the pool as soon as its tensor dies, though work on it may still be queued:
// whoever gets it next queues behind that work, on the same stream.
#pragma once

#include <bit>
#include <memory>

#include "Device.h"
#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels::cuda {

/// 0 for an empty tensor.
inline Address addressOf(const DeviceTensor& tensor) {
  return std::bit_cast<Address>(tensor.memory.get());
}

class Memory final : public DeviceMemory, public std::enable_shared_from_this<Memory> {
 public:
  /// With NOM_CUDA_POOL=0 each tensor is an allocation of its exact size, for memory checkers.
  explicit Memory(std::shared_ptr<const Device> device);

  /// These two throw if the device is out of memory even without the pool's idle buffers.
  std::shared_ptr<const DeviceTensor> allocate(DType dtype, Shape shape) const;
  /// The copy is complete on return.
  std::shared_ptr<const DeviceTensor> upload(const TensorData& tensor) const;
  void waitForAll() const noexcept override { device_->waitForAll(); }
  void download(std::span<std::byte> to, const DeviceTensor& from) const override;

 private:
  std::shared_ptr<void> take(std::size_t bytes) const;

  std::shared_ptr<const Device> device_;
  std::shared_ptr<BufferPool> pool_;
};

}  // namespace nom::kernels::cuda
