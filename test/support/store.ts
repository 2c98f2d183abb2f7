import { onTestFinished } from "vitest";
import { openStore } from "../../src/store/index.js";
import { postgresStore } from "../../src/store/postgres.js";
import { storeVariable } from "./postgres.js";
import { scratchFolder } from "./scratch.js";

function closedAfterTest(store) {
  onTestFinished(() => store.destroy());
  return store;
}

export const storeAt = (url, reconnectMs?) => closedAfterTest(postgresStore(url, reconnectMs));

/** The store that holds the shared tables of `home`. It is closed when the current test ends. */
export async function scratchStore(home = scratchFolder()) {
  const { CORDON_STORE: url } = storeVariable(home);
  return url ? storeAt(url) : closedAfterTest(await openStore(home));
}
