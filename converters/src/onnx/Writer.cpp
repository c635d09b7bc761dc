#include <algorithm>
#include <array>
#include <optional>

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
using Sink = FunctionRef<void(std::string_view)>;

constexpr std::size_t kLargestMessage = INT32_MAX;
constexpr std::size_t kSmallestExternal = 1024;
constexpr std::size_t kExternalAlignment = 64;

/// The IR version that came out with an opset. 4 is the first with initializers that are no inputs.
std::int64_t irVersionFor(int opset) {
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + std::ranges::count_if(kFirstOpsets, [&](int first) { return opset >= first; });
}

/// A model as bytes, but for its weights, which are streamed from where they are.
class Encoding {
 public:
  explicit Encoding(const NNModule& module) {
    if (script::isScript(module)) {
      fail("TorchScript has no form in ONNX until it is lowered; call lowerScript first");
    }
    const ModelInfo& info = module.info;
    Domains domains = info.domains;
    addDomains(module, domains);
    const EncodedFunctions functions = encodeFunctions(module, domains);
    constexpr std::int64_t kFirstWithFunctions = 8;
    const bool keepsVersion =
        info.irVersion != 0 && standardOpset(info.domains, module.opset) == module.opset;
    const std::int64_t irVersion =
        std::max({info.irVersion, keepsVersion ? 0 : irVersionFor(module.opset),
                  functions.hasNewOnes ? kFirstWithFunctions : 0});
    putInteger(before_, model::kIrVersion, irVersion);
    if (info.irVersion == 0) putBytes(before_, model::kProducerName, "nomnigraph");
    before_ += info.preserved;
    // Before the graph, so that a file that was cut short never passes for a whole one.
    putOpsetImports(before_, model::kOpsetImport, domains);
    for (const std::string& each : functions.messages) putBytes(before_, model::kFunction, each);

    GraphWriter writer(module);
    writer.putMainGraph(graph_, irVersion < 4);
    for (const NodeRef value : writer.initializers()) {
      const Tensor& tensor = *nn::get<Tensor>(value);
      const TensorData& data = tensor.getConstant() ? *tensor.getConstant() : *tensor.getDefault();
      weights_.push_back(
          {encodeTensorHead(writer.nameOf(value), data, tensor.getPreserved().dataNotes), &data});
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
      std::string_view bytes = charsOf(*weight.data);
      if (!location.empty() && weight.isLarge()) {
        putExternalPlace(head, location, offset, bytes.size());
        offset += bytes.size() + paddingAfter(bytes.size());
        bytes = {};
      } else {
        putDataHeader(head, *weight.data);
      }
      std::string field;
      putHeader(field, graph::kInitializer, head.size() + bytes.size());
      size += fields.emplace_back(field + head, bytes).first.size() + bytes.size();
    }
    if (!location.empty() && size > kLargestMessage)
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
    for (const Weight& weight : weights_) {
      if (!weight.isLarge()) continue;
      sink(charsOf(*weight.data));
      sink(std::string(paddingAfter(weight.data->bytes().size()), '\0'));
    }
  }

 private:
  struct Weight {
    bool isLarge() const {
      return data->dtype() != DType::String && data->bytes().size() >= kSmallestExternal;
    }

    std::string head;
    const TensorData* data;
  };
  static std::size_t paddingAfter(std::size_t size) { return -size % kExternalAlignment; }

  std::string before_, graph_;
  std::vector<Weight> weights_;
};

void writeGraph(const Encoding& encoding, AtomicFile& file, const fs::path& data) {
  encoding.stream(data.filename().string(), [&](std::string_view bytes) { file.write(bytes); });
}

fs::path numbered(const fs::path& path, int number) {
  return path.string() + (number == 0 ? ".data" : fmt::format(".{}.data", number));
}

fs::path firstFreeName(const fs::path& path) {
  int number = 0;
  while (fs::exists(fs::symlink_status(numbered(path, number)))) ++number;
  return numbered(path, number);
}

/// Whether the model that was read would still need the file `data` once `path` is replaced.
bool sourceStillNeeds(const ModelInfo& info, const fs::path& data, const fs::path& path) {
  std::error_code error;
  if (std::ranges::count(info.dataFiles, fs::canonical(data, error).string()) == 0) return false;
  return fs::canonical(path, error).string() != info.sourceFile ||
         (fs::is_symlink(path) && !fs::is_symlink(data));
}

/// Gives the data of a whole model its proper name. The model stays whole if that fails, as on a
/// file system without hard links, so it is no error.
void renameData(const fs::path& from, const fs::path& to, const fs::path& spare,
                AtomicFile& modelAfterwards) {
  std::error_code error;
  fs::create_hard_link(from, spare, error);
  if (error) return;
  fs::rename(spare, to, error);
  const fs::path* unused = error ? &spare : &from;
  try {
    if (!error) modelAfterwards.commit();
  } catch (const Error&) {
    unused = &to;
  }
  fs::remove(*unused, error);
}

/// Two files cannot be replaced at once. So the data goes to a new name and the model is switched
/// to it; only then is the old data replaced, and the model switched again. Whenever this is
/// interrupted, the model on disk is whole. All is written first, so that a full disk changes
/// nothing.
void writeWithDataFile(const Encoding& encoding, const ModelInfo& info, const fs::path& path) {
  const fs::path wanted = numbered(path, 0), first = firstFreeName(path);
  // A link's target lies beside its own data, with which the new graph would read wrong weights.
  AtomicFile model(path, AtomicFile::Link::Replace), data(first);
  encoding.streamData([&](std::string_view bytes) { data.write(bytes); });
  data.sync();
  writeGraph(encoding, model, first);
  model.sync();
  std::optional<AtomicFile> modelAfterwards;
  if (first != wanted && !sourceStillNeeds(info, wanted, path)) {
    writeGraph(encoding, modelAfterwards.emplace(path, AtomicFile::Link::Replace), wanted);
    modelAfterwards->sync();
  }

  const InterruptHold hold;
  std::error_code ignored;
  const fs::file_status old = fs::status(fs::exists(wanted) ? wanted : path, ignored);
  data.commit();
  try {
    if (fs::is_regular_file(old)) fs::permissions(first, old.permissions(), ignored);
    model.commit();
  } catch (...) {
    fs::remove(first, ignored);
    throw;
  }
  if (modelAfterwards) renameData(first, wanted, firstFreeName(path), *modelAfterwards);
}

}  // namespace

void writeModel(const NNModule& module, const fs::path& path) {
  const Encoding encoding(module);
  const bool wasExternal = !module.info.dataFiles.empty() && encoding.hasLargeWeights();
  if (wasExternal || !encoding.fitsOneFile()) return writeWithDataFile(encoding, module.info, path);
  AtomicFile file(path);
  writeGraph(encoding, file, {});
  file.commit();
}

}  // namespace nom::onnx

std::string nom::converters::serializeOnnx(const repr::NNModule& module) {
  const onnx::Encoding encoding(module);
  if (!encoding.fitsOneFile()) fail("the model exceeds 2 GB; saveModel writes it with a data file");
  std::string bytes;
  encoding.stream("", [&](std::string_view piece) { bytes += piece; });
  return bytes;
}
