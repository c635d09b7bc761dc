#include "ExternalData.h"
#include "Functions.h"
#include "Model.h"
#include "Wire.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom {

repr::NNModule onnx::readModel(Source source, const repr::Registry& registry) {
  repr::ModelInfo info;
  GraphMessage graph;
  bool hasGraph = false;
  Views functions;
  for (Fields field(source.file().bytes); field.next();) {
    switch (field.tag()) {
      case model::kIrVersion: info.irVersion = field.integer(); break;
      case model::kOpsetImport: readOpsetImport(field.bytes(), info.domains); break;
      case model::kFunction: functions.push_back(field.bytes()); break;
      case model::kGraph:
        graph.merge(field.bytes());
        hasGraph = true;
        break;
      default: info.preserved += field.raw();
    }
  }
  if (!hasGraph) fail("it holds no graph: it is truncated, or not an ONNX model");
  // Opsets came with IR version 3. Exporters write them last, so a cut file may lack only them.
  if (info.domains.empty() && info.irVersion >= 3) fail("it names no opset: it may be truncated");

  info.preserved = withDataInside(info.preserved, Message::Model, source);
  const NamedInNotes named = namesInNotes(info.preserved, graph.rest);

  repr::NNModule module(standardOpset(info.domains, 1));
  ReadContext context{source, registry, info.irVersion};
  info.functions = readFunctions(functions, module.opset, context);
  repr::Builder builder(module);
  GraphReader(context, module).readGraph(builder, graph, named);

  std::error_code ignored;
  info.sourceFile = std::filesystem::canonical(source.path(), ignored).string();
  info.dataFiles = source.dataPaths();
  module.info = std::move(info);
  return module;
}

repr::NNModule converters::parseOnnx(std::string bytes, const repr::Registry& registry) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return onnx::readModel({{*owner, owner}, {}}, registry);
}

}  // namespace nom
