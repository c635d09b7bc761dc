#include "Meaning.h"

#include <algorithm>

#include "Translation.h"
#include "language/Resolver.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Instantiate.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

/// Stands for a float attribute while the pattern is built, and is then found again.
double markerFor(std::size_t unknown) {
  return 0x1.5a3c7p-3 + 0x1p-22 * static_cast<double>(unknown);
}

/// A name stands for one number while the pattern is built, so a sum would count it wrongly.
void requireSumsOverData(const NNModule& module) {
  const auto isScalar = [](NodeRef value) {
    return nn::getType(value).hasRank() && nn::getType(value).rank() == 0;
  };
  for (const NodeRef op : module.opsInOrder()) {
    if (nn::hasTrait(op, Trait::Reduces) && isScalar(nn::getInput(op, 0)))
      fail("{} does not run over the data", nn::getName(op));
  }
}

}  // namespace

void expandOwnOperators(NNModule& module, std::vector<NodeRef> ops) {
  Rewriter rw(module);
  rw.allowAnyType();
  while (!ops.empty()) {
    const NodeRef op = ops.back();
    ops.pop_back();
    if (!rw.has(op) || !nn::is<NeuralNetOperator>(op) || !nn::getDef(op).body ||
        nn::getDef(op).isStandard())
      continue;
    rw.apply(op, [&](Edit& edit) {
      edit.expand(op);
      std::ranges::copy(edit.created(), std::back_inserter(ops));
    });
  }
}

Meaning::Meaning(Term resolved, std::vector<Variable> names)
    : term(std::move(resolved)), variables(std::move(names)) {
  collect(term, AttributeKind::Any, nullptr);
  const auto isValue = [&](Slot slot) { return variables[slot].kind == SlotKind::Value; };
  auto found = std::ranges::find_if(
      unknowns, [&](Slot slot) { return isValue(slot) && variables[slot].name == "x"; });
  if (found == unknowns.end()) found = std::ranges::find_if(unknowns, isValue);
  if (found == unknowns.end()) fail("it has no name for its data");
  data = *found;
  unknowns.erase(found);
  weights = static_cast<std::size_t>(std::ranges::count_if(unknowns, isValue));

  std::string why;
  families = ~0U;
  for (const std::size_t rank : {4U, 3U, 2U, 1U, 5U, 6U}) {
    for (const auto& chosen : combinations({-1})) {
      try {
        const meaning::Formula made = formula(rank, chosen);
        meaning::Families own = 0;
        std::size_t count = 0;
        for (const meaning::Step& step : made.steps) {
          own |= made.familiesOf(step);
          count += (made.familiesOf(step) & meaning::kTranscendental) != 0 ? 1 : 0;
        }
        families &= own;
        kinks = std::max(kinks, made.count(meaning::Step::Kind::Larger));
        isGated = isGated && made.isGated();
        // A tanh may be spelled with two Exps, and a softmax with two and a Log.
        mostTranscendental =
            std::max(mostTranscendental,
                     count == 0 ? 2 : count + ((own & meaning::kReduction) != 0 ? 3 : 1));
      } catch (const Error& error) {
        if (why.empty()) why = error.what();
      }
    }
    if (families != ~0U) return;
  }
  throw Error(why);
}

void Meaning::collect(Term& part, AttributeKind kind, const AttributeDef* attribute) {
  using Kind = Term::Kind;
  if (part.kind == Kind::Bind && isHidden(part.arguments[1].text)) part = Term(part.arguments[0]);
  if (part.kind == Kind::Name) {
    if (std::ranges::count(unknowns, part.slot) +
            std::ranges::count(choices, part.slot, &Choice::slot) >
        0)
      return;
    if (variables[part.slot].kind == SlotKind::Value || kind == AttributeKind::Float)
      return unknowns.push_back(part.slot);
    Choice& choice = choices.emplace_back(Choice{part.slot, kind});
    if (!attribute) return;
    for (const repr::Choice& each : attribute->choices) choice.values.emplace_back(each.value);
    if (choice.values.empty() && hasValue(attribute->defaultValue))
      choice.values.push_back(attribute->defaultValue);
  } else if (part.kind == Kind::List) {
    for (Term& each : part.arguments) collect(each, AttributeKind::Axis, nullptr);
  } else if (part.kind == Kind::Operator && !part.isOpen) {
    for (auto* list : {&part.arguments, &part.attributes}) {
      for (Term& each : *list)
        collect(each, kindOfLabel(*part.def, each), part.def->findAttribute(each.label));
    }
  } else if (part.kind != Kind::Number && part.kind != Kind::String && part.kind != Kind::Absent) {
    fail("`{}` is not one function; write it with operators, names and numbers alone",
         toString(part));
  }
}

std::vector<std::vector<AttributeValue>> Meaning::combinations(const Ints& axes) const {
  constexpr std::size_t kMost = 64;
  std::vector<std::vector<AttributeValue>> all(1);
  for (const Choice& choice : choices) {
    std::vector<AttributeValue> values;
    if (choice.kind == AttributeKind::Axis || choice.kind == AttributeKind::Int)
      values.assign(axes.begin(), axes.end());
    if (choice.kind == AttributeKind::Int)
      values.insert(values.end(), {std::int64_t{0}, std::int64_t{1}});
    if (choice.kind == AttributeKind::Axes || choice.kind == AttributeKind::IntList)
      values.emplace_back(axes);
    values.insert(values.end(), choice.values.begin(), choice.values.end());
    if (values.empty()) values.emplace_back();
    for (const auto& before : std::exchange(all, {})) {
      for (std::size_t index = 0; index < values.size() && all.size() < kMost; ++index)
        all.emplace_back(before).push_back(values[index]);
    }
  }
  return all;
}

meaning::Formula Meaning::formula(std::size_t rank,
                                  const std::vector<AttributeValue>& chosen) const {
  NNModule module(kNewestOpset);
  Builder builder(module);
  Bindings bindings(variables);
  Dims dims;
  while (dims.size() < rank) dims.push_back(Dim::named(fmt::format("n{}", dims.size())));
  const NodeRef input = bindings[data].value =
      builder.input(variables[data].name, {DType::Float32, dims});
  for (std::size_t index = 0; const Slot slot : unknowns) {
    bindings[slot].attribute = markerFor(index++);
    bindings[slot].value = builder.input(variables[slot].name, {DType::Float32, {}});
  }
  for (std::size_t index = 0; const Choice& choice : choices)
    bindings[choice.slot].attribute = chosen[index++];
  builder.output(instantiate(std::span(&term, 1), bindings, builder, std::span(&input, 1)).front());
  expandOwnOperators(module, module.opsInOrder());
  requireSumsOverData(module);

  meaning::Translation made =
      meaning::translate(module.outputs().front(), input, [](NodeRef /*op*/) { return true; });
  std::vector<bool> isUsed(unknowns.size());
  for (meaning::Step& step : made.formula.steps) {
    for (std::size_t index = 0; index < unknowns.size(); ++index) {
      const bool isThis =
          step.kind == meaning::Step::Kind::Leaf
              ? made.leaves[step.a] == bindings[unknowns[index]].value
              : step.kind == meaning::Step::Kind::Number && step.number == markerFor(index);
      if (!isThis) continue;
      step = {meaning::Step::Kind::Unknown, index};
      isUsed[index] = true;
    }
    if (step.kind == meaning::Step::Kind::Leaf) fail("its constants must be single numbers");
  }
  if (const auto unused = std::ranges::find(isUsed, false); unused != isUsed.end())
    fail("its values do not tell what '{}' is",
         variables[unknowns[static_cast<std::size_t>(unused - isUsed.begin())]].name);
  return std::move(made.formula);
}

}  // namespace nom::rules::detail
