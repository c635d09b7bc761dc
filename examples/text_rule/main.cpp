// A rule as text, from a program: load, rewrite, save.
#include <iostream>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Transformations/Rules.h"

int main(int argc, char** argv) try {
  if (argc != 3) throw nom::Error("usage: text_rule_example IN.onnx OUT.onnx");
  const nom::rules::RuleSet rules = nom::rules::parseRules(R"(
op acme::Swish(x) = x * Sigmoid(x)
rule swish: x * Sigmoid(x) => acme::Swish(x)
)");
  nom::repr::NNModule module = nom::converters::loadModel(argv[1]);
  const nom::repr::Report report = nom::rules::rewrite(module, rules);
  nom::converters::saveModel(module, argv[2]);
  std::cout << "swish fired " << report.fired("swish") << " time(s)\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
