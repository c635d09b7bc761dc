// Defining ONNX Runtime's own operators. No table has their schemas, so each states its signature.
#pragma once

#include "Bodies.h"

namespace nom::repr::rows {

/// A name without a domain is in com.microsoft, unless it starts with `::`.
inline void addContribOperator(Registry& registry, OpDef def) {
  def.name = def.name.starts_with("::") ? def.name.substr(2) : "com.microsoft::" + def.name;
  def.traits = def.traits | Trait::Contrib;
  registry.add(std::move(def));
}

inline OperandDef omissible(OperandDef operand) {
  operand.count = OperandDef::Count::Optional;
  return operand;
}
inline OperandDef integers(const char* name) {
  OperandDef operand(name);
  operand.role = OperandDef::Role::Index;
  return operand;
}
/// A node that gives this operand is read as an unknown operator.
inline OperandDef unreadOperand(const char* name) {
  OperandDef operand = omissible(In(name).free());
  operand.since = kUnread;
  return operand;
}

inline AttributeDef intAttribute(const char* name, std::int64_t value) {
  return {name, Kind::Int, value};
}
inline AttributeDef floatAttribute(const char* name, double value) {
  return {name, Kind::Float, static_cast<double>(static_cast<float>(value))};
}
inline AttributeDef requiredInt(const char* name) {
  return {.name = name, .kind = Kind::Int, .required = true};
}
/// A node that gives this attribute any other value is read as an unknown operator.
inline AttributeDef only(const char* name, AttributeValue value) {
  return {.name = name, .defaultValue = std::move(value), .since = kUnread};
}

}  // namespace nom::repr::rows
