#include "Inputs.h"
#include "nomnigraph/Converters/Pictures.h"

namespace nom::cli {
namespace {

using converters::PictureOptions;

/// Collects the operators that rewrites make.
class NewOperators final : public repr::Listener {
 public:
  explicit NewOperators(std::vector<repr::NodeRef>& found) : found_(found) {}
  void before(const repr::Step& step) override {
    found_.insert(found_.end(), step.created.begin(), step.created.end());
  }

 private:
  std::vector<repr::NodeRef>& found_;
};

class Dot final : public Command {
 public:
  Description describe() override {
    return {
        "dot",
        "Draw a model with Graphviz",
        "  nom dot model.onnx -o model.svg\n"
        "  nom dot model.onnx --around logits --depth 4 -o end.png\n"
        "  nom dot model.onnx --rules my.rules --fused -o kernels.svg",
        {
            modelFlag(input_),
            {"-o,--output", &output_, "OUT",
             ".dot, .svg, .png or .pdf; the default is Dot on standard output"},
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
            {"--rules", &rulesFiles_, "FILE",
             "Apply your rules first, and outline what they make; may repeat"},
            {"--fused", &fused_, "", "Draw what `nom run` would run: primitives and fused groups"},
        }};
  }

  void run(Console& console) override {
    const rules::RuleSet rules = readRules(rulesFiles_, console);
    repr::NNModule module = readModel(input_, console);
    if (view_ == "dataflow") options_.view = PictureOptions::View::Dataflow;
    if (view_ == "cfg") options_.view = PictureOptions::View::ControlFlow;
    std::string dot;
    if (fused_) {
      dot = converters::drawModel(compile(module, {.rules = rules}).module(), options_);
    } else {
      repr::Rewriter rw(module);
      NewOperators listener(options_.marked);
      rw.addListener(listener);
      if (!rulesFiles_.empty())
        transforms::optimize(rw, {.rules = rules, .passes = {"clean", "rules"}});
      dot = converters::drawModel(module, options_);
    }
    if (!output_.empty()) {
      console.progress.show("laying the graph out");
      converters::savePicture(dot, output_);
      console.json.set("output", output_);
    } else if (console.wantsJson) {
      console.json.set("dot", dot);
    } else {
      console.write(dot);
    }
  }

 private:
  std::string input_, output_, view_ = "ops";
  std::vector<std::string> rulesFiles_;
  PictureOptions options_;
  bool fused_ = false;
};

}  // namespace

std::unique_ptr<Command> dotCommand() { return std::make_unique<Dot>(); }

}  // namespace nom::cli
