#include "Excerpt.h"

#include <algorithm>
#include <unordered_set>

#include "Nudge.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Quantization.h"
#include "nomnigraph/Internal/Schedule.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::transforms {
namespace {

using namespace repr;

void addReads(NodeRef instruction, int depth, std::unordered_set<NodeRef>& seen, Nodes& reads) {
  for (const NodeRef value : nn::getInputs(instruction)) {
    const Block* home = nn::getDefiningBlock(value);
    if (home && home->depth() <= depth && seen.insert(value).second) reads.push_back(value);
  }
  if (!nn::is<NeuralNetOperator>(instruction)) return;
  for (const auto& block : nn::get<NeuralNetOperator>(instruction)->getBlocks()) {
    for (const NodeRef inner : block->operators()) addReads(inner, depth, seen, reads);
    addReads(block->terminator(), depth, seen, reads);
  }
}

/// Looks at each step before the plain kernel takes it.
class Meter final : public kernels::Backend {
 public:
  explicit Meter(Effort& effort) : effort_(effort) {}

  Step prepare(NodeRef op) override {
    const OpDef& def = nn::getDef(op);
    const NodeRef result = nn::getOutput(op);
    const bool mayGrow = def.meta && def.blocks.empty() && !def.has(Trait::Pointwise) &&
                         !nn::getType(result).staticShape();
    return [this, mayGrow](KernelCall& call) {
      charge(call, mayGrow);
      return Nudge::step(call);
    };
  }

 private:
  void charge(KernelCall& call, bool mayGrow) {
    constexpr double kMostSteps = 200'000, kMostElements = 1 << 26;
    double read = 0;
    for (const kernels::RunValue* input : call.inputs)
      read += static_cast<double>(input->tensor.bytes().size());
    constexpr double kPerStep = 10'000;
    effort_.spent += read + kPerStep;
    if (!effort_.isBounded) return;
    // A loop without operators takes no step that could be counted.
    const bool isIdleLoop =
        call.op.getDef().has(Trait::Loops) && call.op.getBlockNamed("body").operators().empty();
    steps_ += !isIdleLoop ? 1 : call.has(0) ? std::max(call.input(0).doubleAt(0), 1.0) : kMostSteps;
    if (steps_ >= kMostSteps) fail("on made-up values it loops for too long");
    const std::optional<Shape> shape = mayGrow ? call.resultType().staticShape() : std::nullopt;
    if (shape && static_cast<double>(elementCount(*shape)) > std::max(kMostElements, 4 * read))
      fail("on made-up values its result is too large");
  }

  Effort& effort_;
  double steps_ = 0;
};

}  // namespace

Nodes valuesReadBy(NodeRef op) {
  std::unordered_set<NodeRef> seen;
  Nodes reads;
  addReads(op, nn::get<Instruction>(op)->getBlock()->depth(), seen, reads);
  return reads;
}

Excerpt::Excerpt(const Nodes& inputs, const Nodes& ops, const Nodes& outputs,
                 const rules::RuleSet& rules)
    : module_(std::make_unique<NNModule>(kNewestOpset)) {
  Builder builder(*module_);
  Cloner cloner;
  for (const NodeRef value : inputs) cloner.map(value, builder.input("", nn::getType(value)));
  for (const NodeRef op : ops) cloner.cloneOperator(builder, op);
  for (const NodeRef value : outputs) builder.output(cloner.valueFor(builder, value));
  Rewriter adopter(*module_);
  adopter.allowAnyType();
  rules::adoptOperators(adopter, rules);
  for (const NodeRef op : module_->opsInOrder()) {
    const std::string why = whyNotRepeatable(op);
    if (obstacle_.empty()) obstacle_ = why;
    if (!why.empty() && !whyNotRunnable(op).empty()) canRun_ = false;
  }
}

Values Excerpt::run(const Values& inputs, Effort& effort) const {
  Meter meter(effort);
  return kernels::Schedule(*module_, &meter).run(inputs, {.draws = &effort.draws});
}

std::vector<TensorData> Excerpt::constants() const {
  std::vector<TensorData> all;
  for (const NodeRef node : module_->dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && nn::getConstant(node)) all.push_back(*nn::getConstant(node));
  }
  return all;
}

TensorData widened(const TensorData& data) {
  return data && isFloating(data.dtype()) ? TensorData::of(data.shape(), data.toDoubles()) : data;
}

void Excerpt::smooth() { removeRounding(*module_); }

void Excerpt::widen() {
  for (const NodeRef node : module_->dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node)) {
      Tensor& tensor = *nn::get<Tensor>(node);
      if (tensor.getConstant()) tensor.setData(widened(*tensor.getConstant()));
      if (!isFloating(tensor.getType().dtype())) continue;
      tensor.setType(isSequence(node) ? Type::sequenceOf(DType::Float64)
                                      : tensor.getType().withDType(DType::Float64));
    } else if (nn::is<NeuralNetOperator>(node)) {
      NeuralNetOperator& op = *nn::get<NeuralNetOperator>(node);
      for (const AttributeDef& each : op.getDef().attributes) {
        const AttributeValue& value = op.getAttribute(each.name);
        if (const auto* data = std::get_if<TensorData>(&value)) {
          op.setAttribute(each.name, widened(*data));
        } else if (each.kind == AttributeKind::DType && hasValue(value) &&
                   isFloating(static_cast<DType>(op.getInt(each.name)))) {
          op.setAttribute(each.name, static_cast<std::int64_t>(DType::Float64));
        }
      }
    }
  }
}

std::string whyNotRepeatable(NodeRef op) {
  const std::string why = whyNotRunnable(op);
  if (!why.empty()) return why + " cannot be run";
  return drawsNumbers(op) ? nn::getName(op) + " draws random numbers" : "";
}

}  // namespace nom::transforms
