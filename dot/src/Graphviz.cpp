#include "Graphviz.h"

#include <cerrno>
#include <system_error>

#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Subprocess.h"

namespace nom::converters {

std::string render(std::string_view dot, const std::string& format,
                   std::chrono::milliseconds timeLimit, std::string_view advice) {
  Finished done = runProgram({"dot", "-T" + format}, dot, timeLimit);
  if (done.startError == ENOENT)
    fail("Graphviz's `dot` is not installed; install Graphviz{}", advice);
  if (done.startError != 0)
    fail("cannot start Graphviz's `dot`: {}", std::generic_category().message(done.startError));
  if (done.timedOut) {
    fail(
        "Graphviz had not laid the graph out after {:g} s; draw less of it with --around or "
        "--collapse, raise --time-limit, or write a .dot file",
        static_cast<double>(timeLimit.count()) / 1000);
  }
  if (done.status != 0 || done.out.empty()) fail("Graphviz failed: {}", done.err.substr(0, 500));
  return std::move(done.out);
}

std::string renderSvg(std::string_view dot, std::chrono::milliseconds timeLimit) {
  return render(dot, "svg", timeLimit, ", or write a .dot file");
}

void savePicture(std::string_view dot, const std::filesystem::path& path,
                 std::chrono::milliseconds timeLimit) {
  const std::string extension = path.extension().string();
  if ((extension == ".html") != dot.starts_with("<!DOCTYPE"))
    fail("cannot write {}: a page is drawn with `isPage`, and its name ends in .html",
         path.string());
  if (extension == ".dot" || extension == ".gv" || extension == ".html")
    return writeFile(path, dot);
  if (extension != ".svg" && extension != ".png" && extension != ".pdf") {
    fail(
        "cannot tell what format to write {} in; end its name with .dot, .svg, .png, .pdf or .html",
        path.string());
  }
  AtomicFile file(path);
  file.write(render(dot, extension.substr(1), timeLimit, ", or write a .dot file"));
  file.commit();
}

}  // namespace nom::converters
