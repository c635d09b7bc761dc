#include "nomnigraph/Transformations/Legalize.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "Lowerings.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

using namespace repr;

class Legalizer {
 public:
  Legalizer(Rewriter& rw, const Target& target)
      : rw_(rw),
        target_(target),
        allowedAnyType_(rw.allowsAnyType()),
        sizeLimit_(4'000'000 + 256 * rw.module().dataFlow.getNodesCount()) {
    if (target.judgesTypes) rw.allowAnyType();
  }
  Legalizer(const Legalizer&) = delete;
  Legalizer& operator=(const Legalizer&) = delete;
  ~Legalizer() { rw_.allowAnyType(allowedAnyType_); }

  std::vector<Leftover> run() {
    // A rule and a body may undo each other for ever.
    constexpr int kMostSweeps = 250;
    for (int sweep = 1;; ++sweep) {
      const bool preparesMore = target_.prepare && target_.prepare(rw_);
      const std::size_t before = rw_.steps();
      std::vector<Leftover> left;
      for (const NodeRef op : rw_.opsInOrder()) {
        if (!rw_.has(op)) continue;
        // What the operators before it became may tell more of its operands.
        if (rw_.steps() != before) rw_.refineTypes(op);
        Leftover attempt{op, target_.objection(op)};
        if (sweep == kMostSweeps) attempt.failure = "its lowering does not end";
        if (!attempt.objection.empty() && (sweep == kMostSweeps || !replace(attempt)))
          left.push_back(std::move(attempt));
      }
      if ((rw_.steps() == before && !preparesMore) || sweep == kMostSweeps) return left;
    }
  }

 private:
  bool replace(Leftover& attempt) {
    constexpr int kMostGenerations = 100;
    const NodeRef op = attempt.op;
    if (generations_[op] == kMostGenerations ||
        rw_.module().dataFlow.getNodesCount() > sizeLimit_) {
      attempt.failure = "its lowering does not end";
      return false;
    }
    for (const Lowering& lowering : target_.lowerings) {
      if (step(attempt, lowering.name, [&](Edit& edit) { lowering.build(edit, op); })) return true;
    }
    return nn::getDef(op).body && (!target_.mayExpand || target_.mayExpand(op)) &&
           step(attempt, rw_.pass(), [&](Edit& edit) { edit.expand(op); });
  }

  bool step(Leftover& attempt, std::string_view name, FunctionRef<void(Edit&)> build) {
    const int generation = generations_[attempt.op] + 1;
    try {
      const bool isMade = rw_.apply(name, attempt.op, [&](Edit& edit) {
        build(edit);
        for (const NodeRef node : edit.created()) {
          if (nn::is<NeuralNetOperator>(node)) generations_[node] = generation;
        }
      });
      if (isMade) return true;
    } catch (const Error& error) {
      // It is wrong as it stands, but may be in a branch that never runs.
      attempt = {attempt.op, attempt.objection, error.what()};
      return false;
    }
    const std::optional<Refusal>& refusal = rw_.lastRefusal();
    if (!refusal) return false;
    const auto isUsed = [&](NodeRef result) { return rw_.useCount(result) > 0; };
    if (std::ranges::none_of(nn::getOutputs(attempt.op), isUsed) &&
        !nn::hasTrait(attempt.op, Trait::Effectful)) {
      rw_.eraseOp(attempt.op);
      return true;
    }
    if (*refusal->what() != '\0')
      attempt = {attempt.op, attempt.objection, refusal->what(), refusal->cause()};
    return false;
  }

  Rewriter& rw_;
  const Target& target_;
  bool allowedAnyType_;
  std::size_t sizeLimit_;
  /// How many replacements each operator has come from.
  std::unordered_map<NodeRef, int> generations_;
};

}  // namespace

std::vector<Leftover> tryToLegalize(Rewriter& rw, const Target& target) {
  return Legalizer(rw, target).run();
}

std::string listOf(const std::vector<Leftover>& left) {
  std::map<std::string, std::vector<const Leftover*>> byName;
  for (const Leftover& each : left) byName[nn::getName(each.op)].push_back(&each);
  const auto line = [](const auto& entry) {
    const auto& [op, objection, failure, cause] = *entry.second.front();
    const std::size_t others = entry.second.size() - 1;
    return fmt::format("{}{}: {}{}", nn::describe(op),
                       others > 0 ? fmt::format(" and {} more", others) : "", objection,
                       failure.empty() ? "" : "; " + failure);
  };
  return indented(join(byName, "\n", line), 2);
}

void legalize(Rewriter& rw, const Target& target) {
  const std::vector<Leftover> left = tryToLegalize(rw, target);
  if (!left.empty()) fail("the model does not fit {}:\n{}", target.name, listOf(left));
}

void legalize(NNModule& module, const Target& target) {
  NNModule legal = module.copy();
  Rewriter rw(legal);
  legalize(rw, target);
  module = std::move(legal);
}

}  // namespace nom::transforms
