#include "Tiling.h"

#include <algorithm>
#include <numeric>

#include "Copies.h"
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
constexpr std::int64_t kLeastToShare = 1 << 18;

using Axes = std::span<const std::int64_t>;

/// Whether the elements follow each other at one step.
bool isEven(Axes extents, Axes strides) {
  for (std::size_t axis = 1; axis < extents.size(); ++axis) {
    if (strides[axis - 1] != strides[axis] * extents[axis]) return false;
  }
  return true;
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
    const Axes along = Axes(access.strides).subspan(outerAxes_);
    const bool isConstant = std::ranges::count(along, 0) == std::ssize(along);
    const bool varies = !isConstant && !program.loads[sources_.size()].isPerRow;
    const bool isInPlace =
        !varies || (along.back() == 1 && isEven(Axes(extents).subspan(outerAxes_), along));
    loadVaries_.push_back(varies);
    sources_.push_back({isInPlace ? Reading::InPlace : Reading::Gathered});
  }

  const bool gathers = std::ranges::count(sources_, Reading::Gathered, &Source::reading) > 0;
  if (!gathers && run_ * length_ < kGatheredElements) joinRuns();
  const std::int64_t elements = gathers ? kGatheredElements : kTileElements;
  tileLength_ =
      hasRows ? length_ : std::min(length_, gathers && run_ > 1 ? kGatheredLength : elements);
  tileRows_ = std::clamp<std::int64_t>(elements / tileLength_, 1, run_);
  if (outerAxes_ == 0 && tileLength_ < length_) alignToPeriods();

  for (std::size_t load = 0; Source & source : sources_) {
    const std::int64_t width = widthOf(program.loads[load++].type);
    if (source.reading == Reading::InPlace) continue;
    source.gatheredAt = gatheredBytes_;
    gatheredBytes_ +=
        inLines(tileRows_ * (source.reading == Reading::GatheredByRow ? 1 : tileLength_) * width);
  }
}

void Tiling::joinRuns() {
  const auto isScattered = [&](std::size_t load) {
    return !isEven(Axes(binding_.extents).first(outerAxes_), binding_.loads[load].strides);
  };
  for (std::size_t load = 0; load < sources_.size(); ++load) {
    if (loadVaries_[load] && isScattered(load)) return;
  }
  for (std::size_t load = 0; load < sources_.size(); ++load) {
    if (isScattered(load)) sources_[load].reading = Reading::GatheredByRow;
  }
  run_ = rows_;
}

void Tiling::alignToPeriods() {
  constexpr std::int64_t kAlignment = 16;
  std::int64_t unit = kAlignment;
  for (std::size_t load = 0; load < sources_.size(); ++load) {
    if (sources_[load].reading != Reading::Gathered) continue;
    const Shape& strides = binding_.loads[load].strides;
    std::size_t axis = 0;
    while (strides[axis] == 0) ++axis;
    const std::int64_t common = std::lcm(unit, sizeBetween(binding_.extents, axis, strides.size()));
    if (common > tileLength_) continue;
    unit = common;
    sources_[load].reading = Reading::GatheredOnce;
  }
  tileLength_ -= tileLength_ % unit;
}

Stream Tiling::locate(std::size_t load, const std::byte* operand, Corner corner, const Tile& tile,
                      std::byte* scratch) const {
  const Axes extents = binding_.extents, strides = binding_.loads[load].strides;
  const std::int64_t width = widthOf(program_.loads[load].type);
  const std::byte* first = operand + binding_.loads[load].offset * width;
  const auto [reading, gatheredAt] = sources_[load];
  std::byte* gathered = scratch + gatheredAt;
  if (reading == Reading::GatheredByRow) {
    copyRange(gathered, first, extents.first(outerAxes_), strides.first(outerAxes_), width,
              corner.row, tile.rows);
    return {gathered, width};
  }
  if (reading != Reading::InPlace && outerAxes_ + 1 < extents.size()) {
    copyRange(gathered, first, extents, strides, width, corner.row * length_ + corner.column,
              tile.rows * tile.length);
    return {gathered, tile.length * width};
  }
  const std::int64_t rowStep = outerAxes_ > 0 ? strides[outerAxes_ - 1] : 0;
  const std::byte* start = first + (rowOffset(extents.first(outerAxes_ + 1), strides, corner.row) +
                                    (loadVaries_[load] ? corner.column * strides.back() : 0)) *
                                       width;
  if (reading == Reading::InPlace) return {const_cast<std::byte*>(start), rowStep * width};
  copyMatrix(gathered, {start, tile.rows, tile.length, rowStep, strides.back()}, width);
  return {gathered, tile.length * width};
}

void Tiling::run(const TileKernel& kernel, std::span<const std::byte* const> operands,
                 std::span<std::byte* const> results, const Context& context) const {
  const std::int64_t across = ceilDiv(length_, tileLength_), down = ceilDiv(run_, tileRows_);
  const std::int64_t work = tileRows_ * tileLength_ * std::ssize(program_.instructions);
  const std::int64_t scratchBytes = gatheredBytes_ + kernel.scratchBytes(tileLength_);
  const std::size_t loads = program_.loads.size();
  context.parallelFor(
      rows_ / run_ * down * across, ceilDiv(kLeastToShare, work),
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
          for (std::size_t load = 0; load < loads; ++load) {
            if (index > begin && sources_[load].reading == Reading::GatheredOnce) continue;
            streams[load] = locate(load, operands[program_.loads[load].operand], corner, tile,
                                   scratch.mutableBytes());
          }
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
