// Release 1.0.0 wrote the models and the results in files/, and read user.rules. They never change.
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Transformations/Autodiff.h"
#include "support/Modules.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using converters::loadModel;
using converters::loadTensor;

std::string stored(const std::string& name) {
  return sourceFolder() + "/tests/release/files/" + name;
}

void checkStoredResults(const repr::NNModule& module, const std::string& name) {
  Feeds feeds;
  for (const repr::NodeRef input : module.inputs())
    feeds.emplace(repr::nn::getName(input),
                  loadTensor(stored(repr::nn::getName(input) + ".npy")).data);
  std::vector<TensorData> want;
  for (std::string path; std::filesystem::exists(
           path = stored(name + ".results/output_" + std::to_string(want.size()) + ".pb"));)
    want.push_back(loadTensor(path).data);
  REQUIRE(!want.empty());
  CHECK(difference(evaluate(module, feeds), want, 1e-5) == "");
}

TEST_CASE("what release 1.0.0 wrote gives the same results, also when it is written again") {
  const Scratch scratch;
  for (const std::filesystem::path file :
       {"plain.onnx", "plain.ir", "rewritten.onnx", "rewritten.ir", "gradient.onnx", "gradient.ir",
        "external.onnx"}) {
    INFO(file.string());
    const repr::NNModule module = loadModel(stored(file));
    checkStoredResults(module, file.stem());
    converters::saveModel(module, scratch / file.string());
    checkStoredResults(loadModel(scratch / file.string()), file.stem());
  }
}

TEST_CASE("rules for release 1.0.0 do what they did") {
  rules::RuleSet set;
  set.load(stored("user.rules"));
  repr::NNModule module = loadModel(stored("plain.onnx"));
  checkStoredResults(withGradients(module, {.of = {"y"}, .rules = set}), "gradient");
  rules::rewrite(module, set);
  CHECK(operatorNames(module) == operatorNames(loadModel(stored("rewritten.onnx"))));
  checkStoredResults(module, "rewritten");
}

}  // namespace
}  // namespace nom::test
