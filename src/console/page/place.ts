// Where in the console a person is. It lives in the address, so that Back, reloading and new tabs all work.
import { useSyncExternalStore } from "react";
import { queryString } from "./api.js";

export type Params = Record<string, string | undefined>;

export const linkTo = (view: string, params: object = {}): string => `#/${view}${queryString(params)}`;

function subscribe(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

function placeOf(hash: string): { view: string; params: Params } {
  const [, view = "", query] = /^#\/(\w+)(?:\?(.*))?/.exec(hash) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export const usePlace = () => placeOf(useSyncExternalStore(subscribe, () => location.hash));

/** With no new step in the history. Unlike `location.replace`, it tells the views before anything else can move. */
export function replaceAddress(link: string): void {
  history.replaceState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}

/** Changes the present view's parameters and returns to its first page. */
export function refine(changes: Params): void {
  const { view, params } = placeOf(location.hash);
  replaceAddress(linkTo(view || "overview", { ...params, offset: undefined, before: undefined, ...changes }));
}
