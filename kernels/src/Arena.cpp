#include "nomnigraph/Internal/Arena.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace nom::kernels {

void Arena::grow() {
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

std::shared_ptr<void> Arena::take(std::size_t bytes) {
  // Tensors whose sizes are powers of two would otherwise all compete for the same cache sets.
  constexpr std::size_t kLine = 64, kStagger = 5 * kLine;
  const std::size_t size = (bytes + kLine - 1) / kLine * kLine + kStagger;
  Place place{0, size, nullptr};
  {
    const std::scoped_lock lock(mutex_);
    taken_.reserve(taken_.size() + 1);
    auto next = taken_.begin();
    for (; next != taken_.end() && next->offset - place.offset < size; ++next)
      place.offset = next->offset + next->size;
    const std::size_t end = place.offset + size;
    place.memory =
        end <= size_ ? block_ + place.offset : static_cast<std::byte*>(allocator_->allocate(size));
    needed_ = std::max(needed_, end);
    taken_.insert(next, place);
  }
  return {place.memory, [this, offset = place.offset](void* /*memory*/) { giveBack(offset); }};
}

void Arena::giveBack(std::size_t offset) {
  const std::scoped_lock lock(mutex_);
  const auto place = std::ranges::lower_bound(taken_, offset, {}, &Place::offset);
  if (offset + place->size > size_) allocator_->release(place->memory);
  taken_.erase(place);
}

bool Arena::holds(const void* address) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(taken_, [&](const Place& place) {
    return std::less_equal<const void*>()(place.memory, address) &&
           std::less<const void*>()(address, place.memory + place.size);
  });
}

}  // namespace nom::kernels
