import { createRoot } from "react-dom/client";
import { redeemLink } from "./api.js";
import { listenForKeys } from "./keys.js";
import { checkPulse, keepPulse } from "./pulse.js";
import { Shell, VIEWS } from "./shell.js";
import { setTheme } from "./theme.js";

setTheme();
listenForKeys(VIEWS.map(({ name }) => name));
// A new link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (location.hash.startsWith("#token=")) void redeemLink().then(() => checkPulse(true));
});
void redeemLink().then(keepPulse);

const root = document.getElementById("root");
if (root) createRoot(root).render(<Shell />);
