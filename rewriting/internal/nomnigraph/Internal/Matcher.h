// Matches one rule at one operator, as a problem for the backtracking core.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "nomnigraph/Internal/Bindings.h"
#include "nomnigraph/Transformations/detail/Search.h"

namespace nom::rules::detail {

struct Goal {
  enum class Kind : std::uint8_t {
    Value,       // `term` is the value `node`, an operand of `user`
    Operands,    // the operands of `node` from `edge` on are `term`'s from `index` on
    Attributes,  // `node` has the attributes that `term` asks for
    Chain,       // `node` is made of the terms of a chain that `index` has a bit for
    Side,        // the rule's side number `index` matches somewhere
  };
  Kind kind = Kind::Value;
  const Term* term = nullptr;
  NodeId node = kNoId;
  NodeId user = kNoId;
  EdgeId edge = kNoId;
  std::uint32_t index = 0;
  /// Of Operands: how many are left.
  std::uint32_t left = 0;
};

/// Why an attempt failed.
struct Miss {
  enum class Cause : std::uint8_t {
    Operator,
    Operands,
    Value,
    Constant,
    Attribute,
    Guard,
    Shape,
    Cycle,
    Scope,
    Opset,
    Result,
    Meaning,
    None
  };
  Cause cause = Cause::Operator;
  repr::NodeRef node;
  /// What the rule asks for, which is the same wherever it fails in this way, and what is there.
  std::string wanted, found;
  /// Of a `like`: how many parts of a pattern its nearest region is worth.
  int nearness = 0;
  /// The operator at fault, where that is not `node`. The explainer sets it.
  repr::NodeRef culprit;
};

class Like;

class Matcher {
 public:
  using Attempt = matcher::detail::Attempt;
  using Search = matcher::detail::Search<Goal>;

  Matcher(const RuleDef& rule, const repr::NNModule& module);

  /// Calls `accept` for each way in which the rule's patterns match at an operator, until it
  /// returns true. The guard is not looked at. `accept` may change the graph if it returns true.
  bool match(NodeId op, FunctionRef<bool()> accept);

  /// Guards see this opset, and not the module's.
  void assumeOpset(int opset) { bindings_.opset = opset; }
  /// From now on it also matches an operator whose first result nothing uses.
  void acceptUnusedRoot() { needsUsedRoot_ = false; }

  const RuleDef& rule() const { return rule_; }
  const Bindings& bindings() const { return bindings_; }
  /// The value at each root.
  const std::vector<repr::NodeRef>& roots() const { return roots_; }

  // The problem itself. `start` pushes its goals, and returns false if the operator is no use.
  bool start(NodeId op, Search& search);
  Attempt attempt(const Goal& goal, std::uint32_t choice, Search& search);
  std::size_t mark() const { return trail_.size(); }
  void undo(std::size_t mark);

  /// From now on, each failed attempt is described in `miss`.
  void describeMissesIn(Miss& miss) { miss_ = &miss; }
  void pushOperator(const Term& term, NodeId op, Search& search) const;
  bool isOperator(const Term& term, NodeId op) const;
  /// The producer of a value if it is `term`'s operator and this is its first result; else kNoId.
  NodeId producerFor(const Term& term, NodeId value);

 private:
  Attempt matchValue(const Goal& goal, std::uint32_t choice, Search& search);
  Attempt matchOperator(const Goal& goal, std::uint32_t choice, Search& search);
  Attempt matchAnyOperator(const Goal& goal, Search& search);
  bool matchLike(const Term& term, NodeId value);
  bool matchOthers(const Term& term, repr::NodeRef op);
  Attempt matchOperands(const Goal& goal, std::uint32_t choice, Search& search);
  Attempt matchRest(const Goal& goal, std::uint32_t choice, Search& search);
  Attempt matchChain(const Goal& goal, std::uint32_t choice, Search& search);
  Attempt matchSide(const Goal& goal, std::uint32_t choice, Search& search);
  bool matchNames(const Term& bind, NodeId value);
  bool bindValue(const Term& name, NodeId value);
  void findCandidates(const Term& term, std::vector<NodeId>& candidates) const;

  // In Attributes.cpp.
  struct Actual;
  bool matchNumber(const Goal& goal);
  bool matchList(const Goal& goal);
  bool matchAttributes(const Term& term, NodeId op);
  bool matchOperandAttributes(const Term& term, repr::NodeRef op);
  bool matchAttribute(const Term& term, const Actual& actual);
  bool matchElements(const Term& list, const Actual& actual);
  bool missAttribute(const Term& call, repr::NodeRef op, const std::string& name,
                     const Term* pattern, const std::string& found);

  Binding& bind(Slot slot);
  /// Always false. `describe` returns what was wanted and what was found, and is rarely called.
  template <typename Describe>
  bool miss(Miss::Cause cause, NodeId node, const Describe& describe) {
    if (miss_) [[unlikely]] {
      auto [wanted, found] = describe();
      *miss_ = {cause, graph_.node(node), std::move(wanted), std::move(found)};
    }
    return false;
  }
  /// "the result of Cast (result 'y')", "the input 'x'", "the constant 2".
  std::string describeValue(NodeId value) const;

  const RuleDef& rule_;

  const repr::NNGraph& graph_;
  const Topology& topology_;
  Bindings bindings_;
  std::vector<Slot> trail_;
  std::vector<repr::NodeRef> roots_;
  /// For each side, the values where it might match.
  std::vector<std::vector<NodeId>> candidates_;
  /// Each `$f(...)` as a call of each operator that it has met.
  std::map<std::pair<const Term*, const repr::OpDef*>, std::optional<Term>> calls_;
  std::map<const Meaning*, std::shared_ptr<Like>> likes_;
  Search search_;
  Miss* miss_ = nullptr;
  bool needsUsedRoot_ = true;
};

using Texts = std::pair<std::string, std::string>;

}  // namespace nom::rules::detail
