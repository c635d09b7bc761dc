#include "Page.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "Costs.h"
#include "Html.h"
#include "Labels.h"
#include "Look.h"
#include "Structure.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters::scene {
namespace {

using namespace repr;
using Json = nlohmann::json;

class PageWriter {
 public:
  explicit PageWriter(const Scene& scene) : scene_(scene) {
    // Reading this many elements takes a second or two.
    constexpr double kMostRead = 200e6;
    stride_ = 1 + static_cast<std::int64_t>(scene.total.cost.parameters / kMostRead);
  }

  Json data(const std::vector<bool>& isOpen) {
    Json boxes = Json::array(), wires = Json::array(), frames = Json::array(), key = Json::array();
    for (const Box& box : scene_.boxes) boxes.push_back(rowOf(box));
    for (const Wire& wire : scene_.wires) {
      if (!wire.isInside()) continue;
      wires.push_back({wire.from, wire.to, wire.result, wire.kind, wire.isMain ? 1 : 0, wire.mark,
                       text(wire.name), text(wire.type)});
    }
    const std::vector<Tally> tallies = talliesOfFrames(scene_);
    for (Index index = 0; index < scene_.frames.size(); ++index)
      frames.push_back(rowOf(scene_.frames[index], tallies[index], isOpen[index]));
    Json marks = Json::array();
    for (std::size_t mark = 0; mark < kMarks; ++mark)
      marks.push_back(colours(coloursOf(static_cast<Mark>(mark))));
    for (std::size_t family = 0; family < kFamilies; ++family)
      key.push_back(colours(coloursOf(static_cast<Family>(family))));
    return {{"title", scene_.title},     {"remarks", scene_.remarks},
            {"isMuted", scene_.isMuted}, {"boxes", std::move(boxes)},
            {"wires", std::move(wires)}, {"frames", std::move(frames)},
            {"families", key},           {"marks", marks},
            {"colours", colours_},       {"texts", texts_}};
  }

 private:
  /// Most texts come many times, so each is written once and known by its number.
  std::size_t text(const std::string& content) {
    const auto [entry, isNew] = numbers_.try_emplace(clipped(content, 2000), texts_.size());
    if (isNew) texts_.push_back(printable(entry->first));
    return entry->second;
  }

  std::size_t colours(const Colours& each) {
    const auto [entry, isNew] = palette_.try_emplace(&each, colours_.size());
    if (isNew) colours_.push_back({each.name, each.fill, each.ink, each.text, each.sign});
    return entry->second;
  }

  Json attributesOf(NodeRef op) {
    Json rows = Json::array();
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    for (const Attribute& each : data.getAttributes())
      rows.push_back({text(each.name), text(toString(each.value))});
    for (const AttributeDef& each : data.getDef().attributes) {
      if (hasValue(each.defaultValue) &&
          std::ranges::count(data.getAttributes(), each.name, &Attribute::name) == 0)
        rows.push_back({text(each.name), text(toString(each.defaultValue) + " (default)")});
    }
    return rows;
  }

  Json constant(const std::string& role, NodeRef value) {
    const TensorData* data = dataOf(value);
    const auto [entry, isNew] = summaries_.try_emplace(value);
    if (isNew) {
      const bool isLarge = isWeight(value) && holdsNumbers(data->dtype());
      entry->second = text(isLarge ? statisticsOf(*data, stride_) : literalText(value));
    }
    return {text(role), text(nn::getName(value)), text(toString(nn::getType(value))),
            entry->second};
  }

  Json constantsOf(NodeRef op) {
    Json rows = Json::array();
    for (std::size_t index = 0; const NodeRef operand : nn::getInputs(op)) {
      if (isLiteral(operand)) rows.push_back(constant(operandName(op, index), operand));
      ++index;
    }
    return rows;
  }

  Json rowOf(const Box& box) {
    const bool isOperator = box.kind == Box::Kind::Operator;
    Json lines = Json::array(), constants = isOperator ? constantsOf(box.node) : Json::array();
    for (const Line& line : box.lines) lines.push_back(text(coloursOf(line.mark).sign + line.text));
    if (box.kind == Box::Kind::Constant) constants.push_back(constant("", box.node));
    return {box.kind,
            box.frame,
            box.family,
            box.mark,
            colours(coloursOf(box, scene_.isMuted)),
            box.isOutlined ? 1 : 0,
            text(box.title),
            text(box.name),
            text(box.note),
            box.cost.seconds,
            std::move(lines),
            isOperator ? attributesOf(box.node) : Json::array(),
            std::move(constants)};
  }

  Json rowOf(const Frame& frame, const Tally& tally, bool isOpen) {
    std::array<std::size_t, kFamilies> families{};
    for (const auto& [kind, count] : tally.kinds)
      families[static_cast<std::size_t>(kind.first)] += count;
    Json regions = Json::array();
    for (const std::size_t region : tally.regions)
      regions.push_back({region - 1, colours(coloursOfRegion(region))});
    return {frame.kind,
            frame.origin,
            frame.parent,
            text(frame.title),
            text(frame.path),
            isOpen ? 1 : 0,
            tally.operators,
            tally.cost.parameters,
            tally.cost.multiplyAdds,
            tally.cost.seconds,
            text(contentsOf(tally, 2, ", ", true)),
            text(contentsOf(tally, 40, ", ", true)),
            families,
            tally.marks,
            std::move(regions),
            frame.twins,
            frame.call ? attributesOf(frame.call) : Json::array()};
  }

  const Scene& scene_;
  std::int64_t stride_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::size_t> numbers_;
  Json colours_ = Json::array();
  std::unordered_map<const Colours*, std::size_t> palette_;
  std::unordered_map<NodeRef, std::size_t> summaries_;
};

}  // namespace

std::string pageOf(const Scene& scene, const std::vector<bool>& isOpen) {
  std::string page = startOfModelPage(scene.title.empty() ? "model" : scene.title);
  page += R"(<script id="data" type="application/json">)";
  // With no '<' in it, nothing can end the element. A '/' could make a name look like an address.
  for (const char c :
       PageWriter(scene).data(isOpen).dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<' || (c == '/' && page.back() == '/')) {
      page += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      page += c;
    }
  }
  return page + "</script>\n";
}

}  // namespace nom::converters::scene
