// Draws a view. What comes from the model only ever becomes the text of an element.
const clipped = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

function roughly(number) {
  const steps = clamp(Math.floor(Math.log10(number) / 3), 0, 4);
  return `${Number((number / 1000 ** steps).toPrecision(3))}${['', ' k', ' M', ' G', ' T'][steps]}`;
}

function timeText(seconds, model) {
  const time = seconds >= 1e-3 ? `${Number((seconds * 1e3).toPrecision(3))} ms` : `${Number((seconds * 1e6).toPrecision(3))} µs`;
  return `${time}, ${(100 * seconds / model.root.seconds).toFixed(1)}%`;
}

const titleOf = item => item.isStack ? `${item.title} × ${item.parts.length}` : item.title || item.brief || item.name || 'value';
const tint = ({fill, edge, on}) => `--fill:${fill};--edge:${edge};--on:${on}`;

function shape(parent, tag, attributes, text) {
  const made = parent.appendChild(document.createElementNS(element('picture').namespaceURI, tag));
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  if (text !== undefined) made.textContent = text;
  return made;
}

const rulers = ['10px', 'bold 13px'].map(size => Object.assign(
    document.createElement('canvas').getContext('2d'), {font: `${size} Arial, "Liberation Sans", Helvetica, sans-serif`}));
const widthOf = (text, isTitle) => rulers[isTitle ? 1 : 0].measureText(text).width;

class Drawing {
  constructor(view) {
    this.view = view;
    this.model = view.model;
    for (const node of view.nodes) this.measure(node);
    layOut(view);
    const picture = element('picture');
    picture.replaceChildren();
    // Frames lie under the wires, and all text over them.
    [this.frames, this.wires, this.top] = [0, 1, 2].map(() => shape(picture, 'g', {}));
    for (const link of view.links) link.paths = [];
    for (const node of view.nodes) {
      if (node.parts) this.drawEdges(node);
      if (node.parent && node.parts) this.drawFrame(node);
      else if (node.parent) this.drawLeaf(node);
    }
    for (const link of view.links) {
      if (link.wire.kind === WireKind.back) this.drawPath(courseBack(link), link.wire, [link], true);
    }
  }

  linesOf({item, scope}) {
    const {model} = this, lines = [];
    const add = (text, kind = '', more = {}) => lines.push({text: clipped(text, kind === 'title' ? 60 : 44), kind, ...more});
    if (item.parts) {
      add([scope, titleOf(item)].filter(Boolean).join('.'), 'title');
      add(counted(item.operators, 'operator') + (item.parameters ? `, ${roughly(item.parameters)} parameters` : ''), 'soft');
      if (item.title && item.brief) add(item.brief, 'soft');
      item.marks.forEach((count, mark) => mark && count && add(`${count} ${model.marks[mark].name}`, '', {colours: model.marks[mark]}));
      for (const {number, colours} of item.regions.slice(0, 3)) add(`region ${number}`, '', {colours});
      if (item.regions.length > 3) add(`and ${item.regions.length - 3} more`, 'soft');
    } else {
      if (scope) add(scope);
      if (item.title) add(item.colours.sign + item.title, item.isSize ? '' : 'title');
      for (const line of item.lines.slice(0, 6)) add(line);
      if (item.lines.length > 6) add(`and ${item.lines.length - 6} more`);
    }
    if (item.seconds > model.root.seconds / 2000) {
      const heat = 100 * Math.sqrt(item.seconds / model.root.seconds);
      const colours = {fill: `color-mix(in srgb, #ff6010 ${heat}%, #fff)`, edge: `color-mix(in srgb, #ff6010 ${heat}%, #14181d)`, on: '#1f2933'};
      add(timeText(item.seconds, model), '', {colours});
    }
    return lines;
  }

  /** The type of a leaf's main result, unless it only hands that type on. */
  typeOf({item, inputs, outputs}) {
    const wire = (outputs.find(link => link.wire.isMain) ?? outputs[0])?.wire;
    const isSaid = !wire || (!item.parts && item.kind !== BoxKind.operator) ||
                   outputs.some(link => link.wire.type !== wire.type && !wire.isMain) ||
                   inputs.some(link => link.wire.type === wire.type);
    return isSaid ? '' : clipped(wire.type, 40);
  }

  measure(node) {
    const {item} = node;
    if (node.parts) {
      node.title = clipped([node.scope, titleOf(item)].filter(Boolean).join('.'), 70);
      node.remark = [item.isStack ? clipped(item.parts[item.layer].title, 30) : '',
                     item.seconds > 0 ? timeText(item.seconds, this.model) : ''].filter(Boolean).join(' · ');
      node.width = widthOf(node.title, true) + widthOf(node.remark) + (item.isStack ? 96 : 48);
      node.height = HEADER;
      return;
    }
    node.lines = this.linesOf(node);
    node.type = this.typeOf(node);
    node.note = item.note ? item.note.split('\n').slice(0, 4).map(line => clipped(line, 70)) : [];
    node.width = Math.max(20, ...node.lines.map(({text, kind}) => widthOf(text, kind === 'title') + (item.parts && kind === 'title' ? 30 : 0))) + 20;
    node.height = node.lines.reduce((sum, {kind}) => sum + (kind === 'title' ? 16 : 13), item.parts ? 17 : 9);
    node.overhang = Math.max(node.type ? widthOf(node.type) + 8 : 0, ...node.note.map(line => node.width / 2 + widthOf(line) + 8));
  }

  /** A group that stands for a node, with its origin at the node's corner. */
  group(layer, node, classes) {
    const made = shape(layer, 'g', {class: classes.filter(Boolean).join(' '), transform: `translate(${node.x} ${node.y})`});
    made.node = node;
    return made;
  }

  button(parent, x, sign, label, action) {
    const made = shape(parent, 'g', {role: 'button', 'aria-label': label, 'data-action': action});
    shape(made, 'rect', {x, y: 5, width: 16, height: 16, rx: 4});
    shape(made, 'text', {x: x + 8, y: 17.5, class: 'title'}, sign);
  }

  drawFrame(node) {
    const {item, width, height} = node, isBlock = item.kind !== FrameKind.scope || item.origin === Origin.function;
    node.element = this.group(this.frames, node, ['frame', item.isStack && 'stack', isBlock && 'block', item.kind === 0 && 'dashed']);
    shape(node.element, 'rect', {class: 'body', width, height, rx: 8});
    const header = this.group(this.top, node, ['header', item.isStack && 'stack']);
    this.button(header, 5, '−', `close ${titleOf(item)}`, 'Enter');
    shape(header, 'text', {x: 27, y: 18, class: 'title start over'}, node.title);
    const end = width - (item.isStack ? 48 : 8);
    if (node.remark) shape(header, 'text', {x: end - widthOf(node.remark), y: 17, class: 'start over'}, node.remark);
    if (!item.isStack) return;
    this.button(header, width - 42, '‹', 'previous layer', '[');
    this.button(header, width - 22, '›', 'next layer', ']');
  }

  drawLeaf(node) {
    const {item, width, height} = node, isOperator = !item.parts && item.kind === BoxKind.operator;
    const isTinted = !item.parts && (item.mark || (isOperator && item.colours.fill !== '#ffffff'));
    const isDashed = item.mark === Mark.removed || (isOperator && item.family === Family.unknown);
    const group = node.element = this.group(this.top, node, [
      'leaf', isTinted && 'tinted', item.isStack && 'stack', item.isOutlined && 'outlined', isDashed && 'dashed']);
    group.setAttribute('role', 'button');
    group.setAttribute('aria-label', titleOf(item));
    if (isTinted) group.setAttribute('style', tint(item.colours));
    for (const step of item.isStack ? [6, 3] : item.parts ? [3] : []) shape(group, 'rect', {x: step, y: -step, width, height, rx: 5});
    shape(group, 'rect', {class: 'body', width, height, rx: item.parts || isOperator ? 5 : 16});
    let y = 2;
    for (const {text, kind, colours} of node.lines) {
      y += kind === 'title' ? 16 : 13;
      const row = colours ? shape(group, 'g', {class: 'tinted', style: tint(colours)}) : group;
      if (colours) shape(row, 'rect', {class: 'flat', x: 5, y: y - 10, width: width - 10, height: 13});
      shape(row, 'text', {x: width / 2, y, class: kind}, text);
    }
    if (item.parts) this.button(group, 5, '+', `open ${titleOf(item)}`, 'Enter');
    if (item.parts && !this.model.isMuted) this.drawShares(group, node);
    const write = (x, y, text) => shape(this.top, 'text', {x: node.x + x, y: node.y + y, class: 'soft start over'}, text);
    if (node.type) write(width / 2 + 6, height + 12, node.type);
    node.note.forEach((line, index) => write(width + 6, 12 + 12 * index, line));
  }

  /** A strip with each family's share of a frame's operators. */
  drawShares(group, {item, width, height}) {
    let x = 8;
    item.families.forEach((count, family) => {
      if (count === 0) return;
      const length = (width - 16) * count / item.operators;
      shape(group, 'rect', {class: 'flat tinted', style: tint(this.model.families[family]), x, y: height - 9, width: length, height: 5});
      x += length;
    });
  }

  drawEdges(frame) {
    for (const edge of frame.edges.values()) {
      if (edge.cells) this.drawPath(courseOf(frame, edge), edge.wire, edge.links, edge.to && !edge.to.parts);
      else this.drawPath(courseBack(edge), edge.wire, edge.links, true);
    }
  }

  drawPath(d, wire, links, hasArrow) {
    const classes = [wire.isMain && 'main', wire.kind === WireKind.size && 'size', hasArrow && 'ends',
                     (wire.kind > WireKind.size || wire.mark === Mark.removed) && 'dashed'];
    const path = shape(this.wires, 'path', {d, class: classes.filter(Boolean).join(' ')});
    if (wire.mark) path.setAttribute('style', tint(this.model.marks[wire.mark]));
    for (const link of links) link.paths.push(path);
  }

  highlight(node) {
    for (const each of [...element('picture').querySelectorAll('.selected')]) each.classList.remove('selected');
    node?.element?.classList.add('selected');
    for (const path of node ? [...node.inputs, ...node.outputs].flatMap(link => link.paths) : [])
      this.wires.appendChild(path).classList.add('selected');
  }
}
