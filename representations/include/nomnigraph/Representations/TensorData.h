// A dense, row-major tensor in memory. Copies share their elements.
//
// The elements may be a view into a mapped file, where they can be unaligned and must not be
// written: only a tensor fresh from `allocate` is for writing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Representations/DType.h"

namespace nom {

using Shape = std::vector<std::int64_t>;

inline constexpr std::size_t kMaxRank = 32;

/// Throws for a negative size, or a product beyond 2^56.
std::int64_t elementCount(std::span<const std::int64_t> shape);
/// "[2,3]".
std::string toString(std::span<const std::int64_t> shape);

class TensorData {
 public:
  TensorData() = default;
  /// A view of `bytes`, which `owner` keeps alive. Throws unless they fit the type and shape.
  TensorData(DType dtype, Shape shape, std::span<const std::byte> bytes,
             std::shared_ptr<const void> owner);

  /// Uninitialised, and aligned to 64 bytes.
  static TensorData allocate(DType dtype, Shape shape);
  static TensorData copyOf(DType dtype, Shape shape, std::span<const std::byte> bytes);
  template <typename T>
  static TensorData of(Shape shape, const std::vector<T>& values) {
    return copyOf(dtypeOf<T>(), std::move(shape), std::as_bytes(std::span(values)));
  }
  /// Of rank 1.
  template <typename T>
  static TensorData of(const std::vector<T>& values) {
    return of({static_cast<std::int64_t>(values.size())}, values);
  }
  /// Of rank 0. A float is rounded to the type; throws if an integer type cannot hold the value.
  static TensorData scalar(DType dtype, double value);
  static TensorData integerScalar(DType dtype, std::int64_t value);

  /// False for a default-constructed tensor.
  explicit operator bool() const { return dtype_ != DType::Unknown; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::size_t rank() const { return shape_.size(); }
  std::int64_t size() const { return size_; }

  std::span<const std::byte> bytes() const { return bytes_; }
  std::byte* mutableBytes() { return const_cast<std::byte*>(bytes_.data()); }

  /// Whether nothing else keeps these elements alive.
  bool isSoleOwner() const { return owner_.use_count() == 1; }

  /// Throws unless T is the element type and the elements are aligned.
  template <typename T>
  std::span<const T> values() const {
    requireView(dtypeOf<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), static_cast<std::size_t>(size_)};
  }
  template <typename T>
  std::span<T> mutableValues() {
    const std::span<const T> all = values<T>();
    return {const_cast<T*>(all.data()), all.size()};
  }

  /// One element, or all, converted. These work on unaligned tensors too.
  double doubleAt(std::int64_t index) const;
  std::int64_t intAt(std::int64_t index) const;
  std::vector<double> toDoubles() const;
  std::vector<std::int64_t> toInts() const;

  /// This tensor if its elements are aligned, or else a copy.
  TensorData aligned() const;
  /// Says that the elements will not be read soon. Those in a mapped file then take no memory.
  void releasePages() const;
  /// The same elements under another shape.
  TensorData reshaped(Shape shape) const;

  /// The same type, shape and bits: 0 differs from -0, and a NaN equals itself.
  bool operator==(const TensorData& other) const;

 private:
  bool isAligned() const;
  void requireView(DType wanted) const;

  DType dtype_ = DType::Unknown;
  Shape shape_;
  std::int64_t size_ = 0;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

/// The type and shape, such as "f32[2,3]".
std::string toString(const TensorData& tensor);
/// Up to `most` elements, such as "[1, 2.5, ...]"; one of rank 0 has no brackets.
std::string elementsToString(const TensorData& tensor, std::int64_t most = 8);

}  // namespace nom
