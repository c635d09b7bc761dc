// The stack of transformations, the Tracer, and jit.
#include "Arrays.h"
#include "nomnigraph/Converters/Files.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;

/// Notes each operator, and answers for Relu itself.
struct Spy : Transformation {
  std::vector<Array> apply(const Operation& operation, std::span<const Array> operands) override {
    seen.push_back(operation.def.name);
    if (operation.def.name == "Relu") return {abs(operands[0])};
    return Transformation::apply(operation, operands);
  }
  Names seen;
};

/// A letter for each value's kind, followed by "s" and "v" for what was read of it.
std::string kindsOf(const Tracer& tracer) {
  std::string text;
  for (const TracedValue& value : tracer.values()) {
    text += "ECI"[static_cast<int>(value.kind)];
    text += std::string(value.isShapeRead ? "s" : "") + (value.isValueRead ? "v" : "");
  }
  return text;
}

TEST_SUITE_BEGIN("arrays");

TEST_CASE("an operation goes down the stack from the top") {
  const Array x = array<float>({-1});
  Spy lower;
  lower.start();
  {
    Spy upper;
    upper.start();
    CHECK_IS(relu(x) + x, "f32[1] [0]");
    CHECK(upper.seen == Names{"Relu", "Add"});
    CHECK_FAILS(lower.stop(), "started later must stop first");
    CHECK_FAILS(upper.start(), "started already");
  }
  CHECK(lower.seen == Names{"Abs", "Add"});
  lower.stop();
  CHECK_FAILS(lower.stop(), "has not been started");
  CHECK_IS(relu(x), "f32[1] [0]");
}

TEST_CASE("a trace tells external, constant and internal values apart") {
  const Array outside = array<float>({3});
  for (const bool bakes : {false, true}) {
    Tracer tracer({.captureAsConstant = bakes});
    tracer.start();
    const Array x = tracer.input("x", outside), y = (x + 1) * outside;
    CHECK(y.toVector<float>() == std::vector<float>{12});
    CHECK(x.rank() == 1);
    tracer.stop();
    CHECK(kindsOf(tracer) == (bakes ? "EsCICIv" : "EsCIEIv"));
    const NNModule module = tracer.module({{"y", y}});
    CHECK(module.inputs().size() == (bakes ? 1 : 2));
    CHECK_IS(Array(evaluate(module, {{"x", tensor("f32[1]", {1})}})[0]), "f32[1] [6]");
  }
}

TEST_CASE("an input is not confused with what a layer above does") {
  struct Meter : Transformation {
    std::vector<Array> apply(const Operation& operation, std::span<const Array> operands) override {
      const Array size = abs(operands[0].to(DType::Float32));
      if (isBroken) throw Error("broken");
      return answers ? std::vector{size} : Transformation::apply(operation, operands);
    }
    bool isBroken = true, answers = true;
  };
  const Array value = array<float>({-2});
  Tracer tracer;
  tracer.start();
  Meter meter;
  meter.start();
  CHECK_FAILS(tracer.input("x", value), "broken");
  meter.isBroken = false;
  CHECK_FAILS(tracer.input("x", value), "was not passed down");
  meter.answers = false;
  const Array y = -tracer.input("x", value);
  CHECK(show(tracer.module({{"y", y}})) == "Neg(x)");
}

TEST_CASE("a trace keeps to the types that ONNX has for each operator") {
  const auto check = [](const Array& value, Array (*f)(const Array&), const std::string& result,
                        const Names& operators) {
    Tracer tracer;
    tracer.start();
    const Array y = f(tracer.input("x", value));
    CHECK_IS(y, result);
    const NNModule module = tracer.module({{"y", y}});
    Names names;
    for (const NodeRef op : module.opsInOrder()) {
      names.push_back(nn::getName(op));
      CHECK(!nn::getType(nn::getInputs(op).back()).isAbsent());
    }
    CHECK(names == operators);
    return module.opset;
  };
  const Array bytes = of("u8[2]", {3, 16});
  check(bytes, [](auto& x) { return -relu(x); }, "u8[2] [253, 240]", {"Identity", "Sub"});
  check(bytes, [](auto& x) { return matmul(x, x); }, "u8[] 9", {"Cast", "Cast", "MatMul", "Cast"});
  check(bytes, [](auto& x) { return pow(x, x); }, "u8[2] [27, 0]", {"Cast", "Cast", "Pow", "Cast"});
  check(bytes > 3, [](auto& x) { return argmax(sign(x), 0); }, "i64[] 1",
        {"Identity", "Cast", "ArgMax"});
  check(of("i16[2]", {-1, 2}), [](auto& x) { return max(x); }, "i16[] 2",
        {"Cast", "ReduceMax", "Cast"});
  CHECK(check(ones({1}), [](auto& x) { return squeeze(x); }, "f32[] 1", {"Squeeze"}) == 20);
  CHECK(check(of("bf16[]", {0}), nom::cos, "bf16[] 1", {"Cos"}) == 22);
}

TEST_CASE("an untraced array is cut off from how it was made") {
  Tracer tracer({.ignoreReadings = true});
  tracer.start();
  const Array x = tracer.input("x", array<float>({2})), y = x - untraced(x * x);
  CHECK(kindsOf(tracer) == "CEIvEI");
  CHECK(show(tracer.module({{"y", y}})) == "Sub(x, captured)");
}

TEST_CASE("scopes name operators, values and inputs, and the model can be saved") {
  Tracer tracer;
  tracer.start();
  const Scope net("net");
  const Array x = tracer.input("x", ones({2}));
  Array y = x;
  for (int turn = 0; turn < 2; ++turn) {
    const Scope block("block");
    y = call("Swish", {y});
    tracer.name(y, "hidden");
  }
  y = addcmul(y, y, x, 2);
  const Scratch folder;
  converters::saveModel(tracer.module({{"y", y}, {"same", x}}), folder / "net.onnx");
  const NNModule module = converters::loadModel(folder / "net.onnx");
  const std::vector<NodeRef> ops = module.opsInOrder();
  CHECK(nn::describe(ops[0]) == "Swish 'net.block.Swish[0]'");
  CHECK(nn::describe(ops[1]) == "Swish 'net.block.Swish[1]'");
  CHECK(nn::getName(nn::getOutput(ops[0])) == "net.block.hidden");
  CHECK(nn::getName(nn::getOutput(ops[1])) == "net.block.hidden[1]");
  CHECK(difference(evaluate(module, {{"net.x", x.data()}}), {y.data(), x.data()}, 1e-6) == "");

  CHECK_FAILS(tracer.input("x", x), "there is an input 'net.x' already");
  CHECK_FAILS(tracer.module({{"y", y}, {"y", x}}), "a name of its own");
  tracer.stop();
  CHECK_FAILS(tracer.module({{"y", y + 1}}), "no array of this trace");
  CHECK_FAILS(tracer.input("z", x), "call start()");
}

TEST_CASE("a trace gives no module that a reading could have steered") {
  Tracer tracer;
  tracer.start();
  const Array x = tracer.input("x", array<float>({1, 0})), before = -x;
  const Array fixed = before * before.size() * (scalar(2) * 3).item<int>();
  CHECK(tracer.module({{"y", fixed}}).opsInOrder().size() == 3);
  const Array counted = x * call("NonZero", {x}).size();
  CHECK_FAILS(tracer.module({{"y", counted}}), "read the shape of the result of NonZero");
  CHECK(show(tracer.module({{"y", before}})) == "Neg(x)");

  Tracer other;
  other.start();
  const Array flag = other.input("flag", scalar(true)), chosen = flag ? -x : x;
  CHECK_FAILS(other.module({{"y", chosen}}), "read the value of 'flag'");
}

TEST_CASE("jit traces once for each signature") {
  int runs = 0;
  const auto f = [&](const Array& x, const std::vector<Array>& terms, double scale) {
    ++runs;
    return std::tuple(x * scale + terms.back(), std::vector{x, x, zeros({1})}, x.rank());
  };
  const auto compiled = jit(f);
  const auto check = [&](const Array& x, const std::vector<Array>& terms, double scale) {
    const auto [y, list, rank] = compiled(x, terms, scale);
    CHECK(gap(y, x * scale + terms.back()) == "");
    CHECK(gap(list.at(1), x) + gap(list.at(2), zeros({1})) == "");
    CHECK(rank == x.rank());
  };
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const Array x = noise({2}, seed);
    check(x, {noise({2}, 9)}, 2);
    check(x, {x}, 2);
    check(x, {x}, 3);
    check(x, {x, -x}, 2);
    check(noise({3, 2}, seed), {x}, 2);
    check(x.to(DType::Float32), {x}, 2);
  }
  CHECK(runs == 5);
  CHECK(compiled.traceCount() == 5);
}

TEST_CASE("jit never replays a trace whose readings would differ") {
  const auto branch = jit([](const Array& x) { return sum(x) > 0 ? x * 2 : x - 1; });
  const auto count = jit([](const Array& x) { return x * call("NonZero", {x}).size(); });
  const auto scale = jit([](const Array& x) { return x * x[0].item<double>(); });
  const auto guarded = jit([](const Array& n) { return n == 0 ? n : call("Div", {6, n}); });
  for (const double value : {1, 2, 0, -3, 4, 0, 5, 6, 7, 8, 9, 10, 11, 1}) {
    const Array x = array({value, 0.0});
    CHECK(branch(x)[0].item<double>() == (value > 0 ? value * 2 : value - 1));
    CHECK(count(x + array({0.0, 1.0}))[1].item<double>() == (value != 0 ? 2 : 1));
    CHECK(scale(x)[0].item<double>() == value * value);
    const int whole = static_cast<int>(value);
    CHECK(guarded(scalar(whole)).item<int>() == (whole == 0 ? 0 : 6 / whole));
  }
  CHECK(branch.traceCount() == 2);
  CHECK(count.traceCount() == 2);
  CHECK(guarded.traceCount() == 2);
  CHECK(scale.traceCount() == 9);
}

TEST_CASE("jit reads what it captured at each call") {
  Array w = scalar(2.0);
  const Array original = w, flag = scalar(true);
  double memory = 0;
  const Array wrapped = wrap(&memory, {});
  const auto f = jit([&](const Array& x) {
    Array state = w;
    state = state * x;
    return flag ? state + wrapped : -state;
  });
  CHECK_IS(f(w), "f64[] 4");
  CHECK_IS(f(w), "f64[] 4");
  w += 1;
  memory = 100;
  CHECK_IS(f(scalar(10.0)), "f64[] 130");
  CHECK(f.traceCount() == 1);
  w = scalar(5.0);
  CHECK_IS(f(original), "f64[] 115");
  flag.assign(false);
  CHECK_IS(f(original), "f64[] -15");
  addcmulOut(w, ones({2}, DType::Float64), 1, 1);
  CHECK_IS(f(original), "f64[2] [-6, -6]");
}

TEST_CASE("jit repeats changes in place, of arguments and of what it captured") {
  std::vector<float> memory{1};
  const Array total = zeros({1}), last = zeros({1}), x = wrap(memory.data(), {1});
  const auto step = jit([&](const Array& each) {
    last.assign(each);
    each *= 2;
    total += each;
  });
  for (int turn = 0; turn < 3; ++turn) step(x);
  CHECK(memory[0] == 8);
  CHECK_IS(concat({total, last}), "f32[2] [14, 4]");
  CHECK(step.traceCount() == 1);
  CHECK_FAILS(step(total), "also given a second time");
}

TEST_CASE("a function that keeps or wraps an array is not replayed") {
  Array state = scalar(1.0), lazy;
  const auto assigns = jit([&](const Array& x) { state = state + x; });
  const auto wraps = jit([](const Array& x) {
    const double local = 3;
    return x * wrap(&local, {});
  });
  const auto initialises = jit([&](const Array& x) {
    if (lazy.isNull()) lazy = scalar(0.0) + 1;
    return x * lazy;
  });
  for (int turn = 1; turn <= 4; ++turn) {
    assigns(scalar(1.0));
    CHECK(state.item<int>() == turn + 1);
    CHECK(wraps(state).item<int>() == 3 * (turn + 1));
    CHECK(initialises(scalar(2.0)).item<int>() == 2 * turn);
    lazy += 1;
  }
  CHECK(wraps.traceCount() == 4);
  CHECK(initialises.traceCount() == 2);
}

TEST_CASE("a function that assigns to a variable from outside is not replayed") {
  Array front = scalar(1.0), back = scalar(2.0), lazy;
  const auto flips = jit([&] {
    std::swap(front, back);
    return front * 10;
  });
  for (const int wanted : {20, 10, 20}) CHECK(flips().item<int>() == wanted);

  const auto initialises = jit([&] {
    if (lazy.isNull()) lazy = front;
    Array local;
    local = lazy * 10;
    return local;
  });
  CHECK(initialises().item<int>() == 20);
  lazy = back;
  for (int turn = 0; turn < 2; ++turn) CHECK(initialises().item<int>() == 10);
  CHECK(initialises.traceCount() == 2);

  const auto resets = jit([&] { lazy = back; });
  resets();
  lazy = front;
  resets();
  CHECK(lazy.item<int>() == 1);
}

TEST_CASE("the results of jit are new arrays, also under a layer and when it has given up") {
  const Array total = scalar(0.0);
  const auto add = jit([&](const Array& x) -> Array { return total += x.item<double>(); });
  const auto twice = [&](const Array& x) {
    const Array before = add(x);
    return add(x) - before;
  };
  CHECK(jit(twice)(scalar(5.0)).item<int>() == 5);
  for (int value = 1; value < 12; ++value) CHECK(twice(scalar(value)).item<int>() == value);
}

TEST_CASE("an error that the function catches is a reading") {
  const auto pick = jit([](const Array& index) {
    try {
      return take(arange(3), index);
    } catch (const Error&) {
      return full({}, -1, DType::Int64);
    }
  });
  for (const int index : {7, 1, 7, 2})
    CHECK(pick(scalar(index)).item<int>() == (index < 3 ? index : -1));
  CHECK(pick.traceCount() == 2);
}

TEST_CASE("a jit inside another sees what the outer one traces") {
  const Array seen = scalar(10.0);
  const auto inner = jit([&](const Array& y) { return y * seen; });
  const auto outer = jit([&](const Array& x) {
    seen.assign(x + 1);
    return inner(x);
  });
  for (int turn = 0; turn < 2; ++turn) CHECK_IS(inner(scalar(1.0)), "f64[] 10");
  for (const double x : {1, 2, 3}) CHECK(outer(scalar(x)).item<double>() == x * (x + 1));
  CHECK(outer.traceCount() == 1);
}

TEST_CASE("an error under jit comes from its line, and leaves the stack empty") {
  const auto pick = jit([](const Array& index) { return take(arange(3), index); });
  for (const int index : {1, 2}) CHECK(pick(scalar(index)).item<int>() == index);
  CHECK_FAILS(pick(scalar(3)), "Gather(i64[3], i32[]): ");
  CHECK(pick(scalar(0)).item<int>() == 0);
  CHECK(pick.traceCount() == 1);
  CHECK_FAILS(pick(Array()), "null");
}

TEST_SUITE_END();

TEST_CASE("a layer of the user's own can record a graph by the hooks and the ids") {
  struct Formulas : Transformation {
    std::vector<Array> apply(const Operation& operation, std::span<const Array> operands) override {
      std::string text;
      for (const Array& each : operands) text += (text.empty() ? "" : ", ") + known[each.id()];
      std::vector<Array> results = Transformation::apply(operation, operands);
      known[results[0].id()] = operation.def.name + "(" + text + ")";
      return results;
    }
    void notice(Event event, const Array& array) override {
      if (event == Event::Created) known[array.id()] = "c" + std::to_string(made++);
      if (event == Event::ShapeRead) read.push_back("shape " + known[array.id()]);
      if (event == Event::ValueRead) read.push_back("value " + known[array.id()]);
    }
    std::map<std::uint64_t, std::string> known;
    Names read;
    int made = 0;
  } layer;
  layer.start();
  const Array a = array<float>({1, 2}), b = exp(a);
  CHECK(b.size(-1) == 2);
  CHECK(a.toVector<float>()[1] == 2);
  const Names read = layer.read;
  b *= a;
  const Array c = tanh(b);
  layer.stop();
  CHECK(read == Names{"shape Exp(c0)", "value c0"});
  CHECK(layer.known[c.id()] == "Tanh(Mul(Exp(c0), c0))");
}

NNModule tracedWithBatch(const std::function<Array(const Array&)>& f) {
  Tracer tracer;
  tracer.start();
  const Array y = f(tracer.input("x", ones({2, 4}), {{0, "batch"}}));
  tracer.stop();
  return tracer.module({{"y", y}});
}

TEST_CASE("a trace with a named size computes what the program does for other sizes") {
  const auto f = [](const Array& x) {
    const std::vector<Array> halves = split(x, x.rank(), 1);
    const Array y = halves[0] * halves[1] / x.size(1);
    y += mean(y, 0, true);
    const Array rows = take(call("Shape", {x}), 0).to(DType::Float32);
    return flatten(y) * rows;
  };
  const NNModule module = tracedWithBatch(f);
  CHECK(toString(nn::getType(module.inputs()[0])) == "f32[batch,4]");
  for (const std::int64_t batch : {1, 2, 5}) {
    const TensorData x = randomTensor(DType::Float32, {batch, 4}, 3);
    CHECK(difference(evaluate(module, {{"x", x}}), {f(Array(x)).data()}, 1e-6) == "");
  }
}

TEST_CASE("a trace refuses, by name, a program that takes a named size for a number") {
  const std::function<Array(const Array&)> programs[] = {
      [](const Array& x) { return x / x.size(0); },
      [](const Array& x) { return x / flatten(x).size(); },
      [](const Array& x) { return x + zeros(x.shape()); },
      [](const Array& x) { return scalar(x.size(0)); },
      [](const Array& x) { return x + ones({2, 4}); },
      [](const Array& x) { return reshape(x, {8}); },
      [](const Array& x) { return grad([](const Array& a) { return mean(a * a); })(x); }};
  for (const auto& program : programs) {
    const std::string error = errorOf([&] { tracedWithBatch(program); });
    CHECK_HAS(error, "named size");
    CHECK_HAS(error, "batch");
  }
  Tracer tracer;
  tracer.start();
  tracer.input("x", ones({2}), {{-1, "n"}});
  CHECK_HAS(errorOf([&] { tracer.input("y", ones({3}), {{0, "n"}}); }), "n is 2 already");
  CHECK_HAS(errorOf([&] { tracer.input("y", ones({3}), {{1, "m"}}); }), "has no axis 1");
  tracer.stop();
}

}  // namespace
}  // namespace nom::test
