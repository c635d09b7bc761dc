#include "Compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace nom::transforms {
namespace {

double defaultTolerance(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 1e-2;
    case DType::BFloat16: return 5e-2;
    default: return 1e-4;  // for doubles too: rules take constants that are this near for equal
  }
}

/// The size that nine in ten elements stay under. A mask of -1e30 must not excuse everything else.
double typicalSize(const std::vector<double>& values) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::isfinite(value) && std::abs(value) < 1e8) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return 0;
  const auto at = sizes.begin() + std::ssize(sizes) * 9 / 10;
  std::ranges::nth_element(sizes, at);
  return *at;
}

std::string elementAt(const TensorData& data, std::int64_t index) {
  const std::size_t width = sizeOf(data.dtype());
  return elementsToString(TensorData::copyOf(
      data.dtype(), {}, data.bytes().subspan(static_cast<std::size_t>(index) * width, width)));
}

}  // namespace

std::optional<std::string> firstDifference(const TensorData& got, const TensorData& want,
                                           const Tolerance& tolerance) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return fmt::format("it is {}, not {}", toString(got), toString(want));
  }
  if (got == want) return std::nullopt;
  const bool areFloats = isFloating(want.dtype());
  const std::vector<double> wanted = want.toDoubles();
  const double relative = tolerance.relative.value_or(defaultTolerance(want.dtype()));
  const double slack = tolerance.floor + relative * typicalSize(wanted);
  for (std::int64_t index = 0; const double b : wanted) {
    const double a = got.doubleAt(index);
    bool agree = !std::isfinite(b) || std::abs(a - b) <= slack + relative * std::abs(b);
    if (tolerance.isExact)
      agree = std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
    if (!areFloats) agree = got.intAt(index) == want.intAt(index);
    if (!agree)
      return fmt::format("element {} is {}, not {}", index, elementAt(got, index),
                         elementAt(want, index));
    ++index;
  }
  return std::nullopt;
}

bool hasNothingFinite(const TensorData& data) {
  for (std::int64_t index = 0; index < data.size(); ++index) {
    if (std::isfinite(data.doubleAt(index))) return false;
  }
  return data.size() > 0;
}

}  // namespace nom::transforms
