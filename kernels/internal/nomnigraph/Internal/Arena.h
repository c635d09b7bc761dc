// The buffer plan: one block of memory in which the tensors of a run take turns.
//
// A tensor gets the lowest gap that fits it, so the same sizes in the same order give the same
// places, and a size that depends on values needs no second kind of plan. What does not fit in the
// block is allocated apart, and the block grows before the next run.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "nomnigraph/Internal/BufferPool.h"
#include "nomnigraph/Internal/Forks.h"

namespace nom::kernels {

/// For one run at a time, whose threads may share it. It must outlive what is taken from it.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { allocator_->release(block_); }

  /// Makes room for all that a run has needed so far. Nothing may be taken.
  void grow();
  std::shared_ptr<void> take(std::size_t bytes);
  /// Whether this is memory of the arena's.
  bool holds(const void* address) const;
  std::size_t size() const { return size_; }

 private:
  std::size_t claim(std::size_t size);
  void giveBack(std::size_t offset, std::size_t size, std::byte* memory) noexcept;

  std::unique_ptr<Allocator> allocator_ = hostAllocator();
  mutable ForkSafeMutex mutex_;
  /// Sizes: of the gaps below `top_` by their offset, and of what is apart by its address.
  std::map<std::size_t, std::size_t> gaps_;
  std::map<const std::byte*, std::size_t> apart_;
  std::byte* block_ = nullptr;
  std::size_t size_ = 0, top_ = 0, needed_ = 0;
};

}  // namespace nom::kernels
