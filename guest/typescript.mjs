// Preloaded with --import so that Node runs TypeScript files.
import module from "node:module";

const hooks = new URL("./typescript-hooks.mjs", import.meta.url).href;
// Node 26 prints a warning for `register`. Its successor is missing or unfinished before Node 24.
if (Number.parseInt(process.versions.node, 10) >= 24) module.registerHooks(await import(hooks));
else module.register(hooks);
