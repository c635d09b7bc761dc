#include "ExternalData.h"

#include <algorithm>
#include <array>
#include <optional>

#include "Wire.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Module.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::onnx {
namespace {

/// A field through which tensors can be reached.
struct Way {
  Message from;
  Tag tag;
  Message to;
};

constexpr auto kWays = std::to_array<Way>({
    {Message::Model, model::kGraph, Message::Graph},
    {Message::Model, model::kTraining, Message::Training},
    {Message::Model, model::kFunction, Message::Function},
    {Message::Training, training::kInitialization, Message::Graph},
    {Message::Training, training::kAlgorithm, Message::Graph},
    {Message::Function, function::kNode, Message::Node},
    {Message::Function, function::kAttributeWithDefault, Message::Attribute},
    {Message::Graph, graph::kNode, Message::Node},
    {Message::Graph, graph::kInitializer, Message::Tensor},
    {Message::Graph, graph::kSparseInitializer, Message::Sparse},
    {Message::Node, node::kAttribute, Message::Attribute},
    {Message::Attribute, attribute::kTensor, Message::Tensor},
    {Message::Attribute, attribute::kTensors, Message::Tensor},
    {Message::Attribute, attribute::kGraph, Message::Graph},
    {Message::Attribute, attribute::kGraphs, Message::Graph},
    {Message::Attribute, attribute::kSparseTensor, Message::Sparse},
    {Message::Attribute, attribute::kSparseTensors, Message::Sparse},
    {Message::Sparse, sparse_tensor::kValues, Message::Tensor},
    {Message::Sparse, sparse_tensor::kIndices, Message::Tensor},
});

/// Gives a tensor's new bytes, or nothing to leave it alone.
using Change = FunctionRef<std::optional<std::string>(std::string_view)>;

/// The message with its tensors changed, or nothing if none was.
std::optional<std::string> changed(std::string_view message, Message kind, Change change,
                                   int depth = 0) {
  if (kind == Message::Tensor) return change(message);
  if (kind == Message::Graph && depth++ > repr::kMaxBlockDepth)
    fail("blocks nest more than {} deep", repr::kMaxBlockDepth);
  std::optional<std::string> result;
  for (Fields field(message); field.next();) {
    const auto* const way = std::ranges::find_if(
        kWays, [&](const Way& each) { return each.from == kind && each.tag == field.tag(); });
    const std::optional<std::string> inner =
        way == kWays.end() ? std::nullopt : changed(field.bytes(), way->to, change, depth);
    if (inner) {
      if (!result) result.emplace(message.data(), field.raw().data());
      putBytes(*result, field.tag(), *inner);
    } else if (result) {
      *result += field.raw();
    }
  }
  return result;
}

}  // namespace

std::string withDataInside(std::string_view message, Message kind, Source& source) {
  const auto bringIn = [&](std::string_view each) -> std::optional<std::string> {
    if (!externalLocation(each)) return std::nullopt;
    const DecodedTensor decoded = decodeTensor(each, source);
    return encodeTensor(decoded.name, decoded.data, decoded.notes);
  };
  std::optional<std::string> result = changed(message, kind, bringIn);
  return result ? std::move(*result) : std::string(message);
}

std::set<std::string_view> dataLocations(std::string_view model) {
  std::set<std::string_view> locations;
  changed(model, Message::Model, [&](std::string_view each) {
    if (const auto location = externalLocation(each)) locations.insert(*location);
    return std::optional<std::string>();
  });
  return locations;
}

}  // namespace nom::onnx
