#include "Groups.h"

#include "Source.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels::cuda {
namespace {

/// A row has one block at most, so a few very long ones would leave most of the device idle.
bool hasFewLongRows(const Binding& binding) {
  constexpr std::int64_t kLongRow = 1 << 16, kFewRows = 64;
  const std::int64_t length = elementCount(std::span(binding.extents).last(binding.rowAxes));
  return length > kLongRow && elementCount(binding.extents) / length < kFewRows;
}

class ProgramKernel {
 public:
  ProgramKernel(Program program, const Type& resultType)
      : program_(std::move(program)), layout_(program_, resultType) {}

  bool fits() const { return layout_.fits(); }

  const Device::Functions& compiled(Session& session) {
    const std::scoped_lock lock(mutex_);
    if (!functions_[0])
      functions_ = session.functionsOf(printKernel(program_, layout_), entriesOf(program_));
    return functions_;
  }

  bool run(Call& call, const LaunchLimits& limits) {
    for (const Load& load : program_.loads) {
      if (!call.has(load.operand) || call.dtype(load.operand) != load.type) return false;
    }
    std::vector<const Shape*> shapes;
    for (const RunValue* value : call.host.inputs) shapes.push_back(&value->shape());
    const std::optional<Binding> binding = kernels::bind(program_, shapes);
    if (!fits() || !binding || binding->extents.size() > layout_.rank || hasFewLongRows(*binding))
      return false;

    std::vector<Address> loads, stores;
    for (const Load& load : program_.loads) loads.push_back(call.input(load.operand));
    for (const Store& store : program_.stores) {
      RunValue& result = call.host.results[stores.size()];
      result.device = call.session.memory->allocate(program_.storedType(stores.size()),
                                                    binding->shapeOf(program_, store));
      stores.push_back(addressOf(*result.device));
    }
    if (call.host.context.costs) call.host.bytesRead = binding->bytesRead(program_);
    for (Launch& launch : planLaunches(program_, layout_, *binding, loads, stores, limits))
      call.session.device->launch(compiled(call.session), launch);
    return true;
  }

 private:
  const Program program_;
  const Layout layout_;
  std::mutex mutex_;
  Device::Functions functions_{};
};

}  // namespace

std::function<bool(Call&)> prepareGroup(Session& session, repr::NodeRef op,
                                        const LaunchLimits& limits, bool atOnce) {
  const auto kernel = std::make_shared<ProgramKernel>(programOfGroup(op),
                                                      repr::nn::getType(repr::nn::getOutput(op)));
  if (atOnce && kernel->fits()) kernel->compiled(session);
  return [kernel, limits](Call& call) { return kernel->run(call, limits); };
}

bool runPointwise(Call& call, const LaunchLimits& limits) {
  std::vector<DType> types;
  for (const RunValue* value : call.host.inputs) types.push_back(value->dtype());
  Program program = programOf(call.op, types);
  const Opcode opcode = program.instructions[program.stores[0].value].opcode;
  if ((opcode == Opcode::Div || opcode == Opcode::Mod || opcode == Opcode::FMod) &&
      isIntegral(types[1]))
    call.launch({types[1]},
                RefuseZerosArguments{elementCount(call.shape(1)), call.input(1), call.reporting()});
  return ProgramKernel(std::move(program), Type()).run(call, limits);
}

}  // namespace nom::kernels::cuda
