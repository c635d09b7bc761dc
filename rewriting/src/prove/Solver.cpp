#include "Solver.h"

#ifdef NOM_HAS_Z3
#include <dlfcn.h>
#include <z3.h>
#endif

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Interrupts.h"

namespace nom::rules::proof {

#ifdef NOM_HAS_Z3

namespace {

template <typename Function>
Function* z3Function(const char* name) {
  static void* const library = dlopen("libz3.so.4", RTLD_NOW | RTLD_LOCAL);
  void* const address = library ? dlsym(library, name) : nullptr;
  if (!address) fail("proofs need Z3, but its library libz3.so.4 cannot be opened");
  return reinterpret_cast<Function*>(address);
}

}  // namespace

#define NOM_Z3(name) z3Function<decltype(name)>(#name)

Solver::Solver() {
  Z3_context context = NOM_Z3(Z3_mk_context)(nullptr);
  context_.reset(context, NOM_Z3(Z3_del_context));
  // The default handler would end the process.
  NOM_Z3(Z3_set_error_handler)(context, nullptr);
  run("(set-option :pp.decimal true) (push)");
}

std::string Solver::run(const std::string& commands) {
  std::string reply =
      NOM_Z3(Z3_eval_smtlib2_string)(static_cast<Z3_context>(context_.get()), commands.c_str());
  reply.erase(reply.find_last_not_of('\n') + 1);
  return reply;
}

#else

Solver::Solver() {
  fail("proofs need Z3, and this program was built without it; install libz3-dev, and build again");
}

std::string Solver::run(const std::string& /*commands*/) { return context_ ? "" : "unknown"; }

#endif

Solver::Answer Solver::solve(const std::string& script,
                             std::chrono::steady_clock::time_point deadline) {
  Overseer::checkpoint();
  const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(
      deadline - std::chrono::steady_clock::now());
  if (left.count() <= 0) return Answer::Unknown;
  // Writing products as sums of monomials decides what bit by bit would take for ever.
  const std::string reply =
      run(fmt::format("(pop) (push)\n{}(check-sat-using (try-for (then (using-params simplify :som "
                      "true) default) {}))",
                      script, left.count()));
  return reply == "sat"     ? Answer::Possible
         : reply == "unsat" ? Answer::Impossible
                            : Answer::Unknown;
}

std::string Solver::valueOf(const std::string& term) {
  return run(fmt::format("(eval {} :completion true)", term));
}

}  // namespace nom::rules::proof
