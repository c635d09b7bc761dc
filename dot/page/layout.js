// Lays a view out in rows, from the innermost frames outwards. Each value that crosses a frame's
// border gets one port there, and each that passes a row one point in it.
const PADDING = 12, ROW_GAP = 24, HEADER = 26, MAIN_WEIGHT = 1e5;

/** Gives each open frame its `edges`: the pieces of links that run directly in it. Null is outside. */
function cutLinks(view) {
  for (const node of view.nodes) if (node.parts) node.edges = new Map();
  for (const link of view.links) {
    if (link.wire.kind === WireKind.back) continue;
    const add = (frame, from, to) => {
      const key = `${link.source.id} ${to?.id}`;
      if (!frame.edges.has(key)) frame.edges.set(key, {source: link.source, from, to, links: [], wire: link.wire});
      const edge = frame.edges.get(key);
      edge.links.push(link);
      if (link.wire.isMain) edge.wire = link.wire;
    };
    let {from, to} = link;
    while (from.parent !== to.parent) {
      if (from.depth >= to.depth) {
        add(from.parent, from, null);
        from = from.parent;
      } else {
        add(to.parent, null, to);
        to = to.parent;
      }
    }
    add(from.parent, from, to);
  }
}

/** What follows the main path comes as early as it can, and all else just before it is needed. */
function assignRows(parts, edges) {
  const hasMain = edges.some(edge => edge.wire.isMain);
  const mains = new Set(edges.filter(edge => edge.wire.isMain || (!hasMain && !edge.from)).map(edge => edge.source));
  for (const part of parts) Object.assign(part, {row: 1, waiting: 0, users: [], isEarly: false});
  for (const {source, from, to} of edges) {
    if (to && mains.has(source)) to.isEarly = true;
    if (!from || !to) continue;
    from.users.push(to);
    ++to.waiting;
  }
  const order = parts.filter(part => part.waiting === 0);
  for (let next = 0; next < parts.length; ++next) {
    // Two models in one picture can have a cycle.
    if (next === order.length) order.push(Object.assign(parts.find(part => part.waiting > 0), {waiting: 0}));
    const part = order[next];
    for (const user of part.users) {
      if (user.waiting <= 0) continue;
      user.row = Math.max(user.row, part.row + 1);
      user.isEarly ||= part.isEarly;
      if (--user.waiting === 0) order.push(user);
    }
  }
  for (const part of order.reverse()) {
    if (!part.isEarly && part.users.length > 0)
      part.row = Math.max(part.row, Math.min(...part.users.map(user => user.row)) - 1);
  }
  return parts.reduce((last, part) => Math.max(last, part.row), 1) + 1;
}

/** The rows of cells, which are parts and points. Each edge gets the `cells` that it passes. */
function rowsOf(frame, edges) {
  const last = assignRows(frame.parts, edges);
  const rows = Array.from({length: last + 1}, () => []);
  const cellIn = (row, part) => {
    const half = (part?.width ?? 0) / 2;
    const cell = {row, part, left: half, right: Math.max(half, part?.overhang ?? 0), x: 0, above: [], below: [], isMain: false};
    rows[row].push(cell);
    return cell;
  };
  for (const part of frame.parts) part.cell = cellIn(part.row, part);
  frame.entries = new Map();
  frame.exits = new Map();
  const trunks = new Map();
  for (const edge of edges.toSorted((a, b) => b.wire.isMain - a.wire.isMain)) {
    const {source, from, to, wire: {isMain}} = edge;
    if (from && to && to.row <= from.row) continue;
    if (!trunks.has(source)) trunks.set(source, [from?.cell ?? cellIn(0)]);
    const trunk = trunks.get(source), length = (to?.row ?? last) - trunk[0].row;
    const join = (upper, lower) => {
      const shift = (lower.part?.entries?.get(source) ?? 0) - (upper.part?.exits?.get(source) ?? 0);
      const weight = isMain ? MAIN_WEIGHT : upper.part || lower.part ? 1 : 4;
      lower.above.push({cell: upper, shift: -shift, weight});
      upper.below.push({cell: lower, shift, weight});
      if (isMain) upper.isMain = lower.isMain = true;
      return lower;
    };
    while (trunk.length < length) trunk.push(join(trunk.at(-1), cellIn(trunk.at(-1).row + 1)));
    edge.cells = [...trunk.slice(0, length), join(trunk[length - 1], to?.cell ?? cellIn(last))];
  }
  return rows;
}

const gapBetween = (a, b) => a.right + b.left + (a.part && b.part ? 16 : a.part || b.part ? 12 : 7);

/** Moves cells as near to their `wish` as their order allows: those that collide share a mean. */
function pack(row) {
  const blocks = [];
  let offset = 0;
  row.forEach((cell, index) => {
    cell.offset = offset += index > 0 ? gapBetween(row[index - 1], cell) : 0;
    const block = {start: index, sum: (cell.wish - offset) * cell.weight, weight: cell.weight};
    while (blocks.length > 0 && blocks.at(-1).sum / blocks.at(-1).weight > block.sum / block.weight) {
      const before = blocks.pop();
      block.start = before.start;
      block.sum += before.sum;
      block.weight += before.weight;
    }
    blocks.push(block);
  });
  blocks.forEach(({start, sum, weight}, index) => {
    for (let at = start; at < (blocks[index + 1]?.start ?? row.length); ++at) row[at].x = sum / weight + row[at].offset;
  });
}

/** Places each row under or over its neighbours on one side, in their order if it `sorts`. */
function sweep(rows, side, sorts) {
  for (const row of side === 'above' ? rows : rows.toReversed()) {
    for (const cell of row) {
      let sum = 0, total = 0, plain = 0;
      for (const {cell: other, shift, weight} of cell[side]) {
        // The main path is straight, whatever joins it.
        const pull = cell.isMain && weight < MAIN_WEIGHT ? 0.001 : weight;
        sum += (other.x + shift) * pull;
        total += pull;
        plain += other.x + shift;
      }
      cell.wish = total > 0 ? sum / total : cell.x;
      cell.weight = Math.max(total, 0.0001);
      // Of cells that hang from one point, each keeps its side.
      cell.key = (total > 0 ? plain / cell[side].length : cell.x) + cell.x / 1000;
    }
    if (sorts) row.sort((a, b) => a.key - b.key);
    pack(row);
  }
}

function placeCells(rows) {
  const cells = rows.flat(), rounds = cells.length > 3000 ? 1 : 4;
  for (let round = 0; round < 2 * rounds; ++round) {
    sweep(rows, 'above', round < rounds);
    sweep(rows, 'below', round < rounds);
  }
  sweep(rows, 'above', false);
  // What starts beside the main path has had nothing to follow downwards.
  for (const row of rows.toReversed()) {
    for (const cell of row) {
      const isFree = cell.below.length === 1 && !cell.isMain && !cell.part?.isEarly && (cell.part || cell.row === 0);
      cell.wish = isFree ? cell.below[0].cell.x + cell.below[0].shift : cell.x;
      cell.weight = isFree ? 0.001 : 1000;
    }
    pack(row);
  }
  return cells;
}

/** Sets the frame's size and ports, and where its parts and edges are, all from its middle and top. */
function layOutFrame(frame) {
  const edges = [...frame.edges.values()], rows = rowsOf(frame, edges), cells = placeCells(rows);
  const left = cells.reduce((least, cell) => Math.min(least, cell.x - cell.left), Infinity);
  const right = cells.reduce((most, cell) => Math.max(most, cell.x + cell.right), -Infinity);
  for (const cell of cells) cell.x -= (left + right) / 2;
  frame.width = Math.max(right - left + 2 * PADDING, frame.width);
  let y = frame.parent ? HEADER : 0;
  frame.rows = rows.map((row, index) => {
    let slant = 0;
    for (const cell of row) for (const {cell: other, shift} of cell.above) slant = Math.max(slant, Math.abs(other.x + shift - cell.x));
    const isBorder = index === 1 || index === rows.length - 1;
    const top = y + (index === 0 ? 0 : (isBorder && !rows[index - 1].some(cell => cell.part?.overhang) ? PADDING : ROW_GAP) + Math.min(slant / 10, 40));
    y = top + row.reduce((most, cell) => Math.max(most, cell.part?.height ?? 0), 0);
    for (const {part, x} of row) if (part) Object.assign(part, {dx: x, dy: (top + y - part.height) / 2});
    return {top, bottom: y};
  });
  frame.height = y;
  for (const {source, from, to, cells: passed} of edges) {
    if (!from) frame.entries.set(source, passed[0].x);
    if (!to) frame.exits.set(source, passed.at(-1).x);
  }
}

/** Each node must have its own `width`, and each leaf its `height`. They get their `x` and `y`. */
function layOut(view) {
  cutLinks(view);
  for (const node of view.nodes.toReversed()) if (node.parts?.length) layOutFrame(node);
  for (const node of view.nodes) {
    const {parent} = node;
    node.x = parent ? parent.x + parent.width / 2 + node.dx - node.width / 2 : 0;
    node.y = parent ? parent.y + node.dy : 0;
  }
}

/** The course of an edge, as an SVG path. */
function courseOf(frame, {source, from, to, cells}) {
  const middle = frame.x + frame.width / 2, round = number => Math.round(number * 10) / 10;
  let x = middle + cells[0].x + (from?.exits?.get(source) ?? 0);
  let path = `M${round(x)} ${round(from ? from.y + from.height : frame.y)}`;
  for (const cell of cells.slice(1)) {
    let next = middle + cell.x + (cell.part?.entries?.get(source) ?? 0);
    if (cell.part && !cell.part.parts) next += clamp((x - next) / 2, 10 - cell.left, cell.left - 10);
    if (Math.abs(next - x) < 0.2) continue;
    const top = round(frame.y + frame.rows[cell.row - 1].bottom);
    const end = round(frame.y + frame.rows[cell.row].top - (cell.part && !cell.part.parts ? 6 : 0));
    path += `V${top}C${round(x)} ${(top + end) / 2} ${round(next)} ${(top + end) / 2} ${round(next)} ${end}`;
    x = next;
  }
  return `${path}V${round(to ? to.y : frame.y + frame.height)}`;
}

/** A link that goes upwards passes to the right of both ends. */
function courseBack({from, to}) {
  const x = Math.max(from.x + from.width, to.x + to.width) + 40;
  const start = from.y + from.height / 2, end = to.y + to.height / 2;
  return `M${from.x + from.width} ${start}C${x} ${start} ${x} ${end} ${to.x + to.width} ${end}`;
}
