// Patterns, results and guards are all trees of terms, whether they came from text or from C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::rules {

class Match;

namespace detail {

struct Number {
  double value = 0;
  /// Exact where `value` is not.
  std::int64_t integer = 0;
  bool isInteger = false;
  bool isApproximate = false;
};

using Slot = std::size_t;
struct Meaning;

struct Term {
  enum class Kind : std::uint8_t {
    Name,      // x
    Wildcard,  // _
    Rest,      // xs...
    Number,
    String,
    List,
    Either,  // p | q
    Bind,    // y @ p, (a, b) @ p: the pattern is the first argument, and the names follow
    Call,    // as parsed; resolving makes it one of the next three
    Operator,
    Chain,        // terms under + or *, in any order and grouping
    Function,     // rank(x), a < b, and arithmetic on attributes
    Absent,       // an optional operand that is left out
    Others,       // **a
    AnyOperator,  // $f(...), once it is resolved
    Like,         // like(p), once it is resolved
  };

  Kind kind = Kind::Wildcard;
  std::string text;
  Number number;
  std::vector<Term> arguments;
  /// As an argument: the attribute or operand that it is given for.
  std::string label;
  /// Its arguments end with `...`.
  bool isOpen = false;
  /// It was written with a sign, as in `a + b`.
  bool isInfix = false;
  /// Where it starts in its file, or where its sign is.
  std::size_t offset = 0;

  /// Not 0 for the copies of one term that all stand for one value.
  std::size_t sharing = 0;

  // Set by resolving, which leaves an operator's operands in `arguments`, each in its position.
  Slot slot = 0;
  const repr::OpDef* def = nullptr;
  std::shared_ptr<const repr::OpDef> defOwner;
  std::vector<Term> attributes;
  /// Its `**a`, if it has one.
  std::vector<Term> others;
  std::shared_ptr<const Meaning> meaning;
};

/// Whether a name was made up for one use of a `pattern`.
inline bool isHidden(const std::string& name) { return name.find('#') != std::string::npos; }
/// Calls `visit` for the term and all its parts.
void forEachTerm(const Term& term, FunctionRef<void(const Term&)> visit);

/// As it would be written.
std::string toString(const Term& term);

enum class SlotKind : std::uint8_t { Value, Values, Attribute, Attributes, Operator };

struct Variable {
  std::string name;
  SlotKind kind;
  /// A match may leave it without a meaning, and the statement asks with `has` or `default`.
  bool isOptional = false;
};

/// A pattern beyond the first root, which is found from the values that are bound already.
struct Side {
  Term term;
  bool isRoot = false;
  /// For a root, which.
  std::size_t root = 0;
};

struct RuleDef {
  StatementInfo info;
  std::vector<Term> roots, results, wheres;
  std::vector<Term> guard;  // none or one
  /// Each with its description.
  std::vector<std::pair<std::function<bool(const Match&)>, std::string>> customGuards;
  std::function<std::vector<repr::NodeRef>(const Match&, repr::Builder&)> customResult;

  /// Whether its guard takes two axes with one name for equal. A user's rule does.
  bool trustsNames = true;

  // Set by resolving.
  std::vector<Variable> variables;
  /// In an order in which each shares a name with those before it.
  std::vector<Side> sides;
  /// Whether it looks only at its root and the operators that feed it, `depth` levels deep.
  bool isLocal = true;
  int depth = 0;
  /// Whether it has a `like`.
  bool isByMeaning = false;
};

/// An `allow` statement: some operators by name, or one pattern with its guard.
struct Allowance {
  std::vector<std::string> names;
  RuleDef rule;
};

/// A `pattern` statement. Its body is not resolved, and has the patterns that it uses written out.
struct NamedPattern {
  StatementInfo info;
  std::vector<std::string> parameters;
  Term body;
};

/// What an `op` statement builds. Its parameters take the first slots: the operands, and then the
/// attributes.
struct Body {
  std::vector<repr::NodeRef> operator()(const repr::BodyCall& call) const;

  std::vector<Variable> variables;
  std::vector<Term> results;
  /// With the `op` statements that it uses written out, as finding its types does.
  std::size_t operatorCount = 0, callDepth = 1;
};

/// An `op` statement.
struct Definition {
  StatementInfo info;
  std::shared_ptr<const repr::OpDef> def;
};

/// A `grad` statement.
struct Gradient {
  /// A rule may have the same name, so its steps have a prefix.
  std::string stepName() const { return "grad." + info.name; }
  StatementInfo info;
  /// A Bind that names the results.
  Term pattern;
  std::vector<Term> cotangents;
  /// Each is labelled with its operand.
  std::vector<Term> entries;
  std::vector<Term> guard;

  // Set by resolving.
  /// The pattern without the results' names, for the matcher. Its variables are all the
  /// statement's.
  RuleDef rule;
  /// The names at the ends of the pattern: those that can have an entry.
  std::vector<Slot> operands;
  /// Whether the pattern holds more than one operator.
  bool isNested = false;
};

}  // namespace detail

/// The inside of the public classes.
struct Access {
  template <typename T, typename... Args>
  static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }
  static const detail::Term& term(const auto& pattern) { return *pattern.term_; }
  static const auto& bindings(const auto& match) { return match.bindings_; }
  static const auto& roots(const auto& match) { return match.roots_; }
  static auto& rules(auto& set) { return set.rules_; }
  static auto& registry(auto& set) { return set.registry_; }
  static auto& definitions(auto& set) { return set.definitions_; }
  static auto& allowances(auto& set) { return set.allowances_; }
  static auto& patterns(auto& set) { return set.patterns_; }
  static auto& gradients(auto& set) { return set.gradients_; }
};

}  // namespace nom::rules
