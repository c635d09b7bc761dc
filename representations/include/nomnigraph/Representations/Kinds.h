// C++ names for the rows of the operator table, and casts among the kinds of Value.
//
//   graph.createNode(std::make_unique<Relu>());
//   if (nn::is<TableOperator<"Gelu">>(node)) ...
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include "nomnigraph/Representations/Queries.h"

namespace nom::repr {
namespace detail {

template <std::size_t kSize>
struct OperatorName {
  constexpr OperatorName(const char (&literal)[kSize]) : text(std::to_array(literal)) {}
  std::array<char, kSize> text;
};

template <typename T>
concept NamesRow = requires { T::row(); };

}  // namespace detail

/// Any operator of this name is one, however it was made. Using an unknown name throws.
template <detail::OperatorName kName>
class TableOperator final : public NeuralNetOperator {
 public:
  explicit TableOperator(Attributes attributes = {})
      : NeuralNetOperator(ValueKind::Operator, row(), std::move(attributes)) {}

  static const OpDef& row() {
    static const OpDef& found = operatorNamed(kName.text.data());
    return found;
  }
  static bool classof(const Value* value) {
    const NNKind kind{row().key};
    return NeuralNetOperator::classof(value) &&
           static_cast<const NeuralNetOperator*>(value)->getKind() == kind;
  }
};

using Add = TableOperator<"Add">;
using AveragePool = TableOperator<"AveragePool">;
using BatchNormalization = TableOperator<"BatchNormalization">;
using Clip = TableOperator<"Clip">;
using Concat = TableOperator<"Concat">;
using Conv = TableOperator<"Conv">;
using ConvTranspose = TableOperator<"ConvTranspose">;
using Flatten = TableOperator<"Flatten">;
using MaxPool = TableOperator<"MaxPool">;
using Relu = TableOperator<"Relu">;
using Reshape = TableOperator<"Reshape">;
using Slice = TableOperator<"Slice">;
using Softmax = TableOperator<"Softmax">;
using Sum = TableOperator<"Sum">;

/// What a cast to T points at. A Relu that was read from a file is a plain NeuralNetOperator.
template <typename T>
using Held = std::conditional_t<detail::NamesRow<T>, NeuralNetOperator, T>;

/// Each takes a `Value*` or a node's `data()`.
template <typename T>
bool isa(const auto& value) {
  return value && T::classof(&*value);
}
/// Null unless it is a T.
template <typename T>
auto* dyn_cast(const auto& value) {
  constexpr bool kIsConst = std::is_const_v<std::remove_reference_t<decltype(*value)>>;
  using Target = std::conditional_t<kIsConst, const Held<T>, Held<T>>;
  return isa<T>(value) ? static_cast<Target*>(&*value) : nullptr;
}
template <typename T>
auto* cast(const auto& value) {
  if (!isa<T>(value)) throw Error("cast: this value is something else; ask isa first");
  return dyn_cast<T>(value);
}

namespace nn {

template <typename T>
  requires detail::NamesRow<T>
NeuralNetOperator* get(const NodeRef& node) {
  if (!is<T>(node)) throw Error("nn::get: this node is no " + T::row().name + "; ask nn::is first");
  return get<NeuralNetOperator>(node);
}

}  // namespace nn
}  // namespace nom::repr
