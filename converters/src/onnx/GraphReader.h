// From the nodes of a graph or a function to the operators of a module.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "Attributes.h"
#include "Messages.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::onnx {

/// What all graphs of one file share.
struct ReadContext {
  Source& source;
  std::int64_t irVersion = 0;
  /// Functions and unknown operators, by their qualified name and overload.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const repr::OpDef>> operators;
};

class GraphReader {
 public:
  GraphReader(ReadContext& context, repr::NNModule& module) : context_(context), module_(module) {}

  void readGraph(repr::Builder& builder, GraphMessage& graph);
  void readFunction(repr::Builder& builder, const Views& inputs, Views& nodes,
                    const Views& outputs);

 private:
  struct Scope {
    std::unordered_map<std::string_view, NodeId> values;
    /// The ValueInfoProto for each name that has one.
    std::unordered_map<std::string_view, std::string_view> declarations;
  };

  void readInputs(repr::Builder& builder, const GraphMessage& graph);
  void readNodes(repr::Builder& builder, Views& nodes);
  void readNode(repr::Builder& builder, const NodeMessage& node,
                std::vector<repr::NodeRef>& operands);
  bool readConstant(repr::Builder& builder, const NodeMessage& node);
  void readResults(repr::Builder& builder, repr::NodeRef op, const NodeMessage& node);
  const repr::OpDef& outsideTable(const NodeMessage& node);

  repr::NodeRef find(std::string_view name) const;
  void define(std::string_view name, repr::NodeRef value);
  /// Applies what the graph declares of a value, as far as that can be trusted.
  void applyDeclaration(repr::NodeRef value);

  ReadContext& context_;
  repr::NNModule& module_;
  std::vector<Scope> scopes_;
};

}  // namespace nom::onnx
