// Gives the names in a statement their meaning, and refuses a statement that could never work.
#pragma once

#include <set>
#include <span>

#include "Source.h"
#include "nomnigraph/Internal/Expression.h"

namespace nom::rules::detail {

class Resolver {
 public:
  Resolver(const Source& source, const RuleSet& known, std::vector<Variable>& variables)
      : source_(source), known_(known), variables_(variables) {}

  /// With `regroups`, sums and products become chains.
  void pattern(Term& term, bool regroups);
  /// A pattern that stands alone, so it must have an operator at its top.
  void topPattern(Term& term, bool regroups, bool mayNameSeveral);
  void result(Term& term);
  /// A guard, or the value of an attribute in a result.
  void expression(Term& term);
  void declare(Term& name, SlotKind kind);
  /// The names that this term asks `has` or `default` about may be on one side of a `|` alone.
  void noteOptional(const Term& term);

  /// The operator that a bare name stands for, as a file has it.
  std::string operatorName(const Term& name) const;

  /// The names that every match so far binds.
  const std::set<Slot>& bound() const { return bound_; }
  /// In the body of an `op`, nothing may be computed from shapes or attributes.
  void forbidFunctions() { mayCompute_ = false; }
  [[noreturn]] void failAt(const Term& term, std::string_view message) const {
    source_.failAt(term.offset, message);
  }

 private:
  void alternatives(Term& term, FunctionRef<void(Term&)> resolve);
  void bindPattern(Term& term, bool regroups);
  void likePattern(Term& term, bool isApprox);
  void checkFirstArgument(const Term& call, const Function& function) const;
  /// Moves a call's `**a` out of its arguments.
  void takeOthers(Term& call, bool isPattern);
  /// `$f(...)`, whose arguments are sorted only once its operator is known.
  void anyOperator(Term& call, bool isPattern);
  void operatorPattern(Term& term, bool regroups);
  void attributePattern(Term& term, repr::AttributeKind kind);
  void attributeResult(Term& term, repr::AttributeKind kind);
  void use(Term& name, std::optional<SlotKind> kind = {});
  void findOperator(Term& call) const;
  /// Sorts a call's arguments into operands, each in its position, and attributes.
  void arrange(Term& call, bool isPattern) const;
  void checkOperandCount(const Term& call) const;
  void checkLiteral(Term& term, repr::AttributeKind kind) const;

  const Source& source_;
  const RuleSet& known_;
  std::vector<Variable>& variables_;
  std::set<Slot> bound_;
  bool mayCompute_ = true;
};

/// What the attribute or attribute-like operand that `argument` is labelled with holds.
repr::AttributeKind kindOfLabel(const repr::OpDef& def, const Term& argument);

}  // namespace nom::rules::detail
