#include "Dynamic.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "Part.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The axis of `to` that holds all of axis `axis` of `from`. A size of 1 could be in several, and
/// goes to the first that has its size, or else to the one that follows it.
std::optional<std::size_t> axisThatHolds(const Shape& from, std::size_t axis, const Shape& to) {
  const std::int64_t before = elementCount(std::span(from).first(axis)), size = from[axis];
  std::optional<std::size_t> found;
  for (std::size_t each = 0; each < to.size() && size > 0 && before > 0; ++each) {
    const std::int64_t start = elementCount(std::span(to).first(each));
    if (start == before && to[each] == size) return each;
    if (before % start == 0 && start * to[each] % (before * size) == 0) found = each;
  }
  return found;
}

/// Has a constant target follow the axes of its data that were fixed and no longer are.
void freeTarget(Rewriter& rw, NodeRef op, const Shape& from, const Shape& to) {
  const NodeRef x = nn::getInput(op, 0);
  const Type type = nn::getType(x);
  if (!type.hasRank() || type.staticShape()) return;
  rw.apply("make_dynamic", op, [&](Edit& edit) {
    Shape fixed = to;
    std::vector<NodeRef> sizes(to.size());
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (type.dims()[axis].isConstant()) continue;
      const std::optional<std::size_t> holder = axisThatHolds(from, axis, to);
      if (!holder)
        fail("{} cuts the axis that is to be dynamic into the fixed sizes {}", nn::describe(op),
             nom::toString(to));
      fixed[*holder] /= from[axis];
      const Val size = edit.extent(x, static_cast<std::int64_t>(axis));
      sizes[*holder] = sizes[*holder] ? size * sizes[*holder] : size;
    }
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      const Val rest = edit.ints({fixed[axis]});
      if (!sizes[axis]) {
        sizes[axis] = rest;
      } else if (fixed[axis] != 1) {
        sizes[axis] = rest * sizes[axis];
      }
    }
    edit.replace(nn::getOutput(op), edit.op("Reshape", {x, edit.concat(sizes)}));
  });
}

}  // namespace

void inferAfresh(NNModule& module, const std::function<void(NodeRef)>& before) {
  const std::vector<NodeRef> ops = module.opsInOrder();
  for (const NodeRef op : ops) {
    std::vector<NodeRef> values = nn::getOutputs(op);
    for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks())
      std::ranges::copy(block->parameters(), std::back_inserter(values));
    for (const NodeRef value : values) {
      const Type type = nn::getType(value);
      forgetDeclaredType(value);
      if (type.hasRank()) nn::get<Tensor>(value)->setType({type.dtype(), Dims(type.rank())});
    }
  }
  for (const NodeRef op : ops) {
    if (before) before(op);
    if (module.dataFlow.hasNode(op)) tryInferTypes(module, op);
  }
}

void makeDynamic(NNModule& module, const std::vector<EditOptions::Axis>& axes) {
  std::unordered_map<NodeRef, std::pair<Shape, Shape>> reshapes;
  for (const NodeRef op : module.opsInOrder()) {
    if (!nn::isOperator(op, "Reshape") || !nn::getConstant(nn::getInput(op, 1))) continue;
    const auto from = nn::getType(nn::getInput(op, 0)).staticShape(),
               to = nn::getType(nn::getOutput(op)).staticShape();
    if (from && to) reshapes.emplace(op, std::pair(*from, *to));
  }
  std::int64_t otherSize = 2;
  for (const auto& [name, axis, size] : axes) {
    const NodeRef input = module.inputNamed(name);
    const Type type = nn::getType(input);
    if (!type.hasRank() || axis >= rankOf(input) || axis < -rankOf(input))
      fail("the input '{}' is {}, and has no axis {}", name, toString(type), axis);
    Dims dims = type.dims();
    if (std::exchange(dims[wrapAxis(axis, dims.size())], Dim::named(size)) == otherSize)
      otherSize += 3;
    nn::get<Tensor>(input)->setType({type.dtype(), std::move(dims)});
    forgetDeclaredType(input);
  }
  Rewriter rw(module);
  inferAfresh(module, [&](NodeRef op) {
    if (const auto found = reshapes.find(op); found != reshapes.end())
      freeTarget(rw, op, found->second.first, found->second.second);
  });
  if (!std::ranges::all_of(module.opsInOrder(),
                           [](NodeRef op) { return whyNotRunnable(op).empty(); }))
    return;
  try {
    evaluate(module, sampleInputs(module, {.size = otherSize}));
  } catch (const Error& error) {
    fail("the model has the fixed size built in, and fails on another: {}", error.what());
  }
}

}  // namespace nom::transforms
