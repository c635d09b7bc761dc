#include "Look.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>

#include "Labels.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters::scene {
namespace {

using detail::escapedForHtml;

constexpr std::size_t kMostLines = 10, kLongestLine = 44;
constexpr const char *kText = "#1f2933", *kSoftText = "#52606d", *kWhite = "#ffffff";

// The hues are Okabe and Ito's, which people with colour blindness can tell apart. The common
// families also differ in lightness, for print: products are the darkest.
constexpr std::array<Colours, kFamilies> kFamilyColours{{
    {"products", "#0072b2", "#005a8d", kWhite},
    {"reductions, norms", "#f0b240", "#b07a00"},
    {"pointwise", "#a8e0cf", "#2f9678"},
    {"data movement", "#eceff2", "#9aa5b1"},
    {"sizes", kWhite, "#c3cad2", kSoftText},
    {"control flow", "#dc9fc1", "#a8558a"},
    {"your own", "#f5ec7a", "#9c9200"},
    {"unknown", kWhite, "#52606d"},
}};

constexpr std::array<Colours, kMarks> kMarkColours{{
    {"", "#f5f7f9", "#aab3bd", kSoftText},
    {"in a near miss", "#fcf3b8", "#9a7b00", kText, "? "},
    {"in the way", "#c4500a", "#a84300", kWhite, "× "},
    {"matched", "#0072b2", "#005a8d", kWhite},
    {"removed", "#fbdcc8", "#c4500a", kText, "− "},
    {"added", "#0072b2", "#0072b2", kWhite, "+ "},
    {"changed", "#fcf3b8", "#9a7b00", kText, "~ "},
}};

// Regions take these in turn, and each box also says which region it is in.
constexpr std::array<Colours, 7> kRegionColours{{
    {"", "#0072b2", "#005a8d", kWhite},
    {"", "#f0b240", "#b07a00"},
    {"", "#a8e0cf", "#2f9678"},
    {"", "#dc9fc1", "#a8558a"},
    {"", "#f5ec7a", "#9c9200"},
    {"", "#9fd4f3", "#3a8fc0"},
    {"", "#c4500a", "#a84300", kWhite},
}};

std::string font(std::string_view text, int size, const char* colour = nullptr) {
  return fmt::format(R"(<font point-size="{}"{}>{}</font>)", size,
                     colour ? fmt::format(R"( color="{}")", colour) : "",
                     escapedForHtml(text.empty() ? " " : text));
}

/// Lines of about `width` bytes, broken at spaces.
std::string wrapped(std::string_view text, std::size_t width, int size, const char* colour) {
  std::string html;
  while (!text.empty()) {
    std::size_t space = text.find(' ', width);
    // A count stays with what it counts.
    if (space < text.size() && std::isdigit(static_cast<unsigned char>(text[space - 1])))
      space = text.find(' ', space + 1);
    const std::size_t end = std::min({text.find('\n'), space, text.size()});
    html += font(text.substr(0, end), size, colour) + R"(<br align="left"/>)";
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return html;
}

std::string plainLabel(const Box& box, const Colours& colours, bool isSmall) {
  const std::string title = colours.sign + clipped(box.title, 200);
  std::string html;
  if (!title.empty()) html = isSmall ? font(title, 9) : "<b>" + escapedForHtml(title) + "</b>";
  // What a diff or a near miss is about must not be among the lines that are cut.
  std::vector<Line> lines = box.lines;
  if (lines.size() > kMostLines) {
    std::ranges::stable_partition(lines, [](const Line& line) { return line.mark != Mark::None; });
    lines[kMostLines - 1] = {fmt::format("and {} more", lines.size() - kMostLines + 1)};
    lines.resize(kMostLines);
  }
  for (const Line& line : lines) {
    const bool hasInk = line.mark != Mark::None && colours.text != std::string_view(kWhite);
    html += (html.empty() ? "" : "<br/>") +
            font(coloursOf(line.mark).sign + clipped(line.text, kLongestLine), isSmall ? 8 : 9,
                 hasInk ? inkOf(line.mark) : nullptr);
  }
  return html.empty() ? font("", 9) : html;
}

/// A strip with each family's share of the operators.
std::string stripOf(const Tally& tally) {
  constexpr std::size_t kWidth = 96;
  std::array<std::size_t, kFamilies> counts{};
  for (const auto& [kind, count] : tally.kinds)
    counts[static_cast<std::size_t>(kind.first)] += count;
  std::string cells;
  std::size_t total = 0;
  for (std::size_t family = 0; family < kFamilies; ++family) {
    if (counts[family] == 0) continue;
    const std::size_t width = std::max<std::size_t>(2, counts[family] * kWidth / tally.operators);
    total += width;
    cells += fmt::format(R"(<td width="{}" height="6" fixedsize="true" bgcolor="{}"></td>)", width,
                         kFamilyColours[family].fill);
  }
  return fmt::format(
      R"(<table border="1" color="#9aa5b1" cellborder="0" cellspacing="0" cellpadding="0" )"
      R"(fixedsize="true" width="{}" height="8"><tr>{}</tr></table>)",
      total + 2, cells);
}

/// A cell for each of the first regions that a group has a part of.
std::string regionsOf(const Tally& tally) {
  constexpr std::size_t kMostCells = 6;
  std::string cells = "<td>" + font(tally.regions.size() == 1 ? "region" : "regions", 9) + "</td>";
  for (const std::size_t region : tally.regions | std::views::take(kMostCells)) {
    const Colours& colours = coloursOfRegion(region);
    cells += fmt::format(R"(<td bgcolor="{}">{}</td>)", colours.fill,
                         font(std::to_string(region - 1), 9, colours.text));
  }
  if (tally.regions.size() > kMostCells) cells += "<td>" + font("...", 9) + "</td>";
  return R"(<table border="0" cellspacing="1" cellpadding="2"><tr>)" + cells + "</tr></table>";
}

Look lookOfGroup(const Box& box, bool isMuted) {
  const Tally& tally = *box.tally;
  std::string rows, marks;
  const auto row = [&](const std::string& html) { rows += "<tr><td>" + html + "</td></tr>"; };
  for (std::size_t mark = 1; mark < kMarks; ++mark) {
    if (tally.marks[mark] == 0) continue;
    marks += (marks.empty() ? "" : "<br/>") +
             font(fmt::format("{} {}", tally.marks[mark], kMarkColours[mark].name), 10,
                  kMarkColours[mark].ink);
  }
  const bool isQuiet = isMuted && marks.empty();
  if (!box.title.empty()) row("<b>" + escapedForHtml(clipped(box.title, 72)) + "</b>");
  row(font(tally.operators == 0 ? "values" : plural(tally.operators, "operator"), 9, kSoftText));
  if (!isMuted && tally.cost.parameters > 0)
    row(font(roughly(tally.cost.parameters) + " parameters", 9, kSoftText));
  if (!marks.empty()) {
    row(marks);
  } else if (tally.operators > 0) {
    row(font(contentsOf(tally, 2, ", ", true), 9, kSoftText));
  }
  if (!isMuted && tally.operators > 0) row(stripOf(tally));
  if (!tally.regions.empty()) row(regionsOf(tally));
  return {{{"shape", "box3d"},
           {"margin", "0.12,0.08"},
           {"style", "filled"},
           {"fillcolor", isQuiet ? coloursOf(Mark::None).fill : kWhite},
           {"color", isQuiet ? inkOf(Mark::None) : kSoftText},
           {"fontcolor", isQuiet ? kSoftText : kText},
           {"tooltip", box.tooltip + "\n" + contentsOf(tally, 40, "\n")}},
          R"(<table border="0" cellspacing="0" cellpadding="1">)" + rows + "</table>"};
}

/// Puts a row under a label, which is the deeper in colour the larger the share of the time is.
std::string withTime(const std::string& label, double seconds, double total) {
  const double heat = std::sqrt(seconds / total);
  const auto towards = [&](int end) { return static_cast<int>(255 + heat * (end - 255)); };
  return fmt::format(R"(<table border="0" cellspacing="0" cellpadding="1"><tr><td>{}</td></tr>)"
                     R"(<tr><td bgcolor="#{:02x}{:02x}{:02x}">{}</td></tr></table>)",
                     label, towards(0xff), towards(0x60), towards(0x10),
                     font(timeText(seconds, total), 10, kText));
}

std::string keyRow(const Colours& colours, const std::string& name, const std::string& more,
                   std::size_t width) {
  return fmt::format(
      R"(<tr><td bgcolor="{}" border="1" color="{}" width="96" height="18" fixedsize="true">{})"
      R"(</td><td align="left" width="{}">{}</td></tr>)",
      colours.fill, colours.ink, font(name, 9, colours.text), width, more);
}

}  // namespace

const Colours& coloursOfRegion(std::size_t region) {
  return kRegionColours[(region - 1) % kRegionColours.size()];
}

const Colours& coloursOf(Family family) { return kFamilyColours[static_cast<std::size_t>(family)]; }
const Colours& coloursOf(Mark mark) { return kMarkColours[static_cast<std::size_t>(mark)]; }

std::string contentsOf(const Tally& tally, std::size_t most, std::string_view separator,
                       bool byFamily) {
  struct Kind {
    std::string name;
    Family family;
    std::size_t count = 0;
  };
  std::map<std::string, Kind> named;
  for (const auto& [key, count] : tally.kinds)
    named.try_emplace(key.second, Kind{key.second, key.first}).first->second.count += count;
  std::vector<Kind> kinds;
  for (const auto& entry : named) kinds.push_back(entry.second);
  std::ranges::stable_sort(kinds, std::greater(), &Kind::count);
  if (byFamily) std::ranges::stable_sort(kinds, {}, &Kind::family);
  const std::string text = join(
      std::span(kinds).first(std::min(most, kinds.size())), separator,
      [](const Kind& each) { return fmt::format("{} {}", each.count, clipped(each.name, 24)); });
  return kinds.size() > most ? fmt::format("{}{}...", text, separator) : text;
}

const char* inkOf(Mark mark) { return coloursOf(mark).ink; }

const Colours& coloursOf(const Box& box, bool isMuted) {
  static constexpr Colours kEnd{"", kWhite, kText}, kValue{"", kWhite, "#9aa5b1"};
  const bool isOperator = box.kind == Box::Kind::Operator;
  const bool isMarked = box.mark != Mark::None;
  return box.region != 0 && !isMarked          ? coloursOfRegion(box.region)
         : isMarked || (isMuted && isOperator) ? coloursOf(box.mark)
         : isOperator                          ? coloursOf(box.family)
         : box.isEnd()                         ? kEnd
                                               : kValue;
}

Look lookOf(const Box& box, const Scene& scene) {
  const bool isOperator = box.kind == Box::Kind::Operator, isMuted = scene.isMuted;
  const Colours& colours = coloursOf(box, isMuted);
  Look look =
      box.tally
          ? lookOfGroup(box, isMuted)
          : Look{{{"fillcolor", colours.fill}, {"color", colours.ink}, {"tooltip", box.tooltip}},
                 plainLabel(box, colours, isOperator && box.family == Family::Size)};
  if (const double seconds = (box.tally ? box.tally->cost : box.cost).seconds;
      seconds > scene.total.cost.seconds / 2000)
    look.label = withTime(look.label, seconds, scene.total.cost.seconds);
  DotAttributes& attributes = look.attributes;
  if (colours.text != std::string_view(kText)) attributes["fontcolor"] = colours.text;
  if (isOperator && box.family == Family::Size)
    attributes.insert({{"height", "0.2"}, {"width", "0.4"}, {"margin", "0.07,0.03"}});
  if (!isOperator && !box.tally)
    attributes.insert({{"shape", "ellipse"}, {"style", "filled"}, {"margin", "0.02"}});
  if (box.mark == Mark::Removed || (isOperator && !isMuted && box.family == Family::Unknown))
    attributes["style"] = "filled,rounded,dashed";
  if (box.isOutlined) {
    attributes["color"] = "#c4500a";
    attributes["penwidth"] = "2.5";
  }
  return look;
}

Look lookOfNote(const Box& box) {
  return {{{"shape", "note"},
           {"style", "filled"},
           {"color", inkOf(box.mark)},
           {"tooltip", clipped(box.note, 2000)}},
          wrapped(clipped(box.note, 300), 36, 9, kText)};
}

std::string captionOf(const Scene& scene, bool isWide) {
  constexpr std::size_t kMostKinds = 100;
  const std::size_t width = isWide ? 100 : 50;
  // Graphviz widens both columns under a long text, unless the second is wide enough alone.
  const std::size_t room = std::max(scene.remarks.empty() ? 1 : 5 * width + 50,
                                    5 * std::min<std::size_t>(scene.title.size(), 200));
  std::string rows;
  const auto addText = [&](const std::string& html) {
    rows += R"(<tr><td colspan="2" align="left">)" + html + "</td></tr>";
  };
  if (!scene.title.empty()) addText("<b>" + font(clipped(scene.title, 200), 13, kText) + "</b>");
  for (const std::string& remark : scene.remarks) addText(wrapped(remark, width + 25, 10, kText));

  const Tally& all = scene.total;
  for (std::size_t mark = 1; mark < kMarks; ++mark) {
    if (all.marks[mark] == 0) continue;
    rows +=
        keyRow(kMarkColours[mark], fmt::format("{} {}", all.marks[mark], kMarkColours[mark].name),
               wrapped(contentsOf(scene.marked[mark], 16, ", "), width, 9, kSoftText), room);
  }
  std::array<std::vector<std::string>, kFamilies> names;
  for (const auto& [kind, count] : all.kinds) {
    std::vector<std::string>& list = names[static_cast<std::size_t>(kind.first)];
    if (list.size() <= kMostKinds)
      list.push_back(list.size() < kMostKinds ? clipped(kind.second, 60) : "...");
  }
  for (std::size_t family = 0; family < kFamilies && !scene.isMuted; ++family) {
    if (names[family].empty()) continue;
    rows += keyRow(kFamilyColours[family], kFamilyColours[family].name,
                   wrapped(join(names[family], ", "), width, 9, kSoftText), room);
  }
  if (rows.empty()) return "";
  addText(font("", 4));
  return R"(<table border="0" cellspacing="3" cellpadding="2">)" + rows + "</table>";
}

}  // namespace nom::converters::scene
