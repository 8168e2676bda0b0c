const MOST_FOOTPRINTS = 2000;
const MARGIN = 0.12; // Of what is shown.
const DOT_BELOW = 8; // Pixels. A smaller footprint would be missed.

/** Footprints on a grid of longitude and latitude. `choose` gets the bounds of one that is picked. */
function drawMap(figure, scenes, choose) {
  const places = new Map(); // Scenes of the same ground are drawn once, in the colour of the first.
  for (const scene of scenes) {
    if (!scene.footprint) continue;
    scene.place ??= JSON.stringify(scene.footprint);
    if (places.has(scene.place)) places.get(scene.place).push(scene);
    else places.set(scene.place, [scene]);
  }
  figure.hidden = !places.size;
  if (figure.hidden) return;

  const shown = [...places.values()].slice(0, MOST_FOOTPRINTS);
  const svg = figure.querySelector("svg");
  const frame = new Frame(shown.flatMap(([scene]) => scene.footprint.flat()), svg.getBoundingClientRect());
  const outlines = shown.map((alike) => outline(alike, frame, choose));
  outlines.sort((a, b) => b.size - a.size); // Small ones lie on top, where they can be picked.
  svg.replaceChildren(...graticule(frame), ...outlines.map((each) => each.element));
  const more = places.size - shown.length;
  figure.querySelector(".about").textContent = more
    ? `${counted(more, "more footprint")} not drawn: narrow the search.`
    : "Pick a footprint to see the scenes that overlap it.";
}

/** From degrees to pixels, with true shapes at the middle latitude. */
class Frame {
  constructor(points, { width, height }) {
    const longitudes = points.map(([longitude]) => longitude);
    const breadth = (values) => extent(values).reduce((low, high) => high - low);
    this.isPacific = breadth(longitudes.map((each) => (each + 360) % 360)) < breadth(longitudes) - 1;
    const [west, east] = extent(longitudes.map((each) => this.unwrapped(each)));
    const [south, north] = extent(points.map(([, latitude]) => latitude));
    Object.assign(this, { width, height, longitude: (west + east) / 2, latitude: (south + north) / 2 });
    const narrowing = Math.max(Math.cos((this.latitude * Math.PI) / 180), 0.1);
    this.down = Math.min(width / ((east - west) * narrowing), height / (north - south), 1e8) / (1 + 2 * MARGIN);
    this.across = this.down * narrowing;
  }

  unwrapped(longitude) {
    return this.isPacific && longitude < 0 ? longitude + 360 : longitude;
  }

  x(longitude) {
    return this.width / 2 + (longitude - this.longitude) * this.across;
  }

  y(latitude) {
    return this.height / 2 - (latitude - this.latitude) * this.down;
  }
}

function extent(values) {
  return values.reduce(([low, high], each) => [Math.min(low, each), Math.max(high, each)], [Infinity, -Infinity]);
}

/** West, south, east and north. */
function boundsOf(ring) {
  const [[west, east], [south, north]] = [0, 1].map((axis) => extent(ring.map((point) => point[axis])));
  return [west, south, east, north];
}

function overlaps(footprint, [west, south, east, north]) {
  return footprint.map(boundsOf).some((own) => own[0] < east && own[2] > west && own[1] < north && own[3] > south);
}

function outline(alike, frame, choose) {
  const [{ footprint, name, tone }] = alike;
  const rings = footprint.map((ring) => ring.map(([x, y]) => [frame.x(frame.unwrapped(x)), frame.y(y)]));
  const [left, top, right, bottom] = boundsOf(rings[0]);
  const size = Math.max(right - left, bottom - top);
  const title = alike.length > 1 ? `${name} and ${counted(alike.length - 1, "more scene")}` : name;
  const element = draw("g", { class: `footprint ${tone}`, tabindex: 0, role: "button" },
    draw("title", {}, title),
    draw("path", { d: rings.map((ring) => `M${ring.map((point) => point.map((each) => each.toFixed(1))).join(" ")}Z`).join("") }),
    size < DOT_BELOW && draw("circle", { cx: (left + right) / 2, cy: (top + bottom) / 2, r: DOT_BELOW * 0.7 }));
  element.addEventListener("click", () => choose(boundsOf(footprint[0])));
  element.addEventListener("keydown", ({ key }) => key === "Enter" && choose(boundsOf(footprint[0])));
  return { element, size };
}

function* graticule(frame) {
  for (const [value, text] of roundDegrees(frame.longitude, frame.width, frame.across, "WE")) {
    yield draw("path", { class: "grid", d: `M${frame.x(value)} 0V${frame.height}` });
    if (frame.x(value) < frame.width - 70) yield draw("text", { x: frame.x(value) + 4, y: frame.height - 5 }, text);
  }
  for (const [value, text] of roundDegrees(frame.latitude, frame.height, frame.down, "SN")) {
    if (Math.abs(value) > 90) continue;
    yield draw("path", { class: "grid", d: `M0 ${frame.y(value)}H${frame.width}` });
    if (frame.y(value) > 16 && frame.y(value) < frame.height - 16) yield draw("text", { x: 4, y: frame.y(value) - 4 }, text);
  }
}

/** Round values that lie at least 90 pixels apart, with their labels. */
function* roundDegrees(middle, pixels, scale, sides) {
  const least = 90 / scale;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((each) => each >= least);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  for (let n = Math.ceil((middle - pixels / scale / 2) / step); n * step <= middle + pixels / scale / 2; n++) {
    const degrees = n * step - 360 * Math.round((n * step) / 360);
    yield [n * step, `${Math.abs(degrees).toFixed(decimals)}°${degrees ? sides[+(degrees > 0)] : ""}`];
  }
}
