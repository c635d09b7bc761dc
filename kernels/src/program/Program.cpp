#include "nomnigraph/Internal/Program.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

using namespace repr;
using Index = std::uint32_t;

Opcode opcodeOf(const NeuralNetOperator& op) {
  if (op.getName() == "Mod") return op.getInt("fmod") != 0 ? Opcode::FMod : Opcode::Mod;
  if (op.getName() == "BitShift") {
    const std::string& direction = op.getString("direction");
    if (direction != "LEFT" && direction != "RIGHT") fail("'{}' is no direction", direction);
    return direction == "LEFT" ? Opcode::ShiftLeft : Opcode::ShiftRight;
  }
  const std::optional<Opcode> opcode = opcodeNamed(op.getName());
  if (!opcode) fail("{} has no scalar function", op.getName());
  return *opcode;
}

DType widened(DType type) { return isHalf(type) ? DType::Float32 : type; }

/// The type in which a power of mixed types is exact enough for both.
DType powerType(DType base, DType exponent) {
  if (widened(base) == widened(exponent)) return widened(base);
  return isIntegral(base) && isIntegral(exponent) ? DType::Int64 : DType::Float64;
}

class Assembler {
 public:
  Index load(Load source) {
    const DType type = source.type;
    program_.loads.push_back(std::move(source));
    return add({Opcode::Load, type, {static_cast<Index>(program_.loads.size() - 1)}});
  }

  Index constant(const TensorData& data) {
    Instruction instruction{Opcode::Constant, data.dtype()};
    std::memcpy(&instruction.bits, data.bytes().data(), sizeOf(data.dtype()));
    return add(instruction);
  }

  Index apply(const NeuralNetOperator& op, const std::vector<Index>& operands) {
    const Opcode opcode = opcodeOf(op);
    const DType type = typeOf(operands.front());
    if (opcode == Opcode::Cast) return cast(operands[0], static_cast<DType>(op.getInt("to")));
    if (opcode == Opcode::Where)
      return add({opcode, typeOf(operands[1]), {operands[0], operands[1], operands[2]}});

    const DType wide = opcode == Opcode::Pow ? powerType(type, typeOf(operands[1])) : widened(type);
    const bool givesBool = resultIsBool(op, type);
    Index result = cast(operands.front(), wide);
    if (arityOf(opcode) == 1) result = add({opcode, givesBool ? DType::Bool : wide, {result}});
    for (const Index operand : std::span(operands).subspan(1)) {
      result = add({opcode, givesBool ? DType::Bool : wide, {result, cast(operand, wide)}});
    }
    return givesBool ? result : cast(result, type);
  }

  /// x to the power of 2 or 3, as products.
  Index smallPower(Index base, int exponent) {
    const Index x = cast(base, widened(typeOf(base)));
    Index result = x;
    for (int step = 1; step < exponent; ++step) result = add({Opcode::Mul, typeOf(x), {result, x}});
    return cast(result, typeOf(base));
  }

  Program finish(std::vector<Index> stores) {
    program_.stores = std::move(stores);
    return std::move(program_);
  }

 private:
  static bool resultIsBool(const NeuralNetOperator& op, DType operand) {
    const Type type(operand);
    const std::array<Operand, 2> operands{{{&type}, {&type}}};
    return op.getDef().meta({op, operands}).dtype() == DType::Bool;
  }

  DType typeOf(Index index) const { return program_.instructions[index].type; }
  Index cast(Index value, DType to) {
    return typeOf(value) == to ? value : add({Opcode::Cast, to, {value}});
  }
  Index add(const Instruction& instruction) {
    program_.instructions.push_back(instruction);
    return static_cast<Index>(program_.instructions.size() - 1);
  }

  Program program_;
};

/// Assembles a block. A parameter or a part of one is loaded when it is first used.
class BlockAssembler {
 public:
  explicit BlockAssembler(const Block& block) : block_(block) {}

  Program assemble() {
    for (const NodeRef op : block_.operators()) {
      if (!isReadInPlace(op)) indices_[nn::getOutput(op)] = assemble(op);
    }
    return assembler_.finish(indicesOf(block_.results()));
  }

 private:
  Index assemble(NodeRef op) {
    if (nn::getName(op) == "Pow" && isImmediate(nn::getInput(op, 1))) {
      const double exponent = nn::getConstant(nn::getInput(op, 1))->doubleAt(0);
      if (exponent == 2 || exponent == 3) {
        return assembler_.smallPower(indexOf(nn::getInput(op, 0)), static_cast<int>(exponent));
      }
    }
    return assembler_.apply(*nn::get<NeuralNetOperator>(op), indicesOf(nn::getInputs(op)));
  }

  std::vector<Index> indicesOf(const std::vector<NodeRef>& values) {
    std::vector<Index> indices;
    indices.reserve(values.size());
    for (const NodeRef value : values) indices.push_back(indexOf(value));
    return indices;
  }

  Index indexOf(NodeRef value) {
    if (const auto found = indices_.find(value); found != indices_.end()) return found->second;
    if (isImmediate(value)) return indices_[value] = assembler_.constant(*nn::getConstant(value));
    Load load{.type = nn::getType(value).dtype()};
    NodeRef whole = value;
    if (const NodeRef split = nn::getProducer(value)) {
      whole = nn::getInput(split, 0);
      const NodeRef sizes = nn::getInput(split, 1);
      load.part = {nn::get<NeuralNetOperator>(split)->getInt("axis"), nn::getResultIndex(value),
                   split->getOutDegree(),
                   sizes && !nn::isAbsent(sizes) ? nn::getConstant(sizes)->toInts() : Ints()};
    }
    const auto parameter = std::ranges::find(block_.parameters(), whole);
    if (parameter == block_.parameters().end())
      fail("a fusion group cannot load {}", nn::describe(whole));
    load.operand = static_cast<std::size_t>(parameter - block_.parameters().begin());
    return indices_[value] = assembler_.load(std::move(load));
  }

  const Block& block_;
  Assembler assembler_;
  std::unordered_map<NodeRef, Index> indices_;
};

bool hasComputableType(NodeRef value) {
  const Type& type = nn::getType(value);
  return type.kind() == Type::Kind::Tensor && isComputable(type.dtype());
}

}  // namespace

DType Program::operandType(const Instruction& instruction) const {
  if (arityOf(instruction.opcode) == 0 || instruction.opcode == Opcode::Where)
    return instruction.type;
  return instructions[instruction.arguments[0]].type;
}

bool isFusible(NodeRef op) {
  const OpDef& def = nn::getDef(op);
  if (!def.has(Trait::Pointwise) || def.body || !def.inTable) return false;
  const std::vector<NodeRef> values = nn::getInputs(op);
  if (!std::ranges::all_of(values, hasComputableType) || !hasComputableType(nn::getOutput(op)))
    return false;
  try {
    std::vector<Operand> operands;
    operands.reserve(values.size());
    for (const NodeRef value : values) operands.push_back({&nn::getType(value)});
    checkElementTypes(def, operands);
    const Opcode opcode = opcodeOf(*nn::get<NeuralNetOperator>(op));
    const bool divides = opcode == Opcode::Div || opcode == Opcode::Mod || opcode == Opcode::FMod;
    if (!divides || isFloating(nn::getType(values[0]).dtype())) return true;
  } catch (const Error&) {
    return false;  // the plain kernel will say what is wrong, should it ever run
  }
  // Dividing integers by zero is an error, which a fused loop has no way to report.
  return isImmediate(values[1]) && nn::getConstant(values[1])->intAt(0) != 0;
}

bool isReadInPlace(NodeRef op) {
  static const OpDef& kSplit = operatorNamed("Split");
  if (!nn::isOperator(op, kSplit) || !hasComputableType(nn::getInput(op, 0))) return false;
  const NodeRef sizes = nn::getInput(op, 1);
  return !sizes || nn::isAbsent(sizes) ||
         (nn::getConstant(sizes) && isIntegral(nn::getType(sizes).dtype()));
}

bool isImmediate(NodeRef value) {
  const TensorData* data = nn::getConstant(value);
  return data && data->rank() == 0 && isComputable(data->dtype());
}

Program programOf(const Block& block) { return BlockAssembler(block).assemble(); }

Program programOf(const NeuralNetOperator& op, std::span<const DType> operands) {
  Assembler assembler;
  std::vector<Index> loads;
  for (const DType type : operands) loads.push_back(assembler.load({loads.size(), type}));
  const Index result = assembler.apply(op, loads);
  return assembler.finish({result});
}

}  // namespace nom::kernels
