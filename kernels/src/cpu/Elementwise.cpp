#include "nomnigraph/Internal/Elementwise.h"

#include "SimdLoops.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/ScalarOps.h"

namespace nom::kernels {

Elementwise findElementwise(const repr::OpDef& def, DType dtype) {
  if (def.body || !def.has(repr::Trait::Pointwise) || !def.attributes.empty()) return {};
  const std::optional<Opcode> opcode = opcodeNamed(def.name);
  if (!opcode || arityOf(*opcode) > 2 || !isComputable(dtype) || isHalf(dtype)) return {};
  if (opcode == Opcode::Div && !isFloating(dtype)) return {};

  const auto arity = static_cast<std::size_t>(arityOf(*opcode));
  const Type type(dtype);
  const std::vector<repr::Operand> operands(arity, {&type});
  try {
    repr::checkElementTypes(def, operands);
    const DType result = def.meta({*repr::NeuralNetOperator::create(def), operands}).dtype();
    return {quickestLoop(*opcode, dtype, result), arity, result};
  } catch (const Error&) {
    return {};  // it does not take this type
  }
}

}  // namespace nom::kernels
