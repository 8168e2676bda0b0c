/** What the reader has chosen outlives the page, so that Back returns to it. */
const memory = {
  key: `nightfuse ${location.pathname}`,
  recall() {
    try {
      return JSON.parse(sessionStorage.getItem(this.key)) ?? {};
    } catch {
      return {}; // The browser's settings forbid storage.
    }
  },
  keep(state) {
    try {
      sessionStorage.setItem(this.key, JSON.stringify(state));
    } catch {} // Then Back shows the first scene.
  },
};

/** The clip is that of the result which is shown, and goes on from where the last one was. */
function followWithClip(video, result) {
  const src = result?.querySelector("a").getAttribute("href");
  if (!video || !src || src === video.getAttribute("src")) return;
  const { currentTime, paused } = video;
  Object.assign(video, { src, poster: result.querySelector("img").src, autoplay: !paused, currentTime });
}

/** The controls and the pictures are both drawn from one state, and so always agree. */
function startGallery(gallery) {
  const wipe = new Wipe(gallery.querySelector(".wipe"));
  const buttons = [...gallery.querySelectorAll(".scenes button")];
  const exhibits = [...gallery.querySelectorAll(".exhibit")];
  const { view, ...chosen } = memory.recall(); // A choice of sides carries over to the next scene.

  function draw() {
    const exhibit = exhibits.find((each) => each.dataset.name === chosen.exhibit) ?? exhibits[0];
    exhibits.forEach((each, n) => {
      each.hidden = each !== exhibit;
      buttons[n].setAttribute("aria-pressed", each === exhibit);
      if (each.hidden) each.querySelector("video")?.pause();
    });
    const items = [...exhibit.querySelectorAll("li")];
    const named = (side) => items.find((item) => item.dataset.name === chosen[side]);
    const right = named("right") ?? exhibit.querySelector(".leading");
    const source = items.findLast((item) => item.matches(".source"));
    const left = named("left") ?? source ?? items.find((item) => item !== items.at(-1)) ?? right;
    for (const [side, item] of Object.entries({ left, right })) {
      item.querySelector(`[value=${side}]`).checked = true;
      wipe.show(side, item.dataset.name, item.querySelector("img").src);
    }
    followWithClip(exhibit.querySelector("video"), [right, left].find((item) => item.querySelector("a")));
    wipe.shape(exhibit.dataset.aspect);
  }

  exhibits.forEach((exhibit, n) => {
    buttons[n].addEventListener("click", () => {
      chosen.exhibit = exhibit.dataset.name;
      wipe.zoomBy(0);
      if (exhibit.querySelector(".leading .doubt")) delete chosen.right; // Show the result that the doubt is about.
      draw();
    });
    exhibit.addEventListener("change", ({ target }) => {
      chosen[target.value] = target.closest("li").dataset.name;
      draw();
    });
  });
  gallery.addEventListener("keydown", (event) => wipe.press(event));
  addEventListener("pagehide", () => memory.keep({ ...chosen, view: wipe.view }));
  // Some browsers put old values back into the controls just after these events.
  for (const type of ["pageshow", "popstate"]) addEventListener(type, () => setTimeout(draw));
  startDegrees(gallery, wipe);
  gallery.classList.add("live");
  if (exhibits.some((each) => each.dataset.name === (chosen.exhibit ?? each.dataset.name))) {
    Object.assign(wipe.view, view);
  }
  draw();
}
