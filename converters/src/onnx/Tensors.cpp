#include "Tensors.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "Wire.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::onnx {
namespace fs = std::filesystem;
namespace {

struct ExternalPlace {
  std::string_view location;
  std::size_t offset = 0;
  std::optional<std::size_t> size;

  void read(std::string_view pair) {
    const std::string_view key = findBytes(pair, entry::kKey),
                           value = findBytes(pair, entry::kValue);
    const auto number = [&] {
      std::size_t parsed = 0;
      const auto [end, error] = std::from_chars(value.begin(), value.end(), parsed);
      if (error != std::errc() || end != value.end()) fail("its {} '{}' is no number", key, value);
      return parsed;
    };
    if (key == "location") location = value;
    if (key == "offset") offset = number();
    if (key == "length") size = number();
  }
};

bool isInside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// From one element in each byte to a stream of six bits for each, the lowest first.
std::string packedSixBits(std::string_view elements) {
  std::string bytes;
  unsigned pending = 0, count = 0;
  for (const char element : elements) {
    pending |= (static_cast<unsigned char>(element) & 0x3fU) << count;
    for (count += 6; count >= 8; count -= 8, pending >>= 8) bytes += static_cast<char>(pending);
  }
  if (count > 0) bytes += static_cast<char>(pending);
  return bytes;
}

/// The typed fields, laid out as raw data would be.
std::string typedData(std::string_view message, DType dtype) {
  // Elements of 2 and 4 bits come packed, a byte to each integer. Those of 6 bits come singly.
  const std::size_t width = std::clamp<std::size_t>(sizeOf(dtype), 1, 8);
  constexpr auto kComplex64 = DType{14}, kComplex128 = DType{15};
  std::string bytes;
  const auto append = [&](std::string_view elements, bool fits, const char* kind) {
    if (!fits && !elements.empty()) fail("it holds {}, but its type is {}", kind, toString(dtype));
    bytes += elements;
  };
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case tensor::kFloats:
        append(field.fixed(4), dtype == DType::Float32 || dtype == kComplex64, "floats");
        break;
      case tensor::kDoubles:
        append(field.fixed(8), dtype == DType::Float64 || dtype == kComplex128, "doubles");
        break;
      case tensor::kStrings: append(field.raw(), dtype == DType::String, "strings"); break;
      case tensor::kInt32s:
      case tensor::kInt64s:
      case tensor::kUInt64s:
        if (dtype == DType::Float32 || dtype == DType::Float64)
          fail("it holds integers, not floats");
        if (bitsOf(dtype) == 0)
          fail("its type, {}, can be read from raw data only", toString(dtype));
        field.forEachInteger([&](std::int64_t value) {
          bytes.append(reinterpret_cast<const char*>(&value), width);
        });
        break;
      default: break;
    }
  }
  return bitsOf(dtype) == 6 ? packedSixBits(bytes) : bytes;
}

FileBytes externalData(const ExternalPlace& place, std::size_t natural, Source& source) {
  const FileBytes& file = source.dataFile(place.location);
  const std::size_t size = place.size.value_or(natural);
  if (place.offset > file.bytes.size() || size > file.bytes.size() - place.offset) {
    fail("it needs {} bytes from offset {} of '{}', which has {}", size, place.offset,
         place.location, file.bytes.size());
  }
  return {file.bytes.substr(place.offset, size), file.owner};
}

FileBytes owning(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {*owner, owner};
}

void decode(std::string_view message, Source& source, DecodedTensor& result) {
  Shape shape;
  std::int64_t type = 0;
  std::optional<std::string_view> raw;
  ExternalPlace place;
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case tensor::kDims:
        field.forEachInteger([&](std::int64_t size) { shape.push_back(size); });
        break;
      case tensor::kDataType: type = field.integer(); break;
      case tensor::kRaw: raw = field.bytes(); break;
      case tensor::kExternal: place.read(field.bytes()); break;
      case tensor::kLocation: result.isExternal = field.integer() == 1; break;
      case tensor::kName:
      case tensor::kFloats:
      case tensor::kInt32s:
      case tensor::kStrings:
      case tensor::kInt64s:
      case tensor::kDoubles:
      case tensor::kUInt64s: break;
      default: result.notes += field.raw();
    }
  }
  if (type <= 0 || type > UINT8_MAX) fail("{} is no element type", type);
  const auto dtype = static_cast<DType>(type);
  if (dtype == DType::String && result.isExternal) fail("strings cannot be external data");
  const std::size_t natural =
      (static_cast<std::size_t>(elementCount(shape)) * bitsOf(dtype) + 7) / 8;

  FileBytes data = result.isExternal               ? externalData(place, natural, source)
                   : raw && dtype != DType::String ? FileBytes{*raw, source.file().owner}
                                                   : owning(typedData(message, dtype));
  if (dtype == DType::Bool &&
      std::ranges::any_of(data.bytes, [](char c) { return c != 0 && c != 1; })) {
    std::string normal(data.bytes);
    for (char& c : normal) c = static_cast<char>(c != 0);
    data = owning(std::move(normal));
  }
  result.data = {dtype, std::move(shape), std::as_bytes(std::span(data.bytes)), data.owner};
}

}  // namespace

const FileBytes& Source::dataFile(std::string_view location) {
  if (const auto found = dataFiles_.find(location); found != dataFiles_.end()) return found->second;
  if (path_.empty()) fail("its data is in the file '{}'; load the model from its folder", location);
  const fs::path relative = fs::path(location).lexically_normal();
  const auto refuse = [&] { fail("its data file '{}' is outside the model's folder", location); };
  if (location.empty() || location.find('\0') != std::string_view::npos)
    fail("its data is external, but it names no file");
  if (relative.is_absolute() || *relative.begin() == "..") refuse();

  const fs::path folder = fs::absolute(path_).parent_path();
  std::error_code error;
  const fs::path realFolder = fs::canonical(path_, error).parent_path();
  // A model that is linked on its own has its data beside its target.
  const bool isBesideTarget = !error && !fs::exists(fs::symlink_status(folder / relative, error));
  const fs::path real = fs::canonical((isBesideTarget ? realFolder : folder) / relative, error);
  if (error) fail("its data file '{}' cannot be read: {}", location, error.message());
  // In a download cache both files are links into one other folder.
  const bool isWithTarget = !realFolder.empty() && isInside(real, realFolder);
  if (!isWithTarget && !isInside(real, fs::canonical(folder))) refuse();
  if (!fs::is_regular_file(real)) fail("its data file '{}' is no regular file", location);
  dataPaths_.push_back(real.string());
  return dataFiles_.emplace(location, mapFile(real, file_.isSnapshot)).first->second;
}

DecodedTensor decodeTensor(std::string_view message, Source& source) {
  DecodedTensor result{.name = findBytes(message, tensor::kName)};
  try {
    decode(message, source, result);
  } catch (const Error& error) {
    fail("the tensor '{}': {}", result.name, error.what());
  }
  return result;
}

std::optional<std::string_view> externalLocation(std::string_view message) {
  ExternalPlace place;
  bool isExternal = false;
  for (Fields field(message); field.next();) {
    if (field.tag() == tensor::kExternal) place.read(field.bytes());
    if (field.tag() == tensor::kLocation) isExternal = field.integer() == 1;
  }
  return isExternal ? std::optional(place.location) : std::nullopt;
}

std::string encodeTensorHead(std::string_view name, const TensorData& data,
                             std::string_view notes) {
  std::string head;
  for (const std::int64_t size : data.shape()) putInteger(head, tensor::kDims, size);
  putInteger(head, tensor::kDataType, static_cast<std::int64_t>(data.dtype()));
  if (!name.empty()) putBytes(head, tensor::kName, name);
  head += notes;
  return head;
}

void putDataHeader(std::string& head, const TensorData& data) {
  if (data.dtype() != DType::String) putHeader(head, tensor::kRaw, data.bytes().size());
}

void putExternalPlace(std::string& head, std::string_view location, std::size_t offset,
                      std::size_t size) {
  const auto put = [&](std::string_view key, std::string_view value) {
    std::string pair;
    putBytes(pair, entry::kKey, key);
    putBytes(pair, entry::kValue, value);
    putBytes(head, tensor::kExternal, pair);
  };
  put("location", location);
  put("offset", std::to_string(offset));
  put("length", std::to_string(size));
  putInteger(head, tensor::kLocation, 1);
}

std::string encodeTensor(std::string_view name, const TensorData& data, std::string_view notes) {
  std::string message = encodeTensorHead(name, data, notes);
  putDataHeader(message, data);
  message += charsOf(data);
  return message;
}

}  // namespace nom::onnx
