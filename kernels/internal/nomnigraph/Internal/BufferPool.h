// Memory that is kept when a tensor dies, so that a second run touches no fresh pages.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "nomnigraph/Internal/Forks.h"

namespace nom::kernels {

/// Where a pool's memory comes from.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Throws std::bad_alloc.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
};

std::unique_ptr<Allocator> hostAllocator();

/// Safe for many threads. It lives until the last of its buffers is given back.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(std::unique_ptr<Allocator> allocator) : allocator_(std::move(allocator)) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool() { releaseIdle(); }

  std::shared_ptr<void> take(std::size_t bytes);

 private:
  void releaseIdle();

  std::unique_ptr<Allocator> allocator_;
  ForkSafeMutex mutex_;
  std::map<std::size_t, std::vector<void*>> idle_;
};

}  // namespace nom::kernels
