// Reductions over any axes, as a tree whose every level spreads over the whole device.
#include "Operators.h"
#include "nomnigraph/Internal/Inference.h"
#include "plain/Lanes.h"

namespace nom::kernels::cuda {
namespace {

/// No thread adds more elements in a row, so a sum in float32 keeps its digits.
constexpr std::int64_t kLongestChain = 64;

DType wideTypeOf(DType type, bool needsRange) {
  if (isFloating(type))
    return needsRange || type == DType::Float64 ? DType::Float64 : DType::Float32;
  return isUnsigned(type) || type == DType::Bool ? DType::UInt64 : DType::Int64;
}

bool reduceAxes(Call& call, const DeviceTensor& result, const std::vector<bool>& isReduced,
                Combining how) {
  const std::int64_t results = elementCount(result.shape);
  if (results == 0) return true;
  const Shape& shape = call.shape();
  if (elementCount(shape) == 0) return false;
  Shape kept = shape, reduced = shape;
  bool isLastReduced = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (isReduced[axis] ? kept : reduced)[axis] = 1;
    if (shape[axis] > 1) isLastReduced = isReduced[axis];
  }
  const Shape strides = contiguousStrides(shape);
  const DType wide = wideTypeOf(call.dtype(), how == kProduct);
  const bool ranks = how >= kArgMax;
  ReduceArguments a{.length = elementCount(reduced),
                    .wholeLength = elementCount(reduced),
                    .from = call.input(0),
                    .kept = walkOver(kept, strides, strides),
                    .reduced = walkOver(reduced, strides, strides),
                    .how = how,
                    .isFirst = true,
                    .arePartsInner = isLastReduced,
                    .takesLast = ranks && call.op.getInt("select_last_index") != 0};
  for (;; a.isFirst = false) {
    a.parts = ceilDiv(a.length, kLongestChain);
    a.count = results * a.parts;
    a.to = a.parts > 1 ? call.scratch(wide, {a.count}) : addressOf(result);
    a.toPlaces = a.parts > 1 && ranks ? call.scratch(DType::Int64, {a.count}) : addressOf(result);
    call.launch({call.dtype(), wide}, a);
    if (a.parts == 1) return true;
    a.from = a.to;
    a.fromPlaces = a.toPlaces;
    a.length = a.parts;
    a.kept = walkOver({results}, {isLastReduced ? a.parts : 1}, {0});
    a.reduced = walkOver({a.parts}, {isLastReduced ? 1 : results}, {0});
  }
}

template <Combining kHow>
bool reduce(Call& call) {
  const DeviceTensor& result = call.result();
  const repr::Ints axes = call.has(1) ? call.host.input(1).toInts() : repr::Ints();
  return reduceAxes(call, result, repr::reducedAxes(call.op, axes, call.shape().size()), kHow);
}

template <Combining kHow>
bool findExtreme(Call& call) {
  const DeviceTensor& result = call.result();
  std::vector<bool> isReduced(call.shape().size());
  isReduced[repr::wrapAxis(call.op.getInt("axis"), isReduced.size())] = true;
  return reduceAxes(call, result, isReduced, kHow);
}

template <bool kMultiplies>
bool accumulate(Call& call) {
  const DeviceTensor& result = call.result();
  const Lanes lanes(result.shape, repr::wrapAxis(call.host.input(1).intAt(0), result.shape.size()));
  call.launch({result.dtype, wideTypeOf(result.dtype, true)},
              AccumulateArguments{lanes.count(), lanes.size, lanes.inner, call.input(0),
                                  addressOf(result), kMultiplies, call.op.getInt("exclusive") != 0,
                                  call.op.getInt("reverse") != 0});
  return true;
}

}  // namespace

void addReductions(DeviceOperators& table) {
  table["ArgMax"] = {findExtreme<kArgMax>};
  table["ArgMin"] = {findExtreme<kArgMin>};
  table["CumProd"] = {accumulate<true>, 1};
  table["CumSum"] = {accumulate<false>, 1};
  table["ReduceMax"] = {reduce<kMax>, 1};
  table["ReduceMean"] = {reduce<kMean>, 1};
  table["ReduceMin"] = {reduce<kMin>, 1};
  table["ReduceProd"] = {reduce<kProduct>, 1};
  table["ReduceSum"] = {reduce<kSum>, 1};
}

}  // namespace nom::kernels::cuda
