// The model as Page.cpp wrote it, and the part of it that is in view. The numbers are Scene.h's.
'use strict';
const BoxKind = {operator: 0, input: 1, output: 2};
const FrameKind = {scope: 2};
const Origin = {name: 0, stack: 1, layer: 2, aside: 3, run: 4, function: 5};
const WireKind = {data: 0, size: 1, back: 3};
const Family = {size: 4, unknown: 7};
const Mark = {nearMiss: 1, removed: 4};

class Model {
  constructor(data) {
    const text = number => data.texts[number], texts = rows => rows.map(row => row.map(text));
    const colours = data.colours.map(([name, fill, edge, on, sign]) => ({name, fill, edge, on, sign}));
    Object.assign(this, {title: data.title, remarks: data.remarks, isMuted: data.isMuted});
    this.families = data.families.map(number => colours[number]);
    this.marks = data.marks.map(number => colours[number]);
    this.frames = data.frames.map((row, index) => {
      const [kind, origin, parent, title, name, isOpen, operators, parameters, multiplyAdds, seconds,
             brief, contents, families, marks, regions, twins, attributes] = row;
      return {index, last: index, kind, origin, parent, title: text(title), name: text(name),
              isOpen: isOpen === 1, operators, parameters, multiplyAdds, seconds, brief: text(brief),
              contents: text(contents), families, marks, twins, attributes: texts(attributes),
              regions: regions.map(([number, colour]) => ({number, colours: colours[colour]})),
              parts: [], isSize: true, isStack: origin === Origin.stack, layer: 0};
    });
    this.root = this.frames[0];
    for (const frame of this.frames) frame.parent = frame.index > 0 ? this.frames[frame.parent] : null;
    this.boxes = data.boxes.map((row, index) => {
      const [kind, frame, family, mark, colour, isOutlined, title, name, note, seconds, lines,
             attributes, constants] = row;
      return {index, kind, parent: this.frames[frame], family, mark, colours: colours[colour], isOutlined,
              title: text(title), name: text(name), note: text(note), seconds, lines: lines.map(text),
              attributes: texts(attributes), constants: texts(constants), inputs: [], outputs: [],
              isSize: family === Family.size && !mark && !isOutlined};
    });
    this.wires = data.wires.map(([from, to, result, kind, isMain, mark, name, type]) =>
        ({from: this.boxes[from], to: this.boxes[to], result, kind, isMain, mark, name: text(name), type: text(type)}));
    for (const wire of this.wires) {
      wire.from.outputs.push(wire);
      wire.to.inputs.push(wire);
    }
    for (const box of this.boxes) {
      box.parent.parts.push(box);
      for (let at = box.parent; !box.isSize && at?.isSize; at = at.parent) at.isSize = false;
    }
    // The frames inside one follow it at once, so `index` and `last` enclose them.
    for (const frame of this.frames.slice(1)) frame.parent.parts.push(frame);
    for (const frame of this.frames.slice(1).reverse()) frame.parent.last = Math.max(frame.parent.last, frame.last);
    this.marked = this.boxes.filter(box => box.isOutlined || (box.mark && box.mark !== Mark.nearMiss));
    this.showsSizes = this.boxes.length <= 70;
  }

  /** What stands directly in a frame. A scope around one part alone only lends that its name. */
  partsOf(frame) {
    const shown = each => this.showsSizes ? each.parts : each.parts.filter(part => !part.isSize);
    return shown(frame.isStack ? frame.parts[frame.layer] : frame).map(item => {
      const names = [];
      while (item.parts && item.kind === FrameKind.scope && item.origin === Origin.name) {
        const inner = shown(item);
        if (inner.length !== 1) break;
        names.push(item.title);
        item = inner[0];
      }
      return {item, scope: names.join('.')};
    });
  }

  /** Opens what is around an item, and turns each stack to its layer. */
  reveal(item) {
    this.showsSizes ||= item.isSize;
    for (; item.parent; item = item.parent) {
      item.parent.isOpen = true;
      if (item.parent.isStack) item.parent.layer = item.parent.parts.indexOf(item);
    }
  }

  /** Opens frames from the largest down, for as long as the picture can be taken in at a glance. */
  openOverview() {
    const isSmall = this.boxes.length <= 70, most = isSmall ? 70 : 32, few = 8;
    const shown = frame => this.partsOf(frame).map(part => part.item);
    let items = shown(this.root);
    for (;;) {
      const closed = items.filter(item => item.parts && (item.origin < Origin.aside || items.length < 4));
      const largest = Math.max(...closed.map(frame => frame.operators));
      // Those of about one size open together, or not at all.
      const next = new Set(closed.filter(frame => frame.operators >= largest * 0.6));
      const finer = items.flatMap(item => next.has(item) ? shown(item) : [item]);
      if (next.size === 0 || finer.length > (items.length < few ? 200 : most)) break;
      for (const frame of next) frame.isOpen = true;
      items = finer;
    }
    // A stack that is a good part of the model is what the picture is about.
    for (const item of items) if (item.isStack && item.operators > this.root.operators / 5) item.isOpen = true;
  }
}

const holds = (frame, box) => frame.index <= box.parent.index && box.parent.index <= frame.last;

/**
 * A tree of nodes: boxes, closed frames, and open frames with their `parts`. A link joins two leaves
 * and stands for all wires between them. The links of one value share their `source`.
 */
class View {
  nodes = [];
  links = [];
  nodeOf = new Map();

  constructor(model) {
    this.model = model;
    this.leafOf = new Array(model.boxes.length);
    this.hiddenBy = new Array(model.boxes.length);
    model.root.isOpen = true;
    this.root = this.add({item: model.root, scope: ''}, null);
    this.connect();
  }

  add({item, scope}, parent) {
    const node = {id: this.nodes.length, item, scope, parent, depth: parent ? parent.depth + 1 : 0, inputs: [], outputs: []};
    this.nodes.push(node);
    this.nodeOf.set(item, node);
    if (!item.parts || !item.isOpen) {
      this.cover(item, node);
      return node;
    }
    node.parts = this.model.partsOf(item).map(part => this.add(part, node));
    const shown = item.parts[item.layer];
    for (const layer of item.isStack ? item.parts.filter(part => part !== shown) : []) {
      layer.twins.forEach((box, place) => {
        this.leafOf[box] = this.leafOf[shown.twins[place]];
        this.hiddenBy[box] = item;
      });
    }
    return node;
  }

  cover(item, node) {
    if (item.parts) for (const part of item.parts) this.cover(part, node);
    else if (this.model.showsSizes || !item.isSize) this.leafOf[item.index] = node;
  }

  connect() {
    const sources = new Map();
    for (const wire of this.model.wires) {
      const from = this.leafOf[wire.from.index], to = this.leafOf[wire.to.index];
      if (!from || !to || from === to) continue;
      // The layer in view takes over the wires that enter and leave its stack, and no others.
      const above = this.hiddenBy[wire.from.index], below = this.hiddenBy[wire.to.index];
      if ((above && holds(above, wire.to)) || (below && holds(below, wire.from))) continue;
      const key = from.id + (from.item.parts ? 0 : wire.result * this.nodes.length);
      if (!sources.has(key)) sources.set(key, {id: key, links: new Map()});
      const source = sources.get(key);
      let link = source.links.get(to);
      if (!link) {
        source.links.set(to, link = {source, from, to, wire});
        for (const list of [this.links, from.outputs, to.inputs]) list.push(link);
      }
      if (wire.isMain || (!link.wire.isMain && wire.kind < link.wire.kind)) link.wire = wire;
    }
  }

  /** The node that shows an item, or else that of a frame around it, or of all that is in it. */
  nearest(item) {
    while (item.parts && !this.nodeOf.has(item) && this.model.partsOf(item).length === 1 && item.parent.isOpen) {
      const inner = this.model.partsOf(item)[0].item;
      if (!this.nodeOf.has(inner)) break;
      item = inner;
    }
    while (!this.nodeOf.has(item)) item = item.parent;
    return this.nodeOf.get(item);
  }
}
