const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const MISSING = "A file beside this page is missing. Load the page again: a run may have replaced it.";

/** An element. Strings among its children stay text, whatever they hold. */
function make(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

const draw = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

/** The data in a file beside the page. From a disk, a page may load scripts but fetch nothing. */
async function load(key) {
  const script = make("script", { src: key });
  await new Promise((resolve) => {
    script.onload = script.onerror = resolve;
    document.head.append(script);
  });
  script.remove();
  if (!script.packed) throw new Error(MISSING);
  const text = atob(script.packed);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** The address that stands for a section with its form as it is now. */
const addressOf = (section, form) => `#${section}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;

/** Do something once, when an element first comes near the screen. */
function whenNear(element, act) {
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    act();
  }, { rootMargin: "300px" });
  watcher.observe(element);
}

/** A run's name holds its number and its time. */
function runFacts(run) {
  const [, number, year, month, day] = run.match(/^0*(\d+)-(\d{4})(\d\d)(\d\d)T/) ?? [];
  if (!number) return { date: "", title: run };
  const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
  return { date: `${year}-${month}-${day}`, title: `run ${number}, ${+day} ${months[month - 1]}` };
}

/** Put the reason in the place of a clip that does not play. */
function watchClip(video) {
  const explain = () => video.replaceWith(make("p", { class: "remark" },
    "This clip is missing, or this browser cannot play it, as some cannot play a lossless one. ",
    make("a", { href: video.getAttribute("src") }, "Open it in a video player"), "."));
  video.addEventListener("error", explain);
  if (video.error) explain();
  return video;
}
