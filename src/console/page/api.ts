// Calls the server's routes, with the token that this browser was given.
import { parseJson } from "../../json.js";
import type { Routes } from "../routes.js";

export type RouteName = keyof Routes;
export type Query<Name extends RouteName> = Parameters<Routes[Name]["answer"]>[1];
export type Answer<Name extends RouteName> = Awaited<ReturnType<Routes[Name]["answer"]>>;

/** Not a cookie: the browser would send that to every other port of this host too. */
const TOKEN_KEY = "cordon-token";

export class Failure extends Error {
  constructor(
    /** 0 when the server did not answer. */
    readonly status: number,
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

export const asFailure = (error: unknown): Failure =>
  error instanceof Failure
    ? error
    : new Failure(0, "The console did not answer.", "Check that `cordon console` is still running.");

export function queryString(query: object): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export async function call<Name extends RouteName>(
  name: Name,
  query: Query<Name>,
  options: { method?: Routes[Name]["method"]; signal?: AbortSignal; token?: string } = {},
): Promise<Answer<Name>> {
  const { token = localStorage.getItem(TOKEN_KEY), ...rest } = options;
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${name}${queryString(query)}`, { ...rest, headers });
  const text = await response.text();
  if (response.ok) return parseJson<Answer<Name>>(text);
  const { error } = parseJson<{ error: Failure }>(text);
  throw new Failure(response.status, error.message, error.fix);
}

export const post = <Name extends RouteName>(name: Name, query: Query<Name>) =>
  call(name, query, { method: "POST" });

/** Exchanges the token in a link for one that is in no address. A used link leaves the earlier token in place. */
export async function redeemLink(): Promise<void> {
  const token = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  history.replaceState(null, "", "/#/overview");
  const session = await call("session", {}, { method: "POST", token }).catch(() => undefined);
  if (session) localStorage.setItem(TOKEN_KEY, session.token);
}
