// The helpers for gradients that take more than a formula.
#include <limits>

#include "HelperTable.h"
#include "nomnigraph/Internal/Quantization.h"
#include "nomnigraph/Internal/Windows.h"
#include "operators/Bodies.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using rows::choose;
using rows::take;

/// The adjoint of a DFT is the opposite transform, with another scale.
NodeRef untransform(Builder& e, NodeRef gradient, const Forward& f) {
  const Val x(e, f.operands[0]), y(e, f.result);
  const TensorData* given = f.has(2) ? nn::getConstant(f.operands[2]) : nullptr;
  if (f.has(2) && !given) fail("its axis must be a constant");
  const std::size_t rank = rows::knownRank(x),
                    axis = transformedAxis(given ? given->intAt(0) : -2, rank);
  const bool isInverse = f.op->getInt("inverse") != 0,
             isHalved = isInverse && f.op->getInt("onesided") != 0;
  const Val length = rows::single(f.has(1) ? e.cast(f.operands[1], DType::Int64)
                                           : extent(isInverse ? y : x, axis));
  const Val back = make("DFT", {e, gradient}, {length, e.integer(static_cast<std::int64_t>(axis))},
                        {{"inverse", isInverse ? 0 : 1}, {"onesided", isHalved ? 1 : 0}});
  Val scaled = isInverse ? back / e.castLike(length, back) : back * e.castLike(length, back);
  if (isHalved) {
    // Each bin but the first and the middle one also stands for its mirror image.
    const Val bin = unsqueeze(rows::positions(back, axis),
                              axisRange(1, static_cast<std::int64_t>(rank - axis)));
    scaled =
        choose(make("Equal", make("Mod", bin * 2, {length}), {bin.number(0)}), scaled, scaled * 2);
  }
  // Negative pads drop what the signal lacked, and the imaginary part of a real one.
  return make("Pad", scaled, {e.concat({e.ints(Ints(rank)), e.shape(x) - e.shape(scaled)})});
}

/// The determinant times the transposed inverse, by Gauss-Jordan elimination with row pivoting. A
/// pivot of 0 is replaced by a tiny one, which cancels, so a singular matrix has its cofactors too.
NodeRef cofactors(Builder& e, NodeRef gradient, const Forward& f) {
  const Val x = e.cast(f.operands[0], DType::Float64), one = e.ints({1});
  const std::size_t rank = rows::knownRank(x);
  const Val size = extent(x, rank - 1), count = rows::volumeOf(e, rows::extents(x, 0, rank - 2));
  const Val row = unsqueeze(e.positions(size), {1}),
            identity = cast(make("Equal", row, {e.positions(size)}), DType::Float64);
  const Val both =
      e.concat({reshape(x, {count, size, size}), rows::filled(identity, {count, size, size})}, 2);
  const Val ones = rows::filled(x.number(1), {count, one, one});
  const auto eliminate = [&](Builder& inner, NodeRef trip, const Nodes& state) {
    const Val matrix(inner, state[0]), rowNumber(inner, row), step = inner.unsqueeze(trip, {0}),
                                                              zero = matrix.number(0);
    const Val sizes = choose(make("Less", rowNumber, {step}), matrix.number(-1),
                             make("Abs", take(matrix, step, 2)));
    const Val best = make("ArgMax", sizes, {}, {{"axis", 1}}),
              isBest = make("Equal", rowNumber, {best});
    const Val leading = make("ReduceSum", choose(isBest, matrix, zero), {one}),
              found = take(leading, step, 2);
    const Val pivot = choose(make("Equal", found, {zero}), found + 0x1p-200, found),
              unit = leading / pivot;
    const Val swapped = choose(isBest, take(matrix, step, 1), matrix);
    const Val next =
        choose(make("Equal", rowNumber, {step}), unit, swapped - take(swapped, step, 2) * unit);
    return Nodes{next, choose(make("Equal", best, {step}), pivot, -pivot) * state[1]};
  };
  const Nodes last =
      e.loop(rows::single(size), {both, ones}, eliminate, {both.type(), ones.type()});
  const Val adjugate = e.slice(last[0], size, size * 2, {2}) * last[1];
  return e.castLike(e.reshape(transpose(adjugate, {0, 2, 1}), e.shape(x)), gradient) *
         e.unsqueeze(gradient, {-2, -1});
}

/// The sum of gradient * exp(x - result) over each element's later results. Its positive and
/// negative terms are summed apart, as logarithms, so that nothing overflows.
NodeRef unaccumulate(Builder& e, NodeRef gradient, const Forward& f) {
  const std::int64_t axis = f.op->getInt("axis");
  const Val x = rows::widened({e, f.operands[0]}), y = rows::widened({e, f.result}),
            zero = x.number(0);
  const Val never = x.number(-std::numeric_limits<double>::infinity());
  const auto sumOfPositive = [&](Val weights) {
    const Val counts = make("And", make("Greater", weights, {zero}), {make("Greater", y, {never})});
    const Val terms = choose(counts, make("Log", choose(counts, weights, x.number(1))) - y, never);
    return make("Exp", x + rows::reversed(make("LogCumSumExp", rows::reversed(terms, axis), {},
                                               {{"axis", axis}}),
                                          axis));
  };
  const Val weights = rows::widened({e, gradient});
  return sumOfPositive(weights) - sumOfPositive(-weights);
}

}  // namespace

void addAdjointHelpers(HelperTable& table) {
  table.add("Untransform", "DFT", untransform);
  table.add("Cofactors", "Det", cofactors);
  table.add("Unaccumulate", "LogCumSumExp", unaccumulate);
  table.add("StraightThrough", "DequantizeLinear",
            [](Builder& e, NodeRef gradient, const Forward& f) -> NodeRef {
              if (!nn::isOperator(nn::getProducer(f.operands[0]), "QuantizeLinear"))
                fail("this helper takes the result of a QuantizeLinear that is dequantised");
              return slopeOfPair(e, f.result) * gradient;
            });
}

}  // namespace nom::autodiff
