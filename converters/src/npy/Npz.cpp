#include <unistd.h>
#include <zip.h>

#include <array>
#include <memory>

#include "Npy.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::npy {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive openArchive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (!source) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (archive) return archive;
  zip_source_free(source);
  if (bytes.starts_with(kMagic)) fail("it holds one array without a name, and is no .npz archive");
  fail("{}",
       bytes.starts_with("PK") ? "the archive is truncated or damaged" : "it is no .npz archive");
}

zip_uint64_t statedLength(zip_t* archive, zip_uint64_t index) {
  zip_stat_t status;
  if (zip_stat_index(archive, index, 0, &status) != 0) fail("{}", zip_strerror(archive));
  return status.size;
}

/// Entries may share their bytes, and zeros pack to a thousandth, so a small file can be honest
/// about any size.
void requireRoom(zip_t* archive, zip_uint64_t count) {
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  double total = 0;
  for (zip_uint64_t index = 0; index < count; ++index)
    total += static_cast<double>(statedLength(archive, index));
  if (total > memory)
    fail("it would unpack to {:.3g} GB, and the machine has {:.3g} GB", total / 1e9, memory / 1e9);
}

/// It grows as it is read, since the size that an archive states may be false.
std::string unpack(zip_t* archive, zip_uint64_t index) {
  const zip_uint64_t stated = statedLength(archive, index);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) fail("it is damaged: {}", zip_file_strerror(file.get()));
    bytes.append(chunk.data(), static_cast<std::size_t>(count));
    if (!bytes.starts_with(kMagic)) break;
    if (bytes.size() > stated) fail("it unpacks to more than the {} bytes that it claims", stated);
    if (bytes.size() == chunk.size() && declaredLength(bytes) != stated)
      fail("it unpacks to {} bytes, but its shape takes {}", stated, declaredLength(bytes));
  }
  if (!bytes.starts_with(kMagic)) fail("it is no NumPy array");
  return bytes;
}

}  // namespace

std::vector<converters::NamedTensor> decodeArchive(std::string_view bytes) {
  const Archive archive = openArchive(bytes);
  std::vector<converters::NamedTensor> arrays;
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  requireRoom(archive.get(), count);
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* entry = zip_get_name(archive.get(), index, 0);
    std::string_view name = entry ? entry : "";
    if (name.ends_with(".npy")) name.remove_suffix(4);
    try {
      arrays.push_back({std::string(name), decode(unpack(archive.get(), index))});
    } catch (const Error& error) {
      fail("'{}': {}", printable(name), error.what());
    }
  }
  return arrays;
}

}  // namespace nom::npy
