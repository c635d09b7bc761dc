// The gradients of If and Loop. No value gets out of a block, so the backward code computes the
// block again. A Loop records what it carries into each trip.
#include <algorithm>

#include "Backward.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "optimize/Folding.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using repr::detail::Editor;

// The recursion is over the nesting of blocks, which is bounded.
void requireRepeatable(const Block& block) {
  for (const NodeRef op : block.operators()) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    if (drawsNumbers(op)) {
      fail("its block has to be computed again, and {} in it is random; draw the numbers outside",
           nn::describe(op));
    }
    for (const auto& inner : data.getBlocks()) requireRepeatable(*inner);
  }
}

/// The names of nodes stay with the forward code, even if both blocks are inlined one day.
void dropLabels(const Block& block) {
  for (const NodeRef op : block.operators()) {
    NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    data.setLabel("");
    for (const auto& inner : data.getBlocks()) dropLabels(*inner);
  }
}

/// Returns the block's results.
Nodes copyBlock(Builder& e, const Block& block, const Nodes& arguments) {
  Cloner cloner;
  for (std::size_t index = 0; index < arguments.size(); ++index)
    cloner.map(block.parameters()[index], arguments[index]);
  return cloner.cloneOperators(e, block);
}

/// Whether an operator takes the slice of `value` that has the number `trip`.
bool takesSlice(NodeRef op, NodeRef value, NodeRef trip) {
  return nn::isOperator(op, "Gather") && nn::getInputs(op) == Nodes{value, trip} &&
         nn::get<NeuralNetOperator>(op)->getInt("axis") == 0;
}

/// Whether each trip reads its own slice of an outer value, and no more. The gradients of the
/// slices are then stacked. A sum of whole gradients would take time that is quadratic in the
/// trips.
bool isReadBySlices(NodeRef value, const Block& body) {
  const NodeRef trip = body.parameters().front();
  return nn::getType(trip).hasRank() && nn::getType(trip).rank() == 0 &&
         std::ranges::all_of(value->getOutEdges(), [&](EdgeRef use) {
           const NodeRef user = nn::liftTo(use->head(), body);
           return !user || (user == use->head() && takesSlice(user, value, trip));
         });
}

NodeRef gradientOfSlice(Builder& e, const Gradients& gradients, NodeRef value, NodeRef trip) {
  NodeRef sum;
  for (const NodeRef op : nn::getConsumers(trip)) {
    if (!takesSlice(op, value, trip)) continue;
    const NodeRef part = gradientOrZeros(e, gradients, nn::getOutput(op));
    sum = sum ? NodeRef(e.add(sum, part)) : part;
  }
  return e.copy(sum);
}

/// The gradient of `value` from those of its first `trips` slices, the last of which comes first.
NodeRef fromSlices(Builder& e, NodeRef stack, NodeRef value, NodeRef trips) {
  const Val places = make("Range", e.sub(trips, e.integer(1)), {e.integer(-1), e.integer(-1)});
  const NodeRef shape = e.concat(
      {e.unsqueeze(trips, {0}), e.slice(e.shape(value), e.ints({1}), e.ints({INT64_MAX}), {0})});
  return e.op("ScatterND", {zerosLike(e, value), unsqueeze(places, {1}), e.reshape(stack, shape)});
}

/// What a Loop's body got on each trip.
class Tape {
 public:
  Tape(Builder& e, NodeRef loop)
      : loop_(loop),
        body_(nn::get<NeuralNetOperator>(loop)->getBlockNamed("body")),
        state_(body_.parameters().begin() + 2, body_.parameters().end()),
        records_(state_.size()),
        isRagged_(state_.size()) {
    Builder inside = transforms::foldingBuilder(Builder(e.module(), body_));
    const Nodes given = body_.results();
    trips_ = e.size(record(inside, body_.parameters().front()), 0);
    for (std::size_t index = 0; index < state_.size(); ++index) {
      const NodeRef value = state_[index];
      if (isSequence(value)) {
        requireGrowing(value, given[index + 1]);
        records_[index] = record(inside, inside.op("SequenceLength", {value}));
      } else if (nn::getType(value).hasSameShape(nn::getType(given[index + 1]))) {
        records_[index] = record(inside, value);
      } else {
        isRagged_[index] = true;
      }
    }
    if (std::ranges::count(isRagged_, true) > 0) recordRagged(e);
  }

  NodeRef trips() const { return trips_; }

  /// The body's parameters on one trip.
  Nodes arguments(Builder& e, NodeRef trip) const {
    Nodes values = counters(e, trip);
    for (std::size_t index = 0; index < state_.size(); ++index) {
      NodeRef value = e.op(isRagged_[index] ? "SequenceAt" : "Gather", {records_[index], trip});
      if (isSequence(state_[index])) value = startOfSequence(e, nn::getOutput(loop_, index), value);
      nn::get<Tensor>(value)->setType(nn::getType(state_[index]));
      values.push_back(value);
    }
    return values;
  }

 private:
  /// A sequence that only grows at its end is, on each trip, a start of the last.
  static void requireGrowing(NodeRef parameter, NodeRef result) {
    while (result != parameter) {
      const NodeRef op = nn::getProducer(result);
      const bool appends =
          op && op->getInDegree() <= 2 &&
          (nn::isOperator(op, "SequenceInsert") || nn::hasTrait(op, Trait::KeepsElements));
      if (!appends) fail("it may only append to the sequence {}", nn::describe(parameter));
      result = nn::getInput(op, 0);
    }
  }

  /// Has the loop stack a value of its body.
  NodeRef record(Builder& inside, NodeRef value) {
    inside.give({inside.copy(value)});
    Type type(dtypeOf(value));
    if (nn::getType(value).hasRank()) {
      Dims dims{Dim()};
      dims.insert(dims.end(), nn::getType(value).dims().begin(), nn::getType(value).dims().end());
      // Of an empty stack, only the constant sizes are certain.
      for (Dim& dim : dims) dim = dim.isConstant() ? dim : Editor::freshDim(inside.module());
      type = {type.dtype(), std::move(dims)};
    }
    return Editor::addResult(inside, loop_, std::make_unique<Tensor>("", type));
  }

  /// What may change its shape cannot be stacked, so a second loop collects it in sequences.
  void recordRagged(Builder& e) {
    const Nodes operands = nn::getInputs(loop_);
    Nodes initial(operands.begin() + 2, operands.end());
    std::vector<Type> types;
    for (std::size_t index = 0; index < state_.size(); ++index) {
      types.push_back(nn::getType(state_[index]));
      if (isRagged_[index]) initial.push_back(emptySequence(e, dtypeOf(state_[index])));
    }
    const auto step = [&](Builder& inner, NodeRef trip, const Nodes& carried) {
      Nodes arguments = counters(inner, trip);
      arguments.insert(arguments.end(), carried.begin(), carried.begin() + std::ssize(state_));
      const Nodes given = copyBlock(inner, body_, arguments);
      Nodes next(given.begin() + 1, given.begin() + 1 + std::ssize(state_));
      for (std::size_t index = 0; index < state_.size(); ++index) {
        if (isRagged_[index])
          next.push_back(inner.op("SequenceInsert", {carried[next.size()], carried[index]}));
      }
      return next;
    };
    const Nodes last = e.loop(trips_, initial, step, types);
    for (std::size_t index = 0, next = state_.size(); index < state_.size(); ++index) {
      if (isRagged_[index]) records_[index] = last[next++];
    }
  }

  /// The trip's number and its condition, in the ranks that the body declares.
  Nodes counters(Builder& e, NodeRef trip) const {
    Nodes values{trip, e.integer(1, DType::Bool)};
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Type& type = nn::getType(body_.parameters()[index]);
      if (type.hasRank())
        values[index] = e.unsqueeze(values[index], axisRange(0, std::ssize(type.dims())));
    }
    return values;
  }

  NodeRef loop_;
  Block& body_;
  Nodes state_, records_;
  std::vector<bool> isRagged_;
  NodeRef trips_;
};

}  // namespace

Nodes Backward::activeInside(NodeRef op) const {
  Nodes values = readInside(op);
  std::erase_if(values, [&](NodeRef value) { return !isActive(value); });
  return values;
}

Gradients Backward::replay(Builder& e, const Block& block, const Nodes& arguments,
                           const Nodes& cotangents) {
  requireRepeatable(block);
  const std::ptrdiff_t earlier = std::ssize(e.block().operators());
  const Nodes results = copyBlock(e, block, arguments);
  const Nodes all = e.block().operators();
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (isActive(block.parameters()[index])) active_.add(arguments[index]);
  }
  active_.spread(e.block());
  Gradients gradients;
  for (std::size_t index = 0; index < cotangents.size(); ++index) {
    if (!cotangents[index]) continue;
    // A value of its own, since the shape that it has in one branch need not be that in the other.
    const NodeRef seed = e.copy(cotangents[index]);
    nn::get<Tensor>(seed)->setType(gradientType(results[index]));
    accumulate(e, gradients, results[index], seed);
  }
  sweep(e, {all.begin() + earlier, all.end()}, gradients);
  dropLabels(e.block());
  return gradients;
}

Backward::Parts Backward::ofIf(Builder& e, NodeRef op, const Nodes& cotangents) {
  const Nodes outer = activeInside(op);
  const NodeRef backward = e.begin(nn::getDef(op), nn::getInputs(op));
  for (const auto& branch : nn::get<NeuralNetOperator>(op)->getBlocks()) {
    Builder inner = e.addBlock(backward, branch->name());
    const Gradients gradients = replay(inner, *branch, {}, cotangents);
    for (const NodeRef value : outer) inner.give({gradientOrZeros(inner, gradients, value)});
  }
  Parts parts;
  for (const NodeRef result : e.finish(backward, outer.size()))
    parts.emplace_back(outer[parts.size()], result);
  return parts;
}

Backward::Parts Backward::ofLoop(Builder& e, NodeRef op, const Nodes& cotangents) {
  const Block& body = nn::get<NeuralNetOperator>(op)->getBlockNamed("body");
  const Nodes operands = nn::getInputs(op), results = nn::getOutputs(op), given = body.results();
  Nodes outer, sliced;
  for (const NodeRef value : activeInside(op))
    (isReadBySlices(value, body) ? sliced : outer).push_back(value);
  const std::size_t carried = body.parameters().size() - 2;

  // The backward loop carries the gradients of the active state, and then a sum for each outer
  // value.
  std::vector<std::size_t> state;
  Nodes initial, owners;
  std::vector<Type> types;
  for (std::size_t index = 0; index < carried; ++index) {
    if (!isActive(body.parameters()[index + 2])) continue;
    state.push_back(index);
    initial.push_back(cotangents[index] ? cotangents[index] : zerosLike(e, results[index]));
    types.push_back(gradientType(given[index + 1]));
    owners.push_back(operands[index + 2]);
  }
  for (const NodeRef value : outer) {
    initial.push_back(zerosLike(e, value));
    types.push_back(gradientType(value));
    owners.push_back(value);
  }

  const Tape tape(e, op);
  const NodeRef lastTrip = e.sub(tape.trips(), e.integer(1));
  const auto step = [&](Builder& inner, NodeRef done, const Nodes& sums) {
    const NodeRef trip = inner.sub(lastTrip, done);
    const Nodes arguments = tape.arguments(inner, trip);
    Nodes seeds(given.size());
    for (std::size_t at = 0; at < state.size(); ++at) seeds[state[at] + 1] = sums[at];
    for (std::size_t index = carried; index < cotangents.size(); ++index) {
      if (cotangents[index]) seeds[index + 1] = inner.op("Gather", {cotangents[index], trip});
    }
    const Gradients gradients = replay(inner, body, arguments, seeds);
    Nodes next;
    for (const std::size_t index : state)
      next.push_back(gradientOrZeros(inner, gradients, arguments[index + 2]));
    for (const NodeRef value : outer) {
      const NodeRef sum = sums[next.size()];
      next.push_back(gradients.contains(value) ? inner.add(sum, gradients.at(value)) : sum);
    }
    for (const NodeRef value : sliced)
      next.push_back(gradientOfSlice(inner, gradients, value, trip));
    return next;
  };
  Parts parts;
  owners.insert(owners.end(), sliced.begin(), sliced.end());
  for (NodeRef result : e.loop(tape.trips(), initial, step, types)) {
    const NodeRef owner = owners[parts.size()];
    if (parts.size() >= initial.size()) result = fromSlices(e, result, owner, tape.trips());
    if (!isSequence(owner)) nn::get<Tensor>(result)->setType(gradientType(owner));
    parts.emplace_back(owner, result);
  }
  return parts;
}

}  // namespace nom::autodiff
