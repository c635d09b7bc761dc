#include "Strides.h"

namespace nom::kernels {

Shape contiguousStrides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcastStrides(const Shape& shape, const Shape& strides, const Shape& to) {
  Shape result(to.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result[to.size() - shape.size() + axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

void mergeAxes(Shape& shape, std::span<Shape* const> strides) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(strides, [&](const Shape* each) {
                          return (*each)[kept - 1] == (*each)[axis] * shape[axis];
                        });
    if (merges) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Shape* each : strides) (*each)[kept - 1] = (*each)[axis];
  }
  shape.resize(kept);
  for (Shape* each : strides) each->resize(kept);
  if (kept > 0) return;
  shape.push_back(1);
  for (Shape* each : strides) each->push_back(1);
}

}  // namespace nom::kernels
