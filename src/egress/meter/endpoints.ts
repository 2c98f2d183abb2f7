// Which requests are model calls, which cost nothing, and which hosts serve models.
import { formatTarget, isLocalhost, type Target, targetOfUrl } from "../../policy/index.js";
import { MESSAGES } from "./anthropic.js";
import type { Format } from "./format.js";
import { GENERATE_CONTENT } from "./gemini.js";
import { CHAT_COMPLETIONS, COMPACTION, EMBEDDINGS, RESPONSES } from "./openai.js";
import { providerAt } from "./prices.js";

const FORMATS = [MESSAGES, CHAT_COMPLETIONS, RESPONSES, COMPACTION, EMBEDDINGS, GENERATE_CONTENT];

const FREE_METHODS = ["GET", "HEAD", "OPTIONS", "DELETE"];
/** Only plain names may come before the ending, so that no server reads the path as another. */
const endingIn = (...endings: string[]) => new RegExp(`^(/[\\w-][\\w.-]*)*(${endings.join("|")})$`);
/** Counting tokens, stopping work, renewing a login, and storing files, messages or traces. */
const FREE_PATH = endingIn(
  ...["/messages/count_tokens", "/responses/input_tokens", ":countTokens", "/tokenize"],
  ...["/cancel", "/oauth/token"],
  ...["/v1(beta)?/files", "/v1/uploads(/[\\w-]+/(parts|complete))?", "/v1/threads/[\\w-]+/messages"],
  "/v1/traces/ingest",
);
/** These are free at OpenAI, and run a model at Mistral. */
const FREE_BUT_AT_MISTRAL = endingIn("/v1/moderations", "/v1/conversations(/[\\w-]+/items)?");
/** Only a model's API has these, so they are refused under a cap on any host. */
const OTHER_MODEL_PATH =
  /\/v1\/(completions|responses|(messages\/)?batches|realtime|images\/(generations|edits)|audio\/(speech|transcriptions|translations)|fine_tuning\/jobs)$/;

/** The price package knows these by their paths, by too wide a pattern, or not at all. */
const MORE_MODEL_HOSTS = [
  /^(generativelanguage|cloudcode-pa|([\w-]+-)?aiplatform)\.googleapis\.com$/,
  /^[\w-]+\.api\.(openai|cognitive\.microsoft)\.com$/,
  /^(router\.huggingface\.co|chatgpt\.com|ai-gateway\.vercel\.sh|gateway\.ai\.cloudflare\.com|models\.github\.ai)$/,
  /^(api\.(together\.ai|deepinfra\.com|sambanova\.ai)|integrate\.api\.nvidia\.com|dashscope(-\w+)?\.aliyuncs\.com)$/,
];
/** These providers' domains also serve much that is not a model. */
const SHARED_DOMAINS = ["google", "modal"];
const BASE_URL_VARIABLE =
  /^(ANTHROPIC|OPENAI|AZURE_OPENAI|GOOGLE_GEMINI|GOOGLE_VERTEX|OPENROUTER|LITELLM_PROXY)_(BASE_URL|API_BASE|ENDPOINT)$/;

/** A request's path as a lenient server would read it. */
export function routeOf(path: string): string {
  const [written = ""] = path.split(/[?#]/);
  const decoded = written.replace(/%([0-7][0-9a-f])/gi, (_, hex) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return `/${decoded
    .split("/")
    .filter((part) => part !== "" && part !== ".")
    .join("/")}`;
}

export const formatAt = (path: string): Format | undefined =>
  FORMATS.find((format) => format.path.test(routeOf(path)));

export function isFree(method: string, { host }: Target, path: string): boolean {
  const [written = ""] = path.split("?");
  if (FREE_METHODS.includes(method) || FREE_PATH.test(written)) return true;
  return FREE_BUT_AT_MISTRAL.test(written) && !host.endsWith(".mistral.ai");
}

export const isOtherModelPath = (path: string): boolean => OTHER_MODEL_PATH.test(routeOf(path));

export async function isKnownModelHost({ host }: Target): Promise<boolean> {
  if (MORE_MODEL_HOSTS.some((pattern) => pattern.test(host))) return true;
  const provider = await providerAt(`https://${host}/`);
  return provider !== undefined && !SHARED_DOMAINS.includes(provider.id);
}

/** The `host:port` of an agent's model endpoints, and of those that the official clients' variables name. */
export function gatewaysOf(
  env: Record<string, string | undefined>,
  endpoints: { url: string }[] = [],
): string[] {
  const named = Object.entries(env).flatMap(([name, url = ""]) => (BASE_URL_VARIABLE.test(name) ? url : []));
  return [...named, ...endpoints.map(({ url }) => url)].flatMap((url) => {
    const target = URL.canParse(url) && targetOfUrl(new URL(url));
    return target ? nameOf(target) : [];
  });
}

/** Every spelling of this machine's own address is one host. */
export const nameOf = ({ host, port }: Target): string =>
  formatTarget({ host: isLocalhost(host) ? "localhost" : host, port });
