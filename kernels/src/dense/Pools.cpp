// Pools that give images with the channels last.
#include <algorithm>

#include "Image.h"
#include "Multiply.h"
#include "Steps.h"
#include "nomnigraph/Representations/Queries.h"
#include "plain/Padding.h"

namespace nom::kernels::dense {
namespace {

/// Each tap is read for each window. Beyond this, the plain kernels' pass for each axis is better.
constexpr Index kMostTaps = 1024;

bool pool(const Loops& loops, KernelCall& call, bool isMean) {
  const Shape shape = call.resultShape();
  const Source source(call);
  const repr::Ints& kernel = call.op.getInts("kernel_shape");
  if (source.tensor.size() == 0 || elementCount(shape) == 0) return false;
  const std::vector<repr::WindowAxis> axes = paddedAxes(call.op, source.shape, kernel);
  const bool countsPadding = isMean && call.op.getInt("count_include_pad") != 0;
  // First, as a result too large for memory has too many windows to look at.
  TensorData result = call.context.allocate(DType::Float32, shape);

  Sweeps sweeps;
  Shape paddedEnds;
  Index taps = 1;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if ((taps *= kernel[index]) > kMostTaps) return false;
    const repr::WindowAxis& axis = axes[index];
    const Index size = source.shape[index + 2], count = shape[index + 1];
    sweeps.push_back({count, -axis.before, axis.stride, kernel[index], axis.dilation});
    if (hasEmptyWindow(sweeps.back(), size)) return false;
    if (countsPadding) paddedEnds.push_back(size + axis.after);
  }
  sweepLines(isMean ? loops.mean : loops.maximum, {.y = mutableFloatsOf(result)},
             Image(source, call.context), sweeps, shape, call.context, paddedEnds);
  call.results[0].tensor = std::move(result);
  return true;
}

/// The pixels times a vector of ones. Dividing comes last, or a mean of ones would not be 1.
bool globalMean(const Loops& loops, KernelCall& call) {
  const Shape shape = call.resultShape();
  const Source source(call);
  if (source.tensor.size() == 0) return false;
  const Index channels = source.shape[1], area = source.strides[0] / channels;
  TensorData weights = call.context.allocate(DType::Float32, {area});
  std::fill_n(mutableFloatsOf(weights), area, 1.0F);
  TensorData& result = call.results[0].tensor = call.context.allocate(DType::Float32, shape);
  ThinProduct product{.a = floatsOf(source.tensor),
                      .b = floatsOf(weights),
                      .c = mutableFloatsOf(result),
                      .results = {channels, {.a = source.strides[1], .c = 1}},
                      .depth = area,
                      .depthStep = source.strides.back()};
  product.batch.add(shape[0], {.a = source.strides[0], .c = channels});
  multiply(loops, product, call.context);
  for (float& sum : result.mutableValues<float>()) sum /= static_cast<float>(area);
  return true;
}

}  // namespace

Backend::Step poolStep(repr::NodeRef op) {
  const Loops& loops = bestLoops();
  const std::string_view name = repr::nn::getDef(op).shortName();
  if (name == "GlobalAveragePool")
    return [&loops](KernelCall& call) { return globalMean(loops, call); };
  return [&loops, isMean = name == "AveragePool"](KernelCall& call) {
    return pool(loops, call, isMean);
  };
}

}  // namespace nom::kernels::dense
