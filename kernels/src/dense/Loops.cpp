#include "dense/Loops.h"

#include <algorithm>
#include <cmath>

#include "nomnigraph/Internal/Cpu.h"

// Sums are kept in arrays of vectors, which scalable vectors cannot form.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dense/Loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Only a loop that is unrolled whole leaves an array in registers.
#undef NOM_UNROLLED
#define NOM_UNROLLED _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace nom::kernels::dense::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Whole = hn::CappedTag<float, kMostLanes>;
using Single = hn::CappedTag<float, 1>;
template <typename D>
constexpr auto kLanesOf = static_cast<Index>(hn::MaxLanes(D()));
constexpr Index kLanes = kLanesOf<Whole>;

/// Calls `body(tag, first)` for whole vectors, and then for each element that is left.
template <typename Body>
HWY_INLINE void forEachVector(Index count, const Body& body) {
  Index at = 0;
  for (; at + kLanes <= count; at += kLanes) body(Whole(), at);
  if constexpr (kLanes > 8) {
    for (; at + 4 <= count; at += 4) body(hn::CappedTag<float, 4>(), at);
  }
  for (; at < count; ++at) body(Single(), at);
}

template <typename V>
HWY_INLINE void addProduct(V& sum, V a, V b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // Left to choose the form of the instruction, GCC moves the sums about and spills some.
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// These two give `b` if either is a NaN, as the instructions of x86 do.
template <typename V>
HWY_INLINE V larger(V a, V b) {
  return HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 ? hn::Max(a, b)
                                                          : hn::IfThenElse(hn::Gt(a, b), a, b);
}

template <typename V>
HWY_INLINE V smaller(V a, V b) {
  return HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 ? hn::Min(a, b)
                                                          : hn::IfThenElse(hn::Lt(a, b), a, b);
}

template <typename V>
HWY_INLINE V clamped(V x, V low, V high) {
  return smaller(high, larger(low, x));
}

template <typename D>
HWY_INLINE hn::Vec<D> finished(D d, hn::Vec<D> sum, const Finish& finish, Index column,
                               Index offset) {
  if (finish.scale) sum = hn::Mul(sum, hn::LoadU(d, finish.scale + column));
  if (finish.bias) sum = hn::Add(sum, hn::LoadU(d, finish.bias + column));
  if (finish.residual) sum = hn::Add(sum, hn::LoadU(d, finish.residual + offset));
  return clamped(sum, hn::Set(d, finish.low), hn::Set(d, finish.high));
}

template <int kRows, int kVectors>
HWY_INLINE void addOuterProduct(hn::Vec<Whole> (&sums)[kRows][kVectors],
                                const float* const (&rows)[kRows], Index k, const float* panel) {
  const Whole d;
  hn::Vec<Whole> b[kVectors];
  NOM_UNROLLED for (int v = 0; v < kVectors; ++v) b[v] = hn::LoadU(d, panel + v * kLanes);
  NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
    const auto a = hn::Set(d, rows[row][k]);
    NOM_UNROLLED for (int v = 0; v < kVectors; ++v) addProduct(sums[row][v], a, b[v]);
  }
}

/// As `finished`, but asks each question once for all sums.
template <int kRows, int kVectors>
HWY_INLINE void storeTile(hn::Vec<Whole> (&sums)[kRows][kVectors], const Tile& tile) {
  const Whole d;
  Index starts[kRows];
  NOM_UNROLLED for (int row = 0; row < kRows; ++row) starts[row] = tile.rowsOfC[row];
  const auto forEach = [&](const auto& body) HWY_ATTR {
    NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
      NOM_UNROLLED for (int v = 0; v < kVectors; ++v) body(sums[row][v], starts[row], v * kLanes);
    }
  };
  const auto add = [&](const float* matrix) HWY_ATTR {
    forEach([&](auto& sum, Index start, Index column)
                HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, matrix + start + column)); });
  };
  float* const c = tile.c;
  if (tile.adds) add(c);
  if (const Finish* finish = tile.finish) {
    if (const float* scale = finish->scale) {
      forEach([&](auto& sum, Index /*start*/, Index column)
                  HWY_ATTR { sum = hn::Mul(sum, hn::LoadU(d, scale + column)); });
    }
    if (const float* bias = finish->bias) {
      forEach([&](auto& sum, Index /*start*/, Index column)
                  HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, bias + column)); });
    }
    if (finish->residual) add(finish->residual);
    if (finish->low != Finish().low || finish->high != Finish().high) {
      const auto low = hn::Set(d, finish->low), high = hn::Set(d, finish->high);
      forEach([&](auto& sum, Index /*start*/, Index /*column*/)
                  HWY_ATTR { sum = clamped(sum, low, high); });
    }
  }
  forEach([&](auto& sum, Index start, Index column)
              HWY_ATTR { hn::StoreU(sum, d, c + start + column); });
}

template <int kRows, int kVectors>
HWY_FLATTEN void multiplyTile(const Tile& tile) {
  const Whole d;
  hn::Vec<Whole> sums[kRows][kVectors];
  const float* const residual =
      tile.finish && tile.finish->residual ? tile.finish->residual : tile.c;
  NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
    NOM_UNROLLED for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
    __builtin_prefetch(tile.c + tile.rowsOfC[row]);
    __builtin_prefetch(residual + tile.rowsOfC[row]);
  }

  const float* panel = tile.panel;
  std::uintptr_t ahead = tile.ahead;
  for (const Stretch& stretch : tile.stretches) {
    const float* rows[kRows];
    NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
      rows[row] = tile.a + (tile.rowsOfA[row] + stretch.offset);
    }
    Index k = 0;
    for (const Index whole = stretch.length & ~3; k < whole; k += 4, panel += 8 * kLanes) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      ahead += tile.aheadStep;
      NOM_UNROLLED for (Index step = 0; step < 4; ++step) {
        addOuterProduct(sums, rows, k + step, panel + step * 2 * kLanes);
      }
    }
    for (; k < stretch.length; ++k, panel += 2 * kLanes) addOuterProduct(sums, rows, k, panel);
  }

  storeTile(sums, tile);
}

template <int kRows>
HWY_INLINE void dotSomeRows(float* sums, const float* matrix, Index step, const float* vector,
                            Index depth) {
  const Whole d;
  hn::Vec<Whole> parts[kRows];
  NOM_UNROLLED for (int row = 0; row < kRows; ++row) parts[row] = hn::Zero(d);
  Index k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    const auto x = hn::LoadU(d, vector + k);
    NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
      parts[row] = hn::MulAdd(hn::LoadU(d, matrix + row * step + k), x, parts[row]);
    }
  }
  NOM_UNROLLED for (int row = 0; row < kRows; ++row) {
    float sum = hn::GetLane(hn::SumOfLanes(d, parts[row]));
    for (Index last = k; last < depth; ++last) sum += matrix[row * step + last] * vector[last];
    sums[row] = sum;
  }
}

void dotRows(float* sums, Index count, const float* matrix, Index step, const float* vector,
             Index depth) {
  Index row = 0;
  for (; row + 4 <= count; row += 4)
    dotSomeRows<4>(sums + row, matrix + row * step, step, vector, depth);
  for (; row < count; ++row) dotSomeRows<1>(sums + row, matrix + row * step, step, vector, depth);
}

template <int kRows>
HWY_INLINE void addSomeRows(float* sums, Index count, const float* matrix, Index step,
                            const float* vector) {
  forEachVector(count, [&](auto d, Index at) HWY_ATTR {
    auto sum = hn::LoadU(d, sums + at);
    NOM_UNROLLED for (int k = 0; k < kRows; ++k) {
      sum = hn::MulAdd(hn::Set(d, vector[k]), hn::LoadU(d, matrix + k * step + at), sum);
    }
    hn::StoreU(sum, d, sums + at);
  });
}

void addRows(float* sums, Index count, const float* matrix, Index step, const float* vector,
             Index depth) {
  Index k = 0;
  for (; k + 4 <= depth; k += 4) addSomeRows<4>(sums, count, matrix + k * step, step, vector + k);
  for (; k < depth; ++k) addSomeRows<1>(sums, count, matrix + k * step, step, vector + k);
}

void decodeNibbles(float* panel, const std::uint8_t* codes, const float* zeros, const float* scales,
                   Index depth) {
  const Whole d;
  const hn::RebindToSigned<Whole> ints;
  const auto firstZero = hn::LoadU(d, zeros), secondZero = hn::LoadU(d, zeros + kLanes);
  const auto firstScale = hn::LoadU(d, scales), secondScale = hn::LoadU(d, scales + kLanes);
  for (Index k = 0; k < depth; ++k, codes += kLanes, panel += 2 * kLanes) {
    const auto both = hn::PromoteTo(ints, hn::LoadU(hn::Rebind<std::uint8_t, Whole>(), codes));
    hn::StoreU(
        hn::Mul(hn::Sub(hn::ConvertTo(d, hn::And(both, hn::Set(ints, 15))), firstZero), firstScale),
        d, panel);
    hn::StoreU(hn::Mul(hn::Sub(hn::ConvertTo(d, hn::ShiftRight<4>(both)), secondZero), secondScale),
               d, panel + kLanes);
  }
}

/// For a body that may be done twice: a last vector that is not full overlaps the one before.
template <typename Body>
HWY_INLINE void coverWithVectors(Index count, const Body& body) {
  const auto cover = [&](auto d) HWY_ATTR {
    constexpr Index kSize = kLanesOf<decltype(d)>;
    if (count < kSize) return false;
    for (Index at = 0; at < count; at += kSize) body(d, std::min(at, count - kSize));
    return true;
  };
  if (cover(Whole())) return;
  if constexpr (kLanes > 4) {
    if (cover(hn::CappedTag<float, 4>())) return;
  }
  cover(Single());
}

/// Whether one channel of a window holds nothing but NaNs.
bool isAllNan(const Line& line, const float* x) {
  return std::ranges::all_of(line.taps,
                             [&](const Line::Tap& tap) { return std::isnan(x[tap.pixel]); });
}

/// The maxima start from minus infinity, which those of NaNs alone must not stay.
HWY_NOINLINE void restoreNans(const Line& line, Index first, Index windows, Index firstChannel,
                              Index channels) {
  for (Index window = first; window < first + windows; ++window) {
    for (Index channel = firstChannel; channel < firstChannel + channels; ++channel) {
      const float* x = line.x + (window * line.stepOfX + channel);
      if (isAllNan(line, x)) line.y[window * line.stepOfY + channel] = x[line.taps.back().pixel];
    }
  }
}

enum class Pooling : std::uint8_t { Weighted, Maximum, Mean };

template <Pooling kPooling, int kWindows, typename D>
HWY_INLINE void poolSomeWindows(D d, const Line& line, Index first, Index channel) {
  constexpr Index kSize = kLanesOf<D>;
  const auto start =
      hn::Set(d, kPooling == Pooling::Maximum ? -std::numeric_limits<float>::infinity() : 0);
  hn::Vec<D> results[kWindows];
  NOM_UNROLLED for (int at = 0; at < kWindows; ++at) results[at] = start;
  const Index stepOfX = line.stepOfX, stepOfY = line.stepOfY;
  for (const Line::Tap& tap : line.taps) {
    const float* pixel = line.x + (first * stepOfX + channel + tap.pixel);
    NOM_UNROLLED for (int at = 0; at < kWindows; ++at) {
      const auto x = hn::LoadU(d, pixel + at * stepOfX);
      auto& result = results[at];
      if constexpr (kPooling == Pooling::Weighted) {
        result = hn::MulAdd(x, hn::LoadU(d, line.weights + tap.weights + channel), result);
      } else if constexpr (kPooling == Pooling::Maximum) {
        result = larger(x, result);
      } else {
        result = hn::Add(result, x);
      }
    }
  }

  float* const y = line.y + first * stepOfY;
  if (kPooling == Pooling::Weighted && line.maps > 1) {
    const Index maps = line.maps;
    float sums[kWindows][kSize];
    NOM_UNROLLED for (int at = 0; at < kWindows; ++at) hn::StoreU(results[at], d, sums[at]);
    for (int at = 0; at < kWindows; ++at) {
      NOM_UNROLLED for (Index lane = 0; lane < kSize; ++lane) {
        y[at * stepOfY + (channel + lane) * maps] = sums[at][lane];
      }
    }
    return;
  }
  const Finish finish = line.finish;
  auto least = results[0];
  NOM_UNROLLED for (int at = 0; at < kWindows; ++at) {
    auto result = results[at];
    if constexpr (kPooling == Pooling::Weighted)
      result = finished(d, result, finish, channel, (first + at) * stepOfY + channel);
    if constexpr (kPooling == Pooling::Maximum) least = hn::Min(least, result);
    if constexpr (kPooling == Pooling::Mean) result = hn::Div(result, hn::Set(d, line.divisor));
    hn::StoreU(result, d, y + at * stepOfY + channel);
  }
  if (kPooling == Pooling::Maximum && !hn::AllFalse(d, hn::Eq(least, start)))
    restoreNans(line, first, kWindows, channel, kSize);
}

template <Pooling kPooling>
HWY_FLATTEN HWY_NOINLINE void poolLine(const Line& given) {
  const Line line = given;
  const auto pool = [&](auto windows, Index first) HWY_ATTR {
    coverWithVectors(line.channels, [&](auto d, Index channel) HWY_ATTR {
      poolSomeWindows<kPooling, decltype(windows)::value>(d, line, first, channel);
    });
  };
  Index at = 0;
  for (; at + 8 <= line.windows; at += 8) pool(std::integral_constant<int, 8>(), at);
  for (; at + 4 <= line.windows; at += 4) pool(std::integral_constant<int, 4>(), at);
  for (; at < line.windows; ++at) pool(std::integral_constant<int, 1>(), at);
}

HWY_FLATTEN void weighLine(const Line& line) {
  if (line.maps == 1) return poolLine<Pooling::Weighted>(line);
  // The sums of one map lie scattered, so they are finished once all maps are there.
  Line map = line;
  for (Index index = 0; index < line.maps; ++index, ++map.y, map.weights += line.channels)
    poolLine<Pooling::Weighted>(map);
  const Finish finish = line.finish;
  for (Index window = 0; window < line.windows; ++window) {
    const Index start = window * line.stepOfY;
    float* const y = line.y + start;
    forEachVector(line.channels * line.maps, [&](auto d, Index at) HWY_ATTR {
      hn::StoreU(finished(d, hn::LoadU(d, y + at), finish, at, start + at), d, y + at);
    });
  }
}

template <typename V>
HWY_INLINE void spreadFour(V& a, V& b, V& c, V& d) {
  const V sum = hn::Add(b, c), difference = hn::Sub(c, b);
  a = hn::Sub(a, c);
  d = hn::Sub(b, d);
  b = sum;
  c = difference;
}

HWY_FLATTEN void toPoints(const Patch& given) {
  const Patch patch = given;
  forEachVector(patch.channels, [&](auto d, Index channel) HWY_ATTR {
    hn::Vec<decltype(d)> x[4][4];
    NOM_UNROLLED for (int i = 0; i < 4; ++i) {
      NOM_UNROLLED for (int j = 0; j < 4; ++j) {
        x[i][j] = hn::LoadU(d, patch.pixels + i * patch.rowStep + j * patch.channels + channel);
      }
      spreadFour(x[i][0], x[i][1], x[i][2], x[i][3]);
    }
    NOM_UNROLLED for (int j = 0; j < 4; ++j) {
      spreadFour(x[0][j], x[1][j], x[2][j], x[3][j]);
      NOM_UNROLLED for (int i = 0; i < 4; ++i) {
        hn::StoreU(x[i][j], d, patch.points + (4 * i + j) * patch.pointStep + channel);
      }
    }
  });
}

/// Leaves the two results in `a` and `b`.
template <typename V>
HWY_INLINE void gatherFour(V& a, V& b, V c, V d) {
  a = hn::Add(hn::Add(a, b), c);
  b = hn::Sub(hn::Sub(b, c), d);
}

HWY_FLATTEN bool fromPoints(const Patch& given, Index rows, Index columns,
                            const Finish& givenFinish) {
  const Patch patch = given;
  const Finish finish = givenFinish;
  bool isFinite = true;
  forEachVector(patch.channels, [&](auto d, Index channel) HWY_ATTR {
    hn::Vec<decltype(d)> y[4][4];
    NOM_UNROLLED for (int j = 0; j < 4; ++j) {
      NOM_UNROLLED for (int i = 0; i < 4; ++i) {
        y[i][j] = hn::LoadU(d, patch.points + (4 * i + j) * patch.pointStep + channel);
      }
      gatherFour(y[0][j], y[1][j], y[2][j], y[3][j]);
    }
    auto total = hn::Zero(d);
    NOM_UNROLLED for (int i = 0; i < 2; ++i) {
      gatherFour(y[i][0], y[i][1], y[i][2], y[i][3]);
      NOM_UNROLLED for (int j = 0; j < 2; ++j) {
        if (i >= rows || j >= columns) continue;
        const Index offset = i * patch.rowStep + j * patch.channels + channel;
        total = hn::Add(total, y[i][j]);
        hn::StoreU(finished(d, y[i][j], finish, channel, offset), d, patch.pixels + offset);
      }
    }
    isFinite &= hn::AllTrue(d, hn::IsFinite(total));
  });
  return isFinite;
}

/// Adds to some rows of C, or sets them. Rows beyond the last repeat it, and are not stored.
template <typename T, typename D>
HWY_INLINE void multiplyRows(D d, const T* a, Index stepOfA, const T* panel, T* c, Index stepOfC,
                             std::array<Index, 3> sizes, bool adds) {
  constexpr Index kWidth = 2 * kLanesOf<D>;
  const auto [rows, depth, columns] = sizes;
  const T* starts[kTileRows];
  hn::Vec<D> sums[kTileRows][2];
  NOM_UNROLLED for (Index row = 0; row < kTileRows; ++row) {
    starts[row] = a + std::min(row, rows - 1) * stepOfA;
    sums[row][0] = sums[row][1] = hn::Zero(d);
  }
  for (Index inner = 0; inner < depth; ++inner, panel += kWidth) {
    const auto left = hn::Load(d, panel), right = hn::Load(d, panel + kWidth / 2);
    NOM_UNROLLED for (Index row = 0; row < kTileRows; ++row) {
      const auto factor = hn::Set(d, starts[row][inner]);
      sums[row][0] = hn::MulAdd(factor, left, sums[row][0]);
      sums[row][1] = hn::MulAdd(factor, right, sums[row][1]);
    }
  }
  HWY_ALIGN T all[kTileRows][kWidth];
  NOM_UNROLLED for (Index row = 0; row < kTileRows; ++row) {
    hn::Store(sums[row][0], d, all[row]);
    hn::Store(sums[row][1], d, all[row] + kWidth / 2);
  }
  for (Index row = 0; row < rows; ++row, c += stepOfC) {
    for (Index at = 0; at < columns; ++at) c[at] = adds ? c[at] + all[row][at] : all[row][at];
  }
}

template <typename T>
void multiplyUnpacked(const T* a, const T* b, T* c, std::array<Index, 3> sizes, Index step) {
  using D = hn::CappedTag<T, kMostLanes>;
  constexpr Index kWidth = 2 * kLanesOf<D>, kDepth = 256;
  const auto [rows, depth, columns] = sizes;
  HWY_ALIGN T panel[kDepth * kWidth];
  for (Index first = 0; first < depth; first += kDepth) {
    const Index count = std::min(kDepth, depth - first);
    for (Index column = 0; column < columns; column += kWidth) {
      const Index width = std::min(kWidth, columns - column);
      for (Index inner = 0; inner < count; ++inner) {
        const T* from = b + (first + inner) * step + column;
        T* to = panel + inner * kWidth;
        if (width == kWidth) {
          hwy::CopyBytes<kWidth * sizeof(T)>(from, to);
        } else {
          std::fill(std::copy_n(from, width, to), to + kWidth, 0);
        }
      }
      for (Index row = 0; row < rows; row += kTileRows) {
        multiplyRows(D(), a + row * depth + first, depth, panel, c + row * step + column, step,
                     {std::min(kTileRows, rows - row), count, width}, first > 0);
      }
    }
  }
}

const Loops* findLoops() {
  static constexpr Loops kLoops{.lanes = kLanes,
                                .tiles = {{{multiplyTile<1, 1>, multiplyTile<1, 2>},
                                           {multiplyTile<2, 1>, multiplyTile<2, 2>},
                                           {multiplyTile<3, 1>, multiplyTile<3, 2>},
                                           {multiplyTile<4, 1>, multiplyTile<4, 2>},
                                           {multiplyTile<5, 1>, multiplyTile<5, 2>},
                                           {multiplyTile<6, 1>, multiplyTile<6, 2>}}},
                                .dotRows = dotRows,
                                .addRows = addRows,
                                .decodeNibbles = decodeNibbles,
                                .depthwise = weighLine,
                                .maximum = poolLine<Pooling::Maximum>,
                                .mean = poolLine<Pooling::Mean>,
                                .toPoints = toPoints,
                                .fromPoints = fromPoints,
                                .unpacked = {multiplyUnpacked<float>, multiplyUnpacked<double>}};
  return &kLoops;
}

}  // namespace nom::kernels::dense::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nom::kernels::dense {

HWY_EXPORT(findLoops);

const Loops& bestLoops() {
#if HWY_TARGETS & HWY_AVX2
  if (chosenEngine() == Engine::Avx2) return *N_AVX2::findLoops();
#endif
  return *HWY_DYNAMIC_DISPATCH(findLoops)();
}

}  // namespace nom::kernels::dense
#endif
