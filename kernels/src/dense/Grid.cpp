#include "Grid.h"

#include <algorithm>

#include "cpu/SimdLoops.h"

#include "Copies.h"

namespace nom::kernels::dense {
namespace {

using Axis = Grid::Axis;

/// Moving an element takes about as long as this many multiplications in a tile.
constexpr Index kCostOfCopy = 16;

void copyRuns(float* to, const float* from, Axis inner, Axis outer, Index run) {
  if (inner.size < 4 && outer.size > inner.size) std::swap(inner, outer);
  for (Index j = 0; j < outer.size; ++j) {
    float* const target = to + j * outer.step.c;
    const float* const source = from + j * outer.step.a;
    if (run == 1) {
#pragma GCC unroll 4
      for (Index i = 0; i < inner.size; ++i) target[i * inner.step.c] = source[i * inner.step.a];
    } else {
      for (Index i = 0; i < inner.size; ++i)
        copyFloats(target + i * inner.step.c, source + i * inner.step.a, run);
    }
  }
}

/// A rectangle of runs. `written` has the shorter step in the copy, and `read` in the original.
void copyRectangle(float* to, const float* from, Axis written, Axis read, Index run) {
  if (run > 1 || written.step.c != 1 || read.step.a != 1)
    return copyRuns(to, from, written, read, run);
  const Index wide = written.size / 4 * 4, tall = read.size / 4 * 4;
  for (Index j = 0; j < tall; j += 4) {
    for (Index i = 0; i < wide; i += 4) {
      transposeFour(to + j * read.step.c + i, read.step.c, from + i * written.step.a + j,
                    written.step.a);
    }
  }
  if (wide < written.size) {
    copyRuns(to + wide, from + wide * written.step.a, {written.size - wide, written.step}, read, 1);
  }
  if (tall < read.size) {
    copyRuns(to + tall * read.step.c, from + tall, {wide, written.step},
             {read.size - tall, read.step}, 1);
  }
}

Axis takeShortest(std::vector<Axis>& axes, Index Offsets::* side) {
  if (axes.empty()) return {};
  const auto shortest =
      std::ranges::min_element(axes, {}, [&](const Axis& axis) { return axis.step.*side; });
  const Axis axis = *shortest;
  axes.erase(shortest);
  return axis;
}

}  // namespace

void Grid::add(Index size, Offsets step) {
  if (size == 1) return;
  if (!axes_.empty()) {
    Axis& last = axes_.back();
    if (last.step.a == size * step.a && last.step.b == size * step.b &&
        last.step.c == size * step.c) {
      last = {last.size * size, step};
      return;
    }
  }
  axes_.push_back({size, step});
}

Axis Grid::takeLast() {
  if (axes_.empty()) return {};
  const Axis last = axes_.back();
  axes_.pop_back();
  return last;
}

Index Grid::count() const {
  Index count = 1;
  for (const Axis& axis : axes_) count *= axis.size;
  return count;
}

Offsets Grid::at(Index point) const {
  Offsets sum;
  for (std::size_t index = axes_.size(); index-- > 0 && point > 0;) {
    const auto& [size, step] = axes_[index];
    const Index along = point % size;
    point /= size;
    sum = {sum.a + along * step.a, sum.b + along * step.b, sum.c + along * step.c};
  }
  return sum;
}

void Grid::list(Index first, Index count, Index* inA, Index* inC) const {
  const Axis last = axes_.empty() ? Axis() : axes_.back();
  for (Index done = 0; done < count;) {
    const Offsets start = at(first + done);
    const Index length = std::min(count - done, last.size - (first + done) % last.size);
    for (Index along = 0; along < length; ++along, ++done) {
      inA[done] = start.a + along * last.step.a;
      inC[done] = start.c + along * last.step.c;
    }
  }
}

void copyGrid(float* to, const float* from, const Grid& grid, const Context& context) {
  if (grid.count() == 0) return;
  std::vector<Axis> axes = grid.axes();
  Index run = 1;
  if (!axes.empty() && axes.back().step.a == 1 && axes.back().step.c == 1) {
    run = axes.back().size;
    axes.pop_back();
  }
  const Axis written = takeShortest(axes, &Offsets::c), read = takeShortest(axes, &Offsets::a);

  // A rectangle writes whole cache lines, and reads few enough rows at once to keep theirs.
  const Index tall = std::min(read.size, std::max<Index>(1024 / run, 1));
  const Index wide = std::min(written.size, 16 * std::max<Index>(64 / (tall * run), 1));
  const Index across = ceilDiv(written.size, wide), down = ceilDiv(read.size, tall);
  Grid outer;
  for (const Axis& axis : axes) outer.add(axis.size, axis.step);
  forEachTask(outer.count() * down * across, kCostOfCopy * tall * wide * run, context,
              [&](Index task) {
                const Offsets start = outer.at(task / across / down);
                const Index i = task % across * wide, j = task / across % down * tall;
                copyRectangle(to + start.c + i * written.step.c + j * read.step.c,
                              from + start.a + i * written.step.a + j * read.step.a,
                              {std::min(wide, written.size - i), written.step},
                              {std::min(tall, read.size - j), read.step}, run);
              });
}

TensorData converted(const TensorData& tensor, DType type, const Context& context) {
  if (tensor.dtype() == type) return tensor;
  TensorData result = context.allocate(type, tensor.shape());
  const Loop loop = quickestLoop(Opcode::Cast, tensor.dtype(), type);
  context.parallelFor(tensor.size(), grainFor(8), [&](Index begin, Index end) {
    loop(result.mutableBytes() + begin * widthOf(type),
         tensor.bytes().data() + begin * widthOf(tensor.dtype()), nullptr, nullptr,
         static_cast<std::size_t>(end - begin));
  });
  return result;
}

Index grainFor(Index operations) {
  // About five microseconds of multiplications, well above what handing over a piece takes.
  constexpr Index kWorthSharing = 1 << 18;
  return 1 + kWorthSharing / std::max<Index>(operations, 1);
}

}  // namespace nom::kernels::dense
