#include "nomnigraph/Internal/Arena.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace nom::kernels {

void Arena::grow() {
  gaps_.clear();
  top_ = 0;
  if (needed_ <= size_) return;
  allocator_->release(std::exchange(block_, nullptr));
  size_ = 0;
  const std::size_t wanted = std::exchange(needed_, 0);
  try {
    block_ = static_cast<std::byte*>(allocator_->allocate(wanted));
    size_ = wanted;
  } catch (const std::bad_alloc&) {
    return;  // the tensors may still fit one by one
  }
}

std::size_t Arena::claim(std::size_t size) {
  // Looking through all gaps would be quadratic in a graph with very many live values.
  constexpr int kMostTried = 32;
  auto gap = gaps_.begin();
  for (int tried = 0; tried < kMostTried && gap != gaps_.end(); ++tried, ++gap) {
    if (gap->second < size) continue;
    auto rest = gaps_.extract(gap);
    const std::size_t offset = std::exchange(rest.key(), rest.key() + size);
    rest.mapped() -= size;
    if (rest.mapped() > 0) gaps_.insert(std::move(rest));
    return offset;
  }
  needed_ = std::max(needed_, top_ + size);
  return std::exchange(top_, top_ + size);
}

std::shared_ptr<void> Arena::take(std::size_t bytes) {
  // Tensors whose sizes are powers of two would otherwise all compete for the same cache sets.
  constexpr std::size_t kLine = 64, kStagger = 5 * kLine;
  const std::size_t size = (bytes + kLine - 1) / kLine * kLine + kStagger;
  std::unique_lock lock(mutex_);
  const std::size_t offset = claim(size);
  const bool fits = offset + size <= size_;
  auto* memory = fits ? block_ + offset : static_cast<std::byte*>(allocator_->allocate(size));
  if (!fits) apart_[memory] = size;
  lock.unlock();
  return {memory, [this, offset, size](std::byte* freed) { giveBack(offset, size, freed); }};
}

void Arena::giveBack(std::size_t offset, std::size_t size, std::byte* memory) noexcept {
  const std::scoped_lock lock(mutex_);
  if (apart_.erase(memory) > 0) allocator_->release(memory);
  if (const auto after = gaps_.extract(offset + size)) size += after.mapped();
  const auto next = gaps_.lower_bound(offset);
  const auto before = next == gaps_.begin() ? gaps_.end() : std::prev(next);
  const bool joins = before != gaps_.end() && before->first + before->second == offset;
  if (offset + size == top_) {
    top_ = joins ? gaps_.extract(before).key() : offset;
  } else if (joins) {
    before->second += size;
  } else {
    try {
      gaps_.emplace_hint(next, offset, size);
    } catch (const std::bad_alloc&) {
      return;  // the gap stays unused until the next run
    }
  }
}

bool Arena::holds(const void* address) const {
  const auto isInside = [&](const std::byte* start, std::size_t size) {
    return !std::less<const void*>()(address, start) &&
           std::less<const void*>()(address, start + size);
  };
  const std::scoped_lock lock(mutex_);
  const auto after = apart_.upper_bound(static_cast<const std::byte*>(address));
  return isInside(block_, size_) ||
         (after != apart_.begin() && isInside(std::prev(after)->first, std::prev(after)->second));
}

}  // namespace nom::kernels
