// Writes the table of operators into docs/operators.md, between that page's two marks.
#include <algorithm>
#include <tuple>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Gradients.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Registry.h"

namespace {

using namespace nom;
using namespace nom::repr;

constexpr std::string_view kBegin = "<!-- From here on written by tools/OperatorsPage.cpp. -->\n";
constexpr std::string_view kEnd = "<!-- End of what it writes. -->";

std::string since(int opset, const OpDef& def) {
  return opset > def.since ? fmt::format(" ({})", opset) : "";
}

std::string operandsOf(const OpDef& def) {
  return join(def.operands, ", ", [&](const OperandDef& each) {
    const char* count = each.count == OperandDef::Count::Optional   ? "?"
                        : each.count == OperandDef::Count::Variadic ? "..."
                                                                    : "";
    return each.name + count + since(each.since, def);
  });
}

std::string attributesOf(const OpDef& def) {
  std::vector<std::string> items = def.blocks;
  for (const AttributeDef& each : def.attributes) {
    if (each.since > def.until) continue;
    std::string rest = each.required ? "" : "?";
    if (each.defaultElement) rest = fmt::format("=[{}, ...]", *each.defaultElement);
    if (hasValue(each.defaultValue)) rest = "=" + toString(each.defaultValue);
    items.push_back(each.name + rest + since(each.since, def));
  }
  return join(items, ", ");
}

std::string rowOf(const OpDef& def) {
  const std::string opsets = def.until == kNewestOpset ? fmt::format("{}+", def.since)
                             : def.until == def.since  ? fmt::format("{}", def.since)
                                                       : fmt::format("{}-{}", def.since, def.until);
  const char* gradient = autodiff::hasOwnGradient(def) ? "yes" : def.body ? "body's" : "none";
  return fmt::format("| `{}` | {} | {} | {} | {} | {} |\n", def.name, opsets, operandsOf(def),
                     attributesOf(def), def.body ? "composite" : "primitive", gradient);
}

std::string table() {
  std::vector<const OpDef*> rows;
  for (const auto& def : Registry::standard().operators()) {
    if (def->isStandard()) rows.push_back(def.get());
  }
  std::ranges::sort(rows, {}, [](const OpDef* def) { return std::tie(def->name, def->since); });
  std::string text =
      "\n| operator | opsets | operands | attributes | kind | gradient |\n"
      "|---|---|---|---|---|---|\n";
  for (const OpDef* def : rows) text += rowOf(*def);
  return text + '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) fail("usage: operators_page docs/operators.md");
  std::string page(mapFile(argv[1]).bytes);
  const std::size_t begin = page.find(kBegin), end = page.find(kEnd, begin);
  if (end == std::string::npos) fail("{} lacks one of these lines:\n{}{}", argv[1], kBegin, kEnd);
  writeFile(argv[1], page.substr(0, begin + kBegin.size()) + table() + page.substr(end));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
