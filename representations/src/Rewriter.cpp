#include "nomnigraph/Representations/Rewriter.h"

#include <algorithm>
#include <ranges>

#include "Reorder.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Interrupts.h"
#include "nomnigraph/Internal/Opsets.h"

namespace nom::repr {
namespace {

using detail::Editor;

const OpDef& identity() {
  static const OpDef& def = operatorNamed("Identity");
  return def;
}

bool hasUsedResult(const Topology& topology, NodeId op) {
  return std::ranges::any_of(topology.outEdges(op), [&](EdgeId edge) {
    return !topology.outEdges(topology.head(edge)).empty();
  });
}

/// Erases each value of `candidates` that nothing uses, and whatever that leaves unused in turn.
void eraseDead(NNGraph& graph, std::vector<NodeRef>& candidates, bool operatorsToo) {
  const Topology& topology = graph.topology();
  while (!candidates.empty()) {
    const NodeRef value = candidates.back();
    candidates.pop_back();
    if (!graph.hasNode(value) || !topology.outEdges(value.id()).empty()) continue;
    const NodeId producer = detail::producerAt(topology, value.id());
    if (producer == kNoId) {
      if (!detail::tensorAt(graph, value.id()).isParameter()) graph.deleteNode(value);
    } else if (operatorsToo && !hasUsedResult(topology, producer) &&
               !detail::operatorAt(graph, producer)->getDef().has(Trait::Effectful)) {
      Editor::erase(graph, graph.node(producer), &candidates);
    }
  }
}

/// Passes on the name of a value, and what its file said of it.
void handOver(NodeRef from, NodeRef to) {
  Tensor& old = *nn::get<Tensor>(from);
  Tensor& successor = *nn::get<Tensor>(to);
  successor.setName(old.getName());
  if (!old.getPreserved().declaredType.empty() || !old.getPreserved().notes.empty() ||
      !successor.getPreserved().declaredType.empty()) {
    Tensor::Preserved preserved = old.getPreserved();
    preserved.dataNotes = successor.getPreserved().dataNotes;
    successor.setPreserved(std::move(preserved));
    old.setPreserved({});
  }
  successor.setAnnotated(old.isAnnotated());
  old.setName("");
}

/// What is known of a new value, with the dimensions that later operators know it by.
Type inherited(const Type& old, const Type& own) {
  if (old.kind() == Type::Kind::Unknown) return own;
  if (!own.hasRank()) {
    return old.dtype() == DType::Unknown && old.kind() == Type::Kind::Tensor
               ? old.withDType(own.dtype())
               : old;
  }
  if (!old.hasRank() || own.elements() || own.hasSameShape(old)) return own;
  Dims dims = own.dims();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].isConstant()) dims[axis] = old.dims()[axis];
  }
  return {own.dtype() == DType::Unknown ? old.dtype() : own.dtype(), std::move(dims)};
}

}  // namespace

/// One step, from the first node that it adds. Unless it is committed, it takes them all back.
class Rewriter::Transaction {
 public:
  explicit Transaction(Rewriter& rewriter) : rw_(rewriter), graph_(rewriter.module_.dataFlow) {
    if (rw_.isEditing_) fail("Rewriter: a step cannot start inside another");
    Overseer::checkpoint();
    rw_.isEditing_ = true;
    rw_.journal_.clear();
    rw_.replacements_.clear();
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    if (!committed_) graph_.deleteNodes(rw_.journal_ | std::views::reverse);
    rw_.isEditing_ = false;
  }

  /// Drops the replacements that would change nothing, and refuses those that would do harm.
  void validate() {
    std::set<NodeRef> replaced;
    for (const auto& [from, to] : rw_.replacements_) {
      if (!graph_.hasNode(from) || !graph_.hasNode(to)) {
        fail("Rewriter: a replacement needs two live values of this module");
      }
      if (rw_.replacements_.size() > 1 && !replaced.insert(from).second) {
        fail("Rewriter: one step replaces {} twice", nn::describe(from));
      }
      if (nn::getType(to).differsFrom(nn::getType(from))) {
        throw Refusal(Refusal::Cause::Type,
                      fmt::format("{} is {}, but its replacement has another type or shape: {}",
                                  nn::describe(from), toString(nn::getType(from)),
                                  toString(nn::getType(to))));
      }
    }
    std::erase_if(rw_.replacements_,
                  [&](const Replacement& each) { return !changesAnything(each); });
    if (rw_.replacements_.empty())
      throw Refusal(Refusal::Cause::NoChange, "it would change nothing");
    checkTypes();
    reordering_ = planReordering(rw_.replacements_);
  }

  void checkTypes() const {
    if (rw_.allowsAnyType_ && !rw_.veto_) return;
    for (const NodeRef node : rw_.journal_) {
      if (!graph_.hasNode(node) || !nn::is<NeuralNetOperator>(node)) continue;
      std::string why = rw_.allowsAnyType_ ? "" : whyTypesBreak(node, rw_.module_.opset);
      if (why.empty() && rw_.veto_) why = rw_.veto_(node);
      if (!why.empty()) throw Refusal(Refusal::Cause::Opset, why);
    }
  }

  /// Commits a step that replaces nothing.
  void keep() {
    committed_ = true;
    for (const NodeRef node : rw_.journal_) {
      if (graph_.hasNode(node) && nn::is<Instruction>(node))
        Editor::setTentative(*nn::get<Instruction>(node), false);
    }
  }

  void commit() {
    committed_ = true;
    for (const NodeRef op : reordering_.ops) Editor::place(op, reordering_.before);
    // All are planned before any is made, as one value may both replace and be replaced.
    rw_.moves_.clear();
    for (const Replacement& replacement : rw_.replacements_) planMoves(replacement);
    for (const auto& [edge, value] : rw_.moves_)
      graph_.moveTail(graph_.edge(edge), graph_.node(value));

    for (const Replacement& replacement : rw_.replacements_)
      rw_.maybeDead_.push_back(replacement.from);
    for (const NodeRef node : rw_.journal_) {
      if (!graph_.hasNode(node)) continue;
      if (nn::is<Tensor>(node)) {
        rw_.maybeDead_.push_back(node);
      } else {
        Editor::setTentative(detail::instructionAt(graph_, node.id()), false);
      }
    }
    eraseDead(graph_, rw_.maybeDead_, true);
  }

 private:
  /// The Return that gives `value` out under its name, or kNoId.
  NodeId exitOf(const NodeRef& value) const {
    const Topology& topology = graph_.topology();
    const auto uses = topology.outEdges(value.id());
    if (uses.size() == 1 && !topology.outEdges(topology.head(uses.front())).empty()) return kNoId;
    const Block* home = nn::getDefiningBlock(value);
    const Block& block = home ? *home : rw_.module_.body();
    return nn::isReturnedBy(value, block) ? block.terminator().id() : kNoId;
  }

  /// Whether `to` itself can be that result, under the old name.
  bool canBeResult(NodeRef to, NodeId exit) const {
    const Block& block = *detail::instructionAt(graph_, exit).getBlock();
    if (nn::getConstant(to)) return true;
    if (std::ranges::count(rw_.replacements_, to, &Replacement::from) > 0) return false;
    const auto takesExit = [&](const std::pair<EdgeId, NodeId>& move) {
      return move.second == to.id() && graph_.topology().head(move.first) == exit;
    };
    return nn::hasProducer(to) && nn::getDefiningBlock(to) == &block &&
           !nn::isReturnedBy(to, block) &&
           !(committed_ && std::ranges::any_of(rw_.moves_, takesExit));
  }

  /// Whether a returned value has to stay so: an input, or the Identity that carries its name.
  bool staysResult(const Replacement& replacement, NodeId exit) const {
    const NodeRef producer = nn::getProducer(replacement.from);
    if (!producer) return nn::get<Tensor>(replacement.from)->isParameter();
    return nn::getName(producer) == identity().name &&
           nn::getInput(producer, 0) == replacement.to && !canBeResult(replacement.to, exit);
  }

  bool isMovable(EdgeId use) const {
    return !Editor::isTentative(detail::instructionAt(graph_, graph_.topology().head(use)));
  }

  bool changesAnything(const Replacement& replacement) const {
    if (replacement.from == replacement.to) return false;
    const NodeId exit = exitOf(replacement.from);
    const NodeId kept = exit != kNoId && staysResult(replacement, exit) ? exit : kNoId;
    return std::ranges::any_of(graph_.topology().outEdges(replacement.from.id()), [&](EdgeId use) {
      return isMovable(use) && graph_.topology().head(use) != kept;
    });
  }

  /// The value that the block gives out in the place of `from`.
  NodeRef resultFor(const Replacement& replacement, NodeId exit) {
    if (staysResult(replacement, exit)) return replacement.from;
    Builder builder(rw_.module_, *detail::instructionAt(graph_, exit).getBlock());
    NodeRef result = replacement.to;
    if (const TensorData* data = nn::getConstant(result)) {
      result = builder.constant(*data);  // others may know the constant by its own name
    } else if (!canBeResult(result, exit)) {
      const NodeRef op = Editor::addOperator(builder, NeuralNetOperator::create(identity()),
                                             std::span(&replacement.to, 1));
      result = Editor::addResult(builder, op, std::make_unique<Tensor>("", nn::getType(result)));
      Editor::setTentative(*nn::get<Instruction>(op), true);
      rw_.journal_.push_back(op);
    }
    handOver(replacement.from, result);
    return result;
  }

  void planMoves(const Replacement& replacement) {
    const auto [from, to] = replacement;
    const NodeRef maker = nn::getProducer(to), oldMaker = nn::getProducer(from);
    const bool isNew = maker && Editor::isTentative(*nn::get<Instruction>(maker));
    if (isNew) nn::get<Tensor>(to)->setType(inherited(nn::getType(from), nn::getType(to)));

    const NodeId exit = exitOf(from);
    const NodeRef result = exit == kNoId ? to : resultFor(replacement, exit);
    if (exit == kNoId && oldMaker && nn::getName(to).empty() && (isNew || nn::getConstant(to))) {
      handOver(from, to);
    }
    if (isNew && oldMaker && nn::get<NeuralNetOperator>(maker)->getLabel().empty()) {
      // It moves, as ONNX Runtime refuses two nodes of one name.
      NeuralNetOperator& old = *nn::get<NeuralNetOperator>(oldMaker);
      nn::get<NeuralNetOperator>(maker)->setLabel(old.getLabel());
      old.setLabel("");
    }
    for (const EdgeId use : graph_.topology().outEdges(from.id())) {
      const NodeRef target = graph_.topology().head(use) == exit ? result : to;
      if (isMovable(use) && target != from) rw_.moves_.emplace_back(use, target.id());
    }
  }

  Rewriter& rw_;
  NNGraph& graph_;
  Reordering reordering_;
  bool committed_ = false;
};

bool Rewriter::apply(std::string_view name, NodeRef at, FunctionRef<void(Edit&)> build) {
  refusal_.reset();
  if (isSkipped(name)) return false;
  if (!has(at) || !nn::is<Instruction>(at) || !nn::get<Instruction>(at)->getBlock()) {
    fail("Rewriter: '{}' must be applied at an operator in a block of this module", name);
  }
  Transaction transaction(*this);
  try {
    Edit edit(module_, at, journal_, replacements_);
    build(edit);
    if (replacements_.empty()) return false;
    transaction.validate();
  } catch (const Refusal& refusal) {
    refusal_ = refusal;
    return false;
  }
  for (Listener* listener : listeners_) listener->before({name, replacements_, journal_});
  transaction.commit();
  finishStep({name, replacements_, journal_});
  return true;
}

void Edit::replaceResults(NodeRef op, std::span<const NodeRef> results) {
  if (results.size() < op->getOutDegree()) return;
  for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op)) {
    if (!nn::isAbsent(result)) replace(result, results[index]);
    ++index;
  }
}

std::vector<NodeRef> Edit::created() const {
  std::vector<NodeRef> nodes = *journal_;
  // An operator that could not be built is gone again.
  std::erase_if(nodes, [&](NodeRef node) { return !module().dataFlow.hasNode(node); });
  return nodes;
}

void Edit::expand(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (!data.getDef().body) fail("{} has no body", nn::describe(op));
  const std::vector<NodeRef> operands = nn::getInputs(op);
  replaceResults(op, data.getDef().body({*this, data, operands, op->getOutDegree()}));
}

void Rewriter::append(FunctionRef<Addition(Builder&)> build) {
  Transaction transaction(*this);
  Edit edit(module_, module_.body().terminator(), journal_, replacements_);
  const Addition addition = build(edit);
  transaction.checkTypes();
  const Step step{.name = addition.name.empty() ? pass_ : addition.name,
                  .created = journal_,
                  .derivation = addition.derivation ? &*addition.derivation : nullptr};
  for (Listener* listener : listeners_) listener->before(step);
  transaction.keep();
  finishStep(step);
}

void Rewriter::changeInterface(const std::string& change, FunctionRef<void()> make, NodeRef input,
                               NodeRef like) {
  Transaction transaction(*this);
  if (input) journal_.push_back(input);
  const Step step{.name = pass_, .created = journal_, .change = change, .like = like};
  for (Listener* listener : listeners_) listener->before(step);
  make();
  transaction.keep();
  eraseDead(module_.dataFlow, maybeDead_, true);
  finishStep(step);
}

bool Rewriter::replace(NodeRef from, NodeRef to) {
  return apply(module_.body().terminator(), [&](Edit& edit) { edit.replace(from, to); });
}

void Rewriter::eraseOp(NodeRef op) {
  if (!has(op) || !nn::is<NeuralNetOperator>(op))
    fail("eraseOp: this is no operator of the module");
  if (hasUsedResult(module_.dataFlow.topology(), op.id())) {
    fail("eraseOp: a result of {} is still in use; replace it first", nn::describe(op));
  }
  const Transaction transaction(*this);
  const Step step{.name = pass_, .erased = op};
  for (Listener* listener : listeners_) listener->before(step);
  Editor::erase(module_.dataFlow, op, &maybeDead_);
  eraseDead(module_.dataFlow, maybeDead_, false);
  finishStep(step);
}

void Rewriter::eraseUnusedConstants() {
  const Transaction transaction(*this);
  for (const NodeRef node : module_.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && nn::getConstant(node)) maybeDead_.push_back(node);
  }
  eraseDead(module_.dataFlow, maybeDead_, false);
}

void Rewriter::refineTypes(NodeRef op) { tryInferTypes(module_, op); }

void Rewriter::refineAllTypes(bool stacksHaveRank) {
  inferTypes(module_, {.stacksHaveRank = stacksHaveRank});
}

void Rewriter::runPass(std::string_view name, const std::function<void(Rewriter&)>& pass) {
  if (isSkipped(name)) return;
  std::string outer = std::exchange(pass_, std::string(name));
  try {
    pass(*this);
  } catch (...) {
    pass_ = std::move(outer);
    throw;
  }
  pass_ = std::move(outer);
}

void Rewriter::finishStep(const Step& step) {
  ++steps_;
  auto count = report_.counts.find(step.name);
  if (count == report_.counts.end()) count = report_.counts.emplace(step.name, 0).first;
  ++count->second;
  for (Listener* listener : listeners_) listener->after(step);
}

}  // namespace nom::repr
