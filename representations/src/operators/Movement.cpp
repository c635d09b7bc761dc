// Operators that pick, join or rearrange elements.
#include <algorithm>
#include <numeric>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

std::size_t axisOf(const MetaCall& call) {
  return wrapAxis(call.op.getInt("axis"), call.type(0).rank());
}

Type transposed(const MetaCall& call) {
  const Type& data = call.type(0);
  if (!data.hasRank()) {
    const auto* perm = std::get_if<Ints>(&call.op.getAttribute("perm"));
    return perm ? Type(data.dtype(), Dims(perm->size())) : Type(data.dtype());
  }
  Dims dims;
  for (const std::int64_t axis : permutationOf(call.op, data.rank())) {
    dims.push_back(data.dims()[static_cast<std::size_t>(axis)]);
  }
  return {data.dtype(), std::move(dims)};
}

Type concat(const MetaCall& call) {
  const DType dtype = sharedDType(call);
  const auto ranked = std::ranges::find_if(call.operands, &Type::hasRank, &Operand::type);
  if (ranked == call.operands.end()) return Type(dtype);
  Dims dims = ranked->type->dims();
  const std::size_t joined = wrapAxis(call.op.getInt("axis"), dims.size());
  dims[joined] = 0;
  std::optional<Dims> elements = Dims();
  for (std::size_t index = 0; index < call.operands.size(); ++index) {
    const Type& part = call.type(index);
    const auto refuse = [&] {
      fail("cannot join {} and {} along axis {}", toString(*ranked->type), toString(part), joined);
    };
    if (part.hasRank() && part.rank() != dims.size()) refuse();
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Dim size = part.hasRank() ? part.dims()[axis] : Dim();
      if (axis == joined) {
        dims[axis] = dims[axis] + size;
      } else if (size.isConstant()) {
        if (dims[axis].isConstant() && dims[axis] != size) refuse();
        dims[axis] = size;
      } else if (dims[axis] != dims[axis].byName() && size.byName() == dims[axis].byName()) {
        // They are equal if it runs. A cache comes first, and has namesakes that nothing else has.
        dims[axis] = size;
      }
    }
    const std::optional<Dims> more = elements ? tracked(call, index) : std::nullopt;
    if (more && elements) {
      elements->insert(elements->end(), more->begin(), more->end());
    } else {
      elements.reset();
    }
  }
  return tracking({dtype, std::move(dims)}, std::move(elements));
}

Dim splitSize(const MetaCall& call, const Dim& whole) {
  const auto parts = static_cast<std::int64_t>(call.resultCount);
  if (!call.has(1)) {
    if (call.op.hasAttribute("num_outputs") && call.op.getInt("num_outputs") != parts) {
      fail("it has {} results, but num_outputs={}", parts, call.op.getInt("num_outputs"));
    }
    if (const auto size = whole.constant()) return evenParts(*size, call.resultCount)[call.result];
    Dim each = floorDiv(whole, parts);
    if (each * parts == whole) return each;
    each = floorDiv(whole + (parts - 1), parts);
    return call.result + 1 < call.resultCount ? each : whole - each * (parts - 1);
  }
  const std::optional<Dims> sizes = call.elements(1);
  if (!sizes) return {};
  const Dim sum = std::accumulate(sizes->begin(), sizes->end(), Dim(0));
  const bool isNegative =
      std::ranges::any_of(*sizes, [](const Dim& size) { return size.constant().value_or(0) < 0; });
  const bool areConstants = whole.isConstant() && std::ranges::all_of(*sizes, &Dim::isConstant);
  if (sizes->size() != call.resultCount || isNegative || (areConstants && sum != whole)) {
    fail("cannot split {} into {} parts of the sizes {}", toString(whole), parts,
         nom::toString(call.ints(1).value_or(Ints())));
  }
  return (*sizes)[call.result];
}

Type split(const MetaCall& call) {
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  dims[axisOf(call)] = splitSize(call, dims[axisOf(call)]);
  return {call.type(0).dtype(), std::move(dims)};
}

Dim sliceLength(const Dim& size, const Dim& start, const Dim& end, std::int64_t step) {
  const auto whole = size.constant(), first = start.constant(), last = end.constant();
  if (whole && first && last) return clampSlice(*whole, *first, *last, step).count;
  if (step != 1) return {};
  const auto position = [&](const Dim& index) {
    constexpr std::int64_t kToTheEnd = INT32_MAX;
    if (index.constant().value_or(0) >= kToTheEnd) return size;
    if (index.isNonNegative()) return min(index, size);
    return index.isConstant() && (size + index).isNonNegative() ? size + index : Dim();
  };
  Dim length = position(end) - position(start);
  return length.isNonNegative() ? length : Dim();
}

Type slice(const MetaCall& call) {
  const Type& data = call.type(0);
  const std::optional<Dims> starts = call.elements(1), ends = call.elements(2);
  if (!data.hasRank() || !starts || !ends) return rankOfFirst(call);
  const std::size_t count = starts->size();
  const auto axes = call.has(3) ? call.ints(3) : axisRange(0, static_cast<std::int64_t>(count));
  const auto steps = call.has(4) ? call.ints(4) : Ints(count, 1);
  if (!axes || !steps) return rankOfFirst(call);
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    fail("its starts, ends, axes and steps must be equally long");
  }
  axisMask(*axes, data.rank());
  Dims dims = data.dims();
  for (std::size_t index = 0; index < count; ++index) {
    Dim& dim = dims[wrapAxis((*axes)[index], dims.size())];
    dim = sliceLength(dim, (*starts)[index], (*ends)[index], (*steps)[index]);
  }
  Type result(data.dtype(), std::move(dims));

  const std::optional<Dims> all = tracked(call, 0);
  if (!all || count != 1) return result;
  const auto first = starts->front().constant(), last = ends->front().constant();
  if (!first || !last) return result;
  const SliceRange range = clampSlice(std::ssize(*all), *first, *last, steps->front());
  Dims picked;
  for (std::int64_t index = 0; index < range.count; ++index) {
    picked.push_back((*all)[static_cast<std::size_t>(range.start + index * steps->front())]);
  }
  return tracking(result, std::move(picked));
}

Type gather(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  const auto at = dims.erase(dims.begin() + static_cast<std::ptrdiff_t>(axisOf(call)));
  dims.insert(at, call.type(1).dims().begin(), call.type(1).dims().end());
  Type result(call.type(0).dtype(), std::move(dims));

  const std::optional<Dims> all = tracked(call, 0);
  const std::optional<Ints> indices = all && tracked(call, 1) ? call.ints(1) : std::nullopt;
  if (!all || !indices) return result;
  Dims picked;
  for (const std::int64_t index : *indices) {
    if (index < -std::ssize(*all) || index >= std::ssize(*all)) return result;
    picked.push_back((*all)[wrapAxis(index, all->size())]);
  }
  return tracking(result, std::move(picked));
}

Type gatherElements(const MetaCall& call) {
  const Type &data = call.type(0), &indices = call.type(1);
  if (data.hasRank() && indices.hasRank() && data.rank() != indices.rank()) {
    fail("data {} and indices {} must have one rank", toString(data), toString(indices));
  }
  return indices.withDType(data.dtype());
}

Type pickedNd(const MetaCall& call, std::int64_t batch) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return dtypeOfFirst(call);
  const Dims& data = call.type(0).dims();
  Dims dims = dimsOf(call, 1, 1);
  const std::optional<std::int64_t> depth = dims.back().constant();
  if (!depth) return dtypeOfFirst(call);
  dims.pop_back();
  if (batch < 0 || batch > std::ssize(dims) || *depth > std::ssize(data) - batch) {
    fail("indices {} do not fit data {}", toString(call.type(1)), toString(call.type(0)));
  }
  dims.insert(dims.end(), data.begin() + batch + *depth, data.end());
  return {call.type(0).dtype(), std::move(dims)};
}

Type gatherNd(const MetaCall& call) { return pickedNd(call, call.op.getInt("batch_dims")); }

Type scattered(const MetaCall& call) {
  if (call.op.hasAttribute("reduction") && choiceOf(call.op, "reduction") == "mean" &&
      sharedDType(call) == DType::Bool)
    fail("it cannot take the mean of bools");
  return likeFirst(call);
}

// A scatter's updates have the shape that gathering at its indices would give.

Type scatterElements(const MetaCall& call) {
  if (const Type picked = gatherElements(call); picked.hasRank())
    requireDims(call, 2, picked.dims());
  if (call.type(0).hasRank()) axisOf(call);
  return scattered(call);
}

Type scatterNd(const MetaCall& call) {
  if (const Type picked = pickedNd(call, 0); picked.hasRank()) requireDims(call, 2, picked.dims());
  return scattered(call);
}

Type nonZero(const MetaCall& call) {
  if (!call.type(0).hasRank()) return {DType::Int64, Dims(2)};
  // ONNX Runtime takes a scalar for a list of one.
  return {DType::Int64, {std::max<std::int64_t>(std::ssize(call.type(0).dims()), 1), Dim()}};
}

Type tile(const MetaCall& call) {
  const std::optional<Dims> repeats = call.elements(1);
  if (!call.type(0).hasRank() || !repeats) return rankOfFirst(call);
  Dims dims = call.type(0).dims();
  if (repeats->size() != dims.size()) fail("it needs a repeat for each of {} axes", dims.size());
  std::ranges::transform(dims, *repeats, dims.begin(), std::multiplies<>());
  return {call.type(0).dtype(), std::move(dims)};
}

Type pad(const MetaCall& call) {
  choiceOf(call.op, "mode");
  requireOneElement(call, 2);
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = call.type(0).dims();
  const std::optional<Dims> pads = call.elements(1);
  const std::optional<Ints> axes = call.has(3) ? call.ints(3) : axisRange(0, std::ssize(dims));
  if (!pads || !axes) return rankOfFirst(call);
  if (pads->size() != 2 * axes->size()) fail("it needs two pads for each of {} axes", axes->size());
  axisMask(*axes, dims.size());
  for (std::size_t index = 0; index < axes->size(); ++index) {
    Dim& dim = dims[wrapAxis((*axes)[index], dims.size())];
    dim = dim + (*pads)[index] + (*pads)[index + axes->size()];
    if (dim.constant().value_or(0) < 0)
      fail("its pads remove more than axis {} has", (*axes)[index]);
  }
  return {call.type(0).dtype(), std::move(dims)};
}

}  // namespace

void addMovement(Registry& registry) {
  constexpr Trait kPicks = Trait::Picks | Trait::Exact,
                  kAlongAxis = Trait::AlongAxis | Trait::Exact;
  registry.add({.name = "Gather", .traits = kPicks, .meta = gather});
  registry.add({.name = "GatherElements", .traits = kPicks, .meta = gatherElements});
  registry.add({.name = "GatherND", .traits = kPicks, .meta = gatherNd});
  registry.add({.name = "Slice",
                .operands = {In("starts").ints(), In("ends").ints(), In("axes").axes(),
                             In("steps").ints().each(1)},
                .traits = kPicks,
                .meta = slice});

  const AttributeDef reduction =
      oneOf("reduction", {"none", "add", "mul", {"max", 18}, {"min", 18}, {"mean", 29}});
  registry.add({.name = "ScatterElements", .attributes = {reduction}, .meta = scatterElements});
  registry.add({.name = "ScatterND", .attributes = {reduction}, .meta = scatterNd});
  registry.add(
      {.name = "Scatter", .until = 10, .meta = scatterElements, .body = [](const BodyCall& call) {
         return call.builder.ops(1, operatorNamed("ScatterElements"), call.operands,
                                 call.op.getAttributes());
       }});
  registry.add({.name = "NonZero", .traits = Trait::Exact, .meta = nonZero});

  registry.add({.name = "Transpose", .traits = Trait::Exact, .meta = transposed});
  registry.add({.name = "Concat", .traits = kAlongAxis, .meta = concat});
  registry.add({.name = "Split",
                .operands = {In("split").ints()},
                .attributes = {redundant("num_outputs")},
                .traits = kAlongAxis,
                .meta = split});
  registry.add(
      {.name = "Tile", .operands = {In("repeats").ints()}, .traits = Trait::Exact, .meta = tile});
  registry.add({.name = "Pad",
                .operands = {In("pads").ints(), In("constant_value").as(Kind::Float).label("value"),
                             In("axes").axes()},
                .attributes = {oneOf("mode", {"constant", "reflect", "edge", {"wrap", 19}})},
                .traits = Trait::Exact,
                .meta = pad});
}

}  // namespace nom::repr::rows
