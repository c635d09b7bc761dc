// What the pointwise operators do to single elements. Integers are bit vectors. Floats are IEEE's,
// or for an `approx rule` the reals.
#pragma once

#include "Script.h"
#include "nomnigraph/Representations/TensorData.h"

namespace nom::rules::proof {

class Arithmetic {
 public:
  Arithmetic(Script& script, bool isExact) : script_(script), isExact_(isExact) {}

  /// Elements of the unknown type are only moved about, and are integers.
  std::string sortOf(DType dtype) const;
  /// The sort of an input's elements, from which an example can be read, and such an element as one
  /// of `sortOf`.
  std::string storedSort(DType dtype) const;
  Smt fromStored(DType dtype, const Smt& stored) const;
  /// The scalar that the solver's text for a stored element stands for.
  TensorData scalarFrom(DType dtype, const std::string& text) const;

  Smt literal(const TensorData& scalar, double written) const;
  /// An operator on operands of one type, but for the condition of a Where. Nothing if it has no
  /// translation.
  std::optional<Smt> apply(const std::string& name, DType dtype, const std::vector<Smt>& operands);
  Smt cast(DType from, DType to, const Smt& x);

 private:
  bool isReal(DType dtype) const { return isFloating(dtype) && !isExact_; }
  std::optional<Smt> compare(const std::string& name, DType dtype, const Smt& a,
                             const Smt& b) const;
  std::optional<Smt> onReals(const std::string& name, const Smt& a, const Smt& b);
  Smt isNan(DType dtype, const Smt& x) const;

  Script& script_;
  bool isExact_;
};

}  // namespace nom::rules::proof
