#include <cmath>

#include "nomnigraph/Tasks/Reports.h"
#include "nomnigraph/Tasks/Tasks.h"

namespace nom::tasks {
namespace {

std::string inWords(double error) {
  return std::isinf(error) ? "another shape, or not finite in the same places"
                           : fmt::format("a relative error of {:.2g}", error);
}

}  // namespace

repr::NNModule edit(Watch& watch, const repr::NNModule& module, const EditRequest& request,
                    FunctionRef<void(const repr::NNModule&)> keep) {
  Account& account = watch.account;
  account.doing("editing");
  repr::NNModule result = transforms::edited(module, request.options);
  if (watch.verifies()) transforms::verifyEdit(module, result, request.options, watch.data());
  if (request.next) {
    repr::NNModule whole = transforms::joined(result, *request.next, request.connections);
    if (watch.verifies()) transforms::verifyJoin(result, *request.next, whole, request.connections);
    result = std::move(whole);
  }
  keep(result);
  printInterface(account, result, account.json);
  account.print("operators  {}{}", totalOf(countOperators(result)),
                watch.verifies() ? "\n\nVerified: the values are the same." : "");
  return result;
}

std::string compare(Account& account, const repr::NNModule& a, const repr::NNModule& b,
                    const Feeds& data, double tolerance) {
  account.doing("running both models");
  const auto [outputs, first, place] = transforms::compareModels(a, b, data, tolerance);
  Json errors;
  for (const auto& each : outputs) {
    account.printVerdict(each.differs ? Colour::Red : Colour::Green,
                         each.differs ? "differs" : "agrees ",
                         fmt::format(" {}: {}", each.name, inWords(each.error)));
    errors.set(each.name, each.error);
  }
  account.json.set("errors", errors);
  if (!first) return "";
  account.json.set("first", first->name).set("place", place);
  return fmt::format("the models start to differ at '{}', with {}. It comes from {}", first->name,
                     inWords(first->error), place);
}

}  // namespace nom::tasks
