import pg from "pg";
import { expect, test } from "vitest";
import { poolFor } from "../../src/store/postgres-server.js";

test.each([
  ["postgres://u:p@db.invalid/d", true],
  ["postgres://u:p@localhost/d?host=db.invalid", true],
  ["postgres://u:p@127.0.0.1.invalid/d", true],
  ["postgres://u:p@db.invalid/d?sslmode=disable", false],
  ["postgres://u:p@127.0.0.1:5433/d", false],
  ["postgres://u:p@[::1]/d", false],
  ["postgres:///d?host=/run/postgresql", false],
])("whether %s needs TLS: %s", (url, encrypted) => {
  expect(Boolean(new pg.Client(poolFor(url).options).ssl)).toBe(encrypted);
});
