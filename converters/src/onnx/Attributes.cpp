#include "Attributes.h"

#include <cstring>

#include "ExternalData.h"
#include "Wire.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::onnx {
namespace {

using namespace attribute;
using repr::AttributeValue;

void appendFloats(std::string_view bytes, repr::Floats& floats) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, bytes.data() + at, sizeof value);
    floats.push_back(value);
  }
}

struct Encoder {
  std::string& out;

  void operator()(std::monostate /*none*/) const { fail("an attribute has no value"); }
  void operator()(std::int64_t value) const { putInteger(out, kInt, value); }
  void operator()(double value) const { putFloat(out, kFloat, static_cast<float>(value)); }
  void operator()(const std::string& text) const { putBytes(out, kString, text); }
  void operator()(const TensorData& data) const { putBytes(out, kTensor, encodeTensor("", data)); }
  void operator()(const repr::AttributeRef& ref) const { putBytes(out, kRefName, ref.name); }
  void operator()(const repr::Ints& values) const {
    for (const std::int64_t value : values) putInteger(out, kInts, value);
  }
  void operator()(const repr::Floats& values) const {
    for (const double value : values) putFloat(out, kFloats, static_cast<float>(value));
  }
  void operator()(const repr::Strings& texts) const {
    for (const std::string& text : texts) putBytes(out, kStrings, text);
  }
};

}  // namespace

DecodedAttribute decodeAttribute(std::string_view message, Source& source, bool keepBytes) {
  DecodedAttribute result;
  int type = 0, seen = 0;
  std::int64_t integer = 0;
  repr::Ints integers;
  repr::Floats number, numbers;
  repr::Strings texts;
  std::string_view text, tensorMessage, refName;
  for (Fields field(message); field.next();) {
    if (field.tag() >= kFloat && field.tag() <= kGraphs) seen = typeOf(field.tag());
    switch (field.tag()) {
      case kName: result.attribute.name = field.bytes(); break;
      case kType: type = static_cast<int>(field.integer()); break;
      case kRefName: refName = field.bytes(); break;
      case kFloat: appendFloats(field.fixed(4), number); break;
      case kInt: integer = field.integer(); break;
      case kString: text = field.bytes(); break;
      case kTensor: tensorMessage = field.bytes(); break;
      case kFloats: appendFloats(field.fixed(4), numbers); break;
      case kInts: field.forEachInteger([&](std::int64_t each) { integers.push_back(each); }); break;
      case kStrings: texts.emplace_back(field.bytes()); break;
      case kGraph:
      case kGraphs: result.graphs.push_back(field.bytes()); break;
      default: keepBytes = true;
    }
  }
  if (type == 0) type = seen;  // the oldest files do not say
  result.isList = type == typeOf(kGraphs);

  AttributeValue& value = result.attribute.value;
  switch (refName.empty() ? type : 0) {
    case typeOf(kFloat): value = number.empty() ? 0.0 : number.back(); break;
    case typeOf(kInt): value = integer; break;
    case typeOf(kString): value = std::string(text); break;
    case typeOf(kFloats): value = std::move(numbers); break;
    case typeOf(kInts): value = std::move(integers); break;
    case typeOf(kStrings): value = std::move(texts); break;
    case typeOf(kTensor): value = decodeTensor(tensorMessage, source).data; break;
    default:
      if (!refName.empty()) value = repr::AttributeRef{std::string(refName), type};
      keepBytes = refName.empty();
  }
  if (keepBytes && result.graphs.empty())
    result.attribute.preserved = withDataInside(message, Message::Attribute, source);
  return result;
}

std::string encodeAttribute(const repr::Attribute& attribute) {
  if (!attribute.preserved.empty()) return attribute.preserved;
  std::string message;
  putBytes(message, kName, attribute.name);
  std::visit(Encoder{message}, attribute.value);
  putInteger(message, kType, attributeTypeOf(attribute.value));
  return message;
}

int attributeTypeOf(const AttributeValue& value) {
  if (const auto* ref = std::get_if<repr::AttributeRef>(&value)) return ref->type;
  if (std::holds_alternative<std::int64_t>(value)) return typeOf(kInt);
  if (std::holds_alternative<std::string>(value)) return typeOf(kString);
  if (std::holds_alternative<repr::Ints>(value)) return typeOf(kInts);
  if (std::holds_alternative<repr::Floats>(value)) return typeOf(kFloats);
  if (std::holds_alternative<repr::Strings>(value)) return typeOf(kStrings);
  if (std::holds_alternative<TensorData>(value)) return typeOf(kTensor);
  return typeOf(kFloat);
}

}  // namespace nom::onnx
