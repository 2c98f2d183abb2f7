// Finds the model endpoints and keys in the user's variables and settings, and puts a placeholder where each key was.
import { exportedValue, type ModelAccess, type ModelKey } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import { targetOfUrl } from "../policy/index.js";
import { type Document, findAll, setAt, textAt } from "./documents.js";
import { commandReader } from "./key-command.js";
import { hideLogin, tokenReader } from "./login.js";
import { PROVIDERS } from "./providers.js";
import type { SettingsFile } from "./settings-files.js";
import type { Place } from "./templates.js";

/** A shorter key could be an ordinary word of the settings, so it is replaced only where a key belongs. */
const MIN_SEARCHED_LENGTH = 16;
/** How OpenCode and OpenClaw name a variable in a setting. */
const REFERENCE = /^(?:\{env:(\w+)\}|\$\{(\w+)\})$/;

export interface Models {
  access: ModelAccess[];
  /** The placeholders and base URLs that the program expects as variables. */
  env: Record<string, string>;
  /** Replaces every key that was found, wherever else a text holds it. */
  withoutKeys(text: string): string;
}

function checkedUrl(text: string, origin: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && targetOfUrl(url) && !url.username && !url.password)
    return url.origin + url.pathname.replace(/\/+$/, "");
  // It may hold a password, so it is not repeated.
  throw new CordonError("INVALID_SETTINGS", `${origin} is not an http or https URL without a password.`, {
    fix: `Set ${origin} to the model's base URL, such as https://models.example.com/v1.`,
  });
}

class Gathering {
  readonly env: Record<string, string> = {};
  /** The placeholder of each key whose value is known now. */
  readonly placeholders = new Map<string, string>();
  private readonly providers = new Map<string, { urls: string[]; keys: ModelKey[]; borrows: string[] }>();

  constructor(
    private readonly host: Place,
    private readonly variables: NodeJS.ProcessEnv,
  ) {}

  provider(name: string) {
    const found = this.providers.get(name) ?? { urls: [], keys: [], borrows: [] };
    this.providers.set(name, found);
    return found;
  }

  /** A placeholder is the same in every run, since programs remember which key the user agreed to use. */
  addKey(provider: string, name: string, value: string | ModelKey["read"], paths?: string[]): string {
    const known = typeof value === "string" ? this.placeholders.get(value) : undefined;
    const placeholder = known ?? `cordon-secret-${hashJson([this.host.cordonHome, name]).slice(0, 24)}`;
    if (typeof value === "string") this.placeholders.set(value, placeholder);
    const read = typeof value === "string" ? async () => value : value;
    this.provider(provider).keys.push({ name, placeholder, read, paths });
    return placeholder;
  }

  addKeyVariable(provider: string, name: string): void {
    const value = exportedValue(this.variables, name);
    if (value) this.env[name] = this.addKey(provider, name, value);
  }

  addUrlVariable(provider: string, name: string): void {
    const value = this.variables[name]?.trim();
    if (!value) return;
    this.provider(provider).urls.push(checkedUrl(value, name));
    this.env[name] = value;
  }

  addFile({ rules, source, path, document }: SettingsFile): void {
    const each = (table: Record<string, string[]>) =>
      Object.entries(table).flatMap(([place, names]) =>
        findAll(document, place).flatMap(({ keys, value, star = "" }) => {
          const text = typeof value === "string" ? value.trim() : "";
          const variable = REFERENCE.exec(text)?.slice(1).find(Boolean);
          const name = `${keys.join(".")} in ${path}`;
          return names.map((one) => ({
            provider: one === "*" ? star : one,
            keys,
            value,
            text,
            variable,
            name,
            star,
          }));
        }),
      );
    for (const { provider, text, variable, keys } of each(rules.urls))
      if (variable) this.addUrlVariable(provider, variable);
      else if (text) this.provider(provider).urls.push(checkedUrl(text, `${keys.join(".")} in ${source}`));
    for (const { provider, text } of each(rules.keyVariables)) if (text) this.addKeyVariable(provider, text);
    for (const { provider, text, variable, keys, name } of each(rules.keys))
      if (variable) this.addKeyVariable(provider, variable);
      else if (text) {
        const [scheme = ""] = /^bearer +/i.exec(text) ?? [];
        setAt(document, keys, scheme + this.addKey(provider, name, text.slice(scheme.length)));
      }
    for (const { provider, text, keys, name } of each(rules.keyCommands))
      if (text)
        setAt(document, keys, `echo ${this.addKey(provider, name, commandReader(text, source, this.host))}`);
    for (const { provider, value, star } of each(rules.usesKeysOf))
      if (value === true) this.provider(star).borrows.push(provider);

    const { login } = rules;
    if (!login) return;
    const read = textAt(document, login.token) && tokenReader(source, login, this.host);
    hideLogin(
      document,
      login,
      read && this.addKey(login.provider, `the login in ${path}`, read, login.paths),
    );
  }

  /** A provider's usual URL counts only where there is a key for it and no other URL. */
  access(): ModelAccess[] {
    return [...this.providers].flatMap(([name, { urls, keys: own, borrows }]) => {
      const keys = [...own, ...borrows.flatMap((other) => this.providers.get(other)?.keys ?? [])];
      if (keys.length === 0 && PROVIDERS.get(name)?.needsLogin) return [];
      const usual = keys.length > 0 ? (PROVIDERS.get(name)?.url ?? []) : [];
      return [...new Set(urls.length > 0 ? urls : [usual].flat())].map((url) => ({
        url,
        keys: keys.map((key) => ({
          ...key,
          paths: key.paths?.map((entry) =>
            entry.replace(/\S+$/, (path) => new URL(path, `${url}/`).pathname.replace(/\/$/, "")),
          ),
        })),
      }));
    });
  }
}

/** Claude Code lists the endings of the keys that the user agreed to use, or refused. */
function replaceEndings(document: Document, place: string, placeholders: Map<string, string>): void {
  for (const { keys, value } of findAll(document, place)) {
    const endings = (Array.isArray(value) ? value : []).flatMap((ending) =>
      [...placeholders].flatMap(([key, placeholder]) =>
        key.slice(-20) === ending ? placeholder.slice(-20) : [],
      ),
    );
    setAt(document, keys, endings);
  }
}

/**
 * `names` are the known providers whose variables count, or `*` for all. A variable that a settings file sets comes
 * before the user's own, as it does for the program. It edits the documents of `files`.
 */
export function gatherModels(
  names: string[],
  files: SettingsFile[],
  variables: NodeJS.ProcessEnv,
  host: Place,
): Models {
  const inFiles = files.flatMap(({ rules, document }) =>
    (rules.variables ? findAll(document, `${rules.variables}.*`) : []).map((found) => ({
      ...found,
      document,
    })),
  );
  const set = Object.fromEntries(inFiles.map(({ star, value }) => [star, String(value)]));
  const gathering = new Gathering(host, { ...variables, ...set });
  for (const [name, { urlVariables = [], keyVariables = [] }] of PROVIDERS) {
    if (!names.includes(name) && !names.includes("*")) continue;
    for (const variable of urlVariables) gathering.addUrlVariable(name, variable);
    for (const variable of keyVariables) gathering.addKeyVariable(name, variable);
  }
  for (const file of files) gathering.addFile(file);
  const { env, placeholders } = gathering;
  for (const { document, keys, star = "" } of inFiles)
    if (Object.hasOwn(env, star)) setAt(document, keys, env[star]);
  for (const { rules, document } of files)
    for (const place of rules.keyEndings) replaceEndings(document, place, placeholders);
  const searched = [...placeholders].filter(([key]) => key.length >= MIN_SEARCHED_LENGTH);
  const withoutKeys = (text: string) =>
    searched.reduce((so, [key, placeholder]) => so.replaceAll(key, placeholder), text);
  return { access: gathering.access(), env, withoutKeys };
}
