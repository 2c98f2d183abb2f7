// The hooks by which a view reads and acts.
import { useEffect, useState } from "react";
import { type Answer, asFailure, call, type Failure, type Query, type RouteName } from "./api.js";
import { onEveryRefresh, poll } from "./polling.js";

/** A search goes on until it has this many entries, or reaches the start of the log. */
const ENOUGH_ENTRIES = 25;

export interface Loaded<T> {
  data?: T;
  failure?: Failure;
  /** `data` answers the query before this one. */
  isStale?: boolean;
}

/** `load` may show several results in turn. It answers whether to load again when something changes. */
function useLoaded<Asked, T>(
  asked: Asked,
  load: (asked: Asked, signal: AbortSignal, show: (data: T) => void) => Promise<boolean>,
): Loaded<T> {
  const key = JSON.stringify(asked);
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: `load` depends on nothing but what the key holds.
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    onEveryRefresh(signal, () =>
      load(JSON.parse(key), signal, (data) => signal.aborted || setState({ key, data })).catch((error) => {
        if (!signal.aborted) setState({ key, failure: asFailure(error) });
        return true;
      }),
    );
    return () => stop.abort();
  }, [key]);
  return { ...state, isStale: state.key !== key };
}

export function useRoute<Name extends RouteName>(name: Name, query: Query<Name>): Loaded<Answer<Name>> {
  return useLoaded(query, async (asked, signal, show: (data: Answer<Name>) => void) => {
    show(await call(name, asked, { signal }));
    return true;
  });
}

export type Searched<Name extends "audit" | "runs"> = Omit<Answer<"audit">, "entries"> & {
  entries: Answer<Name>["entries"][number][];
  isSearching: boolean;
  /** It took several requests, so it is not repeated for every change. */
  isDeep: boolean;
};

/** The server examines a window of the log at a time. This follows it down, showing what is found meanwhile. */
export function useSearch<Name extends "audit" | "runs">(
  name: Name,
  query: Query<Name>,
): Loaded<Searched<Name>> {
  return useLoaded(query, async (asked, signal, show: (data: Searched<Name>) => void) => {
    let entries: Answer<Name>["entries"][number][] = [];
    for (let { before } = asked, isDeep = false; ; isDeep = true) {
      const page: Answer<Name> = await call(name, { ...asked, before }, { signal });
      entries = [...entries, ...page.entries];
      const isSearching = page.next !== undefined && entries.length < ENOUGH_ENTRIES;
      const isFiltered = Object.keys(asked).some((field) => field !== "before");
      const { next, first, last } = page;
      show({ next, first, last, entries, isSearching, isDeep: isDeep && isFiltered });
      if (!isSearching) return !(isDeep && isFiltered);
      before = page.next;
    }
  });
}

/** Something that a person sets off, and its outcome. */
export function useAction<T>() {
  const [state, setState] = useState<{ isBusy?: boolean; result?: T; failure?: Failure }>({});
  async function run(work: () => Promise<T>): Promise<void> {
    setState({ isBusy: true });
    setState(
      await work().then(
        (result) => ({ result }),
        (error) => ({ failure: asFailure(error) }),
      ),
    );
    await poll(true);
  }
  return { ...state, run };
}
