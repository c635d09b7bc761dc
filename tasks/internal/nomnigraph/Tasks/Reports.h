// What is said of a model, and of a pipeline.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "nomnigraph/Tasks/Account.h"
#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::tasks {

using OperatorCounts = std::map<std::string, std::size_t>;
OperatorCounts countOperators(const repr::NNModule& module);
std::size_t totalOf(const OperatorCounts& counts);
Json toJson(const auto& counts) {
  Json json;
  for (const auto& [name, count] : counts) json.set(name, count);
  return json;
}

/// "2 Gather, 1 Transpose".
std::string countedNames(const std::vector<std::string>& names);

/// The inputs and the outputs with their types, printed and put into `json`.
void printInterface(Account& account, const repr::NNModule& module, Json& json,
                    std::size_t indent = 0);
void reportUnknown(Account& account, const repr::NNModule& module);
/// What `nom info` prints.
void describeModel(Account& account, const repr::NNModule& module);
/// What `--list` prints.
void listPipeline(Account& account, const transforms::Pipeline& pipeline);

}  // namespace nom::tasks
