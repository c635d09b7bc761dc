// Padding and cropping, one axis at a time.
#include <algorithm>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

/// The position in [0, size) whose element the padding repeats at `at`.
std::int64_t repeatedAt(std::int64_t at, std::int64_t size, std::string_view mode) {
  if (at >= 0 && at < size) return at;
  if (size <= 0) fail("mode '{}' has no element to repeat", mode);
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(at, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const std::int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase;
}

void pad(KernelCall& call) {
  const Shape shape = call.allocateResult().shape();
  if (elementCount(shape) == 0) return;
  TensorData data = call.input(0);
  const TensorData fill = call.has(2) ? call.input(2) : TensorData::scalar(data.dtype(), 0);
  const std::string_view mode = call.op.getString("mode");
  const std::int64_t count = call.input(1).size() / 2;
  for (std::int64_t index = 0; index < count; ++index) {
    const std::size_t axis =
        repr::wrapAxis(call.has(3) ? call.input(3).intAt(index) : index, data.rank());
    const std::int64_t before = call.input(1).intAt(index),
                       after = call.input(1).intAt(index + count);
    if (before == 0 && after == 0) continue;
    if (std::min(before, after) < -(std::int64_t{1} << 56))
      fail("its pads remove more than axis {} has", axis);
    // Cropping comes first, so what it removes is never repeated.
    const std::int64_t first = std::max<std::int64_t>(-before, 0);
    const std::int64_t kept = data.shape()[axis] - first + std::min<std::int64_t>(after, 0);
    repr::Ints sources(static_cast<std::size_t>(shape[axis]));
    for (std::int64_t at = -std::max<std::int64_t>(before, 0); std::int64_t& source : sources) {
      const bool isFilled = (at < 0 || at >= kept) && mode == "constant";
      source = isFilled ? kOutside : first + repeatedAt(at, kept, mode);
      ++at;
    }
    data = pickAlong(data, axis, sources, fill, call.context);
  }
  call.results[0].tensor = std::move(data);
}

}  // namespace

TensorData pickAlong(const TensorData& tensor, std::size_t axis,
                     std::span<const std::int64_t> sources, const TensorData& fill,
                     const Context& context) {
  TensorData result =
      context.allocate(tensor.dtype(), withSize(tensor.shape(), axis, std::ssize(sources)));
  if (result.size() == 0) return result;
  const Lanes lanes(tensor.shape(), axis);
  const TensorData filler = broadcastTo(fill.reshaped({}), {lanes.inner}, context);
  const std::size_t run = filler.bytes().size();
  std::byte* to = result.mutableBytes();
  for (std::int64_t outer = 0; outer < lanes.outer; ++outer) {
    for (const std::int64_t source : sources) {
      const auto from = source == kOutside
                            ? filler.bytes()
                            : tensor.bytes().subspan(
                                  static_cast<std::size_t>(outer * lanes.size + source) * run, run);
      to = std::copy(from.begin(), from.end(), to);
    }
  }
  return result;
}

void addPad(KernelTable& table) { table["Pad"] = pad; }

}  // namespace nom::kernels
