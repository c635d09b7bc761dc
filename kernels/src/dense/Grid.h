// Walking several arrays of floats in step, and copying between them.
#pragma once

#include <cstring>
#include <vector>

#include "Loops.h"
#include "Strides.h"
#include "nomnigraph/Internal/Kernel.h"

namespace nom::kernels::dense {

inline const float* floatsOf(const TensorData& tensor) { return tensor.values<float>().data(); }
inline float* mutableFloatsOf(TensorData& tensor) { return tensor.mutableValues<float>().data(); }

/// A position, or a step, in each of the three arrays of C = A B. A copy goes from A to C.
struct Offsets {
  Index a = 0, b = 0, c = 0;
};

/// Points that are numbered with the last axis fastest. Without axes there is one.
class Grid {
 public:
  struct Axis {
    Index size = 1;
    Offsets step;
  };

  /// Adds a last axis, unless its size is 1. It merges with the one before if it can.
  void add(Index size, Offsets step);
  /// Takes away the last axis, which has size 1 if there is none.
  Axis takeLast();

  const std::vector<Axis>& axes() const { return axes_; }
  Index count() const;
  Offsets at(Index point) const;
  /// The offsets in A and in C of `count` points, from `first` on.
  void list(Index first, Index count, Index* inA, Index* inC) const;

 private:
  std::vector<Axis> axes_;
};

/// Copies each point of the grid. It is quick whichever axes are contiguous on the two sides.
void copyGrid(float* to, const float* from, const Grid& grid, const Context& context);

/// As `castTo`, between the types that have a vector loop, and on all threads.
TensorData converted(const TensorData& tensor, DType type, const Context& context);

/// How many tasks of this many operations each are worth another thread.
Index grainFor(Index operations);

/// Calls `body` for each of `count` such tasks, on the threads that they are worth.
template <typename Body>
void forEachTask(Index count, Index operations, const Context& context, const Body& body) {
  context.parallelFor(count, grainFor(operations), [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) body(task);
  });
}

/// Quicker than a call of `memcpy` if there are few.
inline void copyFloats(float* to, const float* from, Index count) {
  if (count > 64) {
    std::memcpy(to, from, count * sizeof(float));
    return;
  }
  for (; count >= 4; count -= 4, to += 4, from += 4) std::memcpy(to, from, 4 * sizeof(float));
  if (count >= 2) std::memcpy(to, from, 2 * sizeof(float));
  if (count % 2 == 1) to[count - 1] = from[count - 1];
}

}  // namespace nom::kernels::dense
