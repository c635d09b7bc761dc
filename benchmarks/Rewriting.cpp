// The rule driver on a chain of Tanh(Neg(Neg(x * a + b))): time and memory for each operator, alone
// and beside 100 rules that never match. Takes the number of operators (default 1,000,000).
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "nomnigraph/Transformations/Rules.h"

namespace {

using namespace nom;
using namespace nom::repr;

constexpr const char* kRules =
    "rule fma: x * y + z => acme::Fma(x, y, z)\nrule twice: Neg(Neg(x)) => x\n";

NNModule chain(int operators) {
  NNModule module;
  Builder b(module);
  const Type type(DType::Float32, {Dim::named("batch"), 4});
  Val x = b.input("x", type);
  const Val scale = b.input("scale", type), shift = b.input("shift", type);
  for (int block = 0; block < operators / 5; ++block) x = b.op("Tanh", {-(-(x * scale + shift))});
  b.output(x);
  for (int index = 0; const NodeRef op : module.opsInOrder()) {
    nn::get<NeuralNetOperator>(op)->setLabel(fmt::format("node_{}", index));
    nn::get<Tensor>(nn::getOutput(op))->setName(fmt::format("value_{}", index++));
  }
  return module;
}

/// 100 rules from a pattern in which {0} and {1} are operators that the chain lacks.
std::string idleRules(const char* pattern) {
  std::string text;
  for (const char* outer :
       {"Sin", "Cos", "Tan", "Exp", "Log", "Sqrt", "Abs", "Ceil", "Floor", "Erf"}) {
    for (const char* inner :
         {"Sin", "Cos", "Tan", "Exp", "Log", "Sqrt", "Abs", "Ceil", "Floor", "Erf"}) {
      text += fmt::format("rule idle_{}_{}: {} => x\n", outer, inner,
                          fmt::format(fmt::runtime(pattern), outer, inner));
    }
  }
  return text;
}

void timeRules(const char* title, const std::string& idle, int operators) {
  const rules::RuleSet rules = rules::parseRules(idle + kRules);
  double best = 1e300;
  for (int round = 0; round < 3; ++round) {
    NNModule module = chain(operators);
    const std::clock_t start = std::clock();
    const Report report = rules::rewrite(module, rules);
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    if (report.fired("fma") + report.fired("twice") != static_cast<std::size_t>(operators / 5) * 2)
      throw Error("a rule did not fire");
    module = NNModule();
    ::malloc_trim(0);  // so that the next chain is laid out as in a fresh process
  }
  fmt::print("{:<50} {:6.0f} ns an operator\n", title, best * 1e9 / operators);
}

std::size_t bytesInUse() {
  ::malloc_trim(0);
  std::size_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

}  // namespace

int main(int argc, char** argv) {
  const int operators = std::max(5, argc > 1 ? std::atoi(argv[1]) : 1'000'000);
  ::mallopt(M_MXFAST, 0);  // as `nom` does
  timeRules("2 rules", "", operators);
  timeRules("and 100 that fail on the first operand", idleRules("{}({}(x)) * y + z"), operators);
  timeRules("and 100 that fail on the second operand", idleRules("x * y + {}({}(z))"), operators);
  const std::size_t before = bytesInUse();
  const NNModule module = chain(operators);
  fmt::print("{:<50} {:6} bytes an operator\n", "resident memory, with names and shapes",
             (bytesInUse() - before) / static_cast<std::size_t>(operators));
}
