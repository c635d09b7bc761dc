#include "Interpreter.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

bool runGroup(const Interpreter& interpreter, KernelCall& call) {
  const Program& program = interpreter.program();
  std::vector<const Shape*> shapes;
  std::vector<const std::byte*> operands;
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    shapes.push_back(&call.input(index).shape());
    operands.push_back(call.input(index).bytes().data());
  }
  for (const Load& load : program.loads) {
    if (call.input(load.operand).dtype() != load.type) return false;
  }
  const std::optional<Binding> binding = kernels::bind(program, shapes);
  if (!binding) return false;

  std::vector<std::byte*> results;
  for (const std::uint32_t store : program.stores) {
    TensorData& result = call.results[results.size()].tensor;
    result = call.context.allocate(program.instructions[store].type, binding->shape);
    results.push_back(result.mutableBytes());
  }
  interpreter.run(*binding, operands, results, call.context);
  return true;
}

class CpuBackend final : public Backend {
 public:
  Step prepare(repr::NodeRef op) override {
    if (Step step = dense_.prepare(op)) return step;
    if (!repr::nn::isOperator(op, repr::operatorNamed("prim::FusionGroup"))) return nullptr;
    const repr::Block& block = *repr::nn::get<repr::NeuralNetOperator>(op)->getBlocks().front();
    return [interpreter = Interpreter(programOf(block))](KernelCall& call) {
      return runGroup(interpreter, call);
    };
  }

 private:
  DenseSteps dense_;
};

}  // namespace

std::unique_ptr<Backend> cpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace nom::kernels
