// The new weights are built from operators on constants, which the next folding computes.
#include <algorithm>
#include <array>
#include <cmath>

#include "Convolutions.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace nom::transforms {
namespace {

using namespace repr;
using namespace rules;
using rules::detail::largestIn;

/// A Conv or a ConvTranspose with constant weights, whose result has one user.
struct Convolution {
  explicit Convolution(NodeRef result)
      : op(nn::getProducer(result)), weights(nn::getInput(op, 1)), bias(nn::getInput(op, 2)) {
    if (bias && nn::isAbsent(bias)) bias = nullptr;
  }

  const NeuralNetOperator& data() const { return *nn::get<NeuralNetOperator>(op); }
  std::size_t rank() const { return nn::getConstant(weights)->rank(); }
  /// The axis of the weights that runs over the result's channels.
  std::size_t channelAxis() const { return nn::getName(op) == "Conv" ? 0 : 1; }
  std::int64_t channels() const { return nn::getConstant(weights)->shape()[channelAxis()]; }

  bool canAbsorb() const {
    // In 16 bits, scaled weights can overflow or lose their small ones.
    const DType dtype = nn::getType(weights).dtype();
    return nn::getConstant(weights) && rank() >= 3 && isFloating(dtype) && !isHalf(dtype) &&
           (!bias || nn::getConstant(bias)) && nn::getOutput(op)->getOutDegree() == 1 &&
           (channelAxis() == 0 || data().getInt("group") == 1);
  }

  /// Huge weights of both signs would add up to an infinity or a NaN where the result had none.
  bool canScaleBy(double largest) const {
    constexpr double kModest = 1e9;
    const auto isModest = [](NodeRef value) {
      return !value || largestIn(*nn::getConstant(value)) < kModest;
    };
    return largest < kModest && isModest(weights) && isModest(bias);
  }

  /// Whether a constant that is broadcast against the result has one number for each channel, or
  /// one in all.
  bool isPerChannel(NodeRef value) const {
    const TensorData* constant = nn::getConstant(value);
    if (!constant || constant->rank() > rank()) return false;
    return constant->size() == 1 ||
           (constant->size() == channels() && constant->rank() + 1 >= rank() &&
            constant->shape()[constant->rank() + 1 - rank()] == channels());
  }

  /// Its result times `scale` plus `shift`. Each is a vector over the channels, or null.
  NodeRef affine(Builder& b, NodeRef scale, NodeRef shift) const {
    std::vector<NodeRef> operands{nn::getInput(op, 0), weights};
    NodeRef sum = bias;
    if (scale) {
      Ints along(rank(), 1);
      along[channelAxis()] = -1;
      operands[1] = Val(b, weights) * b.op("Reshape", {scale, b.ints(along)});
      if (sum) sum = Val(b, sum) * scale;
    }
    if (shift) sum = sum ? NodeRef(Val(b, sum) + shift) : shift;
    if (sum) operands.push_back(sum);
    return b.op(data().getDef(), operands, data().getAttributes());
  }

  NodeRef asVector(Builder& b, NodeRef perChannel) const {
    return b.op("Expand", {b.op("Reshape", {perChannel, b.ints({-1})}), b.ints({channels()})});
  }

  NodeRef op, weights, bias;
};

Pattern convolution(const Pattern& name) {
  const auto either = [](const char* op) {
    return Op(op)(any(), any(), any(), anyAttributes()) | Op(op)(any(), any(), anyAttributes());
  };
  return name.is(either("Conv") | either("ConvTranspose"));
}

constexpr const char* kCanAbsorb = "the convolution has constant float weights and one user";
constexpr const char* kStaysInRange = "the scaled weights stay far from overflow";

Rule batchNormalization() {
  const Pattern y = var("y"), scale = var("scale"), shift = var("shift"), mean = var("mean"),
                variance = var("variance"), epsilon = var("e");
  return Rule("conv_batch_norm",
              Op("BatchNormalization")(convolution(y), scale, shift, mean, variance,
                                       attr("epsilon", epsilon), attr("momentum", any())))
      .approx()
      .when([=](const Match& m) { return Convolution(m[y]).canAbsorb(); }, kCanAbsorb)
      .when(
          [=](const Match& m) {
            const auto isVector = [&](const Pattern& name) {
              return nn::getConstant(m[name]) &&
                     nn::getConstant(m[name])->shape() == Shape{Convolution(m[y]).channels()};
            };
            // Before opset 14, more results are what says that it trains.
            return nn::getProducer(m.root())->getOutDegree() == 1 &&
                   std::ranges::all_of(std::array{scale, shift, mean, variance}, isVector);
          },
          "its statistics are constants")
      .when(
          [=](const Match& m) {
            const auto valuesOf = [&](const Pattern& name) {
              return nn::getConstant(m[name])->toDoubles();
            };
            const std::vector<double> scales = valuesOf(scale), variances = valuesOf(variance);
            std::vector<double> factors;
            for (std::size_t index = 0; const double each : variances)
              factors.push_back(scales[index++] /
                                std::sqrt(each + std::get<double>(m.attribute(epsilon))));
            return Convolution(m[y]).canScaleBy(largestIn(TensorData::of(factors)));
          },
          kStaysInRange)
      .to([=](const Match& m, Builder& b) {
        const Val factor =
            Val(b, m[scale]) /
            b.op("Sqrt", {Val(b, m[variance]) + std::get<double>(m.attribute(epsilon))});
        return std::vector{
            Convolution(m[y]).affine(b, factor, Val(b, m[shift]) - factor * m[mean])};
      });
}

Rule perChannel(const char* name, bool isScale) {
  const Pattern y = var("y"), c = var("c");
  return Rule(name, isScale ? convolution(y) * c : convolution(y) + c)
      .approx()
      .when([=](const Match& m) { return Convolution(m[y]).canAbsorb(); }, kCanAbsorb)
      .when([=](const Match& m) { return Convolution(m[y]).isPerChannel(m[c]); },
            "c is a constant for each channel")
      .when(
          [=](const Match& m) {
            return !isScale || Convolution(m[y]).canScaleBy(largestIn(*nn::getConstant(m[c])));
          },
          kStaysInRange)
      .to([=](const Match& m, Builder& b) {
        const Convolution conv(m[y]);
        const NodeRef vector = conv.asVector(b, m[c]);
        return std::vector{isScale ? conv.affine(b, vector, nullptr)
                                   : conv.affine(b, nullptr, vector)};
      });
}

Rule padding() {
  const Pattern x = var("x"), p = var("p"), others = rest("others");
  const Pattern padded =
      Op("Pad")(x, attr("pads", p)) | Op("Pad")(x, attr("pads", p), attr("value", 0));
  return Rule("pad_conv", Op("Conv")(padded, others, attr("auto_pad", "NOTSET"), anyAttributes()))
      .approx()
      .to([=](const Match& m, Builder& b) -> std::vector<NodeRef> {
        const auto* pads = std::get_if<Ints>(&m.attribute(p));
        const std::size_t rank = pads ? pads->size() / 2 : 0;
        if (rank < 3 || std::ranges::min(*pads) < 0 || std::ranges::max(*pads) > INT32_MAX)
          return {};
        if ((*pads)[0] + (*pads)[1] + (*pads)[rank] + (*pads)[rank + 1] != 0) return {};
        const NeuralNetOperator& conv = *nn::get<NeuralNetOperator>(nn::getProducer(m.root()));
        Ints total = conv.hasAttribute("pads") ? conv.getInts("pads") : Ints(2 * (rank - 2));
        if (total.size() != 2 * (rank - 2)) return {};
        for (std::size_t at = 0; at < total.size(); ++at)
          total[at] += (*pads)[at + (at < rank - 2 ? 2 : 4)];

        Attributes attributes = conv.getAttributes();
        std::erase_if(attributes, [](const Attribute& each) { return each.name == "pads"; });
        attributes.push_back({"pads", total});
        std::vector<NodeRef> operands = m.values(others);
        operands.insert(operands.begin(), m[x]);
        return {b.op(conv.getDef(), operands, std::move(attributes))};
      });
}

}  // namespace

const RuleSet& paddingRule() {
  static const RuleSet kRule = [] {
    RuleSet one;
    one.add(padding());
    return one;
  }();
  return kRule;
}

void addConvolutionRules(RuleSet& rules) {
  for (const Rule& rule : {padding(), batchNormalization(), perChannel("conv_scale", true),
                           perChannel("conv_bias", false)})
    rules.add(rule);
}

}  // namespace nom::transforms
