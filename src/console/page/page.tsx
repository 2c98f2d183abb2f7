// Starts the page.

import { createRoot } from "react-dom/client";
import { redeemLink } from "./api.js";
import { linkTo } from "./place.js";
import { keepPolling, poll } from "./polling.js";
import { Shell, VIEWS } from "./shell.js";
import { setTheme } from "./theme.js";

function moveFocus(step: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const now = rows.findIndex((row) => row.matches(":focus"));
  rows[Math.max(0, Math.min(now + step, rows.length - 1))]?.focus();
}

/** The keyboard's shortcuts. None of them approves or undoes anything. `views` have the keys from 0 up. */
function listenForKeys(views: string[]): void {
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape") target.blur();
      return;
    }
    const view = /^\d$/.test(key) && views[Number(key)];
    if (view) location.hash = linkTo(view);
    else if (key === "/") document.querySelector<HTMLElement>("input[type=search]")?.focus();
    else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
    else return;
    event.preventDefault();
  });
}

setTheme();
listenForKeys(VIEWS.map(({ name }) => name));
// A new link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (location.hash.startsWith("#token=")) void redeemLink().then(() => poll(true));
});
void redeemLink().then(keepPolling);

const root = document.getElementById("root");
if (root) createRoot(root).render(<Shell />);
