// Opset imports, and reading FunctionProto: a model's local functions are composite operators.
#pragma once

#include <string>
#include <vector>

#include "GraphReader.h"

namespace nom::onnx {

using Domains = std::vector<std::pair<std::string, std::int64_t>>;

void readOpsetImport(std::string_view message, Domains& domains);
/// The version of ONNX's own domain, or `fallback`.
int standardOpset(const Domains& domains, int fallback);
/// Lists the domains of a module's operators after those that are there, and updates ONNX's own.
void addDomains(const repr::NNModule& module, Domains& domains);
void putOpsetImports(std::string& out, std::uint32_t tag, const Domains& domains);

/// Defines each function in `context`, and returns them in the file's order.
std::vector<std::shared_ptr<const repr::OpDef>> readFunctions(const Views& messages, int opset,
                                                              ReadContext& context);

}  // namespace nom::onnx
