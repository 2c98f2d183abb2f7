import { type HistoryEntry, own, type Space, spaceHistory } from "../space.js";

type Counts = { requests: number; grants: number; denials: number };

const COUNTED: Record<string, keyof Counts> = {
  permission_request: "requests",
  permission_granted: "grants",
  permission_denied: "denials",
};

export async function auditSummary(space: Space, { last }: { last: number }) {
  const none = (): Counts => ({ requests: 0, grants: 0, denials: 0 });
  const total = none();
  const by = { agent_id: new Map<string, Counts>(), resource_type: new Map<string, Counts>() };
  const recent: HistoryEntry[] = [];
  const range: { first: string | null; last: string | null } = { first: null, last: null };
  let entries = 0;
  for await (const entry of spaceHistory(space)) {
    const { justification: _justification, ...details } = entry.details;
    entries++;
    range.first ??= entry.timestamp;
    range.last = entry.timestamp;
    if (recent.push({ ...entry, details }) > last) recent.shift();
    const counted = own(COUNTED, entry.action);
    if (!counted) continue;
    total[counted]++;
    for (const [field, tally] of Object.entries(by)) {
      const name = String(details[field] ?? "unknown");
      const counts = tally.get(name) ?? none();
      counts[counted]++;
      tally.set(name, counts);
    }
  }
  return {
    total_entries: entries,
    total_requests: total.requests,
    total_grants: total.grants,
    total_denials: total.denials,
    time_range: range,
    by_agent: Object.fromEntries(by.agent_id),
    by_resource: Object.fromEntries(by.resource_type),
    recent,
  };
}
