// Pans and zooms the canvas, by mouse, wheel and touch. A point p of the graph is on screen at p * scale + (x, y).

const canvas = byId("canvas");
const camera = { x: 0, y: 0, scale: 1, moved() {}, clicked() {} };
const LEGIBLE_SCALE = 0.85,
  MARGIN = 24;

function moveCamera(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  byId("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  camera.moved();
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.max(0.002, Math.min(3, camera.scale * factor));
  const ratio = scale / camera.scale;
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

// Centres a box. One that is too large at the least scale shows its first box, and those near that.
function frame(box, leastScale) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.max(
    leastScale,
    Math.min(1, (width - MARGIN) / box.width, (height - MARGIN) / box.height),
  );
  const top = Math.max((height - box.height * scale) / 2, box.outer ? MARGIN : 0);
  const inner = box.width * scale > width ? shownBoxes(box).filter(({ plan }) => !plan) : [];
  const [first] = inner.sort((a, b) => a.y - b.y);
  const reach = Math.max(0, (width / scale - BOX.width) / 2);
  // The first is near itself even in a frame that has no size yet.
  const near = inner.filter(({ x, y }) => y <= first.y + height / scale && Math.abs(x - first.x) <= reach);
  const middle = first ? sum(near, ({ x, axis }) => x + axis) / near.length : box.x + box.width / 2;
  moveCamera(width / 2 - middle * scale, top - box.y * scale, scale);
}

// Pans as little as brings a box into view, or its start if it is too large.
function bringIntoView(box) {
  const shift = (start, length, room) =>
    Math.max(Math.min(0, room - MARGIN - start - length), MARGIN - start);
  const { x, y, scale } = camera;
  const isTooWide = box.width * scale > canvas.clientWidth - 2 * MARGIN;
  moveCamera(
    x + (isTooWide ? 0 : shift(x + box.x * scale, box.width * scale, canvas.clientWidth)),
    y + shift(y + box.y * scale, box.height * scale, canvas.clientHeight),
  );
}

// The part of the graph that is on screen, with so many screens more on each side.
function visibleArea(screens) {
  const [width, height] = [canvas.clientWidth / camera.scale, canvas.clientHeight / camera.scale];
  const [x, y] = [-camera.x / camera.scale - screens * width, -camera.y / camera.scale - screens * height];
  return { x, y, width: width * (1 + 2 * screens), height: height * (1 + 2 * screens) };
}

const pointers = new Map();
let press = null; // where a click may have begun

function pointOf(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

function drag(event) {
  const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
  if (!before || (press && Math.hypot(now.x - press.x, now.y - press.y) < 4)) return;
  press = null;
  canvas.setPointerCapture(event.pointerId);
  const other = [...pointers.values()].find((point) => point !== before);
  const distance = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  pointers.set(event.pointerId, now);
  if (other) zoom(distance(now) / distance(before), other.x, other.y);
  else moveCamera(camera.x + now.x - before.x, camera.y + now.y - before.y);
}

function release(event) {
  pointers.delete(event.pointerId);
  if (press && event.type === "pointerup") camera.clicked(press.target);
  press = null;
}

canvas.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  pointers.set(event.pointerId, pointOf(event));
  press = pointers.size === 1 ? { ...pointOf(event), target: event.target } : null;
});
addEventListener("pointermove", drag);
addEventListener("pointerup", release);
addEventListener("pointercancel", release);

canvas.addEventListener(
  "wheel",
  (event) => {
    const zooms = event.ctrlKey || event.metaKey; // as a pinch on a touchpad does
    // A notebook goes on scrolling until the page is clicked.
    if (window !== window.top && !document.hasFocus() && !zooms) return;
    event.preventDefault();
    const unit = event.deltaMode ? 30 : 1;
    const { x, y } = pointOf(event);
    if (zooms) zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY * unit)) / 120), x, y);
    else moveCamera(camera.x - event.deltaX * unit, camera.y - event.deltaY * unit);
  },
  { passive: false },
);
