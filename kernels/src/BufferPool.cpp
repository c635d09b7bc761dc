#include "nomnigraph/Internal/BufferPool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

namespace nom::kernels {
namespace {

class HostAllocator final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const bool isLarge = bytes >= kHugePage;
    void* memory = nullptr;
    if (::posix_memalign(&memory, isLarge ? kHugePage : 64, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (isLarge) ::madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }
  void release(void* memory) noexcept override { std::free(memory); }
};

/// Four sizes for each power of two: at most a fifth is wasted, and near sizes share buffers.
std::size_t sizeClass(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 4, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

std::unique_ptr<Allocator> hostAllocator() { return std::make_unique<HostAllocator>(); }

std::shared_ptr<void> BufferPool::take(std::size_t bytes) {
  const std::size_t size = sizeClass(bytes);
  void* memory = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    if (std::vector<void*>& idle = idle_[size]; !idle.empty()) {
      memory = idle.back();
      idle.pop_back();
    }
  }
  if (!memory) {
    try {
      memory = allocator_->allocate(size);
    } catch (const std::bad_alloc&) {
      releaseIdle();
      memory = allocator_->allocate(size);
    }
  }
  return {memory, [pool = shared_from_this(), size](void* freed) {
            const std::scoped_lock lock(pool->mutex_);
            try {
              pool->idle_[size].push_back(freed);
            } catch (const std::bad_alloc&) {
              pool->allocator_->release(freed);
            }
          }};
}

void BufferPool::releaseIdle() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [size, buffers] : idle_) {
    for (void* memory : buffers) allocator_->release(memory);
  }
  idle_.clear();
}

}  // namespace nom::kernels
