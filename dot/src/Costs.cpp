#include "Costs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "nomnigraph/Representations/Queries.h"

namespace nom::converters::scene {
namespace {

using namespace repr;

/// The product of the sizes from the axis `first` on; 0 if the rank is unknown.
double elementsOf(NodeRef value, std::size_t first = 0) {
  if (!value || !nn::getType(value).hasRank()) return 0;
  const Dims& dims = nn::getType(value).dims();
  double count = 1;
  for (std::size_t axis = first; axis < dims.size(); ++axis)
    count *= static_cast<double>(dims[axis].constant().value_or(1));
  return count;
}

}  // namespace

double multiplyAddsOf(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const NodeRef first = nn::getInput(op, 0), second = nn::getInput(op, 1),
                result = nn::getOutput(op);
  if (const auto* depth = std::get_if<std::int64_t>(&data.getAttribute("K"));
      depth && data.getName().ends_with("MatMulNBits"))
    return elementsOf(result) * static_cast<double>(*depth);
  if (!second) return 0;
  if (nn::hasTrait(op, Trait::HasWindow)) {
    const bool isTransposed = data.getName() == "ConvTranspose";
    return std::max(elementsOf(isTransposed ? first : result) * elementsOf(second, 1),
                    elementsOf(second));
  }
  if (!nn::hasTrait(op, Trait::Multiplies)) return 0;
  // Whichever way the matrices lie, their sizes multiply to the square of rows * depth * columns.
  const auto matrixOf = [](NodeRef value) {
    const std::size_t rank = nn::getType(value).hasRank() ? nn::getType(value).rank() : 0;
    return elementsOf(value, rank - std::min<std::size_t>(rank, 2));
  };
  if (matrixOf(first) * matrixOf(second) * matrixOf(result) == 0) return elementsOf(second);
  return std::max(
      std::sqrt(matrixOf(first) * matrixOf(second) / matrixOf(result)) * elementsOf(result),
      elementsOf(second));
}

std::string statisticsOf(const TensorData& data, std::int64_t stride) {
  constexpr std::int64_t kStretch = 4096;
  double least = std::numeric_limits<double>::infinity(), most = -least, sum = 0, squares = 0;
  double origin = 0, count = 0, zeros = 0, others = 0;
  for (std::int64_t start = 0; start < data.size(); start += kStretch * stride) {
    for (std::int64_t at = start; at < std::min(start + kStretch, data.size()); ++at) {
      const double value = data.doubleAt(at);
      if (!std::isfinite(value)) {
        ++others;
        continue;
      }
      // Sums around one of the elements keep the digits of a small deviation.
      if (count++ == 0) origin = value;
      least = std::min(least, value);
      most = std::max(most, value);
      sum += value - origin;
      squares += (value - origin) * (value - origin);
      zeros += value == 0 ? 1 : 0;
    }
  }
  if (count == 0) return others > 0 ? "no finite element" : "";
  const double mean = sum / count;
  return fmt::format(
      "min {:.4g}, max {:.4g}, mean {:.4g}, deviation {:.4g}, zeros {:.3g}%{}{}", least, most,
      origin + mean, std::sqrt(std::max(0.0, squares / count - mean * mean)),
      100 * zeros / (count + others), others > 0 ? fmt::format(", {:.0f} not finite", others) : "",
      stride > 1 && data.size() > kStretch ? " (of a sample)" : "");
}

}  // namespace nom::converters::scene
