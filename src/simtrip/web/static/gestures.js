// Dragging, pinching and scrolling on a canvas, alike for mouse and touch. Points are measured from its centre.

const TAP_PIXELS = 5;

export function onGestures(element, { drag, zoom, release }) {
  const pointers = new Map();
  let travelled = 0;
  const point = (event) => {
    const box = element.getBoundingClientRect();
    return [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
  };

  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, point(event));
    if (pointers.size === 1) travelled = 0;
  };
  element.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [[fromX, fromY], [x, y]] = [pointers.get(event.pointerId), point(event)];
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, [x, y]);
    travelled += Math.hypot(x - fromX, y - fromY);
    if (!other) return drag(x - fromX, y - fromY, event, [x, y]);
    const apart = (x, y) => Math.hypot(x - other[0], y - other[1]) || 1;
    zoom(apart(x, y) / apart(fromX, fromY), ...other);
  };
  element.onpointerup = element.onpointercancel = (event) => {
    if (pointers.delete(event.pointerId)) release?.(point(event), travelled < TAP_PIXELS);
  };
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), ...point(event));
  }, { passive: false });
}
