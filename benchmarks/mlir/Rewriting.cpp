// MLIR's side of engine.py, which compiles it: the greedy driver on blocks of
// Tanh(Neg(Neg(x * a + b))), with the same rules as nom gets.
//
// Takes the numbers of blocks and of idle rules. Prints the least CPU seconds of three rewrites.
#include <malloc.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

using namespace mlir;

LogicalResult fuseFma(arith::AddFOp add, PatternRewriter& rewriter) {
  auto product = add.getLhs().getDefiningOp<arith::MulFOp>();
  if (!product || !product->hasOneUse()) return failure();
  rewriter.replaceOpWithNewOp<math::FmaOp>(add, product.getLhs(), product.getRhs(), add.getRhs());
  return success();
}

// MLIR 19 cannot turn its folders off, and that of negf gets there before this rule.
LogicalResult dropDoubleNeg(arith::NegFOp outer, PatternRewriter& rewriter) {
  auto inner = outer.getOperand().getDefiningOp<arith::NegFOp>();
  if (!inner) return failure();
  rewriter.replaceOp(outer, inner.getOperand());
  return success();
}

/// Looks for a path of operators along first operands. The last one is never in the graph.
class IdleRule : public RewritePattern {
 public:
  IdleRule(MLIRContext* context, StringRef root, ArrayRef<StringRef> path)
      : RewritePattern(root, /*benefit=*/2, context) {
    for (const StringRef name : path) path_.emplace_back(name, context);
  }

  LogicalResult matchAndRewrite(Operation* op, PatternRewriter&) const override {
    for (const OperationName name : path_) {
      op = op->getOperand(0).getDefiningOp();
      if (!op || op->getName() != name) return failure();
    }
    std::abort();
  }

 private:
  SmallVector<OperationName, 2> path_;
};

FrozenRewritePatternSet makeRules(MLIRContext* context, int idle) {
  const StringRef links[] = {"arith.mulf", "arith.addf", "arith.negf", "math.tanh"};
  const StringRef absent[] = {"math.sin",  "math.cos",  "math.tan",  "math.exp",   "math.log",
                              "math.sqrt", "math.absf", "math.ceil", "math.floor", "math.erf",
                              "math.atan", "math.asin", "math.acos"};
  RewritePatternSet rules(context);
  for (int index = 0; index < idle; ++index) {
    const int link = index % 4, variant = index / 4;
    SmallVector<StringRef> path;
    if (variant >= 12) path.push_back(links[(link + 3) % 4]);
    path.push_back(absent[variant % 13]);
    rules.add<IdleRule>(context, links[link], path);
  }
  rules.add(fuseFma).add(dropDoubleNeg);
  return FrozenRewritePatternSet(std::move(rules));
}

OwningOpRef<func::FuncOp> makeChain(MLIRContext* context, std::size_t blocks) {
  OpBuilder b(context);
  const Location place = b.getUnknownLoc();
  const Type f32 = b.getF32Type();
  auto chain = func::FuncOp::create(place, "chain", b.getFunctionType({f32, f32, f32}, {f32}));
  b.setInsertionPointToStart(chain.addEntryBlock());
  Value x = chain.getArgument(0);
  for (std::size_t block = 0; block < blocks; ++block) {
    x = b.create<arith::MulFOp>(place, x, chain.getArgument(1));
    x = b.create<arith::AddFOp>(place, x, chain.getArgument(2));
    x = b.create<arith::NegFOp>(place, b.create<arith::NegFOp>(place, x));
    x = b.create<math::TanhOp>(place, x);
  }
  b.create<func::ReturnOp>(place, x);
  return chain;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: mlir_rewriting BLOCKS IDLE_RULES\n", stderr);
    return 2;
  }
  const std::size_t blocks = std::strtoul(argv[1], nullptr, 10);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, func::FuncDialect, math::MathDialect>();
  const FrozenRewritePatternSet rules = makeRules(&context, std::atoi(argv[2]));
  GreedyRewriteConfig config;
  config.useTopDownTraversal = true;
  config.enableRegionSimplification = GreedySimplifyRegionLevel::Disabled;

  double best = 1e300;
  for (int round = 0; round < 3; ++round) {
    OwningOpRef<func::FuncOp> chain = makeChain(&context, blocks);
    const std::clock_t start = std::clock();
    const bool ended = succeeded(applyPatternsAndFoldGreedily(chain->getBody(), rules, config));
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    if (!ended || chain->getBody().front().getOperations().size() != 2 * blocks + 1) {
      std::fputs("MLIR did not leave one fma and one tanh of each block.\n", stderr);
      return 1;
    }
    chain = nullptr;
    ::malloc_trim(0);  // so that the next chain is laid out as in a fresh process
  }
  std::printf("%.9f\n", best);
}
