// Work that may take long says what it is doing, so that the command line can show that to a person who waits.

/** It is given the newest step that is still going on, or nothing when the last one has ended. */
type Watcher = (text: string | undefined) => void;

const open = new Set<{ text: string }>();
const watchers = new Set<Watcher>();

function announce(): void {
  for (const watcher of watchers) watcher([...open].at(-1)?.text);
}

/** Gives the function that ends the step. */
export function beginStep(text: string): () => void {
  const step = { text };
  open.add(step);
  announce();
  return () => {
    if (open.delete(step)) announce();
  };
}

export async function withStep<T>(text: string, work: () => Promise<T>): Promise<T> {
  const end = beginStep(text);
  try {
    return await work();
  } finally {
    end();
  }
}

/** Gives the function that stops watching. */
export function watchSteps(watcher: Watcher): () => void {
  watchers.add(watcher);
  return () => void watchers.delete(watcher);
}
