// Walks a script in order, and builds what each operator means in another module.
#pragma once

#include <unordered_map>

#include "Aliases.h"
#include "Call.h"
#include "Form.h"

namespace nom::transforms::lowering {

class Lowerer {
 public:
  explicit Lowerer(const repr::NNModule& script);

  /// Gives the script's results for these inputs. Throws Refused.
  Items lowerGraph(Builder& e, const Items& inputs);

 private:
  Items lowerBlock(Builder& e, const repr::Block& block, const Items& arguments);
  Items lowerOperator(Call& call);
  Items lowerRow(Call& call, const Row& row);
  Items lowerInPlace(Call& call, const Row& row);
  Items read(Builder& e, const Nodes& values);
  void bind(Builder& e, const Nodes& values, const Items& items, const Storages& shared = {});

  // In Control.cpp.
  Items lowerWithBlocks(Call& call);
  Items lowerIf(Call& call);
  Items lowerLoop(Call& call);
  /// The objects from outside that the blocks of `op` change in place. They cross like results.
  Items changedInside(NodeRef op) const;
  /// Takes the operator's results as `forms` say, the last of them as the new `changed` objects.
  Items finish(Call& call, NodeRef op, std::size_t resultCount, const std::vector<Form>& forms,
               const Items& changed);
  void assign(Object& object, const Object& source, int depth);

  const repr::NNModule& script_;
  Aliases aliases_;
  std::unordered_map<NodeRef, Item> items_;
  /// A loop's body is lowered until its types settle, which nested loops could make endless.
  std::size_t stepsLeft_;
};

}  // namespace nom::transforms::lowering
