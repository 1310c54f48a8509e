// Numbers as the command prints them, and errors in terms of the page's controls.

import { CONSTANTS } from "./dom.js";
import { state } from "./state.js";

const decimals = (value, digits) => value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export function rounded(value) {
  if (value === null) return "∞";
  return Math.abs(value) >= 1e7 ? value.toExponential(2) : decimals(value, Math.abs(value) >= 1000 ? 0 : 2);
}

export const percent = (share) => `${share >= 0.001 || !share ? (100 * share).toFixed(1) : (100 * share).toPrecision(1)}%`;
export const counted = (count, noun) => `${decimals(count, 0)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 55) return counted(10 * Math.ceil(seconds / 10), "second");
  return seconds < 7200 ? counted(Math.round(seconds / 60), "minute") : counted(Math.round(seconds / 3600), "hour");
}

// The service's own words for these are meant for programs.
const BY_CODE = {
  too_much_work: "This text is too long for the service. Tick “Fast”, or break it into shorter lines.",
  body_too_large: "That is more than the service takes at once. Split it into smaller parts.",
  unknown_model: "The service no longer has that model. Reload the page.",
};

function asControl({ option, value }) {
  const control = document.querySelector(`form [name="${option}"]`);
  const label = control?.labels[0].querySelector("span").textContent ?? option.replaceAll("_", " ");
  if (value === null || control?.type === "checkbox") return `“${label}”`;
  const choice = [...(control?.options ?? [])].find((each) => each.value === String(value));
  return `“${label}: ${choice?.text ?? value}”`;
}

// The library recommends a model that this service may not have.
function forOtherLanguages() {
  const advice = state.models.some(({ name }) => /multilingual/i.test(name))
    ? "Choose the multilingual “Model”."
    : "This service has no multilingual model, which whoever runs it can add.";
  return `The text is neither Chinese nor English. ${advice}`;
}

export function explained({ code, message, parts = [message] }) {
  if (message === CONSTANTS.neitherLanguage) return forOtherLanguages();
  // On a command line an option is passed, and here it is chosen.
  const asPhrase = (text) => text.replace(/\bPass $/, "Choose ").replace(/\bpass $/, "choose ");
  return BY_CODE[code] ?? parts.map((part) => (typeof part === "string" ? asPhrase(part) : asControl(part))).join("");
}
