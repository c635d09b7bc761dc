// Lowerings of loops and sequences whose course is known ahead.
#include <algorithm>

#include "Lowerings.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Inference.h"
#include "optimize/Structure.h"

namespace nom::transforms {
namespace {

using namespace repr;

bool isTrue(NodeRef value) {
  const TensorData* data = nn::getConstant(value);
  return data && data->size() == 1 && data->intAt(0) != 0;
}

NodeRef behindIdentities(NodeRef value) {
  while (nn::hasProducer(value) && nn::isOperator(nn::getProducer(value), "Identity"))
    value = nn::getInput(nn::getProducer(value), 0);
  return value;
}

/// Writes out the trips of a short Loop that cannot stop early.
void unroll(Edit& edit, NodeRef op) {
  constexpr std::int64_t kMostTrips = 64;
  if (!nn::isOperator(op, "Loop")) return;
  const NeuralNetOperator& loop = *nn::get<NeuralNetOperator>(op);
  const Block& body = loop.getBlockNamed("body");
  const std::vector<NodeRef> operands = nn::getInputs(op), parameters = body.parameters();
  const TensorData* count = nn::getConstant(operands.at(0));
  const NodeRef goesOn = behindIdentities(body.results().at(0));
  if (!count || count->size() != 1 || count->intAt(0) < 1 || count->intAt(0) > kMostTrips ||
      (!nn::isAbsent(operands.at(1)) && !isTrue(operands[1])) ||
      (goesOn != parameters.at(1) && !isTrue(goesOn)))
    return;
  std::vector<NodeRef> carried(operands.begin() + 2, operands.end());
  std::vector<std::vector<NodeRef>> scanned(op->getOutDegree() - carried.size());
  for (std::int64_t trip = 0; trip < count->intAt(0); ++trip) {
    Cloner cloner(loop);
    cloner.map(parameters[0], edit.integer(trip));
    cloner.map(parameters[1], edit.op("Equal", {edit.integer(0), edit.integer(0)}));
    for (std::size_t i = 0; i < carried.size(); ++i) cloner.map(parameters.at(i + 2), carried[i]);
    const std::vector<NodeRef> results = cloner.cloneOperators(edit, body);
    for (std::size_t i = 0; i < carried.size(); ++i) carried[i] = results.at(i + 1);
    for (std::size_t i = 0; i < scanned.size(); ++i)
      scanned[i].push_back(unsqueeze({edit, results.at(1 + carried.size() + i)}, {0}));
  }
  for (const std::vector<NodeRef>& rows : scanned)
    carried.push_back(edit.op("Concat", rows, {{"axis", 0}}));
  edit.replaceResults(op, carried);
}

/// The tensors of a sequence that was put together by appending.
std::optional<std::vector<NodeRef>> tensorsIn(NodeRef sequence) {
  std::vector<NodeRef> appended;
  while (nn::hasProducer(sequence = behindIdentities(sequence))) {
    const NodeRef maker = nn::getProducer(sequence);
    if (nn::isOperator(maker, "SequenceEmpty") || nn::isOperator(maker, "SequenceConstruct")) {
      std::vector<NodeRef> all = nn::getInputs(maker);
      all.insert(all.end(), appended.rbegin(), appended.rend());
      return all;
    }
    const NodeRef position = nn::getInput(maker, 2);
    if (!nn::isOperator(maker, "SequenceInsert") || (position && !nn::isAbsent(position))) break;
    appended.push_back(nn::getInput(maker, 1));
    sequence = nn::getInput(maker, 0);
  }
  return std::nullopt;
}

void readElements(Edit& edit, NodeRef op) {
  const bool joins = nn::isOperator(op, "ConcatFromSequence");
  const bool picks = nn::isOperator(op, "SequenceAt");
  if (!joins && !picks && !nn::isOperator(op, "SequenceLength")) return;
  std::optional<std::vector<NodeRef>> all = tensorsIn(nn::getInput(op, 0));
  if (!all) return;
  const NodeRef result = nn::getOutput(op);
  if (!joins && !picks) return edit.replace(result, edit.integer(std::ssize(*all)));
  if (picks) {
    if (const TensorData* position = nn::getConstant(nn::getInput(op, 1)))
      edit.replace(result, (*all)[wrapAxis(position->intAt(0), all->size())]);
    return;
  }
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (data.getInt("new_axis") != 0) {
    for (NodeRef& each : *all) each = unsqueeze({edit, each}, {data.getInt("axis")});
  }
  if (!all->empty()) edit.replace(result, edit.op("Concat", *all, {{"axis", data.getInt("axis")}}));
}

}  // namespace

std::vector<Lowering> structureLowerings() {
  return {{"unroll_loop", unroll},
          {"read_sequence", readElements},
          {"split_sequences", [](Edit& edit, NodeRef op) {
             if (nn::isOperator(op, "SplitToSequence")) splitInPlace(edit, op);
           }}};
}

}  // namespace nom::transforms
