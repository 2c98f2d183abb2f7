// The permissions and concerns that an approval or a rejection is about.
import { formatPermission, type PermissionItem } from "../policy/index.js";
import type { ApprovalRequest } from "./approval-request.js";

export interface Terms {
  items: PermissionItem[];
  /** Ids. */
  concerns: string[];
}

type Row = { items: string; concerns: string };

export const termsIn = (row: Row): Terms => ({
  items: JSON.parse(row.items),
  concerns: JSON.parse(row.concerns),
});

export const termsRow = ({ items, concerns }: Terms): Row => ({
  items: JSON.stringify(items.map(({ key, value }) => ({ key, value }))),
  concerns: JSON.stringify(concerns),
});

export const isEmpty = ({ items, concerns }: Terms): boolean => items.length + concerns.length === 0;

export const joinTerms = (all: Terms[]): Terms => ({
  items: [
    ...new Map(all.flatMap(({ items }) => items).map((item) => [formatPermission(item), item])).values(),
  ],
  concerns: [...new Set(all.flatMap(({ concerns }) => concerns))],
});

export const withoutTerms = ({ items, concerns }: Terms, taken: Terms): Terms => ({
  items: items.filter(
    (item) => !taken.items.some((other) => formatPermission(other) === formatPermission(item)),
  ),
  concerns: concerns.filter((id) => !taken.concerns.includes(id)),
});

/** What in a request is not marked as approved. */
export const openTerms = ({ permissions, concerns }: ApprovalRequest): Terms => ({
  items: permissions.filter(({ approved }) => !approved),
  concerns: concerns.filter(({ approved }) => !approved).map(({ id }) => id),
});
