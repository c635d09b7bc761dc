// The class Array. A program includes Array.h, which also has the operations.
//
// An Array is a handle: its copies are the same array, and see its changes in place. The result of
// an operation is always another array, which never does. Many threads may read one array at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "nomnigraph/Runtime/Executable.h"

namespace nom {

namespace eager {
struct Cell;
}

class Array;

/// A parameter that takes an array or a number. It borrows the array, so it is not for keeping.
class ArrayLike {
 public:
  ArrayLike(const Array& array) : array_(&array) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  ArrayLike(T number) : real_(static_cast<double>(number)) {
    if constexpr (std::is_integral_v<T>) {
      whole_ = static_cast<std::int64_t>(number);
      kind_ = std::is_same_v<T, bool> ? DType::Bool : DType::Int64;
      if (std::cmp_greater(+number, INT64_MAX)) kind_ = DType::UInt64;
    }
  }

 private:
  friend eager::Access;
  const Array* array_ = nullptr;
  double real_ = 0;
  std::int64_t whole_ = 0;
  DType kind_ = DType::Float32;
};

class Array {
 public:
  /// No array. As an operand, it stands for an optional one that is left out.
  Array();
  /// Shares the elements, which must not change afterwards.
  explicit Array(const TensorData& data);
  Array(const Array& other);
  /// Makes this handle stand for another array; `assign` is what changes elements.
  Array& operator=(const Array& other) &;
  ~Array();

  bool isNull() const { return !cell_; }
  /// False for the array of a deferred Recorder that has not been executed.
  bool hasValue() const;
  DType dtype() const;
  Device device() const;
  Shape shape() const;
  std::size_t rank() const;
  std::int64_t size() const { return elementCount(shape()); }
  /// Of one axis. A negative one counts from the end.
  std::int64_t size(std::int64_t axis) const;
  /// What a layer of the stack can know the value by. No two values have the same one, and a change
  /// in place takes over that of the result which it stores. Asking is no reading.
  std::uint64_t id() const;

  /// The elements on the host, as they are now. `as` converts them as a Cast does.
  TensorData data(DType as = DType::Unknown) const;
  template <typename T>
  std::vector<T> toVector() const {
    const TensorData all = data(dtypeOf<T>());
    return {all.values<T>().begin(), all.values<T>().end()};
  }
  /// These two throw unless there is exactly one element.
  template <typename T>
  T item() const {
    return onlyElement(dtypeOf<T>()).template values<T>()[0];
  }
  explicit operator bool() const { return item<bool>(); }

  Array to(DType dtype) const;
  Array to(Device device) const;
  /// One position of the first axis. A negative one counts from the end.
  Array operator[](std::int64_t index) const;

  // Changes in place. The result must have this array's shape, and a type of no higher category
  // (bool, integer, float). They are const since the handle stays as it is.

  /// `values` is broadcast.
  const Array& assign(const ArrayLike& values) const&;
  const Array& operator+=(const ArrayLike& other) const&;
  const Array& operator-=(const ArrayLike& other) const&;
  const Array& operator*=(const ArrayLike& other) const&;
  const Array& operator/=(const ArrayLike& other) const&;
  const Array& addcmul_(const ArrayLike& tensor1, const ArrayLike& tensor2,
                        const ArrayLike& value = 1) const&;
  const Array& addcdiv_(const ArrayLike& tensor1, const ArrayLike& tensor2,
                        const ArrayLike& value = 1) const&;

  // Not of a temporary: `x[0]` is no view, so `x[0] += 1` would leave `x` as it is.
  void assign(const ArrayLike&) const&& = delete;
  void operator+=(const ArrayLike&) const&& = delete;
  void operator-=(const ArrayLike&) const&& = delete;
  void operator*=(const ArrayLike&) const&& = delete;
  void operator/=(const ArrayLike&) const&& = delete;
  void addcmul_(const ArrayLike&, const ArrayLike&, const ArrayLike& = 1) const&& = delete;
  void addcdiv_(const ArrayLike&, const ArrayLike&, const ArrayLike& = 1) const&& = delete;

 private:
  friend eager::Access;
  TensorData onlyElement(DType as) const;
  void release() const;

  std::shared_ptr<eager::Cell> cell_;
  /// When this handle was made or last assigned, by the clock that traces start by.
  std::uint64_t since_;
};

}  // namespace nom
