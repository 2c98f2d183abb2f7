// Finds runs by their labels, their words, their outcome and the files that they changed.
import { isAbsolute, resolve } from "node:path";
import { type AuditEntry, entriesOfRuns, searchAudit } from "../../audit/index.js";
import { orUndefined } from "../../errors.js";
import { RUN_ID, runFolder, type Services } from "../../run/index.js";
import { describeChanges, loadJournal } from "../../workspace/index.js";
import { ENDINGS, listed, loggedIn, OPENINGS, type RunSummary, summarise } from "./runs.js";

/** @limit Runs that one request searches by file, outcome or project */
const EXAMINED_RUNS = 300;

const OUTCOMES = {
  running: ({ status }) => status === "running",
  succeeded: ({ status }) => status === "ok",
  failed: ({ status }) => status === "failed",
  refused: ({ status }) => status === "refused",
  denied: ({ denialCount }) => denialCount > 0,
  unapplied: ({ changeState }) => changeState === "not applied" || changeState === "partly applied",
  undone: ({ changeState }) => changeState === "undone" || changeState === "partly undone",
} satisfies Record<string, (run: RunSummary) => boolean>;

type Outcome = keyof typeof OUTCOMES;
export const RUN_OUTCOMES = Object.keys(OUTCOMES) as [Outcome, ...Outcome[]];

type RunSearch = Partial<
  Record<"skill" | "agent" | "task" | "swarm" | "text" | "file" | "project", string>
> & {
  outcome?: Outcome;
  before?: number;
  limit: number;
};

const holds = (text: string | undefined, part: string): boolean =>
  String(text).toLowerCase().includes(part.toLowerCase());

/** A whole path names one project, and not those whose paths start with it. Other text may be any part of a path. */
const isInProject = ({ project = "" }: RunSummary, wanted: string): boolean =>
  isAbsolute(wanted) ? project === resolve(wanted) : holds(project, wanted);

/** The log names only a run's first changes, so the journal is read for a run that has more. */
function changedFile(services: Services, run: RunSummary, entries: AuditEntry[], part: string): boolean {
  const { changes, held } = loggedIn(entries);
  const known = [...listed(changes), ...listed(held)];
  if (known.some(({ path }) => holds(path, part))) return true;
  if (run.changeCount <= known.length || !RUN_ID.test(run.id)) return false;
  const journal = orUndefined(() => loadJournal(runFolder(services, run.id)));
  return (
    journal !== undefined &&
    describeChanges(journal.changes, journal.project).some(({ path }) => holds(path, part))
  );
}

/** The newest runs first. As with the log itself, a page may be short although `next` is set. */
export async function listRuns(services: Services, { file, project, outcome, ...search }: RunSearch) {
  const { shared } = services;
  const limit = file || project || outcome ? EXAMINED_RUNS : search.limit;
  const events = search.text ? [...OPENINGS, ...ENDINGS] : OPENINGS;
  const pages = await Promise.all(events.map((event) => searchAudit(shared, { ...search, limit, event })));
  // Below the point where any of the searches stopped, the list would have gaps.
  const floor = Math.max(...pages.map(({ next = 0 }) => next));
  const found = pages.flatMap(({ entries }) => entries).filter(({ seq }) => seq >= floor);
  const hits = found.sort((a, b) => b.seq - a.seq).slice(0, limit);
  const ids = hits.flatMap(({ runId }) => runId ?? []);
  const all = await entriesOfRuns(shared, ids);
  const matching = search.text ? await entriesOfRuns(shared, ids, search.text) : all;

  const entries: RunSummary[] = [];
  let next = found.length > hits.length ? hits.at(-1)?.seq : floor || undefined;
  for (const { seq, runId: id } of hits) {
    // Several entries of a run can match. It is listed at the first of them, and so only once.
    if (!id || matching.find((one) => one.runId === id && events.includes(one.event))?.seq !== seq) continue;
    const own = all.filter(({ runId }) => runId === id);
    const opening = own.find(({ event }) => OPENINGS.includes(event));
    const run = opening && summarise(services, id, opening, own);
    if (!run || (outcome && !OUTCOMES[outcome](run)) || (project && !isInProject(run, project))) continue;
    if (file && !changedFile(services, run, own, file)) continue;
    if (entries.length === search.limit) {
      next = seq + 1;
      break;
    }
    entries.push(run);
  }
  return { entries, next, first: pages[0]?.first ?? 1, last: pages[0]?.last ?? 0 };
}
