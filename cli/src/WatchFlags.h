// The flags that every command with a pipeline has: --list, --skip, --trace and --verify.
#pragma once

#include <string>
#include <vector>

#include "Command.h"
#include "nomnigraph/Tasks/Watch.h"

namespace nom::cli {

std::vector<std::string> splitAt(char separator, std::string_view text);

class WatchFlags {
 public:
  /// A command's own flags, and then these.
  std::vector<Flag> after(std::vector<Flag> flags);
  std::vector<std::string> skipped() const;

  /// Lists the pipeline and returns false if that is all that was asked for.
  bool start(Console& console, const transforms::Pipeline& pipeline, const std::string& model);
  /// The watch that was asked for.
  tasks::Watch on(Console& console, Feeds data) const;

 private:
  std::vector<std::string> skipped_;
  bool list_ = false;
  tasks::WatchOptions options_;
};

}  // namespace nom::cli
