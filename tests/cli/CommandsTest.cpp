#include "Models.h"
#include "nomnigraph/Converters/Files.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace converters;

struct Folder : Scratch {
  explicit Folder(std::string_view outputs = "Tanh(Relu(Abs(-(-x))))",
                  std::string_view inputs = "x f32[N,2]") {
    saveModel(moduleOf(inputs, outputs), *this / "in.onnx");
  }
  std::string shown(std::string_view name) const { return show(loadModel(*this / name)); }
};

TEST_CASE("nom opt applies rules, also in place, and reports them") {
  const Folder folder;
  folder.write("my.rules", "rule mine: Relu(y @ Abs(_)) => y\nrule idle: Sin(x) => x");
  const Outcome done =
      folder.run("nom opt --rules my.rules in.onnx -o in.onnx --shape x=4x2 --verify");
  CHECK(done.status == 0);
  CHECK_HAS(done.out, "       1  mine");
  CHECK_HAS(done.out, "--explain idle");
  CHECK_HAS(done.out, "Both models give the same results");
  CHECK(folder.shown("in.onnx") == "Tanh(Abs(x))");
  CHECK_HAS(folder.run("nom info in.onnx").out, "y0: f32[4,2]");
  CHECK_HAS(folder.run(": > none.rules; nom opt in.onnx --rules none.rules").err,
            "no `rule` in none.rules");
  CHECK_HAS(folder.run("nom opt --list --rules my.rules").out, "rule mine: Relu(y @ Abs(_)) => y");
}

TEST_CASE("a check that checked nothing fails, unless that is allowed") {
  const Folder folder("Relu(acme::Secret(x))");
  folder.write("my.rules", "rule blind: acme::Secret(x) => -x");
  const std::string opt = "nom opt in.onnx -o out.onnx --rules my.rules --verify";
  CHECK_HAS(folder.run(opt).err, "1 rewrite by 'blind'");
  CHECK_FALSE(folder.has("out.onnx"));
  CHECK_HAS(folder.run(opt + " --allow-unchecked").out, "Not verified: 1 rewrite by 'blind'");
  CHECK(folder.has("out.onnx"));
  CHECK(folder.run("nom check my.rules").status == 1);
  CHECK(folder.run("nom check my.rules --allow-unchecked").status == 0);
  CHECK_HAS(folder.run(": > none.rules; nom check none.rules").err, "no statement");
}

TEST_CASE("--data takes NumPy's archives, compressed or not") {
  const Folder folder("-x", "x f32[2]");
  saveTensor({"", tensor("f32[2]", {1, 2})}, folder / "x.npy");
  const auto runOn = [&](const std::string& entry, int method, const std::string& then = "true") {
    return folder.run("python3 -c \"import zipfile; zipfile.ZipFile('a.npz', 'w', " +
                      std::to_string(method) + ").write('x.npy', '" + entry + "')\" && " + then +
                      " && nom run in.onnx --data a.npz");
  };
  CHECK_HAS(runOn("x.npy", 0).out, "[-1, -2]");
  CHECK_HAS(runOn("x.npy", 8).out, "[-1, -2]");
  CHECK_HAS(runOn("arr_0.npy", 0).err, "Name each array");
  CHECK_HAS(runOn("x.npy", 8, "truncate -s 60 a.npz").err, "a.npz: the archive is truncated");
  CHECK_HAS(folder.run("nom run in.onnx --data x.npy").err, "no .npz archive");
}

TEST_CASE("an archive that holds more than it claims is refused before it is unpacked") {
  const Folder folder("-x", "x f32[2]");
  saveTensor({"", tensor("f32[2]", {1, 2})}, folder / "x.npy");
  folder.write("pack.py", R"(import struct, sys, zipfile
with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("x.npy", open("x.npy", "rb").read() + bytes(1 << 22))
    for entry in archive.infolist():
        entry.file_size = int(sys.argv[1]) or entry.file_size
)");
  const auto errorFor = [&](const std::string& claim) {
    return folder.run("python3 pack.py " + claim + " && nom run in.onnx --data a.npz").err;
  };
  CHECK_HAS(errorFor("0"), "'x': it unpacks to 4194440 bytes, but its shape takes 136");
  CHECK_HAS(errorFor("136"), "'x': it unpacks to more than the 136 bytes that it claims");
  CHECK_HAS(errorFor("1000000000000000"), "it would unpack to 1e+06 GB");
}

TEST_CASE("a failed command exits 1, leaves the output alone, and says why in JSON too") {
  const Folder folder;
  folder.write("out.onnx", "earlier work");
  folder.write("my.rules", "rule careless: Relu(Abs(x)) => Relu(x)");
  const Outcome done = folder.run("nom opt in.onnx -o out.onnx --rules my.rules --verify --json");
  CHECK(done.status == 1);
  CHECK_HAS(done.out, "\"at_fault\": [\n    \"careless\"\n  ]");
  CHECK_HAS(done.err, "'careless' changes the model's results");
  CHECK(folder.run("nom check my.rules").status == 1);

  saveModel(demo::lstmCell(1, 64, 64), folder / "large.onnx");
  const Outcome cut = folder.run("ulimit -f 16; nom opt large.onnx -o out.onnx");
  CHECK(cut.status == 1);
  CHECK_HAS(cut.err, "cannot write out.onnx: File too large");
  CHECK(folder.read("out.onnx") == "earlier work");
}

TEST_CASE("bad usage exits 2, with a suggestion") {
  const Folder folder;
  for (const char* command : {"nom", "nom opt", "nom run in.onnx --threads 0",
                              "nom opt in.onnx --shape x=2,2", "nom check"}) {
    CHECK(folder.run(command).status == 2);
  }
  CHECK_HAS(folder.run("nom opt in.onnx --verfy").err, "did you mean '--verify'");
  CHECK_HAS(folder.run("nom bnch in.onnx --json").out, "did you mean 'bench'");
  for (const std::string command : {"opt", "run", "bench", "dot", "check", "info"}) {
    CHECK_HAS(folder.run("nom " + command + " --help").out, "Examples:\n  nom " + command);
  }
}

TEST_CASE("nom run takes .npy files and data folders, and nom bench times the same") {
  const Folder folder("x * x + 1");
  saveTensor({"", tensor("f32[1,2]", {2, 3})}, folder / "x.npy");
  CHECK(folder.run("nom run in.onnx --input x=x.npy").out ==
        "y0: f32[1,2]  min 5  mean 7.5  max 10\n  [5, 10]\n");
  saveTensor({"unknown name", tensor("f32[1,2]", {0, 1})}, folder / "input_0.pb");
  CHECK(folder.run("nom run in.onnx --data . --out-dir out --no-fuse").status == 0);
  CHECK(loadTensor(folder / "out/output_0.pb").data == tensor("f32[1,2]", {1, 2}));
  CHECK_HAS(folder.run("nom run in.onnx").err, "the input 'x' (f32[N,2]) was not given");
  const std::string json = folder.run("nom bench in.onnx --repeat 2 --json").out;
  for (const char* part :
       {"\"compile_ms\"", "\"min_ms\"", "\"median_ms\"", "\"name\": \"Mul Add\""})
    CHECK_HAS(json, part);
}

TEST_CASE("a file that is no model is told for what it is") {
  const Scratch folder;
  folder.write("empty.onnx", "");
  folder.write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_HAS(folder.run("nom info empty.onnx").err, "empty.onnx: the file is empty");
  CHECK_HAS(folder.run("nom info lfs.onnx").err, "git lfs pull");
  folder.write("log.ir", "Tracing...\ngraph(%x):\n  return (%x)\n");
  CHECK_HAS(folder.run("nom info log.ir").err, "log.ir: it is text, but not IR text");
}

TEST_CASE("the example of a text rule rewrites the demo's transformer") {
  const Scratch folder;
  CHECK(folder.run("make_models && text_rule_example transformer.onnx out.onnx").out ==
        "swish fired 1 time(s)\n");
  CHECK_HAS(folder.run("nom info out.onnx").out, "1  acme::Swish");
}

TEST_CASE("the example of a C++ rule computes new weights, and can be verified and checked") {
  const Folder folder("MatMul(x, Reshape([1, 2], [2, 1])) + MatMul(x, Reshape([10, 20], [2, 1]))");
  CHECK(folder.run("weights_rule_example opt in.onnx -o out.onnx --verify").status == 0);
  CHECK(folder.shown("out.onnx") == "MatMul(x, [11, 22])");
  CHECK_HAS(folder.run("weights_rule_example check").out, "1 passed, 0 failed, 0 untested");
  CHECK_HAS(
      folder.run("weights_rule_example opt in.onnx --passes rules --explain merge_weights").out,
      "w and v are float32 weights");
}

TEST_CASE("the example of a pass drops only the Relu that its analysis proves idle") {
  const Folder folder("Tanh(Relu(Transpose(Exp(x) + Sigmoid(x)))), Relu(Exp(x) + x)");
  CHECK(folder.run("analysis_pass_example opt in.onnx -o out.onnx --verify").status == 0);
  CHECK(folder.shown("out.onnx") ==
        "Tanh(Transpose(Add(Exp(x), Sigmoid(x)))), Relu(Add(Exp(x), x))");
  CHECK_HAS(folder.run("analysis_pass_example opt in.onnx --skip idle_relus").out,
            "Relu                2        2");
}

}  // namespace
}  // namespace nom::test
