// What tokens cost. A person's own price comes first, and then the list in @pydantic/genai-prices.
// Agents move to a new model before the list has it, so such a model is charged as the dearest other version of itself.
import { basename } from "node:path/posix";
import type * as Package from "@pydantic/genai-prices";
import { NANOS_PER_DOLLAR, type OwnPrice } from "../../policy/index.js";
import type { Json, Usage } from "./format.js";

const MILLION = 1_000_000;
/** Anthropic's surcharge for a request that must be served in the United States. */
const US_ONLY_FACTOR = 1.1;
const TYPICAL_USAGE = { input_tokens: 10_000, output_tokens: 1_000 };

let loading: Promise<typeof Package> | undefined;

/** The list takes longer to load than most runs take in all. */
export function loadPrices(): Promise<typeof Package> {
  loading ??= import("@pydantic/genai-prices");
  return loading;
}

export const providerAt = async (url: string) => (await loadPrices()).findProvider({ providerApiUrl: url });

/** In billionths of a dollar. `fees` are for whatever is neither input nor output. */
interface Price {
  input: number;
  output: number;
  fees: number;
  /** The listed model whose prices were used in place of an unlisted one's. */
  pricedAs?: string;
}

/** Gives undefined for a model with no known price. `as` is what a reply says that it was served by. */
export type Pricing = (
  usage: Usage,
  as?: { model?: unknown; serviceTier?: unknown; region?: unknown },
) => Price | undefined;

function atOwnPrice(usage: Usage, own: OwnPrice): Price {
  const cached = Math.min(usage.cache_read_tokens ?? 0, usage.input_tokens);
  const input = (usage.input_tokens - cached) * own.input + cached * own.cachedInput;
  const scale = NANOS_PER_DOLLAR / MILLION;
  return { input: input * scale, output: usage.output_tokens * own.output * scale, fees: 0 };
}

/** A model's name without its provider and version: `claude-opus` for `anthropic/claude-opus-4-1`. */
const familyOf = (model: string): string =>
  basename(model.toLowerCase())
    .split(/[-.]/)
    .filter((word) => !/^(\d+|latest|preview)$/.test(word))
    .join("-");

export async function pricingFor(url: string, model: string, body: Json, own?: OwnPrice): Promise<Pricing> {
  if (own) return (usage) => atOwnPrice(usage, own);
  // The list has no prices for Anthropic's fast mode, which costs several times as much.
  if (body.speed === "fast") return () => undefined;
  const [{ calcPrice, findProvider }, provider] = await Promise.all([loadPrices(), providerAt(url)]);

  function listed(usage: Usage, name: string, tier: unknown) {
    // At a gateway, the model's name says whose it is, also when it is written as `openai/gpt-5`.
    const providerId =
      provider?.id ?? (name.includes("/") ? "litellm" : (findProvider({ modelId: name })?.id ?? "openai"));
    const options = { providerId, priceContext: { service_tier: String(tier) } };
    const { input_tokens, output_tokens } = usage;
    let found: Package.PriceCalculationResult;
    try {
      found = calcPrice(
        Object.fromEntries(Object.entries(usage).filter(([, count]) => count)),
        name,
        options,
      );
    } catch {
      // The provider's details do not add up, so they earn no discount.
      found = calcPrice({ input_tokens, output_tokens }, name, options);
    }
    // An entry with no price for tokens says nothing about what they cost.
    return found?.model_price.input_mtok === undefined ? undefined : found;
  }

  function findDearestVersion(): string | undefined {
    const { models = [] } = provider ?? findProvider({ modelId: basename(model) }) ?? {};
    const costOf = (id: string) => listed(TYPICAL_USAGE, id, body.service_tier)?.total_price ?? 0;
    const versions = models.map(({ id }) => id).filter((id) => familyOf(id) === familyOf(model));
    return versions.sort((a, b) => costOf(a) - costOf(b)).at(-1);
  }
  let standIn: { id?: string } | undefined;

  return (usage, as = {}) => {
    const tier = as.serviceTier ?? body.service_tier;
    const exact =
      (typeof as.model === "string" && listed(usage, as.model, tier)) || listed(usage, model, tier);
    if (!exact) standIn ??= { id: findDearestVersion() };
    const pricedAs = exact ? undefined : standIn?.id;
    const found = pricedAs ? listed(usage, pricedAs, tier) : exact;
    if (!found) return undefined;
    const scale = NANOS_PER_DOLLAR * ([as.region, body.inference_geo].includes("us") ? US_ONLY_FACTOR : 1);
    const { input_price: input, output_price: output, total_price: total } = found;
    return {
      input: input * scale,
      output: output * scale,
      fees: Math.max(0, total - input - output) * scale,
      pricedAs,
    };
  };
}

export const totalOf = ({ input, output, fees }: Price): number => Math.round(input + output + fees);

/** The most that one token of a call this long can cost. Long prompts and writing to the cache cost more. */
export function highestRates(
  pricing: Pricing,
  input_tokens: number,
  cachesForAnHour: boolean,
): Price | undefined {
  const plain = { input_tokens, output_tokens: MILLION };
  const written = {
    cache_write_tokens: input_tokens,
    cache_write_1h_tokens: cachesForAnHour ? input_tokens : 0,
  };
  const [price, cached] = [pricing(plain), pricing({ ...plain, ...written })];
  if (!price || !cached) return undefined;
  return {
    input: Math.max(price.input, cached.input) / input_tokens,
    output: price.output / MILLION,
    fees: price.fees,
  };
}
