// Reductions over any axes. Floats accumulate in double, and integers in 64 bits.
#include <limits>

#include "Kernels.h"
#include "Strides.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Inference.h"
#include "program/ScalarMath.h"

namespace nom::kernels {
namespace {

enum class Reduction : std::uint8_t { Sum, Mean, Product, Max, Min };

template <typename T>
using Wide =
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

template <Reduction kReduction, typename T>
constexpr Wide<T> neutral() {
  using Limits = std::numeric_limits<T>;
  if constexpr (kReduction == Reduction::Max)
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if constexpr (kReduction == Reduction::Min)
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return kReduction == Reduction::Product ? 1 : 0;
}

template <Reduction kReduction, typename T>
T combine(T a, T b) {
  if constexpr (kReduction == Reduction::Max) return scalar::Max(a, b);
  if constexpr (kReduction == Reduction::Min) return scalar::Min(a, b);
  return kReduction == Reduction::Product ? scalar::Mul(a, b) : scalar::Add(a, b);
}

/// Several running results, so that each step need not wait for the one before.
template <Reduction kReduction, typename T>
Wide<T> reduceRow(const T* row, std::int64_t length, Wide<T> result) {
  constexpr std::int64_t kLanes = 8;
  std::array<Wide<T>, kLanes> lanes;
  lanes.fill(neutral<kReduction, T>());
  std::int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      lanes[lane] = combine<kReduction, Wide<T>>(lanes[lane], (row + at)[lane]);
    }
  }
  for (const Wide<T> lane : lanes) result = combine<kReduction>(result, lane);
  for (; at < length; ++at) result = combine<kReduction, Wide<T>>(result, row[at]);
  return result;
}

template <Reduction kReduction, typename T>
void reduceInto(TensorData& result, const TensorData& data, const std::vector<bool>& reduced) {
  Shape shape = data.shape(), kept = shape;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
  }
  Shape strides = broadcastStrides(kept, contiguousStrides(kept), shape);
  mergeAxes(shape, std::array{&strides});

  std::vector<Wide<T>> totals(static_cast<std::size_t>(result.size()), neutral<kReduction, T>());
  const std::int64_t length = shape.back();
  for (std::int64_t row = 0; row * length < data.size(); ++row) {
    const T* from = data.values<T>().data() + row * length;
    Wide<T>* to = totals.data() + rowOffset(shape, strides, row);
    if (strides.back() == 0) {
      *to = reduceRow<kReduction>(from, length, *to);
    } else {
      for (std::int64_t at = 0; at < length; ++at)
        to[at] = combine<kReduction, Wide<T>>(to[at], from[at]);
    }
  }
  const std::int64_t count = result.size() == 0 ? 0 : data.size() / result.size();
  std::ranges::transform(totals, result.mutableValues<T>().begin(), [&](Wide<T> total) {
    return static_cast<T>(
        kReduction == Reduction::Mean ? scalar::Div(total, static_cast<Wide<T>>(count)) : total);
  });
}

template <Reduction kReduction>
void reduce(KernelCall& call) {
  const Shape shape = call.resultShape();
  const DType dtype = call.input(0).dtype();
  const TensorData data =
      castTo(call.input(0), isHalf(dtype) ? DType::Float32 : dtype, call.context);
  const std::vector<bool> reduced =
      repr::reducedAxes(call.op, call.has(1) ? call.input(1).toInts() : repr::Ints(), data.rank());
  TensorData result = call.context.allocate(data.dtype(), shape);
  dispatch(data.dtype(),
           [&]<typename T>() { reduceInto<kReduction, ComputeType<T>>(result, data, reduced); });
  call.results[0].tensor = castTo(result, dtype, call.context);
}

}  // namespace

void addReductions(KernelTable& table) {
  table["ReduceSum"] = reduce<Reduction::Sum>;
  table["ReduceMean"] = reduce<Reduction::Mean>;
  table["ReduceProd"] = reduce<Reduction::Product>;
  table["ReduceMax"] = reduce<Reduction::Max>;
  table["ReduceMin"] = reduce<Reduction::Min>;
}

}  // namespace nom::kernels
