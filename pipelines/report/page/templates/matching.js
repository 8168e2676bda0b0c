const LEAST_BREADTH = 0.15; // As for `register`: points that are nearer to one line tell no shear.

/** The least-squares map from the visible's points to the infrared's, or null if they tell none. */
function fitted(ours, theirs) {
  if (ours.length < 2) return null;
  const middleOf = (points) => ["x", "y"].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  const [[x, y], [u, v]] = [ours, theirs].map(middleOf);
  const rows = ours.map((point, n) => [point.x - x, point.y - y, theirs[n].x - u, theirs[n].y - v]);
  const sum = (first, second) => rows.reduce((total, row) => total + row[first] * row[second], 0);
  const [xx, xy, yy, xu, yu, xv, yv] = [[0, 0], [0, 1], [1, 1], [0, 2], [1, 2], [0, 3], [1, 3]].map((pair) => sum(...pair));
  const [size, area] = [xx + yy, xx * yy - xy * xy];
  const longest = size / 2 + Math.hypot((xx - yy) / 2, xy);
  const [a, b, c, d] = size - longest > LEAST_BREADTH ** 2 * longest
    ? [xu * yy - yu * xy, xv * yy - yv * xy, yu * xx - xu * xy, yv * xx - xv * xy].map((each) => each / area)
    : [xu + yv, xv - yu, yu - xv, xu + yv].map((each) => each / size);
  return Math.abs(a * d - b * c) > 1e-6 ? new DOMMatrix([a, b, c, d, u - a * x - c * y, v - b * x - d * y]) : null;
}

/** Points are kept in the sources' own pixels, from the corner of the first. */
function startMatching(root) {
  const [next, undo, zoom, slider, lines] = [".next", ".undo", "select", "[type=range]", ".lines"].map((each) => root.querySelector(each));
  const sides = ["visible", "infrared"].map((name) => {
    const svg = root.querySelector(`.${name} svg`);
    const { width, height } = svg.viewBox.baseVal;
    const image = () => draw("image", { href: svg.dataset.picture, width, height, preserveAspectRatio: "none" });
    const marks = draw("g", {});
    svg.append(image(), marks);
    return { name, svg, width, height, image, marks, points: [] };
  });
  const [visible, infrared] = sides;
  const overlaid = infrared.image();
  root.querySelector(".overlay svg").append(visible.image(), overlaid);
  const clicked = [];

  function update() {
    for (const { svg, width, marks, points } of sides) {
      const scale = width / (svg.getBoundingClientRect().width || width);
      marks.replaceChildren(...points.map(({ x, y }, n) => draw("g", { class: "point", "data-number": n, transform: `translate(${x} ${y}) scale(${scale})` },
        draw("circle", { r: 11 }), draw("path", { d: "M-6 0H6M0-6V6" }), draw("text", { x: 12, y: -10 }, `${n + 1}`))));
    }
    const count = Math.min(...sides.map((side) => side.points.length));
    const behind = sides.find((side) => side.points.length === count);
    next.textContent = `Click point ${count + 1} in the ${behind.name} picture.`;
    undo.disabled = !clicked.length;

    const [ours, theirs] = sides.map((side) => side.points.slice(0, count));
    const back = fitted(ours, theirs)?.inverse();
    const stretching = new DOMMatrix().scale(visible.width / infrared.width, visible.height / infrared.height);
    filled(overlaid, { transform: back ?? stretching, opacity: slider.value }, []);
    lines.hidden = !back;
    if (!back) return;
    const misses = theirs.map((point, n) => [back.transformPoint(point), ours[n]]).map(([p, q]) => Math.hypot(p.x - q.x, p.y - q.y));
    const worst = misses.indexOf(Math.max(...misses));
    lines.querySelector(".fit").textContent = count > 3 ? `Point ${worst + 1} fits worst, by ${misses[worst].toFixed(1)} pixels.` : "";
    // The config file has the middle of the first pixel at 0.
    const rows = ours.map((point, n) => `  [${[point, theirs[n]].flatMap(({ x, y }) => [x, y]).map((each) => (each - 0.5).toFixed(1)).join(", ")}],`);
    const table = "camera" in root.dataset ? [`[cameras.${JSON.stringify(root.dataset.camera)}]`] : [];
    lines.querySelector("pre").textContent = [...table, "register = { points = [", ...rows, "] }"].join("\n");
  }

  for (const side of sides) {
    const { svg, points } = side;
    let dragged = null;
    const placeOf = (event) => {
      const box = svg.getBoundingClientRect();
      return { x: side.width * clamp((event.clientX - box.left) / box.width, 0, 1), y: side.height * clamp((event.clientY - box.top) / box.height, 0, 1) };
    };
    svg.addEventListener("pointerdown", (event) => {
      dragged = event.target.closest(".point")?.dataset.number ?? null;
      if (dragged !== null) svg.setPointerCapture(event.pointerId);
    });
    // A finger on a point drags it, and elsewhere it scrolls.
    svg.addEventListener("touchstart", (event) => event.target.closest(".point") && event.preventDefault(), { passive: false });
    svg.addEventListener("pointermove", (event) => {
      if (!svg.hasPointerCapture(event.pointerId) || dragged === null) return;
      points[dragged] = placeOf(event);
      update();
    });
    svg.addEventListener("pointerup", (event) => {
      if (dragged !== null || event.button) return;
      points.push(placeOf(event));
      clicked.push(points);
      update();
    });
  }
  undo.addEventListener("click", () => {
    clicked.pop().pop();
    update();
  });
  zoom.addEventListener("input", () => {
    root.style.setProperty("--zoom", zoom.value);
    update();
  });
  slider.addEventListener("input", update);
  lines.querySelector(".copy").addEventListener("click", () => {
    getSelection().selectAllChildren(lines.querySelector("pre"));
    document.execCommand("copy"); // The clipboard's own interface needs HTTPS.
  });
  addEventListener("resize", update);
  update();
}
