#include "Origins.h"

#include <algorithm>
#include <cmath>

#include "nomnigraph/Internal/Inference.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

constexpr int kFarthestOrigin = 12;

/// Whether `test(row, index)` holds for each stretch along the last axis of a constant of floats.
bool holdsForRows(NodeRef value, FunctionRef<bool(std::span<const double>, std::int64_t)> test) {
  const TensorData* data = nn::getConstant(value);
  if (!data || !isComputable(data->dtype()) || !isFloating(data->dtype()) || data->size() == 0)
    return false;
  std::vector<double> row(data->rank() == 0 ? 1 : static_cast<std::size_t>(data->shape().back()));
  for (std::int64_t at = 0, index = 0; at < data->size(); ++index) {
    for (double& each : row) each = data->doubleAt(at++);
    if (!test(row, index)) return false;
  }
  return true;
}

bool isNever(double score) { return score == -HUGE_VAL; }
bool isModestBias(double bias) { return std::abs(bias) <= 64; }

Dim lastDim(NodeRef value) {
  const Type& type = nn::getType(value);
  return !type.hasRank() ? Dim() : type.rank() == 0 ? Dim(1) : type.dims().back();
}

/// Whether the rows of an operator's result are rows of its first operand.
bool picksRows(NodeRef op) {
  const NodeRef source = nn::getInput(op, 0);
  if (lastDim(source) != lastDim(nn::getOutput(op))) return false;
  if (nn::hasTrait(op, Trait::KeepsElements) || nn::isOperator(op, "Expand")) return true;
  const auto isNotLast = [rank = std::ssize(nn::getType(source).dims())](std::int64_t axis) {
    return axis != -1 && axis != rank - 1;
  };
  if (nn::isOperator(op, "Gather"))
    return isNotLast(nn::get<NeuralNetOperator>(op)->getInt("axis"));
  const NodeRef axes = nn::isOperator(op, "Slice") ? nn::getInput(op, 3) : nullptr;
  return axes && nn::getConstant(axes) &&
         std::ranges::all_of(nn::getConstant(axes)->toInts(), isNotLast);
}

bool repeatsWithin(NodeRef value, int& budget) {
  const NodeRef op = nn::getProducer(value);
  if (!op) {
    return holdsForRows(value, [](std::span<const double> row, std::int64_t /*index*/) {
      return std::ranges::equal(row.first(row.size() / 2), row.subspan(row.size() / 2));
    });
  }
  if (--budget < 0 || op->getInDegree() == 0 || !nn::getType(value).hasRank()) return false;
  const std::vector<NodeRef> operands = nn::getInputs(op);
  if (nn::isOperator(op, "Concat")) {
    const std::int64_t axis = nn::get<NeuralNetOperator>(op)->getInt("axis");
    return operands.size() == 2 && operands[0] == operands[1] &&
           (axis == -1 || axis == rankOf(value) - 1);
  }
  if (picksRows(op)) return repeatsWithin(operands[0], budget);
  return nn::hasTrait(op, Trait::Pointwise) && !drawsNumbers(op) &&
         std::ranges::all_of(operands, [&](NodeRef each) {
           return nn::isAbsent(each) || lastDim(each) == 1 || repeatsWithin(each, budget);
         });
}

}  // namespace

bool isDequantized(NodeRef value) {
  NodeRef op = nn::getProducer(value);
  for (int step = 0; op && step < kFarthestOrigin &&
                     (nn::hasTrait(op, Trait::KeepsElements) || nn::isOperator(op, "Transpose"));
       ++step)
    op = nn::getProducer(nn::getInput(op, 0));
  return op && nn::hasTrait(op, Trait::Dequantizes);
}

bool isSafeMask(NodeRef mask) {
  const NodeRef op = nn::getProducer(mask);
  if (nn::isOperator(op, "Where")) {
    const auto isClear = [](std::span<const double> row, std::int64_t /*index*/) {
      return std::ranges::all_of(row,
                                 [](double each) { return isNever(each) || isModestBias(each); });
    };
    return holdsForRows(nn::getInput(op, 1), isClear) && holdsForRows(nn::getInput(op, 2), isClear);
  }
  return holdsForRows(mask, [](std::span<const double> row, std::int64_t /*index*/) {
    return isNever(std::ranges::max(row)) || isModestBias(std::ranges::max(row));
  });
}

bool isCausalMask(NodeRef mask) {
  const TensorData* data = nn::getConstant(mask);
  if (!data || data->rank() < 2) return false;
  const std::int64_t keys = data->shape().back(), queries = data->shape()[data->rank() - 2];
  return keys >= queries &&
         holdsForRows(mask, [&](std::span<const double> row, std::int64_t index) {
           const auto seen = static_cast<std::size_t>(keys - queries + index % queries + 1);
           return std::ranges::all_of(row.first(seen), [](double each) { return each == 0; }) &&
                  std::ranges::all_of(row.subspan(seen), [](double each) { return each < -1e38; });
         });
}

bool hasEqualHalves(NodeRef value) {
  int budget = kFarthestOrigin;
  return repeatsWithin(value, budget);
}

}  // namespace nom::rules::detail
