#include "Backward.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "language/Instantiate.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Inference.h"
#include "passes/Clean.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using repr::detail::Editor;
using rules::detail::Term;

/// An error that names its operator already.
class PlacedError : public Error {
 public:
  using Error::Error;
};

std::shared_ptr<const OpDef> structural(const char* name, Type (*meta)(const MetaCall&)) {
  OpDef def = *unknownOperator(name);
  def.traits = Trait::Structural;
  def.attributes = {{"name", AttributeKind::String}};
  def.meta = meta;
  return defineOperator(std::move(def));
}

/// Whether the result may be larger than this operand because the operand was broadcast.
bool mayBroadcast(NodeRef op, NodeRef operand) {
  static constexpr std::array<std::string_view, 7> kOthers{
      "Attention", "Einsum", "Expand", "Gemm", "LayerNormalization", "MatMul", "RMSNormalization"};
  const OpDef& def = nn::getDef(op);
  if (!def.has(Trait::Pointwise)) return !def.inTable || std::ranges::count(kOthers, def.name) > 0;
  return std::ranges::any_of(nn::getInputs(op), [&](NodeRef other) {
    const Type& type = nn::getType(other);
    return other != operand && !type.isAbsent() && !(type.hasRank() && type.rank() == 0);
  });
}

/// Notes that `part` has the shape of `value`, which its operators may not show.
NodeRef fitted(Kit& e, NodeRef part, NodeRef value) {
  if (isSequence(value)) return part;
  const Type &own = nn::getType(part), &wanted = nn::getType(value);
  const auto mayBeEqual = [](const Dim& a, const Dim& b) {
    return !a.isConstant() || !b.isConstant() || a == b;
  };
  if (own.hasRank() && wanted.hasRank() &&
      !std::ranges::equal(own.dims(), wanted.dims(), mayBeEqual)) {
    fail("it gives {} as the gradient of {}, which is {}", toString(own), nn::describe(value),
         toString(wanted));
  }
  if (dtypeOf(part) != DType::Unknown && dtypeOf(value) != DType::Unknown)
    part = e.cast(part, dtypeOf(value));
  if (wanted.hasRank() && nn::hasProducer(part))
    nn::get<Tensor>(part)->setType(gradientType(value));
  return part;
}

/// Has an operator make the optional results that a statement names, such as a mask.
void completeResults(Kit& e, NodeRef op, std::size_t count) {
  bool isChanged = false;
  for (std::size_t index = 0; index < count; ++index) {
    const NodeRef result = nn::getOutput(op, index);
    if (result && !nn::isAbsent(result)) continue;
    if (index >= nn::getDef(op).maxResults) fail("it names more results than the operator has");
    isChanged = true;
    if (result) {
      nn::get<Tensor>(result)->setType({});
    } else {
      Editor::addResult(e.builder(), op, std::make_unique<Tensor>());
    }
  }
  if (isChanged) inferTypes(e.builder().module(), op);
}

bool isZero(const Term& entry) {
  return entry.kind == Term::Kind::Number && entry.number.value == 0;
}

/// A body may broadcast operands whose sizes the operator takes to be equal. The operator's types
/// are the ones that hold.
void inlineBody(Edit& edit, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const Nodes operands = nn::getInputs(op), results = nn::getOutputs(op);
  const Nodes made = data.getDef().body({edit, data, operands, results.size()});
  for (std::size_t index = 0; index < std::min(made.size(), results.size()); ++index) {
    const Type& type = nn::getType(results[index]);
    if (nn::hasProducer(made[index]) && type.hasRank() &&
        nn::getType(made[index]).differsFrom(type))
      nn::get<Tensor>(made[index])->setType(type);
  }
  transforms::replaceResults(edit, op, made);
}

/// Returns whether it was replaced.
bool expand(Rewriter& rw, NodeRef op) {
  const OpDef& def = nn::getDef(op);
  if (!def.body) return false;
  const std::string description = nn::describe(op);
  try {
    // The body of an old Softmax is in terms of the new one.
    if (def.until < 13) throw Refusal(Refusal::Cause::Opset, "its gradient needs opset 13");
    if (rw.apply("expand", op, [&](Edit& edit) { inlineBody(edit, op); })) return true;
    if (rw.lastRefusal() && rw.lastRefusal()->cause() == Refusal::Cause::Opset)
      throw Refusal(*rw.lastRefusal());
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.cause(), fmt::format("{}: {}", description, refusal.what()));
  } catch (const Error& error) {
    fail("cannot differentiate {}: {}", description, error.what());
  }
  return false;
}

Activity activityOf(const NNModule& module, const Nodes& wanted) {
  Activity active;
  for (const NodeRef value : wanted) active.add(value);
  active.spread(module.body());
  return active;
}

}  // namespace

const Structure& structure() {
  constexpr auto kLikeLast = [](const MetaCall& call) { return *call.operands.back().type; };
  static const Structure kStructure{
      .gradOf = structural("prim::GradOf",
                           [](const MetaCall& call) {
                             return nn::getType(call.op.getBlocks()[0]->results()[call.result]);
                           }),
      .autogradAdd = structural("prim::AutogradAdd", kLikeLast),
      .sumToSize = structural("prim::SumToSize",
                              [](const MetaCall& call) {
                                const std::optional<Dims> size = call.elements(1);
                                const DType dtype = call.type(0).dtype();
                                return size ? Type(dtype, *size) : Type(dtype);
                              }),
      .definedOr = structural("prim::DefinedOr", kLikeLast)};
  return kStructure;
}

Type gradientType(NodeRef value) {
  if (isSequence(value)) return {dtypeOf(value), {Dim()}};
  return nn::getType(value).withDType(dtypeOf(value));
}

NodeRef gradientOrZeros(Kit& e, const Gradients& gradients, NodeRef value) {
  const auto found = gradients.find(value);
  return found == gradients.end() ? e.zerosLike(value) : found->second;
}

void expandComposites(NNModule& module, const Nodes& wanted, const rules::RuleSet& rules) {
  Rewriter rw(module);
  Formulas formulas(rules, module);
  std::unordered_map<NodeRef, const Statement*> nested;
  for (bool again = true; again;) {
    findRanks(module);
    const Activity active = activityOf(module, wanted);
    // No gradient reaches the operators inside a nested pattern, so they stay for it to match.
    std::unordered_set<NodeRef> reached;
    const auto isReached = [&](NodeRef value) {
      const auto returns = [](EdgeRef use) { return nn::is<Return>(use->head()); };
      return active.has(value) &&
             (reached.contains(value) || std::ranges::any_of(value->getOutEdges(), returns));
    };
    // Users go first, as a replacement is not known to be active until the next round.
    again = false;
    const Nodes ops = module.opsInOrder();
    for (const NodeRef op : ops | std::views::reverse) {
      if (!rw.has(op) || std::ranges::none_of(nn::getOutputs(op), isReached)) continue;
      const std::optional<Formula> formula = formulas.find(op, active, isReached);
      const Statement* statement = formula ? formula->statement : nullptr;
      if (statement && statement->isNested) {
        nested.emplace(op, statement);
      } else if (const auto lost = nested.find(op); lost != nested.end()) {
        fail(
            "cannot differentiate {} by '{}' ({}): a composite inside its pattern has another use, "
            "and so needs a grad statement of its own",
            nn::describe(op), lost->second->info.name, lost->second->info.place);
      }
      for (const NodeRef operand : formula ? formula->operands() : nn::getInputs(op))
        reached.insert(operand);
      if (!formula) again = expand(rw, op) || again;
    }
  }
}

Backward::Backward(NNModule& module, const Nodes& wanted, const rules::RuleSet& rules,
                   bool isStructured)
    : formulas_(rules, module), active_(activityOf(module, wanted)), isStructured_(isStructured) {}

void Backward::accumulate(Kit& e, Gradients& gradients, NodeRef value, NodeRef part) const {
  if (!isActive(value)) return;
  const auto [entry, isFirst] = gradients.emplace(value, part);
  if (isFirst) return;
  const std::array both{entry->second, part};
  entry->second =
      e.builder().op(isStructured(e) ? *structure().autogradAdd : operatorNamed("Add"), both);
}

void Backward::sweep(Kit& e, const Nodes& ops, Gradients& gradients) {
  for (const NodeRef op : ops | std::views::reverse) {
    Nodes cotangents;
    for (const NodeRef result : nn::getOutputs(op)) {
      const auto found = gradients.find(result);
      NodeRef cotangent = found == gradients.end() ? nullptr : found->second;
      if (cotangent && isStructured(e) && !isSequence(result) &&
          !nn::isReturnedBy(result, e.builder().block())) {
        const std::array both{extraInputs_[result] = e.builder().input("", gradientType(result)),
                              cotangent};
        cotangent = e.builder().op(*structure().autogradAdd, both);
      }
      cotangents.push_back(cotangent);
    }
    if (std::ranges::count(cotangents, NodeRef()) == std::ssize(cotangents) || !active_.reaches(op))
      continue;
    const Parts parts =
        isStructured(e) ? partsInBlock(e, op, cotangents) : partsOf(e, op, cotangents, false);
    for (const auto& [value, part] : parts) accumulate(e, gradients, value, part);
  }
}

Backward::Parts Backward::partsInBlock(Kit& e, NodeRef op, Nodes cotangents) {
  Nodes defined = cotangents;
  std::erase(defined, NodeRef());
  const NodeRef gradOf =
      e.builder().begin(*structure().gradOf, defined, {{"name", nn::getName(op)}});
  Kit inner(e.builder().addBlock(gradOf, "block0"));
  const Nodes results = nn::getOutputs(op);
  for (std::size_t index = 0; defined.size() > 1 && index < results.size(); ++index) {
    if (!cotangents[index]) continue;
    const std::array both{cotangents[index], inner.zerosLike(results[index])};
    cotangents[index] = inner.builder().op(*structure().definedOr, both);
  }
  Parts parts = partsOf(inner, op, cotangents, true);
  for (const auto& part : parts) inner.builder().output(part.second);
  for (std::size_t index = 0; const NodeRef result : e.builder().finish(gradOf, parts.size()))
    parts[index++].second = result;
  return parts;
}

Backward::Parts Backward::partsOf(Kit& e, NodeRef op, const Nodes& cotangents, bool keepsSums) {
  static const OpDef &kIf = operatorNamed("If"), &kLoop = operatorNamed("Loop");
  const Nodes results = nn::getOutputs(op);
  const Statement* statement = nullptr;
  const auto placed = [&](const Error& error) {
    const std::string by =
        statement ? fmt::format(" by '{}' ({})", statement->info.name, statement->info.place) : "";
    return fmt::format("cannot differentiate {}{}: {}", nn::describe(op), by, error.what());
  };
  try {
    if (nn::isOperator(op, kIf)) return ofIf(e, op, cotangents);
    if (nn::isOperator(op, kLoop)) return ofLoop(e, op, cotangents);
    std::unordered_set<NodeRef> withGradient;
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (cotangents[index]) withGradient.insert(results[index]);
    }
    std::optional<Formula> formula =
        formulas_.find(op, active_, [&](NodeRef result) { return withGradient.contains(result); });
    if (!formula) throw Error(formulas_.adviceFor(op, active_));
    statement = formula->statement;
    return byFormula(e, op, *formula, cotangents, keepsSums);
  } catch (const PlacedError&) {
    throw;
  } catch (const Refusal& refusal) {
    if (refusal.cause() == Refusal::Cause::Opset) throw Refusal(refusal.cause(), placed(refusal));
    throw PlacedError(placed(refusal));
  } catch (const Error& error) {
    throw PlacedError(placed(error));
  }
}

Backward::Parts Backward::byFormula(Kit& e, NodeRef op, Formula& formula, Nodes cotangents,
                                    bool keepsSums) {
  const Statement& statement = *formula.statement;
  const bool isList = statement.cotangents.front().kind == Term::Kind::Rest;
  if (!isList) completeResults(e, op, statement.cotangents.size());
  const Nodes results = nn::getOutputs(op);
  cotangents.resize(isList ? results.size() : statement.cotangents.size());
  for (std::size_t index = 0; index < cotangents.size(); ++index) {
    const auto bind = [&](const Term& name, const Nodes& values) {
      if (name.text == "_") return;
      formula.bindings[name.slot] = {
          .value = values[index], .count = values.size(), .list = &values};
    };
    const Term& name = statement.cotangents[isList ? 0 : index];
    if (!cotangents[index] && name.text != "_") cotangents[index] = e.zerosLike(results[index]);
    bind(name, cotangents);
    bind(statement.pattern.arguments[isList ? 1 : index + 1], results);
  }

  // Bare numbers take the type of the results.
  const NodeRef like = *std::ranges::find_if(results, mayHaveGradient);
  Parts parts;
  for (const rules::detail::Slot slot : statement.operands) {
    const Nodes values = formula.valuesOf(slot);
    if (std::ranges::none_of(values, [&](NodeRef value) { return isActive(value); })) continue;
    const Term& entry = *formula.entryFor(slot);
    entriesUsed_.insert(&entry);
    if (isZero(entry)) continue;
    const bool hasOneForEach = entry.def && entry.def->maxResults > 1;
    const Nodes made =
        rules::detail::instantiate(std::span(&entry, 1), formula.bindings, e.builder(),
                                   Nodes(hasOneForEach ? values.size() : 1, like));
    for (std::size_t index = 0; index < values.size(); ++index) {
      const NodeRef value = values[index];
      if (!isActive(value)) continue;
      NodeRef part = made[hasOneForEach ? index : 0];
      const bool mayBeSum = keepsSums || !nn::getType(part).hasSameShape(nn::getType(value));
      if (mayBeSum && !isSequence(value) && (statement.isNested || mayBroadcast(op, value))) {
        const std::array both{part, NodeRef(e.builder().op("Shape", {value}))};
        part =
            keepsSums ? e.builder().op(*structure().sumToSize, both) : e.sumToSize(part, both[1]);
      }
      parts.emplace_back(value, fitted(e, part, value));
    }
  }
  return parts;
}

}  // namespace nom::autodiff
