// What several commands read: a model, rules, tensors.
#pragma once

#include <string>
#include <vector>

#include "Command.h"
#include "WatchFlags.h"
#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::cli {

/// With --list, a command needs no model.
Flag modelFlag(std::string& path, bool isRequired = true);
Flag rulesFlag(std::vector<std::string>& paths);
Flag dataFlag(std::string& path);

repr::NNModule readModel(const std::string& path, Console& console);
/// The same, with TorchScript lowered to ONNX's operators.
repr::NNModule readOnnxForm(const std::string& path, Console& console);
/// The program's own rules, and then those of the files.
rules::RuleSet readRules(const std::vector<std::string>& paths, const Console& console);
/// An `.npz` by its names, or FOLDER/input_K.pb: by the tensor's name if the model has it, else by
/// position.
Feeds readData(const std::string& path, const repr::NNModule& module);
/// Says so if the weights could not go to PATH.data.
void writeModel(const repr::NNModule& module, const std::string& path, Console& console);

/// "NAME=VALUE", cut in two. A name may hold '=' itself.
std::pair<std::string, std::string> splitAssignment(const std::string& text,
                                                    const repr::NNModule& module,
                                                    std::string_view usage);

/// The flags that `run` and `bench` share.
struct RunFlags {
  std::vector<Flag> flags();
  /// IR text is lowered for the inputs that are given.
  repr::NNModule readRunnable(const CompileOptions& options, Console& console, Feeds& feeds) const;
  Feeds readFeeds(const repr::NNModule& module) const;
  CompileOptions compileOptions(const Console& console) const;
  /// If there is an output folder.
  void writeOutputs(const repr::NNModule& module, const std::vector<TensorData>& outputs) const;
  /// If there is a kernel folder. Returns the files that it wrote.
  std::vector<std::string> dumpKernels(const repr::NNModule& module,
                                       const CompileOptions& options) const;

  std::string model, dataPath, outputFolder, kernelFolder, device = "cpu";
  std::vector<std::string> inputs, rulesFiles;
  int threads = 0;
  /// -1 for none.
  int seed = -1;
  bool noFuse = false;
  WatchFlags watch;
};

}  // namespace nom::cli
