// A project of your own: it builds a model, rewrites it with a rule, runs it and saves it.
#include <nomnigraph/Converters/Files.h>
#include <nomnigraph/Representations/Builder.h>
#include <nomnigraph/Runtime/Executable.h>
#include <nomnigraph/Transformations/Rules.h>

#include <iostream>

int main() try {
  nom::repr::NNModule module;
  nom::repr::Builder b(module);
  const nom::repr::Val x = b.input("x", {nom::DType::Float32, {3}});
  b.output(x * b.op("Sigmoid", {-(-x)}), "y");

  const nom::rules::RuleSet rules = nom::rules::parseRules("rule double_neg: Neg(Neg(x)) => x");
  std::cout << "double_neg fired " << nom::rules::rewrite(module, rules).fired("double_neg")
            << '\n';

  const nom::Feeds feeds{{"x", nom::TensorData::of<float>({0, 100, 200})}};
  std::cout << nom::elementsToString(nom::compile(module).run(feeds)[0]) << '\n';
  nom::converters::saveModel(module, "model.onnx");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
