#include "Tiling.h"

#include <algorithm>
#include <cstring>

#include "Strides.h"

namespace nom::kernels {
namespace {

constexpr std::int64_t kTileElements = 1 << 15;
/// What is gathered should stay in the first-level cache. A tile of a transposed load has enough
/// rows to use the whole of each line that it reads.
constexpr std::int64_t kGatheredElements = 1 << 12, kGatheredLength = 1 << 8;
/// Finding a tile takes about as long as gathering this many elements.
constexpr std::int64_t kSmallestTile = 128;
/// Fewer element operations than this are done before another thread has woken.
constexpr std::int64_t kWorthSharing = 1 << 18;

std::int64_t piecesOf(std::int64_t whole, std::int64_t piece) {
  return (whole + piece - 1) / piece;
}

/// A matrix in memory. Steps are in elements.
struct Strided {
  const std::byte* start;
  std::int64_t rows, columns, rowStep, columnStep;
};

template <std::int64_t kWidth>
void copyByColumns(std::byte* to, const Strided& from) {
  for (std::int64_t column = 0; column < from.columns; ++column) {
    for (std::int64_t row = 0; row < from.rows; ++row) {
      std::memcpy(to + (row * from.columns + column) * kWidth,
                  from.start + (row * from.rowStep + column * from.columnStep) * kWidth, kWidth);
    }
  }
}

void copyMatrix(std::byte* to, const Strided& from, std::int64_t width) {
  constexpr std::int64_t kFewColumns = 8;
  if (from.rows > 1 &&
      (from.columns < kFewColumns || (from.columnStep > 1 && from.rowStep < from.columnStep))) {
    switch (width) {
      case 1: return copyByColumns<1>(to, from);
      case 2: return copyByColumns<2>(to, from);
      case 4: return copyByColumns<4>(to, from);
      default: return copyByColumns<8>(to, from);
    }
  }
  for (std::int64_t row = 0; row < from.rows; ++row) {
    copyRow(to + row * from.columns * width, from.start + row * from.rowStep * width, from.columns,
            from.columnStep, static_cast<std::size_t>(width));
  }
}

}  // namespace

Tiling::Tiling(const Program& program, const Binding& binding, std::int64_t shortestRow)
    : program_(program), binding_(binding) {
  const Shape& extents = binding.extents;
  const bool hasRows = binding.rowAxes > 0;
  outerAxes_ = extents.size() - (hasRows ? binding.rowAxes : 1);
  if (!hasRows && outerAxes_ > 0 &&
      (extents.back() < shortestRow ||
       (outerAxes_ > 1 && extents.back() * extents[outerAxes_ - 1] < kSmallestTile))) {
    outerAxes_ = 0;
  }
  rows_ = sizeBetween(extents, 0, outerAxes_);
  run_ = outerAxes_ > 0 ? extents[outerAxes_ - 1] : 1;
  length_ = sizeBetween(extents, outerAxes_, extents.size());

  for (const Binding::Access& access : binding.loads) {
    bool isConstant = true, isContiguous = true;
    std::int64_t stride = 1;
    for (std::size_t axis = extents.size(); axis-- > outerAxes_; stride *= extents[axis]) {
      isConstant = isConstant && access.strides[axis] == 0;
      isContiguous = isContiguous && access.strides[axis] == stride;
    }
    loadVaries_.push_back(!isConstant && !program.loads[loadVaries_.size()].isPerRow);
    isGathered_.push_back(loadVaries_.back() && !isContiguous);
  }

  const bool gathers = std::ranges::count(isGathered_, true) > 0;
  const std::int64_t elements = gathers ? kGatheredElements : kTileElements;
  tileLength_ =
      hasRows ? length_ : std::min(length_, gathers && run_ > 1 ? kGatheredLength : elements);
  tileRows_ = std::clamp<std::int64_t>(elements / tileLength_, 1, run_);
  for (std::size_t load = 0; load < isGathered_.size(); ++load) {
    if (isGathered_[load])
      gatheredBytes_ += inLines(tileRows_ * tileLength_ * widthOf(program.loads[load].type));
  }
}

void Tiling::gather(std::size_t load, std::byte* to, const std::byte* from, std::int64_t first,
                    std::int64_t count) const {
  const Shape &extents = binding_.extents, &strides = binding_.loads[load].strides;
  const std::int64_t width = widthOf(program_.loads[load].type), columns = extents.back();
  const std::size_t above = extents.size() - 2;
  for (const std::int64_t end = first + count; first < end;) {
    const std::int64_t row = first / columns, column = first % columns;
    const Strided part{from + (rowOffset(extents, strides, row) + column * strides.back()) * width,
                       column > 0 ? 1
                                  : std::clamp<std::int64_t>((end - first) / columns, 1,
                                                             extents[above] - row % extents[above]),
                       std::min(end - first, columns - column), strides[above], strides.back()};
    copyMatrix(to, part, width);
    to += part.rows * part.columns * width;
    first += part.rows * part.columns;
  }
}

Stream Tiling::locate(std::size_t load, const std::byte* operand, Corner corner, const Tile& tile,
                      std::byte*& spare) const {
  const Shape &extents = binding_.extents, &strides = binding_.loads[load].strides;
  const std::int64_t width = widthOf(program_.loads[load].type);
  const std::byte* first = operand + binding_.loads[load].offset * width;
  const std::int64_t rowStep = outerAxes_ > 0 ? strides[outerAxes_ - 1] : 0;
  std::int64_t offset =
      loadVaries_[load] ? corner.column * (isGathered_[load] ? strides.back() : 1) : 0;
  for (std::int64_t axis = static_cast<std::int64_t>(outerAxes_) - 1, row = corner.row; row > 0;
       --axis) {
    offset +=
        row % extents[static_cast<std::size_t>(axis)] * strides[static_cast<std::size_t>(axis)];
    row /= extents[static_cast<std::size_t>(axis)];
  }
  if (!isGathered_[load]) return {const_cast<std::byte*>(first + offset * width), rowStep * width};

  const Stream stream{spare, tile.length * width};
  spare += inLines(tileRows_ * tileLength_ * width);
  if (outerAxes_ + 1 == extents.size()) {
    copyMatrix(stream.start,
               {first + offset * width, tile.rows, tile.length, rowStep, strides.back()}, width);
  } else {
    gather(load, stream.start, first, corner.row * length_ + corner.column,
           tile.rows * tile.length);
  }
  return stream;
}

void Tiling::run(const TileKernel& kernel, std::span<const std::byte* const> operands,
                 std::span<std::byte* const> results, const Context& context) const {
  const std::int64_t across = piecesOf(length_, tileLength_), down = piecesOf(run_, tileRows_);
  const std::int64_t work = tileRows_ * tileLength_ * std::ssize(program_.instructions);
  const std::int64_t scratchBytes = gatheredBytes_ + kernel.scratchBytes(tileLength_);
  const std::size_t loads = program_.loads.size();
  context.parallelFor(
      rows_ / run_ * down * across, piecesOf(kWorthSharing, work),
      [&](std::int64_t begin, std::int64_t end) {
        TensorData scratch =
            scratchBytes > 0 ? context.allocate(DType::UInt8, {scratchBytes}) : TensorData();
        std::vector<Stream> streams(loads + results.size());
        for (std::int64_t index = begin; index < end; ++index) {
          const std::int64_t band = index / across, inRun = band % down * tileRows_;
          const Corner corner{band / down * run_ + inRun, index % across * tileLength_};
          const Tile tile{std::min(tileRows_, run_ - inRun),
                          std::min(tileLength_, length_ - corner.column), streams,
                          scratch.mutableBytes() + gatheredBytes_};
          std::byte* spare = scratch.mutableBytes();
          for (std::size_t load = 0; load < loads; ++load)
            streams[load] =
                locate(load, operands[program_.loads[load].operand], corner, tile, spare);
          for (std::size_t store = 0; store < results.size(); ++store) {
            const std::int64_t width = widthOf(program_.storedType(store));
            const std::int64_t step = program_.stores[store].isPerRow ? width : length_ * width;
            streams[loads + store] = {results[store] + corner.row * step + corner.column * width,
                                      step};
          }
          kernel.run(tile);
        }
      });
}

}  // namespace nom::kernels
