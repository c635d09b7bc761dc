// Tests `grad` statements against finite differences, along one random direction for each operand.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "Backward.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Quantization.h"
#include "nomnigraph/Internal/Specimen.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Check.h"
#include "optimize/Folding.h"

namespace nom::rules {
namespace {

using namespace repr;
using namespace detail;
using autodiff::Nodes;
using Outcome = Verdict::Outcome;

struct Example {
  /// Names, each followed by its sizes.
  const char* inputs;
  const char* outputs;
};

/// Operators whose operands chance rarely fits together.
constexpr auto kExamples = std::to_array<Example>({
    {"x 2 4 5 4 w 6 2 2 3 b 6",
     "Conv(x, w, b, group=2, strides=[2, 1], dilations=[2, 1], pads=[1, 0, 2, 1])"},
    {"x 1 2 6 w 3 2 3", R"(Conv(x, w, strides=[2], auto_pad="SAME_LOWER"))"},
    {"x 2 2 3 w 2 2 3 b 4",
     "ConvTranspose(x, w, b, group=2, strides=[2], pads=[1, 0], output_padding=[1])"},
    {"x 1 2 3 w 2 1 3", "ConvTranspose(x, w, strides=[2], output_shape=[6])"},
    {"x 2 2 5 4",
     "AveragePool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=1)"},
    {"x 1 2 7", "AveragePool(x, kernel_shape=[2], strides=[3], dilations=[2])"},
    {"x 2 2 5 4", "MaxPool(x, kernel_shape=[3, 2], strides=[1, 2], pads=[1, 0, 0, 1])"},
    {"x 1 2 4 3", "MaxPool(x, kernel_shape=[2, 2], storage_order=1)"},
    {"x 2 2 3 2", "GlobalMaxPool(x)"},
    {"x 1 2 3 4", R"(Resize(x, scales=[1, 1, 1.5, 0.75], mode="cubic"))"},
    {"x 1 2 3 4",
     R"(Resize(x, sizes=[7, 3], axes=[2, 3], mode="linear", keep_aspect_ratio_policy="not_smaller"))"},
    {"x 1 2 3 4", "Resize(x, sizes=[1, 2, 5, 3])"},
    {"x 2 3 4 w 4 b 4", "LayerNormalization(x, w, b, stash_type=float64)"},
    {"x 2 3 w 1", "LayerNormalization(x, w, stash_type=float64)"},
    {"a 2 3 b 3 4 c 4", "Gemm(a, b, c, alpha=0.5, beta=2.0)"},
    {"a 3 2 b 3 4 c 2 1", "Gemm(a, b, c, alpha=0.5, beta=2.0, transA=1)"},
    {"a 2 3 b 4 3 c", "Gemm(a, b, c, alpha=0.5, beta=2.0, transB=1)"},
    {"a 3 2 b 4 3 c 2 4", "Gemm(a, b, c, alpha=0.5, beta=2.0, transA=1, transB=1)"},
    {"a 2 1 2 3 b 3 3 4", "MatMul(a, b)"},
    {"a 3 b 2 3 4", "MatMul(a, b)"},
    {"x 3 4 low high", "Clip(x, low - 0.7, high + 0.7), Clip(x, high + 3, low)"},
    {"x 3 4 bound", "Clip(x, bound), Clip(x, None, bound)"},
    {"x 3 4", "HardSwish(x * 4), Dropout(x, 0.25, 1, seed=1)"},
    {"x 3 4", "Pow(x, 3), Pow(x, 2), ReduceProd(x * [1, 0, 1, 1], axes=[0])"},
    {"start step", "Range(start * 0.01, start + 5.3, step * 0.01 + 2)"},
    {"x 3 4", "TopK(x, [2], axis=0), CumSum(x, 1, exclusive=1), Tile(x, [2, 3])"},
    {"x 3 4 fill", R"(Pad(x, [1, -1, 0, 2], fill), Pad(x, [2, 1], axes=[-1], mode="reflect"))"},
    {"x 5 4", "Slice(x, [1, -1], [9, -9], [0, 1], [1, -2]), Slice(x, [-3], [-1], [0])"},
    {"x 2 3 y 2 1", "Concat(x, y, x, axis=-1), Split(x, [3], axis=1)"},
    {"x 3 4", "Gather(x, Reshape([3, -1, 0, 3], [2, 2]), axis=1), Gather(x, 1)"},
    {"x 3 2", "GatherElements(x, Reshape([2, -1, 2, 0], [2, 2]))"},
    {"x 2 3 2", "GatherND(x, Reshape([2, 2, 0, -1], [2, 2, 1]), batch_dims=1)"},
    {"x 2 4 u 2 2", R"(ScatterElements(x, Reshape([3, 0, -1, 1], [2, 2]), u, axis=1))"},
    {"x 4 u 3",
     R"(ScatterElements(x, [1, 1, 3], u, reduction="add"), ScatterElements(x, [1, 1, 3], u, reduction="mul"), ScatterElements(x, [1, 1, 3], u, reduction="max"))"},
    {"x 3 2 u 2 2",
     R"(ScatterND(x, Reshape([2, 0], [2, 1]), u), ScatterND(x, Reshape([2, 2], [2, 1]), u, reduction="add"))"},
    {"x 3 2 u 2 2",
     R"(ScatterND(x, Reshape([2, 2], [2, 1]), u, reduction="mul"), ScatterND(x, Reshape([2, 2], [2, 1]), u, reduction="min"))"},
    {"x 4 u 3", R"(ScatterElements(x, [1, 1, 3], u, reduction="mean"))"},
    {"x 2 5 y 2 1",
     "ConcatFromSequence(SequenceInsert(SplitToSequence(x, 2, axis=1), y, 1), axis=1)"},
    {"x 3 2 y 2",
     "ConcatFromSequence(SequenceInsert(SplitToSequence(x, keepdims=0), y), axis=-1, new_axis=1)"},
    {"x 2 3 y 4",
     "SequenceAt(SequenceErase(SequenceConstruct(x, y, x), 1), 1), "
     "SequenceAt(SequenceErase(SequenceConstruct(x, y)), 0)"},
    {"x 3 4",
     "CumProd(x * [1, 0, 1, 0], 1), CumProd(x * [1, 0, 1, 0], -1, exclusive=1, reverse=1), "
     "LogCumSumExp(x * 9, axis=1)"},
    {"x 2 3 3",
     "Det(x), Det(x * [1, 0, 1] + Reshape([0, 0, 0], [3, 1])), Det(Slice(x, [0, 0], [1, 1], [1, "
     "2]))"},
    {"x 2 5 2",
     "DFT(x), DFT(x, 7, 0, inverse=1), DFT(x, inverse=1, onesided=1), DFT(x, 5, inverse=1, "
     "onesided=1)"},
    {"x 2 6 1", "DFT(x, onesided=1), DFT(x, 5, onesided=1), DFT(x, 4, inverse=1)"},
    {"x 3 2", "Unique(x, axis=0), Unique(x, sorted=0)"},
    {"x 3 4",
     "Bernoulli(Sigmoid(x), seed=1.0), RandomNormalLike(x, seed=1.0), RandomUniformLike(x, "
     "seed=1.0)"},
    {"x 4 3",
     "DequantizeLinear(QuantizeLinear(x, CastLike(0.01, x)), CastLike(0.01, x)), "
     "DequantizeLinear(QuantizeLinear(x, CastLike([0.01, 0.005, 1], x), Cast([5, -9, 0], "
     "to=int8)), CastLike(0.02, x))"},
    {"x 2 3 y 4",
     "SequenceAt(SequenceConstruct(x, y, x), -2), SequenceAt(SequenceConstruct(x, y), 0)"},
});

Specimen specimenOf(const Example& example, Dice& dice) {
  std::vector<std::pair<std::string, Shape>> inputs;
  std::istringstream words(example.inputs);
  for (std::string word; words >> word;) {
    if (word[0] > '9') {
      inputs.emplace_back(word, Shape());
    } else {
      inputs.back().second.push_back(std::stoll(word));
    }
  }
  Specimen specimen{.facts = {example.outputs}};
  Builder builder(specimen.module);
  for (const auto& [name, shape] : inputs) {
    const TensorData& data = specimen.feeds[name] = dice.tensor(DType::Float64, shape);
    builder.input(name, Type::of(data));
    specimen.facts.push_back(
        fmt::format("{} = {} {}", name, nom::toString(data), elementsToString(data, 16)));
  }
  const Nodes operands = specimen.module.inputs();
  const RuleSet set = parseRules(
      fmt::format("op check::Case({}) = {}", join(operands, ", ", nn::getName), example.outputs));
  const OpDef& def = set.operatorNamed("check::Case");
  for (const NodeRef result :
       def.body({builder, *NeuralNetOperator::create(def), operands, def.maxResults}))
    builder.output(result);
  return specimen;
}

void requireRepeatable(const NNModule& module) {
  for (const NodeRef op : module.opsInOrder()) {
    if (const std::string why = whyNotRunnable(op); !why.empty()) fail("{} cannot be run", why);
    const bool isSeeded = nn::get<NeuralNetOperator>(op)->hasAttribute("seed");
    if (drawsNumbers(op) && !isSeeded) fail("{} is random", nn::getName(op));
  }
}

/// Made-up indices may repeat.
Specimen withoutRivalUpdates(Specimen specimen) {
  for (const NodeRef op : specimen.module.opsInOrder()) {
    const NodeRef indices = autodiff::indicesThatMustDiffer(op);
    if (indices && elementCount(nn::getType(indices).staticShape().value_or(Shape())) > 1)
      fail("its indices repeat");
  }
  return specimen;
}

/// A sum of products, and the sum of their sizes, which tells how much of it may be rounding.
struct Dot {
  void add(const TensorData& a, const TensorData& b) {
    if (a.shape() != b.shape()) fail("a shape changes with the values");
    for (std::int64_t at = 0; at < a.size(); ++at) {
      value += a.doubleAt(at) * b.doubleAt(at);
      size += std::abs(a.doubleAt(at) * b.doubleAt(at));
    }
  }

  double value = 0, size = 0;
};

class GradientChecker {
 public:
  explicit GradientChecker(const std::shared_ptr<const Gradient>& statement)
      : statement_(*statement), use_(statement->rule) {
    Access::gradients(alone_).push_back(statement);
    use_.roots = {statement_.pattern};
    use_.guard = statement_.guard;
    // A list of results is made up as two.
    std::vector<Term>& names = use_.roots.front().arguments;
    if (names.back().kind == Term::Kind::Rest) names.push_back(names.back());
  }

  Verdict run(std::size_t wanted) {
    const Hints hints = hintsIn(use_);
    Dice dice(hashName(statement_.info.name), hints.numbers);
    // Small cases come first, so the first counter-example is a small one.
    const auto isEnough = [&] { return cases_ >= wanted && !untestedEntry(); };
    for (std::size_t trial = 0; !isEnough() && trial < 20 * wanted && failure_.empty(); ++trial) {
      SpecimenOptions options{.dtype = DType::Float64,
                              .limit = cases_ < wanted / 5 ? 2 : dice.between(2, 3)};
      if (!hints.ranks.empty() && dice.percent(70)) options.rank = dice.oneOf(hints.ranks);
      options.texture = {dice.oneOf<double>({1, 1, 1, 0.3, 3, 10}), dice.percent(25)};
      attempt([&] { return withoutRivalUpdates(makeSpecimen(use_, options, dice)); }, dice);
    }
    for (const Example& example : kExamples) {
      if (failure_.empty() && mentionsOperator(example, statement_.rule.roots.front()))
        attempt([&] { return specimenOf(example, dice); }, dice);
    }
    return verdict();
  }

 private:
  static bool mentionsOperator(const Example& example, const Term& pattern) {
    if (pattern.def)
      return std::string_view(example.outputs).find(pattern.def->name + "(") !=
             std::string_view::npos;
    return std::ranges::any_of(pattern.arguments,
                               [&](const Term& each) { return mentionsOperator(example, each); });
  }

  const Term* untestedEntry() const {
    for (const Term& entry : statement_.entries) {
      // An operand that is said to have no gradient may be one that is always a constant.
      if (!tested_.contains(&entry) && (cases_ == 0 || entry.kind != Term::Kind::Number))
        return &entry;
    }
    return nullptr;
  }

  Verdict verdict() const {
    if (!failure_.empty()) return {statement_.info, Outcome::Failed, failure_};
    if (const Term* entry = untestedEntry()) {
      const auto commonest =
          std::ranges::max_element(obstacles_, {}, &decltype(obstacles_)::value_type::second);
      return {statement_.info, Outcome::Untested,
              fmt::format("no case could be made for '{}'{}", entry->label,
                          obstacles_.empty() ? "" : "; most often: " + commonest->first)};
    }
    return {statement_.info, Outcome::Passed, plural(cases_, "case")};
  }

  void attempt(FunctionRef<Specimen()> make, Dice& dice) {
    try {
      Specimen specimen = make();
      compare(specimen, dice);
    } catch (const Error& error) {
      ++obstacles_[error.what()];
    }
  }

  /// Of the specimen's outputs, those that the statement takes a gradient for.
  std::vector<TensorData> cotangentsFor(const NNModule& module,
                                        const std::vector<TensorData>& results, Dice& dice) const {
    std::vector<TensorData> cotangents;
    for (const NodeRef output : module.outputs()) {
      const TensorData& result = results[cotangents.size()];
      const std::size_t place = nn::getResultIndex(output);
      const bool isLeftOut =
          place < statement_.cotangents.size() && statement_.cotangents[place].text == "_";
      if (isLeftOut || !isFloating(result.dtype())) {
        cotangents.emplace_back();
        continue;
      }
      if (result.dtype() != DType::Float64) fail("its result is no float64");
      cotangents.push_back(dice.tensor(DType::Float64, result.shape()));
    }
    return cotangents;
  }

  static Dot lossOf(const std::vector<TensorData>& results,
                    const std::vector<TensorData>& cotangents) {
    Dot loss;
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (cotangents[index]) loss.add(results[index], cotangents[index]);
    }
    if (!std::isfinite(loss.size)) fail("no made-up values give it a finite result");
    return loss;
  }

  /// The gradient of each float64 input, and an empty tensor for any other. Adds to `used`.
  std::vector<TensorData> gradientsOf(const Specimen& specimen,
                                      const std::vector<TensorData>& cotangents,
                                      std::set<const Term*>& used) const {
    NNModule module = specimen.module.copy();
    Nodes wanted = module.inputs();
    std::erase_if(wanted,
                  [](NodeRef input) { return nn::getType(input).dtype() != DType::Float64; });
    inferTypes(module, {.stacksHaveRank = true});
    autodiff::Backward backward(module, wanted, alone_);
    const Nodes ops = module.body().operators(), outputs = module.outputs();
    Builder e = transforms::foldingBuilder(Builder(module));
    autodiff::Gradients gradients;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      if (cotangents[index])
        backward.accumulate(e, gradients, outputs[index], e.constant(cotangents[index]));
    }
    const auto noteUsed = [&] {
      for (const Term& entry : statement_.entries) {
        if (backward.entriesUsed().contains(&entry)) used.insert(&entry);
      }
    };
    try {
      backward.sweep(e, ops, gradients);
    } catch (const Error&) {
      noteUsed();
      throw;
    }
    for (const NodeRef input : module.inputs())
      e.output(backward.isActive(input) ? autodiff::gradientOrZeros(e, gradients, input) : input);
    requireRepeatable(module);
    noteUsed();
    if (used.empty()) fail("it does not apply to the float64 operands that were made up");
    const std::vector<TensorData> all = evaluate(module, specimen.feeds);
    return {all.begin() + std::ssize(outputs), all.end()};
  }

  void compare(const Specimen& specimen, Dice& dice) {
    requireRepeatable(specimen.module);
    Specimen smooth{.module = specimen.module.copy(), .feeds = specimen.feeds};
    removeRounding(smooth.module);
    const std::vector<TensorData> results = evaluate(smooth.module, specimen.feeds);
    const std::vector<TensorData> cotangents = cotangentsFor(specimen.module, results, dice);
    const Dot loss = lossOf(results, cotangents);
    const auto blame = [&](const std::string& why) {
      failure_ = join(specimen.facts, "\n");
      for (const TensorData& each : cotangents) {
        if (each)
          failure_ += fmt::format("\ngiven {} {}", nom::toString(each), elementsToString(each, 16));
      }
      failure_ += "\n" + why;
    };
    std::set<const Term*> used;
    std::vector<TensorData> gradients;
    try {
      gradients = gradientsOf(specimen, cotangents, used);
    } catch (const Error& error) {
      if (used.empty()) throw;
      return blame(error.what());
    }
    for (std::size_t index = 0; const NodeRef input : specimen.module.inputs()) {
      const std::string& name = nn::getName(input);
      const TensorData& gradient = gradients[index++];
      if (gradient.dtype() != DType::Float64) continue;
      if (const std::string why = mismatch(smooth, name, gradient, cotangents, loss, dice);
          !why.empty())
        return blame(fmt::format("the gradient of {} is {}, {}", name.substr(0, name.find('#')),
                                 elementsToString(gradient, 16), why));
    }
    tested_.merge(used);
    ++cases_;
  }

  /// Empty if the gradient gives the slope along a random direction. Throws at a kink.
  static std::string mismatch(const Specimen& specimen, const std::string& name,
                              const TensorData& gradient, const std::vector<TensorData>& cotangents,
                              const Dot& loss, Dice& dice) {
    constexpr double kStep = 1e-6, kTolerance = 1e-4;
    const TensorData& point = specimen.feeds.at(name);
    if (gradient.shape() != point.shape()) return "which has another shape";
    const TensorData direction = dice.tensor(DType::Float64, point.shape());
    const auto slope = [&](double step) {
      std::vector<double> values = point.toDoubles();
      for (std::int64_t at = 0; double& value : values) value += step * direction.doubleAt(at++);
      Feeds feeds = specimen.feeds;
      feeds[name] = TensorData::of(point.shape(), values);
      return (lossOf(evaluate(specimen.module, feeds), cotangents).value - loss.value) / step;
    };
    const double right = slope(kStep), left = slope(-kStep), numeric = (left + right) / 2;
    const double noise = 1e-8 * (loss.size + 1);
    if (std::abs(right - left) > kTolerance * std::abs(numeric) + noise + 10 * kStep)
      fail("the made-up values lie at a kink");
    Dot claimed;
    claimed.add(gradient, direction);
    if (std::abs(claimed.value - numeric) <= kTolerance * claimed.size + noise &&
        std::isfinite(claimed.size))
      return "";
    return fmt::format("which has the slope {:.6g} along {}; finite differences give {:.6g}",
                       claimed.value, elementsToString(direction, 16), numeric);
  }

  const Gradient& statement_;
  RuleDef use_;
  RuleSet alone_;
  std::size_t cases_ = 0;
  std::set<const Term*> tested_;
  std::map<std::string, std::size_t> obstacles_;
  std::string failure_;
};

}  // namespace

std::vector<Verdict> checkGradients(const RuleSet& rules, std::size_t cases) {
  std::vector<Verdict> verdicts;
  // It refuses a statement that calls a helper which does not exist.
  const NNModule noModule;
  const autodiff::Formulas formulas(rules, noModule);
  std::vector<RuleSet> sets{rules};
  for (const auto& def : rules.registry().operators()) sets.push_back(gradientsOf(*def));
  for (const RuleSet& set : sets) {
    for (const auto& statement : Access::gradients(set))
      verdicts.push_back(GradientChecker(statement).run(cases));
  }
  return verdicts;
}

}  // namespace nom::rules
