#include "Derivatives.h"

#include <ranges>

#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::eager {
namespace {

using namespace repr;

Array onDevice(const Array& array, Device device) {
  return array.device() == device ? array : array.to(device);
}

}  // namespace

Steps stepsBetween(const Tape& tape, const SlotIds& of, const SlotIds& wrt) {
  std::vector<bool> varies(tape.slots.size()), matters(varies.size());
  for (const SlotId id : wrt) varies[id] = true;
  Steps reached, between;
  for (const Step& step : tape.steps) {
    if (std::ranges::none_of(step.operands, [&](SlotId id) { return id != kAbsent && varies[id]; }))
      continue;
    reached.push_back(&step);
    for (const SlotId id : step.results) varies[id] = isFloating(tape.slots[id].dtype);
  }
  for (const SlotId id : of) matters[id] = varies[id];
  for (const Step* step : reached | std::views::reverse) {
    if (std::ranges::none_of(step->results, [&](SlotId id) -> bool { return matters[id]; }))
      continue;
    between.push_back(step);
    for (const SlotId id : step->operands) {
      if (id != kAbsent) matters[id] = varies[id];
    }
  }
  std::ranges::reverse(between);
  return between;
}

Pullback::Pullback(const Tape& tape, const SlotIds& of, const SlotIds& wrt,
                   const rules::RuleSet& rules) {
  const Steps steps = stepsBetween(tape, of, wrt);
  TapeBuilder graph(tape, steps);
  GradOptions options{.rules = rules};
  std::set<SlotId> varying(wrt.begin(), wrt.end()), used(of.begin(), of.end());
  for (const Step* step : steps) used.insert(step->operands.begin(), step->operands.end());
  // The graph is for these shapes, and for the settings that it bakes in. Reading them in the open
  // tells that to a jit below.
  const auto addInput = [&](SlotId id) {
    inputs_.emplace_back(tape.slots[id].held).shape();
    return nn::getName(graph.input(id, graph.claim(fmt::format("input{}", id))));
  };
  for (const SlotId id : wrt) {
    wrt_.push_back(tape.slots[id]);
    tape.slots[id].held.shape();
    isReached_.push_back(used.contains(id));
    if (isReached_.back()) options.wrt.push_back(addInput(id));
  }
  for (const Step* step : steps) {
    for (std::size_t index = 0; const SlotId id : step->operands) {
      const bool bakes = isSetting(*step->def, index++);
      if (id == kAbsent || graph.has(id) || tape.slots[id].origin == Slot::Origin::Created)
        continue;
      bakes ? void(tape.slots[id].held.data()) : void(addInput(id));
    }
    graph.add(*step);
    varying.insert(step->results.begin(), step->results.end());
  }

  // Every forward value is an output. That tells which of the joint model's values are known.
  for (const SlotId id : of) {
    isActive_.push_back(varying.contains(id) && isFloating(tape.slots[id].dtype));
    if (!isActive_.back()) continue;
    options.of.push_back(graph.output(graph.value(id)));
    outputs_.push_back(tape.slots[id].held);
  }
  if (options.of.empty()) return;
  for (const Step* step : steps) {
    for (const SlotId id : step->results) {
      if (std::ranges::count(of, id) > 0 && isFloating(tape.slots[id].dtype)) continue;
      graph.output(graph.value(id));
      outputs_.push_back(tape.slots[id].held);
    }
  }
  // Every built-in gradient can be written in this opset, which spares the search for one.
  constexpr int kEnoughForGradients = 22;
  graph.chooseOpset();
  const auto bringsGradient = [](const Step* step) { return !step->def->gradient.empty(); };
  if (rules.gradients().empty() && std::ranges::none_of(steps, bringsGradient))
    options.opset = graph.module.opset = std::max(graph.module.opset, kEnoughForGradients);
  joint_ = withGradients(graph.module, options);
  plan();
}

void Pullback::plan() {
  const std::vector<NodeRef> outputs = joint_->outputs(), ops = joint_->body().operators();
  std::vector<bool> isKnown(joint_->dataFlow.topology().nodeIdBound()), isNeeded(isKnown.size());
  for (std::size_t index = 0; index < outputs.size(); ++index)
    (index < outputs_.size() ? isKnown : isNeeded)[outputs[index].id()] = true;
  const auto isLacking = [&](NodeRef value) {
    return isNeeded[value.id()] && !isKnown[value.id()];
  };
  for (const NodeRef op : ops | std::views::reverse) {
    if (std::ranges::none_of(nn::getOutputs(op), isLacking)) continue;
    if (nn::hasTrait(op, Trait::Random))
      fail("the gradient of {} would draw its random numbers again", nn::describe(op));
    backward_.push_back(op);
    for (const NodeRef operand : nn::getInputs(op)) isNeeded[operand.id()] = true;
  }
  std::ranges::reverse(backward_);
}

std::vector<Array> Pullback::operator()(std::span<const Array> cotangents) const {
  std::vector<Array> values(joint_ ? joint_->dataFlow.topology().nodeIdBound() : 0);
  const auto arrayFor = [&](NodeRef value) -> const Array& {
    Array& array = values[value.id()];
    if (const TensorData* data = nn::getConstant(value); data && array.isNull())
      array = Array(*data);
    return array;
  };
  std::vector<NodeRef> outputs;
  if (joint_) {
    outputs = joint_->outputs();
    for (std::size_t index = 0; index < outputs_.size(); ++index)
      values[outputs[index].id()] = outputs_[index];
    auto input = joint_->inputs().begin();
    for (const Array& array : inputs_) values[input++->id()] = array;
    for (std::size_t index = 0; index < cotangents.size(); ++index) {
      if (isActive_[index]) values[input++->id()] = cotangents[index];
    }
  }

  for (const NodeRef op : backward_) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    std::vector<Array> operands;
    for (const NodeRef operand : nn::getInputs(op)) operands.push_back(arrayFor(operand));
    const std::vector<Array> results =
        dispatch({data.getDef(), data.getAttributes(), op->getOutDegree()}, operands);
    for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op)) {
      if (values[result.id()].isNull()) values[result.id()] = results[index];
      ++index;
    }
  }

  std::vector<Array> gradients;
  for (std::size_t next = outputs_.size(); const TracedValue& each : wrt_) {
    // Never one of the arrays held here, which a caller could change.
    gradients.push_back(joint_ && isReached_[gradients.size()]
                            ? identity(arrayFor(outputs[next++]), each.device)
                            : onDevice(zeros(each.shape, each.dtype), each.device));
  }
  return gradients;
}

struct Linearized::Parts {
  std::vector<std::uint64_t> argumentsRest, resultsRest;
  std::vector<Array> results;
  std::vector<TracedValue> forms;
  std::optional<Pullback> pullback;
};

Linearized::Linearized(const Flat& args, FlatFunction f, const rules::RuleSet& rules) {
  if (args.hasNumbers)
    fail("cannot differentiate with respect to a number; pass scalar(number), or capture it");
  SlotIds of, wrt;
  for (const Array& array : args.arrays) {
    if (!isFloating(array.dtype()))
      fail("cannot differentiate with respect to {}, which is not floating", describe(array));
    wrt.push_back(wrt.size());
  }
  OpenTracer tracer({.holdsResults = true});
  const Flat results = f(tracer.begin(args));
  tracer.stop();
  const auto parts = std::make_shared<Parts>(Parts{args.rest, results.rest, results.arrays});
  for (const Array& result : results.arrays) {
    of.push_back(tracer.tape().slotOf(result));
    parts->forms.push_back(tracer.tape().slots[of.back()]);
  }
  parts->pullback.emplace(tracer.tape(), of, wrt, rules);
  parts_ = parts;
}

Flat Linearized::results() const {
  return {.arrays = parts_->results, .rest = parts_->resultsRest};
}

Flat Linearized::pull(const Flat& cotangents) const {
  if (cotangents.arrays.size() != parts_->forms.size()) {
    fail("vjp: the function has {} results, but there are {} cotangents", parts_->forms.size(),
         cotangents.arrays.size());
  }
  std::vector<Array> given;
  for (const Array& cotangent : cotangents.arrays) {
    const TracedValue& result = parts_->forms[given.size()];
    if (cotangent.shape() != result.shape) {
      fail("vjp: the cotangent {} does not fit the result {}{}", describe(cotangent),
           toString(result.dtype), nom::toString(result.shape));
    }
    const bool converts = isFloating(result.dtype) && cotangent.dtype() != result.dtype;
    given.push_back(onDevice(converts ? cotangent.to(result.dtype) : cotangent, result.device));
  }
  return {.arrays = (*parts_->pullback)(given), .rest = parts_->argumentsRest};
}

Array unitCotangent(const Array& value) {
  if (value.size() != 1 || !isFloating(value.dtype())) {
    fail("grad: the function returned {}, and not one floating-point element; sum it, or use vjp",
         describe(value));
  }
  return Array(TensorData::scalar(value.dtype(), 1).reshaped(value.shape()));
}

}  // namespace nom::eager
