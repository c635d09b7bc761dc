// Convolutions as matrix products. A tile of window positions is unfolded into columns at a time,
// so the extra memory does not grow with the image.
#include <algorithm>

#include "Copies.h"
#include "Lanes.h"
#include "Padding.h"
#include "dense/Integers.h"

namespace nom::kernels {
namespace {

/// Windows of the size `kernel`, one for each position of `grid`, over `image`. The grid is the
/// result of a convolution, and the input of a transposed one.
struct Geometry {
  Shape image, kernel, grid;
  std::vector<repr::WindowAxis> axes;

  /// For each tap of the kernel, and then each of `count` windows: its pixel, or kOutside.
  Shape pixels(std::int64_t first, std::int64_t count) const {
    const std::int64_t taps = elementCount(kernel);
    Shape found(static_cast<std::size_t>(taps * count)), starts(static_cast<std::size_t>(count));
    const Shape gridStrides = contiguousStrides(grid), kernelStrides = contiguousStrides(kernel);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      for (std::int64_t window = first; std::int64_t& start : starts)
        start = window++ / gridStrides[axis] % grid[axis] * axes[axis].stride - axes[axis].before;
      const std::int64_t size = image[axis];
      auto pixel = found.begin();
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t offset = tap / kernelStrides[axis] % kernel[axis] * axes[axis].dilation;
        for (const std::int64_t start : starts) {
          const std::int64_t at = start + offset;
          *pixel = *pixel == kOutside || at < 0 || at >= size ? kOutside : *pixel * size + at;
          ++pixel;
        }
      }
    }
    return found;
  }
};

Shape spatial(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

/// How many windows to unfold at once, and how many rows of them make work for a thread.
std::int64_t tileFor(std::int64_t rows) { return std::max<std::int64_t>((1 << 20) / rows, 64); }
std::int64_t grainFor(std::int64_t rowLength) { return 1 + (1 << 15) / rowLength; }

/// Adds the convolution of `x`, padded with `fill`, to `y`. `multiply` gets the weights and the
/// columns of all groups, and the shape of their product.
template <typename T, typename Sum>
void convolveBy(
    const KernelCall& call, const TensorData& x, const TensorData& w, TensorData& y, T fill,
    FunctionRef<TensorData(const TensorData&, const TensorData&, const Shape&)> multiply) {
  const Shape kernel = spatial(w.shape());
  const Geometry geometry{spatial(x.shape()), kernel, spatial(y.shape()),
                          paddedAxes(call.op, x.shape(), kernel)};
  const std::int64_t groups = call.op.getInt("group"), channels = x.shape()[1], maps = y.shape()[1];
  const std::int64_t taps = elementCount(kernel), area = elementCount(geometry.image),
                     windows = elementCount(geometry.grid);
  const TensorData matrices = w.reshaped({groups, maps / groups, channels / groups * taps});
  for (std::int64_t first = 0, tile = tileFor(channels * taps); first < windows; first += tile) {
    const std::int64_t count = std::min(tile, windows - first);
    const Shape pixels = geometry.pixels(first, count);
    TensorData columns = call.context.allocate(x.dtype(), {groups, matrices.shape()[2], count});
    for (std::int64_t item = 0; item < x.shape()[0]; ++item) {
      call.context.parallelFor(
          channels, grainFor(taps * count), [&](std::int64_t begin, std::int64_t end) {
            T* to = columns.mutableValues<T>().data() + begin * taps * count;
            for (std::int64_t channel = begin; channel < end; ++channel) {
              const T* from = x.values<T>().data() + (item * channels + channel) * area;
              for (const std::int64_t pixel : pixels)
                *to++ = pixel == kOutside ? fill : from[pixel];
            }
          });
      const TensorData product = multiply(matrices, columns, {groups, maps / groups, count});
      for (std::int64_t map = 0; map < maps; ++map) {
        const Sum* from = product.values<Sum>().data() + map * count;
        Sum* to = y.mutableValues<Sum>().data() + (item * maps + map) * windows + first;
        std::transform(from, from + count, to, to, std::plus<>());
      }
    }
  }
}

template <typename T>
void convolve(const KernelCall& call, const TensorData& x, const TensorData& w, TensorData& y) {
  convolveBy<T, T>(call, x, w, y, 0,
                   [&](const TensorData& a, const TensorData& b, const Shape& shape) {
                     return matrixProduct(a, b, shape, call.context);
                   });
}

void integerConvolution(KernelCall& call) {
  TensorData& y = call.allocateResult();
  std::ranges::fill(y.mutableValues<std::int32_t>(), 0);
  const TensorData &x = call.input(0), &w = call.input(1);
  if (y.size() == 0 || w.size() == 0) return;
  const TensorData xZero =
      call.has(2) ? call.input(2).reshaped({}) : TensorData::integerScalar(x.dtype(), 0);
  const std::int64_t groups = call.op.getInt("group");
  TensorData wZero = call.has(3) ? call.input(3) : TensorData();
  if (wZero)
    wZero = wZero.reshaped(wZero.size() == 1 ? Shape() : Shape{groups, wZero.size() / groups, 1});
  const auto runOn = [&]<typename T>(T fill) {
    convolveBy<T, std::int32_t>(
        call, x, w, y, fill, [&](const TensorData& a, const TensorData& b, const Shape& shape) {
          return dense::integerProduct({a, wZero}, {b, xZero}, nullptr, shape, call.context);
        });
  };
  x.dtype() == DType::Int8 ? runOn(xZero.values<std::int8_t>()[0])
                           : runOn(xZero.values<std::uint8_t>()[0]);
}

/// Adds the transposed convolution of `x` to `y`: the steps of `convolve`, backwards.
template <typename T>
void spread(const KernelCall& call, const TensorData& x, const TensorData& w, TensorData& y) {
  const Shape grid = spatial(x.shape()), kernel = spatial(w.shape()), image = spatial(y.shape());
  const Geometry geometry{image, kernel, grid, transposedAxes(call.op, grid, kernel, image)};
  const std::int64_t groups = call.op.getInt("group"), channels = x.shape()[1], maps = y.shape()[1];
  const std::int64_t taps = elementCount(geometry.kernel), area = elementCount(geometry.image),
                     windows = elementCount(geometry.grid);
  const std::int64_t rows = maps / groups * taps, depth = channels / groups;
  TensorData matrices = call.context.allocate(w.dtype(), {groups, rows, depth});
  copyStrided(matrices, w, matrices.shape(), {rows * depth, 1, rows});
  for (std::int64_t first = 0, tile = tileFor(maps * taps); first < windows; first += tile) {
    const std::int64_t count = std::min(tile, windows - first);
    const Shape pixels = geometry.pixels(first, count);
    TensorData part = call.context.allocate(x.dtype(), {groups, depth, count});
    for (std::int64_t item = 0; item < x.shape()[0]; ++item) {
      copyStrided(part, x, {channels, count}, {windows, 1}, item * channels * windows + first);
      const TensorData columns = matrixProduct(matrices, part, {groups, rows, count}, call.context);
      call.context.parallelFor(maps, grainFor(taps * count),
                               [&](std::int64_t begin, std::int64_t end) {
                                 const T* from = columns.values<T>().data() + begin * taps * count;
                                 for (std::int64_t map = begin; map < end; ++map) {
                                   T* to = y.mutableValues<T>().data() + (item * maps + map) * area;
                                   for (const std::int64_t pixel : pixels) {
                                     if (pixel != kOutside) to[pixel] += *from;
                                     ++from;
                                   }
                                 }
                               });
    }
  }
}

using Accumulate = void (*)(const KernelCall&, const TensorData&, const TensorData&, TensorData&);

template <Accumulate kInFloat, Accumulate kInDouble>
void convolution(KernelCall& call) {
  const Shape shape = call.resultShape();
  const DType dtype = call.input(0).dtype(), wide = isHalf(dtype) ? DType::Float32 : dtype;
  const auto operand = [&](std::size_t index) {
    return castTo(call.input(index), wide, call.context);
  };
  TensorData y = call.context.allocate(wide, shape);
  Shape strides(shape.size(), 0);
  strides[1] = call.has(2) ? 1 : 0;
  copyStrided(y, call.has(2) ? operand(2) : TensorData::scalar(wide, 0), shape, strides);
  if (y.size() > 0 && call.input(1).size() > 0) {
    (wide == DType::Float32 ? kInFloat : kInDouble)(call, operand(0), operand(1), y);
  }
  call.results[0].tensor = castTo(y, dtype, call.context);
}

}  // namespace

void addConvolutions(KernelTable& table) {
  table["Conv"] = convolution<convolve<float>, convolve<double>>;
  table["ConvInteger"] = integerConvolution;
  table["ConvTranspose"] = convolution<spread<float>, spread<double>>;
}

}  // namespace nom::kernels
