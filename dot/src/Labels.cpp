#include "Labels.h"

#include <algorithm>

#include "nomnigraph/Converters/detail/DotWriter.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters {
namespace {

using namespace repr;

constexpr std::size_t kMostLines = 10;

std::string clipped(std::string text, std::size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xc0) == 0x80) --most;
  return text.substr(0, most) + "...";
}

std::string label(const std::string& title, std::vector<std::string> lines) {
  if (lines.size() > kMostLines) {
    lines[kMostLines - 1] = fmt::format("and {} more", lines.size() - kMostLines + 1);
    lines.resize(kMostLines);
  }
  std::string html =
      fmt::format("<b>{}</b>", detail::escapedForHtml(clipped(title.empty() ? " " : title, 200)));
  for (const std::string& line : lines) {
    html += fmt::format(R"(<br/><font point-size="9">{}</font>)",
                        detail::escapedForHtml(clipped(line, 48)));
  }
  return html;
}

std::string summaryOf(const TensorData& data) {
  return data.size() <= 6 && data.rank() <= 1 ? elementsToString(data) : toString(data);
}

}  // namespace

std::string operatorLabel(NodeRef op, bool withConstants) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  std::vector<std::string> lines;
  for (const Attribute& attribute : data.getAttributes()) {
    const AttributeDef* known = def.findAttribute(attribute.name);
    const auto* list = std::get_if<Ints>(&attribute.value);
    const bool isDefault =
        known && (attribute.value == known->defaultValue ||
                  (list && known->defaultElement &&
                   std::ranges::count(*list, *known->defaultElement) == std::ssize(*list)));
    if (isDefault) continue;
    const auto* number = std::get_if<std::int64_t>(&attribute.value);
    const bool isType = number && known && known->kind == AttributeKind::DType;
    lines.push_back(
        attribute.name + "=" +
        (isType ? nom::toString(static_cast<DType>(*number)) : toString(attribute.value)));
  }
  for (std::size_t index = 0;
       const NodeRef operand : withConstants ? nn::getInputs(op) : std::vector<NodeRef>()) {
    const OperandDef* known = def.operandAt(index);
    if (const TensorData* constant = nn::getConstant(operand)) {
      const bool hasName = known && known->count != OperandDef::Count::Variadic;
      lines.push_back(fmt::format("{}: {}", hasName ? known->name : fmt::format("#{}", index),
                                  summaryOf(*constant)));
    }
    ++index;
  }
  return label(def.name, std::move(lines));
}

std::string valueLabel(NodeRef value) {
  const TensorData* data = nn::getConstant(value);
  return label(nn::getName(value), {data ? summaryOf(*data) : toString(nn::getType(value))});
}

std::string shortName(NodeRef value) {
  const std::string& name = nn::getName(value);
  return clipped(
      name.empty() && nn::hasProducer(value) ? nn::getName(nn::getProducer(value)) : name, 40);
}

// Tints of the Okabe-Ito palette, which people with colour blindness can tell apart.
const char* colourOf(const OpDef& def) {
  if (def.has(Trait::Unknown)) return "#ffffff";
  if (!def.inTable) return "#f5c766";
  if (!def.blocks.empty()) return "#e6bcd3";
  if (def.has(Trait::Pointwise)) return "#bfe7dc";
  if (def.has(Trait::Exact) || def.name == "Shape" || def.name == "Size") return "#e8e8e8";
  return "#b3d9f2";
}

}  // namespace nom::converters
