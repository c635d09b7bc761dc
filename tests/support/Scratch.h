// A folder for one test, and programs run in it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nom::test {

struct Outcome {
  int status = 0;
  std::string out, err;
};

/// It is removed, with all in it, at the end.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  std::filesystem::path write(std::string_view name, std::string_view content) const;
  std::string read(std::string_view name) const;
  bool has(std::string_view name) const { return std::filesystem::exists(path_ / name); }

  /// Runs a shell command here, with the built `nom` and the examples on the PATH.
  Outcome run(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

}  // namespace nom::test
