// Finds a softmax between two products, so that a back end need never hold all the scores. Unlike
// the rules that form Attention, this keeps each NaN and each broadcast, and trusts no name of a
// size.
#include <cmath>

#include "Dense.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The operator with this name that makes a value, or null.
NodeRef madeBy(NodeRef value, std::string_view name) {
  const NodeRef op = value ? nn::getProducer(value) : NodeRef();
  return nn::isOperator(op, name) ? op : NodeRef();
}

NodeRef onlyUser(NodeRef value, std::string_view name) {
  const NodeRef user =
      value->getOutDegree() == 1 ? (*value->getOutEdges().begin())->head() : NodeRef();
  return nn::isOperator(user, name) ? user : NodeRef();
}

bool isFloats(NodeRef value, std::size_t rank) {
  const Type& type = nn::getType(value);
  return type.dtype() == DType::Float32 && type.hasRank() && type.rank() == rank;
}

const Dims& sizesOf(NodeRef value) { return nn::getType(value).dims(); }

/// Goes past a product with a modest constant, or a quotient by one.
bool peelScale(NodeRef& value, double& scale) {
  const NodeRef op = nn::getProducer(value);
  const bool divides = nn::isOperator(op, "Div");
  for (std::size_t side = divides ? 1 : 0; side < 2 && (divides || nn::isOperator(op, "Mul"));
       ++side) {
    const TensorData* constant = nn::getConstant(nn::getInput(op, side));
    if (!constant || constant->size() != 1 || !isFloats(nn::getInput(op, 1 - side), 4)) continue;
    const double factor = constant->doubleAt(0);
    if (!(factor > 1e-2 && factor < 1e2)) return false;
    scale = divides ? scale / factor : scale * factor;
    value = nn::getInput(op, 1 - side);
    return true;
  }
  return false;
}

/// An operand, as the tensor that it is a view of.
struct Viewed {
  /// The kernels read the queries and the values along their last axis.
  Viewed(NodeRef operand, bool isKeys, bool mayScale, bool mayRepeat) : value(operand) {
    while (peelTranspose(isKeys) || (isKeys && peelFlatTranspose()) ||
           (mayScale && peelScale(value, scale)) || (mayRepeat && peelCopies())) {
    }
  }

  bool through(NodeRef source, const Ints& inner, bool mayMoveLast) {
    if (!isFloats(source, 4) || (!mayMoveLast && inner[3] != 3)) return false;
    for (std::int64_t& axis : perm) axis = inner[static_cast<std::size_t>(axis)];
    value = source;
    return true;
  }

  bool peelTranspose(bool mayMoveLast) {
    const NodeRef op = madeBy(value, "Transpose");
    return op && through(nn::getInput(op, 0), permutationOf(*nn::get<NeuralNetOperator>(op), 4),
                         mayMoveLast);
  }

  /// PyTorch's newer exporter transposes the keys with their batch and heads as one axis.
  bool peelFlatTranspose() {
    const NodeRef outer = madeBy(value, "Reshape"),
                  turn = outer ? madeBy(nn::getInput(outer, 0), "Transpose") : NodeRef();
    const NodeRef inner = turn ? madeBy(nn::getInput(turn, 0), "Reshape") : NodeRef();
    if (!inner || !isFloats(nn::getInput(inner, 0), 4) || !isFloats(nn::getOutput(inner), 3) ||
        permutationOf(*nn::get<NeuralNetOperator>(turn), 3) != Ints{0, 2, 1})
      return false;
    const Dims &from = sizesOf(nn::getInput(inner, 0)), &flat = sizesOf(nn::getOutput(inner));
    return flat[1] == from[2] && flat[2] == from[3] &&
           sizesOf(value) == Dims{from[0], from[1], from[3], from[2]} &&
           through(nn::getInput(inner, 0), {0, 1, 3, 2}, true);
  }

  /// Each head is repeated for a group of the queries' heads.
  bool peelCopies() {
    const NodeRef joining = madeBy(value, "Reshape"),
                  copying = joining ? madeBy(nn::getInput(joining, 0), "Expand") : NodeRef();
    const NodeRef raising = copying ? nn::getProducer(nn::getInput(copying, 0)) : NodeRef();
    if (!raising || !nn::hasTrait(raising, Trait::KeepsElements) || perm[1] != 1 || group != 1 ||
        !isFloats(nn::getInput(raising, 0), 4) || !isFloats(nn::getOutput(raising), 5) ||
        !isFloats(nn::getOutput(copying), 5))
      return false;
    const Dims &from = sizesOf(nn::getInput(raising, 0)), &copies = sizesOf(nn::getOutput(copying));
    if (!from[1].isConstant() || !copies[2].isConstant() ||
        sizesOf(nn::getOutput(raising)) != Dims{from[0], from[1], 1, from[2], from[3]} ||
        copies != Dims{from[0], from[1], copies[2], from[2], from[3]} ||
        sizesOf(value) != Dims{from[0], from[1] * copies[2], from[2], from[3]})
      return false;
    group = *copies[2].constant();
    value = nn::getInput(raising, 0);
    return true;
  }

  NodeRef value;
  Ints perm{0, 1, 2, 3};
  double scale = 1;
  std::int64_t group = 1;
};

/// The result of `Where(IsNaN(p), 0, p)`, if that is all that reads p; or null.
NodeRef clearedOf(NodeRef weights) {
  if (weights->getOutDegree() != 2) return {};
  for (const NodeRef user : nn::getConsumers(weights)) {
    const NodeRef where =
        nn::isOperator(user, "IsNaN") ? onlyUser(nn::getOutput(user), "Where") : NodeRef();
    const TensorData* zero = where ? nn::getConstant(nn::getInput(where, 1)) : nullptr;
    if (zero && zero->size() == 1 && zero->doubleAt(0) == 0 && nn::getInput(where, 2) == weights)
      return nn::getOutput(where);
  }
  return {};
}

/// The product that these scores are, past a scale, if nothing else reads it; or null.
NodeRef productUnder(NodeRef scores, double& scale) {
  while (scores->getOutDegree() == 1 && peelScale(scores, scale)) {
  }
  const NodeRef product = scores->getOutDegree() == 1 ? madeBy(scores, "MatMul") : NodeRef();
  return product && isFloats(nn::getInput(product, 0), 4) && isFloats(nn::getInput(product, 1), 4)
             ? product
             : NodeRef();
}

void formAt(Rewriter& rw, NodeRef softmax) {
  const NodeRef scores = nn::getInput(softmax, 0), cleared = clearedOf(nn::getOutput(softmax));
  const NodeRef weights = cleared ? cleared : nn::getOutput(softmax),
                mixing = onlyUser(weights, "MatMul");
  const std::int64_t axis = nn::get<NeuralNetOperator>(softmax)->getInt("axis");
  if (!mixing || nn::getInput(mixing, 0) != weights || !isFloats(weights, 4) ||
      !isFloats(nn::getInput(mixing, 1), 4) || (axis != 3 && axis != -1))
    return;
  double scale = 1;
  NodeRef product = productUnder(scores, scale), mask;
  const NodeRef sum = scores->getOutDegree() == 1 ? madeBy(scores, "Add") : NodeRef();
  for (std::size_t side = 0; sum && !product && side < 2; ++side) {
    product = productUnder(nn::getInput(sum, side), scale = 1);
    mask = nn::getInput(sum, 1 - side);
  }
  if (!product || (mask && (!nn::getType(mask).hasRank() || sizesOf(mask).empty() ||
                            sizesOf(mask).back() == 1)))
    return;

  const auto keys = [&](bool mayRepeat) {
    return Viewed(nn::getInput(product, 1), true, true, mayRepeat);
  };
  const auto values = [&](bool mayRepeat) {
    return Viewed(nn::getInput(mixing, 1), false, false, mayRepeat);
  };
  const bool sharesHeads = keys(true).group == values(true).group;
  const Viewed q(nn::getInput(product, 0), false, true, false), k = keys(sharesHeads),
                                                                v = values(sharesHeads);
  // The kernels do not broadcast over the batch, and would leave that to the plain evaluator.
  const auto isSingle = [](const Viewed& each) {
    return sizesOf(each.value)[static_cast<std::size_t>(each.perm[0])] == 1;
  };
  if (isSingle(q) != isSingle(k) || isSingle(q) != isSingle(v)) return;
  const NodeRef turn = onlyUser(nn::getOutput(mixing), "Transpose");
  const Ints turned = turn ? permutationOf(*nn::get<NeuralNetOperator>(turn), 4) : Ints();
  const NodeRef last = turn && turned[3] == 3 ? turn : mixing;
  rw.apply(last, [&](Edit& edit) {
    std::vector<NodeRef> operands{q.value, k.value, v.value};
    if (mask) operands.push_back(mask);
    const NodeRef result = edit.op(kernels::attentionForm(), operands,
                                   {{"scale", scale * q.scale * k.scale},
                                    {"group", k.group},
                                    {"clears_nan", std::int64_t{cleared ? 1 : 0}},
                                    {"perm_q", q.perm},
                                    {"perm_k", k.perm},
                                    {"perm_v", v.perm},
                                    {"perm_y", last == turn ? turned : Ints{0, 1, 2, 3}}});
    nn::get<NeuralNetOperator>(nn::getProducer(result))
        ->setLabel(nn::get<NeuralNetOperator>(softmax)->getLabel());
    edit.replace(nn::getOutput(last), result);
  });
}

}  // namespace

Pass formAttention() {
  return {"attend", "makes one kernel of a softmax and the products around it", [](Rewriter& rw) {
            for (const NodeRef op : rw.opsInOrder()) {
              try {
                if (rw.has(op) && nn::isOperator(op, "Softmax")) formAt(rw, op);
              } catch (const Error&) {
                continue;  // it fails again, by name, if it ever runs
              }
            }
          }};
}

}  // namespace nom::transforms
