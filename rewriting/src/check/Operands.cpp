#include "Operands.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "nomnigraph/Representations/Queries.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

bool hasWindow(const OpDef& def) { return def.has(Trait::HasWindow); }
/// Whether its weights have the input's channels first.
bool isTransposed(const OpDef& def) { return def.findAttribute("output_padding") != nullptr; }

Shape shapeOf(const Site& site, std::size_t operand) {
  if (operand >= site.operands.size()) return {};
  return nn::getType(site.operands[operand]).staticShape().value_or(Shape());
}

Ints constantAt(const Site& site, std::size_t operand) {
  const TensorData* data =
      operand < site.operands.size() ? nn::getConstant(site.operands[operand]) : nullptr;
  return data && isIntegral(data->dtype()) ? data->toInts() : Ints();
}

std::int64_t anySize(Dice& dice, const Site& site) {
  return site.subject.empty() ? 1 : dice.oneOf(site.subject);
}

Ints distinctAxes(Dice& dice, std::size_t rank, std::size_t count) {
  Ints all(std::max<std::size_t>(rank, 1));
  std::iota(all.begin(), all.end(), 0);
  dice.shuffle(all);
  all.resize(count > 0 ? count : dice.percent(60) ? 1 : 1 + dice.below(all.size()));
  for (std::int64_t& axis : all) axis -= dice.percent(50) ? static_cast<std::int64_t>(rank) : 0;
  return all;
}

/// A shape with as many elements as the subject.
Shape regrouped(Dice& dice, const Site& site) {
  const std::int64_t count = elementCount(site.subject);
  Shape shape = site.earlier->empty() ? site.subject : dice.oneOf(*site.earlier);
  if (elementCount(shape) != count) shape = site.subject;
  const std::size_t rank =
      site.resultRank.value_or(dice.percent(60) ? shape.size() : 1 + dice.below(4));
  if (dice.percent(25)) dice.shuffle(shape);
  while (shape.size() > std::max<std::size_t>(rank, 1)) {
    const std::size_t at = dice.percent(50) ? 0 : dice.below(shape.size() - 1);
    shape[at + 1] *= shape[at];
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(at));
  }
  while (shape.size() < rank) {
    const std::size_t at = dice.below(shape.size() + 1);
    const std::int64_t factor = at < shape.size() && shape[at] % 2 == 0 && dice.percent(60) ? 2 : 1;
    if (at < shape.size()) shape[at] /= factor;
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(at), factor);
  }
  if (shape.size() > 1 && dice.percent(30)) std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

Ints reshapeTarget(Dice& dice, const Site& site) {
  Ints target = regrouped(dice, site);
  for (std::size_t axis = 0; axis < std::min(target.size(), site.subject.size()); ++axis) {
    if (target[axis] == site.subject[axis] && dice.percent(30)) target[axis] = 0;
  }
  if (!target.empty() && dice.percent(30)) target[dice.below(target.size())] = -1;
  return target;
}

Ints expansion(Dice& dice, const Site& site) {
  Ints target = site.subject;
  for (std::int64_t& size : target) {
    if (dice.percent(30)) size = size == 1 ? dice.between(1, 3) : 1;
  }
  if (dice.percent(30)) target.insert(target.begin(), dice.between(1, 2));
  return target;
}

Ints splitSizes(Dice& dice, const Site& site) {
  const std::int64_t whole = anySize(dice, site), first = dice.between(0, whole);
  return dice.percent(30) ? Ints{whole} : Ints{first, whole - first};
}

/// How long a list has to be.
std::size_t lengthOf(Dice& dice, const Site& site, std::string_view name) {
  const std::size_t rank = site.subject.size();
  if (hasWindow(*site.def)) return (std::max<std::size_t>(rank, 3) - 2) * (name == "pads" ? 2 : 1);
  if (name == "pads") return 2 * (dice.percent(85) ? rank : 1);
  if (name == "starts")
    return dice.percent(70) ? 1 : 1 + dice.below(std::max<std::size_t>(rank, 1));
  if (name == "ends" || name == "steps") return constantAt(site, 1).size();
  return name == "k" || dice.percent(10) ? 1 : rank;
}

Ints integers(Dice& dice, const Site& site, std::string_view name) {
  if (name == "shape")
    return site.def->has(Trait::KeepsElements) ? reshapeTarget(dice, site) : expansion(dice, site);
  if (name == "split") return splitSizes(dice, site);
  Ints list(lengthOf(dice, site, name));
  const bool isUniform = dice.percent(20);
  for (std::int64_t& each : list)
    each = isUniform && &each != list.data()
               ? list.front()
               : drawElement(dice, site, name, AttributeKind::IntList);
  // Padding for an image leaves the batch and the channels alone.
  const std::size_t half = list.size() / 2;
  if (name == "pads" && !hasWindow(*site.def) && half > 2 && dice.percent(60))
    list[0] = list[1] = list[half] = list[half + 1] = 0;
  return list;
}

}  // namespace

std::int64_t drawElement(Dice& dice, const Site& site, std::string_view name, AttributeKind kind) {
  const auto rank = std::ssize(site.subject);
  if (kind == AttributeKind::Axes || kind == AttributeKind::Axis ||
      kind == AttributeKind::Permutation)
    return dice.between(kind == AttributeKind::Permutation ? 0 : -rank,
                        std::max<std::int64_t>(rank - 1, 0));
  if (kind == AttributeKind::ResultAxes) return dice.between(-rank - 1, rank);
  const std::int64_t size = anySize(dice, site);
  if (name == "pads") return dice.between(hasWindow(*site.def) || dice.percent(60) ? 0 : -2, 2);
  if (name == "output_padding") return dice.between(0, 1);
  if (name == "starts")
    return dice.oneOf<std::int64_t>({0, 0, -1, 1, dice.between(-size - 1, size + 1)});
  if (name == "ends")
    return dice.oneOf<std::int64_t>(
        {INT64_MAX, INT64_MIN, size, dice.between(0, size), dice.between(-size - 1, size + 1)});
  if (name == "steps") {
    const Ints ends = constantAt(site, 2);
    return dice.oneOf<std::int64_t>({1, 1, 2, -1}) *
           (!ends.empty() && ends.front() == INT64_MIN ? -1 : 1);
  }
  if (name == "shape")
    return dice.oneOf<std::int64_t>({size, size, -1, 0, 1, elementCount(site.subject)});
  return static_cast<std::int64_t>(
      std::clamp(dice.hinted(static_cast<double>(dice.between(1, 3))), -16.0, 16.0));
}

AttributeValue drawSetting(Dice& dice, const Site& site, std::string_view name,
                           AttributeKind kind) {
  const AttributeDef* known = site.def->findAttribute(name);
  if (name == "group" && hasWindow(*site.def) && !isTransposed(*site.def)) {
    const Shape weights = shapeOf(site, 1);
    if (weights.size() > 1 && site.subject.size() > 1)
      return site.subject[1] / std::max<std::int64_t>(weights[1], 1);
  }
  // A division in fewer bits would drown finite differences.
  if (name == "precision") return {};
  if (known && hasValue(known->defaultValue) && dice.percent(30)) return known->defaultValue;
  const std::size_t rank = site.subject.size();
  switch (kind) {
    case AttributeKind::Float:
      return double{
          static_cast<float>(dice.hinted(dice.oneOf<double>({0.5, 2, 0.125, 1, 1e-3, -1, 0})))};
    case AttributeKind::Axis: return drawElement(dice, site, name, kind);
    case AttributeKind::Axes: {
      // As many as the lists before it speak of.
      const std::size_t listed = constantAt(site, 1).size();
      return distinctAxes(dice, rank, site.def->findOperand("pads") ? listed / 2 : listed);
    }
    case AttributeKind::ResultAxes: return distinctAxes(dice, rank + 1, 0);
    case AttributeKind::IntList: return integers(dice, site, name);
    case AttributeKind::FloatList: {
      Floats scales(rank, 1);
      for (double& each : scales) each = dice.oneOf<double>({1, 1, 2, 0.5, 1.5});
      return scales;
    }
    case AttributeKind::Tensor: return dice.uniform(DType::Float32, {1});
    case AttributeKind::String:
      if (!known) return {};
      return known->choices.empty() ? known->defaultValue : dice.oneOf(known->choices).value;
    case AttributeKind::DType: {
      using enum DType;
      return static_cast<std::int64_t>(
          dice.oneOf<DType>({Float32, Float64, Float16, Int32, Int64, UInt8, Int8, Bool}));
    }
    case AttributeKind::Permutation: {
      Ints order(rank);
      std::iota(order.begin(), order.end(), 0);
      dice.shuffle(order);
      return order;
    }
    default:
      if (dice.percent(50)) return dice.between(0, 1);
      return static_cast<std::int64_t>(
          std::clamp(dice.hinted(static_cast<double>(dice.between(-1, 3))), -1e3, 1e3));
  }
}

std::optional<Shape> drawOperandShape(Dice& dice, const Site& site) {
  const Shape& subject = site.subject;
  const std::size_t place = site.operands.size();
  if (!site.def || place == 0) return std::nullopt;
  if (hasWindow(*site.def) && subject.size() > 2) {
    const bool isInputFirst = isTransposed(*site.def);
    if (const Shape weights = shapeOf(site, 1); weights.size() > 2)
      return Shape{weights[isInputFirst ? 1 : 0]};
    const std::int64_t groups = subject[1] > 1 && dice.percent(25) ? subject[1] : 1;
    Shape weights = isInputFirst ? Shape{subject[1], dice.between(1, 3)}
                                 : Shape{groups * dice.between(1, 3), subject[1] / groups};
    for (const std::int64_t size : std::span(subject).subspan(2))
      weights.push_back(dice.between(1, std::clamp<std::int64_t>(size, 1, 3)));
    return weights;
  }
  if (site.def->has(Trait::Multiplies) && place == 1 && !subject.empty() && dice.percent(50)) {
    Shape right = subject.size() > 2 && dice.percent(50) ? Shape(subject.begin(), subject.end() - 2)
                                                         : Shape();
    right.insert(right.end(),
                 {subject.back(), dice.percent(50) ? subject.back() : dice.between(1, 3)});
    return right;
  }
  if (site.def->has(Trait::Normalizes) && subject.size() > 1 && dice.percent(80))
    return Shape{site.def->findAttribute("axis") ? subject.back() : subject[1]};
  return std::nullopt;
}

QuantizedPart quantizedPart(const OpDef& def, const OperandDef& operand) {
  using enum QuantizedPart;
  const auto isZeroPoint = [](const OperandDef& each) {
    return each.name.ends_with("_zero_point");
  };
  if (std::ranges::none_of(def.operands, isZeroPoint)) return None;
  if (isZeroPoint(operand)) return ZeroPoint;
  if (operand.name.ends_with("_scale")) return Scale;
  const auto isItsOwn = [&](const OperandDef& each) {
    return isZeroPoint(each) && std::tolower(each.name[0]) == std::tolower(operand.name[0]);
  };
  return operand.name.size() == 1 && operand.role != OperandDef::Role::Index &&
                 std::ranges::any_of(def.operands, isItsOwn)
             ? Elements
             : None;
}

TensorData drawQuantization(Dice& dice, const Site& site, DType dtype) {
  Shape shape = site.def->findAttribute("axis") && site.subject.size() > 1 && dice.percent(20)
                    ? Shape{site.subject[1]}
                    : Shape();
  if (!isFloating(dtype) && site.def->findAttribute("axis")) shape = shapeOf(site, 1);
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  for (double& each : values)
    each = isFloating(dtype) ? dice.oneOf<double>({0.5, 0.1, 0.013, 1, 3})
                             : dice.oneOf<double>({0, 0, 1, 5, 127, -128});
  return tensorOf(dtype, shape, values);
}

TensorData drawIndices(Dice& dice, const Site& site, const Shape& shape) {
  const std::int64_t size = std::max<std::int64_t>(anySize(dice, site), 1);
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  Dice own(dice.below(SIZE_MAX));
  const std::int64_t least = dice.percent(50) ? 0 : -size;
  for (double& each : values) each = static_cast<double>(own.between(least, size - 1));
  return tensorOf(DType::Int64, shape, values);
}

}  // namespace nom::rules::detail
