"use strict";

// A run that was killed, or never started, writes nothing. So the page must show its own age.
for (const time of document.querySelectorAll("time")) {
  const minutes = (Date.now() - new Date(time.dateTime)) / 60000;
  const [length, unit] = minutes < 90 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
  const ago = new Intl.RelativeTimeFormat("en").format(-Math.round(minutes / length), unit);
  if (minutes >= 1) time.append(` (${ago})`);
  if (minutes > 60 * time.dataset.overdueHours) {
    const warning = document.querySelector("#overdue");
    warning.textContent = `This page is old. Its last run began ${ago}, and none has ended since.`;
    warning.hidden = false;
  }
}

addEventListener("load", () => {
  document.querySelector("#alone").hidden = document.body.classList.contains("whole");
});
