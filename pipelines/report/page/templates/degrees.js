/** The degrees under the pointer, for an exhibit that has a grid of them. */
function startDegrees(gallery, wipe) {
  const reading = wipe.stage.querySelector(".reading");
  const grids = new Map();
  let turn = 0;

  async function show(event) {
    const mine = ++turn;
    const key = event.type !== "pointerleave" && gallery.querySelector(".exhibit:not([hidden])").dataset.degrees;
    if (key && !grids.has(key)) grids.set(key, load(key).catch(() => []));
    const grid = key ? await grids.get(key) : [];
    if (mine !== turn) return;
    const place = wipe.placeOf(event);
    const along = (axis, items) => items?.[Math.floor((items.length * (place[axis] - wipe.view[axis])) / wipe.view.zoom)];
    const tenths = along("x", along("y", grid));
    reading.hidden = tenths === null || tenths === undefined;
    reading.textContent = reading.hidden ? "" : `${(tenths / 10).toFixed(1)} °C`;
  }

  for (const type of ["pointermove", "pointerdown"]) wipe.stage.addEventListener(type, show);
  // A finger leaves as soon as it is lifted, and would take its reading along.
  wipe.stage.addEventListener("pointerleave", (event) => event.pointerType === "touch" || show(event));
  gallery.querySelector(".scenes").addEventListener("click", () => (reading.hidden = true));
}
