#include "Inputs.h"

#include <algorithm>
#include <filesystem>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Script.h"

namespace nom::cli {
namespace fs = std::filesystem;
using namespace repr;
namespace {

bool hasInput(const NNModule& module, std::string_view name) {
  return std::ranges::count(module.inputs(), name, nn::getName) > 0;
}

Feeds readArchive(const std::string& path, const NNModule& module) {
  Feeds feeds;
  for (auto& [name, data] : converters::loadTensors(path)) {
    try {
      module.inputNamed(name);
    } catch (const Error& error) {
      fail("{}: {}{}", path, error.what(),
           name.starts_with("arr_") ? ". Name each array, as in numpy.savez(file, x=x)" : "");
    }
    if (!feeds.emplace(name, std::move(data)).second)
      fail("{} gives the input '{}' a second time", path, name);
  }
  if (feeds.empty()) fail("{} holds no array", path);
  return feeds;
}

Feeds readFolder(const std::string& folder, const NNModule& module) {
  std::vector<std::string> required;
  for (const NodeRef input : module.inputs()) {
    if (!nn::get<Tensor>(input)->getDefault()) required.push_back(nn::getName(input));
  }
  Feeds feeds;
  for (std::size_t index = 0;; ++index) {
    const fs::path path = fs::path(folder) / fmt::format("input_{}.pb", index);
    if (!fs::exists(path)) {
      if (index >= module.inputs().size()) break;
      continue;
    }
    auto [name, data] = converters::loadTensor(path);
    if (!hasInput(module, name)) {
      if (index >= required.size())
        fail("{} is one input too many: the model takes {}", path.string(), required.size());
      name = required[index];
    }
    if (!feeds.emplace(name, std::move(data)).second)
      fail("{} gives the input '{}' a second time", path.string(), name);
  }
  if (feeds.empty() && !required.empty())
    fail("{} has no input_0.pb, for the input '{}'", folder, required.front());
  return feeds;
}

void makeFolder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder, error.message());
}

}  // namespace

Flag modelFlag(std::string& path, bool isRequired) {
  return {.names = "IN",
          .target = &path,
          .help = "The model: ONNX, or IR text",
          .isRequired = isRequired};
}

Flag rulesFlag(std::vector<std::string>& paths) {
  return {"--rules", &paths, "FILE", "Your rules; may repeat"};
}

Flag dataFlag(std::string& path) {
  return {"--data", &path, "DIR|FILE.npz", "Inputs from DIR/input_K.pb, or from NumPy's archive"};
}

NNModule readModel(const std::string& path, Console& console) {
  console.doing("reading the model");
  return converters::loadModel(path, console.extensions.rules.registry());
}

repr::NNModule readOnnxForm(const std::string& path, Console& console) {
  return tasks::inOnnxForm(readModel(path, console));
}

rules::RuleSet readRules(const std::vector<std::string>& paths, const Console& console) {
  rules::RuleSet rules = console.extensions.rules;
  for (const std::string& path : paths) rules.load(path);
  return rules;
}

void writeModel(const NNModule& module, const std::string& path, Console& console) {
  console.doing("writing the model");
  const fs::path data = converters::saveModel(module, path);
  if (!data.empty() && data != path + ".data") {
    console.notice(fmt::format("the weights are in {}, as another model may need {}.data",
                               data.string(), path));
  }
}

Feeds readData(const std::string& path, const NNModule& module) {
  if (path.empty()) return {};
  return fs::is_directory(path) ? readFolder(path, module) : readArchive(path, module);
}

std::pair<std::string, std::string> splitAssignment(const std::string& text, const NNModule& module,
                                                    std::string_view usage) {
  std::size_t cut = text.find('=');
  if (cut == std::string::npos)
    throw UsageError(fmt::format("'{}' lacks a name: write {}", text, usage));
  for (std::size_t at = cut; at != std::string::npos; at = text.find('=', at + 1)) {
    if (hasInput(module, text.substr(0, at))) cut = at;
  }
  return {nn::getName(module.inputNamed(text.substr(0, cut))), text.substr(cut + 1)};
}

std::vector<Flag> RunFlags::flags() {
  return watch.after({
      modelFlag(model, false),
      {"--input", &inputs, "NAME=FILE", "An input, as .npy or .pb; may repeat"},
      dataFlag(dataPath),
      {"--out-dir", &outputFolder, "DIR", "Write the outputs to DIR/output_K.pb"},
      rulesFlag(rulesFiles),
      {"--device", &device, "cpu|cuda", "Where to run; the default is cpu", {"cpu", "cuda"}},
      {"--threads", &threads, "N", "The default is one for each processor"},
      {"--seed", &seed, "N", "Draw the same random numbers each time", {}, 0},
      {"--no-fuse", &noFuse, "", "Give each operator a kernel of its own"},
      {"--dump-kernels", &kernelFolder, "DIR", "Write each fused group as CUDA C++; needs no GPU"},
  });
}

NNModule RunFlags::readRunnable(const CompileOptions& options, Console& console,
                                Feeds& feeds) const {
  NNModule module = readModel(model, console);
  feeds = readFeeds(module);
  transforms::prepareScript(module, {.rules = options.rules},
                            {.samples = feeds, .fixSizes = true, .opset = kNewestOpset});
  return module;
}

Feeds RunFlags::readFeeds(const NNModule& module) const {
  Feeds feeds = readData(dataPath, module);
  for (const std::string& each : inputs) {
    const auto [name, path] = splitAssignment(each, module, "--input NAME=FILE");
    feeds[name] = converters::loadTensor(path).data;
  }
  return feeds;
}

CompileOptions RunFlags::compileOptions(const Console& console) const {
  return {.threads = threads,
          .fuse = !noFuse,
          .rules = readRules(rulesFiles, console),
          .device = device == "cuda" ? Device::Cuda : Device::Cpu,
          .skip = watch.skipped(),
          .seed = seed < 0 ? std::nullopt : std::optional<std::uint64_t>(seed)};
}

std::vector<std::string> RunFlags::dumpKernels(const NNModule& module,
                                               const CompileOptions& options) const {
  std::vector<std::string> files;
  if (kernelFolder.empty()) return files;
  const std::vector<std::string> sources = cudaSources(module, options);
  makeFolder(kernelFolder);
  for (const std::string& source : sources) {
    files.push_back(fs::path(kernelFolder) / fmt::format("kernel_{}.cu", files.size()));
    writeFile(files.back(), source);
  }
  return files;
}

void RunFlags::writeOutputs(const NNModule& module, const std::vector<TensorData>& outputs) const {
  if (outputFolder.empty()) return;
  makeFolder(outputFolder);
  for (std::size_t index = 0; const NodeRef output : module.outputs()) {
    converters::saveTensor({nn::getName(output), outputs[index]},
                           fs::path(outputFolder) / fmt::format("output_{}.pb", index));
    ++index;
  }
}

}  // namespace nom::cli
