#include "Products.h"

#include "Strides.h"

namespace nom::kernels {

Products::Products(Shape a, Shape b) {
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  m = a[a.size() - 2];
  k = a.back();
  n = b.back();
  const std::size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  stridesOfA = broadcastStrides(a, contiguousStrides(a), a);
  stridesOfB = broadcastStrides(b, contiguousStrides(b), b);
  for (std::size_t axis = 0; axis + 2 < rank; ++axis)
    batch.push_back(a[axis] == 1 ? b[axis] : a[axis]);
  count = elementCount(batch);
  mergeAxes(batch, std::array{&stridesOfA, &stridesOfB});

  // Many matrices times one are one tall matrix times it.
  if (count > 1 && batch.size() == 1 && stridesOfB[0] == 0) m *= std::exchange(count, 1);
  batch.push_back(1);
}

std::int64_t Products::offsetOfA(std::int64_t product) const {
  return rowOffset(batch, stridesOfA, product);
}

std::int64_t Products::offsetOfB(std::int64_t product) const {
  return rowOffset(batch, stridesOfB, product);
}

}  // namespace nom::kernels
