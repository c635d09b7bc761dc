// What is known of a value before the model runs. Any part may be unknown. Copies are cheap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Dim.h"
#include "nomnigraph/Representations/TensorData.h"

namespace nom {

using Dims = std::vector<Dim>;

class Type {
 public:
  /// `Absent` is the type of an optional operand or result that was left out.
  enum class Kind : std::uint8_t { Unknown, Tensor, Sequence, Absent };

  Type() = default;
  /// A tensor of unknown rank.
  explicit Type(DType dtype) : kind_(Kind::Tensor), dtype_(dtype) {}
  Type(DType dtype, Dims dims);
  static Type of(const TensorData& tensor);
  /// Of tensors of any shape.
  static Type sequenceOf(DType dtype);
  /// Of tensors that have the rank of `item`, and its sizes where those are constants.
  static Type sequenceOf(const Type& item);
  static Type emptySequence(DType dtype);
  static Type absent();

  Kind kind() const { return kind_; }
  bool isAbsent() const { return kind_ == Kind::Absent; }
  DType dtype() const { return dtype_; }

  /// Of a sequence: what is known of each of its tensors.
  Type item() const;
  bool isEmptySequence() const { return isEmptySequence_; }
  /// The kind and the element type alone.
  Type withoutSizes() const;

  /// False for a sequence.
  bool hasRank() const { return facts_ != nullptr && kind_ == Kind::Tensor; }
  /// These two throw if the rank is unknown.
  const Dims& dims() const;
  std::size_t rank() const { return dims().size(); }
  /// The shape, if every dimension is a constant.
  std::optional<Shape> staticShape() const;

  /// The elements of a small integer tensor of rank 0 or 1, where they are tracked; else null.
  const Dims* elements() const { return facts_ && facts_->elements ? &*facts_->elements : nullptr; }
  Type withElements(Dims elements) const;
  /// A tensor of the same shape, whose elements are not tracked.
  Type withDType(DType dtype) const;

  /// With each dimension as Dim::byName gives it.
  Type byName() const;

  /// Whether the two shapes are provably equal.
  bool hasSameShape(const Type& other) const;
  /// Whether kind, element type, rank or a dimension is known to differ.
  bool differsFrom(const Type& other) const;

  /// What holds of a value that may have either type.
  friend Type eitherOf(const Type& a, const Type& b);

 private:
  struct Facts {
    Dims dims;
    std::optional<Dims> elements;
  };

  std::shared_ptr<const Facts> facts_;
  Kind kind_ = Kind::Unknown;
  DType dtype_ = DType::Unknown;
  bool isEmptySequence_ = false;
};

/// "f32[batch,3]", "f32[...]", "sequence of f32", "?".
std::string toString(const Type& type);

}  // namespace nom
