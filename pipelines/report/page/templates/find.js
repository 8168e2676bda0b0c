const FIRST_FOUND = 20;
const FOUND_AT_ONCE = 200;
const ADDRESS = /^#find(?:\?(.*))?$/s;

function isWanted({ q, camera, state, from, to, scene: name, place }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[^\w\u0080-\uffff]/g, "\\$&"), "i"));
  const bounds = place.split(",").map(Number);
  const isInState = {
    failed: (scene) => scene.state === "failed",
    doubtful: (scene) => scene.doubts.length,
    warned: (scene) => scene.warnings.length,
    mended: (scene) => scene.mended.length,
    withdrawn: (scene) => scene.state === "withdrawn",
  }[state] ?? ((scene) => !state || scene.doubts.includes(state));
  return (scene) => (!name || scene.name === name)
    && (!camera || scene.camera === camera)
    && (!from || scene.date >= from)
    && (!to || scene.date <= to)
    && words.every((word, n) => scene.words.includes(word) || scene.mentions(patterns[n]))
    && isInState(scene)
    && (!place || (scene.footprint && overlaps(scene.footprint, bounds)));
}

/** The search is kept in the page's address, so that it can be linked to, and Back returns to it. */
function startSearch(section) {
  const facts = JSON.parse(section.dataset.search);
  const [form, status, list, more, clear, map] = ["form", "[role=status]", ".found", ".more button", ".clear", "#map"]
    .map((selector) => section.querySelector(selector));
  const fields = [...form.elements];
  let loading, found = [];

  function setFields(values) {
    const camera = values.get("camera");
    if (camera) offerCameras([camera]);
    for (const field of fields) field.value = values.get(field.name) ?? "";
  }

  function offerCameras(names) {
    const { camera } = form.elements;
    const [chosen, [all, ...offered]] = [camera.value, camera.options];
    const sorted = [...new Set([...offered.map((option) => option.value), ...names])].sort();
    camera.replaceChildren(all, ...sorted.map((name) => new Option(name, name)));
    camera.value = chosen;
  }

  async function loadAll() {
    status.textContent = "Loading the scenes…";
    const scenes = await loadScenes(facts);
    offerCameras(scenes.map((scene) => scene.camera));
    form.querySelector(".order").hidden = scenes.every((scene) => scene.hottest === null);
    return scenes;
  }

  async function search() {
    let scenes;
    try {
      scenes = await (loading ??= loadAll());
    } catch (error) {
      status.textContent = error.message;
      return;
    }
    const { order, ...wanted } = Object.fromEntries(fields.map((field) => [field.name, field.value]));
    const isNarrowed = Object.values(wanted).some(Boolean);
    found = isNarrowed ? scenes.filter(isWanted(wanted)) : scenes;
    if (order === "hottest") found = found.toSorted((a, b) => (b.hottest ?? -Number.MAX_VALUE) - (a.hottest ?? -Number.MAX_VALUE));
    status.textContent = `${isNarrowed ? `${found.length.toLocaleString("en")} of ` : ""}${counted(scenes.length, "scene")}`;
    clear.hidden = !isNarrowed;
    showPicked(wanted);
    list.replaceChildren();
    extend(FIRST_FOUND);
    redrawMap();
  }

  /** What was picked on the map or by a link has no field, and so gets a button that drops it. */
  function showPicked({ scene, place }) {
    const picked = Object.entries({ scene: scene && `Only ${scene}`, place: place && "Overlapping the picked footprint" });
    section.querySelector(".picked").replaceChildren(...picked.filter(([, text]) => text).map(([name, text]) => {
      const button = make("button", { type: "button", class: "chip", title: "Drop this filter" }, `${text} ×`);
      button.addEventListener("click", () => {
        form.elements[name].value = "";
        change();
      });
      return button;
    }));
  }

  function extend(count) {
    const next = found.slice(list.children.length, list.children.length + count);
    list.append(...next.map((scene) => scene.describe(facts.input, found.length === 1)));
    more.hidden = list.children.length === found.length;
    more.textContent = `Show more of the other ${counted(found.length - list.children.length, "scene")}`;
  }

  function redrawMap() {
    if (map) drawMap(map, found, (bounds) => {
      form.elements.place.value = bounds;
      location.hash = addressOf("find", form);
    });
  }

  function follow() {
    const match = location.hash.match(ADDRESS);
    if (!match) return;
    setFields(new URLSearchParams(match[1]));
    section.scrollIntoView();
    search();
  }

  function change() {
    history.replaceState(null, "", addressOf("find", form));
    search();
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    form.elements.scene.value = "";
    change();
  });
  clear.addEventListener("click", () => {
    setFields(new URLSearchParams());
    change();
  });
  more.addEventListener("click", () => extend(FOUND_AT_ONCE));
  addEventListener("hashchange", follow);
  // A link to the search that is already in the address changes nothing, and so fires nothing.
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && follow());
  addEventListener("resize", () => loading && redrawMap());
  whenNear(section, () => loading ?? search());
  follow();
}
