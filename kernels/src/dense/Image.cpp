#include "Image.h"

#include <algorithm>

#include "Strides.h"

namespace nom::kernels::dense {

Source::Source(const KernelCall& call)
    : tensor(call.input(0)), shape(tensor.shape()), strides(contiguousStrides(shape)) {
  if (call.op.getInt("channels_last") == 0) return;
  for (Shape* list : {&shape, &strides}) std::rotate(list->begin() + 1, list->end() - 1, list->end());
}

std::optional<Image> Image::of(const Source& source, std::span<const Sweeps> all, float padding,
                               Index resultSize, const Context& context) {
  const std::size_t count = source.shape.size() - 2;
  Shape before(count), shape{source.shape[0]};
  double size = static_cast<double>(source.shape[0] * source.shape[1]);
  for (std::size_t axis = 0; axis < count; ++axis) {
    Index end = source.shape[axis + 2];
    for (const Sweeps& sweeps : all) {
      const Sweep& sweep = sweeps[axis];
      if (sweep.windows == 0 || sweep.taps == 0) continue;
      const Index span = (sweep.taps - 1) * sweep.tapStep;
      before[axis] = std::max(before[axis], -sweep.start - std::min<Index>(span, 0));
      end = std::max(
          end, sweep.start + (sweep.windows - 1) * sweep.stride + std::max<Index>(span, 0) + 1);
    }
    shape.push_back(before[axis] + end);
    size *= static_cast<double>(shape.back());
  }
  shape.push_back(source.shape[1]);
  if (size > 16 * static_cast<double>(source.tensor.size() + resultSize) + (1 << 22))
    return std::nullopt;

  Image image;
  image.strides_ = contiguousStrides(shape);
  Grid grid;
  grid.add(shape[0], {.a = source.strides[0], .c = image.strides_[0]});
  for (std::size_t axis = 0; axis < count; ++axis) {
    grid.add(source.shape[axis + 2], {.a = source.strides[axis + 2], .c = image.strides_[axis + 1]});
    image.origin_ += before[axis] * image.strides_[axis + 1];
  }
  grid.add(shape.back(), {.a = source.strides[1], .c = 1});
  if (grid.axes().size() <= 1 && elementCount(shape) == source.tensor.size()) {
    image.tensor_ = source.tensor.reshaped(std::move(shape));
    return image;
  }

  image.tensor_ = context.allocate(DType::Float32, shape);
  float* const data = mutableFloatsOf(image.tensor_);
  for (std::size_t axis = 0; axis < count; ++axis) {
    const Index whole = image.strides_[axis], step = image.strides_[axis + 1];
    const Index end = (before[axis] + source.shape[axis + 2]) * step;
    for (float* line = data; line < data + image.tensor_.size(); line += whole) {
      std::fill_n(line, before[axis] * step, padding);
      std::fill(line + end, line + whole, padding);
    }
  }
  copyGrid(data + image.origin_, floatsOf(source.tensor), grid, context);
  return image;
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
    if (sweep.windows == 1) continue;  // whose stride may be of any size
    grid.add(sweep.windows,
             {.a = sweep.stride * strides_[axis + 1], .c = sweep.resultStep * steps[axis + 1]});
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
                const Shape& result, const Context& context, bool numbersByWindow) {
  constexpr Index kLongestLine = 224;
  const std::vector<Index> taps = image.taps(sweeps);
  Grid lines = image.windows(sweeps, result);
  const Index perItem = lines.count() / result[0], first = Image::firstResult(sweeps, result);
  Grid::Axis along = lines.takeLast();
  if (numbersByWindow && along.size > perItem) {
    lines.add(along.size / perItem, {.a = along.step.a * perItem, .c = along.step.c * perItem});
    along.size = perItem;
  }
  line.taps = taps;
  line.channels = image.channels();
  line.stepOfX = along.step.a;
  line.stepOfY = along.step.c;

  const Index pieces = ceilDiv(along.size, kLongestLine);
  const Index each = std::min(along.size, kLongestLine) * line.channels * (std::ssize(taps) + 4);
  context.parallelFor(
      lines.count() * pieces, grainFor(2 * static_cast<double>(each)), [&](Index begin, Index end) {
        for (Index task = begin; task < end; ++task) {
          const Offsets start = lines.at(task / pieces);
          const Index window = task % pieces * kLongestLine;
          const Index offset = first + start.c + window * along.step.c;
          Line piece = line;
          piece.x = image.origin() + start.a + window * along.step.a;
          piece.y += offset;
          piece.windows = std::min(kLongestLine, along.size - window);
          piece.finish = line.finish.from(0, offset);
          if (numbersByWindow) piece.numbers += (task / pieces * along.size + window) % perItem;
          loop(piece);
        }
      });
}

}  // namespace nom::kernels::dense
