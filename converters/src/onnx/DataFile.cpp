#include "DataFile.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "ExternalData.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"

namespace nom::onnx {
namespace fs = std::filesystem;
namespace {

fs::path numbered(const fs::path& path, int number) {
  return path.string() + (number == 0 ? ".data" : fmt::format(".{}.data", number));
}

bool isFree(const fs::path& path) { return !fs::exists(fs::symlink_status(path)); }

fs::path firstFreeName(const fs::path& path) {
  int number = 0;
  while (!isFree(numbered(path, number))) ++number;
  return numbered(path, number);
}

/// Empty if there is no such file.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool isNamedLikeModel(const fs::path& path) {
  return path.filename().string().find(".onnx") != std::string::npos;
}

/// Whether `file` is a model that names `data`, or may be one and cannot be read.
bool mayUse(const fs::path& file, const fs::path& data) {
  FileBytes mapped;
  try {
    mapped = mapFile(file);
  } catch (const Error&) {
    return isNamedLikeModel(file) && fs::exists(file);
  }
  try {
    return std::ranges::any_of(dataLocations(mapped.bytes), [&](std::string_view location) {
      return resolved(file.parent_path() / location) == resolved(data);
    });
  } catch (const Error&) {
    return false;
  }
}

/// A model names files in its own folder or below it, so only those in the data's folder and above
/// can use it. A backup beside it may have any name.
bool hasOtherUser(const fs::path& data, const fs::path& model) {
  const fs::path home = resolved(data.parent_path());
  for (fs::path folder = home;; folder = folder.parent_path()) {
    std::error_code error, ignored;
    for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
      const fs::path& file = at->path();
      // A link to the model follows it to its new data.
      const bool isModel =
          file == home / model.filename() || resolved(file) == home / model.filename();
      if (!isModel && (folder == home || isNamedLikeModel(file)) && at->is_regular_file(ignored) &&
          at->file_size(ignored) > 0 && mayUse(file, data))
        return true;
    }
    if (error && folder == home) return true;
    if (!folder.has_relative_path()) return false;
  }
}

/// The data file that goes with `path` being replaced: one with a name that we give, which the
/// model there uses, and no other. Empty if there is none.
fs::path dataOfItsOwn(const fs::path& path, const repr::ModelInfo& source) {
  if (!fs::is_regular_file(path)) return {};
  std::vector<std::string> locations;
  try {
    const FileBytes model = mapFile(path);
    for (const std::string_view each : dataLocations(model.bytes)) locations.emplace_back(each);
  } catch (const Error&) {
    return {};
  }
  if (locations.size() != 1) return {};
  const std::string& name = locations.front();
  if (!name.starts_with(path.filename().string() + '.') || !name.ends_with(".data") ||
      name.find('/') != std::string::npos)
    return {};
  fs::path data = path.parent_path() / name;
  // The target of a link stays, and may lie anywhere, as may the model that was read.
  const bool servesTarget = fs::is_symlink(path) && !fs::is_symlink(data);
  const bool servesSource = resolved(path) != source.sourceFile &&
                            std::ranges::count(source.dataFiles, resolved(data).string()) > 0;
  if (isFree(data) || servesTarget || servesSource || hasOtherUser(data, path)) return {};
  return data;
}

/// Gives the data of a whole model the name `to`. The model stays whole if that fails, as on a file
/// system without hard links, so it is no error. Returns the name that the model then uses.
fs::path renameData(const fs::path& from, const fs::path& to, const fs::path& spare,
                    AtomicFile& modelAfterwards) {
  std::error_code error;
  fs::create_hard_link(from, spare, error);
  if (!error) fs::rename(spare, to, error);
  fs::remove(spare, error);
  try {
    if (fs::equivalent(from, to, error)) {
      // The disk must not learn of the model before it has the data's new name.
      modelAfterwards.syncFolder();
      modelAfterwards.commit();
      fs::remove(from, error);
      return to;
    }
  } catch (const Error&) {
    // After a power cut either model may be there.
    if (modelAfterwards.isInPlace()) return to;
  }
  fs::remove(to, error);
  return from;
}

}  // namespace

// Two files cannot be replaced at once. So the data goes to a free name and the model is switched
// to it; only then does the data take the old one's name, and the model is switched again. All is
// written first, so that a full disk changes nothing.
fs::path writeWithDataFile(const fs::path& given, const repr::ModelInfo& source,
                           FunctionRef<void(Sink)> streamData,
                           FunctionRef<void(std::string_view, Sink)> streamGraph) {
  const fs::path path = fs::absolute(given);
  // A link's target lies beside its own data, with which the new graph would read wrong weights.
  AtomicFile model(given, AtomicFile::Link::Replace);
  AtomicFile data(firstFreeName(given), AtomicFile::Link::Replace);
  streamData([&](std::string_view bytes) { data.write(bytes); });
  data.sync();
  const auto writeGraph = [&](AtomicFile& file, const fs::path& dataPath) {
    streamGraph(dataPath.filename().string(), [&](std::string_view bytes) { file.write(bytes); });
    file.sync();
  };

  const FolderLock lock(path.parent_path());
  const fs::path old = dataOfItsOwn(path, source);
  fs::path name = firstFreeName(path);
  writeGraph(model, name);
  std::optional<AtomicFile> modelAfterwards;
  if (!old.empty() && name != numbered(path, 0))
    writeGraph(modelAfterwards.emplace(given, AtomicFile::Link::Replace), old);

  std::error_code ignored;
  const fs::file_status before =
      fs::status(isFree(numbered(path, 0)) ? path : numbered(path, 0), ignored);
  try {
    data.retarget(name.filename());
    data.commit();
    if (fs::is_regular_file(before)) fs::permissions(name, before.permissions(), ignored);
    model.commit();
  } catch (const Error&) {
    if (data.isInPlace() && !model.isInPlace()) fs::remove(name, ignored);
    throw;
  }
  if (modelAfterwards) {
    name = renameData(name, old, firstFreeName(path), *modelAfterwards);
  } else if (!old.empty()) {
    fs::remove(old, ignored);
  }
  return fs::path(given).replace_filename(name.filename());
}

}  // namespace nom::onnx
