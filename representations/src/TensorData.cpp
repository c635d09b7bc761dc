#include "nomnigraph/Representations/TensorData.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>

#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Narrow.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace {

constexpr std::align_val_t kAlignment{64};

std::size_t bytesFor(DType dtype, std::int64_t count) {
  return (static_cast<std::size_t>(count) * bitsOf(dtype) + 7) / 8;
}

template <typename T>
ComputeType<T> load(std::span<const std::byte> bytes, std::int64_t index) {
  const std::byte* at = bytes.data() + static_cast<std::size_t>(index) * sizeof(T);
  if constexpr (std::is_same_v<T, bool>) {
    return *at != std::byte{0};
  } else {
    T value;
    std::memcpy(&value, at, sizeof value);
    return static_cast<ComputeType<T>>(value);
  }
}

template <typename T>
TensorData scalarOf(T value) {
  return TensorData::copyOf(dtypeOf<T>(), {}, std::as_bytes(std::span(&value, 1)));
}

void checkIndex(std::int64_t index, const TensorData& tensor) {
  if (index < 0 || index >= tensor.size()) {
    fail("a tensor {} has no element {}", toString(tensor), index);
  }
}

}  // namespace

std::int64_t elementCount(std::span<const std::int64_t> shape) {
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  if (shape.size() > kMaxRank)
    fail("a rank of {} is beyond the limit of {}", shape.size(), kMaxRank);
  // Zeros are left out of the bound, so that no partial product or stride overflows either.
  std::int64_t product = 1;
  bool isEmpty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", toString(shape));
    if (size == 0) {
      isEmpty = true;
    } else if (__builtin_mul_overflow(product, size, &product) || product > kMost) {
      fail("the shape {} has too many elements", toString(shape));
    }
  }
  return isEmpty ? 0 : product;
}

std::string toString(std::span<const std::int64_t> shape) { return "[" + join(shape, ",") + "]"; }

TensorData::TensorData(DType dtype, Shape shape, std::span<const std::byte> bytes,
                       std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(elementCount(shape_)),
      bytes_(bytes),
      owner_(std::move(owner)) {
  if (dtype == DType::Unknown) fail("a tensor needs an element type");
  if (bitsOf(dtype) != 0 && bytes.size() != bytesFor(dtype, size_)) {
    fail("{} takes {} bytes, but there are {}", toString(*this), bytesFor(dtype, size_),
         bytes.size());
  }
}

TensorData TensorData::allocate(DType dtype, Shape shape) {
  const std::size_t size = bytesFor(dtype, elementCount(shape));
  const std::shared_ptr<void> owner(::operator new(size, kAlignment),
                                    [](void* memory) { ::operator delete(memory, kAlignment); });
  return {dtype, std::move(shape), {static_cast<const std::byte*>(owner.get()), size}, owner};
}

TensorData TensorData::copyOf(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const auto owner = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {dtype, std::move(shape), *owner, owner};
}

TensorData TensorData::scalar(DType dtype, double value) {
  if (isNarrow(dtype)) {
    TensorData result = allocate(dtype, {});
    const auto rounded = static_cast<float>(value);
    encodeNarrow(result, std::span(&rounded, 1));
    if (isNarrowInteger(dtype) && result.doubleAt(0) != value)
      fail("{} is not a value of type {}", value, toString(dtype));
    return result;
  }
  if (!isFloating(dtype)) {
    if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p63) {
      fail("{} is not a value of type {}", value, toString(dtype));
    }
    return integerScalar(dtype, static_cast<std::int64_t>(value));
  }
  return dispatch(dtype, [&]<typename T>() { return scalarOf(static_cast<T>(value)); });
}

TensorData TensorData::integerScalar(DType dtype, std::int64_t value) {
  if (isNarrow(dtype)) return scalar(dtype, static_cast<double>(value));
  return dispatch(dtype, [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      const auto narrowed = static_cast<T>(value);
      if (static_cast<std::int64_t>(narrowed) != value || (std::is_unsigned_v<T> && value < 0)) {
        fail("{} is not a value of type {}", value, toString(dtype));
      }
      return scalarOf(narrowed);
    } else {
      return scalarOf(static_cast<T>(static_cast<double>(value)));
    }
  });
}

double TensorData::doubleAt(std::int64_t index) const {
  checkIndex(index, *this);
  if (isNarrow(dtype_)) return narrowAt(*this, index);
  return dispatch(dtype_,
                  [&]<typename T>() { return static_cast<double>(load<T>(bytes_, index)); });
}

std::int64_t TensorData::intAt(std::int64_t index) const {
  checkIndex(index, *this);
  if (isNarrowInteger(dtype_)) return static_cast<std::int64_t>(narrowAt(*this, index));
  return dispatch(dtype_, [&]<typename T>() -> std::int64_t {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<std::int64_t>(load<T>(bytes_, index));
    } else {
      fail("expected integers, but got {}", toString(*this));
    }
  });
}

std::vector<double> TensorData::toDoubles() const {
  std::vector<double> all(static_cast<std::size_t>(size_));
  for (std::int64_t index = 0; double& value : all) value = doubleAt(index++);
  return all;
}

std::vector<std::int64_t> TensorData::toInts() const {
  std::vector<std::int64_t> all(static_cast<std::size_t>(size_));
  for (std::int64_t index = 0; std::int64_t& value : all) {
    value = dtype_ == DType::Int64 ? load<std::int64_t>(bytes_, index) : intAt(index);
    ++index;
  }
  return all;
}

bool TensorData::isAligned() const {
  return !isComputable(dtype_) ||
         reinterpret_cast<std::uintptr_t>(bytes_.data()) % sizeOf(dtype_) == 0;
}

void TensorData::releasePages() const { nom::releasePages(owner_, bytes_.data(), bytes_.size()); }

TensorData TensorData::aligned() const {
  if (isAligned()) return *this;
  TensorData copy = allocate(dtype_, shape_);
  std::copy_n(bytes_.data(), bytes_.size(), copy.mutableBytes());
  return copy;
}

TensorData TensorData::reshaped(Shape shape) const {
  return {dtype_, std::move(shape), bytes_, owner_};
}

bool TensorData::operator==(const TensorData& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (bytes_.size() != other.bytes_.size()) return false;
  return bytes_.empty() || bytes_.data() == other.bytes_.data() ||
         std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0;
}

void TensorData::requireView(DType wanted) const {
  if (wanted != dtype_) fail("a tensor {} was read as {}", toString(*this), toString(wanted));
  if (!isAligned()) fail("the elements of this tensor are not aligned; call aligned() first");
}

std::string toString(const TensorData& tensor) {
  return toString(tensor.dtype()) + toString(tensor.shape());
}

std::string elementsToString(const TensorData& tensor, std::int64_t most) {
  if (!holdsNumbers(tensor.dtype())) return "[...]";
  std::vector<std::string> shown;
  for (std::int64_t index = 0; index < std::min(tensor.size(), most); ++index) {
    if (isNarrow(tensor.dtype())) {
      shown.push_back(fmt::format("{}", narrowAt(tensor, index)));
      continue;
    }
    shown.push_back(dispatch(tensor.dtype(), [&]<typename T>() {
      return fmt::format("{}", load<T>(tensor.bytes(), index));
    }));
  }
  if (tensor.size() > most) shown.emplace_back("...");
  return tensor.rank() == 0 ? shown.front() : "[" + join(shown, ", ") + "]";
}

}  // namespace nom
