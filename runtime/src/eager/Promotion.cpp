#include "Promotion.h"

#include <ranges>

#include "nomnigraph/Internal/Promotion.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Runtime/Recorder.h"

namespace nom {
namespace eager {
namespace {

using namespace repr;
using namespace transforms::lowering;
using Role = OperandDef::Role;

Role roleOf(const OpDef& def, std::size_t index) {
  const OperandDef* operand = def.operandAt(index);
  return operand ? operand->role : Role::Free;
}

/// The innermost Recorder decides.
bool isStrict() {
  for (const Transformation* layer : layers() | std::views::reverse) {
    if (const auto* recorder = dynamic_cast<const Recorder*>(layer))
      return recorder->options().strict;
  }
  return false;
}

[[noreturn]] void refuse(const OpDef& def, std::span<const Array> operands, std::string_view why) {
  fail("{}({}): {}", def.name, join(operands, ", ", describe), why);
}

void applyStrictRule(const OpDef& def, std::vector<Array>& operands) {
  std::optional<Shape> whole;
  Shape single;
  for (const Array& operand : operands) {
    const Shape shape = operand.isNull() ? Shape() : operand.shape();
    if (elementCount(shape) == 1) {
      if (!shape.empty()) single = shape;
    } else if (whole && *whole != shape) {
      refuse(def, operands, "the shapes differ, and a strict Recorder broadcasts only one element");
    } else {
      whole = shape;
    }
  }
  for (Array& operand : operands) {
    if (!operand.isNull() && operand.rank() > whole.value_or(single).size())
      operand = reshape(operand, {});
  }
}

/// As in PyTorch, an array of rank 0 may stay on the CPU, and so may indices.
void requireOneDevice(const Operation& operation, std::span<const Array> operands) {
  if (deviceOf(operation, operands) == Device::Cpu) return;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Array& operand = operands[index];
    if (operand.isNull() || operand.device() == Device::Cuda || cellOf(operand).shape().empty())
      continue;
    if (roleOf(operation.def, index) != Role::Index && !isSetting(operation.def, index))
      refuse(operation.def, operands, "they are on different devices; move one with to()");
  }
}

}  // namespace

std::string describeCall(std::string_view name, Operands operands) {
  return fmt::format(
      "{}({})", name, join(operands, ", ", [](const ArrayLike& operand) {
        if (const Array* array = Access::array(operand)) return describe(*array);
        const DType kind = Access::kind(operand);
        return elementsToString(Access::convert(operand, isFloating(kind) ? DType::Float64 : kind));
      }));
}

DType commonType(std::string_view name, Operands operands) try {
  std::array<DType, 3> tiers{};
  for (const ArrayLike& operand : operands) {
    const Array* array = Access::array(operand);
    if (array && array->isNull()) continue;
    DType& tier = tiers[!array ? 2 : cellOf(*array).shape().empty() ? 1 : 0];
    tier = promoteTypes(tier, array ? array->dtype() : Access::kind(operand));
  }
  return promoteInTiers(tiers);
} catch (const Error& error) {
  fail("{}: {}", describeCall(name, operands), error.what());
}

Array converted(std::string_view name, const ArrayLike& operand, DType dtype) {
  if (const Array* array = Access::array(operand))
    return array->isNull() || array->dtype() == dtype ? *array : array->to(dtype);
  try {
    return Array(Access::convert(operand, dtype));
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

std::vector<Array> perform(const Operation& operation, std::vector<Array> operands) {
  requireOneDevice(operation, operands);
  if (operation.def.has(Trait::Pointwise) && isStrict()) applyStrictRule(operation.def, operands);
  return dispatch(operation, operands);
}

std::vector<Array> performAs(DType shared, const Operation& operation, Operands operands) {
  std::vector<Array> arrays;
  arrays.reserve(operands.size());
  for (const ArrayLike& operand : operands) {
    const Array* array = Access::array(operand);
    const Role role = roleOf(operation.def, arrays.size());
    if (array && role != Role::Shared) {
      arrays.push_back(*array);
      continue;
    }
    DType dtype = role == Role::Index       ? DType::Int64
                  : role == Role::Condition ? DType::Bool
                                            : shared;
    if (!array && role == Role::Free) dtype = promoteInTiers({shared, {}, Access::kind(operand)});
    arrays.push_back(converted(operation.def.name, operand, dtype));
  }
  return perform(operation, std::move(arrays));
}

void requireStorable(std::string_view name, DType result, const Array& target) {
  if (categoryOf(result) > categoryOf(target.dtype())) {
    fail("{}: a result of type {} cannot be stored in {}; convert one of them with to()", name,
         toString(result), describe(target));
  }
}

void storeResult(std::string_view name, const Array& result, const Array& target, bool mayResize) {
  requireStorable(name, result.dtype(), target);
  if (target.device() != result.device() ||
      (shapeToCheck(target) != shapeToCheck(result) && !mayResize))
    fail("{}: the result {} cannot be stored in {}", name, describe(result), describe(target));
  if (result.dtype() == target.dtype()) return overwrite(target, result);
  overwrite(target, result.to(target.dtype()));
}

}  // namespace eager

std::vector<Array> call(std::size_t resultCount, const repr::OpDef& def,
                        const std::vector<ArrayLike>& operands,
                        const repr::Attributes& attributes) {
  std::vector<ArrayLike> sharing, free;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const eager::Role role = eager::roleOf(def, index);
    if (role == eager::Role::Shared) sharing.push_back(operands[index]);
    if (role == eager::Role::Free && sharing.empty()) free.push_back(operands[index]);
  }
  DType shared = eager::commonType(def.name, sharing.empty() ? free : sharing);
  if (def.types == repr::OpDef::Types::Floating) shared = transforms::lowering::floating(shared);
  // A gradient needs the mask that Dropout drew, whether or not the caller does.
  const bool drawsMore =
      def.isStandard() && def.has(repr::Trait::Random) && resultCount < def.maxResults;
  std::vector<Array> results = eager::performAs(
      shared, {def, attributes, drawsMore ? def.maxResults : resultCount}, operands);
  results.resize(resultCount);
  return results;
}

Array call(std::string_view name, const std::vector<ArrayLike>& operands,
           const repr::Attributes& attributes) {
  return call(1, repr::operatorNamed(name), operands, attributes).front();
}

}  // namespace nom
