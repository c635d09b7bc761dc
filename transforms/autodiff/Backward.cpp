#include "Backward.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Instantiate.h"
#include "nomnigraph/Transformations/Legalize.h"
#include "optimize/Folding.h"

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
  const OpDef& def = nn::getDef(op);
  if (!def.has(Trait::Pointwise)) return !def.isStandard() || def.has(Trait::Broadcasts);
  return std::ranges::any_of(nn::getInputs(op), [&](NodeRef other) {
    const Type& type = nn::getType(other);
    return other != operand && !type.isAbsent() && !(type.hasRank() && type.rank() == 0);
  });
}

/// Notes that `part` has the shape of `value`, which its operators may not show.
NodeRef fitted(Builder& e, NodeRef part, NodeRef value) {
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
void completeResults(Builder& e, NodeRef op, std::size_t count) {
  bool isChanged = false;
  for (std::size_t index = 0; index < count; ++index) {
    const NodeRef result = nn::getOutput(op, index);
    if (result && !nn::isAbsent(result)) continue;
    if (index >= nn::getDef(op).maxResults) fail("it names more results than the operator has");
    isChanged = true;
    if (result) {
      nn::get<Tensor>(result)->setType({});
    } else {
      Editor::addResult(e, op, std::make_unique<Tensor>());
    }
  }
  if (isChanged) inferTypes(e.module(), op);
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
  edit.replaceResults(op, made);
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

NodeRef gradientOrZeros(Builder& e, const Gradients& gradients, NodeRef value) {
  const auto found = gradients.find(value);
  return found == gradients.end() ? zerosLike(e, value) : found->second;
}

void expandComposites(Rewriter& rw, const Nodes& wanted, const rules::RuleSet& rules) {
  Formulas formulas(rules, rw.module(), &rw);
  std::unordered_map<NodeRef, const Statement*> nested;
  std::unordered_set<NodeRef> lacking;
  const auto findLacking = [&](Rewriter& /*same*/) {
    rw.refineAllTypes(true);
    const Activity active = activityOf(rw.module(), wanted);
    // No gradient reaches the operators inside a nested pattern, so they stay for it to match.
    std::unordered_set<NodeRef> reached;
    const auto isReached = [&](NodeRef value) {
      const auto returns = [](EdgeRef use) { return nn::is<Return>(use->head()); };
      return active.has(value) &&
             (reached.contains(value) || std::ranges::any_of(value->getOutEdges(), returns));
    };
    lacking.clear();
    const Nodes ops = rw.opsInOrder();
    for (const NodeRef op : ops | std::views::reverse) {
      if (std::ranges::none_of(nn::getOutputs(op), isReached)) continue;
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
      // The sweep says what to do about a primitive.
      const bool rounds = nn::getDef(op).isStandard() && active.meetsRounding(op);
      if (!formula && !rounds && nn::getDef(op).body) lacking.insert(op);
    }
    return false;
  };
  const transforms::Target target{
      .name = "autodiff",
      .objection = [&](NodeRef op) { return lacking.contains(op) ? "it has no gradient" : ""; },
      .lowerings = {{"expand", inlineBody}},
      .mayExpand = [](NodeRef /*op*/) { return false; },
      .prepare = findLacking,
      .judgesTypes = true};
  for (const auto& [op, objection, failure, cause] : tryToLegalize(rw, target)) {
    if (cause == Refusal::Cause::Opset)
      throw Refusal(*cause, fmt::format("{}: {}", nn::describe(op), failure));
    if (!cause && !failure.empty()) fail("cannot differentiate {}: {}", nn::describe(op), failure);
  }
}

Backward::Backward(const NNModule& module, const Nodes& wanted, const rules::RuleSet& rules,
                   const Rewriter* rw, bool isStructured)
    : formulas_(rules, module, rw),
      active_(activityOf(module, wanted)),
      isStructured_(isStructured) {}

void Backward::accumulate(Builder& e, Gradients& gradients, NodeRef value, NodeRef part) const {
  if (!isActive(value)) return;
  const auto [entry, isFirst] = gradients.emplace(value, part);
  if (isFirst) return;
  const std::array both{entry->second, part};
  entry->second = e.op(isStructured(e) ? *structure().autogradAdd : operatorNamed("Add"), both);
}

Nodes Backward::cotangentsOf(NodeRef op, const Gradients& gradients) const {
  Nodes cotangents;
  for (const NodeRef result : nn::getOutputs(op)) {
    const auto found = gradients.find(result);
    cotangents.push_back(found == gradients.end() ? nullptr : found->second);
  }
  const bool hasNone = std::ranges::count(cotangents, NodeRef()) == std::ssize(cotangents);
  return hasNone || !active_.reaches(op) ? Nodes() : cotangents;
}

void Backward::sweep(Builder& e, const Nodes& ops, Gradients& gradients) {
  for (const NodeRef op : ops | std::views::reverse) {
    const Nodes cotangents = cotangentsOf(op, gradients);
    if (cotangents.empty()) continue;
    for (const auto& [value, part] : partsOf(e, op, cotangents, false))
      accumulate(e, gradients, value, part);
  }
}

NodeRef indicesThatMustDiffer(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  const bool overwrites = def.findOperand("updates") && def.findAttribute("reduction") &&
                          data.getString("reduction") == "none";
  return overwrites ? nn::getInput(op, 1) : nullptr;
}

void Backward::sweep(Rewriter& rw, const Nodes& ops, Gradients& gradients) {
  for (const NodeRef op : ops | std::views::reverse) {
    Nodes cotangents = cotangentsOf(op, gradients);
    if (cotangents.empty()) continue;
    const Nodes results = nn::getOutputs(op);
    Derivation claim{.distinct = indicesThatMustDiffer(op)};
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (!cotangents[index]) continue;
      const NodeRef result = claim.results.emplace_back(results[index]);
      claim.cotangents.push_back(cotangents[index]);
      if (isStructured_ && !isSequence(result) && !nn::isReturnedBy(result, rw.module().body()))
        extraInputs_[result] = rw.addInput("", gradientType(result), result);
    }
    rw.append([&](Builder& builder) {
      Builder e = transforms::foldingBuilder(builder);
      for (std::size_t index = 0; index < results.size(); ++index) {
        if (const auto extra = extraInputs_.find(results[index]); extra != extraInputs_.end())
          cotangents[index] = e.op(*structure().autogradAdd, {extra->second, cotangents[index]});
      }
      for (const auto& [value, part] :
           isStructured_ ? partsInBlock(e, op, cotangents) : partsOf(e, op, cotangents, false)) {
        claim.operands.push_back(value);
        claim.gradients.push_back(part);
        accumulate(e, gradients, value, part);
      }
      const bool hasBlocks = !nn::getDef(op).blocks.empty();
      claim.isNested = !hasBlocks && statement_->isNested;
      return Rewriter::Addition{hasBlocks ? "grad." + nn::getName(op) : statement_->stepName(),
                                claim};
    });
  }
}

Backward::Parts Backward::partsInBlock(Builder& e, NodeRef op, Nodes cotangents) {
  Nodes defined = cotangents;
  std::erase(defined, NodeRef());
  const NodeRef gradOf = e.begin(*structure().gradOf, defined, {{"name", nn::getName(op)}});
  Builder inner = e.addBlock(gradOf, "block0");
  const Nodes results = nn::getOutputs(op);
  for (std::size_t index = 0; defined.size() > 1 && index < results.size(); ++index) {
    if (!cotangents[index]) continue;
    const std::array both{cotangents[index], zerosLike(inner, results[index])};
    cotangents[index] = inner.op(*structure().definedOr, both);
  }
  Parts parts = partsOf(inner, op, cotangents, true);
  for (const auto& part : parts) inner.output(part.second);
  for (std::size_t index = 0; const NodeRef result : e.finish(gradOf, parts.size()))
    parts[index++].second = result;
  return parts;
}

Backward::Parts Backward::partsOf(Builder& e, NodeRef op, const Nodes& cotangents, bool keepsSums) {
  const Nodes results = nn::getOutputs(op);
  const Statement* statement = nullptr;
  const auto placed = [&](const Error& error) {
    const std::string by =
        statement ? fmt::format(" by '{}' ({})", statement->info.name, statement->info.place) : "";
    return fmt::format("cannot differentiate {}{}: {}", nn::describe(op), by, error.what());
  };
  try {
    if (nn::hasTrait(op, Trait::Branches)) return ofIf(e, op, cotangents);
    if (nn::hasTrait(op, Trait::Loops)) return ofLoop(e, op, cotangents);
    std::unordered_set<NodeRef> withGradient;
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (cotangents[index]) withGradient.insert(results[index]);
    }
    std::optional<Formula> formula =
        formulas_.find(op, active_, [&](NodeRef result) { return withGradient.contains(result); });
    if (!formula) throw Error(formulas_.adviceFor(op, active_));
    statement_ = statement = formula->statement;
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

Backward::Parts Backward::byFormula(Builder& e, NodeRef op, Formula& formula, Nodes cotangents,
                                    bool keepsSums) {
  const Statement& statement = *formula.statement;
  const bool isList = statement.cotangents.front().kind == Term::Kind::Rest;
  if (!isList) completeResults(e, op, statement.cotangents.size());
  const Nodes results = nn::getOutputs(op);
  cotangents.resize(isList ? results.size() : statement.cotangents.size());
  for (std::size_t index = 0; index < cotangents.size(); ++index) {
    const Term& name = statement.cotangents[isList ? 0 : index];
    if (!cotangents[index] && name.text != "_") cotangents[index] = zerosLike(e, results[index]);
  }
  formula.bindGradients(cotangents, results);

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
    const Nodes made = rules::detail::instantiate(std::span(&entry, 1), formula.bindings, e,
                                                  Nodes(hasOneForEach ? values.size() : 1, like));
    for (std::size_t index = 0; index < values.size(); ++index) {
      const NodeRef value = values[index];
      if (!isActive(value)) continue;
      NodeRef part = made[hasOneForEach ? index : 0];
      const bool mayBeSum = keepsSums || !nn::getType(part).hasSameShape(nn::getType(value));
      if (mayBeSum && !isSequence(value) && (statement.isNested || mayBroadcast(op, value))) {
        const std::array both{part, NodeRef(make("Shape", {e, value}))};
        part = keepsSums ? e.op(*structure().sumToSize, both) : sumToSize(e, part, both[1]);
      }
      parts.emplace_back(value, fitted(e, part, value));
    }
  }
  return parts;
}

}  // namespace nom::autodiff
