#include <array>
#include <cstdlib>

#include "Group.h"
#include "native/Native.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Program.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

constexpr std::array kEngineNames{"interpreter", "avx2", "avx512"};

class CpuBackend final : public Backend {
 public:
  Step prepare(repr::NodeRef op) override {
    if (Step step = dense_.prepare(op)) return step;
    if (!isFusedGroup(op)) return nullptr;
    return [group = std::make_shared<const Group>(op, engine_)](KernelCall& call) {
      return group->run(call);
    };
  }

  bool hasPacked(repr::NodeRef op) const override { return dense_.hasPacked(op); }

 private:
  Engine engine_ = chosenEngine();
  DenseSteps dense_;
};

}  // namespace

std::string_view nameOf(Engine engine) { return kEngineNames[static_cast<std::size_t>(engine)]; }

std::vector<Engine> availableEngines() {
  std::vector<Engine> engines{Engine::Interpreter};
  for (const Engine engine : {Engine::Avx2, Engine::Avx512}) {
    if (native::isAvailable(engine)) engines.push_back(engine);
  }
  return engines;
}

Engine chosenEngine() {
  const char* wanted = std::getenv("NOM_CPU");
  const std::vector<Engine> engines = availableEngines();
  if (!wanted || !*wanted) return engines.back();
  for (const Engine engine : engines) {
    if (nameOf(engine) == wanted) return engine;
  }
  fail("NOM_CPU is '{}', but this machine has only: {}", printable(wanted),
       join(engines, ", ", [](Engine engine) { return std::string(nameOf(engine)); }));
}

std::unique_ptr<Backend> cpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace nom::kernels
