// A product or a convolution takes in what its kernel can do on the way: the Transposes around a
// MatMul, and the scale, bias, residual and clamp that follow. A lowered BatchNormalization is such
// a scale and bias, so no weight has to be computed anew.
#include "nomnigraph/Internal/Dense.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "Dense.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;
using Vector = std::vector<double>;

/// The permutation of a Transpose of a matrix or more, or nothing.
std::optional<Ints> permutationIn(NodeRef op) {
  if (!nn::isOperator(op, "Transpose")) return std::nullopt;
  const Type& type = nn::getType(nn::getInput(op, 0));
  if (!type.hasRank() || type.rank() < 2) return std::nullopt;
  return permutationOf(*nn::get<NeuralNetOperator>(op), type.rank());
}

/// Whether floats can hold these without becoming infinite or losing digits.
bool fitsFloats(const Vector& values) {
  return std::ranges::all_of(
      values, [](double each) { return each == 0 || std::isnormal(static_cast<float>(each)); });
}

/// One kernel in the making.
class Chain {
 public:
  explicit Chain(NodeRef head)
      : head_(head),
        last_(head),
        operands_(nn::getInputs(head)),
        attributes_(nn::get<NeuralNetOperator>(head)->getAttributes()),
        names_(nn::getDef(head).shortName()) {
    operands_.resize(kernels::kResidualOperand + 1);
    for (NodeRef& operand : operands_) {
      if (operand && nn::isAbsent(operand)) operand = nullptr;
    }
    if (!isProduct()) return;
    for (const std::size_t index : {0U, 1U}) {
      const NodeRef producer = nn::getProducer(operands_[index]);
      if (const std::optional<Ints> perm = permutationIn(producer)) {
        operands_[index] = nn::getInput(producer, 0);
        attributes_.push_back({index == 0 ? "perm_a" : "perm_b", *perm});
        names_.insert(0, "Transpose ");
      }
    }
  }

  void extend() {
    while (nn::getOutput(last_)->getOutDegree() == 1) {
      const std::vector<NodeRef> users = nn::getConsumers(nn::getOutput(last_));
      if (users.empty() ||
          nn::get<Instruction>(users[0])->getBlock() != nn::get<Instruction>(head_)->getBlock() ||
          !take(users[0])) {
        return;
      }
      last_ = users[0];
      names_ += " " + nn::getName(last_);
    }
  }

  /// The kernel goes where its last operator stood, which is after all that it reads.
  void replace(Rewriter& rw) {
    if (names_ == nn::getDef(head_).shortName()) return;
    rw.apply(last_, [&](Edit& edit) {
      const auto constant = [&](const Vector& values) {
        return edit.constant(TensorData::of(std::vector<float>(values.begin(), values.end())));
      };
      if (!scale_.empty()) operands_[kernels::kScaleOperand] = constant(scale_);
      NodeRef& bias = operands_[kernels::kBiasOperand];
      if (!bias_.empty()) bias = constant(bias_);
      if (bias && isProduct() && nn::getType(bias).rank() != 1)
        bias = edit.op("Reshape", {bias, edit.ints({-1})});
      while (!operands_.back()) operands_.pop_back();
      for (NodeRef& operand : operands_) {
        if (!operand) operand = edit.absent();
      }
      attributes_.push_back({"stands_for", names_});
      const OpDef& def = nn::getDef(head_);
      const NodeRef result =
          edit.op(isProduct() ? *kernels::denseFormOf(def) : def, operands_, attributes_);
      nn::get<NeuralNetOperator>(nn::getProducer(result))
          ->setLabel(nn::get<NeuralNetOperator>(head_)->getLabel());
      edit.replace(nn::getOutput(last_), result);
    });
  }

 private:
  /// How far a kernel's fixed order of steps has been used up.
  enum class Stage : std::uint8_t { Scaled, Shifted, Summed, Low, High };

  bool isProduct() const { return nn::hasTrait(head_, Trait::Multiplies); }
  const Type& type() const { return nn::getType(nn::getOutput(last_)); }

  bool take(NodeRef user) {
    if (nn::isOperator(user, "Transpose")) return takeTranspose(user);
    if (nn::isOperator(user, "Relu")) return takeBound(Stage::Low, 0);
    if (user->getInDegree() != 2) return false;
    const bool isFirst = nn::getInput(user, 0) == nn::getOutput(last_);
    const NodeRef other = nn::getInput(user, isFirst ? 1 : 0);
    if (nn::getType(other).dtype() != DType::Float32 || !nn::getType(other).hasRank() ||
        nn::getType(other).rank() > type().rank()) {
      return false;
    }
    if (nn::isOperator(user, "Max") || nn::isOperator(user, "Min")) {
      const TensorData* bound = nn::getConstant(other);
      return bound && bound->size() == 1 && !std::isnan(bound->doubleAt(0)) &&
             takeBound(nn::isOperator(user, "Max") ? Stage::Low : Stage::High, bound->doubleAt(0));
    }
    if (nn::isOperator(user, "Mul")) return takeAffine(other, true, 1);
    if (nn::isOperator(user, "Sub")) return isFirst && takeAffine(other, false, -1);
    return nn::isOperator(user, "Add") && (takeAffine(other, false, 1) || takeSummand(other));
  }

  bool takeTranspose(NodeRef user) {
    const std::optional<Ints> perm = permutationIn(user);
    if (!isProduct() || isTransposed_ || operands_[kernels::kResidualOperand] || !perm ||
        perm->back() != std::ssize(*perm) - 1) {
      return false;
    }
    attributes_.push_back({"perm_c", *perm});
    return isTransposed_ = true;
  }

  bool takeBound(Stage stage, double bound) {
    if (stage_ >= stage) return false;
    attributes_.push_back({stage == Stage::Low ? "low" : "high", bound});
    stage_ = stage;
    return true;
  }

  /// Whether it has one number for each column.
  bool isRow(const Type& operand) const {
    const Dims& dims = operand.dims();
    return !dims.empty() && dims.back() == type().dims().back() &&
           std::all_of(dims.begin(), dims.end() - 1, [](const Dim& dim) { return dim == 1; });
  }

  /// A constant's number for each column, or none if it is no such constant.
  Vector byColumn(NodeRef value) const {
    constexpr std::int64_t kMostColumns = 1 << 20;
    const TensorData* constant = nn::getConstant(value);
    const std::int64_t columns = type().dims().back().constant().value_or(0);
    if (!constant || columns > kMostColumns) return {};
    if (constant->size() == 1) return Vector(columns, constant->doubleAt(0));
    return isRow(nn::getType(value)) ? constant->toDoubles() : Vector();
  }

  /// Two shifts in a row stay two: a model may add and subtract a large number to round.
  bool takeAffine(NodeRef other, bool multiplies, double sign) {
    const Vector values = byColumn(other);
    if (values.empty() || stage_ > (multiplies ? Stage::Shifted : Stage::Scaled)) return false;
    Vector scale = scale_, bias = bias_;
    if (const NodeRef own = operands_[kernels::kBiasOperand]; own && bias.empty()) {
      bias = byColumn(own);
      if (bias.empty()) return false;
    }
    (multiplies ? scale : bias).resize(values.size(), multiplies ? 1 : 0);
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (multiplies) scale[column] *= values[column];
      if (bias.empty()) continue;
      bias[column] =
          multiplies ? bias[column] * values[column] : bias[column] + sign * values[column];
    }
    if (!fitsFloats(scale) || !fitsFloats(bias)) return false;
    scale_ = std::move(scale);
    bias_ = std::move(bias);
    stage_ = multiplies ? Stage::Scaled : Stage::Shifted;
    return true;
  }

  bool takeSummand(NodeRef other) {
    if (stage_ >= Stage::Summed) return false;
    NodeRef& bias = operands_[kernels::kBiasOperand];
    if (isProduct() && !bias && bias_.empty() && isRow(nn::getType(other))) {
      bias = other;
      stage_ = Stage::Shifted;
      return true;
    }
    if (!nn::getType(other).hasSameShape(type())) return false;
    operands_[kernels::kResidualOperand] = other;
    stage_ = Stage::Summed;
    return true;
  }

  NodeRef head_, last_;
  /// Null where one is left out.
  std::vector<NodeRef> operands_;
  Attributes attributes_;
  std::string names_;
  /// Empty, or one constant for each column.
  Vector scale_, bias_;
  Stage stage_ = Stage::Scaled;
  bool isTransposed_ = false;
};

bool startsChain(NodeRef op) {
  if (kernels::isDenseForm(nn::getDef(op)))
    return op->getInDegree() > 1 && nn::getType(nn::getOutput(op)).hasRank();
  const auto isMatrix = [](NodeRef value) {
    const Type& type = nn::getType(value);
    return type.dtype() == DType::Float32 && type.hasRank() && type.rank() >= 2;
  };
  return nn::isOperator(op, "MatMul") && isMatrix(nn::getOutput(op)) &&
         std::ranges::all_of(nn::getInputs(op), isMatrix);
}

void absorbAll(Rewriter& rw) {
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op) || !startsChain(op)) continue;
    try {
      Chain chain(op);
      chain.extend();
      chain.replace(rw);
    } catch (const Error&) {
      continue;  // it fails again, by name, if it ever runs
    }
  }
}

}  // namespace

Pass absorbNeighbours() {
  return {"absorb", "has a product or a convolution do the cheap work around it", absorbAll};
}

}  // namespace nom::transforms
