// The innermost float32 loops of products, convolutions and pools, for the processor at hand.
//
// Each runs its vectors along columns, which are the channels of an image. Offsets and steps count
// elements. An element's value depends neither on its place in a vector nor on its neighbours.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>

namespace nom::kernels::dense {

using Index = std::int64_t;

/// What happens to a sum before it is stored: `sum * scale + bias + residual`, clamped so that a
/// NaN stays one. Any pointer may be null.
struct Finish {
  /// One number for each column.
  const float *scale = nullptr, *bias = nullptr;
  /// Laid out as the result is.
  const float* residual = nullptr;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// For the part of the result that starts in `column`, at `offset`.
  Finish from(Index column, Index offset) const {
    return {scale ? scale + column : nullptr, bias ? bias + column : nullptr,
            residual ? residual + offset : nullptr, low, high};
  }
};

/// Neighbouring elements of a row.
struct Stretch {
  Index offset = 0, length = 0;
};

/// With two vectors each, these rows fill 12 of 16 registers.
inline constexpr Index kTileRows = 6;
inline constexpr Index kMostLanes = 16;

/// The part of a product whose sums fit the registers.
struct Tile {
  /// Row `i` of A is the `stretches` from `a + rowsOfA[i]`, one after the other.
  const float* a = nullptr;
  const Index* rowsOfA = nullptr;
  std::span<const Stretch> stretches;
  /// Two vectors for each element of such a row.
  const float* panel = nullptr;
  float* c = nullptr;
  const Index* rowsOfC = nullptr;
  /// Whether C holds an earlier part of the sums.
  bool adds = false;
  /// Null if there are more parts to come.
  const Finish* finish = nullptr;
  /// An address to bring into the cache meanwhile, and its bytes for every four rows of the panel.
  std::uintptr_t ahead = 0, aheadStep = 0;
};

/// Windows that follow each other. Each channel is a group of its own.
struct Line {
  const float* x = nullptr;
  float* y = nullptr;
  Index windows = 0, stepOfX = 0, stepOfY = 0, channels = 0;
  /// Where each pixel of a window is, and where the weights for its channels are.
  struct Tap {
    Index pixel = 0, weights = 0;
  };
  std::span<const Tap> taps;
  const float* weights = nullptr;
  /// The results of each channel, which are neighbours in `y`. A tap has a row of weights for each.
  Index maps = 1;
  /// Of a mean.
  float divisor = 1;
  Finish finish;
};

/// One tile of Winograd's F(2x2, 3x3): a square of pixels, and its 16 transformed ones.
struct Patch {
  float* pixels = nullptr;
  Index rowStep = 0, channels = 0;
  float* points = nullptr;
  Index pointStep = 0;
};

/// Sets C to A times B, where `sizes` are the rows, the depth and the columns. The rows of B and of
/// C are `step` apart.
template <typename T>
using Unpacked = void (*)(const T* a, const T* b, T* c, std::array<Index, 3> sizes, Index step);

struct Loops {
  Index lanes = 0;
  /// By the number of rows and then of vectors, each less one.
  std::array<std::array<void (*)(const Tile&), 2>, kTileRows> tiles{};

  /// `sums[i]` = the sum over k of `vector[k] * matrix[i * step + k]`.
  void (*dotRows)(float* sums, Index count, const float* matrix, Index step, const float* vector,
                  Index depth) = nullptr;
  /// `sums[i]` += the sum over k of `vector[k] * matrix[k * step + i]`.
  void (*addRows)(float* sums, Index count, const float* matrix, Index step, const float* vector,
                  Index depth) = nullptr;

  /// Turns `depth` rows of `lanes` bytes into rows of a panel: `(code - zero) * scale`. The low
  /// halves of the bytes are the first vector. `zeros` and `scales` have a number for each column.
  void (*decodeNibbles)(float* panel, const std::uint8_t* codes, const float* zeros,
                        const float* scales, Index depth) = nullptr;

  /// A maximum is a NaN only if the whole window is.
  void (*depthwise)(const Line&) = nullptr;
  void (*maximum)(const Line&) = nullptr;
  void (*mean)(const Line&) = nullptr;

  /// Reads 4 by 4 pixels.
  void (*toPoints)(const Patch&) = nullptr;
  /// Writes up to 2 by 2 pixels. Returns false if a sum was not finite.
  bool (*fromPoints)(const Patch&, Index rows, Index columns, const Finish&) = nullptr;

  /// For the plain evaluator, and for every type but float32.
  std::tuple<Unpacked<float>, Unpacked<double>> unpacked;

  Index panelWidth() const { return 2 * lanes; }
};

/// The widest, unless NOM_CPU asks for AVX2. What is packed for one set of loops fits no other.
const Loops& bestLoops();

}  // namespace nom::kernels::dense
