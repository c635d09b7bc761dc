// Goes through the cases of a rule. What the solver finds counts as a fault only once the rule has
// been run on it, since the translation leaves some things open.
#include <algorithm>

#include "Case.h"
#include "nomnigraph/Internal/Check.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using proof::Solver;
using Outcome = Verdict::Outcome;

struct Needs {
  bool computes = false, moves = false, hasLists = false;
};

void noteNeeds(const Term& top, Needs& needs) {
  forEachTerm(top, [&](const Term& term) {
    needs.hasLists = needs.hasLists || term.kind == Term::Kind::Rest;

    if (const Body* body = term.def ? term.def->body.target<Body>() : nullptr) {
      for (const Term& each : body->results) noteNeeds(each, needs);
    } else if (term.def && term.def->name != "Identity") {
      (term.def->has(repr::Trait::Pointwise | repr::Trait::Converts) ? needs.computes
                                                                     : needs.moves) = true;
    }
  });
}

class Prover {
 public:
  Prover(const RuleDef& rule, Solver& solver, std::chrono::duration<double> limit)
      : rule_(rule),
        solver_(solver),
        deadline_(std::chrono::steady_clock::now() +
                  std::chrono::duration_cast<std::chrono::milliseconds>(limit)) {}

  /// Nothing if the rule holds in every case of the scope.
  std::optional<Verdict> search(const proof::Scope& scope) {
    proof::Choices choices;
    bool canFire = false;
    for (bool more = true; more; more = choices.advance()) {
      if (std::chrono::steady_clock::now() > deadline_) return undecided();
      try {
        const proof::Case each(rule_, scope, choices);
        canFire = canFire || solver_.solve(each.premises(), deadline_) == Solver::Answer::Possible;
        if (each.fault() == "false") continue;
        const std::string script = each.premises() + proof::smt("assert", {each.fault()});
        const Solver::Answer answer = solver_.solve(script, deadline_);
        if (answer == Solver::Answer::Unknown) return undecided();
        if (answer == Solver::Answer::Possible) return confirmed(each, script);
      } catch (const proof::NoCase&) {
        continue;
      }
    }
    return canFire ? std::nullopt
                   : std::optional(unproved("it fires in no case within the bounds"));
  }

  Verdict unproved(std::string why) const {
    return {rule_.info, Outcome::Untested, std::move(why)};
  }

 private:
  Verdict undecided() const { return unproved("it was not decided in the time limit"); }

  Verdict confirmed(const proof::Case& each, const std::string& script) {
    const proof::Smt small = each.smallness();
    const bool hasExample = small == "true" || solver_.solve(script + proof::smt("assert", {small}),
                                                             deadline_) == Solver::Answer::Possible;
    for (const bool knowsSizes : {true, false}) {
      try {
        if (auto example = hasExample ? counterExample(rule_, each.example(solver_, knowsSizes))
                                      : std::nullopt)
          return {rule_.info, Outcome::Failed, std::move(*example)};
      } catch (const Error&) {
        continue;
      }
    }
    return unproved("it does not follow from what the translation knows");
  }

  const RuleDef& rule_;
  Solver& solver_;
  std::chrono::steady_clock::time_point deadline_;
};

Verdict proveRule(const RuleDef& rule, Solver& solver, std::chrono::duration<double> limit) {
  Prover prover(rule, solver, limit);
  if (rule.customResult || rule.results.size() != rule.roots.size())
    return prover.unproved(rule.customResult ? "its result is a function"
                                             : "it has an operator with several results");
  Needs needs;
  for (const auto* terms : {&rule.roots, &rule.wheres, &rule.results}) {
    for (const Term& each : *terms) noteNeeds(each, needs);
  }
  std::size_t rank = 3;
  for (const std::size_t each : hintsIn(rule).ranks) rank = std::max(rank, each);
  // Pointwise operators treat all elements alike, so their elements and their shapes are proved
  // apart.
  const std::vector<proof::Scope> scopes =
      needs.moves ? std::vector<proof::Scope>{{needs.computes, rank}}
                  : std::vector<proof::Scope>{{true}, {false, rank, false}};
  try {
    for (const proof::Scope& scope : scopes) {
      if (std::optional<Verdict> verdict = prover.search(scope)) return std::move(*verdict);
    }
  } catch (const proof::Untranslatable& error) {
    return prover.unproved(error.what());
  }
  return {rule.info, Outcome::Proved,
          fmt::format("for all sizes up to rank {}{}{}", rank,
                      needs.hasLists
                          ? fmt::format(", with lists of up to {} operands", proof::kLongestList)
                          : "",
                      rule.info.isApprox && needs.computes ? ", with floats as reals" : "")};
}

}  // namespace

std::vector<Verdict> proveRules(const RuleSet& rules, std::chrono::duration<double> limit) {
  Solver solver;
  std::vector<Verdict> verdicts;
  for (const auto& rule : Access::rules(rules)) verdicts.push_back(proveRule(*rule, solver, limit));
  return verdicts;
}

}  // namespace nom::rules::detail
