const CASES_AT_ONCE = 1000;

/** The end of a long list of problems lies in a file. */
function offerRest(button) {
  const list = button.parentElement.previousElementSibling;
  const { noun } = list.dataset;
  const { lastRun } = document.querySelector("main").dataset;
  let loading;

  function item([name, message, since]) {
    const code = make("code", {}, name);
    return make("li", {},
      noun === "scene" ? make("a", { href: `#find?${new URLSearchParams({ scene: name })}` }, code) : code, " ",
      since === lastRun
        ? make("b", { class: "mark new" }, "new")
        : make("span", { class: "mark" }, since ? `old, since ${runFacts(since).title}` : "old"), " ",
      make("span", { class: "quiet" }, message));
  }

  button.addEventListener("click", async () => {
    try {
      const rest = await (loading ??= load(button.dataset.rest));
      list.append(...rest.splice(0, CASES_AT_ONCE).map(item));
      button.textContent = `Show ${counted(rest.length, `more ${noun}`)}`;
      button.hidden = !rest.length;
    } catch (error) {
      button.replaceWith(error.message);
    }
  });
}

document.body.classList.add("whole");
document.querySelectorAll("#events").forEach(startEvents);
document.querySelectorAll(".matching").forEach((each) => whenNear(each.querySelector(".pair"), () => startMatching(each)));
document.querySelectorAll("video").forEach(watchClip);
document.querySelectorAll("[data-rest]").forEach(offerRest);
document.querySelectorAll("[data-charts]").forEach(showCharts);
document.querySelectorAll("#gallery:has(.exhibit)").forEach(startGallery);
document.querySelectorAll("#find").forEach(startSearch);
