// From the nodes of a graph or a function to the operators of a module.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "Attributes.h"
#include "Messages.h"
#include "Notes.h"
#include "nomnigraph/Internal/HashIndex.h"
#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::onnx {

/// What all graphs of one file share.
struct ReadContext {
  Source& source;
  const repr::Registry& registry;
  std::int64_t irVersion = 0;
  /// Functions and unknown operators, by their qualified name and overload.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const repr::OpDef>> operators;
};

class GraphReader {
 public:
  GraphReader(ReadContext& context, repr::NNModule& module) : context_(context), module_(module) {}

  /// The values that are `named` become the operands of a prim::Named.
  void readGraph(repr::Builder& builder, GraphMessage& graph, const NamedInNotes& named = {});
  void readFunction(repr::Builder& builder, const Views& inputs, Views& nodes,
                    const Views& outputs);

 private:
  struct Name {
    NodeId value = kNoId;
    /// Its ValueInfoProto, if it has one.
    std::string_view declaration;
  };

  void readInputs(repr::Builder& builder, const GraphMessage& graph);
  /// An initializer that training changes is no constant. Returns those that became inputs.
  repr::Strings addTrainedInputs(repr::Builder& builder, const NamedInNotes& named);
  void keepNamed(repr::Builder& builder, const NamedInNotes& named, repr::Strings unlisted);
  void readNodes(repr::Builder& builder, Views& nodes);
  void readNode(repr::Builder& builder, const NodeMessage& node,
                std::vector<repr::NodeRef>& operands);
  bool readConstant(repr::Builder& builder, const NodeMessage& node);
  void readResults(repr::Builder& builder, repr::NodeRef op, const NodeMessage& node);
  /// Null if the registry has none, or if the node calls one of the model's functions.
  const repr::OpDef* registered(const NodeMessage& node) const;
  const repr::OpDef& functionOrUnknown(const NodeMessage& node);

  /// In any scope, or in the innermost alone. Null if there is none.
  repr::NodeRef find(std::string_view name) const;
  repr::NodeRef findHere(std::string_view name) const;
  /// Returns the name's declaration, which may be empty.
  std::string_view define(std::string_view name, repr::NodeRef value);

  ReadContext& context_;
  repr::NNModule& module_;
  std::vector<NameMap<Name>> scopes_;
  std::vector<std::string_view> declarations_;
};

}  // namespace nom::onnx
