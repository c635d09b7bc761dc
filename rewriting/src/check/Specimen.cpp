#include "nomnigraph/Internal/Specimen.h"

#include <algorithm>
#include <deque>
#include <set>

#include "Operands.h"
#include "language/Resolver.h"
#include "meaning/Meaning.h"
#include "nomnigraph/Internal/Bindings.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Role = OperandDef::Role;

constexpr std::int64_t kMostElements = 1 << 22;

/// Where a term stands: as which operand, of an operator whose first one is `subject`.
struct Position {
  const OperandDef* operand = nullptr;
  NodeRef subject;
  /// It gets one element for each of the subject's channels or columns, as a bias does.
  bool isVector = false;
  /// The operator that it is for, and the rank that this wants of it.
  const Site* site = nullptr;
  std::optional<std::size_t> rank;
};

/// The rank that an operator's lists ask of its first operand.
std::optional<std::size_t> rankAskedBy(const Term& call) {
  for (const auto* terms : {&call.attributes, &call.arguments}) {
    for (const Term& each : *terms) {
      const std::size_t length = each.kind == Kind::List ? each.arguments.size() : 0;
      if (length == 0) continue;
      const bool isWindow = call.def->findAttribute("strides") != nullptr;
      if (each.label == "perm" || each.label == "repeats") return length;
      if (each.label == "pads") return length / 2 + (isWindow ? 2 : 0);
      if (isWindow) return length + 2;
    }
  }
  return std::nullopt;
}

Shape firstShape(const SpecimenOptions& options, Dice& dice) {
  if (!options.length) return dice.shape(options.limit, options.rank);
  Shape shape(options.rank.value_or(1 + dice.below(3)), 1);
  shape[dice.below(shape.size())] = *options.length;
  return shape;
}

class Maker {
 public:
  Maker(const RuleDef& rule, const SpecimenOptions& options, Dice& dice, Specimen& specimen)
      : rule_(rule),
        options_(options),
        dice_(dice),
        specimen_(specimen),
        builder_(specimen.module),
        bindings_(rule.variables),
        shape_(firstShape(options, dice)),
        areAlike_(dice.percent(50) || options.length),
        hasWeights_(dice.percent(rule.customGuards.empty() && !rule.customResult ? 30 : 70)),
        isMade_(rule.wheres.size()) {
    // A name that a guard or a result asks the value of has to be a constant.
    for (const auto* terms : {&rule.guard, &rule.results}) {
      for (const Term& top : *terms) {
        forEachTerm(top, [&](const Term& term) {
          const bool asksValue =
              term.kind == Kind::Function &&
              (term.text == "value" || term.text == "is_const" || term.text.ends_with("_mask") ||
               term.text == "has_equal_halves" || term.isInfix);
          for (const Term& each : term.arguments) {
            if (asksValue && (each.kind == Kind::Name || each.kind == Kind::Rest))
              constants_.insert(each.slot);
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
    expandOwnOperators(specimen_.module, spelledOut_);
    if (options_.isDynamic) loosen();
  }

 private:
  /// Builds the module again, knowing less. Sizes are named after their values.
  void loosen() {
    NNModule loose(specimen_.module.opset);
    Builder builder(loose);
    const GenericOperator noCaller;
    Cloner cloner(noCaller);
    const std::size_t chance = options_.length ? 100 : dice_.oneOf<std::size_t>({0, 50, 100});
    for (const NodeRef input : specimen_.module.inputs()) {
      Dims dims = nn::getType(input).dims();
      for (Dim& dim : dims) {
        if (dice_.percent(chance)) dim = Dim::named("n" + toString(dim));
      }
      cloner.map(input, builder.input(nn::getName(input), {nn::getType(input).dtype(), dims}));
    }
    for (const NodeRef setting : settings_) {
      if (dice_.percent(50) || !specimen_.module.dataFlow.hasNode(setting)) continue;
      const std::string name = fmt::format("#{}", specimen_.feeds.size());
      const TensorData& data = specimen_.feeds[name] = *nn::getConstant(setting);
      cloner.map(setting, builder.input(name, Type::of(data)));
    }
    for (const NodeRef result : cloner.cloneOperators(builder, specimen_.module.body()))
      builder.output(result);
    specimen_.module = std::move(loose);
    specimen_.facts.emplace_back("(in a model that does not know all sizes ahead)");
  }

  void makeWhere(std::size_t index) {
    if (isMade_[index]) return;
    isMade_[index] = true;
    value(rule_.wheres[index], {});
  }

  Shape shapeOf(NodeRef value) const {
    return value ? nn::getType(value).staticShape().value_or(shape_) : shape_;
  }

  static QuantizedPart partAt(Position at) {
    return at.site && at.operand ? quantizedPart(*at.site->def, *at.operand) : QuantizedPart::None;
  }

  DType dtypeAt(Position at) const {
    if (partAt(at) == QuantizedPart::Scale)
      return options_.dtype == DType::Float64 ? DType::Float64 : DType::Float32;
    if (partAt(at) != QuantizedPart::None) return areAlike_ ? DType::UInt8 : DType::Int8;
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
    if (partAt(at) == QuantizedPart::Scale || partAt(at) == QuantizedPart::ZeroPoint) {
      data = drawQuantization(dice_, *at.site, dtype);
    } else if (kind != AttributeKind::Any) {
      data = *nn::getConstant(
          constantFrom(drawSetting(dice_, *at.site, at.operand->name, kind), dtype));
    } else if (at.operand && at.operand->role == Role::Index) {
      data = drawIndices(dice_, *at.site, dice_.relative(shape_));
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
      if (at.site) shape = drawOperandShape(dice_, *at.site).value_or(shape);
      if (at.rank && shape.size() != *at.rank) shape = dice_.shape(options_.limit, at.rank);
      if (elementCount(earlier_.emplace_back(shape)) > kMostElements)
        fail("an operand is too large");
      data = isConstant && dice_.percent(shape.empty() ? 70 : 40)
                 ? dice_.uniform(dtype, shape)
                 : dice_.tensor(dtype, shape, options_.texture);
    }
    specimen_.facts.push_back(
        fmt::format("{} = {} {}", name, nom::toString(data), elementsToString(data, 16)));
    if (kind != AttributeKind::Any) return settings_.emplace_back(builder_.constant(data));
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
      case Kind::Operator: return results(term, 1, at).front();
      case Kind::AnyOperator: return results(callFor(term), 1, at).front();
      case Kind::Like: return spelling(*term.meaning, at);
      case Kind::Chain: return chain(term);
      case Kind::Bind: return bound(term, at);
      case Kind::List:
        return constantFrom(attribute(term, *at.site, at.operand->name, AttributeKind::Any),
                            dtypeAt(at));
      case Kind::Number:
        if (!isFloating(dtypeAt(at)))
          return builder_.constant(TensorData::scalar(dtypeAt(at), term.number.value));
        return constantFrom(term.number.value, dtypeAt(at));
      default: return fresh("_", at, hasWeights_ && at.subject);
    }
  }

  /// Whether the parts of a guard that ask about operators alone are not known to fail.
  bool mayHold(const Term& guard) const {
    if (guard.kind == Kind::Function && guard.text == "and")
      return mayHold(guard.arguments[0]) && mayHold(guard.arguments[1]);
    bool isKnown = true;
    forEachTerm(guard, [&](const Term& each) {
      if (each.kind == Kind::Name || each.kind == Kind::Rest)
        isKnown = isKnown && bindings_.kindOf(each.slot) == SlotKind::Operator &&
                  bindings_[each.slot].isBound;
    });
    return !isKnown || evaluate(guard, bindings_) != Datum(false);
  }

  Term callFor(const Term& term) {
    Binding& binding = bindings_[term.slot];
    if (!std::exchange(binding.isBound, true)) {
      const auto count = term.arguments.size() - static_cast<std::size_t>(std::ranges::count(
                                                     term.arguments, Kind::Rest, &Term::kind));
      const auto isNeeded = [](const OperandDef& each) {
        return each.count != OperandDef::Count::Optional && each.asAttribute == AttributeKind::Any;
      };
      std::vector<const OpDef*> fitting;
      for (const auto& def : Registry::standard().operators()) {
        binding.def = def.get();
        const bool takesThem =
            (count == 0 || def->operandAt(count - 1)) &&
            (count < term.arguments.size() ||
             static_cast<std::size_t>(std::ranges::count_if(def->operands, isNeeded)) <= count);
        if (def->isStandard() && !def->isOutdated() && def->blocks.empty() && takesThem &&
            (rule_.guard.empty() || mayHold(rule_.guard[0])))
          fitting.push_back(def.get());
      }
      if (fitting.empty()) fail("no standard operator fits `{}` and the guard", toString(term));
      binding.def = dice_.oneOf(fitting);
      specimen_.facts.push_back(fmt::format("{} = {}", term.text, binding.def->name));
    }
    std::optional<Term> call = callOf(*binding.def, term);
    if (!call) fail("the operator that was drawn does not fit `{}`", toString(term));
    return std::move(*call);
  }

  /// The pattern itself, as a region of more than one standard operator.
  NodeRef spelling(const Meaning& meaning, Position at) {
    if (!isFloating(options_.dtype)) fail("`like` matches floats alone");
    const NodeRef data = named(
        {.kind = Kind::Name, .text = rule_.variables[meaning.data].name, .slot = meaning.data}, at);
    const Shape shape = shapeOf(data);
    for (const Slot slot : meaning.unknowns) {
      Binding& binding = bindings_[slot];
      if (bindings_.kindOf(slot) != SlotKind::Value || std::exchange(binding.isBound, true))
        continue;
      const TensorData weights = dice_.tensor(
          options_.dtype, shape.empty() || dice_.percent(20) ? Shape() : Shape{shape.back()});
      specimen_.facts.push_back(fmt::format("{} = {} {}", rule_.variables[slot].name,
                                            nom::toString(weights), elementsToString(weights, 16)));
      binding.value = builder_.constant(weights);
    }
    isSpelling_ = true;
    const NodeRef made = value(meaning.term, at);
    isSpelling_ = false;
    return builder_.op("Identity", {made});
  }

  NodeRef bound(const Term& term, Position at) {
    const std::span names = std::span(term.arguments).subspan(1);
    if (names[0].text.starts_with('#') && bindings_[names[0].slot].isBound)
      return bindings_[names[0].slot].value;
    const Term* inner = term.arguments.data();
    while (names.size() > 1 && inner->kind == Kind::Either)
      inner = &inner->arguments[dice_.below(inner->arguments.size())];
    const bool isSeveral = names.size() > 1 && inner->kind == Kind::Operator;
    const std::vector<NodeRef> made =
        isSeveral ? results(*inner, names.size(), at) : std::vector{value(*inner, at)};
    for (std::size_t index = 0; index < made.size(); ++index) {
      if (names[index].kind == Kind::Name)
        bindings_[names[index].slot] = {.isBound = true, .value = made[index]};
    }
    return made.front();
  }

  NodeRef chain(const Term& term) {
    const Site first{term.def, {}, shape_, {}, &earlier_};
    NodeRef result =
        value(term.arguments.front(), {.operand = term.def->operandAt(0), .site = &first});
    for (const Term& each : std::span(term.arguments).subspan(1)) {
      const Site site{term.def, {result}, shapeOf(result), {}, &earlier_};
      const std::array operands{result, value(each, {term.def->operandAt(1), result,
                                                     hasWeights_ && dice_.percent(50), &site})};
      result = builder_.op(*term.def, operands);
    }
    return result;
  }

  AttributeValue attribute(const Term& term, const Site& site, std::string_view name,
                           AttributeKind kind, bool isElement = false) {
    const auto draw = [&](const std::string& shownAs) {
      AttributeValue drawn =
          isElement && kind != AttributeKind::FloatList
              ? drawElement(dice_, site, name, kind)
              : drawSetting(dice_, site, name, isElement ? AttributeKind::Float : kind);
      specimen_.facts.push_back(fmt::format("{} = {}", shownAs, repr::toString(drawn)));
      return drawn;
    };
    if (term.kind == Kind::Either)
      return attribute(term.arguments[dice_.below(term.arguments.size())], site, name, kind,
                       isElement);
    if (term.kind == Kind::Wildcard) return draw(fmt::format("{}'s {}", site.def->name, name));
    if (term.kind == Kind::Name) {
      Binding& binding = bindings_[term.slot];
      if (!std::exchange(binding.isBound, true)) binding.attribute = draw(term.text);
      return binding.attribute;
    }
    // The elements of a list may be wildcards or alternatives, so each is drawn into its place.
    Term drawn = term;
    for (Term& element : drawn.arguments) {
      const AttributeValue each = attribute(element, site, name, kind, true);
      const auto* integer = std::get_if<std::int64_t>(&each);
      if (element.kind == Kind::Number || (!integer && !std::holds_alternative<double>(each)))
        continue;
      element = {.kind = Kind::Number,
                 .number = integer ? Number{static_cast<double>(*integer), *integer, true}
                                   : Number{std::get<double>(each)}};
    }
    return evaluateAttribute(drawn, isElement ? AttributeKind::Any : kind, bindings_);
  }

  /// Where the next operand stands.
  Position next(Site& site, std::size_t firstVector) const {
    const auto isTyped = [&](NodeRef operand) {
      return nn::getType(operand).dtype() != DType::Bool ||
             site.def->operands[0].role != Role::Condition;
    };
    const auto found = std::ranges::find_if(site.operands, isTyped);
    const NodeRef subject = found == site.operands.end() ? nullptr : *found;
    site.subject = shapeOf(subject);
    return {site.def->operandAt(site.operands.size()), subject, site.operands.size() >= firstVector,
            &site};
  }

  void appendRest(const Term& term, Site& site) {
    const bool isNamed = term.text != "_";
    if (isNamed && lists_.contains(term.slot))
      return void(std::ranges::copy(lists_[term.slot], std::back_inserter(site.operands)));
    std::vector<NodeRef> made;
    for (auto left = dice_.oneOf<int>({0, 1, 1, 1, 2, 2, 3});
         left > 0 && site.def->operandAt(site.operands.size()); --left)
      site.operands.push_back(made.emplace_back(fresh(term.text + "...", next(site, SIZE_MAX),
                                                      isNamed && constants_.contains(term.slot))));
    if (isNamed) lists_[term.slot] = std::move(made);
  }

  /// What the call's `**a` stands for, if another call has it too.
  const Binding* capturedBefore(const Term& call) const {
    return !call.others.empty() && bindings_[call.others[0].slot].isBound
               ? &bindings_[call.others[0].slot]
               : nullptr;
  }

  void addOperands(const Term& term, Site& site) {
    const OpDef& def = *term.def;
    std::vector<NodeRef>& operands = site.operands;
    const std::size_t firstVector = hasWeights_ ? 1 + dice_.below(2) : 1 + dice_.below(8);
    for (const Term& each : term.arguments) {
      Position at = next(site, firstVector);
      if (operands.empty())
        at.rank = def.has(Trait::Pointwise) ? site.resultRank : rankAskedBy(term);
      if (each.kind == Kind::Rest) {
        appendRest(each, site);
      } else if (each.label.empty()) {
        operands.push_back(value(each, at));
      } else if (each.kind == Kind::Wildcard && at.operand->count == OperandDef::Count::Optional &&
                 dice_.percent(20)) {
        operands.push_back(builder_.absent());
      } else {
        operands.push_back(constantFrom(
            attribute(each, site, at.operand->name, at.operand->asAttribute), dtypeAt(at)));
      }
    }
    if (const Binding* same = capturedBefore(term)) {
      for (const Setting& each : otherSettings(same->value, *same->call)) {
        const std::size_t index = def.findOperand(each.attribute.name).value_or(0);
        while (each.operand && operands.size() <= index)
          operands.push_back(operands.size() == index ? each.operand : builder_.absent());
      }
    }
    while (term.isOpen && !capturedBefore(term) && operands.size() < def.operands.size() &&
           def.operands[operands.size()].asAttribute != AttributeKind::Any) {
      if (def.operands[operands.size()].count == OperandDef::Count::Optional && dice_.percent(40))
        break;
      operands.push_back(fresh(def.operands[operands.size()].name, next(site, firstVector), true));
    }
    next(site, firstVector);
  }

  std::vector<NodeRef> results(const Term& term, std::size_t count, Position at) {
    const OpDef& def = *term.def;
    if (def.has(Trait::Unknown))
      fail("the operator {} is not known, so it cannot be run", def.name);
    Site site{.def = &def, .resultRank = at.rank, .earlier = &earlier_};
    addOperands(term, site);
    Attributes attributes;
    for (const AttributeDef& known : def.attributes) {
      const auto given = std::ranges::find(term.attributes, known.name, &Term::label);
      AttributeValue chosen;
      if (given != term.attributes.end()) {
        chosen = attribute(*given, site, known.name, known.kind);
      } else if (const Binding* same = capturedBefore(term)) {
        for (const Setting& each : otherSettings(same->value, *same->call)) {
          if (each.attribute.name == known.name && each.isGiven) chosen = each.attribute.value;
        }
      } else if (term.isOpen && !known.isRedundant &&
                 (known.required || known.name == "group" ||
                  dice_.percent(def.attributes.size() > 2 ? 30 : 60))) {
        chosen = drawSetting(dice_, site, known.name, known.kind);
        if (hasValue(chosen) && chosen != known.defaultValue)
          specimen_.facts.push_back(
              fmt::format("{}'s {} = {}", def.name, known.name, repr::toString(chosen)));
      }
      if (hasValue(chosen)) attributes.push_back({known.name, std::move(chosen)});
    }
    std::vector<NodeRef> made = builder_.ops(count, def, site.operands, std::move(attributes));
    if (!term.others.empty() && !capturedBefore(term))
      bindings_[term.others[0].slot] = {.isBound = true,
                                        .value = nn::getProducer(made.front()),
                                        .call = &captors_.emplace_back(term)};
    if (isSpelling_) spelledOut_.push_back(nn::getProducer(made.front()));

    if (elementCount(earlier_.emplace_back(shapeOf(made.front()))) > kMostElements)
      fail("a result is too large");
    return made;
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
  /// The operators of a `like` are being made, and those that were.
  bool isSpelling_ = false;
  std::vector<NodeRef> spelledOut_;
  std::deque<Term> captors_;
  std::vector<bool> isMade_;
  std::set<Slot> constants_;
  /// The constants that need not be ones for the pattern to match.
  std::vector<NodeRef> settings_;
  std::vector<Shape> earlier_;
  std::map<Slot, std::vector<NodeRef>> lists_;
};

}  // namespace

Specimen makeSpecimen(const RuleDef& rule, const SpecimenOptions& options, Dice& dice) {
  Specimen specimen{NNModule(options.opset)};
  Maker(rule, options, dice, specimen).make();
  return specimen;
}

Hints hintsIn(const RuleDef& rule) {
  Hints hints;
  const auto note = [&](const Term& term) {
    if (term.kind == Kind::Number && std::abs(term.number.value) < 1e15)
      hints.numbers.push_back(term.number.value);
    if (term.kind == Kind::Operator) {
      if (const auto rank = rankAskedBy(term); rank && *rank <= 6) hints.ranks.push_back(*rank);
      std::ranges::copy(term.def->usualRanks, std::back_inserter(hints.ranks));
    }
    if (term.kind == Kind::Function && term.arguments.size() == 2 &&
        term.arguments[0].text == "opset") {
      for (const std::int64_t offset : {-1, 0, 1})
        hints.opsets.push_back(
            static_cast<int>(std::clamp<std::int64_t>(term.arguments[1].number.integer,
                                                      kOldestOpset + 1, kNewestOpset - 1) +
                             offset));
    }
    if (term.kind != Kind::Function || term.text != "==") return;
    const Term &left = term.arguments[0], &right = term.arguments[1];
    const std::optional<DType> dtype =
        right.kind == Kind::String ? parseDType(right.text) : std::nullopt;
    if (dtype && isComputable(*dtype)) hints.dtypes.push_back(*dtype);
    if (left.text == "rank" && right.number.integer > 1 && right.number.integer <= 6)
      hints.ranks.push_back(static_cast<std::size_t>(right.number.integer));
  };
  for (const auto* terms : {&rule.guard, &rule.roots, &rule.wheres, &rule.results}) {
    for (const Term& each : *terms) forEachTerm(each, note);
  }
  return hints;
}

}  // namespace nom::rules::detail
