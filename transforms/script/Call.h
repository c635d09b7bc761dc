// The table of script operators that can be lowered, and what a row has to work with.
//
// A new operator is one `add` in one of the files that fill the table. Its in-place form follows.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "Objects.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Promotion.h"

namespace nom::transforms::lowering {

/// One operator of a script. Each accessor throws if the operand is of another kind, which is how
/// an overload that a row does not know, such as one with `out=`, is refused.
class Call : public Builder {
 public:
  Call(const Builder& emitter, NodeRef scriptOp, Items given)
      : Builder(emitter), source(scriptOp), operands(std::move(given)) {}

  /// None beyond the last.
  Kind kind(std::size_t index) const;
  bool has(std::size_t index) const { return kind(index) != Kind::None; }
  bool hasTensor() const;
  const Object& object(std::size_t index, std::initializer_list<Kind> kinds) const;

  NodeRef tensorAt(std::size_t index) const { return object(index, {Kind::Tensor}).value; }
  NodeRef numberAt(std::size_t index) const { return object(index, {Kind::Number}).value; }
  /// A tensor or a number, in that element type.
  NodeRef valueAs(std::size_t index, DType dtype);
  /// An int, or an int[], that may be computed at run time.
  NodeRef indexAt(std::size_t index) const;
  NodeRef listAt(std::size_t index) const { return object(index, {Kind::IntList}).value; }

  /// These must be known ahead. Those with a fallback take it for None.
  std::int64_t intAt(std::size_t index) const;
  double floatAt(std::size_t index, double fallback) const;
  bool flagAt(std::size_t index) const { return floatAt(index, 0) != 0; }
  /// Takes a single int too.
  Ints intsAt(std::size_t index) const;
  std::string textAt(std::size_t index, const char* fallback) const;
  DType dtypeAt(std::size_t index, DType fallback) const;

  /// The element type that PyTorch gives to an operation on these operands.
  DType promoted(std::initializer_list<std::size_t> indices) const;
  const repr::AttributeValue& attribute(std::string_view name) const;
  std::int64_t intAttribute(std::string_view name) const;

  NodeRef source;
  Items operands;

 private:
  const TensorData& known(std::size_t index, NodeRef value) const;
};

struct Row {
  /// The least and the most operands.
  std::size_t least, most;
  /// For an operator with several results, it gives a tuple.
  std::function<Item(Call&)> lower;
  /// Whether the result may share memory with the first operand.
  bool isView = false;
};

class Table {
 public:
  static constexpr std::size_t kAny = SIZE_MAX;

  /// `names` has spaces between them; one without a namespace is in aten::.
  void add(std::string_view names, std::size_t least, std::size_t most,
           std::function<Item(Call&)> lower);
  void addView(std::string_view names, std::size_t least, std::size_t most,
               std::function<Item(Call&)> lower);
  /// For an operator that changes its first operand, the row gives the new contents.
  const Row* find(std::string_view kind) const;

 private:
  void put(std::string_view names, const Row& row);

  std::map<std::string, Row, std::less<>> rows_;
};

const Table& table();

void addArithmetic(Table& table);
void addActivations(Table& table);
void addReductions(Table& table);
void addLayers(Table& table);
void addMovement(Table& table);
void addCreation(Table& table);
void addContainers(Table& table);

/// Joins two int[], or two lists of which the second has a known length.
Item joinLists(Call& c);

/// PyTorch's number for an element type.
std::int64_t scalarTypeOf(DType dtype);

}  // namespace nom::transforms::lowering
