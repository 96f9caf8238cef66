// The map's canvas. Points are written straight into pixels, and thumbnails are thinned to one a cell of the screen,
// so a frame costs little however many images there are.

import { h, isShortcut } from "./dom.js";
import { onGestures } from "./gestures.js";

const [CELL, THUMBNAIL, MOST_KEPT, MOST_LOADING] = [72, 44, 1500, 4];
const ARROWS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };

export const css = ([red, green, blue]) => `rgb(${red} ${green} ${blue})`;

export class Scatter {
  thumbnails = true;
  lasso = false;
  /** Each row's [red, green, blue], and the rows in the order in which they matter. */
  colours = [];
  order = [];
  marked = [];
  #pictures = new Map();
  #loading = 0;
  #outline = [];
  #tiles = [];
  #dots = h("canvas");

  /** `onChoose(rows)` is called with the image that was clicked, or with those selected. */
  constructor(canvas, { x, y }, urlOf, onChoose) {
    Object.assign(this, { canvas, x, y, urlOf, onChoose, left: new Float32Array(x.length), top: new Float32Array(x.length) });
    onGestures(canvas, {
      drag: (across, down, event, point) => {
        if (this.lasso || event.shiftKey) this.#outline.push(point);
        else this.pan(across, down);
        this.redraw();
      },
      zoom: (...values) => this.zoom(...values),
      release: (point, tapped) => {
        if (tapped) onChoose(this.#at(...point, 20));
        else if (this.#outline.length) onChoose(this.#rows((x, y) => inside(this.#outline, x, y)));
        this.#outline = [];
        this.redraw();
      },
    });
    canvas.onkeydown = (event) => this.#press(event);
    canvas.onfocus = canvas.onblur = () => this.redraw();
    new ResizeObserver(() => this.redraw()).observe(canvas);
    this.reset();
  }

  reset() {
    Object.assign(this, { scale: 1, across: 0, down: 0 });
    this.redraw();
  }

  pan(across, down) {
    this.across += across;
    this.down += down;
    this.redraw();
  }

  zoom(factor, x = 0, y = 0) {
    const applied = Math.min(Math.max(this.scale * factor, 0.5), 2000) / this.scale;
    this.scale *= applied;
    this.pan((this.across - x) * (applied - 1), (this.down - y) * (applied - 1));
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.#draw();
    });
  }

  #press(event) {
    if (!isShortcut(event)) return;
    if (ARROWS[event.key]) this.pan(...ARROWS[event.key]);
    else if (["+", "=", "-"].includes(event.key)) this.zoom(event.key === "-" ? 0.8 : 1.25);
    else if (event.key === "0") this.reset();
    else if (event.key === "Enter") this.onChoose(this.#at(0, 0, Infinity));
    else if (event.key.toLowerCase() === "a") this.onChoose(this.#rows((x, y) => this.#inView(x, y)));
    else return;
    event.preventDefault();
  }

  #inView = (x, y) => 2 * Math.abs(x) < this.width && 2 * Math.abs(y) < this.height;
  #rows = (wanted) => this.order.filter((row) => wanted(this.left[row], this.top[row]));

  #at(x, y, within) {
    const away = (row) => Math.max(Math.abs(this.left[row] - x), Math.abs(this.top[row] - y));
    const row = this.#tiles.findLast((row) => away(row) < THUMBNAIL / 2) ?? this.order.reduce((a, b) => (away(b) < away(a) ? b : a));
    return away(row) < Math.max(within, THUMBNAIL / 2) ? [row] : [];
  }

  #draw() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const { canvas, width, height, left, top } = this;
    const [wide, high] = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== wide || canvas.height !== high) Object.assign(canvas, { width: wide, height: high });
    const [spanX, spanY] = [width, height].map((length) => (length - CELL) * this.scale);
    for (let row = 0; row < left.length; row++) {
      left[row] = (this.x[row] - 0.5) * spanX + this.across;
      top[row] = (this.y[row] - 0.5) * spanY + this.down;
    }
    const visible = this.#rows(this.#inView);
    const context = canvas.getContext("2d");
    context.reset();
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, wide / 2, high / 2);
    context.drawImage(this.#paintDots(visible), -width / 2, -height / 2);
    this.#tiles = this.thumbnails ? this.#thinned(visible, spanX, spanY) : [];
    for (const row of this.#tiles) {
      context.fillStyle = css(this.colours[row]);
      context.fillRect(left[row] - THUMBNAIL / 2, top[row] - THUMBNAIL / 2, THUMBNAIL, THUMBNAIL);
      context.drawImage(this.#pictures.get(row), left[row] - THUMBNAIL / 2 + 3, top[row] - THUMBNAIL / 2 + 3, THUMBNAIL - 6, THUMBNAIL - 6);
    }
    this.#drawMarks(context);
  }

  #paintDots(visible) {
    const { width, height } = this;
    const radius = visible.length > 10000 ? 1 : visible.length > 1000 ? 2 : 4;
    if (this.image?.width !== width || this.image?.height !== height) {
      this.image = new ImageData(width, height);
      Object.assign(this.#dots, { width, height });
    }
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const [marked, offsets] = [new Set(this.marked.length > 1 ? this.marked : []), []];
    for (let y = -radius; y <= radius; y++) for (let x = -radius; x <= radius; x++) if (Math.hypot(x, y) < radius + 0.5) offsets.push(y * width + x);
    for (const row of visible) {
      const [red, green, blue] = this.colours[row];
      const colour = red | (green << 8) | (blue << 16) | ((marked.size && !marked.has(row) ? 50 : 255) << 24);
      const x = Math.min(Math.max(this.left[row] + width / 2, radius), width - radius - 1) | 0;
      const centre = ((this.top[row] + height / 2) | 0) * width + x;
      for (const offset of offsets) pixels[centre + offset] = colour;
    }
    this.#dots.getContext("2d").putImageData(this.image, 0, 0);
    return this.#dots;
  }

  /** The loaded thumbnails nearest the middles of a grid that moves with the map. Asks for those that are missing. */
  #thinned(visible, spanX, spanY) {
    const cells = new Map();
    const steady = 2 ** (Math.floor(2 * Math.log2(this.scale)) / 2) / this.scale / CELL; // The grid changes in steps.
    for (const row of visible) {
      const [x, y] = [(this.x[row] - 0.5) * spanX * steady, (this.y[row] - 0.5) * spanY * steady];
      const [cell, off] = [Math.round(x) * 1e5 + Math.round(y), (x - Math.round(x)) ** 2 + (y - Math.round(y)) ** 2];
      if (!(cells.get(cell)?.off < off)) cells.set(cell, { row, off });
    }
    const tiles = [];
    const overlap = (a, b) => Math.abs(this.left[a] - this.left[b]) < THUMBNAIL && Math.abs(this.top[a] - this.top[b]) < THUMBNAIL;
    for (const { row } of [...cells.values()].sort((a, b) => a.off - b.off)) if (!tiles.some((other) => overlap(row, other))) tiles.push(row);
    const marked = new Set(this.marked);
    return tiles.filter((row) => (marked.size < 2 || marked.has(row)) && this.#picture(row));
  }

  #picture(row) {
    if (!this.#pictures.has(row) && this.#loading < MOST_LOADING) {
      if (this.#pictures.size > MOST_KEPT) this.#pictures.clear();
      const picture = h("img", { src: this.urlOf(row) });
      this.#pictures.set(row, picture);
      this.#loading++;
      picture.onload = picture.onerror = () => {
        this.#loading--;
        this.redraw();
      };
    }
    return this.#pictures.get(row)?.complete && this.#pictures.get(row).naturalWidth;
  }

  #drawMarks(context) {
    Object.assign(context, { strokeStyle: getComputedStyle(this.canvas).color, lineWidth: 2 });
    context.beginPath();
    for (const point of this.#outline) context.lineTo(...point);
    context.closePath();
    if (this.marked.length === 1) {
      const [row] = this.marked;
      const half = this.#tiles.includes(row) ? THUMBNAIL / 2 + 3 : 8;
      context.roundRect(this.left[row] - half, this.top[row] - half, 2 * half, 2 * half, 5);
    }
    if (this.canvas.matches(":focus-visible")) {
      context.rect(-10, 0, 20, 0);
      context.rect(0, -10, 0, 20);
    }
    context.stroke();
  }
}

/** By the even-odd rule. */
function inside(outline, x, y) {
  let within = false;
  outline.forEach(([x1, y1], at) => {
    const [x2, y2] = outline.at(at - 1);
    if (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1)) within = !within;
  });
  return within;
}
