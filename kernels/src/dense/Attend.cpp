// Attention in tiles. A block of queries meets the keys a chunk at a time, and its softmax is
// rescaled as the maximum grows, so the scores stay in the cache and memory is linear in the
// sequence.
#include <algorithm>
#include <bit>
#include <cmath>

#include "Attention.h"
#include "Multiply.h"
#include "Steps.h"
#include "cpu/SimdLoops.h"

namespace nom::kernels::dense {
namespace {

using namespace attention;

constexpr float kNever = -std::numeric_limits<float>::infinity();
constexpr Index kBlockRows = 8 * kTileRows, kChunk = 384;
/// So that rows of scores do not all fall into one set of the cache.
constexpr Index kScoreStep = kChunk + kMostLanes;
/// Packing keys and values pays off only for more queries than this.
constexpr Index kFewQueries = 4;

/// Whether no product of such elements can come near a mask of the lowest float.
bool isModest(const TensorData& tensor) {
  std::uint32_t excess = 0;
  // As integers, which the compiler turns into vectors.
  for (const float each : tensor.values<float>())
    excess |= std::bit_cast<std::uint32_t>(1e7F) - (std::bit_cast<std::uint32_t>(each) & INT32_MAX);
  return excess <= INT32_MAX;
}

class Attender {
 public:
  Attender(KernelCall& call, const AttentionSizes& sizes)
      : call_(call), s_(sizes), q_(widened(call.input(kQ))) {
    k_ = widened(withCache(kK, s_.size, s_.k));
    v_ = widened(withCache(kV, s_.valueSize, s_.v));
    if (call.has(kMask)) readMask();
    if (rowsOfGroup() <= kFewQueries && s_.keyStep == 1) return;
    const auto packed = [&](const TensorData& all, const AttentionSizes::Strides& strides,
                            Grid::Axis depth, Index columns, Index step) {
      Matrices matrices{.data = floatsOf(all), .columns = columns, .columnStep = step};
      matrices.batch.add(s_.batch, {.a = strides.batch});
      matrices.batch.add(s_.heads / s_.group, {.a = strides.head});
      matrices.depth.add(depth.size, depth.step);
      return pack(loops_, matrices, call.context);
    };
    packedKeys_ = packed(k_, s_.k, {s_.size, {.a = s_.keyStep}}, s_.keys, s_.k.row);
    packedValues_ = packed(v_, s_.v, {s_.keys, {.a = s_.v.row}}, s_.valueSize, 1);
  }

  void run() {
    TensorData y = call_.context.allocate(DType::Float32, call_.resultShape());
    const Index blocks = ceilDiv(rowsOfGroup(), kBlockRows),
                work =
                    std::min(rowsOfGroup() + 16, kBlockRows) * s_.keys * (s_.size + s_.valueSize);
    call_.context.parallelFor(
        s_.batch * s_.heads / s_.group * blocks, grainFor(work + 1), [&](Index begin, Index end) {
          TensorData room = TensorData::allocate(
              DType::Float32, {kBlockRows * (kScoreStep + sumStep_) + kMostLanes});
          const auto address = reinterpret_cast<std::uintptr_t>(floatsOf(room));
          float* const scores = mutableFloatsOf(room) + (0 - address) % 64 / sizeof(float);
          for (Index task = begin; task < end; ++task)
            attendBlock(task / blocks, task % blocks * kBlockRows, scores, mutableFloatsOf(y));
        });
    call_.results[0].tensor = converted(y, call_.input(kQ).dtype(), call_.context);
  }

 private:
  struct Row {
    /// The keys that can have a weight.
    Index first = 0, end = 0;
    Index inY = 0;
    const float* mask = nullptr;
    float most = kNever, total = 0;
  };

  Index rowsOfGroup() const { return s_.group * s_.queries; }
  TensorData widened(const TensorData& tensor) const {
    return converted(tensor, DType::Float32, call_.context);
  }

  /// Keys or values are copied once, into the result that shows them, and are read from there.
  TensorData withCache(std::size_t operand, Index size, AttentionSizes::Strides& strides) {
    const std::size_t past = operand + kPastKey - kK;
    const TensorData& fresh = call_.input(operand);
    if (operand >= call_.resultCount() && !call_.has(past)) return fresh;
    const Index heads = s_.heads / s_.group, width = widthOf(fresh.dtype()), row = size * width;
    TensorData all = call_.context.allocate(fresh.dtype(), {s_.batch, heads, s_.keys, size});
    forEachTask(s_.batch * heads, 16 * s_.keys * size + 1, call_.context, [&](Index matrix) {
      std::byte* to = all.mutableBytes() + matrix * s_.keys * row;
      if (s_.past > 0)
        to = std::copy_n(call_.input(past).bytes().data() + matrix * s_.past * row, s_.past * row,
                         to);
      for (Index key = 0; key < s_.keys - s_.past; ++key)
        to =
            std::copy_n(fresh.bytes().data() + (matrix / heads * strides.batch +
                                                matrix % heads * strides.head + key * strides.row) *
                                                   width,
                        row, to);
    });
    strides = stridesOfCache(s_, size);
    if (operand < call_.resultCount()) call_.results[operand].tensor = all;
    return all;
  }

  /// Finds the end of each row of the mask that hides its keys, as a causal one does.
  void readMask() {
    const TensorData& given = call_.input(kMask);
    mask_ = widened(given);
    if (given.dtype() == DType::Bool) {
      for (float& each : mask_.mutableValues<float>()) each = each != 0 ? 0 : kNever;
    }
    if (rowsOfGroup() <= kFewQueries || s_.maskLength == 0) return;
    for (const float* row = floatsOf(mask_); row < floatsOf(mask_) + mask_.size();
         row += s_.maskLength) {
      Index end = s_.maskLength;
      while (end > 0 && row[end - 1] < -1e38F) --end;
      maskEnds_.push_back(end > 0 && row[end - 1] > -1e30F ? end : s_.maskLength);
    }
    // A hidden key that is not finite must still show in the result.
    const bool hidesAny = std::ranges::min(maskEnds_) < s_.maskLength;
    if (!hidesAny || std::abs(s_.scale) > 1e4F || !isModest(q_) || !isModest(k_) || !isModest(v_))
      maskEnds_.clear();
  }

  Row rowOf(Index item, Index head, Index query) const {
    const auto offset = [&](const AttentionSizes::Strides& strides) {
      return item * strides.batch + head * strides.head + query * strides.row;
    };
    const bool hasLengths = call_.has(kLengths);
    const Index filled =
        hasLengths ? std::clamp<Index>(call_.input(kLengths).intAt(item), 0, Index{1} << 60)
                   : s_.keys;
    const Index position = query + (hasLengths ? filled - s_.queries : s_.past);
    const Index shown = maskEnds_.empty()
                            ? s_.maskLength
                            : maskEnds_[static_cast<std::size_t>(offset(s_.mask) / s_.maskLength)];
    return {s_.left < 0 ? 0 : std::max<Index>(position - s_.left, 0),
            std::min<Index>({filled, shown, s_.right < 0 ? s_.keys : position + s_.right + 1}),
            offset(s_.y), mask_ ? floatsOf(mask_) + offset(s_.mask) : nullptr};
  }

  /// Rows of A times `columns` of a packed matrix, from the row `start` of its panels.
  void multiplyBy(const float* panels, Index panelDepth, Index start, Index depth, Index columns,
                  Tile tile, Index rows) const {
    const Index width = loops_.panelWidth();
    const Stretch stretch{0, depth};
    tile.stretches = {&stretch, 1};
    for (Index column = 0; column < columns; column += width, tile.c += width) {
      tile.panel = panels + column * panelDepth + start * width;
      for (Tile part = tile; part.rowsOfA < tile.rowsOfA + rows;
           part.rowsOfA += kTileRows, part.rowsOfC += kTileRows)
        loops_.tiles[std::min(kTileRows, tile.rowsOfA + rows - part.rowsOfA) - 1]
                    [columns - column > loops_.lanes ? 1 : 0](part);
    }
  }

  /// Turns a row's products with the keys from `start` on into weights, and fades its sums.
  void weigh(Row& row, Index start, Index count, float* scores, float* sums) const {
    const Index from = std::clamp(row.first - start, Index{0}, count),
                to = std::clamp(row.end - start, from, count);
    const float before = row.most;
    const float sum =
        soften_({scores + from, row.mask && to > from ? row.mask + start + from : nullptr,
                 static_cast<std::size_t>(to - from), s_.scale, s_.softcap},
                row.most);
    std::fill(scores, scores + from, 0.0F);
    std::fill(scores + to, scores + count, 0.0F);
    if (row.most != before && before != kNever) {
      const float fading = std::exp(before - row.most);
      row.total *= fading;
      for (Index at = 0; at < sumStep_; ++at) sums[at] *= fading;
    }
    row.total += sum;
  }

  bool givesZeros(const Row& row) const {
    if (row.total > 0 || s_.zeros != AttentionSizes::kRowsThatSeeNothing)
      return !(row.total > 0) && s_.zeros == AttentionSizes::kAllSuchRows;
    return row.first >= row.end ||
           (row.mask && std::all_of(row.mask + row.first, row.mask + row.end,
                                    [](float each) { return each == kNever; }));
  }

  /// The heads of a group take turns at each query, so the rows of a block see about the same keys.
  void attendBlock(Index matrix, Index firstRow, float* scores, float* y) const {
    const Index count = std::min(kBlockRows, rowsOfGroup() - firstRow),
                keyHeads = s_.heads / s_.group, item = matrix / keyHeads;
    float* const sums = scores + kBlockRows * kScoreStep;
    std::fill_n(sums, count * sumStep_, 0.0F);
    std::array<Row, kBlockRows> rows;
    std::array<Index, kBlockRows> inQ, inScores, inSums;
    Index first = s_.keys, end = 0;
    for (Index at = 0; at < count; ++at) {
      const Index head = matrix % keyHeads * s_.group + (firstRow + at) % s_.group,
                  query = (firstRow + at) / s_.group;
      rows[at] = rowOf(item, head, query);
      inQ[at] = item * s_.q.batch + head * s_.q.head + query * s_.q.row;
      inScores[at] = at * kScoreStep;
      inSums[at] = at * sumStep_;
      first = std::min(first, rows[at].first);
      end = std::max(end, rows[at].end);
    }
    const auto matrixIn = [&](const TensorData& packed) {
      return floatsOf(packed) + matrix * sizeBetween(packed.shape(), 1, 4);
    };
    for (Index start = first - first % loops_.panelWidth(); start < end; start += kChunk) {
      const Index keys = std::min(kChunk, end - start);
      const auto chunkIn = [&](const TensorData& all, const AttentionSizes::Strides& strides) {
        return floatsOf(all) + item * strides.batch + matrix % keyHeads * strides.head +
               start * strides.row;
      };
      if (packedKeys_)
        multiplyBy(
            matrixIn(packedKeys_) + start * s_.size, s_.size, 0, s_.size, keys,
            {.a = floatsOf(q_), .rowsOfA = inQ.data(), .c = scores, .rowsOfC = inScores.data()},
            count);
      for (Index at = 0; at < count; ++at) {
        if (!packedKeys_)
          loops_.dotRows(scores + inScores[at], keys, chunkIn(k_, s_.k), s_.k.row,
                         floatsOf(q_) + inQ[at], s_.size);
        weigh(rows[at], start, keys, scores + inScores[at], sums + inSums[at]);
        if (!packedKeys_)
          loops_.addRows(sums + inSums[at], s_.valueSize, chunkIn(v_, s_.v), s_.v.row,
                         scores + inScores[at], keys);
      }
      if (packedKeys_)
        multiplyBy(matrixIn(packedValues_), s_.keys, start, keys, s_.valueSize,
                   {.a = scores,
                    .rowsOfA = inScores.data(),
                    .c = sums,
                    .rowsOfC = inSums.data(),
                    .adds = true},
                   count);
    }
    for (Index at = 0; at < count; ++at) {
      float* const to = y + rows[at].inY;
      const float factor = 1 / rows[at].total;
      for (Index column = 0; column < s_.valueSize; ++column)
        to[column] = sums[inSums[at] + column] * factor;
      if (givesZeros(rows[at])) std::fill_n(to, s_.valueSize, 0.0F);
    }
  }

  KernelCall& call_;
  const Loops& loops_ = bestLoops();
  const Soften soften_ = softenLoop();
  AttentionSizes s_;
  const Index sumStep_ = ceilDiv(s_.valueSize, 2 * kMostLanes) * 2 * kMostLanes;
  TensorData q_, k_, v_, mask_, packedKeys_, packedValues_;
  /// For each row of the mask; or empty.
  std::vector<Index> maskEnds_;
};

}  // namespace

Backend::Step attentionStep() {
  return [](KernelCall& call) {
    const std::optional<AttentionSizes> sizes = attentionSizesOf(call);
    if (!sizes || call.input(kQ).size() == 0 || sizes->keys == 0 || sizes->valueSize == 0)
      return false;
    Attender(call, *sizes).run();
    return true;
  };
}

}  // namespace nom::kernels::dense
