// Holds one HTTP request to the rules by method and path.
// Bodies are not read, so a rule for POST allows every GraphQL operation at its path, and any method that the server
// takes from a form's `_method` field.
import { redactSecrets } from "../audit/index.js";
import {
  confinesSecret,
  decideRequest,
  decodeSegment,
  formatRule,
  hostPatterns,
  isRule,
  matchesHost,
  networkPattern,
  patternFor,
  type RuledRequest,
  readRequest,
  rulesMatching,
  splitRule,
} from "../policy/index.js";
import type { ExchangeContext, OutboundRequest } from "./exchange.js";
import { Refusal, type Withheld } from "./record.js";
import { type Secret, secretsFor, substitute } from "./substitution.js";
import type { Route } from "./upstream.js";

/** A segment this long that is part of a hidden value is taken to come from it, as from a webhook's address. */
const MIN_HIDDEN_PART = 12;
const MAX_SHOWN_PATH = 200;

/** How an allowed request is to be sent. */
export interface Cleared {
  route: Route;
  path: string;
  /** The secrets that may go with it. */
  secrets: Secret[];
  withheld?: Withheld;
}

/** A path that may be shown and logged: each segment that holds a secret becomes a wildcard. */
function withoutSecrets(path: string, { secrets, hiddenValues }: ExchangeContext): string {
  const hidden = [...hiddenValues, ...secrets.flatMap(({ value, placeholder }) => [value, placeholder])];
  const shown = (segment: string) => {
    const text = decodeSegment(segment) ?? segment;
    const isSecret =
      hidden.some(
        (value) => text.includes(value) || (text.length >= MIN_HIDDEN_PART && value.includes(text)),
      ) || redactSecrets(text) !== text;
    return isSecret ? "*" : segment;
  };
  return path.split("/").map(shown).join("/");
}

/** The request as a receipt shows it, and the narrowest rule at `host` that matches it, if one can be written. */
function describe(context: ExchangeContext, request: RuledRequest, host: string) {
  const path = withoutSecrets(request.path, context);
  const rule = networkPattern.safeParse(formatRule({ methods: request.methods, host, path })).data;
  return {
    shown: `${request.methods.join(",")} ${path.length > MAX_SHOWN_PATH ? `${path.slice(0, MAX_SHOWN_PATH)}…` : path}`,
    pattern: rule && rulesMatching([rule], request).length > 0 ? rule : undefined,
  };
}

/** Throws a `Refusal` unless a rule or a pattern for the whole host allows the request. */
export async function checkRules(
  context: ExchangeContext,
  route: Route,
  outbound: OutboundRequest,
): Promise<Cleared> {
  const { target, method, headers } = outbound;
  const { policy } = context.upstream;
  const bound = route.inside ? [] : secretsFor(context.secrets, target);
  const rules = hostPatterns(policy.network).filter(isRule);
  if (route.inside || rules.length === 0) return { route, path: outbound.path, secrets: bound };

  const read = readRequest(method, outbound.path, headers);
  const request = "unclear" in read ? undefined : read;
  const ownMatching = request ? rulesMatching(context.ownRules, request) : [];
  // Every path of a registry may be read, also npm's `@scope%2fname`, which no wildcard matches.
  const reading = request ? rulesMatching(context.registries.rules, { ...request, path: "/" }) : [];
  const matching = [...ownMatching, ...reading];
  const decision = await decideRequest(policy, route, matching);
  if (!decision.allowed) {
    if ("unclear" in read)
      throw new Refusal("denied", target, `the host has rules, and ${read.unclear}`, undefined, method);
    const { shown, pattern } = describe(context, read, decision.pattern ?? patternFor(target));
    const reason = pattern
      ? "no rule allows this method and path"
      : "no rule can be written for this request";
    throw new Refusal("denied", target, reason, pattern, shown);
  }

  const isMatched = ownMatching.some(({ host }) => matchesHost(host, target));
  const isConfined = (secret: Secret) =>
    context.ownRules.some((rule) => confinesSecret(splitRule(rule), secret, target));
  const secrets = bound.filter((secret) => isMatched || !isConfined(secret));
  const [name] = substitute(
    outbound,
    bound.filter((secret) => !secrets.includes(secret)),
  ).used;
  // What a rule let through is sent as it was compared.
  const reliesOnRule =
    isMatched || (matching.length > 0 && !(await decideRequest(policy, route, [])).allowed);
  return {
    route: { ...route, addresses: decision.addresses },
    path: request && reliesOnRule ? request.path + request.query : outbound.path,
    secrets,
    withheld: name
      ? { name, pattern: request && describe(context, request, patternFor(target)).pattern }
      : undefined,
  };
}
