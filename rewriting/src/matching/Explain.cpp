// Runs the ordinary matcher, but forgives it a failure or two. How much of the pattern then matches
// says how near a miss is, wherever in the pattern the difference lies.
#include "nomnigraph/Transformations/Explain.h"

#include <algorithm>
#include <array>
#include <map>

#include "Fire.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {
namespace {

using namespace repr;
using namespace detail;
using Kind = Term::Kind;
using Cause = Miss::Cause;

constexpr std::size_t kMostMisses = 2;
constexpr int kMostAttempts = 50'000;
/// What a `like` that matches counts as, which is more than any that misses.
constexpr int kWholeLike = 16;

struct Candidate {
  /// Twice the parts of the pattern that match, less a price for each miss.
  int score = 0;
  std::vector<Miss> misses;
  std::vector<NodeRef> operators;
};

/// Takes back every step that gets as far as being made.
class DryRun final : public Listener {
 public:
  struct WouldFire {};
  void before(const Step& /*step*/) override { throw WouldFire(); }
};

Cause causeOf(const Refusal& refusal) {
  switch (refusal.cause()) {
    case Refusal::Cause::Type: return Cause::Shape;
    case Refusal::Cause::Cycle: return Cause::Cycle;
    case Refusal::Cause::Scope: return Cause::Scope;
    case Refusal::Cause::Opset: return Cause::Opset;
    default: return Cause::Result;
  }
}

class Explainer {
 public:
  Explainer(NNModule& module, const RuleDef& rule)
      : graph_(module.dataFlow), rw_(module), matcher_(rule, module) {
    matcher_.describeMissesIn(last_);
    rw_.addListener(dryRun_);
  }

  /// The nearest miss with the pattern's root at `op`; its score is 0 if there is none.
  Candidate nearestAt(NodeRef op) {
    root_ = op;
    best_ = {};
    misses_.clear();
    marks_.clear();
    operators_.clear();
    matched_ = attempts_ = 0;
    if (matcher_.start(op.id(), search_)) search_.solve(*this);
    return std::move(best_);
  }

  std::size_t mark() {
    marks_.push_back({matcher_.mark(), misses_.size(), operators_.size(), matched_});
    return marks_.size() - 1;
  }
  void undo(std::size_t index) {
    const Mark mark = marks_[index];
    matcher_.undo(mark.trail);
    misses_.resize(mark.misses);
    operators_.resize(mark.operators);
    matched_ = mark.matched;
  }

  Matcher::Attempt attempt(const Goal& goal, std::uint32_t choice, Matcher::Search& search) {
    if (++attempts_ > kMostAttempts) return {};
    const Term& term = *goal.term;
    const bool wantsOperator = goal.kind == Goal::Kind::Chain ||
                               (goal.kind == Goal::Kind::Value && term.kind == Kind::Operator);
    if (wantsOperator && matcher_.producerFor(term, goal.node) == kNoId)
      return {note(goal) && bridge(goal, choice, search), choice < 3};

    const bool isRepeat = term.kind == Kind::Name && matcher_.bindings()[term.slot].isBound;
    Matcher::Attempt result = matcher_.attempt(goal, choice, search);
    // Any operator at all is no part of a near miss.
    if (result.succeeded && goal.kind == Goal::Kind::Value && term.kind == Kind::AnyOperator)
      --matched_;
    if (result.succeeded) {
      if (wantsOperator || isRepeat || term.kind == Kind::Number) ++matched_;
      if (term.kind == Kind::Like) matched_ += kWholeLike;
      if (wantsOperator) operators_.push_back(nn::getProducer(graph_.node(goal.node)));
    } else {
      if (term.kind == Kind::Like) matched_ += last_.nearness;
      // A further pattern may have lost its anchor to an earlier miss, which is no miss of its own.
      result.succeeded = (goal.kind == Goal::Kind::Side && !misses_.empty()) || note(goal);
    }
    return result;
  }

  bool accept() {
    if (!misses_.empty()) {
      offer(0);
      return false;
    }
    const std::size_t before = misses_.size();
    const bool fires = explainWholeMatch();
    offer(fires ? 4 : 3);
    misses_.resize(before);
    return fires;
  }

 private:
  struct Mark {
    std::size_t trail, misses, operators;
    int matched;
  };

  /// Counts the last failure against this attempt. False if that is one too many.
  bool note(const Goal& goal) {
    if (misses_.size() == kMostMisses) {
      offer(-3);
      return false;
    }
    misses_.push_back(last_);
    if (nn::is<Tensor>(last_.node))
      misses_.back().culprit = goal.user == kNoId ? partAt(last_.node) : graph_.node(goal.user);
    return true;
  }

  void offer(int bonus) {
    const int score = 2 * matched_ + bonus + 2 - 3 * static_cast<int>(misses_.size());
    if (score > best_.score) best_ = {score, misses_, operators_};
  }

  /// The ways to go on past a wrong operator.
  bool bridge(const Goal& goal, std::uint32_t choice, Matcher::Search& search) {
    const Term& term = *goal.term;
    const NodeRef actual = nn::getProducer(graph_.node(goal.node));
    const bool isRoot = actual == root_;
    Goal next = goal;
    switch (choice) {
      case 0:  // the model has one more in between
        if (isRoot || !actual || !nn::hasInputs(actual)) return false;
        next.node = nn::getInput(actual, 0).id();
        next.user = actual.id();
        if (!nn::hasProducer(graph_.node(next.node)) ||
            !matcher_.isOperator(term, nn::getProducer(graph_.node(next.node)).id()))
          return false;
        misses_.back().found +=
            fmt::format(", which stands between the {} and its user", term.def->name);
        search.push(next);
        return true;
      case 1:  // it has another in its place
        if (!actual || term.kind != Kind::Operator) return false;
        if (actual->getInDegree() != term.arguments.size())
          return pushCommonOperand(term, actual, search);
        matcher_.pushOperator(term, actual.id(), search);
        return true;
      case 2:  // it lacks this one
        if (isRoot || term.kind != Kind::Operator || term.arguments.empty() ||
            term.arguments[0].kind != Kind::Operator)
          return false;
        next.term = term.arguments.data();
        search.push(next);
        return true;
      default: return !isRoot;
    }
  }

  /// Goes on at an operand that both have, as the Sqrt in `1 / Sqrt(x)` and `Reciprocal(Sqrt(x))`.
  bool pushCommonOperand(const Term& term, NodeRef actual, Matcher::Search& search) const {
    for (const Term& argument : term.arguments) {
      for (const NodeRef operand : nn::getInputs(actual)) {
        const NodeRef producer = nn::getProducer(operand);
        const bool isNamed = argument.kind == Kind::Name && argument.label.empty() &&
                             !matcher_.bindings()[argument.slot].isBound &&
                             actual->getInDegree() == 1;
        if (!isNamed && !(argument.def && producer && matcher_.isOperator(argument, producer.id())))
          continue;
        search.push({.term = &argument, .node = operand.id(), .user = actual.id()});
        return true;
      }
    }
    return false;
  }

  /// The part of the match that makes a value, or else one that reads it.
  NodeRef partAt(NodeRef value) const {
    if (!graph_.hasNode(value)) return root_;  // `like` worked it out
    const std::vector<NodeRef> users = nn::getConsumers(value);
    if (std::ranges::count(operators_, nn::getProducer(value)) > 0) return nn::getProducer(value);
    const auto reader = std::ranges::find_first_of(operators_, users);
    return reader != operators_.end() ? *reader : users.size() == 1 ? users[0] : root_;
  }

  /// The matched operator whose attribute has this name in the pattern, or null.
  NodeRef ownerOfAttribute(Slot slot) const {
    NodeRef owner;
    forEachTerm(matcher_.rule().roots.front(), [&](const Term& call) {
      for (const Term& attribute : call.attributes) {
        if (attribute.kind != Kind::Name || attribute.slot != slot) continue;
        for (const NodeRef op : operators_) {
          if (!call.def || !matcher_.isOperator(call, op.id())) continue;
          const auto& own = nn::get<NeuralNetOperator>(op)->getAttribute(attribute.label);
          if (!owner || own == matcher_.bindings()[slot].attribute) owner = op;
        }
      }
    });
    return owner;
  }

  /// The operator of the first name in the first part of the guard that does not hold.
  NodeRef subjectOfGuard() const {
    const Bindings& bindings = matcher_.bindings();
    const std::vector<Term>& guard = matcher_.rule().guard;
    if (guard.empty() || holds(guard.front(), bindings)) return root_;
    const Term* part = guard.data();
    while (part->text == "and")
      part = &part->arguments[holds(part->arguments[0], bindings) ? 1 : 0];
    NodeRef subject;
    forEachTerm(*part, [&](const Term& name) {
      if (subject || name.kind != Kind::Name || !bindings[name.slot].isBound) return;
      const SlotKind kind = bindings.kindOf(name.slot);
      if (kind == SlotKind::Value) subject = partAt(bindings[name.slot].value);
      if (kind == SlotKind::Attribute) subject = ownerOfAttribute(name.slot);
    });
    return subject ? subject : root_;
  }

  /// The patterns match, so it is the guard or the result. Returns whether the rule would fire.
  bool explainWholeMatch() {
    if (!guardHolds(matcher_)) {
      auto [wanted, found] = whyGuardFails(matcher_);
      misses_.push_back(
          {Cause::Guard, root_, std::move(wanted), std::move(found), 0, subjectOfGuard()});
      return false;
    }
    try {
      replaceMatch(rw_, matcher_);
    } catch (const DryRun::WouldFire&) {
      misses_.push_back({Cause::None, root_, "nothing more",
                         "a match; the rule was not applied after this came about"});
      return true;
    }
    const std::optional<Refusal>& refusal = rw_.lastRefusal();
    misses_.push_back({refusal ? causeOf(*refusal) : Cause::Result, root_,
                       "a result that can take the match's place",
                       refusal ? fmt::format("a match, but {}", refusal->what())
                               : "a match, but the result's function declined"});
    return false;
  }

  const NNGraph& graph_;
  Rewriter rw_;
  DryRun dryRun_;
  Matcher matcher_;
  Matcher::Search search_;
  NodeRef root_;
  Miss last_;
  std::vector<Miss> misses_;
  std::vector<NodeRef> operators_;
  std::vector<Mark> marks_;
  Candidate best_;
  int matched_ = 0, attempts_ = 0;
};

const RuleDef& ruleNamed(const RuleSet& rules, std::string_view name) {
  std::vector<std::string> names;
  for (const auto& rule : Access::rules(rules)) {
    if (rule->info.name == name) return *rule;
    names.push_back(rule->info.name);
  }
  fail("there is no rule '{}' to explain{}", name, didYouMean(name, names));
}

}  // namespace

std::vector<NearMiss> explain(NNModule& module, const RuleSet& rules, std::string_view name) {
  static constexpr std::array kCauses{"operator", "operands", "value", "constant", "attribute",
                                      "guard",    "shape",    "cycle", "scope",    "opset",
                                      "result",   "meaning",  "none"};
  Explainer explainer(module, ruleNamed(rules, name));
  std::vector<std::pair<NodeRef, Candidate>> found;
  for (const NodeRef op : module.opsInOrder()) {
    Candidate nearest = explainer.nearestAt(op);
    if (nearest.score > 0) found.emplace_back(op, std::move(nearest));
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const auto& each) { return each.second.score; });

  std::vector<NearMiss> groups;
  std::map<std::pair<Cause, std::string>, std::size_t> indices;
  int bestMiss = 0;
  for (const auto& [root, candidate] : found) {
    const Miss& first = candidate.misses.front();
    if (first.cause != Cause::None) bestMiss = std::max(bestMiss, candidate.score);
    // Next to a near miss, one that shares half as much of the pattern is noise.
    if (first.cause != Cause::None && 2 * candidate.score < bestMiss) continue;
    const auto [entry, isNew] = indices.try_emplace({first.cause, first.wanted}, groups.size());
    if (isNew) groups.push_back({kCauses[static_cast<std::size_t>(first.cause)], first.wanted});
    const Miss& last = candidate.misses.back();
    groups[entry->second].places.push_back(
        {root, first.node, first.found,
         &last == &first ? "" : fmt::format("wanted {}; found {}", last.wanted, last.found),
         candidate.operators, first.culprit ? first.culprit : first.node});
  }
  return groups;
}

}  // namespace nom::rules
