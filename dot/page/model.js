// What the user does with the page of a model.
class Explorer {
  selected = null;
  found = [];

  constructor(model) {
    this.model = model;
    this.viewport = new Viewport(element('viewport'), element('picture'));
    this.details = new Details(model, item => this.goTo(item));
    if (!model.root.isOpen) model.openOverview();
    for (const box of model.marked.slice(0, 3).reverse()) model.reveal(box);
    this.draw();
    this.fit(0.7);
    if (model.marked.length > 0) this.viewport.reveal(this.view.nearest(model.marked[0]));
    this.details.show(null);
    this.listen();
  }

  get node() { return this.selected && this.view.nearest(this.selected); }

  fit(least) { this.viewport.fit(this.view.root.width, this.view.root.height, least); }

  draw() {
    this.view = new View(this.model);
    this.drawing = new Drawing(this.view);
    this.drawing.highlight(this.node);
    element('sizes').setAttribute('aria-pressed', this.model.showsSizes);
  }

  /** Draws anew, and keeps the top of `item` where it is on the screen. */
  drawAround(item) {
    const before = this.view.nearest(item);
    this.draw();
    const after = this.view.nearest(item), {scale} = this.viewport;
    this.viewport.pan((before.x - after.x + (before.width - after.width) / 2) * scale, (before.y - after.y) * scale);
  }

  select(item) {
    this.selected = item === this.model.root ? null : item;
    this.drawing.highlight(this.node);
    this.details.show(this.selected);
  }

  goTo(item) {
    if (!item) return;
    if (!this.view.nodeOf.has(item)) {
      this.model.reveal(item);
      this.draw();
    }
    this.select(item);
    if (this.viewport.scale < 0.5) this.viewport.zoom(0.8 / this.viewport.scale);
    this.viewport.reveal(this.view.nearest(item));
  }

  goToNextOf(items) { this.goTo(items[(items.indexOf(this.selected) + 1) % items.length]); }

  toggle() {
    const frame = this.node?.item;
    if (!frame?.parts) return;
    frame.isOpen = !frame.isOpen;
    this.drawAround(frame);
    this.viewport.reveal(this.node);
  }

  /** Shows another layer of the stack around the selection, with the same parts open and selected. */
  turn(step) {
    let stack = this.selected ?? this.model.frames.find(frame => frame.isStack && this.view.nodeOf.has(frame));
    while (stack && !stack.isStack) stack = stack.parent;
    if (!stack) return;
    const before = stack.parts[stack.layer];
    stack.layer = (stack.layer + step + stack.parts.length) % stack.parts.length;
    const after = stack.parts[stack.layer], twins = new Map([[stack, stack], [null, null]]);
    before.twins.forEach((box, place) => {
      let one = this.model.boxes[box], other = this.model.boxes[after.twins[place]];
      for (; one !== before && other !== after; one = one.parent, other = other.parent) {
        twins.set(one, other);
        other.isOpen = one.isOpen;
      }
    });
    this.drawAround(stack);
    this.select(twins.has(this.selected) ? twins.get(this.selected) : stack);
  }

  /** Follows the main path, or else the first link, to a producer or a user. */
  follow(side, end) {
    const leavesOf = node => node.parts ? node.parts.flatMap(leavesOf) : [node];
    const node = this.node ?? this.view.root;
    if (node.parts) {
      const leaves = leavesOf(node).sort((a, b) => a.y - b.y);
      const main = leaves.filter(leaf => [...leaf.inputs, ...leaf.outputs].some(link => link.wire.isMain));
      return this.goTo((main.length > 0 ? main : leaves).at(end === 'to' ? 0 : -1)?.item);
    }
    this.goTo((node[side].find(link => link.wire.isMain) ?? node[side][0])?.[end].item);
  }

  /** Goes through the parts of a frame as one reads them: by rows, from the left. */
  step(by) {
    if (!this.node?.parent) return this.follow('outputs', 'to');
    const parts = this.node.parent.parts.toSorted((a, b) => a.row - b.row || a.x - b.x);
    this.goTo(parts[parts.indexOf(this.node) + by]?.item);
  }

  listen() {
    const search = element('search');
    const actions = {
      ArrowUp: () => this.follow('inputs', 'from'),
      ArrowDown: () => this.follow('outputs', 'to'),
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      Enter: () => this.toggle(),
      Backspace: () => this.goTo(this.node?.parent?.item),
      Escape: () => this.select(null),
      '[': () => this.turn(-1),
      ']': () => this.turn(1),
      '+': () => this.viewport.zoom(1.25),
      '-': () => this.viewport.zoom(0.8),
      '/': () => search.select(),
      f: () => this.fit(),
      n: () => this.goToNextOf(this.model.marked),
      s: () => {
        this.model.showsSizes = !this.model.showsSizes;
        this.drawAround(this.selected ?? this.model.root);
      },
    };
    bindKeys(actions);
    element('viewport').onclick = ({target, detail}) => {
      // The end of a drag arrives at the viewport itself.
      if (target === element('viewport')) return;
      const action = target.closest('[data-action]')?.dataset.action;
      while (target && !target.node) target = target.parentNode;
      // A double click's first half has selected a frame. On a button it has done all there is to do.
      if (detail === 2 && !action && !this.hasActed) return this.toggle();
      this.hasActed = Boolean(action);
      this.select(target?.node.item ?? null);
      if (action) actions[action]();
    };
    search.oninput = () => this.found = this.details.search(search.value);
    search.onkeydown = ({key}) => {
      if (key === 'Enter') this.goToNextOf(this.found);
      if (key === 'Escape' || key === 'ArrowDown') search.blur();
    };
  }
}

addEventListener('DOMContentLoaded', () => new Explorer(new Model(JSON.parse(element('data').textContent))));
