#include "Multiply.h"

#include <algorithm>

#include "cpu/SimdLoops.h"

namespace nom::kernels::dense {
namespace {

/// A panel this deep stays in the first-level cache while all rows of a block pass it.
constexpr Index kMostDepth = 384;
/// A block of rows stays in the second-level cache while all panels pass it.
constexpr Index kBlockElements = 56 << 10, kMostRows = 240;
/// A B that is this small stays there too, and short blocks then write C nearly in order.
constexpr Index kSmallB = 32 << 10, kFewRows = 48;

/// The rows of A cut into slabs of about equal depth.
class Slabs {
 public:
  struct Slab {
    std::size_t first = 0, count = 0;
    Index start = 0, depth = 0;
  };

  Slabs(const std::vector<Stretch>& row, Index depth)
      : most_(depth <= kMostDepth ? depth : ceilDiv(depth, 4 * ceilDiv(depth, kMostDepth)) * 4) {
    for (Stretch rest : row) {
      while (rest.length > 0) {
        if (slabs_.back().depth == most_)
          slabs_.push_back({stretches_.size(), 0, slabs_.back().start + most_, 0});
        const Index length = std::min(rest.length, most_ - slabs_.back().depth);
        stretches_.push_back({rest.offset, length});
        ++slabs_.back().count;
        slabs_.back().depth += length;
        rest = {rest.offset + length, rest.length - length};
      }
    }
  }

  Index mostDepth() const { return most_; }
  /// There is at least one, which may be empty.
  const std::vector<Slab>& all() const { return slabs_; }
  std::span<const Stretch> stretchesOf(const Slab& slab) const {
    return std::span(stretches_).subspan(slab.first, slab.count);
  }

 private:
  Index most_;
  std::vector<Stretch> stretches_;
  std::vector<Slab> slabs_{1};
};

using TileLoop = void (*)(const Tile&);

/// For columns that do not fill their vectors: tiles work on copies that do.
class NarrowPanel {
 public:
  NarrowPanel(const Finish* finish, Index columns) : columns_(columns), given_(finish) {
    if (!finish) return;
    const auto widened = [&](Row& to, const float* from) -> const float* {
      if (!from) return nullptr;
      to = {};
      copyFloats(to.data(), from, columns);
      return to.data();
    };
    finish_ = {widened(scale_, finish->scale), widened(bias_, finish->bias),
               finish->residual ? residual_.data() : nullptr, finish->low, finish->high};
  }

  void multiply(TileLoop loop, Tile tile, Index rows) {
    static constexpr std::array<Index, kTileRows> kRows{0,          kWidth,     2 * kWidth,
                                                        3 * kWidth, 4 * kWidth, 5 * kWidth};
    const Index* const rowsOfC = std::exchange(tile.rowsOfC, kRows.data());
    float* const c = std::exchange(tile.c, sums_.data());
    const auto widen = [&](float* to, const float* from) {
      std::fill_n(to, rows * kWidth, 0.0F);
      for (Index row = 0; row < rows; ++row)
        copyFloats(to + kRows[row], from + rowsOfC[row], columns_);
    };
    if (tile.adds) widen(sums_.data(), c);
    if (finish_.residual) widen(residual_.data(), given_->residual);
    if (given_) tile.finish = &finish_;
    loop(tile);
    for (Index row = 0; row < rows; ++row)
      copyFloats(c + rowsOfC[row], sums_.data() + kRows[row], columns_);
  }

 private:
  static constexpr Index kWidth = 2 * kMostLanes;
  using Row = std::array<float, kWidth>;

  Index columns_;
  const Finish* given_;
  Finish finish_;
  Row scale_, bias_;
  std::array<float, kTileRows * kWidth> sums_, residual_;
};

/// A task is one panel of B for one block of rows.
class Multiplication {
 public:
  Multiplication(const Loops& loops, const Product& product)
      : loops_(loops),
        product_(product),
        panels_(product.b->shape()[1]),
        depth_(product.b->shape()[2]),
        rows_(product.rows.count()),
        matrices_(product.batch.count()),
        slabs_(product.row, depth_) {
    const Index most = depth_ * product.columns <= kSmallB
                           ? kFewRows
                           : std::min(kMostRows, kBlockElements / slabs_.mostDepth());
    blockRows_ = ceilDiv(ceilDiv(rows_, ceilDiv(rows_, most)), kTileRows) * kTileRows;
    blocks_ = ceilDiv(rows_, blockRows_);
  }

  void run(const Context& context) const {
    // With few rows, reading the panel is what takes the time.
    const Index each = blockRows_ * loops_.panelWidth() * (depth_ + 8);
    context.parallelFor(matrices_ * blocks_ * panels_, grainFor(each), [&](Index begin, Index end) {
      while (begin < end) {
        const Index first = begin % panels_;
        const Index count = std::min(end - begin, panels_ - first);
        multiplyBlock(begin / panels_, first, first + count);
        begin += count;
      }
    });
  }

 private:
  void multiplyBlock(Index block, Index firstPanel, Index endPanel) const {
    // Groups share the cache lines of a pixel, so they all take their turn at a block of rows.
    const bool isGrouped = product_.isGrouped;
    const Offsets matrix = product_.batch.at(isGrouped ? block % matrices_ : block / blocks_);
    const Index firstRow = (isGrouped ? block / matrices_ : block % blocks_) * blockRows_;
    const Index rows = std::min(blockRows_, rows_ - firstRow), width = loops_.panelWidth();
    std::array<Index, kMostRows> inA, inC;
    product_.rows.list(firstRow, rows, inA.data(), inC.data());

    const Index rowBytes = product_.b->shape()[3] * widthOf(product_.b->dtype());
    const auto panelAt = [&](Index panel, Index start) {
      return product_.b->bytes().data() +
             ((matrix.b * panels_ + panel) * depth_ + start) * rowBytes;
    };
    alignas(64) std::array<float, kMostDepth * 2 * kMostLanes> widened;
    for (const Slabs::Slab& slab : slabs_.all()) {
      const bool isLast = &slab == &slabs_.all().back();
      for (Index panel = firstPanel; panel < endPanel; ++panel) {
        const Index column = panel * width;
        const Finish finish = product_.finish.from(
            column + (isGrouped ? matrix.b * product_.columns : 0), matrix.c + column);
        const std::byte* next = panel + 1 < endPanel ? panelAt(panel + 1, slab.start)
                                : isLast             ? panelAt(endPanel, 0)
                                                     : panelAt(firstPanel, slab.start + slab.depth);
        multiplyPanel({.a = product_.a + matrix.a,
                       .rowsOfA = inA.data(),
                       .stretches = slabs_.stretchesOf(slab),
                       .panel = asFloats(panelAt(panel, slab.start), panel, slab, widened.data()),
                       .c = product_.c + matrix.c + column,
                       .rowsOfC = inC.data(),
                       .adds = slab.start > 0,
                       .finish = isLast ? &finish : nullptr,
                       .ahead = reinterpret_cast<std::uintptr_t>(next)},
                      rows, std::min(width, product_.columns - column), slab.depth);
      }
    }
  }

  const float* asFloats(const std::byte* packed, Index panel, const Slabs::Slab& slab,
                        float* room) const {
    const Index width = loops_.panelWidth(), each = product_.blockDepth;
    if (!widen_ && !product_.blocks) return reinterpret_cast<const float*>(packed);
    if (widen_)
      widen_(room, packed, nullptr, nullptr, static_cast<std::size_t>(slab.depth * width));
    for (Index k = 0; product_.blocks && k < slab.depth;) {
      const Index block = (slab.start + k) / each,
                  count = std::min(slab.depth - k, (block + 1) * each - slab.start - k);
      const float* zeros =
          floatsOf(*product_.blocks) + (panel * product_.blocks->shape()[1] + block) * 2 * width;
      loops_.decodeNibbles(room + k * width,
                           reinterpret_cast<const std::uint8_t*>(packed) + k * loops_.lanes, zeros,
                           zeros + width, count);
      k += count;
    }
    return room;
  }

  void multiplyPanel(Tile tile, Index rows, Index columns, Index depth) const {
    // Weights come from memory, so the tiles share the fetching of the next panel among them.
    const Index tiles = ceilDiv(rows, kTileRows);
    tile.aheadStep = std::min<Index>(64, ceilDiv(16 * loops_.panelWidth(), tiles));
    // A tile of very few rows would wait for its own sums, so all get about as many.
    const Index least = rows / tiles, taller = rows % tiles;
    const bool isNarrow = (columns & (loops_.lanes - 1)) != 0;
    NarrowPanel narrow(isNarrow ? tile.finish : nullptr, columns);
    for (Index index = 0; index < tiles; ++index) {
      const Index count = least + (index < taller ? 1 : 0);
      const TileLoop loop = loops_.tiles[count - 1][columns > loops_.lanes ? 1 : 0];
      if (isNarrow) {
        narrow.multiply(loop, tile, count);
      } else {
        loop(tile);
      }
      tile.rowsOfA += count;
      tile.rowsOfC += count;
      tile.ahead += tile.aheadStep * (depth / 4);
    }
  }

  const Loops& loops_;
  const Product& product_;
  Index panels_, depth_, rows_, matrices_;
  Slabs slabs_;
  Loop widen_ = isHalf(product_.b->dtype())
                    ? quickestLoop(Opcode::Cast, product_.b->dtype(), DType::Float32)
                    : nullptr;
  Index blockRows_ = 0, blocks_ = 0;
};

float finished(float sum, const Finish& finish) {
  if (finish.scale) sum *= *finish.scale;
  if (finish.bias) sum += *finish.bias;
  if (finish.residual) sum += *finish.residual;
  return std::min(std::max(sum, finish.low), finish.high);
}

}  // namespace

TensorData pack(const Loops& loops, const Matrices& matrices, const Context& context) {
  const Index width = loops.panelWidth(), depth = matrices.depth.count();
  const Index panels = ceilDiv(matrices.columns, width), count = matrices.batch.count();
  TensorData packed = context.allocate(DType::Float32, {count, panels, depth, width});
  if (packed.size() == 0) return packed;

  const auto copyPanels = [&](Index first, Index many, Index columns) {
    Grid grid;
    const auto addAll = [&](const Grid& axes, Index step) {
      step *= axes.count();
      for (const Grid::Axis& axis : axes.axes())
        grid.add(axis.size, {.a = axis.step.a, .c = step /= axis.size});
    };
    addAll(matrices.batch, panels * depth * width);
    grid.add(many, {.a = width * matrices.columnStep, .c = depth * width});
    addAll(matrices.depth, width);
    grid.add(columns, {.a = matrices.columnStep, .c = 1});
    copyGrid(mutableFloatsOf(packed) + first * depth * width,
             matrices.data + first * width * matrices.columnStep, grid, context);
  };
  const Index whole = matrices.columns / width;
  copyPanels(0, whole, width);
  if (whole < panels) {
    for (Index matrix = 0; matrix < count; ++matrix) {
      std::fill_n(mutableFloatsOf(packed) + (matrix * panels + whole) * depth * width,
                  depth * width, 0.0F);
    }
    copyPanels(whole, 1, matrices.columns % width);
  }
  return packed;
}

void multiply(const Loops& loops, const Product& product, const Context& context) {
  if (product.batch.count() == 0 || product.rows.count() == 0 || product.columns == 0) return;
  Multiplication(loops, product).run(context);
}

void multiply(const Loops& loops, const ThinProduct& product, const Context& context) {
  constexpr Index kMostResults = 1024;
  // Rows that are added up are read in long pieces. Long sums are made in parts, for accuracy.
  const bool dots = product.depthStep == 1;
  const Index each = dots ? 64 : kMostResults, partDepth = dots ? 4096 : 256;
  const Index size = product.results.size, pieces = ceilDiv(size, each);
  const Offsets step = product.results.step;
  const auto multiplyPiece = [&](Index task) {
    const Offsets matrix = product.batch.at(task / pieces);
    const Index first = task % pieces * each, count = std::min(each, size - first);
    std::array<float, kMostResults> sums, part;
    std::fill_n(sums.begin(), count, 0.0F);
    for (Index k = 0; k < product.depth; k += partDepth) {
      std::fill_n(part.begin(), count, 0.0F);
      (dots ? loops.dotRows : loops.addRows)(
          part.data(), count, product.a + matrix.a + first * step.a + k * product.depthStep,
          dots ? step.a : product.depthStep, product.b + matrix.b + k,
          std::min(partDepth, product.depth - k));
      for (Index at = 0; at < count; ++at) sums[at] += part[at];
    }
    for (Index at = 0; at < count; ++at) {
      const Index offset = matrix.c + (first + at) * step.c;
      product.c[offset] =
          finished(sums[at], product.finish.from(product.makesRow ? first + at : 0, offset));
    }
  };
  forEachTask(product.batch.count() * pieces, 4 * std::min(each, size) * product.depth, context,
              multiplyPiece);
}

}  // namespace nom::kernels::dense
