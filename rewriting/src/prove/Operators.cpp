// The part of a Case that knows operators: pointwise ones by their elements, and those that move
// data by arithmetic on indices.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "Case.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::proof {
namespace {

using namespace repr;

[[noreturn]] void noTranslation(const OpDef& def) {
  throw Untranslatable(def.name + " has no translation");
}

Smt clamped(const Smt& x, const Smt& least, const Smt& most) {
  return choice(binary("<", x, least), least, choice(binary("<", most, x), most, x));
}

/// The element of an operand that broadcasting puts at an index.
Smt broadcastAt(const Symbolic& operand, const Index& index) {
  Index own(index.end() - std::ssize(operand.dims), index.end());
  for (std::size_t axis = 0; axis < own.size(); ++axis)
    own[axis] = choice(binary("=", operand.dims[axis], "1"), "0", own[axis]);
  return operand.at(own);
}

void requireTypes(const OpDef& def, const std::vector<Tensor>& operands) {
  std::vector<Type> types;
  std::vector<Operand> described;
  types.reserve(operands.size());
  described.reserve(operands.size());
  for (const Tensor& each : operands)
    described.push_back({&types.emplace_back(each ? Type(each->dtype) : Type::absent())});
  try {
    checkElementTypes(def, described);
  } catch (const Error&) {
    throw NoCase();
  }
}

}  // namespace

Symbolic Case::translate(Call& call) {
  const OpDef& def = *call.term.def;
  if (!def.isStandard()) noTranslation(def);
  if (def.name == "Identity") return *call.operands[0];
  requireTypes(def, call.operands);
  if (def.has(Trait::Converts)) return converted(call);
  if (def.has(Trait::Pointwise)) return pointwise(call);
  if (!call.term.others.empty() || isInBody_ ||
      std::ranges::any_of(call.operands,
                          [](const Tensor& each) { return each->number.has_value(); }))
    noTranslation(def);
  if (def.name == "Transpose") return transposed(call);
  if (def.name == "Concat") return joined(call);
  if (call.operands.size() > 1 || call.term.arguments[0].kind == Term::Kind::Rest)
    noTranslation(def);
  if (def.name == "Slice") return sliced(call);
  if (def.name == "Squeeze" || def.name == "Unsqueeze")
    return squeezed(call, def.name == "Unsqueeze");
  noTranslation(def);
}

Symbolic Case::converted(Call& call) {
  const Tensor x = call.operands[0];
  if (!scope_.hasTypes) return *x;
  if (!call.term.others.empty()) noTranslation(*call.term.def);
  DType to = call.operands.back()->dtype;
  if (call.operands.size() == 1) {
    const Integers given =
        setting(call, "to", 1, [&] { return integer(static_cast<std::int64_t>(anyType())); });
    to = static_cast<DType>(knownInteger(given.value_or(Index(1)).front()).value_or(0));
  }
  if (!isComputable(to)) noTranslation(*call.term.def);
  return {to, x->dims, [this, x, to](const Index& index) {
            return script_.named(arithmetic_.sortOf(to),
                                 arithmetic_.cast(x->dtype, to, x->at(index)));
          }};
}

/// A bound of a Clip, or null.
Tensor Case::bound(const Term& call, const char* name, DType dtype) {
  const Term* given = argumentNamed(call, name);
  const bool isAny = given ? given->kind == Term::Kind::Wildcard : call.isOpen;
  const auto anyBound = [&] {
    return choices_.next(2) == 0 ? nullptr : input(name, {dtype, 0}, true);
  };
  if (!given || isAny) return isAny ? anyBound() : nullptr;
  if (given->kind == Term::Kind::Name && !isInBody_ &&
      concrete_.kindOf(given->slot) == detail::SlotKind::Attribute) {
    if (!attributes_.contains(given->slot)) attributes_[given->slot].element = anyBound();
    const Fact& known = attributes_.at(given->slot);
    if (known.integers || (known.element && known.element->dtype != dtype))
      noTranslation(*call.def);
    return known.element;
  }
  return value(
      given->kind == Term::Kind::Function && given->text == "value" ? given->arguments[0] : *given,
      {dtype, 0});
}

Smt Case::combine(const Term& call, DType dtype, const std::vector<Tensor>& operands,
                  const std::vector<Smt>& elements) {
  const OpDef& def = *call.def;
  const auto apply = [&](const std::string& name, const Smt& a, const Smt& b) {
    const std::optional<Smt> made = arithmetic_.apply(name, dtype, {a, b});
    if (!made) noTranslation(def);
    return script_.named(arithmetic_.sortOf(dtype), *made);
  };
  Smt total = elements[0];
  if (def.name == "Clip" || def.operands[0].count == OperandDef::Count::Variadic) {
    for (std::size_t index = 1; index < elements.size(); ++index) {
      const std::string name = def.name == "Sum"    ? "Add"
                               : def.name != "Clip" ? def.name
                               : index == 1         ? "Max"
                                                    : "Min";
      if (operands[index]) total = apply(name, total, elements[index]);
    }
    return total;
  }
  const double number =
      isFloating(dtype) && elements.size() == 2 ? operands[1]->number.value_or(0) : 0;
  if (def.name == "Pow" && rule_.info.isApprox && number >= 1 && number <= 4 &&
      number == std::trunc(number)) {
    for (int power = 1; power < number; ++power) total = apply("Mul", total, elements[0]);
    return total;
  }
  // A division by a power of two rounds the same real as the product does, which is far quicker to
  // solve.
  if (int exponent = 0; def.name == "Div" && std::abs(std::frexp(number, &exponent)) == 0.5 &&
                        std::abs(exponent) < 14)
    return apply("Mul", total, constant({1 / number}, dtype)->at({}));
  if (std::optional<Smt> made = arithmetic_.apply(def.name, dtype, elements)) return *made;
  // Of any other function nothing is known but that it gives the same for the same.
  if (elements.size() != 1 || def.meta != likeFirst || call.isOpen || !call.others.empty() ||
      !call.attributes.empty())
    noTranslation(def);
  const std::string sort = arithmetic_.sortOf(dtype);
  return smt(script_.unknown(sort, {sort}, def.name + sort), elements);
}

Symbolic Case::pointwise(Call& call) {
  const OpDef& def = *call.term.def;
  const DType dtype = call.operands.back()->dtype;
  const bool isTest = def.name.starts_with("Is") || def.name == "Equal" ||
                      def.name.starts_with("Less") || def.name.starts_with("Greater");
  Symbolic made{isTest && scope_.hasTypes ? DType::Bool : dtype};
  for (const Tensor& each : call.operands) {
    const bool isCondition = def.name == "Where" && &each == call.operands.data();
    if (scope_.hasTypes && each->dtype != (isCondition ? DType::Bool : dtype)) {
      if (def.name == "Pow") noTranslation(def);
      throw NoCase();
    }
    if (each->dims.size() > made.dims.size())
      made.dims.insert(made.dims.begin(), each->dims.size() - made.dims.size(), "1");
    for (auto own = made.dims.end() - std::ssize(each->dims); const Smt& dim : each->dims) {
      script_.require(
          either(binary("=", *own, dim), either(binary("=", *own, "1"), binary("=", dim, "1"))));
      *own = script_.named("Int", choice(binary("=", *own, "1"), dim, *own));
      ++own;
    }
  }
  if (def.name == "Clip") {
    if (call.operands.size() > 1 || !call.term.others.empty()) noTranslation(def);
    for (const char* name : {"min", "max"}) call.operands.push_back(bound(call.term, name, dtype));
  }
  made.at = [this, &term = call.term, operands = call.operands, dtype,
             sort = arithmetic_.sortOf(made.dtype)](const Index& index) {
    std::vector<Smt> elements;
    elements.reserve(operands.size());
    for (const Tensor& each : operands) {
      if (each && each->dims.size() > index.size()) throw NoCase();
      elements.push_back(each ? broadcastAt(*each, index) : "");
    }
    return script_.named(sort, combine(term, dtype, operands, elements));
  };
  return made;
}

Symbolic Case::transposed(Call& call) {
  const Tensor x = call.operands[0];
  std::vector<std::size_t> order(x->dims.size());
  std::iota(order.rbegin(), order.rend(), 0);
  order = axesOf(call, "perm", order.size(), order.size()).value_or(order);
  Index dims;
  for (const std::size_t axis : order) dims.push_back(x->dims[axis]);
  return {x->dtype, dims, [x, order](const Index& index) {
            Index own(index.size());
            for (std::size_t axis = 0; axis < order.size(); ++axis) own[order[axis]] = index[axis];
            return x->at(own);
          }};
}

Symbolic Case::sliced(Call& call) {
  const Tensor x = call.operands[0];
  const auto any = [&] { return anyInteger(); };
  const Index starts = setting(call, "starts", {}, any).value_or(Index()),
              ends = setting(call, "ends", starts.size(), any).value_or(Index());
  std::vector<std::size_t> axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (starts.size() > x->dims.size() || ends.size() != starts.size()) throw NoCase();
  axes = axesOf(call, "axes", starts.size(), x->dims.size()).value_or(axes);
  const Index steps =
      setting(call, "steps", starts.size(), any).value_or(Index(starts.size(), "1"));
  Index dims = x->dims, firsts(dims.size()), strides(dims.size());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    const Smt &size = x->dims[axes[at]], &step = strides[axes[at]] = steps[at];
    script_.require(negated(binary("=", step, "0")));
    const Smt isForward = binary("<", "0", step),
              most = choice(isForward, size, binary("-", size, "1"));
    const auto wrapped = [&](const Smt& place) {
      return choice(binary("<", place, "0"), binary("+", place, size), place);
    };
    const Smt& first = firsts[axes[at]] =
        script_.named("Int", clamped(wrapped(starts[at]), "0", most));
    const Smt end =
        script_.named("Int", clamped(wrapped(ends[at]), choice(isForward, "0", integer(-1)), most));
    const Smt span = choice(isForward, binary("-", end, first), binary("-", first, end)),
              length = choice(isForward, step, binary("-", "0", step));
    const Smt count =
        length == "1" ? span : smt("div", {binary("+", span, binary("-", length, "1")), length});
    dims[axes[at]] = script_.named(
        "Int", choice(either(binary("<=", span, "0"), binary("=", size, "0")), "0", count));
  }
  return {x->dtype, dims, [x, firsts, strides](Index index) {
            for (std::size_t axis = 0; axis < index.size(); ++axis) {
              if (!firsts[axis].empty())
                index[axis] = binary("+", firsts[axis], binary("*", strides[axis], index[axis]));
            }
            return x->at(index);
          }};
}

Symbolic Case::joined(Call& call) {
  const std::vector<Tensor> parts = call.operands;
  Index dims = parts[0]->dims;
  const std::size_t along =
      axesOf(call, "axis", 1, dims.size()).value_or(std::vector<std::size_t>(1)).front();
  for (const Tensor& part : std::span(parts).subspan(1)) {
    if (part->dims.size() != dims.size() || part->dtype != parts[0]->dtype) throw NoCase();
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (axis != along) script_.require(binary("=", dims[axis], part->dims[axis]));
    }
    dims[along] = binary("+", dims[along], part->dims[along]);
  }
  return {parts[0]->dtype, dims, [parts, along](Index index) {
            std::vector<std::pair<Smt, Smt>> pieces;
            for (const Tensor& part : parts) {
              pieces.emplace_back(binary("<", index[along], part->dims[along]), part->at(index));
              index[along] = binary("-", index[along], part->dims[along]);
            }
            Smt element = pieces.back().second;
            for (std::size_t at = pieces.size() - 1; at-- > 0;)
              element = choice(pieces[at].first, pieces[at].second, element);
            return element;
          }};
}

Symbolic Case::squeezed(Call& call, bool inserts) {
  const Tensor x = call.operands[0];
  const Term* given = argumentNamed(call.term, "axes");
  const bool isListed = given && given->kind == Term::Kind::List;
  // Any other way to give the axes could leave them out, and the rank would depend on the sizes.
  if (!isListed || given->arguments.empty()) noTranslation(*call.term.def);
  const std::size_t count = given->arguments.size(),
                    longRank = x->dims.size() + (inserts ? count : 0);
  const std::vector<std::size_t> axes =
      axesOf(call, "axes", count, longRank).value_or(std::vector<std::size_t>());
  const auto resized = [axes, longRank](const Index& from, const Smt& filler) {
    Index to;
    auto next = from.begin();
    for (std::size_t axis = 0; axis < longRank; ++axis) {
      const bool isOne = std::ranges::count(axes, axis) > 0;
      if (from.size() < longRank) to.push_back(isOne ? filler : *next++);
      if (from.size() == longRank && !isOne) to.push_back(from[axis]);
    }
    return to;
  };
  for (const std::size_t axis : axes)
    script_.require(inserts ? "true" : binary("=", x->dims[axis], "1"));
  return {x->dtype, resized(x->dims, "1"),
          [x, resized](const Index& index) { return x->at(resized(index, "0")); }};
}

}  // namespace nom::rules::proof
