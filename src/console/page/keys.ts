// The keyboard's shortcuts. None of them approves or undoes anything.
import { linkTo } from "./place.js";

function moveFocus(step: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const now = rows.findIndex((row) => row.matches(":focus"));
  rows[Math.max(0, Math.min(now + step, rows.length - 1))]?.focus();
}

/** `views` are in the order of their number keys. */
export function listenForKeys(views: string[]): void {
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape") target.blur();
      return;
    }
    const view = views[Number(key) - 1];
    if (view) location.hash = linkTo(view);
    else if (key === "/") document.querySelector<HTMLElement>("input[type=search]")?.focus();
    else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
    else return;
    event.preventDefault();
  });
}
