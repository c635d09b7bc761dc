#include "Formulas.h"

#include <algorithm>
#include <cctype>

#include "GradientRules.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Gradients.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Autodiff.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using rules::detail::Slot;
using rules::detail::Term;

// The recursion is over the nesting of blocks, which is bounded.
void collectReads(NodeRef op, const Block& outside, std::unordered_set<NodeRef>& seen,
                  Nodes& values) {
  for (const auto& block : nn::get<NeuralNetOperator>(op)->getBlocks()) {
    const auto note = [&](NodeRef reader) {
      for (const NodeRef value : nn::getInputs(reader)) {
        const Block* home = nn::getDefiningBlock(value);
        if (home && home->depth() <= outside.depth() && seen.insert(value).second)
          values.push_back(value);
      }
    };
    for (const NodeRef inner : block->operators()) {
      note(inner);
      collectReads(inner, outside, seen, values);
    }
    note(block->terminator());
  }
}

/// Binds the results that the operator has. False if one with a gradient has no name for that.
bool bindResults(Formula& formula, const Nodes& results, FunctionRef<bool(NodeRef)> hasGradient) {
  const Statement& statement = *formula.statement;
  if (statement.cotangents.front().kind == Term::Kind::Rest) return true;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const bool isNamed = index < statement.cotangents.size();
    if (hasGradient(results[index]) && !(isNamed && statement.cotangents[index].text != "_"))
      return false;
    if (!isNamed || statement.pattern.arguments[index + 1].text == "_") continue;
    formula.bindings[statement.pattern.arguments[index + 1].slot].value = results[index];
  }
  return true;
}

bool isReadIn(const Block& block, NodeRef value) {
  if (nn::getDefiningBlock(value) == &block) return true;
  // The value may have many users, or the block many operators, so both are walked in step.
  NodeRef op = block.firstInstruction();
  for (const EdgeId use : value.topology().outEdges(value.id())) {
    if (op == block.terminator()) return false;
    const NodeRef user = value.sibling(value.topology().head(use));
    if ((user != block.terminator() && nn::get<Instruction>(user)->getBlock() == &block) ||
        std::ranges::count(nn::getInputs(op), value) > 0)
      return true;
    op = repr::detail::Editor::next(op);
  }
  return false;
}

bool coversOperands(const Formula& formula, NodeRef op, const Activity& active) {
  const Block& block = *nn::get<Instruction>(op)->getBlock();
  Nodes covered;
  for (const Slot slot : formula.statement->operands) {
    for (const NodeRef value : formula.valuesOf(slot)) {
      if (!active.has(value)) continue;
      if (!mayHaveGradient(value)) return false;
      // A gradient leaves a block only for a value that the block reads.
      if (!formula.entryFor(slot) ||
          (formula.statement->isNested && block.owner() && !isReadIn(block, value)))
        return false;
      covered.push_back(value);
    }
  }
  if (active.meetsRounding(op) && !nn::hasTrait(op, Trait::Quantizes) &&
      !formula.statement->isNested)
    return false;
  // These a pattern may pass over without a word.
  const OpDef& def = nn::getDef(op);
  for (std::size_t index = 0; index < def.operands.size(); ++index) {
    if (def.operands[index].asAttribute == AttributeKind::Any) continue;
    const NodeRef value = nn::getInput(op, index);
    if (value && active.has(value) && std::ranges::count(covered, value) == 0) return false;
  }
  return true;
}

/// In a guard, a gradient stands for its result, which has the same type.
bool guardHolds(Formula& formula, const Nodes& results) {
  const Statement& statement = *formula.statement;
  if (statement.guard.empty()) return true;
  for (std::size_t index = 0; index < statement.cotangents.size(); ++index) {
    const NodeRef result = results[std::min(index, results.size() - 1)];
    for (const Term* name :
         {&statement.cotangents[index], &statement.pattern.arguments[index + 1]}) {
      if (name->kind == Term::Kind::Name) formula.bindings[name->slot].value = result;
    }
  }
  return rules::detail::holds(statement.guard.front(), formula.bindings);
}

std::string numbered(const char* stem, std::size_t index, std::size_t count) {
  return count == 1 ? stem : fmt::format("{}{}", stem, index + 1);
}

std::string statementFor(NodeRef op, const Activity& active) {
  const OpDef& def = nn::getDef(op);
  std::vector<std::string> operands, entries, results, cotangents;
  for (const NodeRef operand : nn::getInputs(op)) {
    const std::string name = numbered("x", operands.size(), op->getInDegree());
    operands.push_back(nn::isAbsent(operand) ? "None" : name);
    if (active.has(operand)) entries.push_back(name + ": ...");
  }
  if (!nn::get<NeuralNetOperator>(op)->getAttributes().empty()) operands.emplace_back("...");
  for (const NodeRef result : nn::getOutputs(op)) {
    results.push_back(numbered("y", results.size(), op->getOutDegree()));
    cotangents.push_back(active.has(result) ? "d" + results.back() : "_");
  }
  std::string name(def.shortName());
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return fmt::format("grad {}: {} = {}{}({}) given {} => {}", name, join(results, ", "),
                     def.domain().empty() && def.has(Trait::Unknown) ? "onnx::" : "", def.name,
                     join(operands, ", "), join(cotangents, ", "), join(entries, ", "));
}

}  // namespace

bool mayHaveGradient(NodeRef value) {
  return !nn::isAbsent(value) && (isFloating(dtypeOf(value)) || dtypeOf(value) == DType::Unknown);
}

Nodes readInside(NodeRef op) {
  Nodes values;
  if (nn::get<NeuralNetOperator>(op)->getBlocks().empty()) return values;
  std::unordered_set<NodeRef> seen;
  collectReads(op, *nn::get<Instruction>(op)->getBlock(), seen, values);
  return values;
}

bool Activity::reaches(NodeRef op) const {
  const auto isActive = [&](NodeRef value) { return has(value); };
  return std::ranges::any_of(nn::getInputs(op), isActive) ||
         std::ranges::any_of(readInside(op), isActive);
}

bool Activity::meetsRounding(NodeRef op) const {
  if (nn::hasTrait(op, Trait::Quantizes)) return reaches(op);
  const auto isQuantized = [&](NodeRef value) { return !mayHaveGradient(value) && has(value); };
  return !nn::hasTrait(op, Trait::ReadsShape) &&
         std::ranges::any_of(nn::getInputs(op), isQuantized);
}

void Activity::spread(const Block& block) {
  for (const NodeRef op : block.operators()) {
    if (!reaches(op)) continue;
    const Nodes results = nn::getOutputs(op);
    if (meetsRounding(op)) values_.insert(results.begin(), results.end());
    if (nn::hasTrait(op, Trait::Loops)) {
      spreadThroughLoop(op);
    } else if (nn::hasTrait(op, Trait::Branches)) {
      for (const auto& branch : nn::get<NeuralNetOperator>(op)->getBlocks()) {
        spread(*branch);
        const Nodes given = branch->results();
        if (given.size() != results.size())
          fail("a branch of {} does not fit it", nn::describe(op));
        for (std::size_t index = 0; index < results.size(); ++index) {
          if (has(given[index])) values_.insert(results[index]);
        }
      }
    } else {
      for (const NodeRef result : results) add(result);
    }
  }
}

void Activity::spreadThroughLoop(NodeRef op) {
  const Block& body = nn::get<NeuralNetOperator>(op)->getBlockNamed("body");
  const Nodes operands = nn::getInputs(op), results = nn::getOutputs(op), given = body.results();
  const std::size_t carried = std::max<std::size_t>(operands.size(), 2) - 2;
  if (body.parameters().size() != carried + 2 || given.size() != results.size() + 1 ||
      results.size() < carried) {
    fail("the body of {} does not fit it", nn::describe(op));
  }
  const std::span state = std::span(body.parameters()).subspan(2);
  for (std::size_t index = 0; index < carried; ++index) {
    if (has(operands[index + 2])) values_.insert(state[index]);
  }
  for (bool again = true; again;) {
    spread(body);
    again = false;
    for (std::size_t index = 0; index < carried; ++index)
      again = (has(given[index + 1]) && values_.insert(state[index]).second) || again;
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (has(given[index + 1]) || (index < carried && has(state[index])))
      values_.insert(results[index]);
  }
}

Nodes Formula::valuesOf(Slot slot) const {
  if (!bindings[slot].isBound) return {};
  return bindings.kindOf(slot) == rules::detail::SlotKind::Values ? bindings[slot].values()
                                                                  : Nodes{bindings[slot].value};
}

Nodes Formula::operands() const {
  Nodes values;
  for (const Slot slot : statement->operands)
    std::ranges::copy(valuesOf(slot), std::back_inserter(values));
  return values;
}

const Term* Formula::entryFor(Slot slot) const {
  const auto found =
      std::ranges::find(statement->entries, statement->rule.variables[slot].name, &Term::label);
  return found == statement->entries.end() ? nullptr : &*found;
}

void Formula::bindGradients(const Nodes& cotangents, const Nodes& results) {
  const bool isList = statement->cotangents.front().kind == Term::Kind::Rest;
  for (std::size_t index = 0; index < cotangents.size(); ++index) {
    const auto bind = [&](const Term& name, const Nodes& values) {
      if (name.text == "_") return;
      bindings[name.slot] = {.value = values[index], .count = values.size(), .list = &values};
    };
    bind(statement->cotangents[isList ? 0 : index], cotangents);
    bind(statement->pattern.arguments[isList ? 1 : index + 1], results);
  }
}

bool isZero(const Term& entry) {
  return entry.kind == Term::Kind::Number && entry.number.value == 0;
}

Formulas::Formulas(const rules::RuleSet& rules, const NNModule& module, const Rewriter* rw)
    : module_(module), rw_(rw) {
  add(rules);
  add(transforms::builtInGradients());
}

void Formulas::meet(const OpDef& def) {
  if (!def.gradient.empty() && !registered_.contains(&def))
    add(registered_[&def] = rules::gradientsOf(def));
}

void Formulas::add(const rules::RuleSet& set) {
  for (const auto& statement : rules::Access::gradients(set)) {
    if (!rw_ || rw_->skipped().empty() || !rw_->isSkipped(statement->stepName()))
      add(*statement, statement->rule.roots.front());
  }
}

void Formulas::add(const Statement& statement, const Term& pattern) {
  if (!pattern.def) {
    for (const Term& each : pattern.arguments) add(statement, each);
    return;
  }
  std::vector<Candidate>& candidates = byOperator_[pattern.def->name];
  if (candidates.empty() || candidates.back().statement != &statement)
    candidates.push_back({&statement, nullptr});
}

std::optional<Formula> Formulas::find(NodeRef op, const Activity& active,
                                      FunctionRef<bool(NodeRef)> hasGradient) {
  meet(nn::getDef(op));
  const auto candidates = byOperator_.find(nn::getName(op));
  if (candidates == byOperator_.end()) return std::nullopt;
  const Nodes results = nn::getOutputs(op);
  std::optional<Formula> found;
  for (Candidate& each : candidates->second) {
    if (!each.matcher) {
      each.matcher = std::make_shared<rules::detail::Matcher>(each.statement->rule, module_);
      each.matcher->acceptUnusedRoot();
    }
    const bool applies = each.matcher->match(op.id(), [&] {
      Formula& formula = found.emplace(Formula{each.statement, each.matcher->bindings()});
      return bindResults(formula, results, hasGradient) && coversOperands(formula, op, active) &&
             guardHolds(formula, results);
    });
    if (applies) return found;
  }
  return std::nullopt;
}

std::string Formulas::adviceFor(NodeRef op, const Activity& active) const {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (!data.getBlocks().empty())
    return data.getDef().body ? "the types in its block are not known"
                              : "of the operators with blocks, only ONNX's have a gradient";
  if (active.meetsRounding(op)) {
    return "it works on quantised values. A gradient passes only through a QuantizeLinear that a "
           "DequantizeLinear follows at once, and not to their scales; differentiate the model in "
           "its QDQ form";
  }
  const Nodes operands = nn::getInputs(op);
  const auto lacksRank = [](NodeRef value) {
    return nn::getType(value).kind() == Type::Kind::Tensor && !nn::getType(value).hasRank();
  };
  std::string why = data.getDef().body
                        ? "its gradient needs a size of its operands that is not known"
                        : "it has no gradient";
  const auto unranked = std::ranges::find_if(operands, lacksRank);
  if (unranked != operands.end() && !data.getDef().has(Trait::Unknown)) {
    why = fmt::format("its gradient needs the rank of {}, which is not known",
                      nn::describe(*unranked));
  } else if (const auto tried = byOperator_.find(data.getName()); tried != byOperator_.end()) {
    const auto placeOf = [](const Candidate& each) {
      return fmt::format("{} ({})", each.statement->info.name, each.statement->info.place);
    };
    why = fmt::format(
        "no statement fits it and has all the entries that are needed, of: {}. An operand without "
        "a gradient has the entry 0",
        join(tried->second, ", ", placeOf));
  }
  return fmt::format("{}. Complete this line in a rules file, and add --rules FILE:\n  {}", why,
                     statementFor(op, active));
}

bool hasOwnGradient(const OpDef& def) {
  const rules::RuleSet noRules;
  const NNModule noModule;
  return def.has(Trait::Branches | Trait::Loops) || Formulas(noRules, noModule).mentions(def.name);
}

}  // namespace nom::autodiff

const nom::rules::RuleSet& nom::transforms::builtInGradients() {
  static const rules::RuleSet kRules =
      rules::parseRules(autodiff::kGradientsText, "gradients.rules");
  return kRules;
}
