#include "nomnigraph/Representations/Type.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {

Type::Type(DType dtype, Dims dims) : kind_(Kind::Tensor), dtype_(dtype) {
  if (dims.size() > kMaxRank) fail("a rank of {} is beyond the limit of {}", dims.size(), kMaxRank);
  facts_ = std::make_shared<Facts>(Facts{std::move(dims), std::nullopt});
}

Type Type::of(const TensorData& tensor) {
  return {tensor.dtype(), Dims(tensor.shape().begin(), tensor.shape().end())};
}

Type Type::sequenceOf(DType dtype) {
  Type type(dtype);
  type.kind_ = Kind::Sequence;
  return type;
}

Type Type::sequenceOf(const Type& item) {
  Type type = sequenceOf(item.dtype());
  if (!item.hasRank()) return type;
  Dims dims = item.dims();
  for (Dim& dim : dims) dim = dim.isConstant() ? dim : Dim();
  type.facts_ = std::make_shared<Facts>(Facts{std::move(dims), std::nullopt});
  return type;
}

Type Type::emptySequence(DType dtype) {
  Type type = sequenceOf(dtype);
  type.isEmptySequence_ = true;
  return type;
}

Type Type::item() const {
  Type type(dtype_);
  if (kind_ == Kind::Sequence) type.facts_ = facts_;
  return type;
}

Type Type::withoutSizes() const {
  Type type;
  type.kind_ = kind_;
  type.dtype_ = dtype_;
  return type;
}

Type eitherOf(const Type& a, const Type& b) {
  if (a.kind() != b.kind() || a.kind() == Type::Kind::Unknown) return {};
  if (a.isEmptySequence_ || b.isEmptySequence_) return a.isEmptySequence_ ? b : a;
  if (a.kind() == Type::Kind::Sequence) return Type::sequenceOf(eitherOf(a.item(), b.item()));
  const DType dtype = a.dtype() == DType::Unknown ? b.dtype() : a.dtype();
  if (!a.hasRank() || !b.hasRank() || a.rank() != b.rank()) return Type(dtype);
  Dims dims = a.dims();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b.dims()[axis]) dims[axis] = Dim();
  }
  return {dtype, std::move(dims)};
}

Type Type::absent() {
  Type type;
  type.kind_ = Kind::Absent;
  return type;
}

const Dims& Type::dims() const {
  if (!hasRank()) fail("the rank of {} is not known; ask hasRank() first", toString(*this));
  return facts_->dims;
}

std::optional<Shape> Type::staticShape() const {
  if (!hasRank()) return std::nullopt;
  Shape shape;
  shape.reserve(rank());
  for (const Dim& dim : dims()) {
    const std::optional<std::int64_t> size = dim.constant();
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

Type Type::withElements(Dims elements) const {
  Type type = *this;
  type.facts_ = std::make_shared<Facts>(Facts{dims(), std::move(elements)});
  return type;
}

Type Type::withDType(DType dtype) const {
  if (elements()) return {dtype, dims()};
  Type type(dtype);
  if (hasRank()) type.facts_ = facts_;
  return type;
}

Type Type::byName() const {
  if (!hasRank()) return *this;
  Dims plain = dims();
  for (Dim& dim : plain) dim = dim.byName();
  return {dtype_, std::move(plain)};
}

bool Type::hasSameShape(const Type& other) const {
  return hasRank() && other.hasRank() && dims() == other.dims();
}

bool Type::differsFrom(const Type& other) const {
  if (kind_ == Kind::Unknown || other.kind_ == Kind::Unknown) return false;
  if (kind_ != other.kind_) return true;
  if (dtype_ != DType::Unknown && other.dtype_ != DType::Unknown && dtype_ != other.dtype_) {
    return true;
  }
  if (!hasRank() || !other.hasRank() || facts_ == other.facts_) return false;
  return !std::ranges::equal(dims(), other.dims(),
                             [](const Dim& a, const Dim& b) { return !a.differsFrom(b); });
}

std::string toString(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::Unknown: return "?";
    case Type::Kind::Absent: return "absent";
    case Type::Kind::Sequence: return "sequence of " + toString(type.dtype());
    case Type::Kind::Tensor: break;
  }
  const auto show = [](const Dim& dim) { return toString(dim); };
  return fmt::format("{}[{}]", toString(type.dtype()),
                     type.hasRank() ? join(type.dims(), ",", show) : "...");
}

}  // namespace nom
