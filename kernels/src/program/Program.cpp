#include "nomnigraph/Internal/Program.h"

#include <algorithm>
#include <cmath>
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

  Index scaled(Index value, float factor) {
    return add({Opcode::Mul,
                DType::Float32,
                {value, constant(TensorData::scalar(DType::Float32, factor))}});
  }

  Index reduce(const NeuralNetOperator& op, Index operand) {
    const DType type = typeOf(operand);
    return cast(add({opcodeOf(op), widened(type), {cast(operand, widened(type))}}), type);
  }

  Program finish(const std::vector<Index>& results, std::size_t rowAxes = 0) {
    program_.rowAxes = rowAxes;
    const std::vector<bool> varies =
        rowAxes > 0 ? program_.varying(program_.loadsThatMayVary()) : std::vector<bool>();
    for (const Index result : results)
      program_.stores.push_back({result, rowAxes > 0 && !varies[result]});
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

/// The elements of an optional operand that is a constant.
Ints intsOf(NodeRef op, std::size_t index) {
  const NodeRef operand = nn::getInput(op, index);
  return operand && !nn::isAbsent(operand) ? nn::getConstant(operand)->toInts() : Ints();
}

/// How the result of an operator that is read in place looks at that operator's first operand.
std::vector<View> viewsOf(NodeRef result) {
  const NodeRef op = nn::getProducer(result);
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (data.getName() == "Split")
    return {
        Part{data.getInt("axis"), nn::getResultIndex(result), op->getOutDegree(), intsOf(op, 1)}};
  if (data.getName() == "Transpose") {
    const auto* axes = std::get_if<Ints>(&data.getAttribute("perm"));
    return {Permutation{axes ? *axes : Ints()}};
  }
  const Ints starts = intsOf(op, 1), ends = intsOf(op, 2), axes = intsOf(op, 3),
             steps = intsOf(op, 4);
  std::vector<View> views;
  views.reserve(starts.size());
  for (std::size_t at = 0; at < starts.size(); ++at) {
    views.emplace_back(Stretch{axes.empty() ? static_cast<std::int64_t>(at) : axes[at], starts[at],
                               ends[at], steps.empty() ? 1 : steps[at]});
  }
  return views;
}

/// Whether a Slice with constant operands goes forwards, along distinct axes.
bool isPlainSlice(NodeRef op) {
  const Type& type = nn::getType(nn::getInput(op, 0));
  const std::size_t count = intsOf(op, 1).size();
  Ints axes = intsOf(op, 3);
  const Ints steps = intsOf(op, 4);
  if (!type.hasRank() || intsOf(op, 2).size() != count || (!axes.empty() && axes.size() != count) ||
      (!steps.empty() && steps.size() != count)) {
    return false;
  }
  for (std::int64_t& axis : axes) axis += axis < 0 ? std::ssize(type.dims()) : 0;
  std::ranges::sort(axes);
  return std::ranges::adjacent_find(axes) == axes.end() &&
         std::ranges::all_of(steps, [](std::int64_t step) { return step > 0; });
}

/// What a float32 division by a constant may multiply by instead: a reciprocal that is exact, or
/// one whose rounding reaches only Erf or Tanh, which are approximated anyway and do not magnify
/// it.
std::optional<float> factorFor(NodeRef op) {
  if (nn::getName(op) != "Div" || !isImmediate(nn::getInput(op, 1))) return std::nullopt;
  const TensorData& constant = *nn::getConstant(nn::getInput(op, 1));
  if (constant.dtype() != DType::Float32) return std::nullopt;
  const auto divisor = static_cast<float>(constant.doubleAt(0)), factor = 1 / divisor;
  if (!std::isnormal(divisor) || !std::isnormal(factor)) return std::nullopt;
  const auto saturates = [](EdgeRef use) {
    return nn::is<NeuralNetOperator>(use->head()) &&
           (nn::getName(use->head()) == "Erf" || nn::getName(use->head()) == "Tanh");
  };
  const bool isExact = static_cast<double>(divisor) * factor == 1;
  return isExact || std::ranges::all_of(nn::getOutput(op)->getOutEdges(), saturates)
             ? std::optional(factor)
             : std::nullopt;
}

/// Assembles a block. A parameter or a view of one is loaded when it is first used.
class BlockAssembler {
 public:
  explicit BlockAssembler(const Block& block)
      : block_(block),
        rowAxes_(static_cast<std::size_t>(
            nn::get<NeuralNetOperator>(block.owner())->getInt("row_axes"))) {}

  Program assemble() {
    for (const NodeRef op : block_.operators()) {
      if (!isReadInPlace(op)) indices_[nn::getOutput(op)] = assemble(op);
    }
    return assembler_.finish(indicesOf(block_.results()), rowAxes_);
  }

 private:
  Index assemble(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    if (isReduction(opcodeOf(data))) {
      if (rowAxes_ == 0 || reducedLastAxes(op) != rowAxes_ || data.getInt("keepdims") == 0)
        fail("{} does not run over the rows of its fusion group", nn::describe(op));
      return assembler_.reduce(data, indexOf(nn::getInput(op, 0)));
    }
    if (const std::optional<float> factor = factorFor(op))
      return assembler_.scaled(indexOf(nn::getInput(op, 0)), *factor);
    if (nn::getName(op) == "Pow" && isImmediate(nn::getInput(op, 1))) {
      const double exponent = nn::getConstant(nn::getInput(op, 1))->doubleAt(0);
      if (exponent == 2 || exponent == 3) {
        return assembler_.smallPower(indexOf(nn::getInput(op, 0)), static_cast<int>(exponent));
      }
    }
    return assembler_.apply(data, indicesOf(nn::getInputs(op)));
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
    Load load{.type = nn::getType(value).dtype(), .isPerRow = isPerRow(nn::getType(value))};
    NodeRef whole = value;
    for (; nn::hasProducer(whole) && isReadInPlace(nn::getProducer(whole));
         whole = nn::getInput(nn::getProducer(whole), 0)) {
      const std::vector<View> views = viewsOf(whole);
      load.views.insert(load.views.begin(), views.begin(), views.end());
    }
    const auto parameter = std::ranges::find(block_.parameters(), whole);
    if (parameter == block_.parameters().end())
      fail("a fusion group cannot load {}", nn::describe(whole));
    load.operand = static_cast<std::size_t>(parameter - block_.parameters().begin());
    return indices_[value] = assembler_.load(std::move(load));
  }

  bool isPerRow(const Type& type) const {
    if (rowAxes_ == 0 || !type.hasRank()) return false;
    return std::ranges::all_of(std::span(type.dims()).last(std::min(rowAxes_, type.rank())),
                               [](const Dim& dim) { return dim == 1; });
  }

  const Block& block_;
  std::size_t rowAxes_;
  Assembler assembler_;
  std::unordered_map<NodeRef, Index> indices_;
};

bool hasComputableType(NodeRef value) {
  const Type& type = nn::getType(value);
  return type.kind() == Type::Kind::Tensor && isComputable(type.dtype());
}

/// Whether the first operand is a tensor, and each other one a list of integers that is known.
bool hasConstantOptions(NodeRef op) {
  const std::vector<NodeRef> operands = nn::getInputs(op);
  return hasComputableType(operands.front()) &&
         std::ranges::all_of(std::span(operands).subspan(1), [](NodeRef value) {
           const TensorData* data = nn::getConstant(value);
           return nn::isAbsent(value) || (data && isIntegral(data->dtype()) && data->rank() == 1);
         });
}

}  // namespace

DType Program::operandType(const Instruction& instruction) const {
  if (arityOf(instruction.opcode) == 0 || instruction.opcode == Opcode::Where)
    return instruction.type;
  return instructions[instruction.arguments[0]].type;
}

std::vector<bool> Program::varying(const std::vector<bool>& loadVaries) const {
  std::vector<bool> varies;
  varies.reserve(instructions.size());
  for (const Instruction& instruction : instructions) {
    varies.push_back(instruction.opcode == Opcode::Load
                         ? loadVaries[instruction.arguments[0]]
                         : !isReduction(instruction.opcode) &&
                               std::ranges::any_of(instruction.operands(),
                                                   [&](Index operand) { return varies[operand]; }));
  }
  return varies;
}

std::vector<bool> Program::loadsThatMayVary() const {
  std::vector<bool> varies;
  varies.reserve(loads.size());
  for (const Load& load : loads) varies.push_back(!load.isPerRow);
  return varies;
}

bool isFusible(NodeRef op) {
  const OpDef& def = nn::getDef(op);
  if (!def.has(Trait::Pointwise) || def.body || def.cpu || def.cuda) return false;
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

bool isCheap(NodeRef op) { return isCheap(opcodeOf(*nn::get<NeuralNetOperator>(op))); }

std::size_t reducedLastAxes(NodeRef op) {
  const OpDef& def = nn::getDef(op);
  const std::optional<Opcode> opcode =
      def.has(Trait::Reduces) && !def.body ? opcodeNamed(def.name) : std::nullopt;
  if (!opcode || !isReduction(*opcode) || !hasConstantOptions(op)) return 0;
  const Type& type = nn::getType(nn::getInput(op, 0));
  if (!isFloating(type.dtype()) || !type.hasRank()) return 0;
  try {
    const std::vector<bool> reduced =
        reducedAxes(*nn::get<NeuralNetOperator>(op), intsOf(op, 1), type.rank());
    const auto first = std::ranges::find(reduced, true);
    return std::find(first, reduced.end(), false) == reduced.end()
               ? static_cast<std::size_t>(reduced.end() - first)
               : 0;
  } catch (const Error&) {
    return 0;  // as above
  }
}

bool isReadInPlace(NodeRef op) {
  if (nn::isOperator(op, "Slice")) return hasConstantOptions(op) && isPlainSlice(op);
  // Each group that reads a part has a copy of the whole Split.
  constexpr std::size_t kMostParts = 32;
  return (nn::isOperator(op, "Split") || nn::isOperator(op, "Transpose")) &&
         op->getOutDegree() <= kMostParts && hasConstantOptions(op);
}

bool isFusedGroup(const OpDef& def) {
  static const OpDef& kGroup = operatorNamed("prim::FusionGroup");
  return &def == &kGroup;
}

bool isFusedGroup(NodeRef op) {
  return nn::is<NeuralNetOperator>(op) && isFusedGroup(nn::getDef(op));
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
