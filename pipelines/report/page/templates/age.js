"use strict";

// A run that was killed, or never started, writes nothing. So the page must show its own age.
// This runs before the rest is laid out, or a reload would scroll past the warning.
const warning = document.querySelector("#overdue");
const minutes = (Date.now() - new Date(warning.dataset.startedAt)) / 60000;
const [size, unit] = minutes < 90 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
const ago = minutes >= 1 && new Intl.RelativeTimeFormat("en").format(-Math.round(minutes / size), unit);
warning.textContent = `This page is old. Its last run began ${ago}, and none has ended since.`;
warning.hidden = !(minutes > 60 * warning.dataset.hours);

addEventListener("load", () => {
  if (ago) document.querySelector("time").append(` (${ago})`);
  document.querySelector("#alone").hidden = document.body.classList.contains("whole");
});
