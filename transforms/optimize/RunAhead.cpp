#include "RunAhead.h"

#include <algorithm>
#include <unordered_set>

#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Schedule.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The operators that must run for one to, in an order in which they can.
class Cone {
 public:
  Cone(NodeTest isKnown, NodeTest mayRun) : isKnown_(isKnown), mayRun_(mayRun) {}

  bool add(NodeRef op) {
    if (!seen_.insert(op).second) return true;
    if (!admits(op, op)) return false;
    ops_.push_back(op);
    return true;
  }

  const std::vector<NodeRef>& ops() const { return ops_; }

 private:
  /// It also bounds the depth of the recursion.
  static constexpr std::size_t kMostOperators = 256;

  /// `op` is `outer`, or lies in one of its blocks.
  bool admits(NodeRef op, NodeRef outer) {
    // The body of a function would run out of the meter's sight.
    if (++count_ > kMostOperators || nn::getDef(op).isFunction() || !mayRun_(op)) return false;
    if (!addSources(op, outer)) return false;
    for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks()) {
      const auto isAdmitted = [&](NodeRef inner) { return admits(inner, outer); };
      if (!std::ranges::all_of(block->operators(), isAdmitted) ||
          !addSources(block->terminator(), outer))
        return false;
    }
    return true;
  }

  bool addSources(NodeRef instruction, NodeRef outer) {
    const Block& level = *nn::get<Instruction>(outer)->getBlock();
    for (const EdgeId edge : instruction.topology().inEdges(instruction.id())) {
      const NodeRef value = instruction.sibling(instruction.topology().tail(edge));
      const Block* home = nn::getDefiningBlock(value);
      if (home && home->depth() > level.depth()) continue;
      if (!isKnown_(value) || (nn::hasProducer(value) && !add(nn::getProducer(value))))
        return false;
    }
    return true;
  }

  NodeTest isKnown_, mayRun_;
  std::unordered_set<NodeRef> seen_;
  std::vector<NodeRef> ops_;
  std::size_t count_ = 0;
};

/// Roughly, in bytes. An empty tensor with a long axis can still take long to go through.
double costOf(const Shape& shape) {
  double cost = sizeof(double);
  for (const std::int64_t size : shape)
    cost *= static_cast<double>(std::max<std::int64_t>(size, 1));
  return cost;
}

/// Charges for each step before the plain kernel takes it, and stops a run that costs too much.
class Meter : public kernels::Backend {
 public:
  /// New weights may take a few steps of their own size.
  explicit Meter(NodeRef op) {
    constexpr double kStepsOnWeights = 16;
    for (const NodeRef operand : nn::getInputs(op)) {
      if (const TensorData* data = nn::getConstant(operand))
        spent_ -= kStepsOnWeights * sizeof(double) * static_cast<double>(data->size());
    }
  }

  Step prepare(NodeRef op) override {
    for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks()) {
      for (const NodeRef result : block->results()) {
        if (const TensorData* data = nn::getConstant(result)) note(costOf(data->shape()));
      }
    }
    return [this](KernelCall& call) {
      charge(call);
      return false;
    };
  }

 private:
  static constexpr double kBudget = 1 << 24;

  void note(double cost) { rate_ = std::max(rate_, cost); }

  void charge(KernelCall& call) {
    for (const kernels::RunValue* input : call.inputs) {
      if (input->tensor) note(costOf(input->tensor.shape()));
      if (!input->sequence) continue;
      double cost = 0;
      for (const TensorData& each : *input->sequence) cost += costOf(each.shape());
      note(cost);
    }
    const OpDef& def = call.op.getDef();
    if (def.meta && def.blocks.empty()) {
      for (std::size_t index = 0; index < call.results.size(); ++index) {
        if (const auto shape = call.resultType(index).staticShape()) note(costOf(*shape));
      }
    }
    // A loop without operators takes no step that could be charged, so it pays in advance.
    double steps = 1;
    if (def.has(Trait::Loops) && call.op.getBlockNamed("body").operators().empty()) {
      const bool isCounted = call.has(0) && call.input(0).size() == 1;
      steps = isCounted ? std::max(call.input(0).doubleAt(0), 1.0) : kBudget;
    }
    spent_ += steps * rate_;
    if (spent_ > kBudget) fail("it takes too long to compute ahead");
  }

  /// Each step costs as much as the largest value so far, which a loop may stack once an iteration.
  double rate_ = 2048;
  double spent_ = 0;
};

}  // namespace

std::vector<TensorData> runOnTrial(NodeRef op, int opset, NodeTest isKnown, NodeTest mayRun) {
  Cone cone(isKnown, mayRun);
  if (!cone.add(op)) return {};
  NNModule scratch(opset);
  Builder builder(scratch);
  Cloner cloner;
  for (const NodeRef each : cone.ops()) cloner.cloneOperator(builder, each);
  for (const NodeRef result : nn::getOutputs(op)) builder.output(cloner.valueFor(builder, result));

  Meter meter(op);
  std::vector<TensorData> results;
  for (kernels::RunValue& value :
       kernels::Schedule(scratch, &meter).run(std::vector<kernels::RunValue>(), {})) {
    results.push_back(std::move(value.tensor));
  }
  return results;
}

}  // namespace nom::transforms
