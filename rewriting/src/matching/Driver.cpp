// Applies a set of rules to a fixpoint.
//
// Each operator waits in the queue of the first rule that could match at it. The first rule with a
// queue works it off, and the operators near what it changes are queued again.
#include <algorithm>
#include <set>

#include "Fire.h"
#include "RuleIndex.h"
#include "meaning/Translation.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {
namespace {

using namespace repr;
using namespace detail;
using repr::detail::operatorAt;

constexpr std::size_t kFewOperands = 32;
/// This many changed operators are queued again at once, while they are still in the cache.
constexpr std::size_t kCacheful = 128;

class Driver final : public Listener {
 public:
  Driver(Rewriter& rw, std::vector<const RuleDef*> rules)
      : rw_(rw),
        graph_(rw.module().dataFlow),
        topology_(graph_.topology()),
        rules_(std::move(rules)),
        index_(rules_),
        queues_(rules_.size()),
        lastFired_(rules_.size()),
        stepLimit_(20'000 + 4 * graph_.getNodesCount()),
        sizeLimit_(1'000'000 + 16 * graph_.getEdgesCount()) {
    for (const RuleDef* rule : rules_) {
      matchers_.emplace_back(*rule, rw.module());
      depth_ = std::max(depth_, rule->depth);
      isByMeaning_ = isByMeaning_ || rule->isByMeaning;
    }
    rw_.addListener(*this);
  }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() override { rw_.removeListener(*this); }

  void run() {
    // What a rule sees beyond its root's operands can change anywhere, so those take more sweeps.
    const bool allAreLocal = std::ranges::all_of(rules_, &RuleDef::isLocal);
    for (bool again = true; again;) {
      const std::size_t before = steps_;
      states_.assign(topology_.nodeIdBound(), {});

      enqueueAll(rw_.module().body());
      while (!busyRules_.empty()) {
        workOff(busyRules_.extract(busyRules_.begin()).value());
        enqueueChanged(true);
      }
      again = !allAreLocal && steps_ != before;
    }
  }

  void before(const Step& step) override {
    states_.resize(topology_.nodeIdBound());
    for (const NodeRef node : step.created) {
      if (!graph_.hasNode(node)) continue;
      states_[node.id()] = {};
      if (nn::is<NeuralNetOperator>(node)) markChanged(node.id(), 1);
    }
    for (const Replacement& replacement : step.replacements)
      markUsers(replacement.from.id(), depth_);
  }

  void after(const Step& /*step*/) override { states_.resize(topology_.nodeIdBound()); }

 private:
  struct Waiting {
    NodeId op;
    std::uint32_t generation;
  };
  struct State {
    /// The queue that it is in; an entry in any other is out of date.
    std::uint32_t rule = RuleIndex::kNone;
    /// If it has changed: how many levels of operators, from it upwards, may match differently.
    int reach = 0;
    /// Of the operators that a `like` could walk back to from it.
    meaning::Families families = 0;
  };

  bool isLive(Waiting waiting) const {
    return topology_.nodeGeneration(waiting.op) == waiting.generation;
  }

  /// A large graph does not fit the cache, and nodes that are near in id are mostly near in order.
  /// (Unless it is inlined, GCC finds that it has no effect and drops the call.)
  [[gnu::always_inline]] void prefetch(NodeId first, NodeId count) const {
    for (NodeId id = first; id - first < count; ++id) {
      if (id >= topology_.nodeIdBound() || topology_.nodeGeneration(id) % 2 == 0) continue;
      const auto* object = reinterpret_cast<const char*>(graph_.nodeData(id).get());
      __builtin_prefetch(object);
      __builtin_prefetch(object + 64);
    }
  }

  void enqueueAll(const Block& block) {
    for (NodeRef op = block.firstInstruction(); op != block.terminator();
         op = repr::detail::Editor::next(op)) {
      prefetch(op.id() + 64, 1);
      enqueue(op.id(), 0);
      const NeuralNetOperator& data = *operatorAt(graph_, op.id());
      if (data.getDef().has(Trait::Isolated)) continue;
      for (const auto& inner : data.getBlocks()) enqueueAll(*inner);
    }
  }

  /// After a change this may lag behind, until the next sweep.
  void noteFamilies(NodeId op) {
    const meaning::Admitted* known = meaning::admitted(graph_.node(op));
    if (!known) return;
    meaning::Families& families = states_[op].families = known->families | meaning::kAnyFunction;
    for (const EdgeId edge : topology_.inEdges(op)) {
      const NodeId producer = repr::detail::producerAt(topology_, topology_.tail(edge));
      if (producer != kNoId) families |= states_[producer].families;
    }
  }

  void enqueue(NodeId op, std::uint32_t fromRule) {
    if (isByMeaning_ && fromRule == 0) noteFamilies(op);
    const std::uint32_t rule = index_.firstCandidate(graph_, op, fromRule, states_[op].families);
    if (std::exchange(states_[op].rule, rule) == rule || rule == RuleIndex::kNone) return;
    if (queues_[rule].empty()) busyRules_.insert(rule);
    queues_[rule].push_back({op, topology_.nodeGeneration(op)});
  }

  void markChanged(NodeId op, int reach) {
    if (states_[op].reach >= reach) return;
    states_[op].reach = reach;
    changed_.push_back({op, topology_.nodeGeneration(op)});
  }

  void markUsers(NodeId value, int reach) {
    for (const EdgeId use : topology_.outEdges(value)) {
      // What has no result, such as a Return, is the root of no match.
      if (!topology_.outEdges(topology_.head(use)).empty()) markChanged(topology_.head(use), reach);
    }
  }

  void enqueueChanged(bool isRoundOver) {
    if (isRoundOver) std::ranges::copy(std::exchange(wide_, {}), std::back_inserter(changed_));
    // The list grows as it is walked.
    for (std::size_t next = 0; next < changed_.size(); ++next) {  // NOLINT(modernize-loop-convert)
      const NodeId op = changed_[next].op;
      if (!isLive(changed_[next]) || states_[op].reach <= 1) continue;
      for (const EdgeId result : topology_.outEdges(op))
        markUsers(topology_.head(result), states_[op].reach - 1);
    }
    for (const Waiting waiting : changed_) {
      if (!isLive(waiting) || states_[waiting.op].reach == 0) continue;
      // Looking at all operands again after each few that change would take quadratic time.
      if (!isRoundOver && topology_.inEdges(waiting.op).size() > kFewOperands) {
        wide_.push_back(waiting);
        continue;
      }
      states_[waiting.op].reach = 0;
      enqueue(waiting.op, 0);
    }
    changed_.clear();
  }

  void workOff(std::uint32_t rule) {
    Matcher& matcher = matchers_[rule];
    std::vector<Waiting> queue = std::exchange(queues_[rule], {});
    // A norm without its weights is a norm too, so the last operator of a region has the first
    // turn.
    if (rules_[rule]->isByMeaning) {
      std::ranges::stable_sort(queue, std::greater(), [&](Waiting each) {
        return isLive(each) ? operatorAt(graph_, each.op)->getOrderKey() : 0;
      });
    }
    for (std::size_t at = 0; const Waiting waiting : queue) {
      prefetch(queue[std::min(++at + 2, queue.size() - 1)].op - 4, 8);
      if (!isLive(waiting) || states_[waiting.op].rule != rule) continue;
      states_[waiting.op].rule = RuleIndex::kNone;
      // One that has changed is queued again anyway, and an earlier rule may want it now.
      if (rule > 0 && states_[waiting.op].reach > 0 &&
          index_.firstCandidate(graph_, waiting.op, 0, states_[waiting.op].families) < rule)
        continue;
      if (matcher.match(waiting.op,
                        [&] { return guardHolds(matcher) && replaceMatch(rw_, matcher); })) {
        lastFired_[rule] = ++steps_;
        if (changed_.size() > kCacheful) enqueueChanged(false);
        if (steps_ > stepLimit_ || graph_.getEdgesCount() > sizeLimit_) stop();
      } else {
        enqueue(waiting.op, rule + 1);
      }
    }
  }

  [[noreturn]] void stop() const {
    std::vector<std::string> names, places;
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      if (lastFired_[rule] <= steps_ / 2) continue;
      names.push_back(rules_[rule]->info.name);
      places.push_back(fmt::format("{} ({})", names.back(), rules_[rule]->info.place));
    }
    throw RulesAtFault(fmt::format("stopped after {} rewrites, as {} {}: make each result simpler "
                                   "than its pattern, or add a guard",
                                   steps_, join(places, " and "),
                                   names.size() == 1 ? "keeps matching its own result"
                                                     : "keep matching each other's results"),
                       names);
  }

  Rewriter& rw_;
  const NNGraph& graph_;
  const Topology& topology_;
  std::vector<const RuleDef*> rules_;
  RuleIndex index_;
  std::vector<Matcher> matchers_;
  std::vector<std::vector<Waiting>> queues_;
  std::set<std::uint32_t> busyRules_;
  std::vector<State> states_;
  std::vector<Waiting> changed_, wide_;
  std::vector<std::size_t> lastFired_;
  int depth_ = 1;
  bool isByMeaning_ = false;
  std::size_t steps_ = 0;
  std::size_t stepLimit_, sizeLimit_;
};

}  // namespace

void applyRules(Rewriter& rw, const RuleSet& rules, bool exact) {
  std::vector<const RuleDef*> active;
  for (const auto& rule : Access::rules(rules)) {
    // Searching by meaning is dear, and of no use for an operator that the opset lacks.
    const OpDef* made =
        rule->isByMeaning && !rule->results.empty() ? rule->results[0].def : nullptr;
    if (made && made->isStandard() && made->since > rw.module().opset) continue;
    if (!(exact && rule->info.isApprox) && !rw.isSkipped(rule->info.name))
      active.push_back(rule.get());
  }
  if (!active.empty()) Driver(rw, std::move(active)).run();
}

Report rewrite(NNModule& module, const RuleSet& rules) {
  Rewriter rw(module);
  applyRules(rw, rules);
  return rw.report();
}

}  // namespace nom::rules
