/** Their markup comes from the page's own templates, which have escaped all names. */
function showCharts(place) {
  load(place.dataset.charts).then(
    (markup) => (place.innerHTML = markup),
    (error) => place.append(make("p", { class: "remark" }, error.message)));
  place.addEventListener("click", readOut);
}

/** Writes under a chart the values of the run that is nearest to a touch. */
function readOut({ target, clientX }) {
  const chart = target.closest("svg");
  if (!chart) return;
  const points = [...chart.querySelectorAll("circle")].reverse();
  const distance = (point) => Math.abs(point.getBoundingClientRect().x - clientX);
  const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  for (const point of points) point.classList.toggle("read", point.getAttribute("cx") === nearest.getAttribute("cx"));
  chart.nextElementSibling.replaceChildren(...points.filter((point) => point.matches(".read")).map((point) =>
    make("li", { class: `key ${point.parentElement.classList[1]}` }, point.textContent)));
}
