#include "nomnigraph/Graph/detail/Order.h"

#include <algorithm>

namespace nom::algorithm::detail {

Order dependenciesFirst(std::size_t count, Dependencies dependencies) {
  enum class State : std::uint8_t { New, Open, Done };
  struct Frame {
    std::uint32_t vertex;
    std::size_t pendingFrom;
  };
  std::vector<State> states(count, State::New);
  std::vector<Frame> path;
  std::vector<std::uint32_t> pending;
  Order order;
  order.vertices.reserve(count);

  const auto open = [&](std::uint32_t vertex) {
    states[vertex] = State::Open;
    path.push_back({vertex, pending.size()});
    dependencies(vertex, pending);
    std::reverse(pending.begin() + static_cast<std::ptrdiff_t>(path.back().pendingFrom),
                 pending.end());
  };

  for (std::uint32_t root = 0; root < count; ++root) {
    if (states[root] == State::New) open(root);
    while (!path.empty()) {
      if (pending.size() == path.back().pendingFrom) {
        states[path.back().vertex] = State::Done;
        order.vertices.push_back(path.back().vertex);
        path.pop_back();
        continue;
      }
      const std::uint32_t next = pending.back();
      pending.pop_back();
      if (next >= states.size()) states.resize(next + std::size_t{1}, State::New);
      if (states[next] == State::New) {
        open(next);
      } else if (states[next] == State::Open) {
        Order cyclic;
        for (auto at = std::ranges::find(path, next, &Frame::vertex); at != path.end(); ++at) {
          cyclic.cycle.push_back(at->vertex);
        }
        return cyclic;
      }
    }
  }
  return order;
}

}  // namespace nom::algorithm::detail
