// Reductions over any axes.
#include "Kernels.h"
#include "Strides.h"
#include "cpu/SimdLoops.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Inference.h"
#include "program/Reduce.h"

namespace nom::kernels {
namespace {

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
    } else if (std::is_same_v<T, float> && kReduction <= Reduction::Mean && length >= 16) {
      static const Loop kSumming = summingLoop();
      kSumming(to, from, nullptr, nullptr, static_cast<std::size_t>(length));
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
