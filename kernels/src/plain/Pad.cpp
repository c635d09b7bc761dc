// Padding and cropping, one axis at a time.
#include <algorithm>

#include "Layouts.h"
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
  for (const auto& [axis, sources] : paddedAxesOf(call, shape))
    data = pickAlong(data, axis, sources, fill, call.context);
  call.results[0].tensor = std::move(data);
}

}  // namespace

std::vector<PaddedAxis> paddedAxesOf(const KernelCall& call, const Shape& result) {
  const std::string_view mode = call.op.getString("mode");
  std::vector<PaddedAxis> axes;
  const std::int64_t count = call.input(1).size() / 2;
  for (std::int64_t index = 0; index < count; ++index) {
    const std::size_t axis =
        repr::wrapAxis(call.has(3) ? call.input(3).intAt(index) : index, result.size());
    const std::int64_t before = call.input(1).intAt(index),
                       after = call.input(1).intAt(index + count);
    if (before == 0 && after == 0) continue;
    if (std::min(before, after) < -(std::int64_t{1} << 56))
      fail("its pads remove more than axis {} has", axis);
    // Cropping comes first, so what it removes is never repeated.
    const std::int64_t first = std::max<std::int64_t>(-before, 0);
    const std::int64_t kept =
        call.inputs[0]->shape()[axis] - first + std::min<std::int64_t>(after, 0);
    repr::Ints sources(static_cast<std::size_t>(result[axis]));
    for (std::int64_t at = -std::max<std::int64_t>(before, 0); std::int64_t& source : sources) {
      const bool isFilled = (at < 0 || at >= kept) && mode == "constant";
      source = isFilled ? kOutside : first + repeatedAt(at, kept, mode);
      ++at;
    }
    axes.push_back({axis, std::move(sources)});
  }
  return axes;
}

void addPad(KernelTable& table) { table["Pad"] = pad; }

}  // namespace nom::kernels
