// Resampling, one axis at a time. Coordinates are floats, so that ties fall as in ONNX Runtime.
#include <algorithm>
#include <array>
#include <cmath>

#include "Layouts.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels {
namespace {

using repr::NeuralNetOperator;

struct Axis {
  std::size_t index = 0;
  std::int64_t from = 0, to = 0;
  float scale = 1;
  /// The region of interest, as fractions.
  float start = 0, end = 1;
};

/// Where in the input the position `at` of the result lies.
float coordinateOf(std::int64_t at, const Axis& axis, std::string_view mode) {
  const auto x = static_cast<float>(at), from = static_cast<float>(axis.from),
             to = static_cast<float>(axis.to);
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "align_corners") return axis.to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / axis.scale;
  if (mode == "tf_crop_and_resize") {
    return axis.to == 1
               ? 0.5F * (axis.start + axis.end) * (from - 1)
               : axis.start * (from - 1) + x * (axis.end - axis.start) * (from - 1) / (to - 1);
  }
  if (mode == "pytorch_half_pixel" && axis.to == 1) return 0;
  const float offset =
      mode == "half_pixel_symmetric" ? from / 2 * (1 - to / (axis.scale * from)) : 0;
  return offset + (x + 0.5F) / axis.scale - 0.5F;
}

std::int64_t nearestTo(double x, std::int64_t size, std::string_view mode) {
  const double whole = mode == "floor"               ? std::floor(x)
                       : mode == "ceil"              ? std::ceil(x)
                       : mode == "round_prefer_ceil" ? std::floor(x + 0.5)
                                                     : std::ceil(x - 0.5);
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(whole), 0, size - 1);
}

/// The weight of a neighbour at distance `d`, in Keys's cubic convolution.
double cubicWeight(double d, double a) {
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

std::vector<Tap> tapsAround(double x, const Axis& axis, const NeuralNetOperator& op) {
  const bool isCubic = op.getString("mode") == "cubic",
             excludes = op.getInt("exclude_outside") != 0;
  const double a = op.getFloat("cubic_coeff_a");
  // Against aliasing, the filter widens as much as the image shrinks.
  const double sharpness = op.getInt("antialias") != 0 ? std::min(axis.scale, 1.0F) : 1;
  const double reach = (isCubic ? 2 : 1) / sharpness;
  std::vector<Tap> taps;
  double total = 0;
  for (auto at = static_cast<std::int64_t>(std::ceil(x - reach));
       static_cast<double>(at) < x + reach; ++at) {
    const double distance = std::abs(static_cast<double>(at) - x) * sharpness;
    const double weight = isCubic ? cubicWeight(distance, a) : std::max(1 - distance, 0.0);
    const std::int64_t source = std::clamp<std::int64_t>(at, 0, axis.from - 1);
    if (weight == 0 || (excludes && source != at)) continue;
    taps.push_back({source, weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  if (taps.empty()) taps.push_back({nearestTo(x, axis.from, "floor"), 1});
  return taps;
}

/// Blends `kCount` neighbouring lanes, a number that is fixed so that the compiler uses vectors.
template <std::size_t kCount, typename T>
void blend(T* to, const T* from, std::int64_t step, std::span<const Tap> taps) {
  std::array<T, kCount> sums{};
  for (const auto [source, weight] : taps) {
    for (std::size_t at = 0; at < kCount; ++at)
      sums[at] += static_cast<T>(weight) * (from + source * step)[at];
  }
  std::copy_n(sums.begin(), kCount, to);
}

template <typename T>
TensorData interpolate(const TensorData& data, const Resampling& step, const KernelCall& call) {
  const std::vector<std::vector<Tap>>& taps = step.taps;
  const Lanes lanes(data.shape(), step.axis);
  TensorData result =
      call.context.allocate(data.dtype(), withSize(data.shape(), step.axis, std::ssize(taps)));
  constexpr std::int64_t kWorthSharing = 1 << 16, kTogether = 16 / sizeof(T);
  const std::int64_t inner = lanes.inner, whole = std::ssize(taps) * inner;
  const auto blendSome = [&](std::int64_t begin, std::int64_t end) {
    T* to = result.mutableValues<T>().data() + begin * whole;
    for (std::int64_t outer = begin; outer < end; ++outer) {
      const T* from = data.values<T>().data() + outer * lanes.size * inner;
      for (const std::vector<Tap>& each : taps) {
        std::int64_t at = 0;
        for (; at + kTogether <= inner; at += kTogether)
          blend<kTogether>(to + at, from + at, inner, each);
        for (; at < inner; ++at) blend<1>(to + at, from + at, inner, each);
        to += inner;
      }
    }
  };
  call.context.parallelFor(lanes.outer, 1 + kWorthSharing / (whole + 1), blendSome);
  return result;
}

/// The axes that change, those that shrink first. An inner one costs the most for each element, so
/// it takes its turn when there are the fewest.
std::vector<Axis> axesOf(const KernelCall& call, const Shape& shape, bool crops) {
  const Shape& input = call.inputs[0]->shape();
  const repr::Ints sizes = call.has(3) ? call.input(3).toInts() : repr::Ints();
  const auto resized =
      repr::resizedAxes(call.op, {input.begin(), input.end()},
                        call.has(2) ? &call.input(2) : nullptr, {sizes.begin(), sizes.end()});
  const std::vector<std::size_t> listed = repr::listedAxes(call.op, input.size());
  const std::vector<double> roi =
      crops && call.has(1) ? call.input(1).toDoubles() : std::vector<double>();
  const auto isModest = [](double each) { return std::abs(each) < 1e18; };
  if (crops && (roi.size() != 2 * listed.size() || !std::ranges::all_of(roi, isModest))) {
    fail("its roi needs a finite start and end for each of {} axes", listed.size());
  }
  std::vector<Axis> axes;
  for (std::size_t place = 0; place < listed.size(); ++place) {
    const std::size_t index = listed[place];
    Axis axis{index, input[index], shape[index], resized[index].scale};
    if (crops) {
      axis.start = static_cast<float>(roi[place]);
      axis.end = static_cast<float>(roi[place + listed.size()]);
    }
    if (axis.scale != 1 || axis.from != axis.to) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [](const Axis& axis) {
    return std::pair(axis.scale, axis.scale > 1 ? ~axis.index : axis.index);
  });
  return axes;
}

/// Interpolated values as integers. As in ONNX Runtime, only antialiasing rounds to nearest.
void makeWhole(TensorData& values, DType dtype, bool rounds) {
  const double range = std::ldexp(1, static_cast<int>(bitsOf(dtype)));
  const double least = isUnsigned(dtype) ? 0 : -range / 2;
  for (double& value : values.mutableValues<double>()) {
    // Weights that add up to 0.999... must not cost a whole step.
    const bool isWhole = rounds || std::abs(value - std::round(value)) < 1e-6;
    value = std::clamp(isWhole ? std::round(value) : value, least, least + range - 1);
  }
}

void resize(KernelCall& call) {
  const Shape shape = call.allocateResult().shape();
  if (elementCount(shape) == 0) return;
  TensorData data = call.results[0].tensor = call.input(0);
  const std::vector<Resampling> steps = resamplingsOf(call, shape);
  if (steps.empty()) return;
  const bool picks = call.op.getString("mode") == "nearest";
  const DType dtype = data.dtype();
  const bool isSingle = dtype == DType::Float32;
  if (!picks && !isSingle) data = castTo(data, DType::Float64, call.context);
  const TensorData fill =
      castTo(TensorData::scalar(DType::Float64, call.op.getFloat("extrapolation_value")), dtype,
             call.context);

  for (const Resampling& step : steps) {
    data = picks      ? pickAlong(data, step.axis, step.nearest, fill, call.context)
           : isSingle ? interpolate<float>(data, step, call)
                      : interpolate<double>(data, step, call);
  }
  if (!picks && isIntegral(dtype)) makeWhole(data, dtype, call.op.getInt("antialias") != 0);
  data = castTo(data, dtype, call.context);
  // Extrapolation comes last, so that the filler is not blended in along another axis.
  for (const Resampling& step : steps) {
    if (!step.inside.empty()) data = pickAlong(data, step.axis, step.inside, fill, call.context);
  }
  call.results[0].tensor = std::move(data);
}

}  // namespace

std::vector<Resampling> resamplingsOf(const KernelCall& call, const Shape& result) {
  // ONNX Runtime resamples nothing where the shape stays, whatever the scales.
  if (result == call.inputs[0]->shape()) return {};
  const std::string_view mode = call.op.getString("coordinate_transformation_mode"),
                         rounding = call.op.getString("nearest_mode");
  const bool crops = mode == "tf_crop_and_resize", picks = call.op.getString("mode") == "nearest";
  std::vector<Resampling> steps;
  for (const Axis& axis : axesOf(call, result, crops)) {
    Resampling& step = steps.emplace_back(Resampling{axis.index});
    for (std::int64_t at = 0; at < axis.to; ++at) {
      const double x = coordinateOf(at, axis, mode);
      const bool isOutside = crops && !(x >= 0 && x <= static_cast<double>(axis.from - 1));
      if (crops) step.inside.push_back(isOutside ? kOutside : at);
      picks ? step.nearest.push_back(nearestTo(isOutside ? 0 : x, axis.from, rounding))
            : step.taps.push_back(tapsAround(isOutside ? 0 : x, axis, call.op));
    }
  }
  return steps;
}

void addResize(KernelTable& table) { table["Resize"] = resize; }

}  // namespace nom::kernels
