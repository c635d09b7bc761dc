#include "Notes.h"

#include "Messages.h"
#include "Wire.h"

namespace nom::onnx {
namespace {

void addReadByGraph(std::string_view message, std::set<std::string>& names) {
  GraphMessage graph;
  graph.merge(message);
  NodeMessage node;
  for (const std::string_view each : graph.nodes) {
    node.parse(each);
    appendCaptures(node, 0, node.inputs);
    for (const std::string_view name : node.inputs) names.emplace(name);
  }
  for (const std::string_view each : graph.outputs)
    names.emplace(findBytes(each, value_info::kName));
}

void addTraining(std::string_view message, NamedInNotes& named) {
  for (Fields field(message); field.next();) {
    if (field.tag() == training::kAlgorithm) addReadByGraph(field.bytes(), named.all);
    if (field.tag() != training::kInitializationBinding && field.tag() != training::kUpdateBinding)
      continue;
    named.all.emplace(findBytes(field.bytes(), entry::kKey));
    named.trained.emplace(findBytes(field.bytes(), entry::kKey));
  }
}

void addAnnotation(std::string_view message, std::set<std::string>& names) {
  for (Fields field(message); field.next();) {
    if (field.tag() == annotation::kTensorName) names.emplace(field.bytes());
    if (field.tag() == annotation::kParameters)
      names.emplace(findBytes(field.bytes(), entry::kValue));
  }
}

}  // namespace

NamedInNotes namesInNotes(std::string_view modelFields, std::string_view graphFields) {
  NamedInNotes named;
  for (Fields field(modelFields); field.next();) {
    if (field.tag() == model::kTraining) addTraining(field.bytes(), named);
  }
  for (Fields field(graphFields); field.next();) {
    if (field.tag() == graph::kAnnotation) addAnnotation(field.bytes(), named.all);
  }
  return named;
}

const repr::OpDef& namedOperator() {
  static const repr::OpDef& kNamed = repr::operatorNamed("prim::Named");
  return kNamed;
}

}  // namespace nom::onnx
