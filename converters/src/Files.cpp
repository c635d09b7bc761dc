#include "nomnigraph/Converters/Files.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Fail.h"
#include "npy/Npy.h"
#include "onnx/Model.h"
#include "torchscript/Syntax.h"

namespace nom::converters {
namespace fs = std::filesystem;
namespace {

/// Says what a file is, where it is one of the things that get mistaken for a model or a tensor.
void refuseKnownMistakes(std::string_view bytes) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kSigns{{
      {"version https://git-lfs",
       "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
      {"PK\x03\x04", "it is a zip archive, such as a PyTorch checkpoint; export the model to ONNX"},
      {"<!DOCTYPE", "it is an HTML page, not an ONNX file; the download may have failed"},
      {"<!doctype", "it is an HTML page, not an ONNX file; the download may have failed"},
      {"<html", "it is an HTML page, not an ONNX file; the download may have failed"},
      {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
      {"GGUF", "it is a GGUF file, not an ONNX file"},
  }};
  if (bytes.empty()) fail("the file is empty");
  for (const auto& [sign, message] : kSigns) {
    if (bytes.starts_with(sign)) fail("{}", message);
  }
}

/// An ONNX file has control characters among its first bytes.
bool isText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  });
}

template <typename Read>
auto readFile(const fs::path& path, const FileBytes& file, const Read& read) {
  try {
    refuseKnownMistakes(file.bytes);
    return read();
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

repr::NNModule decodeModel(const fs::path& path, const FileBytes& file,
                           const repr::Registry& registry) {
  if (torchscript::looksLikeText(file.bytes)) {
    repr::NNModule module = parseIrText(file.bytes, path.string(), registry);
    std::error_code ignored;
    module.info.sourceFile = fs::canonical(path, ignored).string();
    return module;
  }
  return readFile(path, file, [&] {
    if (file.bytes.starts_with(npy::kMagic)) fail("it is a NumPy array, not a model");
    try {
      return onnx::readModel({file, path}, registry);
    } catch (const Error&) {
      if (isText(file.bytes)) fail("it is text, but not IR text, which starts with 'graph('");
      throw;
    }
  });
}

}  // namespace

repr::NNModule loadModel(const fs::path& path, const repr::Registry& registry, Weights weights) {
  // A writer replaces a data file only after the model that used it. So if the model is still the
  // same once its data is open, the two belong together.
  while (true) {
    const FileBytes file = mapFile(path, weights == Weights::Snapshot);
    try {
      repr::NNModule module = decodeModel(path, file, registry);
      if (module.info.dataFiles.empty() || !wasReplaced(file, path)) return module;
    } catch (const Error&) {
      if (!wasReplaced(file, path)) throw;
    }
  }
}

fs::path saveModel(const repr::NNModule& module, const fs::path& path) {
  if (path.extension() == ".ir") {
    writeFile(path, printIrText(module));
    return {};
  }
  if (path.extension() != ".onnx") {
    fail("cannot tell what format to write {} in; end its name with .onnx or .ir", path.string());
  }
  return onnx::writeModel(module, path);
}

NamedTensor loadTensor(const fs::path& path) {
  const FileBytes file = mapFile(path);
  if (path.extension() == ".npz")
    fail("{} is an archive of named arrays; give it with --data", path.string());
  return readFile(path, file, [&]() -> NamedTensor {
    if (file.bytes.starts_with(npy::kMagic)) return {"", npy::decode(file.bytes)};
    onnx::Source source(file, path);
    const onnx::DecodedTensor tensor = onnx::decodeTensor(file.bytes, source);
    return {std::string(tensor.name), tensor.data.aligned()};
  });
}

std::vector<NamedTensor> loadTensors(const fs::path& path) {
  const FileBytes file = mapFile(path);
  try {
    return npy::decodeArchive(file.bytes);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

void saveTensor(const NamedTensor& tensor, const fs::path& path) {
  std::string head;
  if (path.extension() == ".npy") {
    head = npy::encodeHeader(tensor.data);
  } else if (path.extension() == ".pb") {
    if (tensor.data.bytes().size() > INT32_MAX)
      fail("{} would exceed 2 GB; write a .npy file", path.string());
    head = onnx::encodeTensorHead(tensor.name, tensor.data);
    onnx::putDataHeader(head, tensor.data);
  } else {
    fail("cannot tell what format to write {} in; end its name with .npy or .pb", path.string());
  }
  AtomicFile file(path);
  file.write(head);
  file.write(onnx::charsOf(tensor.data));
  file.commit();
}

}  // namespace nom::converters
