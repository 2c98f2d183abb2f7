// A subscription login. Its tokens stay in the user's file, and Cordon renews them there as the program would.
import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { proxySettings, readBoundedStream, replaceFile } from "../config/index.js";
import { messageOf, orUndefined } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { withMutex } from "../store/index.js";
import { type Document, findAll, formatDocument, replaceAll, setAt, textAt } from "./documents.js";
import type { SettingsRules } from "./profile.js";
import { readDocument } from "./settings-files.js";
import type { Place } from "./templates.js";
import { expand } from "./templates.js";

type Login = NonNullable<SettingsRules["login"]>;

/** The programs renew five minutes early, so one that is running outside goes first. */
const RENEW_BEFORE_MS = 60_000;
/** @limit Renewing a login */
const RENEW_TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 65_536;
const YEAR_MS = 365 * 86_400_000;

/** Without a date of its own in the file, a token is read as a JWT. */
function isExpiring(document: Document, login: Login): boolean {
  const claims = textAt(document, login.token)?.split(".")[1] ?? "";
  const expiresAt = login.expiresAt
    ? findAll(document, login.expiresAt)[0]?.value
    : orUndefined(() => JSON.parse(Buffer.from(claims, "base64url").toString()).exp * 1000);
  return typeof expiresAt === "number" && expiresAt - Date.now() < RENEW_BEFORE_MS;
}

async function requestTokens(login: Login, refreshToken: string | undefined, host: Place) {
  const { EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent(proxySettings(host.env));
  try {
    const { statusCode, body } = await request(expand(login.tokenUrl, host), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        grant_type: "refresh_token",
        refresh_token: refreshToken,
        client_id: login.clientId,
      }),
      signal: AbortSignal.timeout(RENEW_TIMEOUT_MS),
      dispatcher,
    });
    const text = (await readBoundedStream(body, MAX_REPLY_BYTES)).toString();
    const token = z.string().min(1);
    const reply = z.object({
      access_token: token,
      refresh_token: token.nullish(),
      id_token: token.nullish(),
      expires_in: z.number().nullish(),
    });
    const tokens = reply.safeParse(orUndefined(() => JSON.parse(text))).data;
    if (statusCode !== 200 || !tokens)
      throw new Error(`the provider answered ${statusCode} and gave no token`);
    return tokens;
  } finally {
    await dispatcher.destroy();
  }
}

async function renew(file: string, login: Login, host: Place): Promise<void> {
  const before = readDocument(file);
  if (!isExpiring(before, login)) return;
  const tokens = await requestTokens(login, textAt(before, login.refreshToken), host);
  const document = readDocument(file);
  const values: [string | undefined, unknown][] = [
    [login.token, tokens.access_token],
    [login.refreshToken, tokens.refresh_token],
    [login.idToken, tokens.id_token],
    [login.expiresAt, tokens.expires_in && Date.now() + tokens.expires_in * 1000],
    [login.refreshedAt, new Date().toISOString()],
  ];
  for (const [place, value] of values) if (place && value) setAt(document, place.split("."), value);
  replaceFile(realpathSync(file), formatDocument(file, document), 0o600);
}

/** Gives the token that is in the file at each call, since the program may also be running outside. */
export function tokenReader(file: string, login: Login, host: Place): () => Promise<string> {
  let renewing: Promise<void> | undefined;
  return async () => {
    if (isExpiring(readDocument(file), login)) {
      // A refresh token works once, so two requests, or two Cordons, must not both use it.
      const locks = join(host.cordonHome, "agents");
      mkdirSync(locks, { recursive: true, mode: 0o700 });
      renewing ??= withMutex(join(locks, `login-${sha256Hex(file).slice(0, 16)}`), () =>
        renew(file, login, host),
      ).finally(() => {
        renewing = undefined;
      });
      await renewing.catch((error: unknown) => {
        if (!isExpiring(readDocument(file), login)) return;
        throw new Error(
          `your login has expired and was not renewed (${messageOf(error)}); log in outside Cordon`,
        );
      });
    }
    const token = textAt(readDocument(file), login.token);
    if (token === undefined) throw new Error(`${file} no longer holds a login; log in outside Cordon`);
    return token;
  };
}

/** Makes the agent's copy look like a login that needs no renewal. An ID token keeps its claims and loses its signature. */
export function hideLogin(document: Document, login: Login, placeholder: string | undefined): void {
  const later = Date.now() + YEAR_MS;
  const claims = textAt(document, login.idToken)?.split(".").slice(0, 2).join(".");
  const values: [string | undefined, unknown][] = [
    [login.token, placeholder],
    [login.refreshToken, "kept-outside-by-cordon"],
    [login.idToken, claims && `${claims}.unsigned`],
    [login.expiresAt, later],
    [login.refreshedAt, new Date(later).toISOString()],
  ];
  for (const [place, value] of values) if (place) replaceAll(document, place, value);
}
