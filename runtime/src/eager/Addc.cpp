// addcmul and addcdiv: composites whose three forms share one check, one meta function and one
// body. The body converts the operands too, so that each call is one kernel on any device.
#include <array>

#include "Promotion.h"
#include "nomnigraph/Internal/Promotion.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom {
namespace eager {
namespace {

using namespace repr;
using namespace transforms::lowering;

DType typeNamed(const NeuralNetOperator& op, const char* name) {
  return static_cast<DType>(op.getInt(name));
}

Type resultType(const MetaCall& call) {
  return operatorNamed("Sum").meta(call).withDType(typeNamed(call.op, "to"));
}

std::vector<NodeRef> body(const BodyCall& call, const char* combine) {
  Builder& builder = call.builder;
  const auto cast = [&](NodeRef value, DType to) {
    if (nn::getType(value).dtype() == to) return Val(builder, value);
    return builder.op("Cast", {value}, {{"to", static_cast<std::int64_t>(to)}});
  };
  const DType common = typeNamed(call.op, "dtype");
  const auto operand = [&](std::size_t index) {
    return cast(call.operands[index], working(common));
  };
  const Val self = operand(0), value = operand(3), first = value * operand(1);
  const Val result = self + builder.op(combine, {first, operand(2)});
  return {cast(cast(result, common), typeNamed(call.op, "to"))};
}

std::shared_ptr<const OpDef> define(const char* name, const char* combine) {
  OpDef def{.name = name,
            .operands = {"self", "tensor1", "tensor2", "value"},
            .attributes = {{"dtype", AttributeKind::DType}, {"to", AttributeKind::DType}},
            .traits = Trait::Pointwise,
            .meta = resultType,
            .body = [combine](const BodyCall& call) { return body(call, combine); }};
  for (OperandDef& operand : def.operands) operand.role = OperandDef::Role::Free;
  return defineOperator(std::move(def));
}

const OpDef& addcmulDef() {
  static const std::shared_ptr<const OpDef> kDef = define("addcmul", "Mul");
  return *kDef;
}

const OpDef& addcdivDef() {
  static const std::shared_ptr<const OpDef> kDef = define("addcdiv", "Div");
  return *kDef;
}

/// In the type of `out`, if that is not null.
Array evaluate(const OpDef& def, const Array& out, const std::array<ArrayLike, 4>& operands) {
  const Operands tensors = Operands(operands).first(3);
  const auto refuse = [&](std::string_view why) {
    fail("{}: {}", describeCall(def.name, tensors), why);
  };
  const DType common = commonType(def.name, tensors);
  if (&def == &addcdivDef() && !isFloating(commonType(def.name, tensors.last(2)))) {
    refuse(
        "tensor1 and tensor2 are both integral. For true division, write "
        "self + value * tensor1 / tensor2; to round towards zero, write "
        "self + value * call(\"Div\", {tensor1, tensor2})");
  }
  if (common == DType::Bool) refuse("it does not take bools alone");
  if (!out.isNull()) requireStorable(def.name, common, out);
  if (const Array* value = Access::array(operands[3])) {
    if (value->rank() != 0) refuse("value must be a number or have rank 0");
    if (categoryOf(value->dtype()) > categoryOf(common)) refuse("value must be an integer too");
  }

  std::vector<Array> arrays;
  for (const ArrayLike& operand : operands) {
    const Array* array = Access::array(operand);
    arrays.push_back(array ? *array : converted(def.name, operand, working(common)));
  }
  const Attributes attributes{
      {"dtype", static_cast<std::int64_t>(common)},
      {"to", static_cast<std::int64_t>(out.isNull() ? common : out.dtype())}};
  return perform({def, attributes}, std::move(arrays)).front();
}

const Array& evaluateInto(const OpDef& def, const Array& out,
                          const std::array<ArrayLike, 4>& operands) {
  const auto isOut = [&](const ArrayLike& operand) {
    const Array* array = Access::array(operand);
    return array && Access::shared(*array) == Access::shared(out);
  };
  const bool mayResize = !cellOf(out).isWrapped() && std::ranges::none_of(operands, isOut);
  storeResult(def.name, evaluate(def, out, operands), out, mayResize);
  return out;
}

}  // namespace

bool isAddc(const OpDef& def) { return &def == &addcmulDef() || &def == &addcdivDef(); }

}  // namespace eager

Array addcmul(const Array& self, const ArrayLike& tensor1, const ArrayLike& tensor2,
              const ArrayLike& value) {
  return eager::evaluate(eager::addcmulDef(), {}, {self, tensor1, tensor2, value});
}

Array addcdiv(const Array& self, const ArrayLike& tensor1, const ArrayLike& tensor2,
              const ArrayLike& value) {
  return eager::evaluate(eager::addcdivDef(), {}, {self, tensor1, tensor2, value});
}

const Array& addcmulOut(const Array& out, const Array& self, const ArrayLike& tensor1,
                        const ArrayLike& tensor2, const ArrayLike& value) {
  return eager::evaluateInto(eager::addcmulDef(), out, {self, tensor1, tensor2, value});
}

const Array& addcdivOut(const Array& out, const Array& self, const ArrayLike& tensor1,
                        const ArrayLike& tensor2, const ArrayLike& value) {
  return eager::evaluateInto(eager::addcdivDef(), out, {self, tensor1, tensor2, value});
}

const Array& Array::addcmul_(const ArrayLike& tensor1, const ArrayLike& tensor2,
                             const ArrayLike& value) const& {
  return addcmulOut(*this, *this, tensor1, tensor2, value);
}

const Array& Array::addcdiv_(const ArrayLike& tensor1, const ArrayLike& tensor2,
                             const ArrayLike& value) const& {
  return addcdivOut(*this, *this, tensor1, tensor2, value);
}

}  // namespace nom
