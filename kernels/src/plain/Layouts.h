// Where operators that move data find each element. The CPU's kernels and a device's both ask here.
// Only the settings among the operands need to be on the host. Each takes its result's shape.
#pragma once

#include <vector>

#include "Lanes.h"

namespace nom::kernels {

/// The result is the elements of the first operand that these strides reach, in order.
struct Reading {
  Shape shape, strides;
  std::int64_t offset = 0;
};

Reading readingOfTranspose(const KernelCall& call, const Shape& result);
Reading readingOfSlice(const KernelCall& call, const Shape& result);
Reading readingOfTile(const KernelCall& call, const Shape& result);

struct PaddedAxis {
  std::size_t axis = 0;
  /// For each position of the result, that of the operand, or kOutside.
  repr::Ints sources;
};

/// The axes that a Pad changes.
std::vector<PaddedAxis> paddedAxesOf(const KernelCall& call, const Shape& result);

struct Tap {
  std::int64_t source;
  double weight;
};

/// What a Resize does to one axis. Each list is empty, or has an item for each position of the
/// result.
struct Resampling {
  std::size_t axis = 0;
  repr::Ints nearest;
  std::vector<std::vector<Tap>> taps;
  /// With a region of interest: the position itself, or kOutside.
  repr::Ints inside;
};

std::vector<Resampling> resamplingsOf(const KernelCall& call, const Shape& result);

}  // namespace nom::kernels
