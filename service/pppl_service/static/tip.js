// A token's probability on hover or focus, and the arrow keys between tokens.

const tip = document.getElementById("tip");

export function showTip(target) {
  tip.hidden = !target?.dataset?.tip;
  if (tip.hidden) return;
  tip.textContent = target.dataset.tip;
  tip.style.left = "0";
  const box = target.getBoundingClientRect(), room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(box.left, room))}px`;
  tip.style.top = `${box.bottom + scrollY + 6}px`;
}

for (const kind of ["pointerover", "focusin"]) document.addEventListener(kind, ({ target }) => showTip(target));
document.addEventListener("focusout", () => showTip(null));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") showTip(null);
  if (!target.matches(".token")) return;
  const next = { ArrowRight: target.nextElementSibling, ArrowLeft: target.previousElementSibling }[key];
  if (next || key === "Enter" || key === " ") event.preventDefault();
  if (key === "Enter" || key === " ") target.click();
  if (!next) return;
  [target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});
