// The padding that an operator with a sliding window really applies.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels {

/// Shares padding out between the two ends of an axis. SAME_UPPER puts an odd one at the end.
inline void shareOut(repr::WindowAxis& axis, std::int64_t total,
                     const repr::NeuralNetOperator& op) {
  axis.before = op.getString("auto_pad") == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
  axis.after = total - axis.before;
}

/// The axes of a convolution or a pool over `input`, with `auto_pad` worked out.
/// As in ONNX Runtime, a stride longer than the window makes the padding negative, and a
/// convolution then crops one less than a pool.
inline std::vector<repr::WindowAxis> paddedAxes(const repr::NeuralNetOperator& op,
                                                const Shape& input,
                                                std::span<const std::int64_t> kernel) {
  std::vector<repr::WindowAxis> axes = repr::windowAxes(op, kernel.size());
  if (!op.getString("auto_pad").starts_with("SAME")) return axes;
  const bool isPool = !op.hasAttribute("group");
  for (std::size_t index = 0; index < axes.size(); ++index) {
    repr::WindowAxis& axis = axes[index];
    const std::int64_t span = (kernel[index] - 1) * axis.dilation + 1;
    const std::int64_t total =
        (input[index + 2] - 1) / axis.stride * axis.stride + span - input[index + 2];
    shareOut(axis, total < 0 && !isPool ? total + 1 : total, op);
  }
  return axes;
}

/// The same for a ConvTranspose, whose padding crops its result. The sizes are the images' alone.
inline std::vector<repr::WindowAxis> transposedAxes(const repr::NeuralNetOperator& op,
                                                    const Shape& input, const Shape& kernel,
                                                    const Shape& result) {
  std::vector<repr::WindowAxis> axes = repr::windowAxes(op, input.size());
  const repr::Ints extra = repr::windowList(op, "output_padding", axes.size(), 0);
  const bool isImplied =
      op.hasAttribute("output_shape") || op.getString("auto_pad").starts_with("SAME");
  for (std::size_t index = 0; index < extra.size(); ++index) {
    repr::WindowAxis& axis = axes[index];
    const Dim whole = Dim(input[index] - 1) * axis.stride + Dim(kernel[index] - 1) * axis.dilation +
                      1 + extra[index];
    if (!whole.isConstant()) fail("its strides or dilations are too large");
    if (isImplied) shareOut(axis, std::max<std::int64_t>(*whole.constant() - result[index], 0), op);
  }
  return axes;
}

/// The part of a pool's window that lies inside the image.
struct PoolWindow {
  std::int64_t first = 0, count = 0;
  /// With the padding, but without what `ceil_mode` adds beyond it.
  std::int64_t paddedCount = 0;
};

/// The first `count` windows of `taps` taps along an axis of this size.
inline std::vector<PoolWindow> poolWindows(const repr::WindowAxis& axis, std::int64_t taps,
                                           std::int64_t size, std::int64_t count) {
  std::vector<PoolWindow> windows;
  for (std::int64_t at = 0; at < count; ++at) {
    const std::int64_t start = at * axis.stride - axis.before;
    const auto tapsBelow = [&](std::int64_t end) {
      return std::clamp<std::int64_t>((end - start + axis.dilation - 1) / axis.dilation, 0, taps);
    };
    windows.push_back({start + tapsBelow(0) * axis.dilation, tapsBelow(size) - tapsBelow(0),
                       tapsBelow(size + axis.after)});
  }
  return windows;
}

}  // namespace nom::kernels
