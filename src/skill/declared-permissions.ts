import { type DeclaredPermissions, declaredPermissionsSchema } from "../policy/index.js";
import { isRecord } from "./is-record.js";
import { quoted } from "./problems.js";
import { checkValue, type FieldPath, type Fields } from "./yaml-fields.js";

/** YAML 1.1, which Python's parser follows, reads these words as booleans. */
export function yesOrNo(value: unknown): unknown {
  if (typeof value !== "string" || !/^(yes|no|on|off)$/i.test(value)) return value;
  return /^(yes|on)$/i.test(value);
}

function readMap(fields: Fields, path: FieldPath, written: unknown): DeclaredPermissions | undefined {
  const map = isRecord(written) ? { ...written } : written;
  for (const key of ["network", "execute"]) if (isRecord(map) && key in map) map[key] = yesOrNo(map[key]);
  return checkValue(fields, path, map, declaredPermissionsSchema);
}

/** Reads `permissions`, a map or a list of maps. Every fault in it is an error. */
export function readPermissions(fields: Fields): DeclaredPermissions | undefined {
  const written = fields.values.permissions;
  if (written === undefined) return undefined;
  // An empty block declares that nothing is needed, which is narrower than declaring nothing.
  if (!Array.isArray(written)) return readMap(fields, ["permissions"], written ?? {});
  const merged: DeclaredPermissions = {};
  for (const [index, entry] of written.entries()) {
    const part = readMap(fields, ["permissions", index], entry) ?? {};
    for (const key of Object.keys(part).filter((key) => key in merged)) {
      fields.remark("error", ["permissions", index], `permissions: ${quoted(key)} is given twice`);
    }
    Object.assign(merged, part);
  }
  return merged;
}
