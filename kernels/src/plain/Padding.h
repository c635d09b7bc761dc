// The padding that an operator with a sliding window really applies.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels {

/// Shares padding out between the two ends of an axis. SAME_UPPER puts an odd one at the end.
inline void shareOut(repr::WindowAxis& axis, std::int64_t total,
                     const repr::NeuralNetOperator& op) {
  total = std::max<std::int64_t>(total, 0);
  axis.before = op.getString("auto_pad") == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

/// The axes of a convolution or a pool from `input` to `result`, with `auto_pad` worked out.
inline std::vector<repr::WindowAxis> paddedAxes(const repr::NeuralNetOperator& op,
                                                const Shape& input,
                                                std::span<const std::int64_t> kernel,
                                                const Shape& result) {
  std::vector<repr::WindowAxis> axes = repr::windowAxes(op, kernel.size());
  if (!op.getString("auto_pad").starts_with("SAME")) return axes;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    repr::WindowAxis& axis = axes[index];
    const std::int64_t span = (kernel[index] - 1) * axis.dilation + 1;
    shareOut(axis, (result[index + 2] - 1) * axis.stride + span - input[index + 2], op);
  }
  return axes;
}

}  // namespace nom::kernels
