// The permissions and concerns that an approval or a rejection is about.
import { formatPermission, type PermissionItem } from "../policy/index.js";
import type { ApprovalRequest } from "./approval-request.js";

export interface Coverage {
  items: PermissionItem[];
  /** Ids. */
  concerns: string[];
}

type Row = { items: string; concerns: string };

export const coverageIn = (row: Row): Coverage => ({
  items: JSON.parse(row.items),
  concerns: JSON.parse(row.concerns),
});

export const coverageRow = ({ items, concerns }: Coverage): Row => ({
  items: JSON.stringify(items.map(({ key, value }) => ({ key, value }))),
  concerns: JSON.stringify(concerns),
});

export const isEmpty = ({ items, concerns }: Coverage): boolean => items.length + concerns.length === 0;

export const joinCoverage = (all: Coverage[]): Coverage => ({
  items: [
    ...new Map(all.flatMap(({ items }) => items).map((item) => [formatPermission(item), item])).values(),
  ],
  concerns: [...new Set(all.flatMap(({ concerns }) => concerns))],
});

export const withoutCoverage = ({ items, concerns }: Coverage, taken: Coverage): Coverage => ({
  items: items.filter(
    (item) => !taken.items.some((other) => formatPermission(other) === formatPermission(item)),
  ),
  concerns: concerns.filter((id) => !taken.concerns.includes(id)),
});

/** What in a request is not marked as approved. */
export const uncovered = ({ permissions, concerns }: ApprovalRequest): Coverage => ({
  items: permissions.filter(({ approved }) => !approved),
  concerns: concerns.filter(({ approved }) => !approved).map(({ id }) => id),
});
