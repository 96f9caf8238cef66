// An image viewer with zoom, pan, rotation and windowing on the full bit depth.
//
//   const viewer = new Viewer($("#viewer"));
//   await viewer.show(url);   // a URL answered by `for_viewer` in images.py; resolves once it is on screen
//   viewer.preload(nextUrl);  // optional
//   viewer.clear();
//
// It takes the keys + - 0 R anywhere on the page, and the arrows (with Shift: the window) while it has the focus.

import { h, isShortcut, request } from "./dom.js";
import { onGestures } from "./gestures.js";

const HELP = "Drag or arrows to pan. Scroll, pinch or + − to zoom. Right-drag or Shift+arrows to window.";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MOST_PRELOADED = 4;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

async function load(url) {
  const buffer = await (await request(url)).arrayBuffer();
  const [width, height, channels, bytes] = new Uint32Array(buffer, 0, 4);
  const values = new (bytes === 1 ? Uint8Array : Float32Array)(buffer, 16);
  let [low, high] = [0, 1];
  if (bytes > 1) for (let at = 0; at < values.length; at++) {
    if (values[at] < low) low = values[at];
    if (values[at] > high) high = values[at];
  }
  return { width, height, channels, values, white: bytes === 1 ? 255 : 1, low, high };
}

export class Viewer {
  #preloaded = new Map();
  #windowed = h("canvas");

  constructor(root) {
    const tool = (text, name, onclick) => h("button", { type: "button", title: name, ariaLabel: name, onclick }, text);
    const slider = () => h("input", { type: "range", step: "any", oninput: () => this.#redraw(true) });
    this.root = root;
    this.canvas = h("canvas", { tabIndex: 0, role: "img", ariaLabel: `The image. ${HELP}`, title: HELP });
    [this.brightness, this.contrast] = [slider(), slider()];
    root.classList.add("viewer");
    root.append(this.canvas, h("div", { className: "viewer-tools" },
      tool("−", "Zoom out (−)", () => this.zoom(0.8)),
      tool("+", "Zoom in (+)", () => this.zoom(1.25)),
      tool("Rotate", "Rotate (R)", () => this.rotate(90)),
      tool("Reset", "Reset the view (0)", () => this.reset()),
      h("label", {}, "Brightness", this.brightness),
      h("label", {}, "Contrast", this.contrast)));

    onGestures(this.canvas, {
      drag: (x, y, event) => (event.shiftKey || event.buttons === 2 ? this.window(x / 200, -y / 400) : this.pan(x, y)),
      zoom: (factor, x, y) => this.zoom(factor, x, y),
    });
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.ondblclick = () => this.reset();
    addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
    this.reset();
  }

  preload(url) {
    if (!this.#preloaded.has(url)) {
      this.#preloaded.set(url, load(url));
      this.#preloaded.get(url).catch(() => this.#preloaded.delete(url));
      if (this.#preloaded.size > MOST_PRELOADED) this.#preloaded.delete(this.#preloaded.keys().next().value);
    }
    return this.#preloaded.get(url);
  }

  /** The last image goes at once, so that nobody answers for the wrong one. */
  async show(url) {
    this.clear();
    this.url = url;
    const image = await this.preload(url);
    if (this.url !== url) return;
    this.image = image;
    this.reset();
    this.#draw();
    this.root.dataset.shown = url;
  }

  clear() {
    this.image = this.url = null;
    delete this.root.dataset.shown;
    this.#draw();
  }

  reset() {
    const { low, high } = this.image ?? { low: 0, high: 1 };
    Object.assign(this, { scale: 1, x: 0, y: 0, angle: 0 });
    // Brightness moves the window's centre over all that the image holds; contrast halves its width with each unit.
    Object.assign(this.brightness, { min: 0.5 - high, max: 0.5 - low, value: 0 });
    Object.assign(this.contrast, { min: -1 - Math.log2(high - low), max: this.image?.white === 1 ? 10 : 4, value: 0 });
    this.#redraw(true);
  }

  /** About the point `x`, `y`, measured from the centre. */
  zoom(factor, x = 0, y = 0) {
    const applied = clamp(this.scale * factor, 0.5, 64) / this.scale;
    this.scale *= applied;
    this.pan((this.x - x) * (applied - 1), (this.y - y) * (applied - 1));
  }

  pan(x, y) {
    this.x += x;
    this.y += y;
    this.#redraw();
  }

  rotate(degrees) {
    this.angle += (degrees * Math.PI) / 180;
    this.#redraw();
  }

  window(contrast, brightness) {
    this.contrast.valueAsNumber += contrast;
    this.brightness.valueAsNumber += brightness / 2 ** this.contrast.valueAsNumber;
    this.#redraw(true);
  }

  #press(event) {
    if (!isShortcut(event) || !this.root.offsetParent) return;
    const arrow = event.target === this.canvas && ARROWS[event.key];
    if (arrow && event.shiftKey) this.window(arrow[0] / 4, -arrow[1] / 20);
    else if (arrow) this.pan(-30 * arrow[0], -30 * arrow[1]);
    else if (["+", "=", "-"].includes(event.key)) this.zoom(event.key === "-" ? 0.8 : 1.25);
    else if (event.key.toLowerCase() === "r") this.rotate(event.shiftKey ? 15 : 90);
    else if (event.key === "0") this.reset();
    else return;
    event.preventDefault();
  }

  #redraw(windowChanged = false) {
    this.stale ||= windowChanged;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.#draw();
    });
  }

  #applyWindow() {
    const { width, height, channels, values, white } = this.image;
    const gain = 255 * 2 ** this.contrast.valueAsNumber;
    const [slope, offset] = [gain / white, 127.5 - gain * (0.5 - this.brightness.valueAsNumber)];
    const shown = new ImageData(width, height);
    const [data, step] = [shown.data, channels === 1 ? 0 : 1];
    for (let from = 0, to = 0; from < values.length; from += channels, to += 4) {
      data[to] = values[from] * slope + offset;
      data[to + 1] = values[from + step] * slope + offset;
      data[to + 2] = values[from + 2 * step] * slope + offset;
      data[to + 3] = 255;
    }
    Object.assign(this.#windowed, { width, height }).getContext("2d").putImageData(shown, 0, 0);
    this.stale = false;
  }

  #draw() {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    if (!this.image) return;
    if (this.stale) this.#applyWindow();
    const [cos, sin] = [Math.abs(Math.cos(this.angle)), Math.abs(Math.sin(this.angle))];
    const { width: across, height: down } = this.image;
    const scale = this.scale * Math.min(width / (across * cos + down * sin), height / (across * sin + down * cos));
    const context = this.canvas.getContext("2d");
    context.imageSmoothingQuality = scale < 1 ? "high" : "low";
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(width / 2 + this.x, height / 2 + this.y);
    context.rotate(this.angle);
    context.scale(scale, scale);
    context.drawImage(this.#windowed, -across / 2, -down / 2);
  }
}
