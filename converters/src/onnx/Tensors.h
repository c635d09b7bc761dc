// TensorProto, in both directions.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Representations/TensorData.h"

namespace nom::onnx {

/// A mapped ONNX file, and the data files beside it.
class Source {
 public:
  /// `path` is empty for bytes that came from no file.
  Source(FileBytes file, std::filesystem::path path)
      : file_(std::move(file)), path_(std::move(path)) {}

  const FileBytes& file() const { return file_; }
  const std::filesystem::path& path() const { return path_; }
  /// Throws if `location` leads out of the model's folder.
  const FileBytes& dataFile(std::string_view location);
  const std::vector<std::string>& dataPaths() const { return dataPaths_; }

 private:
  FileBytes file_;
  std::filesystem::path path_;
  std::map<std::string, FileBytes, std::less<>> dataFiles_;
  std::vector<std::string> dataPaths_;
};

struct DecodedTensor {
  std::string_view name;
  /// Of strings, the bytes are the encoded fields.
  TensorData data;
  std::string notes;
  bool isExternal = false;
};

DecodedTensor decodeTensor(std::string_view message, Source& source);
/// The file that holds the tensor's data, if it is external.
std::optional<std::string_view> externalLocation(std::string_view message);

/// All of a TensorProto but its data.
std::string encodeTensorHead(std::string_view name, const TensorData& data,
                             std::string_view notes = {});
/// Appends to a head what goes just before the tensor's bytes.
void putDataHeader(std::string& head, const TensorData& data);
void putExternalPlace(std::string& head, std::string_view location, std::size_t offset,
                      std::size_t size);
std::string encodeTensor(std::string_view name, const TensorData& data,
                         std::string_view notes = {});

inline std::string_view charsOf(const TensorData& data) {
  return {reinterpret_cast<const char*>(data.bytes().data()), data.bytes().size()};
}

}  // namespace nom::onnx
