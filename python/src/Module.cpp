// nomnigraph._core. python/nomnigraph/_core.pyi declares what it has.
#include "Host.h"
#include "nomnigraph/Cli/Main.h"
#include "nomnigraph/Transformations/Passes.h"

NB_MODULE(_core, module) {
  using namespace nom::python;
  module.attr("VERSION") = NOM_VERSION;
  module.attr("FOLD_LIMIT") = nom::transforms::kFoldLimit;
  module.attr("DEFAULT_OPSET") = nom::repr::NNModule::kDefaultOpset;
  bindHost(module);
  bindViews(module);
  bindExtensions(module);
  bindBuilding(module);
  bindTasks(module);
  module.def("main", [](const std::vector<std::string>& words) {
    std::vector<const char*> arguments;
    arguments.reserve(words.size());
    for (const std::string& word : words) arguments.push_back(word.c_str());
    return nom::cli::main(static_cast<int>(arguments.size()), arguments.data());
  });
}
