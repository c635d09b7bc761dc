// Operators that slide a window over an image: convolution and pooling.
#include <algorithm>
#include <functional>

#include "Bodies.h"
#include "nomnigraph/Internal/Windows.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::repr {

Ints windowList(const NeuralNetOperator& op, const char* name, std::size_t count,
                std::int64_t least) {
  Ints list = op.hasAttribute(name) ? op.getInts(name) : Ints(count, least);
  const auto fits = [&](std::int64_t each) { return each >= least && each <= INT32_MAX; };
  if (list.size() != count || !std::ranges::all_of(list, fits)) {
    fail("'{}' needs {} numbers from {} to 2^31, but is {}", name, count, least,
         nom::toString(list));
  }
  return list;
}

std::vector<WindowAxis> windowAxes(const NeuralNetOperator& op, std::size_t count) {
  const std::string padding = op.hasAttribute("auto_pad") ? op.getString("auto_pad") : "";
  if (!padding.empty()) rows::choiceOf(op, "auto_pad");
  const Ints strides = windowList(op, "strides", count, 1);
  const Ints dilations = windowList(op, "dilations", count, 1);
  const Ints pads = padding.empty() || padding == "NOTSET" ? windowList(op, "pads", 2 * count, 0)
                                                           : Ints(2 * count);
  std::vector<WindowAxis> axes(count);
  for (std::size_t axis = 0; axis < count; ++axis) {
    axes[axis] = {strides[axis], dilations[axis], pads[axis], pads[axis + count]};
  }
  return axes;
}

namespace rows {
namespace {

bool keepsSize(const MetaCall& call) { return call.op.getString("auto_pad").starts_with("SAME"); }

/// The input's dimensions, with those of the image replaced by the number of window positions.
Dims windowCounts(const MetaCall& call, const Dims& kernel, bool roundUp) {
  Dims dims = dimsOf(call, 0, 3);
  const std::vector<WindowAxis> axes = windowAxes(call.op, kernel.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    Dim& dim = dims[axis + 2];
    const auto [stride, dilation, before, after] = axes[axis];
    const Dim span = (kernel[axis] - 1) * dilation + 1;
    if (keepsSize(call)) {
      dim = floorDiv(dim + (stride - 1), stride);
      continue;
    }
    const Dim room = dim + before + after - span + (roundUp ? stride - 1 : 0);
    if (room.constant().value_or(0) < 0) {
      fail("a window that spans {} does not fit axis {} of {}", toString(span), axis + 2,
           toString(call.type(0)));
    }
    const Dim count = floorDiv(room + stride, stride);
    // A last window that would start in the padding is dropped; that takes a short window.
    const bool mayDrop = roundUp && (span - after - stride).constant().value_or(-1) < 0;
    dim = mayDrop ? min(count, floorDiv(dim + before + (stride - 1), stride)) : count;
  }
  return dims;
}

/// The size of the window of a convolution's weights.
Dims kernelOf(const MetaCall& call) {
  const Dims& weights = dimsOf(call, 1, 3);
  requireDims(call, 0, Dims(weights.size()));
  Dims kernel(weights.begin() + 2, weights.end());
  if (call.op.hasAttribute("kernel_shape")) {
    const Ints given = windowList(call.op, "kernel_shape", kernel.size(), 1);
    kernel.assign(given.begin(), given.end());
    Dims wanted(2);
    wanted.insert(wanted.end(), kernel.begin(), kernel.end());
    requireDims(call, 1, wanted);
  }
  if (std::ranges::count(kernel, Dim(0)) > 0)
    fail("its weights {} have an empty window", toString(call.type(1)));
  evenShare(weights[0], call.op.getInt("group"), "groups");
  return kernel;
}

void checkChannels(const MetaCall& call, const Dim& in, const Dim& out) {
  if (conflict(call.type(0).dims()[1], in)) {
    fail("its weights {} take {} channels, but its input is {}", toString(call.type(1)),
         toString(in), toString(call.type(0)));
  }
  requireDims(call, 2, {out});
}

/// For an image or weights of unknown rank: the other, or the window, still tells the result's.
Type imageOfItsRank(const MetaCall& call) {
  const DType dtype = call.type(0).dtype();
  if (call.type(0).hasRank()) return rankOfFirst(call);
  if (call.has(1) && call.type(1).hasRank()) return {dtype, Dims(call.type(1).rank())};
  const auto* window = std::get_if<Ints>(&call.op.getAttribute("kernel_shape"));
  return window ? Type(dtype, Dims(window->size() + 2)) : Type(dtype);
}

Type conv(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return imageOfItsRank(call);
  Dims dims = windowCounts(call, kernelOf(call), false);
  const Dims& weights = call.type(1).dims();
  dims[1] = weights[0];
  checkChannels(call, weights[1] * call.op.getInt("group"), dims[1]);
  return {sharedDType(call), std::move(dims)};
}

Type convTranspose(const MetaCall& call) {
  if (!call.type(0).hasRank() || !call.type(1).hasRank()) return imageOfItsRank(call);
  const Dims kernel = kernelOf(call);
  const Dims& weights = call.type(1).dims();
  Dims dims = call.type(0).dims();
  dims[1] = weights[1] * call.op.getInt("group");
  checkChannels(call, weights[0], dims[1]);

  const std::vector<WindowAxis> axes = windowAxes(call.op, kernel.size());
  const Ints extra = windowList(call.op, "output_padding", axes.size(), 0);
  if (call.op.hasAttribute("output_shape")) {
    // It may name the batch and the channels too.
    const bool isWhole = call.op.getInts("output_shape").size() == dims.size();
    const Ints sizes = windowList(call.op, "output_shape", isWhole ? dims.size() : axes.size(), 1);
    std::copy(sizes.end() - std::ssize(axes), sizes.end(), dims.begin() + 2);
    return {sharedDType(call), std::move(dims)};
  }
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const auto [stride, dilation, before, after] = axes[axis];
    const Dim span = (kernel[axis] - 1) * dilation + 1 + extra[axis];
    Dim& dim = dims[axis + 2];
    dim = (dim - 1) * stride + (keepsSize(call) ? min(span, stride) : span - before - after);
    if (dim.constant().value_or(0) < 0) fail("its pads remove more than axis {} has", axis + 2);
  }
  return {sharedDType(call), std::move(dims)};
}

Type pool(const MetaCall& call) {
  const DType dtype = call.result == 0 ? call.type(0).dtype() : DType::Int64;
  if (!call.type(0).hasRank()) return imageOfItsRank(call).withDType(dtype);
  const Ints kernel = windowList(call.op, "kernel_shape", dimsOf(call, 0, 3).size() - 2, 1);
  return {dtype,
          windowCounts(call, {kernel.begin(), kernel.end()}, call.op.getInt("ceil_mode") != 0)};
}

Type globalPoolType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = dimsOf(call, 0, 2);
  std::fill(dims.begin() + 2, dims.end(), 1);
  return {call.type(0).dtype(), std::move(dims)};
}

Val overImage(const char* reduction, Val x) {
  const Ints axes = axisRange(2, rankOf(x));
  return make(reduction, x, {x.builder().ints(axes)},
              {{"noop_with_empty_axes", axes.empty() ? 1 : 0}});
}

OpDef globalPool(const char* name, const char* reduction) {
  return {.name = name, .meta = globalPoolType, .body = [reduction](const BodyCall& call) {
            return Results{overImage(reduction, operand(call, 0))};
          }};
}

/// The p-norm of what `sum` adds up. Its slope at 0 is 0.
Results pNorm(const BodyCall& call, FunctionRef<Val(Val)> sum) {
  const auto p = static_cast<double>(boundedInt(call.op, "p"));
  const Val x = widened(operand(call, 0)), zero = x.number(0);
  const Val total = sum(make("Pow", make("Abs", x), {x.number(p)}));
  const Val isZero = make("LessOrEqual", total, {zero});
  const Val root = make("Pow", choose(isZero, x.number(1), total), {x.number(1 / p)});
  return {cast(choose(isZero, zero, root), knownDType(operand(call, 0)))};
}

/// The sum of each window: a convolution of each channel alone, with ones.
Val windowSums(Val x, const NeuralNetOperator& op) {
  Builder& builder = x.builder();
  const Ints& kernel = op.getInts("kernel_shape");
  const std::size_t rank = kernel.size() + 2;
  const std::vector<WindowAxis> axes = windowAxes(op, kernel.size());
  Attributes attributes = attributesNamed(op, {"strides", "dilations"});
  const bool isSame = op.getString("auto_pad").starts_with("SAME"),
             roundsUp = !isSame && op.getInt("ceil_mode") != 0;
  Ints pads;
  for (const WindowAxis& axis : axes) pads.push_back(axis.before);
  for (const WindowAxis& axis : axes) pads.push_back(axis.after + (roundsUp ? axis.stride - 1 : 0));
  attributes.push_back(isSame ? Attribute{"auto_pad", op.getString("auto_pad")}
                              : Attribute{"pads", pads});
  const Val images = reshape(
      x, {extent(x, 0) * extent(x, 1), builder.ints({1}), builder.concat(extents(x, 2, rank))});
  Val sums = make("Conv", images,
                  {filled(x.number(1), {builder.ints({1, 1}), builder.ints(kernel)})}, attributes);
  for (std::size_t axis = 2; roundsUp && axis < rank; ++axis) {
    // No window starts in the padding at the end.
    const WindowAxis& step = axes[axis - 2];
    const Val count = (extent(x, axis) + builder.ints({step.before + step.stride - 1})) /
                      builder.ints({step.stride});
    sums = partOf(sums, static_cast<std::int64_t>(axis), builder.ints({0}), count);
  }
  return reshape(sums, {extent(x, 0), extent(x, 1), builder.concat(extents(sums, 2, rank))});
}

}  // namespace

void addWindows(Registry& registry) {
  const AttributeDef padding = autoPad();
  const std::vector ofWeights{padding, redundant("kernel_shape")};
  const auto add = [&](OpDef def) {
    def.usualRanks = {3, 3, 4};
    registry.add(std::move(def));
  };
  constexpr Trait kWindow = Trait::HasWindow;
  add({.name = "Conv", .attributes = ofWeights, .traits = kWindow, .meta = conv});
  add({.name = "ConvTranspose", .attributes = ofWeights, .traits = kWindow, .meta = convTranspose});
  for (const char* name : {"AveragePool", "MaxPool"})
    add({.name = name, .attributes = {padding}, .traits = kWindow, .meta = pool});
  add(globalPool("GlobalAveragePool", "ReduceMean"));
  add(globalPool("GlobalMaxPool", "ReduceMax"));
  add({.name = "LpPool", .attributes = {padding}, .meta = pool, .body = [](const BodyCall& call) {
         return pNorm(call, [&](Val x) { return windowSums(x, call.op); });
       }});
  add({.name = "GlobalLpPool", .meta = globalPoolType, .body = [](const BodyCall& call) {
         return pNorm(call, [](Val x) { return overImage("ReduceSum", x); });
       }});
}

}  // namespace rows
}  // namespace nom::repr
