// The pattern inside `like(...)`, as formulas.
#pragma once

#include "Formula.h"
#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

/// Replaces those of these operators that are not standard by their bodies, as deep as it takes.
void expandOwnOperators(repr::NNModule& module, std::vector<repr::NodeRef> ops);

struct Meaning {
  /// Takes a resolved pattern. Throws an Error if it has no formula.
  Meaning(Term resolved, std::vector<Variable> names);

  /// For data of this rank, with a value for each of `choices`. Throws if there is none.
  meaning::Formula formula(std::size_t rank, const std::vector<repr::AttributeValue>& chosen) const;
  /// All the values for `choices` that are worth a try on a region which reduces these axes.
  std::vector<std::vector<repr::AttributeValue>> combinations(const repr::Ints& axes) const;

  /// An attribute that is no float, and so shapes the formula.
  struct Choice {
    Slot slot;
    repr::AttributeKind kind;
    std::vector<repr::AttributeValue> values;
  };

  Term term;
  std::vector<Variable> variables;
  Slot data = 0;
  /// The other operands, and the attributes that are floats.
  std::vector<Slot> unknowns;
  std::vector<Choice> choices;

  // What rules a region out before it is evaluated.
  meaning::Families families = 0;
  std::size_t weights = 0, mostTranscendental = 0, kinks = 0;
  bool isGated = true;

 private:
  void collect(Term& part, repr::AttributeKind kind, const repr::AttributeDef* attribute);
};

}  // namespace nom::rules::detail
