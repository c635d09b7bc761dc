// Rules that parse are also applied to a small model, which runs their guards and builds results.
// The model is also fitted to them as a target.
#include "nomnigraph/Transformations/Rules.h"

#include "Fuzz.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Transformations/Targets.h"

using namespace nom;
using namespace nom::fuzz;

namespace {

constexpr std::string_view kModel = R"(
graph(%x : Float(2, 3), %n : Long(2)):
  %c : Float(3) = onnx::Constant[value={1., 2., 0.}]()
  %s = onnx::Sigmoid(%x)
  %m = onnx::Mul(%x, %s)
  %a = onnx::Add(%m, %c)
  %t = onnx::Transpose[perm=[1, 0]](%a)
  %k = onnx::Neg(%n)
  return (%t, %k))";

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const repr::NNModule model = converters::parseIrText(kModel);
  const auto set = unlessRefused([&] { return rules::parseRules(charsOf(data, size)); });
  if (!set) return 0;
  if (charsOf(data, size).find("allow") != std::string_view::npos) {
    repr::NNModule fitted = model.copy();
    unlessRefused([&] { return transforms::findRegions(fitted, *set); });
    unlessRefused([&] {
      repr::Rewriter rw(fitted);
      transforms::fitToTarget(rw, *set);
      return true;
    });
  }
  if (set->rules().empty()) return 0;
  repr::NNModule module = model.copy();
  unlessRefused([&] { return rules::rewrite(module, *set); });
  unlessRefused([&] { return converters::printIrText(module); });
  return 0;
}
