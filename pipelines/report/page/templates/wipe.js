const MOST_ZOOM = 32;
const MIDDLE = { x: 0.5, y: 0.5 };
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
const PAN_STEP = 0.1;

/** Two pictures, one over the other. Places are shares of the stage's width and height. */
class Wipe {
  view = { zoom: 1, x: 0, y: 0, line: 50 };
  pointers = new Map();

  constructor(root) {
    this.root = root;
    this.stage = root.querySelector(".stage");
    this.slider = root.querySelector("input");

    this.slider.addEventListener("input", () => this.change({ line: +this.slider.value }));
    for (const button of root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoomBy(button.dataset.zoom));
    }
    const on = (type, handle) => this.stage.addEventListener(type, handle, { passive: false });
    on("dblclick", (event) => this.zoomBy(this.view.zoom > 1 ? 0 : 4, this.placeOf(event)));
    on("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // A plain wheel scrolls the page.
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), this.placeOf(event));
    });
    on("pointerdown", (event) => {
      this.isWiping = this.view.zoom === 1 || event.target.matches(".handle");
      this.pointers.set(event.pointerId, this.placeOf(event));
      this.stage.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => this.pointers.has(event.pointerId) && this.drag(event));
    on("lostpointercapture", (event) => this.pointers.delete(event.pointerId));
  }

  shape(aspect) {
    this.root.style.setProperty("--aspect", aspect);
    this.change({});
  }

  show(side, name, url) {
    this.stage.querySelector(`.${side} img`).src = url;
    this.stage.querySelector(`.${side} .caption`).textContent = name;
  }

  placeOf(event) {
    const box = this.stage.getBoundingClientRect();
    return { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height };
  }

  /** Arrows pan, except on the slider and the other controls that use them. */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ZOOMS) {
      this.zoomBy(ZOOMS[event.key]);
    } else if (event.key in PANS && this.view.zoom > 1 && !event.target.matches("input, video")) {
      this.pan(...PANS[event.key].map((way) => way * PAN_STEP));
    } else {
      return;
    }
    event.preventDefault();
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    const now = this.placeOf(event);
    const other = [...this.pointers.values()].find((place) => place !== before);
    this.pointers.set(event.pointerId, now);
    if (other) {
      const gap = (place) => Math.hypot(place.x - other.x, place.y - other.y) || 1;
      this.isWiping = false;
      this.zoomBy(gap(now) / gap(before), other);
    } else if (this.isWiping) {
      this.change({ line: clamp(100 * now.x, 0, 100) });
    } else {
      this.pan(now.x - before.x, now.y - before.y);
    }
  }

  pan(right, down) {
    this.change({ x: this.view.x + right, y: this.view.y + down });
  }

  zoomBy(factor, about = MIDDLE) {
    const zoom = clamp(this.view.zoom * factor, 1, MOST_ZOOM);
    const moved = (axis) => about[axis] - ((about[axis] - this.view[axis]) * zoom) / this.view.zoom;
    this.change({ zoom, x: moved("x"), y: moved("y") });
  }

  change(changes) {
    const view = Object.assign(this.view, changes);
    view.x = clamp(view.x, 1 - view.zoom, 0);
    view.y = clamp(view.y, 1 - view.zoom, 0);
    const transform = `translate(${100 * view.x}%, ${100 * view.y}%) scale(${view.zoom})`;
    this.stage.style.setProperty("--view", transform);
    this.stage.style.setProperty("--wipe", `${view.line}%`);
    this.stage.classList.toggle("zoomed", view.zoom > 1);
    this.slider.value = view.line;
    this.root.querySelector("output").textContent = `${+view.zoom.toFixed(1)}×`;
  }
}
