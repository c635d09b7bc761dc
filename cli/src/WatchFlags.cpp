#include "WatchFlags.h"

#include <algorithm>
#include <filesystem>

#include "nomnigraph/Tasks/Reports.h"

namespace nom::cli {

std::vector<std::string> splitAt(char separator, std::string_view text) {
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::vector<Flag> WatchFlags::after(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{"--skip", &skipped_, "NAME", "Leave out a pass or a rule; may repeat"},
       {"--verify", &options_.verifies, "",
        "Test every rewrite; if one is wrong or cannot be tested, name it and write nothing"},
       {"--allow-unchecked", &options_.allowsUnchecked, "",
        "With --verify, list the rewrites that cannot be tested, and go on"},
       {"--trace", &options_.traceFolder, "DIR",
        "Write DIR/index.html, a page that steps through the rewrites"},
       {"--trace-steps", &options_.tracedSteps, "N",
        "How many steps of each rule the page draws; the default is 5"},
       {"--list", &list_, "", "List the passes and rules with their source; needs no model"}});
  return flags;
}

std::vector<std::string> WatchFlags::skipped() const {
  std::vector<std::string> names;
  for (const std::string& each : skipped_)
    std::ranges::copy(splitAt(',', each), std::back_inserter(names));
  return names;
}

bool WatchFlags::start(Console& console, const transforms::Pipeline& pipeline,
                       const std::string& model) {
  if (options_.allowsUnchecked && !options_.verifies)
    throw UsageError("--allow-unchecked goes with --verify");
  if (list_) {
    tasks::listPipeline(console, pipeline);
    return false;
  }
  if (model.empty()) throw UsageError("IN is required; --help lists the arguments");
  options_.title = std::filesystem::path(model).filename().string();
  return true;
}

tasks::Watch WatchFlags::on(Console& console, Feeds data) const {
  tasks::WatchOptions options = options_;
  options.data = std::move(data);
  return {console, std::move(options)};
}

}  // namespace nom::cli
