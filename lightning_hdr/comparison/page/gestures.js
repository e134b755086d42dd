// Moves the shared view by mouse, trackpad, touch and keyboard, without taking scrolling away from the page.
const magnification = () => 2 ** view.zoom;

function move(changes) {
  const zoom = clamp(changes.zoom ?? view.zoom, 0, MAX_ZOOM);
  const half = 0.5 / 2 ** zoom;
  const [x, y] = ["x", "y"].map((axis) => clamp(changes[axis] ?? view[axis], half, 1 - half));
  change({ zoom, x, y }, [drawPanes]);
}

// The point at `place`, in shares of the canvas, stays where it is.
function zoomBy(doublings, place = { x: 0.5, y: 0.5 }) {
  const zoom = clamp(view.zoom + doublings, 0, MAX_ZOOM);
  const shift = 1 / magnification() - 1 / 2 ** zoom;
  move({ zoom, x: view.x + (place.x - 0.5) * shift, y: view.y + (place.y - 0.5) * shift });
}

function panBy(right, down) {
  move({ x: view.x + right / magnification(), y: view.y + down / magnification() });
}

const KEYS = {
  ArrowLeft: () => panBy(-0.1, 0),
  ArrowRight: () => panBy(0.1, 0),
  ArrowUp: () => panBy(0, -0.1),
  ArrowDown: () => panBy(0, 0.1),
  "+": () => zoomBy(0.5),
  "=": () => zoomBy(0.5),
  "-": () => zoomBy(-0.5),
  0: () => zoomBy(-MAX_ZOOM),
};

function follow(canvas) {
  const placeOf = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    return { x: (clientX - box.left) / box.width, y: (clientY - box.top) / box.height };
  };
  const fingers = new Map();
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // A trackpad's pinch comes with Ctrl too.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoomBy(clamp(-pixels / 100, -0.3, 0.3), placeOf(event));
  }, { passive: false });
  canvas.addEventListener("dblclick", (event) => zoomBy(1, placeOf(event)));
  canvas.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow") && !view.zoom) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, placeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [fingers.get(event.pointerId), placeOf(event)];
    if (!before) return;
    fingers.set(event.pointerId, now);
    panBy((before.x - now.x) / fingers.size, (before.y - now.y) / fingers.size);
    const other = [...fingers.values()].find((finger) => finger !== now);
    if (!other) return;
    const apart = (finger) => Math.hypot((finger.x - other.x) * canvas.width, (finger.y - other.y) * canvas.height) || 1;
    zoomBy(Math.log2(apart(now) / apart(before)), { x: (now.x + other.x) / 2, y: (now.y + other.y) / 2 });
  });
  // With two fingers on a picture, the page must not scroll.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
  for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, (event) => fingers.delete(event.pointerId));
}
