#include "Image.h"

#include <algorithm>

#include "Strides.h"

namespace nom::kernels::dense {
namespace {

/// Neighbouring windows, of which the same taps lie inside the image. `sweep` has only those.
struct Band {
  Sweep sweep;
  Index firstTap = 0;
  /// What a mean divides by.
  Index counted = 0;
};

std::vector<Band> bandsOf(const Sweep& sweep, Index size, const Index* paddedEnd) {
  const Index step = std::abs(sweep.tapStep);
  std::vector<Band> bands;
  for (Index window = 0; window < sweep.windows; ++window) {
    const Index start = sweep.start + window * sweep.stride;
    // Taps that run backwards run forwards over the mirrored image.
    const Index from = sweep.tapStep > 0 ? start : size - 1 - start;
    const auto tapsBelow = [&](Index end) {
      if (from + (sweep.taps - 1) * step < end) return sweep.taps;
      return end <= from ? 0 : ceilDiv(end - from, step);
    };
    const Index first = tapsBelow(0), taps = tapsBelow(size) - first;
    const Index counted = paddedEnd ? tapsBelow(*paddedEnd) : taps;
    if (bands.empty() || bands.back().firstTap != first || bands.back().sweep.taps != taps ||
        bands.back().counted != counted) {
      bands.push_back({{0, start + first * sweep.tapStep, sweep.stride, taps, sweep.tapStep,
                        sweep.firstResult + window * sweep.resultStep, sweep.resultStep},
                       first,
                       counted});
    }
    // Those that follow a window that lies wholly inside are alike, up to the image's end.
    Index alike = 0;
    if (taps > 0 && taps == sweep.taps && counted == taps) {
      const Index end = paddedEnd ? std::min(size, *paddedEnd) : size;
      const Index room = sweep.tapStep > 0 ? end - 1 - from - (taps - 1) * step : from;
      alike = std::min(room / sweep.stride, sweep.windows - 1 - window);
    }
    bands.back().sweep.windows += 1 + alike;
    window += alike;
  }
  return bands;
}

/// Pixels with fewer channels than this do not fill a vector, but this many of them together do.
constexpr Index kPixelsAsOne = 8;

/// Each row of `channels` numbers, once for each of those pixels. Points `rows` at the copy.
std::vector<float> repeatRows(const float*& rows, Index count, Index channels) {
  if (!rows) return {};
  std::vector<float> copy(count * kPixelsAsOne * channels);
  for (Index row = 0; row < count * kPixelsAsOne; ++row)
    copyFloats(&copy[row * channels], rows + row / kPixelsAsOne * channels, channels);
  rows = copy.data();
  return copy;
}

/// For a line without gaps between its pixels, whose weights and finish are repeated.
void sweepJoinedPixels(void (*loop)(const Line&), Line line) {
  const Index left = line.windows % kPixelsAsOne;
  const Index last = (line.windows - kPixelsAsOne) * line.channels;
  line.stepOfX = line.stepOfY = line.channels *= kPixelsAsOne;
  line.windows /= kPixelsAsOne;
  loop(line);
  if (left == 0) return;
  line.x += last;
  line.y += last;
  line.finish = line.finish.from(0, last);
  line.windows = 1;
  loop(line);
}

}  // namespace

bool hasEmptyWindow(const Sweep& sweep, Index size) {
  return std::ranges::any_of(bandsOf(sweep, size, nullptr),
                             [](const Band& band) { return band.sweep.taps == 0; });
}

Source::Source(const KernelCall& call)
    : tensor(call.input(0)), shape(tensor.shape()), strides(contiguousStrides(shape)) {
  if (call.op.getInt("channels_last") == 0) return;
  for (Shape* list : {&shape, &strides})
    std::rotate(list->begin() + 1, list->end() - 1, list->end());
}

Image::Image(const Source& source, const Context& context, Index depth)
    : Image(source, Shape(source.shape.size() - 2), Shape(source.shape.size() - 2),
            {.depth = depth}, context) {}

std::optional<Image> Image::padded(const Source& source, std::span<const Sweeps> all,
                                   Index resultSize, const Context& context, Index groups) {
  Shape before(source.shape.size() - 2), after = before;
  auto size = static_cast<double>(source.shape[0] * source.shape[1]);
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    const Index own = source.shape[axis + 2];
    for (const Sweeps& sweeps : all) {
      const Sweep& sweep = sweeps[axis];
      if (sweep.windows == 0 || sweep.taps == 0) continue;
      const Index span = (sweep.taps - 1) * sweep.tapStep;
      const Index lastStart = sweep.start + (sweep.windows - 1) * sweep.stride;
      before[axis] = std::max(before[axis], -sweep.start - std::min<Index>(span, 0));
      after[axis] = std::max(after[axis], lastStart + std::max<Index>(span, 0) + 1 - own);
    }
    size *= static_cast<double>(before[axis] + own + after[axis]);
  }
  if (size > 16 * static_cast<double>(source.tensor.size() + resultSize) + (1 << 22))
    return std::nullopt;
  // Side by side, the groups would have their windows far apart, and in the same cache sets.
  const bool isCopied = size > static_cast<double>(source.tensor.size());
  Image image(source, before, after, {.planes = isCopied ? groups : 1}, context);
  image.groupStep_ = (isCopied ? image.tensor_.size() : source.shape[1]) / groups;
  return image;
}

Image::Image(const Source& source, const Shape& before, const Shape& after, Order order,
             const Context& context)
    : depth_(order.depth) {
  Shape shape{order.planes * source.shape[0]};
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    shape.push_back(before[axis] + source.shape[axis + 2] + after[axis]);
  shape.push_back(source.shape[1] / order.planes);
  strides_ = contiguousStrides(shape);
  Grid grid;
  grid.add(order.planes,
           {.a = shape.back() * source.strides[1], .c = source.shape[0] * strides_[0]});
  grid.add(source.shape[0], {.a = source.strides[0], .c = strides_[0]});
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    grid.add(source.shape[axis + 2], {.a = source.strides[axis + 2], .c = strides_[axis + 1]});
    origin_ += before[axis] * strides_[axis + 1];
  }
  grid.add(depth_, {.a = source.strides[1], .c = shape.back() / depth_});
  grid.add(shape.back() / depth_, {.a = depth_ * source.strides[1], .c = 1});
  if (grid.axes().size() <= 1 && elementCount(shape) == source.tensor.size()) {
    tensor_ = source.tensor.reshaped(std::move(shape));
    return;
  }

  tensor_ = context.allocate(DType::Float32, std::move(shape));
  float* const data = mutableFloatsOf(tensor_);
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    const Index whole = strides_[axis], step = strides_[axis + 1];
    for (float* line = data; line < data + tensor_.size(); line += whole) {
      std::fill_n(line, before[axis] * step, 0.0F);
      std::fill_n(line + whole - after[axis] * step, after[axis] * step, 0.0F);
    }
  }
  copyGrid(data + origin_, floatsOf(source.tensor), grid, context);
}

std::vector<Index> Image::taps(const Sweeps& sweeps) const {
  std::vector<Index> offsets{0};
  for (std::size_t axis = 0; axis < sweeps.size(); ++axis) {
    const Sweep& sweep = sweeps[axis];
    std::vector<Index> finer;
    finer.reserve(offsets.size() * sweep.taps);
    for (const Index offset : offsets) {
      for (Index tap = 0; tap < sweep.taps; ++tap)
        finer.push_back(offset + (sweep.start + tap * sweep.tapStep) * strides_[axis + 1]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

Grid Image::windows(const Sweeps& sweeps, const Shape& result) const {
  const Shape steps = contiguousStrides(result);
  Grid grid;
  grid.add(result[0], {.a = strides_[0], .c = steps[0]});
  for (std::size_t axis = 0; axis < sweeps.size(); ++axis) {
    const Sweep& sweep = sweeps[axis];
    // Windows that are further apart than this read nothing, and their step might overflow.
    const Index stride = std::min(sweep.stride, size(axis));
    grid.add(sweep.windows,
             {.a = stride * strides_[axis + 1], .c = sweep.resultStep * steps[axis + 1]});
  }
  return grid;
}

Index Image::firstResult(const Sweeps& sweeps, const Shape& result) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < sweeps.size(); ++axis)
    offset = offset * result[axis + 1] + sweeps[axis].firstResult;
  return offset * result.back();
}

void sweepLines(void (*loop)(const Line&), Line line, const Image& image, const Sweeps& sweeps,
                const Shape& result, const Context& context, const Shape& paddedEnds) {
  constexpr Index kLongestLine = 256;
  line.channels = image.channels() / image.depth();
  const bool joinsPixels = image.channels() < kPixelsAsOne && image.depth() == 1 && line.maps == 1;
  Index allTaps = 1;
  for (const Sweep& sweep : sweeps) allTaps *= sweep.taps;
  std::array<std::vector<float>, 3> repeated;
  if (joinsPixels) {
    repeated = {repeatRows(line.weights, allTaps, line.channels),
                repeatRows(line.finish.scale, 1, line.channels),
                repeatRows(line.finish.bias, 1, line.channels)};
  }
  const Index rowOfWeights = line.channels * (joinsPixels ? kPixelsAsOne : line.maps);

  std::vector<std::vector<Band>> bands;
  Index boxes = 1;
  for (std::size_t axis = 0; axis < sweeps.size(); ++axis) {
    bands.push_back(
        bandsOf(sweeps[axis], image.size(axis), paddedEnds.empty() ? nullptr : &paddedEnds[axis]));
    boxes *= std::ssize(bands.back());
  }
  Sweeps box(sweeps.size());
  std::vector<Line::Tap> taps;
  // One band of each axis makes a box, all of whose windows have the same taps.
  for (Index number = 0; number < boxes; ++number) {
    Line shared = line;
    Grid weights;
    Index firstWeight = 0, weightStep = allTaps * image.depth() * rowOfWeights;
    for (Index rest = number, axis = 0; axis < std::ssize(sweeps); ++axis) {
      const Band& band = bands[axis][rest % std::ssize(bands[axis])];
      rest /= std::ssize(bands[axis]);
      box[axis] = band.sweep;
      weightStep /= std::max<Index>(sweeps[axis].taps, 1);
      firstWeight += band.firstTap * weightStep;
      weights.add(band.sweep.taps, {.b = weightStep});
      shared.divisor *= static_cast<float>(band.counted);
    }
    taps.clear();
    for (Index index = 0; const Index pixel : image.taps(box)) {
      const Index weight = firstWeight + weights.at(index++).b;
      for (Index level = 0; level < image.depth(); ++level)
        taps.push_back({pixel + level * line.channels, weight + level * rowOfWeights});
    }

    Grid lines = image.windows(box, result);
    const Grid::Axis along = lines.takeLast();
    shared.taps = taps;
    shared.stepOfX = along.step.a;
    shared.stepOfY = along.step.c;
    const Index first = Image::firstResult(box, result), pieces = ceilDiv(along.size, kLongestLine);
    const bool hasNoGaps =
        !taps.empty() && along.step.a == line.channels && along.step.c == line.channels;
    const auto sweepPiece = [&](Index task) {
      const Offsets start = lines.at(task / pieces);
      const Index window = task % pieces * kLongestLine;
      const Index offset = first + start.c + window * along.step.c;
      Line piece = shared;
      piece.x = image.origin() + (taps.empty() ? 0 : start.a + window * along.step.a);
      piece.y += offset;
      piece.windows = std::min(kLongestLine, along.size - window);
      piece.finish = line.finish.from(0, offset);
      if (joinsPixels && hasNoGaps && piece.windows >= kPixelsAsOne)
        return sweepJoinedPixels(loop, piece);
      loop(piece);
    };
    const Index each =
        std::min(along.size, kLongestLine) * line.channels * line.maps * (std::ssize(taps) + 4);
    forEachTask(lines.count() * pieces, 2 * each, context, sweepPiece);
  }
}

}  // namespace nom::kernels::dense
