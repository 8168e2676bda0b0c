const DAY = 86400;
const NIGHTS_AT_ONCE = 7;
const FIRST_EVENTS = 12;
const EVENTS_ADDRESS = /^#events(?:\?(.*))?$/s;

/** From a time of day to seconds after noon, and back. */
function afterNoon(clock) {
  const [hours, minutes] = clock.split(":").map(Number);
  return (3600 * (hours + 12) + 60 * minutes) % DAY;
}
const clockAt = (seconds, digits) => new Date(1000 * (seconds + DAY / 2)).toISOString().slice(11, 11 + digits);

/** Shows only a camera's lanes and events, and stretches the hours between two times over the width. */
function narrowNight(night, camera, from, to) {
  night.style.setProperty("--from", from);
  night.style.setProperty("--span", to - from);
  for (const track of night.querySelectorAll(".track svg")) track.setAttribute("viewBox", `${from} 0 ${to - from} 1`);
  night.querySelectorAll(".hours span").forEach((hour, n, all) => {
    hour.textContent = clockAt(from + ((to - from) * n) / (all.length - 1), (to - from) % 240 && to - from < 1800 ? 8 : 5);
  });
  for (const each of night.querySelectorAll("[data-camera], [data-span]")) {
    const [start, end] = each.dataset.span?.split(" ").map(Number) ?? [from, to];
    each.hidden = (camera && (each.dataset.camera ?? camera) !== camera) || end < from || start > to;
  }
  night.hidden = !night.querySelector(".lane:not([hidden])");

  night.querySelector(".rest")?.remove();
  const events = [...night.querySelectorAll(".events li:not([hidden])")];
  const fold = (most) => events.forEach((event, n) => event.classList.toggle("folded", n >= most));
  fold(FIRST_EVENTS);
  if (events.length <= FIRST_EVENTS) return;
  const button = make("button", { type: "button" }, `Show all ${counted(events.length, "event")}`);
  night.querySelector(".events").after(make("p", { class: "more rest" }, button));
  button.addEventListener("click", () => {
    fold(Infinity);
    button.parentElement.remove();
  });
}

/** One click on an event, in a timeline or among the pictures, plays its clip. */
function startPlayer(section) {
  const dialog = section.querySelector("dialog");
  const [title, screen, save, scene] = ["h3", ".screen", ".save", ".whole-scene"].map((each) => dialog.querySelector(each));
  const steps = [...dialog.querySelectorAll("[data-step]")];
  let playing;

  function beside(step) {
    const all = [...section.querySelectorAll(".events li:not([hidden]):has([href])")];
    return all[all.indexOf(playing) + +step];
  }

  function play(event) {
    playing = event;
    const src = event.querySelector("a").getAttribute("href");
    const video = make("video", { src, poster: event.querySelector("img").src, controls: "", playsinline: "", autoplay: "", loop: "" });
    video.muted = true; // Or a phone would not start it.
    screen.replaceChildren(watchClip(video));
    title.replaceChildren(event.querySelector(".about").textContent, make("small", {}, event.closest(".night").querySelector("h3").textContent));
    save.href = src;
    scene.href = `#find?${new URLSearchParams({ scene: event.dataset.scene })}`;
    for (const button of steps) button.disabled = !beside(button.dataset.step);
    if (!dialog.open) dialog.showModal();
  }

  section.querySelector(".timeline").addEventListener("click", (click) => {
    const chosen = click.target.closest("[data-event]");
    if (!chosen || click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    const event = chosen.closest(".night").querySelector(`li[data-event="${CSS.escape(chosen.dataset.event)}"]`);
    if (event.querySelector("[href]")) play(event);
  });
  for (const button of steps) button.addEventListener("click", () => play(beside(button.dataset.step)));
  dialog.addEventListener("click", ({ target }) => target.matches("dialog, .close, .whole-scene") && dialog.close());
  dialog.addEventListener("close", () => dialog.open || screen.replaceChildren());
}

/** The filter is kept in the page's address. Nights that the page does not hold are loaded as they are asked for. */
async function startEvents(section) {
  const [form, timeline, earlier, narrowed] = ["form", ".timeline", ".earlier", ".narrowed"].map((each) => section.querySelector(each));
  const nights = new Map([...timeline.children].map((night) => [night.dataset.night, night]));
  const complain = (error) => timeline.replaceChildren(make("p", { class: "remark" }, error.message));
  let count = nights.size || 1;
  let turn = 0;
  startPlayer(section);
  const index = await load(section.dataset.index).catch(complain);
  if (!index) return;
  form.elements.night.append(...index.map(([day, title]) => new Option(title, day)));

  /** Its markup comes from the page's own templates, which have escaped all names. */
  async function nightOf([day, , key]) {
    if (!nights.has(day)) nights.set(day, Object.assign(make("div", {}), { innerHTML: await load(key) }).firstElementChild);
    return nights.get(day);
  }

  async function show() {
    const { camera, night, after, before } = Object.fromEntries(new FormData(form));
    const wanted = night ? index.filter(([day]) => day === night) : index.slice(0, count);
    const own = ++turn;
    const shown = await Promise.all(wanted.map(nightOf)).catch(complain);
    if (!shown || own !== turn) return;
    const from = after ? afterNoon(after) : 0;
    const to = before && afterNoon(before) > from ? afterNoon(before) : DAY;
    timeline.replaceChildren(...shown);
    for (const each of shown) narrowNight(each, camera, from, to);
    earlier.hidden = Boolean(night) || count >= index.length;
    narrowed.hidden = !(camera || night || after || before);
    const events = counted(timeline.querySelectorAll(".events li:not([hidden])").length, "event");
    narrowed.firstChild.textContent = `${events} between ${clockAt(from, 5)} and ${clockAt(to, 5)}, in ${counted(shown.length, "night")}`;
  }

  function follow() {
    const match = location.hash.match(EVENTS_ADDRESS);
    if (match) {
      const values = new URLSearchParams(match[1]);
      for (const field of form.elements) field.value = values.get(field.name) ?? "";
      section.scrollIntoView();
    }
    return show();
  }

  function change() {
    history.replaceState(null, "", addressOf("events", form));
    show();
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", change);
  narrowed.querySelector("button").addEventListener("click", () => {
    form.reset();
    change();
  });
  section.querySelector(".filter").addEventListener("click", ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true"));
  earlier.addEventListener("click", () => {
    count += NIGHTS_AT_ONCE;
    show();
  });
  addEventListener("hashchange", () => EVENTS_ADDRESS.test(location.hash) && follow());
  await follow();
  section.classList.add("live");
}
