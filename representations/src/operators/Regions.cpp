// Operators on the boxes of an object detector.
#include <algorithm>
#include <cmath>
#include <limits>

#include "Pixels.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::repr::rows {
namespace {

/// A box that is not finite, or absurdly large, would have no end of samples.
void checkBoxes(const MetaCall& call) {
  const TensorData* boxes = call.operands[1].data;
  for (const double each : boxes ? boxes->toDoubles() : std::vector<double>()) {
    if (!(std::abs(each * call.op.getFloat("spatial_scale")) < 0x1p24))
      fail("a box has the coordinate {}", each);
  }
}

/// Bins of any sizes, as one list of the points in them. So the work is that of the points, and no
/// loop goes over the boxes.
struct Points {
  /// Each operand has an element for each bin.
  Points(Val rowCounts, Val columnCounts)
      : bin(rowCounts), row(rowCounts), column(rowCounts), bins(extent(rowCounts, 0)) {
    Builder& builder = rowCounts.builder();
    const Val counts = rowCounts * columnCounts, zero = builder.integer(0),
              total = make("ReduceSum", counts);
    const Val ends = make("CumSum", counts, {zero});
    // A point's bin is the number of bins that end at or before it.
    const Val marks =
        make("ScatterElements", filled(zero, {total + 1}),
             {ends, filled(builder.integer(1), {bins})}, {{"reduction", std::string("add")}});
    bin = make("CumSum", partOf(marks, 0, builder.ints({0}), total), {zero});
    const Val inside = positions(bin, 0) - take(ends - counts, bin),
              width = take(columnCounts, bin);
    row = inside / width;
    column = inside - row * width;
  }

  /// For each bin, the sum or the maximum of the rows that its points have.
  Val reduced(Val rows, const char* reduction, double start) const {
    return make("ScatterND", filled(rows.number(start), {bins, extent(rows, 1)}),
                {unsqueeze(bin, {1}), rows}, {{"reduction", std::string(reduction)}});
  }

  Val bin, row, column, bins;
};

/// From a row for each bin to [boxes, channels, height, width].
Val binsAsImages(Val rows, const Results& sizes, const BodyCall& call) {
  return cast(transpose(reshape(rows, {call.builder.concat(sizes), extent(rows, 1)}), {0, 3, 1, 2}),
              knownDType(operand(call, 0)));
}

constexpr double kLowest = -std::numeric_limits<double>::infinity();

Type roiAlignType(const MetaCall& call) {
  choiceOf(call.op, "mode");
  if (!call.op.getDef().isOutdated()) choiceOf(call.op, "coordinate_transformation_mode");
  boundedInt(call.op, "sampling_ratio", 0);
  const Dims x = rankedDims(call, 0, 4);
  const Dim boxes = rankedDims(call, 1, 2)[0];
  requireDims(call, 1, {boxes, 4});
  requireDims(call, 2, {boxes});
  requireWithin(call, 2, 0, x[0] - 1);
  checkBoxes(call);
  return {sharedDType(call),
          {boxes, x[1], boundedInt(call.op, "output_height"), boundedInt(call.op, "output_width")}};
}

Results roiAlign(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = widened(operand(call, 0));
  const DType wide = knownDType(x);
  const bool isHalfPixel = !call.op.getDef().isOutdated() &&
                           call.op.getString("coordinate_transformation_mode") == "half_pixel";
  const Val boxes =
      widened(operand(call, 1)) * call.op.getFloat("spatial_scale") - (isHalfPixel ? 0.5 : 0.0);
  const Results sizes{extent(boxes, 0), builder.ints({call.op.getInt("output_height")}),
                      builder.ints({call.op.getInt("output_width")})};
  const std::vector<Val> ofBin = coordinatesIn(builder, sizes);
  // For each axis and bin: where it starts, how long it is, and how many samples it has.
  std::vector<Val> starts, lengths, counts;
  for (const std::int64_t axis : {0, 1}) {
    const Val first = take(boxes, 1 - axis, 1), span = take(boxes, 3 - axis, 1) - first;
    const Val length = take((isHalfPixel ? span : make("Max", span, {x.number(1)})) /
                                cast({builder, sizes[1 + counts.size()]}, wide),
                            ofBin[0]);
    starts.push_back(take(first, ofBin[0]) + cast(ofBin[1 + counts.size()], wide) * length);
    lengths.push_back(length);
    const std::int64_t ratio = call.op.getInt("sampling_ratio");
    counts.push_back(ratio > 0 ? filled(builder.integer(ratio), {extent(length, 0)})
                               : wholePosition(make("Relu", make("Ceil", length))));
  }
  const Points points(counts[0], counts[1]);
  std::vector<Taps> axes;
  for (const Val index : {points.row, points.column}) {
    const std::size_t axis = axes.size();
    const Val size = cast(extent(x, axis + 2), wide);
    const Val at = take(starts[axis], points.bin) + (cast(index, wide) + 0.5) *
                                                        take(lengths[axis], points.bin) /
                                                        cast(take(counts[axis], points.bin), wide);
    // Up to one pixel outside, a sample is that of the edge. Beyond that it is 0.
    const Val isOutside =
        make("Or", make("Less", at, {x.number(-1)}), {make("Greater", at, {size})});
    axes.push_back(linearTaps(choose(isOutside, x.number(-2), bounded(at, x.number(0), size - 1))));
  }
  const Val image = take(take(cast(operand(call, 2), DType::Int64), ofBin[0]), points.bin);
  const Val count = unsqueeze(cast(counts[0] * counts[1], wide), {1});
  if (call.op.getString("mode") == "avg")
    return {binsAsImages(points.reduced(Pixels(x).interpolated(image, axes), "add", 0) /
                             make("Max", count, {x.number(1)}),
                         sizes, call)};
  // ONNX takes the largest of the weighted neighbours, and not of their sum.
  const std::vector<Val> terms = Pixels(x).weighted(image, axes);
  const Val most =
      points.reduced(builder.op("Max", Results(terms.begin(), terms.end())), "max", kLowest);
  return {
      binsAsImages(choose(make("Equal", count, {x.number(0)}), x.number(0), most), sizes, call)};
}

Type roiPoolType(const MetaCall& call) {
  const Dims x = rankedDims(call, 0, 4);
  const Dim boxes = rankedDims(call, 1, 2)[0];
  requireDims(call, 1, {boxes, 5});
  checkBoxes(call);
  const TensorData* data = call.operands[1].data;
  for (std::int64_t at = 0; data && at < data->size(); at += 5) {
    const double image = data->doubleAt(at);
    if (image < 0 || image >= static_cast<double>(x[0].constant().value_or(INT64_MAX)))
      fail("a box is in image {}, which it lacks", image);
  }
  const Ints bins = windowList(call.op, "pooled_shape", 2, 1);
  return {sharedDType(call), {boxes, x[1], bins[0], bins[1]}};
}

Results roiPool(const BodyCall& call) {
  Builder& builder = call.builder;
  const Val x = widened(operand(call, 0)), boxes = widened(operand(call, 1)),
            scaled = boxes * call.op.getFloat("spatial_scale");
  // Halves round away from zero.
  const Val corners = make("Floor", make("Abs", scaled) + 0.5) * make("Sign", scaled);
  const Ints& bins = call.op.getInts("pooled_shape");
  const Results sizes{extent(boxes, 0), builder.ints({bins[0]}), builder.ints({bins[1]})};
  const std::vector<Val> ofBin = coordinatesIn(builder, sizes);
  std::vector<Val> starts, counts;
  for (const std::int64_t axis : {0, 1}) {
    const std::size_t next = starts.size();
    const Val first = take(corners, 2 - axis, 1),
              span = make("Max", take(corners, 4 - axis, 1) - first + 1, {x.number(1)});
    const Val length = take(span / static_cast<double>(bins[next]), ofBin[0]),
              index = cast(ofBin[1 + next], knownDType(x));
    const auto edge = [&](Val offset) {
      return bounded(wholePosition(offset + take(first, ofBin[0])), builder.integer(0),
                     extent(x, next + 2));
    };
    starts.push_back(edge(make("Floor", index * length)));
    counts.push_back(edge(make("Ceil", (index + 1) * length)) - starts.back());
  }
  const Points points(counts[0], counts[1]);
  const Val image = take(take(wholePosition(take(boxes, 0, 1)), ofBin[0]), points.bin);
  const Val pixels = Pixels(x).at(image, {take(starts[0], points.bin) + points.row,
                                          take(starts[1], points.bin) + points.column});
  const Val isEmpty = unsqueeze(make("Equal", counts[0] * counts[1], {builder.integer(0)}), {1});
  return {binsAsImages(choose(isEmpty, x.number(0), points.reduced(pixels, "max", kLowest)), sizes,
                       call)};
}

Type suppressionType(const MetaCall& call) {
  const Dims scores = rankedDims(call, 1, 3);
  requireDims(call, 0, {scores[0], scores[2], 4});
  for (const std::size_t index : {2U, 3U, 4U}) requireOneElement(call, index);
  return {DType::Int64, {Dim(), 3}};
}

}  // namespace

void addRegions(Registry& registry) {
  const AttributeDef mode = oneOf("mode", {"avg", "max"});
  OpDef align{.name = "RoiAlign",
              .until = 15,
              .attributes = {mode},
              .traits = Trait::ChecksValues,
              .meta = roiAlignType,
              .body = roiAlign,
              .usualRanks = {4}};
  registry.add(align);
  align.since = 16;
  align.until = kNewestOpset;
  align.attributes.push_back(
      oneOf("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}));
  registry.add(std::move(align));
  registry.add({.name = "MaxRoiPool",
                .traits = Trait::ChecksValues,
                .meta = roiPoolType,
                .body = roiPool,
                .usualRanks = {4}});
  registry.add({.name = "NonMaxSuppression",
                .operands = {In("max_output_boxes_per_class").as(Kind::Int),
                             In("iou_threshold").as(Kind::Float).untrained(),
                             In("score_threshold").as(Kind::Float).untrained()},
                .meta = suppressionType});
}

}  // namespace nom::repr::rows
