// The padding that an operator with a sliding window really applies.
#pragma once

#include <span>
#include <vector>

#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels {

/// Shares padding out between the two ends of an axis. SAME_UPPER puts an odd one at the end.
inline void shareOut(repr::WindowAxis& axis, std::int64_t total,
                     const repr::NeuralNetOperator& op) {
  axis.before = op.getString("auto_pad") == "SAME_UPPER" ? total / 2 : (total + 1) / 2;
  axis.after = total - axis.before;
}

/// The axes of a convolution or a pool over `input`, with `auto_pad` worked out.
/// As in ONNX Runtime, a stride longer than the window makes the padding negative, a convolution
/// then crops one less than a pool, and a pool is padded as if it had no dilation.
inline std::vector<repr::WindowAxis> paddedAxes(const repr::NeuralNetOperator& op,
                                                const Shape& input,
                                                std::span<const std::int64_t> kernel) {
  std::vector<repr::WindowAxis> axes = repr::windowAxes(op, kernel.size());
  if (!op.getString("auto_pad").starts_with("SAME")) return axes;
  const bool isPool = !op.hasAttribute("group");
  for (std::size_t index = 0; index < axes.size(); ++index) {
    repr::WindowAxis& axis = axes[index];
    const std::int64_t span = (kernel[index] - 1) * (isPool ? 1 : axis.dilation) + 1;
    const std::int64_t total =
        (input[index + 2] - 1) / axis.stride * axis.stride + span - input[index + 2];
    shareOut(axis, total < 0 && !isPool ? total + 1 : total, op);
  }
  return axes;
}

}  // namespace nom::kernels
