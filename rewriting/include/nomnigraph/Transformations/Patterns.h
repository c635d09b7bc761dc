// Rules in C++. They read like the text, become the same objects, and can have lambdas.
//
//   const Pattern x = var("x");
//   const Op Sigmoid("Sigmoid");
//   rules.add(Rule("swish", x * Sigmoid(x)).to(Op("acme::Swish")(x)));
//
// Names are resolved, and mistakes reported, when a rule is added to a RuleSet.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::rules {

namespace detail {
struct Term;
struct Bindings;
}  // namespace detail

/// A part of a pattern or of a result.
class Pattern {
 public:
  /// A number.
  Pattern(double value);
  template <std::integral Integer>
  Pattern(Integer value) : Pattern(integer(static_cast<std::int64_t>(value))) {}
  /// A string, as the value of an attribute.
  template <std::size_t kSize>
  Pattern(const char (&text)[kSize]) : Pattern(string(text)) {}

  /// `y @ pattern`, on a name.
  Pattern is(const Pattern& pattern) const;

 private:
  friend struct Access;
  explicit Pattern(std::shared_ptr<const detail::Term> term) : term_(std::move(term)) {}
  static Pattern integer(std::int64_t value);
  static Pattern string(std::string text);

  std::shared_ptr<const detail::Term> term_;
};

/// `x`, `xs...`, `_`, `~1.414`, `[0, 1]`.
Pattern var(std::string name);
Pattern rest(std::string name);
Pattern any();
Pattern about(double value);
Pattern list(const std::vector<Pattern>& items);
/// `axis=value` and `...`, among an operator's arguments.
Pattern attr(std::string name, const Pattern& value);
Pattern anyAttributes();
/// `**name`, among an operator's arguments.
Pattern otherAttributes(std::string name);
/// `like(pattern)`.
Pattern like(const Pattern& pattern);
/// One value, however often the result of this call is used. In a result it is built once, as after
/// `let`. In a pattern it matches one value, as the parameter of a `pattern` does.
Pattern once(const Pattern& pattern);
/// `(a, b) @ pattern`, for `Rule::where`.
Pattern results(const std::vector<Pattern>& names, const Pattern& pattern);
/// An operator with its arguments, or a function such as `compose`.
Pattern call(std::string name, const std::vector<Pattern>& arguments);
Pattern operator|(const Pattern& a, const Pattern& b);

/// A name that starts with `$` stands for any operator.
class Op {
 public:
  explicit Op(std::string name) : name_(std::move(name)) {}
  template <typename... Arguments>
  Pattern operator()(const Arguments&... arguments) const {
    return call(name_, {Pattern(arguments)...});
  }

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

inline Pattern operator+(const Pattern& a, const Pattern& b) { return call("Add", {a, b}); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return call("Sub", {a, b}); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return call("Mul", {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return call("Div", {a, b}); }
inline Pattern operator-(const Pattern& a) { return call("Neg", {a}); }

/// What a pattern's names stand for. It is valid during the call that it is passed to. Asking for a
/// name that the match did not bind throws.
class Match {
 public:
  repr::NodeRef operator[](const Pattern& name) const;
  std::vector<repr::NodeRef> values(const Pattern& name) const;
  const repr::AttributeValue& attribute(const Pattern& name) const;
  /// The operator that `$f` stands for.
  const repr::OpDef& operator[](const Op& name) const;
  /// What `**name` has captured, but for operands that are no small constants.
  repr::Attributes attributes(const Pattern& name) const;
  /// Whether the match binds a name, which may be on one side of a `|` alone.
  bool has(const Pattern& name) const;
  /// The value that a root of the pattern matched.
  repr::NodeRef root(std::size_t index = 0) const { return roots_.at(index); }

 private:
  friend struct Access;
  Match(const detail::Bindings& bindings, const std::vector<repr::NodeRef>& roots)
      : bindings_(bindings), roots_(roots) {}

  const detail::Bindings& bindings_;
  const std::vector<repr::NodeRef>& roots_;
};

class Rule {
 public:
  using Guard = std::function<bool(const Match&)>;
  /// Returns one value for each root. To decline it returns none, or throws a Refusal.
  using Result = std::function<std::vector<repr::NodeRef>(const Match&, repr::Builder&)>;

  Rule(std::string name, const Pattern& root) : Rule(std::move(name), std::vector{root}) {}
  Rule(std::string name, std::vector<Pattern> roots)
      : name_(std::move(name)), roots_(std::move(roots)) {}

  /// It agrees with what it replaces only to rounding.
  Rule& approx();
  Rule& where(const Pattern& pattern);
  /// All guards must hold. `description` is what `--explain` says of one that does not.
  Rule& when(Guard guard, std::string description = "the guard");
  Rule& to(const Pattern& result) { return to(std::vector{result}); }
  Rule& to(std::vector<Pattern> resultPatterns);
  Rule& to(Result build);

 private:
  friend RuleSet;

  std::string name_;
  std::vector<Pattern> roots_, wheres_, results_;
  std::vector<std::pair<Guard, std::string>> guards_;
  Result build_;
  bool isApprox_ = false;
};

}  // namespace nom::rules
