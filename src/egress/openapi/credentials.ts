import { CordonError } from "../../errors.js";
import type { SecretBinding, Target } from "../../policy/index.js";
import { isBoundTo } from "../substitution.js";
import type { Parameter } from "./inputs.js";
import type { Credential, HttpOperation } from "./operations.js";

/** A credential, and the secret that is bound to the place where it goes. */
export type Supplied = Credential & { secret: string };

function fits(
  { header = "authorization", query }: SecretBinding,
  credential: Pick<Parameter, "in" | "name">,
): boolean {
  if (credential.in === "query") return query === credential.name;
  const wanted = credential.in === "cookie" ? "cookie" : credential.name;
  return query === undefined && header.toLowerCase() === wanted.toLowerCase();
}

function usualCredential({ header = "authorization", query }: SecretBinding): Credential {
  if (query !== undefined) return { in: "query", name: query, form: "plain" };
  return { in: "header", name: header, form: header.toLowerCase() === "authorization" ? "bearer" : "plain" };
}

type Secrets = Record<string, SecretBinding>;

const boundTo = (target: Target, secrets: Secrets) =>
  Object.entries(secrets).filter(([, binding]) => isBoundTo(binding, target));

/** The ordinary parameters that secrets are bound to, which a caller neither need nor can give. */
export function filledParameters(
  operation: HttpOperation,
  target: Target,
  secrets: Secrets,
): (Parameter & Supplied)[] {
  const bound = boundTo(target, secrets);
  return operation.parameters.flatMap((parameter) => {
    const [secret] = bound.find(([, binding]) => fits(binding, parameter)) ?? [];
    const { in: place } = parameter;
    return secret && (place === "header" || place === "query")
      ? [{ ...parameter, in: place, form: "plain", secret }]
      : [];
  });
}

/**
 * A security scheme uses the secret that is bound to its header or query parameter. Bearer, OAuth 2 and
 * OpenID schemes send it as a bearer token, as does a document with no scheme. For Basic, its value is
 * `user:password`.
 */
export function chooseCredentials(operation: HttpOperation, target: Target, secrets: Secrets): Supplied[] {
  const bound = boundTo(target, secrets);
  // Some documents, GitHub's among them, describe no authentication although the API has it.
  if (!operation.security) return bound.map(([secret, binding]) => ({ ...usualCredential(binding), secret }));

  const complete = operation.security.flatMap((credentials) => {
    const supplied = credentials.flatMap((credential) => {
      const [secret] = bound.find(([, binding]) => fits(binding, credential)) ?? [];
      return secret ? [{ ...credential, secret }] : [];
    });
    return supplied.length === credentials.length ? [supplied] : [];
  });
  const chosen = complete.find((supplied) => supplied.length > 0) ?? complete[0];
  const [wanted] = operation.security.flat();
  const filled = filledParameters(operation, target, secrets);
  if (chosen || !wanted || filled.length > 0) return [...(chosen ?? []), ...filled];
  const place = wanted.in === "cookie" ? "header: Cookie" : `${wanted.in}: ${wanted.name}`;
  throw new CordonError(
    "REQUIREMENT_MISSING",
    `${operation.name} needs a credential that no secret is bound to.`,
    {
      fix: `In skill.yaml, add to permissions.secrets: API_KEY: {hosts: ["${target.host}"], ${place}}`,
    },
  );
}

export function credentialText({ form }: Credential, placeholder: string): string {
  if (form === "basic") return `Basic ${Buffer.from(placeholder).toString("base64")}`;
  return form === "bearer" ? `Bearer ${placeholder}` : placeholder;
}
