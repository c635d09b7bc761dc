// Float32 matrix products, C = A B, on which the convolutions are built too.
//
// A is read in place, and B is packed. The order of each sum depends on the sizes alone, so a
// result is the same on any number of threads.
#pragma once

#include <vector>

#include "Grid.h"

namespace nom::kernels::dense {

/// Matrices that may lie in any order. Only the steps in A of the grids count.
struct Matrices {
  const float* data = nullptr;
  Grid batch, depth;
  Index columns = 0, columnStep = 1;
};

/// The matrices as [batch, panel, depth, column of the panel], filled up with zeros.
TensorData pack(const Loops& loops, const Matrices& matrices, const Context& context);

struct Product {
  const float* a = nullptr;
  /// Packed. It may have 16-bit floats, or bytes of two 4-bit codes; a slab at a time is widened.
  const TensorData* b = nullptr;
  /// For codes: [panel, block, zeros or scales, column of the panel], and the depth of a block.
  const TensorData* blocks = nullptr;
  Index blockDepth = 0;
  float* c = nullptr;
  /// The steps in B of `batch` count matrices.
  Grid batch, rows;
  /// Where the elements of a row of A are, from its start. Together they are B's depth.
  std::vector<Stretch> row;
  /// They are neighbours in C.
  Index columns = 0;
  Finish finish;
  /// Whether the matrices of B are the groups of a convolution, with scales and biases of their
  /// own.
  bool isGrouped = false;
};

void multiply(const Loops& loops, const Product& product, const Context& context);

/// Matrices A times contiguous vectors B. Nothing is packed, as each element is used once.
struct ThinProduct {
  const float *a = nullptr, *b = nullptr;
  float* c = nullptr;
  Grid batch;
  /// One of the two steps in A is 1.
  Grid::Axis results;
  Index depth = 0, depthStep = 1;
  Finish finish;
  /// Whether the results are the columns of one row, or else the rows of one column.
  bool makesRow = false;
};

void multiply(const Loops& loops, const ThinProduct& product, const Context& context);

}  // namespace nom::kernels::dense
