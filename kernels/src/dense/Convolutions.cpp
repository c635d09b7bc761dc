// Convolutions that give images with the channels last. A window is then a few stretches of the
// image, which a product reads in place as a row of A. Nothing is unfolded.
//
// A transposed convolution is one ordinary convolution for each phase of its stride: the results
// that are equal modulo the stride all use the same taps.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "Multiply.h"
#include "Steps.h"
#include "Strides.h"
#include "Winograd.h"
#include "nomnigraph/Representations/Queries.h"
#include "plain/Padding.h"

namespace nom::kernels::dense {
namespace {

using repr::NeuralNetOperator;
using repr::WindowAxis;

/// Evenly spaced taps of one axis of the weights.
struct Taps {
  Index first = 0, count = 0, step = 1;
  /// Of a transposed convolution: they reach the positions that leave this remainder.
  Index remainder = 0;
};

struct Phase {
  std::vector<Taps> axes;
  /// Packed for a product; for a depthwise convolution, by tap, channel, map and group.
  TensorData weights;
};

bool isTransposed(const NeuralNetOperator& op) { return op.getDef().shortName() != "Conv"; }

/// The weights' sizes and steps, for one group.
struct Layout {
  Layout(const NeuralNetOperator& op, const Shape& shape)
      : groups(op.getInt("group")), strides(contiguousStrides(shape)) {
    const Grid::Axis first{shape[0] / groups, {.a = strides[0]}},
        second{shape[1], {.a = strides[1]}};
    groupStep = first.size * strides[0];
    maps = isTransposed(op) ? second : first;
    channels = isTransposed(op) ? first : second;
  }
  /// Whether vectors run along the groups, which fill them better than the maps of one would.
  bool isDepthwise() const {
    constexpr Index kMostMaps = 7, kMostChannels = 16;
    return (maps.size == 1 && channels.size == 1) ||
           (maps.size < groups && maps.size <= kMostMaps && channels.size <= kMostChannels);
  }

  Index groups, groupStep = 0;
  Shape strides;
  Grid::Axis maps, channels;
};

Taps tapsReaching(Index remainder, const WindowAxis& axis, Index size) {
  const Index step = axis.stride / std::gcd(axis.stride, axis.dilation);
  for (Index first = 0; first < std::min(step, size); ++first) {
    if (first * axis.dilation % axis.stride == remainder)
      return {first, ceilDiv(size - first, step), step, remainder};
  }
  return {.remainder = remainder};
}

TensorData packPhase(const Loops& loops, const Layout& layout, const TensorData& weights,
                     const std::vector<Taps>& axes, const Context& context) {
  Matrices matrices{
      .data = floatsOf(weights), .columns = layout.maps.size, .columnStep = layout.maps.step.a};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    matrices.data += axes[axis].first * layout.strides[axis + 2];
    matrices.depth.add(axes[axis].count, {.a = axes[axis].step * layout.strides[axis + 2]});
  }
  matrices.depth.add(layout.channels.size, layout.channels.step);
  if (!layout.isDepthwise()) {
    matrices.batch.add(layout.groups, {.a = layout.groupStep});
    return pack(loops, matrices, context);
  }
  matrices.depth.add(layout.maps.size, layout.maps.step);
  TensorData byTap = context.allocate(DType::Float32, {matrices.depth.count(), layout.groups});
  float* to = mutableFloatsOf(byTap);
  for (Index tap = 0; tap < byTap.shape()[0]; ++tap) {
    const float* from = matrices.data + matrices.depth.at(tap).a;
    for (Index group = 0; group < layout.groups; ++group) *to++ = from[group * layout.groupStep];
  }
  return byTap;
}

/// None if the plain kernel is to do it.
std::vector<Phase> phasesOf(const Loops& loops, const NeuralNetOperator& op,
                            const TensorData& weights, const Context& context) {
  constexpr Index kMostPhases = 4096;
  const Layout layout(op, weights.shape());
  // An infinite weight makes a NaN of padding. A transposed convolution has none, and a depthwise
  // one is computed without.
  const auto isFinite = [](float weight) { return std::isfinite(weight); };
  if (weights.size() == 0 || (isTransposed(op) != layout.isDepthwise() &&
                              !std::ranges::all_of(weights.values<float>(), isFinite))) {
    return {};
  }
  std::vector<Phase> phases(1);
  for (std::size_t index = 2; const WindowAxis& axis : repr::windowAxes(op, weights.rank() - 2)) {
    const Index size = weights.shape()[index++], count = isTransposed(op) ? axis.stride : 1;
    if (count * std::ssize(phases) > kMostPhases) return {};
    std::vector<Phase> finer;
    for (const Phase& phase : phases) {
      for (Index remainder = 0; remainder < count; ++remainder) {
        finer.push_back(phase);
        finer.back().axes.push_back(isTransposed(op) ? tapsReaching(remainder, axis, size)
                                                     : Taps{.count = size});
      }
    }
    phases = std::move(finer);
  }
  for (Phase& phase : phases)
    phase.weights = packPhase(loops, layout, weights, phase.axes, context);
  return phases;
}

Sweep transposedSweep(const Taps& taps, const WindowAxis& axis, Index resultSize) {
  // Position p of the uncropped result is input * stride + tap * dilation.
  const Index firstResult =
      ((taps.remainder - axis.before) % axis.stride + axis.stride) % axis.stride;
  return {.windows = ceilDiv(resultSize - firstResult, axis.stride),
          .start = (firstResult + axis.before - taps.first * axis.dilation) / axis.stride,
          .taps = taps.count,
          .tapStep = -taps.step * axis.dilation / axis.stride,
          .firstResult = firstResult,
          .resultStep = axis.stride};
}

/// One call of a dense form.
class Convolution {
 public:
  Convolution(const Loops& loops, KernelCall& call, const Shape& shape, const Finish& finish)
      : loops_(loops), call_(call), source_(call), shape_(shape), finish_(finish) {
    const Shape& weights = call.input(1).shape();
    kernel_.assign(weights.begin() + 2, weights.end());
    axes_ = isTransposed(call.op)
                ? transposedAxes(call.op, {source_.shape.begin() + 2, source_.shape.end()}, kernel_,
                                 {shape.begin() + 1, shape.end() - 1})
                : paddedAxes(call.op, source_.shape, kernel_);
  }

  bool byWinograd(const TensorData& packed, TensorData& result) const {
    return convolveByWinograd(loops_, source_, sweepsOf({}), packed, finish_, result,
                              call_.context);
  }

  bool directly(const std::vector<Phase>& phases, TensorData& result) const {
    if (phases.empty()) return false;
    std::vector<Sweeps> all;
    all.reserve(phases.size());
    for (const Phase& phase : phases) all.push_back(sweepsOf(phase));
    const Layout layout(call_.op, call_.input(1).shape());
    const std::optional<Image> image =
        layout.isDepthwise()
            ? Image(source_, call_.context, layout.channels.size)
            : Image::padded(source_, all, result.size(), call_.context, layout.groups);
    if (!image) return false;
    for (std::size_t index = 0; index < phases.size(); ++index) {
      if (std::ranges::count(all[index], 0, &Sweep::windows) > 0) continue;
      const TensorData& weights = phases[index].weights;
      if (layout.isDepthwise()) {
        sweepLines(loops_.depthwise,
                   {.y = mutableFloatsOf(result),
                    .weights = floatsOf(weights),
                    .maps = layout.maps.size,
                    .finish = finish_},
                   *image, all[index], shape_, call_.context);
      } else {
        multiplyWindows(*image, all[index], layout, weights, mutableFloatsOf(result));
      }
    }
    return true;
  }

 private:
  Sweeps sweepsOf(const Phase& phase) const {
    Sweeps sweeps;
    for (std::size_t index = 0; index < axes_.size(); ++index) {
      const WindowAxis& axis = axes_[index];
      const Index size = shape_[index + 1];
      sweeps.push_back(isTransposed(call_.op)
                           ? transposedSweep(phase.axes[index], axis, size)
                           : Sweep{size, -axis.before, axis.stride, kernel_[index], axis.dilation});
    }
    return sweeps;
  }

  void multiplyWindows(const Image& image, const Sweeps& sweeps, const Layout& layout,
                       const TensorData& weights, float* y) const {
    const Index first = Image::firstResult(sweeps, shape_), channels = layout.channels.size;
    Product product{.a = image.origin(),
                    .b = &weights,
                    .c = y + first,
                    .rows = image.windows(sweeps, shape_),
                    .columns = layout.maps.size,
                    .finish = finish_.from(0, first),
                    .isGrouped = true};
    product.batch.add(layout.groups, {image.groupStep(), 1, layout.maps.size});
    std::vector<Stretch>& row = product.row;
    for (const Index tap : image.taps(sweeps)) {
      if (row.empty() || row.back().offset + row.back().length != tap) row.push_back({tap, 0});
      row.back().length += channels;
    }
    multiply(loops_, product, call_.context);
  }

  const Loops& loops_;
  KernelCall& call_;
  Source source_;
  const Shape& shape_;
  const Finish& finish_;
  Shape kernel_;
  std::vector<WindowAxis> axes_;
};

/// Transforming pays with enough channels, and its larger weights with enough patches.
bool suitsWinograd(repr::NodeRef node, const NeuralNetOperator& op, const Shape& weights) {
  constexpr Index kLeastChannels = 32, kLeastPatches = 16;
  if (isTransposed(op) || op.getInt("group") != 1 || weights.size() != 4 || weights[2] != 3 ||
      weights[3] != 3 || std::min(weights[0], weights[1]) < kLeastChannels) {
    return false;
  }
  for (const WindowAxis& axis : repr::windowAxes(op, 2)) {
    if (axis.stride != 1 || axis.dilation != 1) return false;
  }
  const Dims& dims = repr::nn::getType(repr::nn::getOutput(node)).dims();
  const auto patches = [&](std::size_t axis) {
    return std::min(ceilDiv(dims[axis].constant().value_or(INT32_MAX), 2), kLeastPatches);
  };
  return dims[1] != 1 && dims[2] != 1 &&
         std::min(dims[0].constant().value_or(1), kLeastPatches) * patches(1) * patches(2) >=
             kLeastPatches;
}

}  // namespace

Backend::Step convolutionStep(repr::NodeRef node) {
  const Loops& loops = bestLoops();
  const NeuralNetOperator& op = *repr::nn::get<NeuralNetOperator>(node);
  TensorData forWinograd;
  std::vector<Phase> ahead;
  if (const TensorData* weights = repr::nn::getConstant(repr::nn::getInput(node, 1))) {
    if (suitsWinograd(node, op, weights->shape())) {
      forWinograd = packForWinograd(loops, weights->aligned());
    } else {
      ahead = phasesOf(loops, op, weights->aligned(), {});
    }
  }

  return [&loops, forWinograd, ahead = std::move(ahead)](KernelCall& call) {
    const Shape shape = call.resultShape();
    const std::optional<Finish> finish = finishOf(call, shape);
    if (!finish || call.input(0).size() == 0 || elementCount(shape) == 0) return false;
    const Convolution convolution(loops, call, shape, *finish);
    TensorData result = call.context.allocate(DType::Float32, shape);
    const bool isDone =
        (forWinograd && convolution.byWinograd(forWinograd, result)) ||
        (ahead.empty()
             ? convolution.directly(phasesOf(loops, call.op, call.input(1).aligned(), call.context),
                                    result)
             : convolution.directly(ahead, result));
    if (isDone) call.results[0].tensor = std::move(result);
    return isDone;
  };
}

}  // namespace nom::kernels::dense
