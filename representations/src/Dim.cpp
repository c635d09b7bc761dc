#include "nomnigraph/Representations/Dim.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace {

/// What an axis is taken not to exceed. Any product of two can then wrap in 32 bits.
constexpr double kLongestAxis = 0x1p30;

}  // namespace

namespace polynomial {

/// A factor of a term. None is ever negative.
struct Atom {
  // An opaque atom may equal another expression without looking like it.
  enum class Kind : std::uint8_t { Named, Broadcast, Opaque };
  Kind kind;
  std::string text;
  /// Of a broadcast: what takes part.
  std::set<std::string> members;
  /// Of the smaller of an expression and a positive constant: the expression.
  std::string capped;
  /// The sizes that each make it 0 when they are. It can be 0 in no other way.
  Dim::Zeros zeros;
  /// What it is by name, or unknown if that is itself.
  Dim byName;
  double bound = kLongestAxis;

  bool operator==(const Atom& other) const { return kind == other.kind && text == other.text; }
  std::strong_ordering operator<=>(const Atom& other) const {
    return kind != other.kind ? kind <=> other.kind : text <=> other.text;
  }
};

using Product = std::vector<Atom>;  // sorted
using Sum = std::map<Product, std::int64_t>;

}  // namespace polynomial

namespace {

using namespace polynomial;

// No file's name for a dimension is expected to hold this. The serial after it is not shown.
constexpr char kAnonymous = '\x01';

constexpr char kNamesake = '\x02';
constexpr std::size_t kMostTerms = 16;
constexpr std::size_t kMostFactors = 8;
constexpr std::size_t kLongestText = 1024;

std::string spell(const Sum& sum) {
  std::string text;
  const auto append = [&](const Product& product, std::int64_t factor) {
    std::string number = std::to_string(factor);
    if (factor >= 0 && !text.empty()) text += '+';
    if (product.empty()) {
      text += number;
      return;
    }
    text += factor == 1 ? "" : factor == -1 ? "-" : number + "*";
    text += join(product, "*", &Atom::text);
  };
  for (const auto& [product, factor] : sum) {
    if (!product.empty()) append(product, factor);
  }
  if (const auto constant = sum.find({}); constant != sum.end()) append({}, constant->second);
  return text.empty() ? "0" : text;
}

}  // namespace

struct Dim::Terms {
  Sum sum;

  static Sum of(const Dim& dim) {
    Sum sum = dim.terms_ ? dim.terms_->sum : Sum();
    if (dim.constant_ != 0) sum[{}] = dim.constant_;
    return sum;
  }

  static Dim make(Sum sum) {
    std::erase_if(sum, [](const auto& term) { return term.second == 0; });
    if (sum.size() > kMostTerms) return {};
    Dim dim(0);
    if (const auto constant = sum.extract(Product())) dim.constant_ = constant.mapped();
    if (!sum.empty()) dim.terms_ = std::make_shared<Terms>(Terms{std::move(sum)});
    return dim;
  }

  static Dim make(Atom atom) {
    if (atom.kind != Atom::Kind::Named && atom.text.size() > kLongestText) return {};
    if (atom.members.empty()) atom.zeros.insert(atom.text);
    return make(Sum{{{std::move(atom)}, 1}});
  }

  /// An atom that `combine` makes of two dimensions.
  static Dim make(Atom atom, const Dim& a, const Dim& b, Dim (*combine)(const Dim&, const Dim&)) {
    if (hasNamesake(a) || hasNamesake(b)) atom.byName = combine(a.byName(), b.byName());
    atom.bound = std::max(boundOf(a), boundOf(b));
    return make(std::move(atom));
  }

  static bool anyAtom(const Dim& dim, const auto& test) {
    return dim.terms_ && std::ranges::any_of(dim.terms_->sum, [&](const auto& term) {
             return std::ranges::any_of(term.first, test);
           });
  }

  static bool hasNamesake(const Dim& dim) {
    return anyAtom(dim, [](const Atom& atom) { return !atom.byName.isUnknown(); });
  }

  static double boundOf(const Dim& dim) {
    double bound = 0;
    for (const auto& [product, factor] : of(dim)) {
      double term = std::abs(static_cast<double>(factor));
      for (const Atom& atom : product) term *= atom.bound;
      bound += term;
    }
    return bound;
  }

  /// The sizes that each make it 0 on their own.
  static Dim::Zeros zerosOf(const Dim& dim) {
    Dim::Zeros zeros;
    for (const Dim::Zeros& way : dim.waysToBeZero()) {
      for (const std::string& each : way) {
        if (dim.isZeroWith({each})) zeros.insert(each);
      }
    }
    return zeros;
  }

  static const Atom* soleAtom(const Dim& dim) {
    if (!dim.terms_ || dim.constant_ != 0 || dim.terms_->sum.size() != 1) return nullptr;
    const auto& [product, factor] = *dim.terms_->sum.begin();
    return factor == 1 && product.size() == 1 ? product.data() : nullptr;
  }

  static bool isOpaque(const Dim& dim) {
    return anyAtom(dim, [](const Atom& atom) { return atom.kind == Atom::Kind::Opaque; });
  }

  /// a / b, if b is one term that divides each of a's.
  static std::optional<Sum> divideExactly(const Sum& a, const Sum& b) {
    if (b.size() != 1 || b.begin()->second <= 0) return std::nullopt;
    const auto& [divisor, divisorFactor] = *b.begin();
    Sum quotient;
    for (const auto& [product, factor] : a) {
      if (factor % divisorFactor != 0 || !std::ranges::includes(product, divisor)) {
        return std::nullopt;
      }
      Product rest;
      std::ranges::set_difference(product, divisor, std::back_inserter(rest));
      quotient[rest] = factor / divisorFactor;
    }
    return quotient;
  }
};

Dim Dim::named(const std::string& name) { return Terms::make(Atom{Atom::Kind::Named, name}); }

Dim Dim::namesake(std::uint64_t serial) const {
  return Terms::make(Atom{.kind = Atom::Kind::Named,
                          .text = fmt::format("{}{}{}", toString(*this), kNamesake, serial),
                          .byName = byName()});
}

Dim Dim::byName() const {
  if (!Terms::hasNamesake(*this)) return *this;
  Dim sum = constant_;
  for (const auto& [product, factor] : terms_->sum) {
    Dim term = factor;
    for (const Atom& atom : product)
      term = term * (atom.byName.isUnknown() ? Terms::make(Sum{{{atom}, 1}}) : atom.byName);
    sum = sum + term;
  }
  return sum;
}

Dim Dim::anonymous(std::uint64_t serial) {
  return Terms::make(Atom{Atom::Kind::Opaque, kAnonymous + std::to_string(serial)});
}

std::optional<std::string> Dim::name() const {
  const Dim plain = byName();
  const Atom* atom = Terms::soleAtom(plain);
  return atom && atom->kind == Atom::Kind::Named ? std::optional(atom->text) : std::nullopt;
}

bool Dim::isNonNegative() const {
  if (!known_ || constant_ < 0) return false;
  return !terms_ ||
         std::ranges::all_of(terms_->sum, [](const auto& term) { return term.second > 0; });
}

bool Dim::isFromNames() const {
  return known_ && !Terms::anyAtom(*this, [](const Atom& atom) {
           return atom.text.find(kAnonymous) != std::string::npos;
         });
}

bool Dim::fitsBits(std::size_t bits) const {
  if (!known_) return false;
  if (bits < 64)
    return terms_ ? Terms::boundOf(*this) < 0x1p31 : std::in_range<std::int32_t>(constant_);
  // A product of sizes counts the elements of something, so only a huge factor makes it wrap.
  const auto isHuge = [](const auto& term) {
    return std::abs(static_cast<double>(term.second)) > 0x1p32;
  };
  return !terms_ || std::ranges::none_of(Terms::of(*this), isHuge);
}

std::vector<Dim::Zeros> Dim::waysToBeZero() const {
  if (!terms_ || (*this - 1).isNonNegative()) return {};
  Zeros all;
  for (const auto& term : terms_->sum) {
    for (const Atom& atom : term.first) all.insert(atom.zeros.begin(), atom.zeros.end());
  }
  std::vector<Zeros> ways;
  for (const std::string& each : all) {
    if (isZeroWith({each})) ways.push_back({each});
  }
  // A sum is 0 if all its terms are.
  if (terms_->sum.size() > 1) ways.push_back(std::move(all));
  return ways;
}

bool Dim::isZeroWith(const Zeros& zeros) const {
  if (!known_ || constant_ != 0) return false;
  const auto isZero = [&](const Atom& atom) {
    return std::ranges::any_of(atom.zeros,
                               [&](const std::string& each) { return zeros.contains(each); });
  };
  return !terms_ || std::ranges::all_of(terms_->sum, [&](const auto& term) {
    return std::ranges::any_of(term.first, isZero);
  });
}

bool Dim::sameTerms(const Dim& other) const {
  return terms_ && other.terms_ && terms_->sum == other.terms_->sum;
}

std::uint64_t Dim::hash() const {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  auto hash = static_cast<std::uint64_t>(constant_);
  if (!terms_) return hash;
  for (const auto& [product, factor] : terms_->sum) {
    hash = hash * kOdd + static_cast<std::uint64_t>(factor);
    for (const Atom& atom : product) hash = hash * kOdd + std::hash<std::string>()(atom.text);
  }
  return hash;
}

bool Dim::differsFrom(const Dim& other) const {
  if (!known_ || !other.known_ || *this == other) return false;
  const Dim gap = (*this - other).byName();
  return gap != 0 && !Terms::isOpaque(gap);
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return {};
  if (!b.terms_) {
    Dim sum = a;
    return __builtin_add_overflow(a.constant_, b.constant_, &sum.constant_) ? Dim() : sum;
  }
  Sum sum = Dim::Terms::of(a);
  for (const auto& [product, factor] : Dim::Terms::of(b)) {
    if (__builtin_add_overflow(sum[product], factor, &sum[product])) return {};
  }
  return Dim::Terms::make(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return {};
  std::int64_t factor = 0;
  if (!a.terms_ && !b.terms_) {
    return __builtin_mul_overflow(a.constant_, b.constant_, &factor) ? Dim() : Dim(factor);
  }
  Sum sum;
  for (const auto& [left, leftFactor] : Dim::Terms::of(a)) {
    for (const auto& [right, rightFactor] : Dim::Terms::of(b)) {
      Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      if (product.size() > kMostFactors ||
          __builtin_mul_overflow(leftFactor, rightFactor, &factor) ||
          __builtin_add_overflow(sum[product], factor, &sum[product])) {
        return {};
      }
    }
  }
  return Dim::Terms::make(std::move(sum));
}

Dim floorDiv(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_ || b == 0) return {};
  if (!a.terms_ && !b.terms_) {
    return a.constant_ >= 0 && b.constant_ > 0 ? Dim(a.constant_ / b.constant_) : Dim();
  }
  const Sum top = Dim::Terms::of(a), bottom = Dim::Terms::of(b);
  if (auto exact = Dim::Terms::divideExactly(top, bottom)) return Dim::Terms::make(*exact);
  const auto part = [](const Dim& dim, const Sum& sum) {
    return dim.isConstant() || Dim::Terms::soleAtom(dim) ? spell(sum) : "(" + spell(sum) + ")";
  };
  return Dim::Terms::make(Atom{.kind = Atom::Kind::Opaque,
                               .text = fmt::format("({}/{})", part(a, top), part(b, bottom)),
                               .zeros = Dim::Terms::zerosOf(a)},
                          a, b, floorDiv);
}

Dim min(const Dim& a, const Dim& b) {
  if ((b - a).isNonNegative()) return a;
  if ((a - b).isNonNegative()) return b;
  if (!a.isNonNegative() || !b.isNonNegative()) return {};
  const std::set<std::string> both{spell(Dim::Terms::of(a)), spell(Dim::Terms::of(b))};
  Atom smaller{Atom::Kind::Opaque, fmt::format("min({})", join(both, ","))};
  if (a.constant().value_or(0) > 0 || b.constant().value_or(0) > 0)
    smaller.capped = spell(Dim::Terms::of(a.isConstant() ? b : a));
  smaller.zeros = Dim::Terms::zerosOf(a);
  smaller.zeros.merge(Dim::Terms::zerosOf(b));
  return Dim::Terms::make(std::move(smaller), a, b, min);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.isConstant() != b.isConstant()) return a.isConstant() ? a : b;
  if (!a.terms_ || !b.terms_) return {};
  // table[:n] has min(n, length) entries, and that broadcasts with n only to n.
  const auto caps = [](const Dim& smaller, const Dim& whole) {
    const Atom* atom = Dim::Terms::soleAtom(smaller);
    return atom && atom->capped == spell(Dim::Terms::of(whole));
  };
  if (caps(a, b)) return b;
  if (caps(b, a)) return a;
  // Not the larger of the two: 1 and 0 give 0.
  const bool isOpaque = Dim::Terms::isOpaque(a) || Dim::Terms::isOpaque(b);
  Atom joint{isOpaque ? Atom::Kind::Opaque : Atom::Kind::Broadcast, ""};
  for (const Dim* dim : {&a, &b}) {
    const Atom* atom = Dim::Terms::soleAtom(*dim);
    if (atom && !atom->members.empty()) {
      joint.members.insert(atom->members.begin(), atom->members.end());
    } else {
      joint.members.insert(spell(Dim::Terms::of(*dim)));
    }
  }
  joint.text = "(" + join(joint.members, "|") + ")";
  for (const Dim* dim : {&a, &b}) {
    joint.zeros.merge(Dim::Terms::zerosOf(*dim));
    if (dim->terms_->sum.size() > 1 || dim->constant_ < 0) joint.zeros.insert(joint.text);
  }
  return Dim::Terms::make(std::move(joint), a, b, broadcast);
}

std::string toString(const Dim& dim) {
  if (!dim.known_) return "?";
  const Dim plain = dim.byName();
  return plain.isFromNames() ? spell(Dim::Terms::of(plain)) : "?";
}

}  // namespace nom
