// Each operator is replaced by its copy in float16 and a Cast back. The next one reads the copy, so
// a Cast stays only where something needs float32.
#include "nomnigraph/Transformations/Float16.h"

#include <algorithm>

#include "Hazards.h"
#include "edit/Part.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Transformations/Legalize.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

bool isSingle(NodeRef value) { return dtypeOf(value) == DType::Float32; }

TensorData inHalf(const TensorData& data) {
  const TensorData aligned = data.aligned();
  TensorData half = TensorData::allocate(DType::Float16, data.shape());
  std::ranges::transform(aligned.values<float>(), half.mutableValues<nom::Float16>().begin(),
                         [](float each) { return nom::Float16(each); });
  return half;
}

class HalfConverter {
 public:
  HalfConverter(Rewriter& rw, const Hazards& hazards) : rw_(rw), hazards_(hazards) {}

  Float16Report run() {
    Float16Report report;
    for (const NodeRef op : rw_.opsInOrder()) {
      if (!rw_.has(op) || !canTakeHalves(op)) continue;
      const auto hazard = hazards_.find(op);
      Float16Report::Kept kept{nn::getName(op), nn::describe(op),
                               hazard == hazards_.end() ? "" : hazard->second};
      if (kept.why.empty() && !isWorthCasts(op)) continue;
      if (kept.why.empty()) kept.why = convert(op);
      if (kept.why.empty()) {
        ++report.converted;
      } else {
        report.kept.push_back(std::move(kept));
      }
    }
    return report;
  }

 private:
  /// The settings of a Resize stay float32 whatever its data is.
  static bool isData(NodeRef op, std::size_t index) {
    return isSingle(nn::getInput(op, index)) && (index == 0 || nn::getName(op) != "Resize") &&
           (index == 0 || nn::getName(op) != "Upsample");
  }

  static bool canTakeHalves(NodeRef op) {
    const std::vector<NodeRef> operands = nn::getInputs(op);
    return nn::get<NeuralNetOperator>(op)->getBlocks().empty() &&
           std::ranges::any_of(operands, isSingle) &&
           !nn::hasTrait(op, Trait::Unknown | Trait::Internal | Trait::Quantizes |
                                 Trait::Dequantizes | Trait::Random) &&
           std::ranges::none_of(operands, isSequence) &&
           std::ranges::none_of(nn::getOutputs(op), isSequence);
  }

  /// A light operator on float32 is left so, if a Cast before it would save none after it.
  bool isWorthCasts(NodeRef op) const {
    if (nn::hasTrait(op, Trait::Multiplies | Trait::HasWindow)) return true;
    const std::vector<NodeRef> operands = nn::getInputs(op);
    const auto isReady = [&](NodeRef value) {
      return isSingle(value) && (nn::getConstant(value) ? nn::getConstant(value)->size() > 1
                                                        : halves_.contains(value));
    };
    const auto feedsHalves = [&](NodeRef result) {
      return isSingle(result) && std::ranges::any_of(nn::getConsumers(result), [&](NodeRef user) {
               return canTakeHalves(user) && !hazards_.contains(user);
             });
    };
    return std::ranges::any_of(operands, isReady) ||
           std::ranges::any_of(nn::getOutputs(op), feedsHalves) || hazards_.empty();
  }

  NodeRef halfOf(Edit& edit, NodeRef value) {
    const auto known = halves_.find(value);
    if (known != halves_.end() && rw_.has(known->second)) {
      const Block* home = nn::getDefiningBlock(known->second);
      if (!home || home->encloses(edit.block())) return known->second;
    }
    const TensorData* data = nn::getConstant(value);
    return halves_[value] = data ? edit.constant(inHalf(*data), nn::getName(value))
                                 : edit.cast(value, DType::Float16);
  }

  /// Returns why not, or "".
  std::string convert(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    const std::string label = data.getLabel();
    std::vector<std::pair<NodeRef, NodeRef>> made;
    NodeRef copy;
    const bool isMade = rw_.apply("float16", op, [&](Edit& edit) {
      std::vector<NodeRef> operands = nn::getInputs(op);
      for (std::size_t index = 0; index < operands.size(); ++index) {
        if (isData(op, index)) operands[index] = halfOf(edit, operands[index]);
      }
      const std::vector<NodeRef> results =
          edit.ops(op->getOutDegree(), data.getDef(), operands, data.getAttributes());
      copy = nn::getProducer(results.front());
      for (std::size_t index = 0; const NodeRef old : nn::getOutputs(op)) {
        const NodeRef result = results[index++];
        if (nn::isAbsent(old) || old->getOutDegree() == 0) continue;
        const NodeRef back = isSingle(old) ? edit.cast(result, DType::Float32) : result;
        if (back != result) made.emplace_back(back, result);
        if (back != result && !nn::isReturnedBy(old, edit.block()))
          nn::get<Tensor>(result)->setName(nn::getName(old));
        edit.replace(old, back);
      }
    });
    if (const auto& refusal = rw_.lastRefusal(); !isMade)
      return refusal ? refusal->what() : "nothing uses it";
    for (const auto& [back, half] : made) {
      halves_[back] = half;
      if (rw_.has(back)) nn::get<NeuralNetOperator>(nn::getProducer(back))->setLabel("");
    }
    if (rw_.has(copy)) nn::get<NeuralNetOperator>(copy)->setLabel(label);
    return "";
  }

  Rewriter& rw_;
  const Hazards& hazards_;
  /// The float16 value that holds the same as a float32 one.
  std::unordered_map<NodeRef, NodeRef> halves_;
};

}  // namespace

Float16Report convertToFloat16(Rewriter& rw, const Feeds& data) {
  const NNModule& module = rw.module();
  const auto isCall = [](NodeRef op) {
    return nn::getDef(op).preserved.empty() ? "" : "it is a function";
  };
  tryToLegalize(rw, {.objection = isCall});
  rw.eraseUnusedFunctions();

  Hazards hazards = hazardsByAnalysis(module);
  Feeds feeds;
  std::vector<TensorData> want;
  std::string whyNotRun;
  try {
    feeds = sampleInputs(module, {.fitSizes = data.empty()}, data);
    want = addHazardsOnData(module, feeds, hazards);
  } catch (const Error& error) {
    if (!data.empty()) throw;
    whyNotRun = error.what();
  }
  Float16Report report = HalfConverter(rw, hazards).run();
  report.whyNotRun = whyNotRun;
  if (!whyNotRun.empty()) return report;
  const std::vector<NodeRef> outputs = module.outputs();
  for (std::size_t index = 0; const TensorData& got : evaluate(module, feeds)) {
    report.errors.emplace_back(nn::getName(outputs[index]), relativeError(got, want[index]));
    ++index;
  }
  return report;
}

}  // namespace nom::transforms
