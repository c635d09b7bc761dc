// A Fourier transform as products with tables of sines and cosines.
#include <numbers>
#include <utility>

#include "Lowerings.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The tables grow with the square of the length.
constexpr std::int64_t kLongestTransform = 4096;

void transformByProducts(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, operatorNamed("DFT"))) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const auto isGiven = [&](std::size_t index) {
    return nn::getInput(op, index) && !nn::isAbsent(nn::getInput(op, index));
  };
  const NodeRef signal = nn::getInput(op, 0), result = nn::getOutput(op);
  if (isGiven(2) && !nn::getConstant(nn::getInput(op, 2))) return;
  const std::int64_t rank = rankOf(signal);
  const std::size_t axis =
      wrapAxis(isGiven(2) ? nn::getConstant(nn::getInput(op, 2))->intAt(0) : -2,
               static_cast<std::size_t>(rank));
  const std::optional<std::int64_t> parts = nn::getType(signal).dims().back().constant();
  if (!parts || nn::getType(result).dims()[axis].constant() > kLongestTransform) return;
  const bool isInverse = data.getInt("inverse") != 0, isOneSided = data.getInt("onesided") != 0;
  const bool isToReal = isInverse && isOneSided;

  const DType dtype = dtypeOf(signal) == DType::Float64 ? DType::Float64 : DType::Float32;
  const Val zero = edit.integer(0), one = edit.integer(1), two = edit.integer(2);
  const Val given = edit.size(signal, static_cast<std::int64_t>(axis));
  const Val length = isGiven(1)
                         ? edit.reshape(edit.cast(nn::getInput(op, 1), DType::Int64), edit.ints({}))
                     : isToReal ? (given - one) * two
                                : given;
  const Val half = length / two + one, read = make("Min", given, {isToReal ? half : length});
  const Val from = unsqueeze(make("Range", zero, {read, one}), {1});
  const Val to = make("Range", zero, {isOneSided && !isInverse ? half : length, one});
  // Whole turns are dropped in integers, where that is exact.
  const Val angle = cast(make("Mod", from * to, {length}), dtype) / cast(length, dtype) *
                    ((isInverse ? 2 : -2) * std::numbers::pi);
  Val weight = isInverse ? 1 / cast(length, dtype) : angle.number(1);
  if (isToReal) {
    // Each frequency but the two at the ends stands for its mirror image too.
    const Val isMirrored = make("Greater", make("Mod", from * two, {length}), {zero});
    weight = weight * (cast(isMirrored, dtype) + 1);
  }
  const Val cosines = make("Cos", angle) * weight, sines = make("Sin", angle) * weight;

  Ints order = axisRange(0, rank - 1);
  std::swap(order[axis], order.back());
  const auto part = [&](std::int64_t index) {
    const Val all = make("Gather", edit.cast(signal, dtype), {edit.integer(index)}, {{"axis", -1}});
    return edit.slice(transpose(all, order), edit.ints({0}), unsqueeze(read, {0}), {-1});
  };
  const Val real = part(0);
  std::vector<Val> made{make("MatMul", real, {cosines}), make("MatMul", real, {sines})};
  if (*parts == 2) {
    const Val imaginary = part(1);
    made = {made[0] - make("MatMul", imaginary, {sines}),
            made[1] + make("MatMul", imaginary, {cosines})};
  }
  std::vector<NodeRef> columns{unsqueeze(transpose(made[0], order), {-1})};
  if (!isToReal) columns.push_back(unsqueeze(transpose(made[1], order), {-1}));
  edit.replace(result, edit.cast(edit.op("Concat", columns, {{"axis", -1}}), dtypeOf(signal)));
}

}  // namespace

Lowering fourierLowering() { return {"lower_fourier", transformByProducts}; }

}  // namespace nom::transforms
