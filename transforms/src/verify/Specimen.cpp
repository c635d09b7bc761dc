#include "Specimen.h"

#include <algorithm>
#include <set>

#include "language/Bindings.h"
#include "language/Expression.h"
#include "language/Resolver.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Role = OperandDef::Role;

void forEachTerm(const Term& term, FunctionRef<void(const Term&)> visit) {
  visit(term);
  for (const Term& each : term.arguments) forEachTerm(each, visit);
  for (const Term& each : term.attributes) forEachTerm(each, visit);
}

/// Where a term stands: as which operand, of an operator whose first one is `subject`.
struct Position {
  const OperandDef* operand = nullptr;
  NodeRef subject;
  /// It gets one element for each of the subject's channels or columns, as a bias does.
  bool isVector = false;
};

class Maker {
 public:
  Maker(const RuleDef& rule, const SpecimenOptions& options, Dice& dice, Specimen& specimen)
      : rule_(rule),
        options_(options),
        dice_(dice),
        specimen_(specimen),
        builder_(specimen.module),
        bindings_(rule.variables),
        shape_(dice.shape(options.limit, options.rank)),
        areAlike_(dice.percent(50)),
        hasWeights_(dice.percent(rule.customGuards.empty() && !rule.customResult ? 30 : 70)),
        isMade_(rule.wheres.size()) {
    // A name that a guard or a result asks the value of has to be a constant.
    for (const auto* terms : {&rule.guard, &rule.results}) {
      for (const Term& top : *terms) {
        forEachTerm(top, [&](const Term& term) {
          const bool asksValue = term.kind == Kind::Function &&
                                 (term.text == "value" || term.text == "is_const" || term.isInfix);
          for (const Term& each : term.arguments) {
            if (asksValue && each.kind == Kind::Name) constants_.insert(each.slot);
          }
          if (term.kind == Kind::Name && !term.label.empty()) constants_.insert(term.slot);
        });
      }
    }
  }

  void make() {
    for (const Term& root : rule_.roots) {
      const NodeRef made = value(root, {});
      for (const NodeRef result : nn::getOutputs(nn::getProducer(made))) builder_.output(result);
    }
    for (std::size_t index = 0; index < rule_.wheres.size(); ++index) makeWhere(index);
  }

 private:
  void makeWhere(std::size_t index) {
    if (isMade_[index]) return;
    isMade_[index] = true;
    value(rule_.wheres[index], {});
  }

  Shape shapeOf(NodeRef value) const {
    return value ? nn::getType(value).staticShape().value_or(shape_) : shape_;
  }

  DType dtypeAt(Position at) const {
    const Role role = at.operand ? at.operand->role : Role::Shared;
    if (role == Role::Index) return DType::Int64;
    if (role == Role::Condition) return DType::Bool;
    return at.subject && role == Role::Shared ? nn::getType(at.subject).dtype() : options_.dtype;
  }

  NodeRef constantFrom(const AttributeValue& given, DType dtype) {
    if (const auto* integers = std::get_if<Ints>(&given); integers && dtype == DType::Int64)
      return builder_.ints(*integers);
    const std::optional<TensorData> data = constantOf({{"", given}});
    if (!data) return builder_.absent();
    const auto* number = std::get_if<double>(&given);
    return builder_.constant(
        tensorOf(dtype, data->shape(), number ? Floats{*number} : data->toDoubles()));
  }

  NodeRef fresh(const std::string& name, Position at, bool isConstant) {
    const DType dtype = dtypeAt(at);
    const AttributeKind kind = at.operand ? at.operand->asAttribute : AttributeKind::Any;
    TensorData data;
    if (kind != AttributeKind::Any) {
      data = *nn::getConstant(constantFrom(dice_.attribute(kind, {}, shapeOf(at.subject)), dtype));
      isConstant = true;
    } else if (at.operand && at.operand->role == Role::Index) {
      data = dice_.uniform(dtype, dice_.relative(shape_));
    } else {
      Shape shape = isConstant && !hasWeights_ && dice_.percent(40) ? Shape()
                    : areAlike_                                     ? shape_
                                                                    : dice_.relative(shape_);
      if (const Shape subject = shapeOf(at.subject); at.isVector && subject.size() > 1) {
        shape = {areAlike_ ? subject[1] : subject.back()};
        // As a scale for an image.
        if (!at.operand || at.operand->name == "B")
          shape.resize(dice_.percent(70) ? 1 : subject.size() - 1, 1);
      }
      data = isConstant && dice_.percent(60)
                 ? dice_.uniform(dtype, shape)
                 : dice_.tensor(dtype, shape, options_.scale, options_.isWild);
    }
    specimen_.facts.push_back(
        fmt::format("{} = {} {}", name, nom::toString(data), elementsToString(data, 16)));
    if (isConstant) return builder_.constant(data);
    const std::string unique = fmt::format("{}#{}", name, specimen_.feeds.size());
    specimen_.feeds.emplace(unique, data);
    return builder_.input(unique, Type::of(data));
  }

  NodeRef named(const Term& name, Position at) {
    // A name that a `where` pattern gives its meaning is made by that pattern.
    for (std::size_t index = 0; index < rule_.wheres.size() && !bindings_[name.slot].isBound;
         ++index) {
      const Term& where = rule_.wheres[index];
      const auto isThis = [&](const Term& each) {
        return each.kind == Kind::Name && each.slot == name.slot;
      };
      if (where.kind == Kind::Bind && std::ranges::any_of(where.arguments, isThis))
        makeWhere(index);
    }
    Binding& binding = bindings_[name.slot];
    const std::size_t constantChance = hasWeights_ && at.subject        ? 100
                                       : constants_.contains(name.slot) ? 85
                                                                        : 5;
    if (!std::exchange(binding.isBound, true))
      binding.value = fresh(name.text, at, dice_.percent(constantChance));
    return binding.value;
  }

  NodeRef value(const Term& term, Position at) {
    switch (term.kind) {
      case Kind::Name: return named(term, at);
      case Kind::Absent: return builder_.absent();
      case Kind::Either: return value(term.arguments[dice_.below(term.arguments.size())], at);
      case Kind::Operator: return results(term, 1).front();
      case Kind::Chain: return chain(term);
      case Kind::Bind: return bound(term, at);
      case Kind::List:
        return constantFrom(attribute(term, AttributeKind::Any, {}, shape_), dtypeAt(at));
      case Kind::Number:
        if (!isFloating(dtypeAt(at)))
          return builder_.constant(TensorData::scalar(dtypeAt(at), term.number.value));
        return constantFrom(term.number.value, dtypeAt(at));
      default: return fresh("_", at, hasWeights_ && at.subject);
    }
  }

  NodeRef bound(const Term& term, Position at) {
    const std::span names = std::span(term.arguments).subspan(1);
    const Term* inner = term.arguments.data();
    while (names.size() > 1 && inner->kind == Kind::Either)
      inner = &inner->arguments[dice_.below(inner->arguments.size())];
    const bool isSeveral = names.size() > 1 && inner->kind == Kind::Operator;
    const std::vector<NodeRef> made =
        isSeveral ? results(*inner, names.size()) : std::vector{value(*inner, at)};
    for (std::size_t index = 0; index < made.size(); ++index) {
      if (names[index].kind == Kind::Name)
        bindings_[names[index].slot] = {.isBound = true, .value = made[index]};
    }
    return made.front();
  }

  NodeRef chain(const Term& term) {
    NodeRef result = value(term.arguments.front(), {});
    for (const Term& each : std::span(term.arguments).subspan(1)) {
      const std::array operands{
          result, value(each, {.subject = result, .isVector = hasWeights_ && dice_.percent(50)})};
      result = builder_.op(*term.def, operands);
    }
    return result;
  }

  AttributeValue attribute(const Term& term, AttributeKind kind, const AttributeValue& fallback,
                           const Shape& subject) {
    if (term.kind == Kind::Either)
      return attribute(term.arguments[dice_.below(term.arguments.size())], kind, fallback, subject);
    if (term.kind == Kind::Wildcard) return dice_.attribute(kind, fallback, subject);
    if (term.kind != Kind::Name) {
      for (const Term& element : term.arguments)
        attribute(element, AttributeKind::Axis, {}, subject);
      return evaluateAttribute(term, kind, bindings_);
    }
    Binding& binding = bindings_[term.slot];
    if (!std::exchange(binding.isBound, true)) {
      binding.attribute = dice_.attribute(kind, fallback, subject);
      specimen_.facts.push_back(
          fmt::format("{} = {}", term.text, repr::toString(binding.attribute)));
    }
    return binding.attribute;
  }

  void appendRest(const Term& term, const OpDef& def, std::vector<NodeRef>& operands) {
    const bool isNamed = term.text != "_";
    if (isNamed && !lists_[term.slot].empty())
      return void(std::ranges::copy(lists_[term.slot], std::back_inserter(operands)));
    for (std::size_t left = 1 + dice_.below(2); left > 0; --left) {
      const Position at{def.operandAt(operands.size()),
                        operands.empty() ? nullptr : operands.front()};
      operands.push_back(fresh(term.text + "...", at, false));
      if (isNamed) lists_[term.slot].push_back(operands.back());
    }
  }

  std::vector<NodeRef> operandsOf(const Term& term) {
    const OpDef& def = *term.def;
    std::vector<NodeRef> operands;
    const std::size_t firstVector = hasWeights_ ? 1 + dice_.below(2) : 1 + dice_.below(8);
    const auto here = [&] {
      const auto isTyped = [&](NodeRef operand) {
        return nn::getType(operand).dtype() != DType::Bool ||
               def.operands[0].role != Role::Condition;
      };
      const auto subject = std::ranges::find_if(operands, isTyped);
      return Position{def.operandAt(operands.size()),
                      subject == operands.end() ? nullptr : *subject,
                      operands.size() >= firstVector};
    };
    for (const Term& each : term.arguments) {
      const Position at = here();
      if (each.kind == Kind::Rest) {
        appendRest(each, def, operands);
      } else if (each.label.empty()) {
        operands.push_back(value(each, at));
      } else {
        operands.push_back(constantFrom(
            attribute(each, at.operand->asAttribute, {}, shapeOf(at.subject)), dtypeAt(at)));
      }
    }
    while (term.isOpen && operands.size() < def.operands.size() &&
           def.operands[operands.size()].asAttribute != AttributeKind::Any) {
      if (def.operands[operands.size()].count == OperandDef::Count::Optional && dice_.percent(60))
        break;
      operands.push_back(fresh(def.operands[operands.size()].name, here(), true));
    }
    return operands;
  }

  std::vector<NodeRef> results(const Term& term, std::size_t count) {
    const OpDef& def = *term.def;
    if (def.has(Trait::Unknown))
      fail("the operator {} is not known, so it cannot be run", def.name);
    const std::vector<NodeRef> operands = operandsOf(term);
    const Shape subject = shapeOf(operands.empty() ? nullptr : operands.front());
    Attributes attributes;
    for (const AttributeDef& known : def.attributes) {
      const auto given = std::ranges::find(term.attributes, known.name, &Term::label);
      AttributeValue chosen;
      if (given != term.attributes.end()) {
        chosen = attribute(*given, known.kind, known.defaultValue, subject);
      } else if (term.isOpen && !known.isRedundant &&
                 (known.required || dice_.percent(def.attributes.size() > 2 ? 15 : 50))) {
        chosen = dice_.attribute(known.kind, known.defaultValue, subject);
        if (hasValue(chosen) && chosen != known.defaultValue) {
          specimen_.facts.push_back(
              fmt::format("{} has {}={}", def.name, known.name, repr::toString(chosen)));
        }
      }
      if (hasValue(chosen)) attributes.push_back({known.name, std::move(chosen)});
    }
    return builder_.ops(count, def, operands, std::move(attributes));
  }

  const RuleDef& rule_;
  const SpecimenOptions& options_;
  Dice& dice_;
  Specimen& specimen_;
  Builder builder_;
  Bindings bindings_;
  Shape shape_;
  bool areAlike_;
  /// Whether all but the first operand of each operator are constants.
  bool hasWeights_;
  std::vector<bool> isMade_;
  std::set<Slot> constants_;
  std::map<Slot, std::vector<NodeRef>> lists_;
};

}  // namespace

Specimen makeSpecimen(const RuleDef& rule, const SpecimenOptions& options, Dice& dice) {
  Specimen specimen;
  Maker(rule, options, dice, specimen).make();
  return specimen;
}

Hints hintsIn(const RuleDef& rule) {
  Hints hints;
  for (const Term& guard : rule.guard) {
    forEachTerm(guard, [&](const Term& term) {
      if (term.kind == Kind::Number && std::isfinite(term.number.value))
        hints.numbers.push_back(term.number.value);
      if (term.kind != Kind::Function || term.text != "==") return;
      const Term &left = term.arguments[0], &right = term.arguments[1];
      const std::optional<DType> dtype =
          right.kind == Kind::String ? parseDType(right.text) : std::nullopt;
      if (dtype && isComputable(*dtype)) hints.dtypes.push_back(*dtype);
      if (left.text == "rank" && right.number.integer > 1 && right.number.integer <= 6)
        hints.ranks.push_back(static_cast<std::size_t>(right.number.integer));
    });
  }
  forEachTerm(rule.roots.front(), [&](const Term& term) {
    if (term.label == "perm" && term.kind == Kind::List && term.arguments.size() <= 6)
      hints.ranks.push_back(term.arguments.size());
  });
  return hints;
}

}  // namespace nom::rules::detail
