// Operators that read or write at indices. An index out of range is reported when the run ends.
#include <algorithm>

#include "Operators.h"
#include "nomnigraph/Internal/Inference.h"
#include "plain/Lanes.h"

namespace nom::kernels::cuda {
namespace {

using repr::wrapAxis;

/// A lookup before it has its indices. Its strides count runs of `length` elements.
struct Tuples {
  Shape extents, inIndices, inData, sizes, strides;
  std::int64_t length = 1;

  /// With a run as `words` pieces of work.
  Lookup lookup(Address indices, DType type, Reporting reporting, std::int64_t words) const {
    const auto scaled = [&](Shape each) {
      for (std::int64_t& stride : each) stride *= words;
      return each;
    };
    Lookup made{indices,
                widthOf(type),
                std::ssize(sizes),
                words,
                {},
                {},
                walkOver(extents, inIndices, scaled(inData)),
                reporting};
    std::ranges::copy(sizes, made.sizes);
    std::ranges::copy(scaled(strides), made.strides);
    return made;
  }
};

Tuples alongAxis(const Shape& data, std::size_t axis, std::int64_t count) {
  const Lanes lanes(data, axis);
  return {{lanes.outer, count}, {0, 1}, {lanes.size, 0}, {lanes.size}, {1}, lanes.inner};
}

std::optional<Tuples> ofGather(const Call& call) {
  return alongAxis(call.shape(), wrapAxis(call.op.getInt("axis"), call.shape().size()),
                   elementCount(call.shape(1)));
}

std::optional<Tuples> ofElements(const Call& call) {
  const Shape &data = call.shape(), &indices = call.shape(1);
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), data.size());
  if (!std::ranges::equal(withSize(indices, axis, 0), data, std::less_equal())) return std::nullopt;
  const Shape strides = contiguousStrides(data);
  return Tuples{indices,
                contiguousStrides(indices),
                withSize(strides, axis, 0),
                {data[axis]},
                {strides[axis]}};
}

std::optional<Tuples> ofNd(const Call& call) {
  const Shape &data = call.shape(), &indices = call.shape(1);
  const std::int64_t batch = call.op.hasAttribute("batch_dims") ? call.op.getInt("batch_dims") : 0,
                     depth = indices.back();
  if (depth > kMostWalkedAxes || !std::equal(data.begin(), data.begin() + batch, indices.begin()))
    return std::nullopt;
  const Shape sizes(data.begin() + batch, data.begin() + batch + depth);
  const std::int64_t perBatch =
      sizeBetween(indices, static_cast<std::size_t>(batch), indices.size() - 1);
  return Tuples{{sizeBetween(data, 0, static_cast<std::size_t>(batch)), perBatch},
                {perBatch * depth, depth},
                {elementCount(sizes), 0},
                sizes,
                contiguousStrides(sizes),
                sizeBetween(data, static_cast<std::size_t>(batch + depth), data.size())};
}

void gatherRuns(Call& call, const Tuples& tuples, DType type, Address from, Address to,
                Address indices, DType indexType, Reporting reporting) {
  const std::int64_t bytes = tuples.length * widthOf(type),
                     word = widestWord({bytes, static_cast<std::int64_t>(from | to)});
  call.launch({}, GatherArguments{elementCount(tuples.extents) * (bytes / word), word, from, to,
                                  tuples.lookup(indices, indexType, reporting, bytes / word)});
}

using TuplesOf = std::optional<Tuples> (*)(const Call&);

/// Empty data have no run that a bad index could be taken for.
template <TuplesOf kTuplesOf>
bool gather(Call& call) {
  const DeviceTensor& result = call.result();
  const std::optional<Tuples> tuples = kTuplesOf(call);
  if (!tuples || elementCount(call.shape()) == 0) return false;
  if (elementCount(result.shape) > 0)
    gatherRuns(call, *tuples, result.dtype, call.input(0), addressOf(result), call.input(1),
               call.dtype(1), call.reporting());
  return true;
}

void replace(Call& call, const Tuples& tuples, const DeviceTensor& result) {
  const std::int64_t runs = elementCount(result.shape) / tuples.length;
  ReplaceArguments a{elementCount(tuples.extents),
                     widthOf(result.dtype),
                     0,
                     addressOf(result),
                     call.scratch(DType::Int64, {runs}),
                     tuples.lookup(call.input(1), call.dtype(1), call.reporting(), tuples.length)};
  call.session.device->zero(a.winners, static_cast<std::size_t>(runs) * sizeof(Long));
  call.launch({}, a);
  a.count *= tuples.length;
  a.updates = call.input(2);
  call.launch({}, a);
}

/// 16-bit floats are combined in float32, and rounded once.
void combine(Call& call, const Tuples& tuples, const DeviceTensor& result, Combining how) {
  const DType type = result.dtype, wide = isHalf(type) ? DType::Float32 : type;
  const auto widened = [&](Address from, const Shape& shape) {
    if (wide == type) return from;
    const Address to = call.scratch(wide, shape);
    call.launch({type, wide}, ConvertArguments{elementCount(shape), from, to});
    return to;
  };
  const Address totals = widened(addressOf(result), result.shape);
  call.launch(
      {wide, sizeOf(wide) == 8 ? DType::UInt64 : DType::UInt32},
      CombineArguments{elementCount(call.shape(2)), widened(call.input(2), call.shape(2)), totals,
                       tuples.lookup(call.input(1), call.dtype(1), call.reporting(), tuples.length),
                       how});
  if (wide != type)
    call.launch({wide, type},
                ConvertArguments{elementCount(result.shape), totals, addressOf(result)});
}

template <TuplesOf kTuplesOf>
bool scatter(Call& call) {
  const DeviceTensor& result = call.result();
  const std::optional<Tuples> tuples = kTuplesOf(call);
  const std::string& reduction = call.op.getString("reduction");
  const bool hasAtomics = isHalf(result.dtype) || sizeOf(result.dtype) >= 4;
  if (!tuples || elementCount(result.shape) == 0 || reduction == "mean" ||
      (reduction != "none" && !hasAtomics))
    return false;
  call.copy(result.dtype, result.shape, dense(call.input(0), result.shape),
            dense(addressOf(result), result.shape));
  if (elementCount(call.shape(2)) == 0) return true;
  if (reduction == "none") {
    replace(call, *tuples, result);
  } else {
    combine(call, *tuples, result,
            reduction == "add"   ? kSum
            : reduction == "mul" ? kProduct
            : reduction == "max" ? kMax
                                 : kMin);
  }
  return true;
}

}  // namespace

void pickAlong(Call& call, DType type, Address from, const Shape& shape, std::size_t axis,
               const repr::Ints& sources, Address to) {
  gatherRuns(call, alongAxis(shape, axis, std::ssize(sources)), type, from, to,
             call.upload(TensorData::of({std::ssize(sources)}, sources)), DType::Int64, {});
}

void addIndexing(DeviceOperators& table) {
  table["Gather"] = {gather<ofGather>};
  table["GatherElements"] = {gather<ofElements>};
  table["GatherND"] = {gather<ofNd>};
  table["ScatterElements"] = {scatter<ofElements>};
  table["ScatterND"] = {scatter<ofNd>};
}

}  // namespace nom::kernels::cuda
