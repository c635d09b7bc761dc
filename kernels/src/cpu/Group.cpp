#include "Group.h"

#include <unistd.h>

#include <algorithm>

#include "Interpreter.h"
#include "native/Native.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

using namespace repr;

/// Results so large would push everything else out of the last-level cache, and be gone from it
/// before they are read.
std::int64_t bytesThatBypassTheCache() {
  std::int64_t cache = 0;
#ifdef _SC_LEVEL3_CACHE_SIZE
  cache = ::sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
  // A server's cache is shared by more cores than one loop has.
  constexpr std::int64_t kLeast = 4 << 20, kMost = 16 << 20;
  return cache > 0 ? std::clamp(cache / 2, kLeast, kMost) : kMost;
}

/// Fewer elements do not repay the time and the page that native code takes, which count in a graph
/// of a hundred thousand groups.
constexpr std::int64_t kWorthCompiling = 8;

/// With a size of some length for each dimension that is not known.
Shape likelyShape(const Type& type) {
  constexpr std::int64_t kSomeSize = 48;
  Shape shape;
  for (const Dim& dim : type.dims()) shape.push_back(dim.constant().value_or(kSomeSize));
  return shape;
}

}  // namespace

Group::Group(NodeRef op, Engine engine)
    : program_(programOf(*nn::get<NeuralNetOperator>(op)->getBlocks().front())),
      engine_(engine != Engine::Interpreter && native::canCompile(program_, engine)
                  ? engine
                  : Engine::Interpreter) {
  std::vector<Shape> shapes;
  for (const NodeRef operand : nn::getInputs(op)) {
    if (!nn::getType(operand).hasRank()) return;
    shapes.push_back(likelyShape(nn::getType(operand)));
  }
  std::vector<const Shape*> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) operands.push_back(&shape);
  try {
    for (const Shape& shape : shapes) elementCount(shape);
    const std::optional<Binding> binding = kernels::bind(program_, operands);
    if (binding && elementCount(binding->shape) >= kWorthCompiling)
      kernelFor(*binding, tile(*binding));
  } catch (const Error&) {
    return;  // the guess was too large to count
  }
}

Tiling Group::tile(const Binding& binding) const {
  constexpr std::int64_t kWorthALoop = 16, kWorthACall = 128;
  return {program_, binding, engine_ == Engine::Interpreter ? kWorthACall : kWorthALoop};
}

const TileKernel& Group::kernelFor(const Binding& binding, const Tiling& tiling) const {
  static const std::int64_t kBypassing = bytesThatBypassTheCache();
  Variant variant{tiling.loadVaries()};
  variant.isNative =
      engine_ != Engine::Interpreter && elementCount(binding.extents) >= kWorthCompiling &&
      elementCount(std::span(binding.extents).last(binding.rowAxes)) <= native::kLongestReduction;
  const std::int64_t wholeResults = std::ranges::count(program_.stores, false, &Store::isPerRow);
  variant.bypassesCache = variant.isNative && tiling.isAligned() &&
                          elementCount(binding.extents) * wholeResults >= kBypassing / 4;

  const std::scoped_lock lock(mutex_);
  std::unique_ptr<TileKernel>& kernel = kernels_[variant];
  if (!kernel && variant.isNative)
    kernel = native::compile(program_, variant.loadVaries, engine_, variant.bypassesCache);
  if (!kernel) kernel = interpret(program_, variant.loadVaries);
  return *kernel;
}

bool Group::run(KernelCall& call) const {
  std::vector<const Shape*> shapes(call.inputs.size());
  std::vector<const std::byte*> operands(call.inputs.size());
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    shapes[index] = &call.input(index).shape();
    operands[index] = call.input(index).bytes().data();
  }
  for (const Load& load : program_.loads) {
    if (call.input(load.operand).dtype() != load.type) return false;
  }
  const std::optional<Binding> binding = kernels::bind(program_, shapes);
  if (!binding) return false;

  std::vector<std::byte*> results(program_.stores.size());
  for (std::size_t store = 0; store < results.size(); ++store) {
    TensorData& result = call.results[store].tensor;
    result = call.context.allocate(program_.storedType(store),
                                   binding->shapeOf(program_, program_.stores[store]));
    results[store] = result.mutableBytes();
  }
  if (call.context.costs) call.bytesRead = binding->bytesRead(program_);
  if (elementCount(binding->extents) == 0) return true;
  const Tiling tiling = tile(*binding);
  tiling.run(kernelFor(*binding, tiling), operands, results, call.context);
  return true;
}

}  // namespace nom::kernels
