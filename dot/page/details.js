// The side panel: what is known of the model, a frame or a box, and the results of a search.
const MOST_LISTED = 50;

function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class Details {
  /** `goTo` shows and selects an item. */
  constructor(model, goTo) {
    this.model = model;
    this.goTo = goTo;
  }

  /** Buttons that lead to items, with their names or another remark. */
  list(items, remarkOf = item => item.name) {
    const buttons = items.slice(0, MOST_LISTED).map(item => Object.assign(
        make('button', make('span', titleOf(item)), make('span', remarkOf(item))),
        {title: item.name, onclick: () => this.goTo(item)}));
    return items.length > MOST_LISTED ? [...buttons, make('p', `and ${items.length - MOST_LISTED} more`)] : buttons;
  }

  section(title, children) { return children.length > 0 ? [make('h3', title), ...children] : []; }

  terms(pairs) { return pairs.map(([term, text]) => make('dl', make('dt', term), make('dd', text))); }

  /** Each value once, with the boxes at the other end of its wires. */
  values(wires, end) {
    const byValue = Map.groupBy(wires, wire => `${wire.from.index} ${wire.result}`);
    return [...byValue.values()].slice(0, MOST_LISTED).flatMap(same => [
      ...this.terms([[same[0].name, same[0].type]]), ...this.list([...new Set(same.map(wire => wire[end]))])]);
  }

  around(item) {
    const frames = [];
    for (let at = item.parent; at?.parent; at = at.parent) frames.push(at);
    return this.section('inside', this.list(frames, () => ''));
  }

  figures({operators, parameters, multiplyAdds, seconds}) {
    return make('p', [
      counted(operators, 'operator'), parameters && `${roughly(parameters)} parameters`,
      multiplyAdds && `${roughly(multiplyAdds)} multiply-adds, with each size that varies taken as 1`,
      seconds && timeText(seconds, this.model)].filter(Boolean).join('\n'));
  }

  slowest(frame) {
    const boxes = this.model.boxes.filter(box => box.seconds > 0 && holds(frame, box));
    return this.section('slowest', this.list(boxes.sort((a, b) => b.seconds - a.seconds).slice(0, 12),
                                             box => timeText(box.seconds, this.model)));
  }

  ofModel() {
    const {root, title, remarks, marks, families, marked, isMuted} = this.model;
    const swatch = (colours, text) => Object.assign(make('span', text), {className: 'swatch', style: tint(colours)});
    const key = [
      ...root.marks.flatMap((count, mark) => mark && count ? [swatch(marks[mark], `${count} ${marks[mark].name}`)] : []),
      ...root.regions.slice(0, MOST_LISTED).map(({number, colours}) => swatch(colours, `region ${number}`)),
      ...root.families.flatMap((count, family) => count && !isMuted ? [swatch(families[family], `${count} ${families[family].name}`)] : [])];
    return [make('h1', title || 'The model'), ...remarks.map(remark => make('p', remark)), this.figures(root),
            ...this.section('colours', key), ...this.section('marked', this.list(marked)), ...this.slowest(root),
            ...this.section('layers that repeat', this.list(this.model.frames.filter(frame => frame.isStack), frame => frame.parent.name)),
            ...this.section('operators', [make('p', root.contents)])];
  }

  ofFrame(frame) {
    const crossing = end => this.model.wires.filter(wire =>
        holds(frame, wire[end]) && !holds(frame, wire[end === 'to' ? 'from' : 'to']) &&
        (this.model.showsSizes || !(wire.from.isSize || wire.to.isSize)));
    return [make('h1', titleOf(frame)), make('p', frame.name), this.figures(frame),
            ...this.section('attributes', this.terms(frame.attributes)),
            ...this.section('operators', [make('p', frame.contents)]), ...this.slowest(frame),
            ...this.section('operands and producers', this.values(crossing('to'), 'from')),
            ...this.section('results and users', this.values(crossing('from'), 'to')), ...this.around(frame)];
  }

  ofBox(box) {
    const said = [box.name, box.mark && this.model.marks[box.mark].name, box.note,
                  box.seconds && timeText(box.seconds, this.model), ...(box.mark || box.kind !== BoxKind.operator ? box.lines : [])];
    const constants = box.constants.map(([role, name, type, content]) =>
        [[role, name].filter(Boolean).join(': '), `${type}\n${content}`]);
    return [make('h1', titleOf(box)), make('p', said.filter(Boolean).join('\n')),
            ...this.section('attributes', this.terms(box.attributes)), ...this.section('constants', this.terms(constants)),
            ...this.section('operands and producers', this.values(box.inputs, 'from')),
            ...this.section('results and users', this.values(box.outputs, 'to')), ...this.around(box)];
  }

  show(item) {
    element('details').replaceChildren(...(!item ? this.ofModel() : item.parts ? this.ofFrame(item) : this.ofBox(item)));
  }

  /** Lists and returns what has all words of the query in its names. Exact names come first. */
  search(query) {
    const whole = query.trim().toLowerCase(), words = whole.split(/\s+/);
    this.index ??= [...this.model.frames.slice(1), ...this.model.boxes].map(item => {
      const names = [item.title, item.name, ...(item.outputs ?? []).map(wire => wire.name),
                     ...(item.constants ?? []).map(row => row[1]), item.parts ? '' : item.parent.name];
      return {item, text: `\n${names.join('\n')}\n`.toLowerCase()};
    });
    const hits = whole ? this.index.filter(({text}) => words.every(word => text.includes(word))) : [];
    const {true: exact = [], false: others = []} = Object.groupBy(hits, ({text}) => text.includes(`\n${whole}\n`));
    const found = [...exact, ...others].map(hit => hit.item);
    element('found').replaceChildren(...(whole ? [make('p', `${found.length.toLocaleString('en')} found`), ...this.list(found)] : []));
    return found;
  }
}
