// Recurrent layers, each a Loop over time for each direction.
#include <algorithm>
#include <array>
#include <cctype>

#include "Bodies.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr::rows {
namespace {

enum RecurrentOperand : std::uint8_t {
  kSteps,
  kInputWeights,
  kStateWeights,
  kBiases,
  kStepCounts,
  kFirstState,
  kFirstCell,
  kPeepholes
};

/// One of a layer's functions, with its parameters.
struct Activation {
  Val operator()(Val x) const {
    if (name == "Affine") return x * alpha + beta;
    if (name == "ScaledTanh") return make("Tanh", x * beta) * alpha;
    Attributes attributes;
    if (parameters > 0) attributes.push_back({"alpha", alpha});
    if (parameters > 1) attributes.push_back({"beta", beta});
    return make(name, x, {}, attributes);
  }

  std::string_view name;
  int parameters = 0;
  double alpha = 0, beta = 0;
};

constexpr auto kActivations = std::to_array<Activation>({
    {"Relu"},
    {"Tanh"},
    {"Sigmoid"},
    {"Softsign"},
    {"Softplus"},
    {"Affine", 2, 1, 0},
    {"ScaledTanh", 2, 1, 1},
    {"HardSigmoid", 2, 0.2, 0.5},
    {"LeakyRelu", 1, 0.01},
    {"ThresholdedRelu", 1, 1},
    {"Elu", 1, 1},
});

/// What one direction of a layer has at hand on each step.
struct Pass {
  /// The columns of one gate.
  Val gate(Val all, std::int64_t first, std::int64_t count = 1) const {
    const Val size(all.builder(), hidden);
    return partOf(all, -1, size * static_cast<double>(first),
                  size * static_cast<double>(first + count));
  }
  Val apply(std::size_t function, Val x) const {
    if (!op.hasAttribute("clip")) return functions[function](x);
    const double most = op.getFloat("clip");
    return functions[function](make("Clip", x, {x.number(-most), x.number(most)}));
  }

  const NeuralNetOperator& op;
  std::span<const Activation> functions;
  NodeRef hidden, peepholes;
  /// The transposed weights of the state, and its bias. A GRU has those of its last gate apart.
  NodeRef weights, bias, lastWeights, lastBias;
};

/// A kind of layer. Its step gets the weighted input and the states, and returns the next states.
struct Cell {
  std::int64_t gates = 1, gatesApart = 0;
  std::vector<std::string> functions;
  std::vector<Val> (*step)(const Pass&, Val input, const std::vector<Val>& states) = nullptr;
};

std::vector<Val> plainStep(const Pass& pass, Val input, const std::vector<Val>& states) {
  return {pass.apply(0, make("MatMul", states[0], {pass.weights}) + pass.bias + input)};
}

std::vector<Val> gatedStep(const Pass& pass, Val input, const std::vector<Val>& states) {
  const Val h = states[0];
  const auto weighted = [&](Val x) {
    return make("MatMul", x, {pass.lastWeights}) + pass.lastBias;
  };
  const Val gates =
      pass.apply(0, make("MatMul", h, {pass.weights}) + pass.bias + pass.gate(input, 0, 2));
  const Val update = pass.gate(gates, 0), reset = pass.gate(gates, 1);
  const Val recalled =
      pass.op.getInt("linear_before_reset") != 0 ? reset * weighted(h) : weighted(reset * h);
  return {(1 - update) * pass.apply(1, recalled + pass.gate(input, 2)) + update * h};
}

std::vector<Val> longStep(const Pass& pass, Val input, const std::vector<Val>& states) {
  const Val sums = make("MatMul", states[0], {pass.weights}) + pass.bias + input;
  const auto gate = [&](std::int64_t index, Val cell) {
    const Val sum = pass.gate(sums, index);
    return pass.apply(0, nn::isAbsent(pass.peepholes)
                             ? sum
                             : sum + cell * pass.gate({sum.builder(), pass.peepholes}, index));
  };
  const Val admit = gate(0, states[1]),
            keep = pass.op.getInt("input_forget") != 0 ? 1 - admit : gate(2, states[1]);
  const Val cell = keep * states[1] + admit * pass.apply(1, pass.gate(sums, 3));
  // As in ONNX Runtime, the clip does not bound the cell.
  return {gate(1, cell) * pass.functions[2](cell), cell};
}

const Cell& cellOf(const NeuralNetOperator& op) {
  static const Cell kPlain{1, 0, {"Tanh"}, plainStep}, kGated{3, 1, {"Sigmoid", "Tanh"}, gatedStep},
      kLong{4, 0, {"Sigmoid", "Tanh", "Tanh"}, longStep};
  return op.getName() == "LSTM" ? kLong : op.getName() == "GRU" ? kGated : kPlain;
}

std::size_t directionsOf(const NeuralNetOperator& op) {
  return choiceOf(op, "direction") == "bidirectional" ? 2 : 1;
}

/// Those of all directions. Each function that has parameters takes the next from the two lists.
std::vector<Activation> activationsOf(const NeuralNetOperator& op) {
  const Strings& usual = cellOf(op).functions;
  const std::size_t count = directionsOf(op) * usual.size();
  const auto* names = std::get_if<Strings>(&op.getAttribute("activations"));
  if (names && names->size() < count)
    fail("it needs {}, but has {}", plural(count, "activation"), names->size());
  std::vector<Activation> all;
  std::size_t alphas = 0, betas = 0;
  const auto takeNext = [&](const char* list, std::size_t& next, double& value) {
    const auto* given = std::get_if<Floats>(&op.getAttribute(list));
    if (given && next < given->size()) value = (*given)[next++];
  };
  for (std::size_t index = 0; index < count; ++index) {
    const std::string& name = names ? (*names)[index] : usual[index % usual.size()];
    const auto lower = [](unsigned char c) { return std::tolower(c); };
    const auto* const found = std::ranges::find_if(kActivations, [&](const Activation& each) {
      return std::ranges::equal(each.name, name, {}, lower, lower);
    });
    if (found == kActivations.end())
      fail("it has no activation '{}'; there are {}", printable(name),
           join(kActivations, ", ", &Activation::name));
    Activation& each = all.emplace_back(*found);
    if (each.parameters > 0) takeNext("activation_alpha", alphas, each.alpha);
    if (each.parameters > 1) takeNext("activation_beta", betas, each.beta);
  }
  return all;
}

Type recurrentType(const MetaCall& call) {
  if (call.op.hasAttribute("activations")) activationsOf(call.op);
  const bool isBatchFirst = call.op.getInt("layout") != 0;
  const Dims x = rankedDims(call, kSteps, 3);
  const Dim &steps = x[isBatchFirst ? 1 : 0], &batch = x[isBatchFirst ? 0 : 1];
  const Dim directions = static_cast<std::int64_t>(directionsOf(call.op));
  const Dim hidden = call.op.hasAttribute("hidden_size") ? boundedInt(call.op, "hidden_size")
                                                         : rankedDims(call, kStateWeights, 3)[2];
  const Dim rows = hidden * cellOf(call.op).gates;
  const Dims state =
      isBatchFirst ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  requireDims(call, kInputWeights, {directions, rows, x[2]});
  requireDims(call, kStateWeights, {directions, rows, hidden});
  requireDims(call, kBiases, {directions, rows * 2});
  requireDims(call, kStepCounts, {batch});
  requireWithin(call, kStepCounts, 0, steps);
  requireDims(call, kFirstState, state);
  requireDims(call, kFirstCell, state);
  requireDims(call, kPeepholes, {directions, hidden * 3});
  if (call.result > 0) return {sharedDType(call), state};
  return {sharedDType(call), isBatchFirst ? Dims{batch, steps, directions, hidden}
                                          : Dims{steps, directions, batch, hidden}};
}

/// The results of one direction, without the axis of the directions. `x` has time as its first
/// axis.
std::vector<Val> runDirection(const BodyCall& call, Val x, std::int64_t direction,
                              std::span<const Activation> functions) {
  Builder& builder = call.builder;
  const Cell& cell = cellOf(call.op);
  const auto own = [&](std::size_t index, std::int64_t axis = 0) {
    return has(call, index) ? widened(take(operand(call, index), direction, axis))
                            : builder.absent();
  };
  const Val hidden = extent(operand(call, kStateWeights), 2), batch = extent(x, 1),
            rows = hidden * static_cast<double>(cell.gates);
  const Val biases = has(call, kBiases) ? own(kBiases) : filled(x.number(0), {rows * 2});
  const Val weights = transpose(own(kStateWeights), {1, 0}),
            bias = partOf(biases, 0, rows, rows * 2);
  Pass pass{call.op, functions, hidden, own(kPeepholes), weights, bias};
  if (const std::int64_t joint = cell.gates - cell.gatesApart; joint < cell.gates) {
    pass.weights = pass.gate(weights, 0, joint);
    pass.bias = pass.gate(bias, 0, joint);
    pass.lastWeights = pass.gate(weights, joint);
    pass.lastBias = pass.gate(bias, joint);
  }
  const Val lengths = has(call, kStepCounts)
                          ? reshape(cast(operand(call, kStepCounts), DType::Int64), {batch})
                          : builder.absent();
  const Val ends = has(call, kStepCounts) ? unsqueeze(lengths, {1}) : lengths;
  const auto inOrder = [&](Val all) {
    if (direction == 0 && call.op.getString("direction") != "reverse") return all;
    return has(call, kStepCounts) ? make("ReverseSequence", all, {lengths}) : reversed(all, 0);
  };
  const Val inputs = inOrder(make("MatMul", x, {transpose(own(kInputWeights), {1, 0})}) +
                             partOf(biases, 0, builder.ints({0}), rows));

  std::vector<NodeRef> initial;
  std::vector<Type> types;
  for (std::size_t index = kFirstState; index < kFirstState + call.op.getDef().maxResults - 1;
       ++index) {
    initial.push_back(has(call, index) ? reshape(own(index, call.op.getInt("layout") != 0 ? 1 : 0),
                                                 {batch, hidden})
                                       : filled(x.number(0), {batch, hidden}));
    types.push_back(nn::getType(initial.back()));
  }
  const auto step = [&](Builder& inner, NodeRef trip, const Results& carried) {
    std::vector<Val> states;
    for (const NodeRef each : carried) states.emplace_back(inner, each);
    const std::vector<Val> next = cell.step(pass, take({inner, inputs}, trip), states);
    Results results(next.begin(), next.end());
    results.push_back(next[0]);
    if (!has(call, kStepCounts)) return results;
    const Val goesOn = make("Less", {inner, trip}, {ends});
    for (std::size_t index = 0; index < results.size(); ++index)
      results[index] =
          choose(goesOn, results[index], index < states.size() ? states[index] : next[0].number(0));
    return results;
  };
  const Results last = builder.loop(builder.size(x, 0), initial, step, types);
  std::vector<Val> results{inOrder(reshape({builder, last.back()}, {extent(x, 0), batch, hidden}))};
  for (std::size_t index = 0; index < initial.size(); ++index) {
    const Val state = reshape({builder, last[index]}, {batch, hidden});
    // ONNX leaves open the last state of an empty sequence. ONNX Runtime gives zeros.
    results.push_back(has(call, kStepCounts)
                          ? choose(make("Equal", ends, {ends.number(0)}), x.number(0), state)
                          : state);
  }
  return results;
}

Results recurrent(const BodyCall& call) {
  const bool isBatchFirst = call.op.getInt("layout") != 0;
  Val x = widened(operand(call, kSteps));
  if (!x.type().hasRank()) x = reshape(x, extents(x, 0, 3));
  if (isBatchFirst) x = transpose(x, {1, 0, 2});
  const std::vector<Activation> functions = activationsOf(call.op);
  const std::size_t each = cellOf(call.op).functions.size();
  std::vector<Results> parts(call.op.getDef().maxResults);
  for (std::size_t direction = 0; direction < directionsOf(call.op); ++direction) {
    const std::vector<Val> own = runDirection(call, x, static_cast<std::int64_t>(direction),
                                              std::span(functions).subspan(direction * each, each));
    for (std::size_t index = 0; index < parts.size(); ++index)
      parts[index].push_back(unsqueeze(own[index], {index == 0 ? 1 : 0}));
  }
  Results results;
  for (const Results& both : parts) {
    Val whole = call.builder.concat(both, results.empty() ? 1 : 0);
    if (isBatchFirst) whole = transpose(whole, results.empty() ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
    results.push_back(cast(whole, knownDType(operand(call, kSteps))));
  }
  return results;
}

Type reverseSequenceType(const MetaCall& call) {
  const std::int64_t time = call.op.getInt("time_axis");
  if ((time != 0 && time != 1) || call.op.getInt("batch_axis") != 1 - time)
    fail("its time_axis and batch_axis must be 0 and 1, in any order");
  const Dims dims = call.type(0).hasRank() ? dimsOf(call, 0, 2) : Dims(2);
  requireDims(call, 1, {dims[time == 0 ? 1 : 0]});
  requireWithin(call, 1, 0, dims[time == 0 ? 0 : 1]);
  return likeFirst(call);
}

Results reverseSequence(const BodyCall& call) {
  const Val x = operand(call, 0);
  const std::int64_t axis = call.op.getInt("time_axis");
  const Val rows = unsqueeze(positions(x, 0), {1}), columns = unsqueeze(positions(x, 1), {0});
  const Val time = axis == 0 ? rows : columns,
            lengths = unsqueeze(cast(operand(call, 1), DType::Int64), {axis});
  const Val source = choose(make("Less", time, {lengths}), lengths - 1 - time, time);
  const Val items =
      reshape(x, {extent(x, 0) * extent(x, 1), call.builder.concat(extents(x, 2, knownRank(x)))});
  return {take(items, axis == 0 ? source * extent(x, 1) + columns : rows * extent(x, 1) + source)};
}

}  // namespace

void addRecurrent(Registry& registry) {
  for (const char* name : {"RNN", "GRU", "LSTM"}) {
    OpDef def{.name = name,
              .operands = {In("initial_h").untrained()},
              .attributes = {oneOf("direction", {"forward", "reverse", "bidirectional"})},
              .traits = Trait::ChecksValues,
              .meta = recurrentType,
              .body = recurrent,
              .usualRanks = {3}};
    if (def.name == "LSTM") def.operands.push_back(In("initial_c").untrained());
    registry.add(std::move(def));
  }
  registry.add({.name = "ReverseSequence",
                .traits = Trait::ChecksValues | Trait::Exact,
                .meta = reverseSequenceType,
                .body = reverseSequence});
}

}  // namespace nom::repr::rows
