const SHOWN_IN_PLACE = { img: /\.(png|jpe?g|webp)$/i, video: /\.(mp4|webm|mkv|mov)$/i };
const NONE = [];
const IN_A_PACK = /(?<=\.tar|\.zip)!\/.*/is;

/** One scene of the index. Its rows, one for each label, stay in the columns of their parts. */
class Scene {
  // All scenes have the same fields and share their empty lists, or 100,000 would load slowly.
  run = "";
  camera = "";
  state = "";
  date = "";
  words = "";
  taken = null;
  error = null;
  footprint = null;
  hottest = null;
  withdrawal = null;
  wasFailed = false;
  mended = NONE;
  doubts = NONE;
  warnings = NONE;

  constructor(name, part, position) {
    this.name = name;
    this.places = [part, position];
  }

  get rows() {
    const rows = [];
    for (let n = 0; n < this.places.length; n += 2) {
      const columns = Object.entries(this.places[n]);
      rows.push(Object.fromEntries(columns.map(([name, all]) => [name, all[this.places[n + 1]]])));
    }
    return rows;
  }

  take(part, n) {
    if (part.run[n] > this.run) {
      this.run = part.run[n];
      this.camera = part.camera[n];
    }
    this.taken ??= part.taken[n];
    this.footprint ??= part.footprint?.[n];
    this.hottest ??= part.hottest?.[n] ?? null;
    if (part.status[n] === "withdrawn") this.withdrawal = part.error[n];
    else this.error ??= part.error[n];
    this.mended = union(this.mended, part.mended?.[n]);
    this.doubts = union(this.doubts, part.doubts[n]);
    this.warnings = union(this.warnings, part.warnings[n]);
  }

  /** A correction is the scene's present error, or null if what its rows tell no longer holds. */
  settle(correction, runDate) {
    if (correction === null) Object.assign(this, { wasFailed: Boolean(this.error), error: null, doubts: NONE });
    else this.error = correction ?? this.error;
    this.state = this.error ? "failed" : this.withdrawal ? "withdrawn" : this.doubts.length ? "doubtful" : "fused";
    this.date = this.taken?.slice(0, 10) ?? runDate;
    const trouble = this.state === "fused" ? "" : `${this.state} ${this.error ?? ""} ${this.doubts}`;
    this.words = `${this.name} ${this.camera} ${this.taken ?? this.date} ${trouble}`.toLowerCase();
  }

  /** In a warning, a cure, or in the name of a source or a result. Those are too many to copy into `words`. */
  mentions(pattern) {
    for (let n = 0; n < this.places.length; n += 2) {
      const part = this.places[n], position = this.places[n + 1];
      if (pattern.test(part.output[position] ?? "")) return true;
      for (const key of part.sources[position] ?? NONE) if (pattern.test(key)) return true;
    }
    return [this.warnings, this.mended].some((texts) => texts.length && pattern.test(texts.join("\n")));
  }

  get tone() {
    return { failed: "bad", withdrawn: "warn", doubtful: "warn", fused: this.wasFailed ? "plain" : "good" }[this.state];
  }

  /** Its line in a list. The rest is made when that is opened, so that no image is fetched before. */
  describe(input, isOpen) {
    const state = this.state === "doubtful" ? this.doubts.join(", ") : this.tone === "plain" ? "failed earlier" : this.state;
    const details = make("details", {}, make("summary", {},
      make("code", { class: "cause" }, this.name), " ",
      make("span", { class: "quiet age" }, `${this.camera} · ${this.taken?.slice(0, 16) ?? this.date}${this.hottest === null ? "" : ` · up to ${this.hottest.toFixed(1)} °C`}`), " ",
      make("span", { class: `badge ${this.tone}` }, state)));
    details.addEventListener("toggle", () => details.append(this.particulars(input)), { once: true });
    details.open = isOpen;
    return make("li", {}, details);
  }

  particulars(input) {
    const rows = this.rows.sort((a, b) => b.run.localeCompare(a.run));
    const results = rows.filter((row) => row.output).sort((a, b) => !a.doubts?.length - !b.doubts?.length);
    const address = (row) => ("link" in row ? row.link : `./${encodePath(row.output)}`);
    const link = (href, text) => (href ? make("a", { href }, text) : make("span", {}, text));
    const entry = (name, items) => items.length
      ? [make("dt", {}, name), make("dd", {}, ...items.map((item) => make("div", {}, item)))] : [];
    const sources = rows[0].sources ?? [];
    return make("div", { class: "particulars" },
      make("dl", {},
        ...entry("Error", this.error ? [this.error] : []),
        ...entry("Withdrawn", this.withdrawal ? [this.withdrawal] : []),
        ...entry("Doubts", rows.filter((row) => this.doubts.length && row.doubts?.length).map((row) => `${row.label}: ${row.doubts.join(", ")}`)),
        ...entry("Mended", this.mended),
        ...entry("Warnings", this.warnings),
        ...entry("Results", results.map((row) => link(address(row), row.status === "failed" ? `${row.output}, from before it failed` : row.output))),
        ...entry("Sources", sources.map((key) => link(sourceAddress(input, key), key))),
        ...entry("Made by", [runFacts(this.run).title])),
      results.length > 0 && preview(address(results[0])));
  }
}

const union = (known, more) => (more?.length ? [...new Set([...known, ...more])] : known);
const encodePath = (key) => key.split("/").map(encodeURIComponent).join("/");

/** A catalogue may name a file outside the input, which the page knows no way to. */
function sourceAddress(input, key) {
  if (!input || key.startsWith("/") || key.includes("://")) return null;
  return `${input}/${encodePath(key.replace(IN_A_PACK, ""))}`;
}

/** Only of what lies beside the page: it asks no other server for anything. */
function preview(src) {
  if (!src?.startsWith("./")) return null;
  if (SHOWN_IN_PLACE.img.test(src)) return make("a", { href: src }, make("img", { src, alt: "The result" }));
  if (!SHOWN_IN_PLACE.video.test(src)) return null;
  return watchClip(make("video", { src, controls: "", playsinline: "", preload: "metadata" }));
}

/** Every scene: the doubtful and the failed first, and then the newest. */
async function loadScenes({ index, corrections }) {
  const loading = Promise.all(index.map(load));
  const corrected = new Map(Object.entries(typeof corrections === "string" ? await load(corrections) : corrections));
  const byName = new Map();
  for (const part of await loading) {
    part.scene.forEach((name, n) => {
      let scene = byName.get(name);
      if (scene) scene.places.push(part, n);
      else byName.set(name, (scene = new Scene(name, part, n)));
      scene.take(part, n);
    });
  }
  const byRun = Map.groupBy(byName.values(), (scene) => scene.run);
  const byState = { doubtful: [], failed: [], withdrawn: [], fused: [] };
  for (const run of [...byRun.keys()].sort().reverse()) {
    const { date } = runFacts(run);
    for (const scene of byRun.get(run)) {
      scene.settle(corrected.get(scene.name), date);
      byState[scene.state].push(scene);
    }
  }
  return Object.values(byState).flat();
}
