// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "Bodies.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr {

std::size_t transformedAxis(std::int64_t axis, std::size_t rank) {
  const std::size_t wrapped = wrapAxis(axis, rank);
  if (wrapped + 1 == rank)
    fail("its axis cannot be the last, which holds the real and the imaginary part");
  return wrapped;
}

namespace rows {
namespace {

/// a - b cos(t) + c cos(2t), as t goes once around.
Results cosineWindow(const BodyCall& call, double a, double b, double c = 0) {
  const Val size = reshape(cast(operand(call, 0), DType::Int64), {call.builder.ints({1})});
  const Val period = cast(call.op.getInt("periodic") != 0 ? size : size - 1, DType::Float64);
  const Val angle =
      cast(call.builder.positions(size), DType::Float64) * (2 * std::numbers::pi) / period;
  const Val window = a - make("Cos", angle) * b + make("Cos", angle * 2) * c;
  return {cast(window, dtypeAttribute(call.op, "output_datatype"))};
}

Type melType(const MetaCall& call) {
  sizeIn(call, 2, 1);
  for (const std::size_t edge : {3U, 4U}) {
    requireOneElement(call, edge);
    const TensorData* data = call.operands[edge].data;
    if (data && !(data->doubleAt(0) >= 0 && data->doubleAt(0) < 1e15))
      fail("an edge cannot be at {} Hz", data->doubleAt(0));
  }
  return {dtypeAttribute(call.op, "output_datatype"),
          {floorDiv(sizeIn(call, 1), 2) + 1, sizeIn(call, 0)}};
}

/// Triangles whose corners are evenly spaced in mel, and then rounded down to whole bins.
Results melWeights(const BodyCall& call) {
  Builder& builder = call.builder;
  const auto size = [&](std::size_t index) {
    return reshape(cast(operand(call, index), DType::Int64), {builder.ints({1})});
  };
  const auto number = [&](std::size_t index) {
    return single(cast(operand(call, index), DType::Float64));
  };
  const auto counted = [&](Val end) { return cast(builder.positions(end), DType::Float64); };
  // A constant factor of the mel scale cancels.
  const Val low = make("Log", number(3) / 700 + 1), high = make("Log", number(4) / 700 + 1);
  const Val hertz =
      (make("Exp", counted(size(0) + 2) * ((high - low) / (number(0) + 2)) + low) - 1) * 700;
  const Val corners = make("Floor", hertz * (number(1) + 1) / number(2)),
            bin = unsqueeze(counted(size(1) / 2 + 1), {1});
  const auto from = [&](std::int64_t first) {
    return partOf(corners, 0, builder.ints({first}), size(0) + builder.integer(first));
  };
  const Val left = from(0), peak = from(1), right = from(2);
  const Val side = choose(make("Less", bin, {peak}), (bin - left) / (peak - left),
                          (right - bin) / (right - peak));
  return {
      cast(choose(make("Equal", bin, {peak}), bin.number(1), make("Max", side, {bin.number(0)})),
           dtypeAttribute(call.op, "output_datatype"))};
}

void checkParts(const MetaCall& call, const Dim& parts) {
  if (conflict(parts, 1) && conflict(parts, 2))
    fail("the last axis of {} must have size 1 or 2, for real or complex numbers",
         toString(call.type(0)));
}

Type dftType(const MetaCall& call) {
  if (!call.type(0).hasRank()) return dtypeOfFirst(call);
  Dims dims = dimsOf(call, 0, 2);
  checkParts(call, dims.back());
  const bool isOneSided = call.op.getInt("onesided") != 0,
             isInverse = call.op.getInt("inverse") != 0;
  if (isOneSided && conflict(dims.back(), isInverse ? 2 : 1))
    fail("a one-sided transform goes from real numbers to complex ones, or back, but it got {}",
         toString(call.type(0)));
  requireOneElement(call, 2);
  const std::optional<Ints> axis =
      call.has(2) ? call.ints(2) : Ints{call.op.hasAttribute("axis") ? call.op.getInt("axis") : -2};
  if (axis) {
    Dim& along = dims[transformedAxis(axis->front(), dims.size())];
    const Dim length = call.has(1)               ? sizeIn(call, 1, 1)
                       : isOneSided && isInverse ? (along - 1) * 2
                                                 : along;
    if (length.constant().value_or(1) < 1)
      fail("{} is too short to transform", toString(call.type(0)));
    along = isOneSided && !isInverse ? floorDiv(length, 2) + 1 : length;
  } else {
    dims = Dims(dims.size());
  }
  dims.back() = isOneSided && isInverse ? 1 : 2;
  return {call.type(0).dtype(), std::move(dims)};
}

/// A DFT in the spelling of the module's opset.
Val transformOf(Val x, Val length, std::int64_t axis, Attributes attributes) {
  Builder& builder = x.builder();
  if (builder.module().opset >= operatorNamed("DFT").since)
    return make("DFT", x, {length, builder.integer(axis)}, std::move(attributes));
  attributes.push_back({"axis", axis});
  return builder.op("DFT", {x, length}, std::move(attributes));
}

Results oldDft(const BodyCall& call) {
  return {make("DFT", operand(call, 0),
               {optionalOperand(call, 1), call.builder.integer(call.op.getInt("axis"))},
               attributesNamed(call.op, {"inverse", "onesided"}))};
}

Type stftType(const MetaCall& call) {
  // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime takes that.
  const bool isFlat = call.type(0).hasRank() && call.type(0).rank() == 2;
  const Dims x = rankedDims(call, 0, isFlat ? 2 : 3);
  const bool isOneSided = call.op.getInt("onesided") != 0;
  if (!isFlat) checkParts(call, x[2]);
  if (!isFlat && isOneSided && x[2] == 2) fail("a one-sided transform takes real numbers");
  const Dim length = call.has(3)   ? sizeIn(call, 3, 1)
                     : call.has(2) ? rankedDims(call, 2, 1)[0]
                                   : x[1],
            room = x[1] - length;
  requireDims(call, 2, {length});
  if (length == 0 || room.constant().value_or(0) < 0)
    fail("a frame of {} does not fit {}", toString(length), toString(call.type(0)));
  const Dim step = sizeIn(call, 1, 1);
  return {call.type(0).dtype(),
          {x[0], step.isConstant() ? floorDiv(room + step, step) : Dim(),
           isOneSided ? floorDiv(length, 2) + 1 : length, 2}};
}

Results stft(const BodyCall& call) {
  Builder& builder = call.builder;
  Val x = widened(operand(call, 0));
  if (knownRank(x) == 2) x = unsqueeze(x, {2});
  const auto size = [&](std::size_t index) {
    return reshape(cast(operand(call, index), DType::Int64), {builder.ints({1})});
  };
  const Val step = size(1), length = has(call, 3)   ? size(3)
                                     : has(call, 2) ? extent(operand(call, 2), 0)
                                                    : extent(x, 1);
  const Val starts = builder.positions((extent(x, 1) - length + step) / step) * step;
  Val frames = take(x, unsqueeze(starts, {1}) + builder.positions(length), 1);
  if (has(call, 2)) frames = frames * unsqueeze(widened(operand(call, 2)), {1});
  return {cast(transformOf(frames, builder.absent(), 2, {{"onesided", call.op.getInt("onesided")}}),
               knownDType(operand(call, 0)))};
}

}  // namespace

void addSignals(Registry& registry) {
  const AttributeDef dtype{"output_datatype", Kind::DType};
  const auto addWindow = [&](OpDef def) {
    def.operands = {In("size").as(Kind::Int)};
    def.attributes = {dtype};
    def.traits = Trait::ChecksValues;
    def.meta = [](const MetaCall& call) {
      return Type(dtypeAttribute(call.op, "output_datatype"), {sizeIn(call, 0)});
    };
    registry.add(std::move(def));
  };
  addWindow({.name = "HannWindow",
             .body = [](const BodyCall& call) { return cosineWindow(call, 0.5, 0.5); }});
  addWindow({.name = "BlackmanWindow",
             .body = [](const BodyCall& call) { return cosineWindow(call, 0.42, 0.5, 0.08); }});
  addWindow({.name = "HammingWindow", .until = 28, .body = [](const BodyCall& call) {
               return cosineWindow(call, 25.0 / 46, 21.0 / 46);
             }});
  addWindow({.name = "HammingWindow", .since = 29, .body = [](const BodyCall& call) {
               return cosineWindow(call, call.op.getFloat("alpha"), call.op.getFloat("beta"));
             }});
  registry.add({.name = "MelWeightMatrix",
                .attributes = {dtype},
                .traits = Trait::ChecksValues,
                .meta = melType,
                .body = melWeights});
  const In length = In("dft_length").as(Kind::Int);
  registry.add({.name = "DFT",
                .since = 20,
                .operands = {length, In("axis").as(Kind::Axis)},
                .meta = dftType});
  registry.add({.name = "DFT", .until = 19, .operands = {length}, .meta = dftType, .body = oldDft});
  registry.add({.name = "STFT",
                .operands = {In("window").untrained()},
                .traits = Trait::ChecksValues,
                .meta = stftType,
                .body = stft});
}

}  // namespace rows
}  // namespace nom::repr
