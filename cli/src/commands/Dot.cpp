#include "Inputs.h"

namespace nom::cli {
namespace {

using converters::PictureOptions;

std::string fileName(const std::string& path) {
  return std::filesystem::path(path).filename().string();
}

class Dot final : public Command {
 public:
  Description describe() override {
    return {
        "dot",
        "Draw a model, a rule's matches or a change with Graphviz",
        "  nom dot model.onnx -o model.svg\n"
        "  nom dot model.onnx --data inputs.npz -o model.html\n"
        "  nom dot model.onnx --open layer.0 -o layer.svg\n"
        "  nom dot model.onnx --around logits --depth 4 -o end.png\n"
        "  nom dot model.onnx --rules my.rules --match my_rule -o matches.svg\n"
        "  nom dot model.onnx --diff optimized.onnx -o change.svg\n"
        "  nom dot model.onnx --rules my.rules --fused -o kernels.svg",
        {
            modelFlag(input_),
            {"-o,--output", &output_, "OUT",
             ".dot, .svg, .png, .pdf, or .html for a page to explore; the default is Dot on "
             "standard output"},
            {"--view",
             &view_,
             "ops|dataflow|cfg",
             "Operators with types on the edges, the bipartite graph, or basic blocks",
             {"ops", "dataflow", "cfg"}},
            {"--around", &options_.around, "NAME", "Only the neighbourhood of a node or value"},
            {.names = "--depth",
             .target = &options_.depth,
             .valueName = "N",
             .help = "How far --around reaches; the default is 3",
             .least = 0},
            {"--collapse", &options_.collapse, "N",
             "One box for each scope of this depth; /a/b/Op is in one of depth 2"},
            {"--open", &options_.open, "SCOPE",
             "Show the inside of a scope or a function, and collapse the others; may repeat"},
            {"--whole", &options_.whole, "", "Collapse nothing, however large the model"},
            {"--match", &rule_, "RULE", "Colour where a rule matches, and where it nearly does"},
            {"--diff", &other_, "OTHER", "What was removed, added and changed from IN to OTHER"},
            {"--rules", &rulesFiles_, "FILE",
             "Apply your rules first and outline what they make, or --match one; may repeat"},
            {"--target", &targetFile_, "FILE",
             "Colour each region that the `allow` statements of this file accept"},
            {"--fused", &fused_, "", "Draw what `nom run` would run: primitives and fused groups"},
            {"--data", &dataPath_, "DIR|FILE.npz",
             "Run the model on these inputs, and show where the time goes"},
            {"--horizontal", &options_.leftToRight, "", "From left to right, as for a slide"},
            {"--time-limit", &seconds_, "SECONDS", "When to stop Graphviz; the default is 60"},
        }};
  }

  void run(Console& console) override {
    if (view_ == "dataflow") options_.view = PictureOptions::View::Dataflow;
    if (view_ == "cfg") options_.view = PictureOptions::View::ControlFlow;
    options_.isPage = output_.ends_with(".html");
    if (options_.isPage) options_.title = fileName(input_);
    if (!other_.empty()) {
      const bool areAlike = fileName(input_) == fileName(other_);
      options_.title = fmt::format("{} → {}", areAlike ? input_ : fileName(input_),
                                   areAlike ? other_ : fileName(other_));
    }
    tasks::DrawRequest request{
        .options = options_, .appliesRules = !rulesFiles_.empty(), .match = rule_, .fused = fused_};
    // Flags that contradict each other are reported before any file is read.
    if (!targetFile_.empty()) request.target.emplace();
    if (!dataPath_.empty()) request.data.emplace();
    request.validate(!other_.empty());
    request.rules = readRules(rulesFiles_, console);
    if (request.target) request.target = readRules({targetFile_}, console);
    repr::NNModule module = readModel(input_, console);
    if (request.data) request.data = readData(dataPath_, module);
    const auto [dot, summary] = tasks::draw(
        console, std::move(module),
        other_.empty() ? std::nullopt : std::optional(readModel(other_, console)), request);
    if (!output_.empty()) {
      if (!summary.empty()) console.print("{}", summary);
      console.doing("laying the graph out");
      converters::savePicture(dot, output_, std::chrono::seconds(seconds_));
      console.json.set("output", output_);
    } else if (console.wantsJson) {
      console.json.set("dot", dot);
    } else {
      console.write(dot);
    }
  }

 private:
  std::string input_, output_, view_ = "ops", rule_, other_, targetFile_, dataPath_;
  std::vector<std::string> rulesFiles_;
  PictureOptions options_;
  int seconds_ = 60;
  bool fused_ = false;
};

}  // namespace

std::unique_ptr<Command> dotCommand() { return std::make_unique<Dot>(); }

}  // namespace nom::cli
