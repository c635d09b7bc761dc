// Which values have a gradient, and which `grad` statement gives it for an operator.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "nomnigraph/Internal/Helpers.h"
#include "nomnigraph/Internal/Matcher.h"

namespace nom::autodiff {

using Statement = rules::detail::Gradient;

/// Floating point, or not known to be anything else.
bool mayHaveGradient(NodeRef value);
/// The values from outside an operator that its blocks read, each once. Constants are left out.
Nodes readInside(NodeRef op);

/// The values that depend on a wanted one: those of floating point, and the integers that are
/// quantised from such. A gradient that had to pass through the latter must not be taken for 0.
class Activity {
 public:
  /// Returns whether it is new.
  bool add(NodeRef value) { return mayHaveGradient(value) && values_.insert(value).second; }
  bool has(NodeRef value) const { return values_.contains(value); }
  /// Whether an operator reads one, as an operand or inside its blocks.
  bool reaches(NodeRef op) const;
  /// Whether an operator quantises one, or reads one that is quantised.
  bool meetsRounding(NodeRef op) const;
  /// Follows what is known so far through a block's operators.
  void spread(const repr::Block& block);

 private:
  void spreadThroughLoop(NodeRef op);

  std::unordered_set<NodeRef> values_;
};

/// A statement, as it matches at one operator.
struct Formula {
  const Statement* statement;
  rules::detail::Bindings bindings;

  /// The values that a name of the pattern stands for.
  Nodes valuesOf(rules::detail::Slot slot) const;
  /// Those of all the names that can have an entry.
  Nodes operands() const;
  /// Null if there is none.
  const rules::detail::Term* entryFor(rules::detail::Slot slot) const;
  /// Binds the statement's names for the results and their gradients. Both lists must outlive the
  /// use of the bindings.
  void bindGradients(const Nodes& cotangents, const Nodes& results);
};

/// Whether an entry says that its operand has no gradient.
bool isZero(const rules::detail::Term& entry);

class Formulas {
 public:
  /// The user's statements come first, then the built-in ones and those that a registered
  /// operator brings. Those that `rw` skips are left out. `rules` and `module` must outlive this.
  Formulas(const rules::RuleSet& rules, const repr::NNModule& module,
           const repr::Rewriter* rw = nullptr);

  /// The first statement that matches, has an entry for each active operand, and takes a gradient
  /// for each result that `hasGradient`.
  std::optional<Formula> find(NodeRef op, const Activity& active,
                              FunctionRef<bool(NodeRef)> hasGradient);
  bool mentions(const std::string& name) const { return byOperator_.contains(name); }
  /// Why there is none, and the statement to write.
  std::string adviceFor(NodeRef op, const Activity& active) const;

 private:
  struct Candidate {
    const Statement* statement;
    std::shared_ptr<rules::detail::Matcher> matcher;
  };
  /// Adds the statements that a registered operator brings, when it is first met.
  void meet(const repr::OpDef& def);
  void add(const rules::RuleSet& set);
  void add(const Statement& statement, const rules::detail::Term& pattern);

  const repr::NNModule& module_;
  const repr::Rewriter* rw_;
  std::unordered_map<const repr::OpDef*, rules::RuleSet> registered_;
  std::unordered_map<std::string, std::vector<Candidate>> byOperator_;
};

}  // namespace nom::autodiff
