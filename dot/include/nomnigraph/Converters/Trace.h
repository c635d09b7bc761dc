// A record of rewrites, as one HTML page that steps through them and needs no server or network.
//
//   Trace trace;
//   rw.addListener(trace);
//   rules::applyRules(rw, rules);
//   trace.save("trace/index.html");
//
// Every step is counted, and the first few of each rule are drawn, before and after. A step that
// is not drawn costs one look-up. The record outlives the module.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "nomnigraph/Representations/Rewriter.h"

namespace nom::converters {

class Trace final : public repr::Listener {
 public:
  explicit Trace(std::string title = "Rewrites", std::size_t drawnPerRule = 5);
  ~Trace() override;

  /// What the page shows for the steps of this name. With `listIfIdle`, even if there are none.
  void describeRule(const std::string& name, std::string place, std::string source,
                    bool listIfIdle = false);

  void before(const repr::Step& step) override;
  void after(const repr::Step& step) override;

  /// Makes the page's folder if need be. Throws as `savePicture` does.
  void save(const std::filesystem::path& page,
            std::chrono::milliseconds timeLimit = std::chrono::minutes(1)) const;

 private:
  struct Record;
  std::unique_ptr<Record> record_;
};

}  // namespace nom::converters
