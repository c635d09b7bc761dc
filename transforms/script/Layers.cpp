// Matrix products, the layers made of them, and the operators of backward graphs.
#include <algorithm>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Helpers.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

bool hasRank(NodeRef value, std::int64_t rank) {
  return nn::getType(value).hasRank() && rankOf(value) == rank;
}

NodeRef tensorOfRank(const Call& c, std::size_t index, std::int64_t rank) {
  const NodeRef value = c.tensorAt(index);
  if (nn::getType(value).hasRank() && !hasRank(value, rank)) {
    fail("operand {} must have rank {}, but is {}", index + 1, rank, toString(nn::getType(value)));
  }
  return value;
}

NodeRef product(Call& c, std::size_t first, std::int64_t leftRank, std::int64_t rightRank) {
  return c.op("MatMul", {tensorOfRank(c, first, leftRank), tensorOfRank(c, first + 1, rightRank)});
}

/// The number at `index`, if it is known ahead; 1 if it is left out.
std::optional<double> knownFactor(const Call& c, std::size_t index) {
  if (c.has(index) && !nn::getConstant(c.numberAt(index))) return std::nullopt;
  return c.floatAt(index, 1);
}

/// beta * self + alpha * (a @ b), from (self, a, b, beta, alpha).
Item addProduct(Call& c, std::int64_t leftRank, std::int64_t rightRank) {
  const NodeRef self = c.tensorAt(0);
  const std::optional<double> beta = knownFactor(c, 3), alpha = knownFactor(c, 4);
  if (leftRank == 2 && rightRank == 2 && dtypeOf(self) == DType::Float32 && alpha && beta &&
      beta != 0) {
    return tensor(c.op("Gemm", {tensorOfRank(c, 1, 2), tensorOfRank(c, 2, 2), self},
                       {{"alpha", *alpha}, {"beta", *beta}}));
  }
  const auto scaled = [&](NodeRef x, std::size_t index) {
    return knownFactor(c, index) == 1 ? x : c.op("Mul", {x, c.valueAs(index, dtypeOf(x))});
  };
  const NodeRef term = scaled(product(c, 1, leftRank, rightRank), 4);
  // With beta = 0, not even a NaN in `self` counts.
  if (beta == 0) return tensor(term);
  const NodeRef sum = c.op("Add", {term, scaled(self, 3)});
  if (beta) return tensor(sum);
  return tensor(c.op("Where", {c.valueAs(3, DType::Bool), sum, term}));
}

Item linear(Call& c) {
  const NodeRef x = c.tensorAt(0), weight = c.tensorAt(1);
  if (hasRank(x, 2) && hasRank(weight, 2) && dtypeOf(x) == DType::Float32 && c.has(2)) {
    return tensor(c.op("Gemm", {x, weight, c.tensorAt(2)}, {{"transB", 1}}));
  }
  const NodeRef y = c.op("MatMul", {x, c.op("Transpose", {weight})});
  return tensor(c.has(2) ? c.op("Add", {y, c.tensorAt(2)}) : y);
}

/// (input, normalized_shape, weight, bias, eps, cudnn_enable).
Item layerNorm(Call& c) {
  const DType dtype = dtypeOf(c.tensorAt(0)), wide = working(dtype);
  const std::optional<Dims> shape = elementsOf(c.listAt(1));
  if (!shape || shape->empty()) fail("the length of normalized_shape must be known, and not 0");
  const NodeRef x = c.valueAs(0, wide);
  const std::int64_t axis = -std::ssize(*shape);
  const NodeRef epsilon = c.has(4) ? c.valueAs(4, wide) : c.number(1e-5, x);
  // ONNX's operator needs a scale, and has its epsilon as a float32 attribute.
  if (wide == DType::Float32 && c.has(2) && nn::getConstant(epsilon)) {
    Nodes operands{x, c.valueAs(2, wide)};
    if (c.has(3)) operands.push_back(c.valueAs(3, wide));
    const Attributes settings{{"axis", axis}, {"epsilon", nn::getConstant(epsilon)->doubleAt(0)}};
    return tensor(c.cast(c.op("LayerNormalization", operands, settings), dtype));
  }
  const NodeRef axes = c.ints(axisRange(axis, 0));
  const NodeRef centred = c.op("Sub", {x, c.op("ReduceMean", {x, axes})});
  const NodeRef variance = c.op("ReduceMean", {c.op("Mul", {centred, centred}), axes});
  NodeRef y = c.op("Div", {centred, c.op("Sqrt", {c.op("Add", {variance, epsilon})})});
  if (c.has(2)) y = c.op("Mul", {y, c.valueAs(2, wide)});
  if (c.has(3)) y = c.op("Add", {y, c.valueAs(3, wide)});
  return tensor(c.cast(y, dtype));
}

Item glu(Call& c) {
  const NodeRef x = c.tensorAt(0);
  const std::int64_t axis = c.intAt(1);
  const NodeRef half = c.op("Div", {c.size(x, axis), c.integer(2)});
  const Nodes parts = c.ops(2, "Split", {x, c.list({half, half})}, {{"axis", axis}});
  return tensor(c.op("Mul", {parts[0], c.op("Sigmoid", {parts[1]})}));
}

/// An undefined gradient is None here. prim::GradOf has a block, and is with control flow.
void addGradients(Table& t) {
  t.add("prim::AutogradZero prim::Undefined", 0, 0, [](Call&) { return make(Kind::None); });
  t.add("prim::AutogradAdd", 2, 2, [](Call& c) {
    if (!c.has(0) || !c.has(1)) return c.operands[c.has(0) ? 0 : 1];
    return table().find("aten::add")->lower(c);
  });
  t.add("prim::AutogradAnyNonZero prim::AnyDefined", 0, Table::kAny, [](Call& c) {
    const auto undefined = std::ranges::count(c.operands, Kind::None, &Object::kind);
    return number(c.integer(undefined < std::ssize(c.operands) ? 1 : 0, DType::Bool));
  });
  t.addView("_grad_sum_to_size sum_to_size prim::SumToSize", 2, 2, [](Call& c) {
    if (!c.has(0) || !c.has(1)) return c.operands[0];
    return tensor(autodiff::sumToSize(c, c.tensorAt(0), c.listAt(1)));
  });
}

}  // namespace

void addLayers(Table& t) {
  t.add("matmul", 2, 2,
        [](Call& c) { return tensor(c.op("MatMul", {c.tensorAt(0), c.tensorAt(1)})); });
  t.add("mm", 2, 2, [](Call& c) { return tensor(product(c, 0, 2, 2)); });
  t.add("bmm", 2, 2, [](Call& c) { return tensor(product(c, 0, 3, 3)); });
  t.add("mv", 2, 2, [](Call& c) { return tensor(product(c, 0, 2, 1)); });
  t.add("dot", 2, 2, [](Call& c) { return tensor(product(c, 0, 1, 1)); });
  t.add("outer", 2, 2, [](Call& c) {
    const DType dtype = c.promoted({0, 1});
    const NodeRef column = c.op("Unsqueeze", {c.cast(tensorOfRank(c, 0, 1), dtype), c.ints({1})});
    return tensor(c.op("Mul", {column, c.cast(tensorOfRank(c, 1, 1), dtype)}));
  });
  t.add("addmm", 3, 5, [](Call& c) { return addProduct(c, 2, 2); });
  t.add("addmv", 3, 5, [](Call& c) { return addProduct(c, 2, 1); });
  t.add("baddbmm", 3, 5, [](Call& c) { return addProduct(c, 3, 3); });
  t.add("linear", 2, 3, linear);
  t.add("layer_norm", 2, 6, layerNorm);
  t.add("glu", 2, 2, glu);
  t.add("embedding", 2, 5,
        [](Call& c) { return tensor(c.op("Gather", {c.tensorAt(0), c.tensorAt(1)})); });
  t.addView("dropout feature_dropout alpha_dropout", 3, 3, [](Call& c) {
    if (c.flagAt(2) && c.floatAt(1, 0) != 0) fail("it is in training mode; call eval() first");
    return tensor(c.tensorAt(0));
  });
  addGradients(t);
}

}  // namespace nom::transforms::lowering
