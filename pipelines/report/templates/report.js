"use strict";

const MOST_ZOOM = 32;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Say how long ago each time was, so that a report which is no longer being written shows it. */
function showAges() {
  const words = new Intl.RelativeTimeFormat("en");
  for (const time of document.querySelectorAll("time")) {
    const minutes = (new Date(time.dateTime) - Date.now()) / 60000;
    const [length, unit] = minutes > -90 ? [1, "minute"] : minutes > -2880 ? [60, "hour"] : [1440, "day"];
    if (minutes < 0) time.append(` (${words.format(Math.round(minutes / length), unit)})`);
  }
}

/** Two pictures, one over the other. Places are shares of the stage's width and height. */
class Wipe {
  constructor(root) {
    this.root = root;
    this.stage = root.querySelector(".stage");
    this.slider = root.querySelector("input");
    this.pointers = new Map();

    this.slider.addEventListener("input", () => this.draw());
    for (const button of root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoomBy(button.dataset.zoom, { x: 0.5, y: 0.5 }));
    }
    const on = (type, handle) => this.stage.addEventListener(type, handle, { passive: false });
    on("dblclick", (event) => this.zoomBy(this.zoom > 1 ? 0 : 4, this.placeOf(event)));
    on("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // A plain wheel scrolls the page.
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), this.placeOf(event));
    });
    on("pointerdown", (event) => {
      this.isWiping = this.zoom === 1 || event.target.matches(".handle");
      this.pointers.set(event.pointerId, this.placeOf(event));
      this.stage.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => this.pointers.has(event.pointerId) && this.drag(event));
    on("lostpointercapture", (event) => this.pointers.delete(event.pointerId));
  }

  reset(aspect) {
    this.root.style.setProperty("--aspect", aspect);
    Object.assign(this, { zoom: 1, x: 0, y: 0 });
    this.draw();
  }

  show(side, name, url) {
    this.stage.querySelector(`.${side} img`).src = url;
    this.stage.querySelector(`.${side} .caption`).textContent = name;
  }

  placeOf(event) {
    const box = this.stage.getBoundingClientRect();
    return { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height };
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
      this.slider.value = 100 * now.x;
    } else {
      this.x += now.x - before.x;
      this.y += now.y - before.y;
    }
    this.draw();
  }

  zoomBy(factor, about) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.x = about.x - ((about.x - this.x) * zoom) / this.zoom;
    this.y = about.y - ((about.y - this.y) * zoom) / this.zoom;
    this.zoom = zoom;
    this.draw();
  }

  draw() {
    this.x = clamp(this.x, 1 - this.zoom, 0);
    this.y = clamp(this.y, 1 - this.zoom, 0);
    const view = `translate(${100 * this.x}%, ${100 * this.y}%) scale(${this.zoom})`;
    this.stage.style.setProperty("--view", view);
    this.stage.style.setProperty("--wipe", `${this.slider.value}%`);
    this.stage.classList.toggle("zoomed", this.zoom > 1);
    this.root.querySelector("output").textContent = `${+this.zoom.toFixed(1)}×`;
  }
}

function startGallery(gallery) {
  const wipe = new Wipe(gallery.querySelector(".wipe"));
  const buttons = [...gallery.querySelectorAll(".scenes button")];
  const exhibits = [...gallery.querySelectorAll(".exhibit")];
  const chosen = {}; // By side, so that a choice carries over to the next scene.

  function put(side, item) {
    item.querySelector(`[value=${side}]`).checked = true;
    wipe.show(side, item.dataset.name, item.querySelector("img").src);
  }

  function open(exhibit) {
    exhibits.forEach((each, n) => {
      each.hidden = each !== exhibit;
      buttons[n].setAttribute("aria-pressed", each === exhibit);
    });
    const items = [...exhibit.querySelectorAll("li")];
    const named = (side) => items.find((item) => item.dataset.name === chosen[side]);
    const right = named("right") ?? exhibit.querySelector(".result") ?? items.at(-1);
    const others = items.filter((item) => item !== right);
    put("right", right);
    put("left", named("left") ?? others.findLast((item) => item.matches(".source")) ?? others[0] ?? right);
    wipe.reset(exhibit.dataset.aspect);
  }

  exhibits.forEach((exhibit, n) => {
    const cover = exhibit.querySelector(".result img") ?? exhibit.querySelector("img");
    buttons[n].querySelector("img").src = cover.src;
    buttons[n].addEventListener("click", () => open(exhibit));
    exhibit.addEventListener("change", ({ target }) => {
      chosen[target.value] = target.closest("li").dataset.name;
      put(target.value, target.closest("li"));
    });
  });
  gallery.classList.add("live");
  open(exhibits[0]);
}

showAges();
if (document.querySelector(".exhibit")) startGallery(document.querySelector("#gallery"));
