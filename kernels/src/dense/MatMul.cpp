// MatMul, whose transposes are only strides, and the Transposes that are left over.
#include <algorithm>

#include "Multiply.h"
#include "Steps.h"
#include "Strides.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels::dense {
namespace {

using repr::Ints;

/// A tensor whose axes may lie in any order.
struct View {
  View(TensorData whole, const Ints* perm)
      : tensor(std::move(whole)), shape(tensor.shape()), strides(contiguousStrides(shape)) {
    if (!perm) return;
    const Shape own = strides;
    for (std::size_t axis = 0; axis < perm->size(); ++axis) {
      shape[axis] = tensor.shape()[(*perm)[axis]];
      strides[axis] = own[(*perm)[axis]];
    }
  }

  void insertAxis(std::size_t axis, std::size_t count = 1) {
    shape.insert(shape.begin() + static_cast<Index>(axis), count, 1);
    strides.insert(strides.begin() + static_cast<Index>(axis), count, 0);
  }
  void swapLastTwo() {
    std::swap(shape.end()[-1], shape.end()[-2]);
    std::swap(strides.end()[-1], strides.end()[-2]);
  }
  /// 0 where it is broadcast.
  Index step(std::size_t axis) const { return shape[axis] == 1 ? 0 : strides[axis]; }
  bool isContiguousAlong(std::size_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }

  /// Copies the elements into their order, unless they are in it.
  void makeContiguous(const Context& context) {
    Grid grid;
    const Shape wanted = contiguousStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      grid.add(shape[axis], {.a = strides[axis], .c = wanted[axis]});
    strides = wanted;
    if (grid.axes().size() <= 1) {
      tensor = tensor.reshaped(shape);
      return;
    }
    TensorData copy = context.allocate(DType::Float32, shape);
    copyGrid(mutableFloatsOf(copy), floatsOf(tensor), grid, context);
    tensor = std::move(copy);
  }

  TensorData tensor;
  Shape shape, strides;
};

TensorData packMatrices(const Loops& loops, const View& b, const Context& context) {
  const std::size_t rank = b.shape.size();
  Matrices matrices{
      .data = floatsOf(b.tensor), .columns = b.shape.back(), .columnStep = b.strides.back()};
  for (std::size_t axis = 0; axis + 1 < rank; ++axis)
    (axis + 2 < rank ? matrices.batch : matrices.depth).add(b.shape[axis], {.a = b.strides[axis]});
  return pack(loops, matrices, context);
}

/// The operands and the result, all of one rank of at least 2.
struct Operands {
  Operands(const KernelCall& call, TensorData left, TensorData right)
      : a(std::move(left), permutation(call.op, "perm_a")),
        b(std::move(right), permutation(call.op, "perm_b")) {
    if (b.shape.size() == 1) b.insertAxis(1);
    const std::size_t rank = std::max(a.shape.size(), b.shape.size());
    a.insertAxis(0, rank - a.shape.size());
    b.insertAxis(0, rank - b.shape.size());
    rows = rank - 2;
    columns = rank - 1;

    for (std::size_t axis = 0; axis < rows; ++axis)
      shape.push_back(a.shape[axis] == 1 ? b.shape[axis] : a.shape[axis]);
    shape.insert(shape.end(), {a.shape[rows], b.shape[columns]});
    const Ints* perm = permutation(call.op, "perm_c");
    stridesOfC.resize(rank);
    for (Index at = std::ssize(shape), stride = 1; at-- > 0;) {
      const Index axis = perm ? (*perm)[at] : at;
      stridesOfC[axis] = stride;
      stride *= shape[axis];
    }
  }

  /// How many rows of A meet each matrix of B.
  Index rowsForEach() const {
    Index count = shape[rows];
    for (std::size_t axis = 0; axis < rows; ++axis) count *= b.shape[axis] == 1 ? shape[axis] : 1;
    return count;
  }

  View a, b;
  /// Of the product, before it is transposed.
  Shape shape, stridesOfC;
  /// The last two axes.
  std::size_t rows = 0, columns = 0;
};

/// For a result that is one row or one column for each matrix.
void multiplyThin(const Loops& loops, Operands& in, float* c, const Finish& finish,
                  const Context& context) {
  const bool makesRow = in.shape[in.columns] > 1;
  in.b.swapLastTwo();
  View &matrix = makesRow ? in.b : in.a, &vector = makesRow ? in.a : in.b;
  if (!vector.isContiguousAlong(in.columns)) vector.makeContiguous(context);
  if (matrix.strides[in.columns] != 1 && matrix.strides[in.rows] != 1)
    matrix.makeContiguous(context);

  ThinProduct product{.a = floatsOf(matrix.tensor),
                      .b = floatsOf(vector.tensor),
                      .c = c,
                      .results = {matrix.shape[in.rows],
                                  {.a = matrix.strides[in.rows],
                                   .c = in.stridesOfC[makesRow ? in.columns : in.rows]}},
                      .depth = matrix.shape[in.columns],
                      .depthStep = matrix.strides[in.columns],
                      .finish = finish,
                      .makesRow = makesRow};
  for (std::size_t axis = 0; axis < in.rows; ++axis)
    product.batch.add(in.shape[axis], {matrix.step(axis), vector.step(axis), in.stridesOfC[axis]});
  multiply(loops, product, context);
}

void multiplyPacked(const Loops& loops, Operands& in, const TensorData& packed, float* c,
                    const Finish& finish, const Context& context) {
  if (!in.a.isContiguousAlong(in.columns)) in.a.makeContiguous(context);
  Product product{.a = floatsOf(in.a.tensor),
                  .b = &packed,
                  .c = c,
                  .row = {{0, in.a.shape[in.columns]}},
                  .columns = in.shape[in.columns],
                  .finish = finish};
  Index matrices = packed.shape()[0];
  for (std::size_t axis = 0; axis <= in.rows; ++axis) {
    // Many matrices times one are one tall matrix times it.
    const bool isRows = axis == in.rows || in.b.shape[axis] == 1;
    if (!isRows) matrices /= in.shape[axis];
    (isRows ? product.rows : product.batch)
        .add(in.shape[axis], {in.a.step(axis), isRows ? 0 : matrices, in.stridesOfC[axis]});
  }
  multiply(loops, product, context);
}

}  // namespace

Backend::Step transposeStep() {
  return [](KernelCall& call) {
    if (call.input(0).size() == 0) return false;
    const Ints perm = repr::permutationOf(call.op, call.input(0).rank());
    View view(call.input(0), &perm);
    view.makeContiguous(call.context);
    call.results[0].tensor = std::move(view.tensor);
    return true;
  };
}

Backend::Step productStep(repr::NodeRef op, std::map<NodeId, TensorData>& packed) {
  const Loops& loops = bestLoops();
  const repr::NodeRef right = repr::nn::getInput(op, 1);
  const TensorData* constant = repr::nn::getConstant(right);
  TensorData weights;
  if (constant && constant->rank() > 1 && constant->shape().back() > 1 &&
      !permutation(*repr::nn::get<repr::NeuralNetOperator>(op), "perm_b")) {
    TensorData& known = packed[right.id()];
    if (!known)
      known = converted(
          packMatrices(loops, View(converted(constant->aligned(), DType::Float32, {}), nullptr),
                       {}),
          constant->dtype(), {});
    weights = known;
  }

  return [&loops, weights](KernelCall& call) {
    const Shape shape = call.resultShape();
    const std::optional<Finish> finish = finishOf(call, shape);
    if (!finish || call.input(0).size() == 0 || call.input(1).size() == 0) return false;
    const auto widened = [&](std::size_t index) {
      return converted(call.input(index), DType::Float32, call.context);
    };
    Operands in(call, widened(0), weights ? call.input(1) : widened(1));
    TensorData& result = call.results[0].tensor = call.context.allocate(DType::Float32, shape);
    if (!weights && (in.shape[in.columns] == 1 || in.rowsForEach() == 1)) {
      multiplyThin(loops, in, mutableFloatsOf(result), *finish, call.context);
    } else {
      multiplyPacked(loops, in, weights ? weights : packMatrices(loops, in.b, call.context),
                     mutableFloatsOf(result), *finish, call.context);
    }
    result = converted(result, call.input(0).dtype(), call.context);
    return true;
  };
}

}  // namespace nom::kernels::dense
