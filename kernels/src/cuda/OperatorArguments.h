// The argument of each kernel in Operators.cuh. The host and the device compile this same text.
#ifndef NOM_OPERATOR_ARGUMENTS_H
#define NOM_OPERATOR_ARGUMENTS_H

namespace nom::kernels::cuda {

using Long = long long;
using Pointer = unsigned long long;

enum : int { kMostWalkedAxes = 8, kImageAxes = 3, kLargestHead = 256 };

/// Turns an element's number into its offsets in two tensors. The innermost axis is the last.
struct Walk {
  Long rank, extents[kMostWalkedAxes], first[kMostWalkedAxes], second[kMostWalkedAxes];
};

/// The first thing that went wrong in a run, in the device's memory. A `size` of -1 says that the
/// divisor at `value` is zero, and any other that the index `value` is out of range.
struct Fault {
  Pointer stepPlusOne;
  Long value, size;
};

/// Where a kernel reports a fault, and which step it belongs to.
struct Reporting {
  Pointer fault, step;
};

// `count` is the number of threads' worth of work, and `width` the bytes that each moves.

struct CopyArguments {
  static constexpr const char* kName = "copy";
  Long count, width;
  Pointer from, to;
  Walk walk;
};

struct FillArguments {
  static constexpr const char* kName = "fill";
  Long count, width;
  Pointer to, bits;
};

/// A tuple of `depth` indices names a run of `length` elements. `walk` gives a tuple's offset in
/// the indices, and the offset in the data that its position alone causes.
struct Lookup {
  Pointer indices;
  Long indexWidth, depth, length, sizes[kMostWalkedAxes], strides[kMostWalkedAxes];
  Walk walk;
  Reporting reporting;
};

struct GatherArguments {
  static constexpr const char* kName = "gather";
  Long count, width;
  Pointer from, to;
  Lookup lookup;
};

enum Combining : int { kSum, kMean, kProduct, kMax, kMin, kArgMax, kArgMin };

/// Of several updates of one run the last wins. The first launch finds it, and the second writes.
struct ReplaceArguments {
  static constexpr const char* kName = "replace";
  Long count, width;
  Pointer updates, to, winners;
  Lookup lookup;
};

struct CombineArguments {
  static constexpr const char* kName = "combine";
  Long count;
  Pointer updates, to;
  Lookup lookup;
  Combining how;
};

struct ConvertArguments {
  static constexpr const char* kName = "convert";
  Long count;
  Pointer from, to;
};

struct RefuseZerosArguments {
  static constexpr const char* kName = "refuseZeros";
  Long count;
  Pointer from;
  Reporting reporting;
};

/// One level of a tree: each result's `length` elements become `parts` partial results.
struct ReduceArguments {
  static constexpr const char* kName = "reduce";
  Long count, parts, length, wholeLength;
  Pointer from, to, fromPlaces, toPlaces;
  Walk kept, reduced;
  Combining how;
  bool isFirst, arePartsInner, takesLast;
};

struct AccumulateArguments {
  static constexpr const char* kName = "accumulate";
  Long count, size, inner;
  Pointer from, to;
  bool multiplies, excludes, reverses;
};

/// An integer range has the first two numbers, and any other the last two.
struct RangeArguments {
  static constexpr const char* kName = "range";
  Long count;
  Pointer to, start, step;
  double realStart, realStep;
};

/// Position `at` of an axis is the sum of the taps from `starts[at]` up to `starts[at + 1]`.
struct BlendArguments {
  static constexpr const char* kName = "blend";
  Long count, fromSize, toSize, inner;
  Pointer from, to, starts, sources, weights;
};

/// Windows of `taps` taps, one for each position of `grid`, over an image of `size`.
struct Sliding {
  struct Axis {
    int size, taps, grid, stride, dilation, before, after;
  } axes[kImageAxes];
  Long area, taps, windows;
};

struct UnfoldArguments {
  static constexpr const char* kName = "unfold";
  Long count;
  Pointer from, to;
  Sliding sliding;
};

struct FoldArguments {
  static constexpr const char* kName = "fold";
  Long count, maps;
  Pointer from, to, bias;
  Sliding sliding;
};

struct ConvolveArguments {
  static constexpr const char* kName = "convolve";
  Long count, maps, mapsPerGroup, channelsPerGroup;
  Pointer from, to, weights, bias;
  Sliding sliding;
};

struct AddBiasArguments {
  static constexpr const char* kName = "addBias";
  Long count, maps, area;
  Pointer to, bias;
};

struct PoolArguments {
  static constexpr const char* kName = "pool";
  Long count;
  Pointer from, to, places;
  Sliding sliding;
  bool takesMax, countsPadding, isColumnMajor;
};

struct AttendArguments {
  static constexpr const char* kName = "attend";
  Long count;
  Pointer q, k, v, y, mask, lengths;
  AttentionSizes sizes;
  bool isMaskBool;
};

}  // namespace nom::kernels::cuda

#endif
