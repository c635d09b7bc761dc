#include "Part.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

void forEachRead(NodeRef instruction, FunctionRef<void(NodeRef)> visit) {
  for (const NodeRef value : nn::getInputs(instruction)) visit(value);
  if (!nn::is<NeuralNetOperator>(instruction)) return;
  for (const auto& block : nn::get<NeuralNetOperator>(instruction)->getBlocks()) {
    for (const NodeRef inner : block->operators()) forEachRead(inner, visit);
    forEachRead(block->terminator(), visit);
  }
}

bool isTyped(NodeRef value) {
  return dtypeOf(value) != DType::Unknown && (nn::getType(value).hasRank() || isSequence(value));
}

}  // namespace

Part::Part(std::vector<NodeRef> operators, bool (*isInput)(NodeRef)) : ops(std::move(operators)) {
  const std::unordered_set<NodeRef> own(ops.begin(), ops.end());
  std::unordered_set<NodeRef> seen;
  for (const NodeRef op : ops) {
    const Block& block = *nn::get<Instruction>(op)->getBlock();
    forEachRead(op, [&](NodeRef value) {
      const Block* home = nn::getDefiningBlock(value);
      if (nn::isAbsent(value) || (home && home->depth() > block.depth()) ||
          own.contains(nn::getProducer(value)))
        return;
      if ((isInput ? isInput(value) : !nn::getConstant(value)) && seen.insert(value).second)
        inputs.push_back(value);
    });
    for (const NodeRef result : nn::getOutputs(op)) {
      const auto isOutside = [&](const auto& use) {
        return !own.contains(nn::liftTo(use->head(), block));
      };
      if (std::ranges::any_of(result->getOutEdges(), isOutside)) outputs.push_back(result);
    }
  }
}

NNModule Part::model(const NNModule& whole) const {
  NNModule module(whole.opset);
  module.info = whole.info;
  module.info.preserved.clear();
  Builder builder(module);
  Cloner cloner;
  for (const NodeRef value : inputs) {
    const NodeRef input = builder.input(nn::getName(value), nn::getType(value));
    if (const TensorData* fallback = nn::get<Tensor>(value)->getDefault())
      nn::get<Tensor>(input)->setData(*fallback);
    cloner.map(value, input);
  }
  for (const NodeRef op : ops) cloner.cloneOperator(builder, op);
  for (const NodeRef value : outputs) builder.output(cloner.valueFor(builder, value));
  for (const NodeRef value : module.outputs()) forgetDeclaredType(value);
  Rewriter(module).eraseUnusedFunctions();
  return module;
}

void nameAllValues(const NNModule& module) {
  std::vector<NodeRef> values = module.inputs();
  std::ranges::copy(module.outputs(), std::back_inserter(values));
  std::ranges::copy_if(module.dataFlow.getMutableNodes(), std::back_inserter(values),
                       [](NodeRef node) { return nn::is<Tensor>(node) && !nn::isAbsent(node); });
  std::unordered_map<std::string, NodeRef> owners;
  for (const NodeRef value : values) owners.try_emplace(nn::getName(value), value);
  for (std::size_t serial = 0; const NodeRef value : values) {
    const std::string stem = nn::getName(value).empty() ? "value" : nn::getName(value);
    while (nn::getName(value).empty() ||
           owners.try_emplace(nn::getName(value), value).first->second != value)
      nn::get<Tensor>(value)->setName(fmt::format("{}_{}", stem, serial++));
  }
}

std::vector<NodeRef> valuesOfBody(const NNModule& module) {
  std::vector<NodeRef> values = module.inputs();
  for (const NodeRef op : module.body().operators())
    std::ranges::remove_copy_if(nn::getOutputs(op), std::back_inserter(values), nn::isAbsent);
  return values;
}

std::vector<TensorData> evaluateAt(const NNModule& module, const Feeds& feeds,
                                   const std::vector<NodeRef>& values) {
  NNModule copy(module.opset);
  Builder builder(copy);
  Cloner cloner;
  cloner.cloneBlock(builder, module.body());
  const std::ptrdiff_t own = std::ssize(copy.outputs());
  for (const NodeRef value : values) builder.output(cloner.valueFor(builder, value));
  const std::vector<TensorData> all = evaluate(copy, feeds);
  return {all.begin() + own, all.end()};
}

std::vector<NodeRef> completeTypes(const NNModule& module, const std::vector<NodeRef>& values) {
  std::vector<NodeRef> open;
  for (const NodeRef value : values) {
    const Type& stated = nn::get<Tensor>(value)->getPreserved().statedType;
    if (!isTyped(value) && stated.hasRank() && stated.dtype() != DType::Unknown)
      nn::get<Tensor>(value)->setType({stated.dtype(), Dims(stated.rank())});
    if (!isTyped(value)) open.push_back(value);
  }
  if (open.empty()) return open;
  try {
    for (std::size_t index = 0; const TensorData& data :
                                evaluateAt(module, sampleInputs(module, {.fitSizes = true}), open))
      nn::get<Tensor>(open[index++])->setType({data.dtype(), Dims(data.rank())});
  } catch (const Error&) {
    return open;
  }
  return {};
}

void forgetDeclaredType(NodeRef value) {
  if (!isTyped(value)) return;
  Tensor::Preserved preserved = nn::get<Tensor>(value)->getPreserved();
  preserved.declaredType.clear();
  preserved.statedType = {};
  nn::get<Tensor>(value)->setPreserved(std::move(preserved));
}

double relativeError(const TensorData& got, const TensorData& want) {
  if (got.shape() != want.shape()) return HUGE_VAL;
  if (got == want) return 0;
  double gaps = 0, sizes = 0;
  for (std::int64_t at = 0; at < want.size(); ++at) {
    const double a = got.doubleAt(at), b = want.doubleAt(at);
    // An infinity that both have, or the lowest float of a mask, must not excuse all else.
    if ((a == b && !(std::abs(b) < 1e30)) || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) return HUGE_VAL;
    gaps += (a - b) * (a - b);
    sizes += b * b;
  }
  return gaps == 0 ? 0 : std::sqrt(gaps / sizes);
}

}  // namespace nom::transforms
