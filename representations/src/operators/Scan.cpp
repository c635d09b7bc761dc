// Operators that run a block for each part of their operands. Their bodies are Loops.
#include "nomnigraph/Internal/Scan.h"

#include <algorithm>
#include "Bodies.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {

ScanLayout::ScanLayout(const NeuralNetOperator& op, std::size_t operandCount)
    : isBatched(op.getDef().isOutdated()) {
  const Block& body = op.getBlockNamed("body");
  const auto scanned = static_cast<std::size_t>(rows::boundedInt(op, "num_scan_inputs"));
  const std::size_t parameters = body.parameters().size(),
                    results = body.terminator()->getInDegree();
  if (parameters + (isBatched ? 1 : 0) != operandCount || scanned > parameters ||
      results < parameters - scanned)
    fail("its body does not fit {}, of which it scans {}", plural(operandCount, "operand"),
         scanned);
  states = parameters - scanned;
  const auto walks = [&](std::size_t count, const char* axes, const char* directions) {
    const auto list = [&](const char* name) {
      const Ints values = op.hasAttribute(name) ? op.getInts(name) : Ints(count);
      if (values.size() != count) fail("its {} must have {}", name, plural(count, "element"));
      return values;
    };
    std::vector<Walk> all;
    const Ints reverses = list(directions);
    for (const std::int64_t axis : list(axes)) all.push_back({axis, reverses[all.size()] != 0});
    return all;
  };
  inputs = walks(scanned, "scan_input_axes", isBatched ? "directions" : "scan_input_directions");
  outputs = walks(results - states, "scan_output_axes", "scan_output_directions");
}

namespace rows {
namespace {

Type lessAxis(const Type& type, std::int64_t axis) {
  if (!type.hasRank()) return Type(type.dtype());
  Dims dims = type.dims();
  dims.erase(dims.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, dims.size())));
  return {type.dtype(), std::move(dims)};
}

Type plusAxis(const Type& type, std::int64_t axis, const Dim& size) {
  if (!type.hasRank()) return Type(type.dtype());
  Dims dims = type.dims();
  dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, dims.size() + 1)), size);
  return {type.dtype(), std::move(dims)};
}

Dim sizeAlong(const Type& type, std::int64_t axis) {
  return type.hasRank() ? type.dims()[wrapAxis(axis, type.rank())] : Dim();
}

const Type& bodyResult(const MetaCall& call) {
  const NodeRef end = call.op.getBlockNamed("body").terminator();
  if (end->getInDegree() != call.resultCount)
    fail("it has {}, but its body gives {}", plural(call.resultCount, "result"),
         end->getInDegree());
  return nn::getType(nn::getInput(end, call.result));
}

/// The operand that a parameter of the block comes from, for one item of a batch.
Type scanOperand(const MetaCall& call, const ScanLayout& layout, std::size_t index) {
  const Type& type = call.type(index + (layout.isBatched ? 1 : 0));
  return layout.isBatched ? lessAxis(type, 0) : type.withDType(type.dtype());
}

/// A state keeps its shape.
Type scanParameter(const MetaCall& call) {
  const ScanLayout layout(call.op, call.operands.size());
  const Type whole = scanOperand(call, layout, call.result);
  return call.result < layout.states
             ? whole
             : lessAxis(whole, layout.inputs[call.result - layout.states].axis);
}

Type scanType(const MetaCall& call) {
  const ScanLayout layout(call.op, call.operands.size());
  const Dim length = sizeAlong(scanOperand(call, layout, layout.states), layout.inputs[0].axis);
  const Dim batch = layout.isBatched ? sizeAlong(call.type(1), 0) : Dim();
  for (std::size_t index = 0; index < layout.inputs.size(); ++index) {
    const Dim own =
        sizeAlong(scanOperand(call, layout, layout.states + index), layout.inputs[index].axis);
    if (conflict(own, length))
      fail("it scans axes of the sizes {} and {}", toString(length), toString(own));
  }
  if (layout.isBatched) {
    for (const Operand& each : call.operands) {
      if (conflict(sizeAlong(*each.type, 0), batch))
        fail("{} is no batch of {}", toString(*each.type), toString(batch));
    }
    requireDims(call, 0, {batch});
    requireWithin(call, 0, 0, length);
  }
  Type type = bodyResult(call);
  if (call.result < layout.states) {
    type = scanOperand(call, layout, call.result);
  } else {
    // A size that the block works out may differ from step to step, and there may be no step.
    const bool mayBeEmpty = length.constant().value_or(0) == 0;
    type = plusAxis(mayBeEmpty ? Type::sequenceOf(type).item() : type,
                    layout.outputs[call.result - layout.states].axis, length);
  }
  return layout.isBatched ? plusAxis(type, 0, batch) : type;
}

Results callBody(Builder& builder, const NeuralNetOperator& op, const Results& arguments) {
  const Block& body = op.getBlockNamed("body");
  Cloner cloner;
  for (std::size_t index = 0; index < arguments.size(); ++index)
    cloner.map(body.parameters()[index], arguments[index]);
  return cloner.cloneOperators(builder, body);
}

/// What a Loop has stacked, which has no rank of its own.
Val rankedStack(Val stack, std::size_t rank) { return reshape(stack, extents(stack, 0, rank)); }

Results scanAsLoop(Builder& builder, const NeuralNetOperator& op, const ScanLayout& layout,
                   const Results& operands) {
  const Results initial(operands.begin(),
                        operands.begin() + static_cast<std::ptrdiff_t>(layout.states));
  std::vector<Type> types;
  for (const NodeRef each : initial) types.push_back(nn::getType(each).withDType(dtypeOf(each)));
  Results scanned;
  for (const auto [axis, isReversed] : layout.inputs) {
    Val whole(builder, operands[layout.states + scanned.size()]);
    if (axis != 0) {
      Ints order = axisRange(0, rankOf(whole));
      const auto at = order.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, order.size()));
      std::rotate(order.begin(), at, at + 1);
      whole = transpose(whole, order);
    }
    scanned.push_back(isReversed ? reversed(whole, 0) : whole);
  }
  const auto step = [&](Builder& inner, NodeRef trip, Results arguments) {
    for (const NodeRef whole : scanned) arguments.push_back(take({inner, whole}, trip));
    Results next = callBody(inner, op, arguments);
    for (std::size_t index = 0; index < layout.states; ++index)
      next[index] = inner.reshape(next[index], inner.shape(arguments[index]));
    return next;
  };
  Results results = builder.loop(builder.size(scanned[0], 0), initial, step, types);
  const Results given = op.getBlockNamed("body").results();
  for (std::size_t index = layout.states; index < results.size(); ++index) {
    const auto [axis, isReversed] = layout.outputs[index - layout.states];
    const std::size_t rank = static_cast<std::size_t>(rankOf(given[index])) + 1;
    const Val stack = rankedStack({builder, results[index]}, rank);
    Ints order = axisRange(0, static_cast<std::int64_t>(rank));
    std::rotate(order.begin(), order.begin() + 1,
                order.begin() + 1 + static_cast<std::ptrdiff_t>(wrapAxis(axis, rank)));
    results[index] = transpose(isReversed ? reversed(stack, 0) : stack, order);
  }
  return results;
}

Results scanBody(const BodyCall& call) {
  const ScanLayout layout(call.op, call.operands.size());
  if (!layout.isBatched)
    return scanAsLoop(call.builder, call.op, layout, {call.operands.begin(), call.operands.end()});
  const Val longest = extent(operand(call, 1 + layout.states), 1);
  const auto scanItem = [&](Builder& inner, NodeRef item, const Results& /*none*/) {
    const Val zero = inner.ints({0});
    const Val length =
        has(call, 0) ? unsqueeze(take({inner, call.operands[0]}, item), {0}) : Val(inner, longest);
    Results own;
    for (const NodeRef whole : call.operands.subspan(1)) {
      const Val part = take({inner, whole}, item);
      own.push_back(own.size() < layout.states ? part : partOf(part, 0, zero, length));
    }
    Results results = scanAsLoop(inner, call.op, layout, own);
    for (NodeRef& stack : std::span(results).subspan(layout.states)) {
      const Val others = inner.ints(Ints(static_cast<std::size_t>(rankOf(stack)) - 1));
      stack = make("Pad", {inner, stack},
                   {inner.concat({zero, others, inner.sub(longest, length), others})});
    }
    return results;
  };
  return call.builder.loop(call.builder.size(call.operands[1], 0), {}, scanItem);
}

Type mapParameter(const MetaCall& call) {
  if (call.result >= call.operands.size()) fail("its body has too many inputs");
  const Type& type = call.type(call.result);
  return type.kind() == Type::Kind::Sequence ? type.item() : type;
}

Results mapAsLoop(const BodyCall& call) {
  Builder& builder = call.builder;
  Results initial;
  for (const NodeRef result : call.op.getBlockNamed("body").results())
    initial.push_back(
        builder.op("SequenceEmpty", {},
                   {{"dtype", static_cast<std::int64_t>(knownDType({builder, result}))}}));
  const auto step = [&](Builder& inner, NodeRef trip, Results sequences) {
    Results arguments;
    for (const NodeRef each : call.operands)
      arguments.push_back(isSequence(each) ? inner.op("SequenceAt", {each, trip}) : each);
    for (std::size_t index = 0; const NodeRef result : callBody(inner, call.op, arguments)) {
      sequences[index] = inner.op("SequenceInsert", {sequences[index], result});
      ++index;
    }
    return sequences;
  };
  return builder.loop(builder.op("SequenceLength", {call.operands[0]}), initial, step);
}

}  // namespace

void addScan(Registry& registry) {
  OpDef scan{.name = "Scan",
             .until = 8,
             .blocks = {"body"},
             .traits = Trait::Structural | Trait::Scans,
             .meta = scanType,
             .parameter = scanParameter,
             .body = scanBody};
  registry.add(scan);
  scan.since = 9;
  scan.until = kNewestOpset;
  registry.add(std::move(scan));
  registry.add({.name = "SequenceMap",
                .blocks = {"body"},
                .traits = Trait::Structural | Trait::Maps,
                .meta = [](const MetaCall& call) { return Type::sequenceOf(bodyResult(call)); },
                .parameter = mapParameter,
                .body = mapAsLoop});
}

}  // namespace rows
}  // namespace nom::repr
