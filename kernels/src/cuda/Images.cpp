// Pooling and resizing.
#include <algorithm>

#include "Operators.h"
#include "plain/Layouts.h"
#include "plain/Padding.h"

namespace nom::kernels::cuda {
namespace {

template <bool kTakesMax>
bool pool(Call& call) {
  const DeviceTensor& result = call.result();
  const Address places = call.host.resultCount() > 1 ? addressOf(call.result(1)) : 0;
  if (elementCount(result.shape) == 0) return true;
  const Shape image = imageOf(call.shape()), grid = imageOf(result.shape);
  const repr::Ints& kernel = call.op.getInts("kernel_shape");
  const std::vector<repr::WindowAxis> axes = paddedAxes(call.op, call.shape(), kernel);
  const std::optional<Sliding> sliding = slidingOf(image, kernel, grid, axes);
  if (!sliding || (!isFloating(result.dtype) && sizeOf(result.dtype) > 1)) return false;
  for (std::size_t axis = 0; kTakesMax && axis < axes.size(); ++axis) {
    if (std::ranges::count(poolWindows(axes[axis], kernel[axis], image[axis], grid[axis]), 0,
                           &PoolWindow::count) > 0)
      return false;
  }
  call.launch({result.dtype}, PoolArguments{elementCount(result.shape), call.input(0),
                                            addressOf(result), places, *sliding, kTakesMax,
                                            !kTakesMax && call.op.getInt("count_include_pad") != 0,
                                            kTakesMax && call.op.getInt("storage_order") != 0});
  return true;
}

void blend(Call& call, Address from, const Shape& shape, const Resampling& step, Address to) {
  repr::Ints starts{0}, sources;
  std::vector<double> weights;
  for (const std::vector<Tap>& taps : step.taps) {
    for (const auto [source, weight] : taps) {
      sources.push_back(source);
      weights.push_back(weight);
    }
    starts.push_back(std::ssize(sources));
  }
  const auto sent = [&](const auto& table) {
    return call.upload(TensorData::of({std::ssize(table)}, table));
  };
  const Lanes lanes(shape, step.axis);
  call.launch({call.dtype()}, BlendArguments{lanes.count() * std::ssize(step.taps), lanes.size,
                                             std::ssize(step.taps), lanes.inner, from, to,
                                             sent(starts), sent(sources), sent(weights)});
}

bool resize(Call& call) {
  const DeviceTensor& result = call.result();
  if (elementCount(result.shape) == 0) return true;
  const std::vector<Resampling> steps = resamplingsOf(call.host, result.shape);
  const auto needsCpu = [&](const Resampling& step) {
    return !step.inside.empty() || (!step.taps.empty() && !isFloating(result.dtype));
  };
  if (std::ranges::any_of(steps, needsCpu)) return false;
  Shape shape = call.shape();
  Address from = call.input(0);
  if (steps.empty())
    call.copy(result.dtype, shape, dense(from, shape), dense(addressOf(result), shape));
  for (const Resampling& step : steps) {
    const Shape next = withSize(shape, step.axis, result.shape[step.axis]);
    const Address to =
        &step == &steps.back() ? addressOf(result) : call.scratch(result.dtype, next);
    step.taps.empty() ? pickAlong(call, result.dtype, from, shape, step.axis, step.nearest, to)
                      : blend(call, from, shape, step, to);
    from = to;
    shape = next;
  }
  return true;
}

}  // namespace

std::optional<Sliding> slidingOf(const Shape& image, const Shape& kernel, const Shape& grid,
                                 std::span<const repr::WindowAxis> axes) {
  if (axes.size() > kImageAxes) return std::nullopt;
  Sliding sliding{{}, elementCount(image), elementCount(kernel), elementCount(grid)};
  std::ranges::fill(sliding.axes, Sliding::Axis{1, 1, 1, 1, 1, 0, 0});
  bool fits = true;
  const auto narrow = [&](std::int64_t number) {
    fits = fits && std::in_range<int>(number);
    return static_cast<int>(number);
  };
  for (std::size_t index = 0; const auto [stride, dilation, before, after] : axes) {
    sliding.axes[index] = {narrow(image[index]), narrow(kernel[index]), narrow(grid[index]),
                           narrow(stride),       narrow(dilation),      narrow(before),
                           narrow(after)};
    ++index;
  }
  return fits ? std::optional(sliding) : std::nullopt;
}

void addImages(DeviceOperators& table) {
  table["AveragePool"] = {pool<false>};
  table["MaxPool"] = {pool<true>};
  table["Resize"] = {resize, 1};
}

}  // namespace nom::kernels::cuda
