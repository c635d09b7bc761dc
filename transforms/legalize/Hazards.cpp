#include "Hazards.h"

#include <algorithm>
#include <cmath>

#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Schedule.h"

namespace nom::transforms {
namespace {

using namespace repr;

constexpr double kLargestHalf = 65504, kSmallestNormalHalf = 0x1p-14;

/// Infinities are the same in both types.
double largestFinite(const TensorData& data) {
  float largest = 0;
  const TensorData aligned = data.aligned();
  for (const float each : aligned.values<float>())
    largest = std::abs(each) < HUGE_VALF ? std::max(largest, std::abs(each)) : largest;
  return largest;
}

/// How far a value may be from the range of ordinary activations: not at all, as the root of a
/// square is, or as a square is.
enum class Reach : std::uint8_t { Ordinary, Root, Wide };

struct Risk {
  Reach reach = Reach::Ordinary;
  std::string why;
};

bool isOneOf(NodeRef op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, nn::getName(op)) > 0;
}

double exponentOf(NodeRef op) {
  const TensorData* data =
      nn::isOperator(op, "Pow") ? nn::getConstant(nn::getInput(op, 1)) : nullptr;
  return data && data->size() == 1 ? data->doubleAt(0) : NAN;
}

Risk ownRisk(NodeRef op) {
  const NodeRef first = nn::getInput(op, 0);
  if ((nn::isOperator(op, "Mul") && first == nn::getInput(op, 1)) ||
      (nn::isOperator(op, "Pow") && !(std::abs(exponentOf(op)) <= 1)) ||
      isOneOf(op, {"ReduceSumSquare", "ReduceProd", "CumProd"}))
    return {Reach::Wide, "a power may overflow or vanish"};
  if (isOneOf(op, {"Exp", "Sinh", "Cosh"}))
    return {Reach::Wide, "an exponential may overflow or vanish"};
  if (isOneOf(op, {"ReduceSum", "ReduceL1", "CumSum"})) return {Reach::Wide, "a sum may overflow"};
  if (isOneOf(op, {"ReduceL2"})) return {Reach::Root, "a sum of squares may overflow"};
  const bool isFromIntegers =
      nn::hasTrait(op, Trait::Converts) && isIntegral(dtypeOf(first)) && sizeOf(dtypeOf(first)) > 1;
  if (isFromIntegers || isOneOf(op, {"Range"}))
    return {Reach::Wide, "float16 cannot count beyond 2048"};
  if (isOneOf(op, {"GridSample", "AffineGrid", "RoiAlign", "MaxRoiPool", "NonMaxSuppression", "DFT",
                   "STFT"}))
    return {Reach::Ordinary, "it needs more digits than float16 has"};
  for (const NodeRef operand : nn::getInputs(op)) {
    const TensorData* data =
        dtypeOf(operand) == DType::Float32 ? nn::getConstant(operand) : nullptr;
    const double largest = data ? largestFinite(*data) : 0;
    if (largest > kLargestHalf)
      return {Reach::Wide, "a constant is too large, as a mask at the lowest float is"};
    if (largest > 0 && largest < kSmallestNormalHalf)
      return {Reach::Wide, "a constant is too small, as an epsilon is"};
  }
  return {};
}

/// Of the results of an operator whose operands reach as far as `most`.
Reach reachAfter(NodeRef op, Reach most, Reach ofSecond) {
  if (isOneOf(op,
              {"Log", "Tanh", "Sigmoid", "Erf", "Sin", "Cos", "Softmax", "Attention", "Sign"}) ||
      nn::hasTrait(op, Trait::Normalizes))
    return Reach::Ordinary;
  if (isOneOf(op, {"Sqrt"}) || std::abs(exponentOf(op)) == 0.5) return Reach::Root;
  if (isOneOf(op, {"Div"}) && ofSecond == most)
    return nn::getConstant(nn::getInput(op, 0)) ? most : Reach::Ordinary;
  if (isOneOf(op, {"Mul"}) && most == Reach::Root) return Reach::Ordinary;
  // An outer product, as of positions and frequencies, is no layer.
  const Type& left = nn::getType(nn::getInput(op, 0));
  const bool isOuter = nn::hasTrait(op, Trait::Multiplies) && left.hasRank() && left.rank() > 0 &&
                       left.dims().back() == 1;
  return nn::hasTrait(op, Trait::Multiplies | Trait::HasWindow) && !isOuter ? Reach::Ordinary
                                                                            : most;
}

/// A user's operator is one node, so what is inside it decides for it.
std::string hazardInside(NodeRef op) {
  std::vector<Operand> operands;
  for (const NodeRef value : nn::getInputs(op)) operands.push_back({&nn::getType(value)});
  try {
    const NNModule body = expandBody(*nn::get<NeuralNetOperator>(op), operands, op->getOutDegree());
    const Hazards inside = hazardsByAnalysis(body);
    for (const NodeRef inner : body.opsInOrder()) {
      if (inside.contains(inner)) return inside.at(inner);
    }
    return "";
  } catch (const Error&) {
    return "its body is not known";
  }
}

class RangeWatcher final : public kernels::Backend {
 public:
  explicit RangeWatcher(Hazards& hazards) : hazards_(hazards) {}

  Step prepare(NodeRef op) override {
    if (!nn::getDef(op).blocks.empty()) return nullptr;
    return [this, op](KernelCall& call) {
      for (std::size_t index = 0; const NodeRef operand : nn::getInputs(op)) {
        if (!nn::hasProducer(operand) && !nn::getConstant(operand))
          look(operand, call.inputs[index]->tensor);
        ++index;
      }
      kernels::runPlain(call);
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
        look(result, call.results[index++].tensor);
      return true;
    };
  }

 private:
  /// Other inputs than these may give larger values, so there is room to spare.
  void look(NodeRef value, const TensorData& data) {
    const double largest = data.dtype() == DType::Float32 ? largestFinite(data) : 0;
    if (largest == 0 || (largest < kLargestHalf / 2 && largest > 8 * kSmallestNormalHalf)) return;
    std::vector<NodeRef> ops = nn::getConsumers(value);
    if (nn::hasProducer(value)) ops.push_back(nn::getProducer(value));
    for (const NodeRef op : ops)
      hazards_.try_emplace(op, largest > 1 ? "on the inputs that were tried, a value is too large"
                                           : "on the inputs that were tried, a value is too small");
  }

  Hazards& hazards_;
};

}  // namespace

Hazards hazardsByAnalysis(const NNModule& module) {
  Hazards hazards;
  std::unordered_map<NodeRef, Risk> risks;
  for (const NodeRef op : module.opsInOrder()) {
    if (op->getInDegree() == 0 || nn::hasTrait(op, Trait::ReadsShape)) continue;
    Risk risk = ownRisk(op), handed;
    if (risk.why.empty() && nn::getDef(op).isFunction()) risk.why = hazardInside(op);
    const auto riskOf = [&](NodeRef value) {
      return risks.contains(value) ? risks.at(value) : Risk();
    };
    for (const NodeRef operand : nn::getInputs(op)) {
      if (riskOf(operand).reach > handed.reach) handed = riskOf(operand);
    }
    if (handed.reach != Reach::Ordinary && risk.reach != Reach::Wide)
      risk = {reachAfter(op, handed.reach, riskOf(nn::getInput(op, 1)).reach), handed.why};
    if (risk.why.empty()) continue;
    hazards.emplace(op, risk.why);
    // A huge constant among the operands of a softmax ends there.
    if (reachAfter(op, Reach::Wide, Reach::Ordinary) == Reach::Ordinary) continue;
    for (const NodeRef result : nn::getOutputs(op)) {
      if (dtypeOf(result) == DType::Float32) risks.emplace(result, risk);
    }
  }
  return hazards;
}

std::vector<TensorData> addHazardsOnData(const NNModule& module, const Feeds& feeds,
                                         Hazards& hazards) {
  RangeWatcher watcher(hazards);
  return kernels::Schedule(module, &watcher).run(feeds, {});
}

}  // namespace nom::transforms
