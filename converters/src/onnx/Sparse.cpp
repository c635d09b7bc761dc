#include "Sparse.h"

#include <algorithm>

#include "Schema.h"
#include "Wire.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::onnx {

TensorData SparseTensor::dense() const {
  const std::int64_t count = values.size();
  const Shape sizes = indices.rank() == 2 ? shape : Shape{elementCount(shape)};
  if (indices.size() != count * std::ssize(sizes) || (count > 0 && !isIntegral(indices.dtype())))
    fail("the indices of the sparse tensor '{}' do not fit its {} values", name, count);
  const std::size_t width = sizeOf(values.dtype());
  if (width == 0)
    fail("the sparse tensor '{}' cannot be run, as it holds {}", name, toString(values.dtype()));
  TensorData all = TensorData::allocate(values.dtype(), shape);
  std::fill_n(all.mutableBytes(), all.bytes().size(), std::byte{0});
  for (std::int64_t index = 0, next = 0; index < count; ++index) {
    std::int64_t offset = 0;
    for (const std::int64_t size : sizes) {
      const std::int64_t at = indices.intAt(next++);
      if (at < 0 || at >= size)
        fail("the sparse tensor '{}' has the index {}, for a size of {}", name, at, size);
      offset = offset * size + at;
    }
    std::copy_n(values.bytes().data() + index * width, width, all.mutableBytes() + offset * width);
  }
  return all;
}

SparseTensor decodeSparseTensor(std::string_view message, Source& source) {
  const DecodedTensor values = decodeTensor(findBytes(message, sparse_tensor::kValues), source);
  SparseTensor sparse{.name = std::string(values.name), .values = values.data};
  for (Fields field(message); field.next();) {
    if (field.tag() == sparse_tensor::kIndices)
      sparse.indices = decodeTensor(field.bytes(), source).data;
    if (field.tag() == sparse_tensor::kDims)
      field.forEachInteger([&](std::int64_t size) { sparse.shape.push_back(size); });
  }
  elementCount(sparse.shape);
  return sparse;
}

}  // namespace nom::onnx
