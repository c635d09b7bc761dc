// A dimension: a constant, an expression in named dimensions, or unknown.
//
// Expressions are polynomials in a normal form, so `a * (b + 1) == a * b + a`. What overflows or
// grows large becomes unknown, and so does whatever an unknown takes part in.
//
// Runtimes let two axes of a file's inputs differ although they have one name. So each such axis is
// a dimension of its own, a namesake of the first, and `byName` takes the names at their word.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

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

  /// A size that has the name of this named one, but need not equal it. `serial` is from 1 on.
  Dim namesake(std::uint64_t serial) const;

  /// What it is if all dimensions of one name are equal.
  Dim byName() const;

  bool isUnknown() const { return !known_; }
  bool isConstant() const { return known_ && !terms_; }
  std::optional<std::int64_t> constant() const {
    return isConstant() ? std::optional(constant_) : std::nullopt;
  }
  /// The name, if by name this is a named dimension and nothing more.
  std::optional<std::string> name() const;
  bool isNonNegative() const;
  /// Whether it follows from named dimensions alone. Any other size may depend on data.
  bool isFromNames() const;
  /// Whether a signed integer of 32 or 64 bits holds it, for axes of any size that occurs.
  bool fitsBits(std::size_t bits) const;

  /// Provably equal. Like a NaN, an unknown equals nothing.
  bool operator==(const Dim& other) const {
    if (!known_ || !other.known_ || constant_ != other.constant_) return false;
    return terms_ == other.terms_ || sameTerms(other);
  }
  /// Equal sizes have equal hashes. Unlike their text, it tells sizes without a name apart.
  std::uint64_t hash() const;
  /// Provably different, for some sizes of the inputs at least, even if names are taken as equal.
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

  /// The sizes that are 0 in one of the ways in which this can be 0.
  using Zeros = std::set<std::string>;
  std::vector<Zeros> waysToBeZero() const;
  bool isZeroWith(const Zeros& zeros) const;

 private:
  struct Terms;
  bool sameTerms(const Dim& other) const;

  std::shared_ptr<const Terms> terms_;  // all but the constant term
  std::int64_t constant_ = 0;
  bool known_ = false;
};

}  // namespace nom
