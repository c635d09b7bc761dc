#include <algorithm>
#include <array>
#include <optional>

#include "Composites.h"
#include "DataFile.h"
#include "Functions.h"
#include "GraphWriter.h"
#include "Model.h"
#include "Wire.h"
#include "nomnigraph/Converters/Onnx.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"

namespace nom::onnx {
namespace fs = std::filesystem;
namespace {

using namespace repr;

constexpr std::size_t kLargestMessage = INT32_MAX;
constexpr std::size_t kSmallestExternal = 1024;
/// A page, as ONNX advises, so that runtimes can map each tensor.
constexpr std::size_t kExternalAlignment = 4096;

/// The IR version that came out with an opset. 4 is the first with initializers that are no inputs.
std::int64_t irVersionFor(int opset) {
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  return 4 + std::ranges::count_if(kFirstOpsets, [&](int first) { return opset >= first; });
}

/// A model as bytes, but for its weights, which are streamed from where they are.
class Encoding {
 public:
  explicit Encoding(const NNModule& given) {
    if (script::isScript(given)) {
      fail("TorchScript has no form in ONNX until it is lowered; call lowerScript first");
    }
    const std::optional<NNModule> inlined = withSpecialCallsInlined(given);
    const NNModule& module = inlined ? *inlined : given;
    const ModelInfo& info = module.info;
    Domains domains = info.domains;
    addDomains(module, domains);
    const EncodedFunctions functions = encodeFunctions(module, domains);
    constexpr std::int64_t kFirstWithFunctions = 8;
    const bool keepsVersion =
        info.irVersion != 0 && standardOpset(info.domains, module.opset) == module.opset;
    // A runtime that takes only an older opset refuses a newer version of the format too.
    const bool isLowered =
        module.opset < standardOpset(info.domains, module.opset) && info.functions.empty();
    const std::int64_t irVersion =
        std::max({isLowered ? 0 : info.irVersion, keepsVersion ? 0 : irVersionFor(module.opset),
                  functions.hasNewOnes ? kFirstWithFunctions : 0});
    putInteger(before_, model::kIrVersion, irVersion);
    if (info.irVersion == 0) putBytes(before_, model::kProducerName, "nomnigraph");
    before_ += info.preserved;
    // Before the graph, so that a file that was cut short never passes for a whole one.
    putOpsetImports(before_, model::kOpsetImport, domains);
    for (const std::string& each : functions.messages) putBytes(before_, model::kFunction, each);

    GraphWriter writer(module);
    writer.putMainGraph(graph_, irVersion < 4);
    for (const auto& [name, value] : writer.initializers()) {
      const Tensor& tensor = *nn::get<Tensor>(value);
      const TensorData& data = tensor.getConstant() ? *tensor.getConstant() : *tensor.getDefault();
      weights_.push_back({encodeTensorHead(name, data, tensor.getPreserved().dataNotes), data});
    }
  }

  bool fitsOneFile() const {
    std::size_t size = 0;
    stream("", [&](std::string_view bytes) { size += bytes.size(); });
    return size <= kLargestMessage;
  }
  bool hasLargeWeights() const { return std::ranges::any_of(weights_, &Weight::isLarge); }

  /// With a `location`, large weights are referred to where streamData puts them.
  void stream(std::string_view location, Sink sink) const {
    std::vector<std::pair<std::string, std::string_view>> fields;
    std::size_t size = graph_.size(), offset = 0;
    for (const Weight& weight : weights_) {
      std::string head = weight.head;
      std::string_view bytes = charsOf(weight.data);
      if (!location.empty() && weight.isLarge()) {
        putExternalPlace(head, location, offset, bytes.size());
        offset += bytes.size() + paddingAfter(bytes.size());
        bytes = {};
      } else {
        putDataHeader(head, weight.data);
      }
      std::string field;
      putHeader(field, graph::kInitializer, head.size() + bytes.size());
      size += fields.emplace_back(field + head, bytes).first.size() + bytes.size();
    }
    if (!location.empty() && before_.size() + size > kLargestMessage)
      fail("the graph exceeds 2 GB even without its weights");
    std::string start = before_;
    putHeader(start, model::kGraph, size);
    sink(start);
    sink(graph_);
    for (const auto& [head, bytes] : fields) {
      sink(head);
      sink(bytes);
    }
  }

  void streamData(Sink sink) const {
    std::size_t padding = 0;
    for (const Weight& weight : weights_) {
      if (!weight.isLarge()) continue;
      sink(std::string(std::exchange(padding, paddingAfter(weight.data.bytes().size())), '\0'));
      sink(charsOf(weight.data));
    }
  }

 private:
  struct Weight {
    bool isLarge() const {
      return data.dtype() != DType::String && data.bytes().size() >= kSmallestExternal;
    }

    std::string head;
    TensorData data;
  };
  static std::size_t paddingAfter(std::size_t size) { return -size % kExternalAlignment; }

  std::string before_, graph_;
  std::vector<Weight> weights_;
};

}  // namespace

fs::path writeModel(const NNModule& module, const fs::path& path) {
  const Encoding encoding(module);
  const bool wasExternal = !module.info.dataFiles.empty() && encoding.hasLargeWeights();
  if (wasExternal || !encoding.fitsOneFile()) {
    return writeWithDataFile(
        path, module.info, [&](Sink sink) { encoding.streamData(sink); },
        [&](std::string_view location, Sink sink) { encoding.stream(location, sink); });
  }
  AtomicFile file(path);
  encoding.stream("", [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  return {};
}

}  // namespace nom::onnx

std::string nom::converters::serializeOnnx(const repr::NNModule& module) {
  const onnx::Encoding encoding(module);
  if (!encoding.fitsOneFile()) fail("the model exceeds 2 GB; saveModel writes it with a data file");
  std::string bytes;
  encoding.stream("", [&](std::string_view piece) { bytes += piece; });
  return bytes;
}
