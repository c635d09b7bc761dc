// A dimension: a constant, an expression in named dimensions, or unknown.
//
// Expressions are polynomials in a normal form, so `a * (b + 1) == a * b + a`. What overflows or
// grows large becomes unknown, and so does whatever an unknown takes part in.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace nom {

class Dim {
 public:
  /// Unknown.
  Dim() = default;
  Dim(std::int64_t size) : constant_(size), known_(true) {}
  /// A size that the model's inputs decide, such as "batch".
  static Dim named(const std::string& name);
  /// A size of which nothing is known but that it equals itself. It prints as "?".
  static Dim anonymous(std::uint64_t serial);

  bool isUnknown() const { return !known_; }
  bool isConstant() const { return known_ && !terms_; }
  std::optional<std::int64_t> constant() const {
    return isConstant() ? std::optional(constant_) : std::nullopt;
  }
  /// The name, if this is a named dimension and nothing more.
  std::optional<std::string> name() const;
  bool isNonNegative() const;

  /// Provably equal. Like a NaN, an unknown equals nothing.
  bool operator==(const Dim& other) const {
    if (!known_ || !other.known_ || constant_ != other.constant_) return false;
    return terms_ == other.terms_ || sameTerms(other);
  }
  /// Provably different, for some sizes of the inputs at least.
  bool differsFrom(const Dim& other) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Rounds down. The quotient must be a size, so never negative.
  friend Dim floorDiv(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  /// What the two broadcast to. Unknown for two constants that do not broadcast.
  friend Dim broadcast(const Dim& a, const Dim& b);
  friend std::string toString(const Dim& dim);

 private:
  struct Terms;
  bool sameTerms(const Dim& other) const;

  std::shared_ptr<const Terms> terms_;  // all but the constant term
  std::int64_t constant_ = 0;
  bool known_ = false;
};

}  // namespace nom
