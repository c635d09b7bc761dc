#include "Memory.h"

#include <new>

#include "Library.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::kernels::cuda {
namespace {

class DeviceAllocator final : public Allocator {
 public:
  explicit DeviceAllocator(std::shared_ptr<const Device> device) : device_(std::move(device)) {}

  void* allocate(std::size_t bytes) override {
    return std::bit_cast<void*>(device_->allocate(bytes));
  }
  void release(void* memory) noexcept override { device_->release(std::bit_cast<Address>(memory)); }

 private:
  std::shared_ptr<const Device> device_;
};

}  // namespace

Memory::Memory(std::shared_ptr<const Device> device) : device_(std::move(device)) {
  if (environment("NOM_CUDA_POOL") != "0")
    pool_ = std::make_shared<BufferPool>(std::make_unique<DeviceAllocator>(device_));
}

std::shared_ptr<void> Memory::take(std::size_t bytes) const {
  if (bytes == 0) return nullptr;
  if (pool_) return pool_->take(bytes);
  DeviceAllocator allocator(device_);
  return {allocator.allocate(bytes),
          [allocator](void* freed) mutable { allocator.release(freed); }};
}

std::shared_ptr<const DeviceTensor> Memory::allocate(DType dtype, Shape shape) const {
  const std::size_t bytes = (static_cast<std::size_t>(elementCount(shape)) * bitsOf(dtype) + 7) / 8;
  std::shared_ptr<void> memory;
  try {
    memory = take(bytes);
  } catch (const std::bad_alloc&) {
    fail("the CUDA device is out of memory: {}{} needs {}, and {} has {}", toString(dtype),
         nom::toString(shape), byteCount(bytes), device_->name(), device_->describeMemory());
  }
  return std::make_shared<DeviceTensor>(
      DeviceTensor{dtype, std::move(shape), std::move(memory), shared_from_this()});
}

std::shared_ptr<const DeviceTensor> Memory::upload(const TensorData& tensor) const {
  std::shared_ptr<const DeviceTensor> copy = allocate(tensor.dtype(), tensor.shape());
  device_->upload(addressOf(*copy), tensor.bytes());
  device_->wait();
  return copy;
}

void Memory::download(std::span<std::byte> to, const DeviceTensor& from) const {
  device_->download(to, addressOf(from));
}

}  // namespace nom::kernels::cuda
