#include "Winograd.h"

#include <algorithm>
#include <atomic>

#include "Multiply.h"

namespace nom::kernels::dense {
namespace {

constexpr Index kPoints = 16;

template <typename T>
std::array<double, 4> spreadThree(T a, T b, T c) {
  return {a, (double{a} + b + c) / 2, (double{a} - b + c) / 2, c};
}

/// The patches of all items, numbered row by row.
struct Patches {
  struct Place {
    Index item, row, column;
  };
  Place at(Index patch) const {
    return {patch / across / down, patch / across % down * 2, patch % across * 2};
  }

  Index down, across;
};

}  // namespace

TensorData packForWinograd(const Loops& loops, const TensorData& weights) {
  const Index maps = weights.shape()[0], channels = weights.shape()[1];
  const Index width = loops.panelWidth(), panels = ceilDiv(maps, width);
  TensorData packed = TensorData::allocate(DType::Float32, {kPoints, panels, channels, width});
  const Index pointStep = panels * channels * width;
  const float* const all = floatsOf(weights);
  float* to = mutableFloatsOf(packed);
  for (Index row = 0; row < panels * channels; ++row, to += width) {
    std::array<std::array<float, 2 * kMostLanes>, kPoints> points{};
    const Index firstMap = row / channels * width;
    for (Index lane = 0; lane < std::min(width, maps - firstMap); ++lane) {
      const float* w = all + ((firstMap + lane) * channels + row % channels) * 9;
      const std::array rows{spreadThree(w[0], w[1], w[2]), spreadThree(w[3], w[4], w[5]),
                            spreadThree(w[6], w[7], w[8])};
      for (std::size_t j = 0; j < 4; ++j) {
        const std::array<double, 4> column = spreadThree(rows[0][j], rows[1][j], rows[2][j]);
        for (std::size_t i = 0; i < 4; ++i) points[4 * i + j][lane] = static_cast<float>(column[i]);
      }
    }
    for (Index point = 0; point < kPoints; ++point)
      std::copy_n(points[point].begin(), width, to + point * pointStep);
  }
  return packed;
}

bool convolveByWinograd(const Loops& loops, const Source& source, Sweeps sweeps,
                        const TensorData& packed, const Finish& finish, TensorData& result,
                        const Context& context) {
  const Index height = result.shape()[1], width = result.shape()[2], maps = result.shape()[3];
  const Patches patches{ceilDiv(height, 2), ceilDiv(width, 2)};
  for (Sweep& sweep : sweeps) sweep.windows += sweep.windows % 2;
  const std::optional<Image> image = Image::padded(source, {&sweeps, 1}, result.size(), context);
  if (!image) return false;
  const Index channels = image->channels();
  const Shape& steps = image->strides();

  // A batch of patches at a time, so that their points stay in the last-level cache.
  constexpr Index kBatchElements = 1 << 20, kLeastBatch = 96;
  const Index all = result.shape()[0] * patches.down * patches.across;
  const Index most = std::max(kBatchElements / (kPoints * (channels + maps)), kLeastBatch);
  const Index batch = ceilDiv(all, ceilDiv(all, most));
  // An odd number of cache lines apart, the points of a patch do not evict each other.
  const auto stepFor = [&](Index columns) { return (ceilDiv(batch * columns, 16) | 1) * 16; };
  const Index inStep = stepFor(channels), outStep = stepFor(maps);
  TensorData scratch = context.allocate(DType::Float32, {kPoints, inStep + outStep});
  float *const in = mutableFloatsOf(scratch), *const out = in + kPoints * inStep;
  float* const y = mutableFloatsOf(result);
  const float* const x = image->origin();

  std::atomic<bool> isFinite = true;
  for (Index first = 0; first < all && isFinite; first += batch) {
    const Index count = std::min(batch, all - first);
    const auto forEachPatch = [&](Index columns, const auto& body) {
      forEachTask(count, 200 * columns, context,
                  [&](Index at) { body(at, patches.at(first + at)); });
    };
    forEachPatch(channels, [&](Index at, Patches::Place place) {
      const Index offset = place.item * steps[0] + (place.row + sweeps[0].start) * steps[1] +
                           (place.column + sweeps[1].start) * channels;
      loops.toPoints(
          {const_cast<float*>(x + offset), steps[1], channels, in + at * channels, inStep});
    });

    Product product{.a = in, .b = &packed, .c = out, .row = {{0, channels}}, .columns = maps};
    product.batch.add(kPoints, {inStep, 1, outStep});
    product.rows.add(count, {.a = channels, .c = maps});
    multiply(loops, product, context);

    forEachPatch(maps, [&](Index at, Patches::Place place) {
      const Index offset = ((place.item * height + place.row) * width + place.column) * maps;
      if (!loops.fromPoints({y + offset, width * maps, maps, out + at * maps, outStep},
                            height - place.row, width - place.column, finish.from(0, offset))) {
        isFinite = false;
      }
    });
  }
  return isFinite;
}

}  // namespace nom::kernels::dense
