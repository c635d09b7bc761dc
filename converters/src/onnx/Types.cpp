#include "Types.h"

#include "Wire.h"

namespace nom::onnx {
namespace {

Dim decodeDim(std::string_view message) {
  for (Fields field(message); field.next();) {
    // Converters mark a dynamic size in many ways, and none of those promises that two are equal.
    if (field.tag() == type::kDimValue && field.integer() >= 0) return field.integer();
    if (field.tag() != type::kDimParam) continue;
    const std::string_view name = field.bytes();
    if (!name.empty() && name != "?" && name != "None" && name != "-1") {
      return Dim::named(std::string(name));
    }
  }
  return {};
}

Type decodeTensorType(std::string_view message) {
  DType dtype = DType::Unknown;
  std::optional<Dims> dims;
  for (Fields field(message); field.next();) {
    if (field.tag() == type::kElementType && field.integer() > 0 && field.integer() <= UINT8_MAX) {
      dtype = static_cast<DType>(field.integer());
    } else if (field.tag() == type::kShape) {
      dims.emplace();
      for (Fields dim(field.bytes()); dim.next();) {
        if (dim.tag() == type::kDim) dims->push_back(decodeDim(dim.bytes()));
      }
    }
  }
  return dims ? Type(dtype, std::move(*dims)) : Type(dtype);
}

}  // namespace

Type decodeType(std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.tag() == type::kTensor) return decodeTensorType(field.bytes());
    if (field.tag() != type::kSequence) continue;
    const std::string_view element =
        findBytes(findBytes(field.bytes(), type::kElementType), type::kTensor);
    if (!element.empty()) return Type::sequenceOf(decodeTensorType(element).dtype());
  }
  return {};
}

std::string encodeType(const Type& type) {
  if (type.dtype() == DType::Unknown) return "";
  std::string tensorType;
  putInteger(tensorType, type::kElementType, static_cast<std::int64_t>(type.dtype()));
  if (type.hasRank()) {
    std::string shape;
    for (const Dim& dim : type.dims()) {
      std::string entry;
      if (const auto size = dim.constant()) putInteger(entry, type::kDimValue, *size);
      if (const auto name = dim.name()) putBytes(entry, type::kDimParam, *name);
      putBytes(shape, type::kDim, entry);
    }
    putBytes(tensorType, type::kShape, shape);
  }
  std::string message;
  putBytes(message, type::kTensor, tensorType);
  if (type.kind() != Type::Kind::Sequence) return message;

  std::string sequence, outer;
  putBytes(sequence, type::kElementType, message);
  putBytes(outer, type::kSequence, sequence);
  return outer;
}

}  // namespace nom::onnx
