// Lowerings of reductions, of running products and sums, and of operators on bits.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "Lowerings.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// With no axes, a reduction may be told to leave its operand as it is.
void reduceWithoutNoOp(Edit& edit, NodeRef op) {
  if (!nn::hasTrait(op, Trait::Reduces) || nn::getDef(op).body) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const NodeRef x = nn::getInput(op, 0), axes = nn::getInput(op, 1);
  const std::optional<Shape> count =
      axes && !nn::isAbsent(axes) ? nn::getType(axes).staticShape() : Shape{0};
  const bool isNoOp = data.getInt("noop_with_empty_axes") != 0;
  if (!count || (!isNoOp && (count != Shape{0} || op->getInDegree() == 1))) return;
  const Attributes kept{{"keepdims", data.getInt("keepdims")}};
  edit.replace(nn::getOutput(op), count != Shape{0} ? edit.op(data.getDef(), {x, axes}, kept)
                                  : isNoOp          ? x
                                                    : edit.op(data.getDef(), {x}, kept));
}

/// Axes that are known only when the model runs: each axis is reduced if it is among them.
void reduceAxisByAxis(Edit& edit, NodeRef op) {
  const OpDef& def = nn::getDef(op);
  const NodeRef axes = def.has(Trait::Reduces) && !def.body && def.name != "ReduceSum"
                           ? nn::getInput(op, 1)
                           : nullptr;
  if (!axes || nn::isAbsent(axes) || nn::getConstant(axes) ||
      nn::getType(axes).staticShape().value_or(Shape{0}) == Shape{0})
    return;
  NodeRef y = nn::getInput(op, 0);
  const std::int64_t rank = rankOf(y);
  const Val wrapped = make("Mod", Val(edit, axes) + edit.integer(rank), {edit.integer(rank)});
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Val hits = cast(make("Equal", wrapped, {edit.integer(axis)}), DType::Int64);
    const NodeRef isListed = cast(make("ReduceSum", hits, {}, {{"keepdims", 0}}), DType::Bool);
    const NodeRef branch = edit.begin(operatorNamed("If"), std::array{isListed});
    Builder then = edit.addBlock(branch, "then_branch"),
            otherwise = edit.addBlock(branch, "else_branch");
    then.give({then.op(def, {y, then.ints({axis})})});
    otherwise.give({y});
    y = edit.finish(branch, 1).front();
  }
  edit.replace(nn::getOutput(op), nn::get<NeuralNetOperator>(op)->getInt("keepdims") != 0
                                      ? y
                                      : edit.op("Squeeze", {y, axes}));
}

/// The product of a short list, such as a shape.
void productByElements(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "ReduceProd") ||
      nn::get<NeuralNetOperator>(op)->getInt("noop_with_empty_axes") != 0)
    return;
  const NodeRef x = nn::getInput(op, 0);
  const Shape shape = nn::getType(x).staticShape().value_or(Shape());
  if (shape.size() != 1 || shape[0] > static_cast<std::int64_t>(kMaxRank)) return;
  Val product = edit.integer(1, x);
  for (std::int64_t at = 0; at < shape[0]; ++at)
    product = product * edit.op("Gather", {x, edit.integer(at)});
  edit.replace(nn::getOutput(op),
               edit.reshape(product, edit.ints(Ints(nn::getType(nn::getOutput(op)).rank(), 1))));
}

void bitByBit(Edit& edit, NodeRef op) {
  const bool isAnd = nn::isOperator(op, "BitwiseAnd"), isOr = nn::isOperator(op, "BitwiseOr");
  if (!isAnd && !isOr && !nn::isOperator(op, "BitwiseXor")) return;
  const DType dtype = dtypeOf(nn::getOutput(op));
  if (!isIntegral(dtype)) return;
  // The sum of the bits that both have. Each bit of a negative number is read from its complement.
  const std::size_t width = std::min<std::size_t>(bitsOf(dtype), 63);
  Ints powers;
  while (powers.size() < width) powers.push_back(std::int64_t{1} << powers.size());
  const Val a = edit.cast(nn::getInput(op, 0), DType::Int64),
            b = edit.cast(nn::getInput(op, 1), DType::Int64);
  const Val zero = edit.integer(0), minusOne = edit.integer(-1), worth = edit.ints(powers);
  const auto signOf = [&](Val x) { return cast(make("Less", x, {zero}), DType::Int64); };
  const auto bitsIn = [&](Val x) {
    const Val positive = unsqueeze(make("Where", make("Less", x, {zero}), {minusOne - x, x}), {-1});
    return make("Mod", positive / worth + unsqueeze(signOf(x), {-1}), {edit.integer(2)});
  };
  // CumSum adds integers exactly, where some runtimes' ReduceSum goes through floats.
  const Val sums = make("CumSum", bitsIn(a) * bitsIn(b) * worth, {minusOne});
  Val both = make("Gather", sums, {minusOne}, {{"axis", -1}});
  if (width == 63) both = both + signOf(a) * signOf(b) * edit.integer(INT64_MIN);
  edit.replace(nn::getOutput(op), cast(isAnd  ? both
                                       : isOr ? a - both + b
                                              : a - both + (b - both),
                                       dtype));
}

/// A shift by the width or more, or by less than nothing, leaves only the sign.
void shiftByPowers(Edit& edit, NodeRef op) {
  if (!nn::isOperator(op, "BitShift")) return;
  const DType dtype = dtypeOf(nn::getOutput(op));
  if (!isIntegral(dtype) || dtype == DType::UInt64) return;
  const bool isLeft = nn::get<NeuralNetOperator>(op)->getString("direction") == "LEFT";
  // 2^63 is negative here: it serves as a factor, but not as a divisor.
  const std::size_t width = std::min<std::size_t>(bitsOf(dtype), isLeft ? 64 : 63);
  Ints powers;
  while (powers.size() < width)
    powers.push_back(static_cast<std::int64_t>(std::uint64_t{1} << powers.size()));
  const Val x = edit.cast(nn::getInput(op, 0), DType::Int64),
            by = edit.cast(nn::getInput(op, 1), DType::Int64), zero = edit.integer(0);
  const Val isInside = make("And", make("Greater", by, {edit.integer(-1)}),
                            {make("Less", by, {edit.integer(std::ssize(powers))})});
  const Val power = make("Gather", edit.ints(powers), {make("Where", isInside, {by, zero})});
  const Val shifted = isLeft ? x * power : (x - make("Mod", x, {power})) / power;
  const Val rest = isLeft ? zero : zero - cast(make("Less", x, {zero}), DType::Int64);
  edit.replace(nn::getOutput(op), cast(make("Where", isInside, {shifted, rest}), dtype));
}

Val logAddExp(Val a, Val b) {
  const Val apart = make("Neg", make("Abs", a - b));
  return make("Where", make("Equal", a, {b}),
              {a + std::numbers::ln2, make("Max", a, {b}) + make("Log", make("Exp", apart) + 1)});
}

/// CumProd and LogCumSumExp: each trip takes in what lies twice as far back as the last one did.
void scanByDoubling(Edit& edit, NodeRef op) {
  const bool multiplies = nn::isOperator(op, "CumProd");
  if (!multiplies && !nn::isOperator(op, "LogCumSumExp")) return;
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const DType dtype = dtypeOf(nn::getOutput(op));
  Val x = edit.cast(nn::getInput(op, 0), isHalf(dtype) ? DType::Float32 : dtype);
  const Val rank = edit.integer(rankOf(x)), neutral = x.number(multiplies ? 1 : -HUGE_VAL);
  const Val given = multiplies
                        ? edit.reshape(edit.cast(nn::getInput(op, 1), DType::Int64), edit.ints({}))
                        : edit.integer(data.getInt("axis"));
  const Val axis = make("Mod", given + rank, {rank}),
            length = make("Gather", edit.shape(x), {axis});
  const Val ahead = cast(make("Equal", edit.ints(axisRange(0, rankOf(x))), {axis}), DType::Int64);
  const Val back = edit.integer(0) - ahead;
  const Val byOne = multiplies && data.getInt("reverse") != 0 ? edit.concat({back, ahead})
                                                              : edit.concat({ahead, back});
  if (multiplies && data.getInt("exclusive") != 0)
    x = make("Pad", x, {byOne * make("Min", length, {edit.integer(1)}), neutral});
  Ints powers{1};
  while (powers.size() < 48) powers.push_back(2 * powers.back());
  const Val distances = edit.ints(powers);
  const Val trips = make("ReduceSum", cast(make("Less", distances, {length}), DType::Int64), {},
                         {{"keepdims", 0}});
  const auto step = [&](Builder& b, NodeRef trip, const std::vector<NodeRef>& carried) {
    const Val y(b, carried[0]), distance = b.op("Gather", {distances, trip});
    const Val earlier = make("Pad", y, {distance * byOne, neutral});
    return std::vector<NodeRef>{multiplies ? y * earlier : logAddExp(y, earlier)};
  };
  const Type type = nn::getType(nn::getOutput(op)).withDType(dtypeOf(x));
  edit.replace(nn::getOutput(op), edit.cast(edit.loop(trips, {x}, step, {type}).at(0), dtype));
}

}  // namespace

std::vector<Lowering> arithmeticLowerings() {
  return {{"lower_reduction", reduceWithoutNoOp}, {"lower_reduction", productByElements},
          {"lower_reduction", reduceAxisByAxis},  {"lower_running", scanByDoubling},
          {"lower_bitwise", shiftByPowers},       {"lower_bitwise", bitByBit}};
}

}  // namespace nom::transforms
