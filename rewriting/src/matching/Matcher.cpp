#include "nomnigraph/Internal/Matcher.h"

#include <algorithm>
#include <bit>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using repr::detail::operatorAt;
using repr::detail::producerAt;
using repr::detail::tensorAt;
using Kind = Term::Kind;
using Cause = Miss::Cause;

NodeId firstResult(const Topology& topology, NodeId op) {
  const EdgeId edge = topology.outEdges(op).front();
  return edge == kNoId ? kNoId : topology.head(edge);
}

bool isRest(const Term& term) { return term.kind == Kind::Rest; }

bool isOneValue(const Term& term) {
  return !isRest(term) && term.kind != Kind::Absent && term.label.empty();
}

bool isLikeAttribute(const OperandDef& operand) {
  return operand.asAttribute != AttributeKind::Any;
}

/// A value that is bound already, and how many operators above it a term's own value may lie.
struct Anchor {
  NodeId value = kNoId;
  int nearest = 0, farthest = 0;
};

void collectAnchors(const Term& term, const Bindings& bindings, Anchor at,
                    std::vector<Anchor>& anchors) {
  if (term.kind == Kind::Like) return;
  if (term.kind == Kind::Name && bindings.kindOf(term.slot) == SlotKind::Value &&
      bindings[term.slot].isBound && !bindings[term.slot].isSolved) {
    anchors.push_back({bindings[term.slot].value.id(), at.nearest, at.farthest});
  }
  if (term.kind == Kind::Operator || term.kind == Kind::AnyOperator || term.kind == Kind::Chain) {
    at.nearest += 1;
    at.farthest += term.kind == Kind::Chain ? static_cast<int>(term.arguments.size()) - 1 : 1;
  }
  for (const Term& each : term.arguments) collectAnchors(each, bindings, at, anchors);
}

bool hasAlternatives(const Term& term) {
  return term.kind == Kind::Either || std::ranges::any_of(term.arguments, hasAlternatives);
}

}  // namespace

Matcher::Matcher(const RuleDef& rule, const NNModule& module)
    : rule_(rule),

      graph_(module.dataFlow),
      topology_(graph_.topology()),
      bindings_(rule.variables),
      roots_(rule.roots.size()),
      candidates_(rule.sides.size()) {
  bindings_.opset = module.opset;
  bindings_.trustsNames = rule.trustsNames;
}

bool Matcher::match(NodeId op, FunctionRef<bool()> accept) {
  struct Problem {
    Attempt attempt(const Goal& goal, std::uint32_t choice, Search& search) const {
      return self.attempt(goal, choice, search);
    }
    std::size_t mark() const { return self.mark(); }
    void undo(std::size_t mark) const { self.undo(mark); }

    Matcher& self;
    FunctionRef<bool()> accept;
  };
  Problem problem{*this, accept};
  return start(op, search_) && search_.solve(problem);
}

bool Matcher::start(NodeId op, Search& search) {
  undo(0);
  search.clear();
  const NodeId value = firstResult(topology_, op);
  if (value == kNoId || (topology_.outEdges(value).empty() && needsUsedRoot_)) return false;
  roots_[0] = graph_.node(value);
  for (auto side = static_cast<std::uint32_t>(rule_.sides.size()); side-- > 0;) {
    search.push(
        {.kind = Goal::Kind::Side, .term = &rule_.sides[side].term, .node = op, .index = side});
  }
  search.push({.term = rule_.roots.data(), .node = value});
  return true;
}

void Matcher::undo(std::size_t mark) {
  for (; trail_.size() > mark; trail_.pop_back()) bindings_[trail_.back()].isBound = false;
}

Binding& Matcher::bind(Slot slot) {
  trail_.push_back(slot);
  bindings_[slot].isBound = true;
  bindings_[slot].isSolved = false;
  return bindings_[slot];
}

Matcher::Attempt Matcher::attempt(const Goal& goal, std::uint32_t choice, Search& search) {
  switch (goal.kind) {
    case Goal::Kind::Value: return matchValue(goal, choice, search);
    case Goal::Kind::Operands: return matchOperands(goal, choice, search);
    case Goal::Kind::Attributes: return {matchAttributes(*goal.term, goal.node)};
    case Goal::Kind::Chain: return matchChain(goal, choice, search);
    case Goal::Kind::Side: return matchSide(goal, choice, search);
  }
  return {};
}

Matcher::Attempt Matcher::matchValue(const Goal& goal, std::uint32_t choice, Search& search) {
  const Term& term = *goal.term;
  Goal inner = goal;
  switch (term.kind) {
    case Kind::Name: return {bindValue(term, goal.node)};
    case Kind::Number: return {matchNumber(goal)};
    case Kind::List: return {matchList(goal)};
    case Kind::Operator: return matchOperator(goal, choice, search);
    case Kind::AnyOperator: return matchAnyOperator(goal, search);
    case Kind::Like: return {matchLike(term, goal.node)};
    case Kind::Either:
      inner.term = &term.arguments[choice];
      search.push(inner);
      return {true, choice + 1 < term.arguments.size()};
    case Kind::Bind:
      inner.term = term.arguments.data();
      search.push(inner);
      return {matchNames(term, goal.node)};
    case Kind::Chain:
      inner.kind = Goal::Kind::Chain;
      inner.index = (1U << term.arguments.size()) - 1;
      search.push(inner);
      return {true};
    default: return {true};
  }
}

bool Matcher::bindValue(const Term& name, NodeId value) {
  if (name.kind == Kind::Wildcard) return true;
  const Binding& known = bindings_[name.slot];
  if (!known.isBound) {
    bind(name.slot).value = graph_.node(value);
    return true;
  }
  if (known.value.id() == value && !known.isSolved) return true;
  // Exporters write a constant out again at each use.
  const TensorData *a = nn::getConstant(known.value), *b = tensorAt(graph_, value).getConstant();
  return (a && b && *a == *b) || miss(Cause::Value, value, [&] {
           return Texts{fmt::format("`{}` to be one value", name.text),
                        fmt::format("{} and {}",
                                    known.isSolved ? "a constant that `like` worked out"
                                                   : describeValue(known.value.id()),
                                    describeValue(value))};
         });
}

bool Matcher::matchNames(const Term& bind, NodeId value) {
  const std::span names = std::span(bind.arguments).subspan(1);
  if (names.size() == 1) return bindValue(names[0], value);
  const NodeId op = producerAt(topology_, value);
  if (op == kNoId) return true;  // the pattern itself will say what is wrong
  if (topology_.outEdges(op).size() != names.size()) {
    return miss(Cause::Operands, op, [&] {
      return Texts{plural(names.size(), "result"), plural(topology_.outEdges(op).size(), "result")};
    });
  }
  auto result = topology_.outEdges(op).begin();
  return std::ranges::all_of(
      names, [&](const Term& name) { return bindValue(name, topology_.head(*result++)); });
}

bool Matcher::isOperator(const Term& term, NodeId op) const {
  const OpDef& def = operatorAt(graph_, op)->getDef();
  return &def == term.def ||
         ((term.defOwner || term.def->has(Trait::Contrib)) && def.key == term.def->key &&
          def.name == term.def->name && operatorAt(graph_, op)->getBlocks().empty());
}

NodeId Matcher::producerFor(const Term& term, NodeId value) {
  const NodeId op = producerAt(topology_, value);
  if (op != kNoId && isOperator(term, op) && firstResult(topology_, op) == value) return op;
  const bool sharesName =
      op != kNoId && !isOperator(term, op) && operatorAt(graph_, op)->getName() == term.def->name;
  miss(sharesName ? Cause::Opset : Cause::Operator, op == kNoId ? value : op, [&] {
    if (!sharesName) return Texts{term.def->name, describeValue(value)};
    return Texts{fmt::format("{} as opset {} defines it", term.def->name, term.def->since),
                 "one of another opset, or with attributes that are not known"};
  });
  return kNoId;
}

void Matcher::pushOperator(const Term& term, NodeId op, Search& search) const {
  search.push({.kind = Goal::Kind::Operands,
               .term = &term,
               .node = op,
               .edge = topology_.inEdges(op).front(),
               .left = static_cast<std::uint32_t>(topology_.inEdges(op).size())});
}

Matcher::Attempt Matcher::matchOperator(const Goal& goal, std::uint32_t choice, Search& search) {
  const Term& term = *goal.term;
  const NodeId op = producerFor(term, goal.node);
  if (op == kNoId) return {};
  const OpDef& def = *term.def;
  if (!def.attributes.empty() || !term.others.empty() || term.defOwner || def.has(Trait::Contrib) ||
      std::ranges::any_of(def.operands, isLikeAttribute)) {
    search.push({.kind = Goal::Kind::Attributes, .term = &term, .node = op});
  }
  // Most operators have one or two operands, all given, which need no walk along a list.
  const std::vector<Term>& terms = term.arguments;
  const std::size_t count = topology_.inEdges(op).size();
  if (count == 0 || count > 2 || terms.size() != count || !std::ranges::all_of(terms, isOneValue)) {
    pushOperator(term, op, search);
    return {true};
  }
  const EdgeId first = topology_.inEdges(op).front();
  NodeId a = topology_.tail(first), b = count == 2 ? topology_.tail(topology_.nextIn(first)) : a;
  if (tensorAt(graph_, a).getType().isAbsent() || tensorAt(graph_, b).getType().isAbsent()) {
    pushOperator(term, op, search);
    return {true};
  }
  if (choice == 1) std::swap(a, b);
  // An explanation wants each name as a goal of its own, to forgive it alone.
  const auto meet = [&](const Term& operand, NodeId value) {
    if (operand.kind == Kind::Name && !miss_) return bindValue(operand, value);
    search.push({.term = &operand, .node = value, .user = op});
    return true;
  };
  return {(count == 1 || meet(terms[1], b)) && meet(terms[0], a),
          choice == 0 && a != b && def.has(Trait::Commutative)};
}

Matcher::Attempt Matcher::matchOperands(const Goal& goal, std::uint32_t choice, Search& search) {
  const Term& call = *goal.term;
  if (goal.index >= call.arguments.size() && goal.left == 0) return {true};
  const Term* term = goal.index < call.arguments.size() ? &call.arguments[goal.index] : nullptr;
  if (term && isRest(*term)) return matchRest(goal, choice, search);

  const NodeId value = goal.left > 0 ? topology_.tail(goal.edge) : kNoId;
  const bool isThere = value != kNoId && !tensorAt(graph_, value).getType().isAbsent();
  const bool isWanted = term && term->label.empty() && term->kind != Kind::Absent;
  const OperandDef* operand = call.def->operandAt(topology_.inEdges(goal.node).size() - goal.left);
  // An operand that is like an attribute, and not named by position, is matched with those.
  const bool isAttribute = !isWanted && operand && operand->asAttribute != AttributeKind::Any;
  if (isThere != isWanted && !isAttribute) {
    return {miss(Cause::Operands, goal.node, [&] {
      return Texts{fmt::format("the operands of `{}`", toString(call)),
                   plural(topology_.inEdges(goal.node).size(), "operand")};
    })};
  }
  Goal next = goal;
  ++next.index;
  if (goal.left > 0) {
    next.edge = topology_.nextIn(goal.edge);
    --next.left;
  }
  if (next.index < call.arguments.size() || next.left > 0) search.push(next);
  if (isWanted) search.push({.term = term, .node = value, .user = goal.node});
  return {true};
}

/// The last list takes all that the terms after it leave. An earlier one tries each length.
Matcher::Attempt Matcher::matchRest(const Goal& goal, std::uint32_t choice, Search& search) {
  const Term& term = goal.term->arguments[goal.index];
  const std::span after = std::span(goal.term->arguments).subspan(goal.index + 1);
  const auto lists = static_cast<std::uint32_t>(std::ranges::count_if(after, isRest));
  const std::uint32_t most =
      goal.left - std::min(goal.left, static_cast<std::uint32_t>(after.size()) - lists);
  const Binding taken{.isBound = true,
                      .value = graph_.node(goal.node),
                      .firstEdge = goal.edge,
                      .count = lists == 0 ? most : choice};

  Goal next = goal;
  ++next.index;
  next.left -= static_cast<std::uint32_t>(taken.count);
  for (std::size_t step = 0; step < taken.count && next.left > 0; ++step)
    next.edge = topology_.nextIn(next.edge);
  search.push(next);
  bool fits = true;
  if (term.text != "_" && bindings_[term.slot].isBound) {
    fits = bindings_[term.slot].values() == taken.values() || miss(Cause::Value, goal.node, [&] {
             return Texts{fmt::format("`{}...` to be one list of values", term.text),
                          "two different lists"};
           });
  } else if (term.text != "_") {
    bind(term.slot) = taken;
  }
  return {fits, taken.count < most};
}

/// The choices are the ways to share the terms between the two operands.
Matcher::Attempt Matcher::matchChain(const Goal& goal, std::uint32_t choice, Search& search) {
  const NodeId op = producerFor(*goal.term, goal.node);
  if (op == kNoId) return {};
  std::uint32_t share = 0;
  for (std::uint32_t step = 0; step <= choice; ++step) share = (share - goal.index) & goal.index;
  const auto push = [&](std::uint32_t terms, EdgeId edge) {
    const bool isOne = std::has_single_bit(terms);
    search.push(
        {.kind = isOne ? Goal::Kind::Value : Goal::Kind::Chain,
         .term = isOne ? &goal.term->arguments[static_cast<std::size_t>(std::countr_zero(terms))]
                       : goal.term,
         .node = topology_.tail(edge),
         .user = op,
         .index = terms});
  };
  const EdgeId first = topology_.inEdges(op).front();
  push(goal.index & ~share, topology_.nextIn(first));
  push(share, first);
  return {true, choice + 3 < 1U << std::popcount(goal.index)};
}

void Matcher::findCandidates(const Term& term, std::vector<NodeId>& candidates) const {
  std::vector<Anchor> anchors;
  collectAnchors(term, bindings_, {}, anchors);
  const auto cost = [&](const Anchor& anchor) {
    return std::pair(anchor.farthest, topology_.outEdges(anchor.value).size());
  };
  std::ranges::stable_sort(anchors, {}, cost);
  // One anchor is enough, unless it may be on the side of a `|` that does not match.
  if (!anchors.empty() && (anchors.front().farthest == 0 || !hasAlternatives(term)))
    anchors.resize(1);

  candidates.clear();
  for (const Anchor& anchor : anchors) {
    std::vector<NodeId> level{anchor.value};
    const NodeId producer = producerAt(topology_, anchor.value);
    const bool namesSeveral = term.kind == Kind::Bind && term.arguments.size() > 2;
    if (anchor.nearest == 0)
      candidates.push_back(namesSeveral && producer != kNoId ? firstResult(topology_, producer)
                                                             : anchor.value);
    for (int height = 1; height <= anchor.farthest; ++height) {
      std::vector<NodeId> above;
      for (const NodeId value : level) {
        for (const EdgeId use : topology_.outEdges(value)) {
          const NodeId result = firstResult(topology_, topology_.head(use));
          if (result != kNoId && (above.empty() || above.back() != result)) above.push_back(result);
        }
      }
      level = std::move(above);
      if (height >= anchor.nearest) candidates.insert(candidates.end(), level.begin(), level.end());
    }
  }
}

Matcher::Attempt Matcher::matchSide(const Goal& goal, std::uint32_t choice, Search& search) {
  const Side& side = rule_.sides[goal.index];
  std::vector<NodeId>& candidates = candidates_[goal.index];
  if (choice == 0) {
    findCandidates(side.term, candidates);
    // A root is in use, and is none of the roots before it.
    std::erase_if(candidates, [&](NodeId value) {
      const auto isEarlierRoot = [&](const Side& other) {
        return other.isRoot && roots_[other.root].id() == value;
      };
      return side.isRoot &&
             (value == roots_[0].id() || topology_.outEdges(value).empty() ||
              std::ranges::any_of(std::span(rule_.sides).first(goal.index), isEarlierRoot));
    });
  }
  if (candidates.empty()) {
    return {miss(Cause::Operator, goal.node, [&] {
      return Texts{fmt::format("also `{}`", toString(side.term)),
                   "nothing like it on these values"};
    })};
  }
  if (side.isRoot) roots_[side.root] = graph_.node(candidates[choice]);
  search.push({.term = &side.term, .node = candidates[choice]});
  return {true, choice + 1 < candidates.size()};
}

std::string Matcher::describeValue(NodeId value) const {
  const NodeRef node = graph_.node(value);
  if (const TensorData* data = nn::getConstant(node)) {
    return fmt::format("the constant {}",
                       data->size() <= 4 ? elementsToString(*data)
                                         : nn::describe(node) + " (" + nom::toString(*data) + ")");
  }
  if (!nn::hasProducer(node)) return "the input " + nn::describe(node);
  const std::size_t index = nn::getResultIndex(node);
  return (index == 0 ? "" : fmt::format("result {} of ", index + 1)) +
         nn::describe(nn::getProducer(node));
}

}  // namespace nom::rules::detail
