#include "Labels.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters::scene {
namespace {

using namespace repr;

constexpr std::int64_t kMostElements = 6;
constexpr std::size_t kMostDetails = 16, kDeepestScope = 16, kLongestLiteral = 32;

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::uint64_t hashBytes(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

struct Hasher {
  std::uint64_t operator()(std::monostate /*none*/) const { return 0; }
  std::uint64_t operator()(const std::string& text) const { return hashName(text); }
  std::uint64_t operator()(const AttributeRef& ref) const { return hashName(ref.name); }
  std::uint64_t operator()(const TensorData& data) const {
    return mix(hashName(toString(data)), hashBytes(data.bytes()));
  }
  template <typename T>
  std::uint64_t operator()(const std::vector<T>& list) const {
    std::uint64_t hash = list.size();
    for (const T& each : list) hash = mix(hash, (*this)(each));
    return hash;
  }
  template <typename Number>
  std::uint64_t operator()(const Number& number) const {
    return hashBytes(std::as_bytes(std::span(&number, 1)));
  }
};

std::uint64_t hashOf(const Attribute& attribute) {
  return mix(hashName(attribute.name), hasValue(attribute.value)
                                           ? std::visit(Hasher(), attribute.value)
                                           : hashName(attribute.preserved));
}

/// A kernel that `compile` made goes by the operators that it stands for.
constexpr std::string_view kStandsFor = "stands_for";

bool isKernel(const NeuralNetOperator& op) {
  return op.getDef().domain() == "prim" &&
         std::holds_alternative<std::string>(op.getAttribute(kStandsFor));
}

bool isDefault(const Attribute& attribute, const AttributeDef* known) {
  if (!known) return false;
  const auto* list = std::get_if<Ints>(&attribute.value);
  return known->isRedundant || attribute.value == known->defaultValue ||
         (list && known->defaultElement &&
          std::ranges::count(*list, *known->defaultElement) == std::ssize(*list));
}

std::string attributeText(const Attribute& attribute, const AttributeDef* known) {
  const auto* number = std::get_if<std::int64_t>(&attribute.value);
  const bool isType = number && known && known->kind == AttributeKind::DType;
  return attribute.name + "=" +
         (isType ? nom::toString(static_cast<DType>(*number)) : toString(attribute.value));
}

/// "LayerNormalization" and "aten::layer_norm_" both start with "layernorm".
std::string plainName(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    if (c != '_') plain += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return plain;
}

/// The operator table has no trait for what only a reader cares about, and no row for TorchScript.
Family familyByName(std::string_view name, Family otherwise) {
  static const std::vector<std::pair<Family, std::vector<std::string_view>>> kStarts{
      {Family::Product, {"matmul",      "gemm",          "conv",
                         "einsum",      "attention",     "mm",
                         "bmm",         "addmm",         "linear",
                         "lstm",        "gru",           "rnn",
                         "qlinearconv", "qlinearmatmul", "fused",
                         "deformconv",  "causalconv",    "groupedmatmul",
                         "groupquery",  "multihead",     "dynamicquantizematmul",
                         "dft",         "stft"}},
      {Family::Reduction, {"reduce",        "argm",          "softmax",
                           "logsoftmax",    "layernorm",     "batchnorm",
                           "groupnorm",     "rmsnorm",       "lpnorm",
                           "instancenorm",  "lrn",           "global",
                           "maxpool",       "avgpool",       "averagepool",
                           "lppool",        "cumsum",        "topk",
                           "gradsumtosize", "sumtosize",     "mean",
                           "sum",           "hardmax",       "adaptive",
                           "negativelog",   "skip",          "simplifiedlayer",
                           "embedlayer",    "qlinearglobal", "meanvariance",
                           "cumprod",       "logcumsum"}},
      {Family::Size, {"shape", "size"}},
      {Family::Pointwise,
       {"autogradadd", "addc", "rsqrt", "rsub", "silu", "clamp", "dropout", "quantize",
        "dequantize", "dynamicquantize", "qlinear", "biasgelu", "fastgelu"}},
      {Family::Movement,
       {"view", "permute", "select", "chunk", "constantchunk", "cat", "stack", "contiguous", "list",
        "tuple", "getattr"}},
  };
  const std::string plain = plainName(name);
  for (const auto& [family, starts] : kStarts) {
    if (std::ranges::any_of(starts, [&](auto start) { return plain.starts_with(start); }))
      return family;
  }
  return plain == "t" ? Family::Movement : otherwise;
}

Family familyOfRow(const OpDef& def) {
  return def.has(Trait::Pointwise) ? Family::Pointwise
                                   : familyByName(def.shortName(), Family::Movement);
}

/// PyTorch's newer exporter lists the modules around an operator, and last the operator's own name:
/// "['', 'model', 'model.layers.0', 'add_3']". Returns the innermost module.
std::optional<std::string_view> moduleInMetadata(std::string_view preserved) {
  const std::size_t key = preserved.find("pkg.torch.onnx.name_scopes");
  const std::size_t start = preserved.find("['", key), end = preserved.find("']", start);
  if (end == std::string_view::npos) return std::nullopt;
  constexpr std::string_view kBetween = "', '";
  std::string_view list = preserved.substr(start + 2, end - start - 2);
  list = list.substr(0, list.rfind(kBetween) == std::string_view::npos ? 0 : list.rfind(kBetween));
  const std::size_t last = list.rfind(kBetween);
  return last == std::string_view::npos ? list : list.substr(last + kBetween.size());
}

}  // namespace

const TensorData* dataOf(NodeRef value) {
  const Tensor& tensor = *nn::get<Tensor>(value);
  return tensor.isParameter() ? tensor.getDefault() : tensor.getConstant();
}

std::string titleOfStack(const Frame& stack) {
  return fmt::format("{}  × {}", clipped(stack.title, 48), stack.layers);
}

std::string timeText(double seconds, double total) {
  const double milliseconds = seconds * 1000;
  return fmt::format("{:.{}f} ms, {:.1f}%", milliseconds, milliseconds < 1 ? 3 : 1,
                     100 * seconds / total);
}

std::string clipped(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && continuesCharacter(text[most])) --most;
  return std::string(text.substr(0, most)) + "...";
}

std::string clippedAtStart(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  text.remove_prefix(text.size() - most);
  if (const std::size_t slash = text.find('/'); slash < most / 2) text.remove_prefix(slash);
  while (!text.empty() && continuesCharacter(text.front())) text.remove_prefix(1);
  return "..." + std::string(text);
}

std::string shortName(NodeRef value) {
  const std::string& name = nn::getName(value);
  return name.empty() && nn::hasProducer(value) ? nn::getName(nn::getProducer(value)) : name;
}

bool isSize(NodeRef value) {
  return nn::getType(value).elements() || script::spelledType(value) == "int[]";
}

std::string typeText(NodeRef value) {
  const Type& type = nn::getType(value);
  if (const Dims* sizes = type.elements();
      sizes && std::ranges::none_of(*sizes, &Dim::isUnknown) && !dataOf(value)) {
    const std::string list = join(*sizes, ", ", [](const Dim& size) { return toString(size); });
    return type.rank() > 0 ? "[" + list + "]" : list == "?" ? "" : list;
  }
  if (script::spelledType(value) == "int[]") return "int[]";
  return type.dtype() == DType::Unknown && !type.hasRank() ? "" : toString(type);
}

bool isLiteral(NodeRef value) {
  const NodeRef producer = nn::getProducer(value);
  return producer ? nn::getName(producer) == "prim::Constant" : dataOf(value) != nullptr;
}

bool isWeight(NodeRef value) { return dataOf(value) && dataOf(value)->size() > kMostElements; }

std::string literalText(NodeRef value) {
  if (const TensorData* data = dataOf(value)) {
    std::string text = !isWeight(value) && data->rank() <= 1 ? elementsToString(*data) : "";
    if (text.empty() || text.size() > kLongestLiteral) text = toString(*data);
    return text + (nn::getConstant(value) ? "" : " by default");
  }
  const Attributes& given = nn::get<NeuralNetOperator>(nn::getProducer(value))->getAttributes();
  return given.empty() ? "None" : toString(given.front().value);
}

std::uint64_t literalHash(NodeRef value) {
  if (const TensorData* data = dataOf(value))
    return mix(Hasher()(*data), nn::getConstant(value) ? 0 : 1);
  const Attributes& given = nn::get<NeuralNetOperator>(nn::getProducer(value))->getAttributes();
  return mix(hashName(script::spelledType(value)), given.empty() ? 0 : hashOf(given.front()));
}

std::string titleOf(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  return isKernel(data) ? data.getString(kStandsFor) : data.getName();
}

Family familyOf(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  if (!data.getBlocks().empty()) return Family::Control;
  if (op->getOutDegree() == 1 && isSize(nn::getOutput(op))) return Family::Size;
  if (def.isStandard() || def.has(Trait::Contrib)) return familyOfRow(def);
  if (const OpDef* row = isKernel(data) ? findOperator(def.shortName()) : nullptr)
    return familyOfRow(*row);
  if (!def.has(Trait::Unknown)) return Family::Defined;
  if (def.domain() != "aten" && def.domain() != "prim") return Family::Unknown;
  std::string name = plainName(def.shortName());
  if (!name.empty()) name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
  const OpDef* row = findOperator(name);
  return familyByName(name, row ? familyOfRow(*row) : Family::Unknown);
}

std::vector<Line> attributeLines(NodeRef op) {
  std::vector<Line> lines;
  // The same name meant something else then.
  if (const OpDef& def = nn::getDef(op); def.isOutdated())
    lines.push_back({fmt::format("as up to opset {}", def.until), mix(0, def.key)});
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  for (const Attribute& attribute : data.getAttributes()) {
    if (attribute.name == kStandsFor && isKernel(data)) continue;
    const AttributeDef* known = nn::getDef(op).findAttribute(attribute.name);
    if (!isDefault(attribute, known))
      lines.push_back({attributeText(attribute, known), hashOf(attribute)});
  }
  return lines;
}

std::string operandName(NodeRef op, std::size_t index) {
  const OperandDef* known = nn::getDef(op).operandAt(index);
  return known && known->count != OperandDef::Count::Variadic ? known->name
                                                              : fmt::format("#{}", index);
}

std::string detailOf(NodeRef op) {
  std::string text = clipped(nn::describe(op), 300);
  const auto list = [&](const auto& items, const auto& show) {
    for (std::size_t index = 0; index < std::min(items.size(), kMostDetails); ++index)
      text += "\n" + clipped(show(items[index], index), 300);
    if (items.size() > kMostDetails)
      text += fmt::format("\nand {} more", items.size() - kMostDetails);
  };
  const auto about = [](NodeRef value) {
    if (nn::isAbsent(value)) return std::string("left out");
    const TensorData* data = dataOf(value);
    return fmt::format("{} {}{}", nn::getName(value), toString(nn::getType(value)),
                       data ? " = " + elementsToString(*data) : "");
  };
  list(nn::get<NeuralNetOperator>(op)->getAttributes(), [&](const Attribute& each, std::size_t) {
    return attributeText(each, nn::getDef(op).findAttribute(each.name));
  });
  list(nn::getInputs(op), [&](NodeRef value, std::size_t index) {
    return operandName(op, index) + ": " + about(value);
  });
  list(nn::getOutputs(op), [&](NodeRef value, std::size_t) { return "→ " + about(value); });
  return text;
}

ScopeName scopeOf(NodeRef op) {
  ScopeName scope{nn::get<NeuralNetOperator>(op)->getLabel()};
  std::string& name = scope.path;
  if (const auto module = moduleInMetadata(nn::get<NeuralNetOperator>(op)->getPreserved())) {
    scope = {module->empty() ? "" : fmt::format("{}.op", *module), ScopeName::Source::Metadata};
  } else if (name.empty() && nn::getDef(op).domain() == "aten") {
    // A trace says ", scope: __module.a/__module.a.b # file".
    const std::string tail = script::originOf(op).tail;
    constexpr std::string_view kModule = "__module.";
    if (const std::size_t last = tail.rfind(kModule); last != std::string::npos) {
      const std::size_t start = last + kModule.size();
      name = tail.substr(start, tail.find(' ', start) - start) + ".op";
    }
  }
  const char separator = name.find('/') == std::string::npos ? '.' : '/';
  std::size_t start = 0;
  for (std::size_t end = name.find(separator);
       end != std::string::npos && scope.parts.size() < kDeepestScope;
       end = name.find(separator, end + 1)) {
    // An index stays with its list: "layers.0" is one scope, and "x.1" is in none.
    const std::size_t digitsEnd = name.find_first_not_of("0123456789", end + 1);
    if (separator == '.' && digitsEnd != end + 1 &&
        (digitsEnd == std::string::npos || name[digitsEnd] == '.'))
      continue;
    if (end > start) scope.parts.emplace_back(start, end);
    start = end + 1;
  }
  return scope;
}

}  // namespace nom::converters::scene
