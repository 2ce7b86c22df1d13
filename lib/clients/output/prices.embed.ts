// The list prices of the clients' vendors. The package has many more, so only these are taken at build time.
import { findProvider, type MatchLogic, type ModelInfo, type ModelPrice } from "@pydantic/genai-prices";
import type { Price } from "../../project/roster-schema.ts";

export interface ListedPrice {
  vendor: string;
  /** A regular expression for the model's names. */
  pattern: string;
  /** The day from which it applies, if it replaced another. */
  since?: string;
  price: Price;
}

export const PRICES: ListedPrice[] = ["anthropic", "openai", "google"].flatMap((vendor) => {
  const { models, model_match } = findProvider({ providerId: vendor })!;
  // Google also sells Anthropic's models.
  const own = models.filter(({ id }) => vendor !== "google" || new RegExp(patternOf(model_match!)).test(id));
  return own.flatMap((model) => pricesOf(vendor, model));
});

/** Gets the package its licence notice, although none of its code is bundled. */
export const METAFILES = [
  { outputs: { prices: { inputs: { "node_modules/@pydantic/genai-prices/": { bytesInOutput: 1 } } } } },
];

/** The latest first. Of prices that depend on a request's length, the lowest is taken: clients report only sums. */
function pricesOf(vendor: string, { match, prices }: ModelInfo): ListedPrice[] {
  const periods = Array.isArray(prices) ? prices : [{ prices }];
  return periods.toReversed().flatMap(({ constraint, prices }) => {
    const base = (price: ModelPrice[string]) => typeof price === "object" ? price.base : price;
    const [input, output] = [base(prices.input_mtok), base(prices.output_mtok)];
    if (input === undefined || output === undefined || constraint?.type === "time_of_date") return [];
    const [cache_read, cache_write] = [base(prices.cache_read_mtok), base(prices.cache_write_mtok)];
    const price = { input, output, cache_read, cache_write };
    return [{ vendor, pattern: patternOf(match), since: constraint?.start_date, price }];
  });
}

/** A regular expression for the names that the package's rule accepts. */
function patternOf(rule: MatchLogic): string {
  const literal = (text: string) => text.replace(/[^\w-]/g, "\\$&");
  if ("or" in rule) return rule.or.map(patternOf).join("|");
  if ("and" in rule) return `^${rule.and.map((part) => `(?=.*(?:${patternOf(part)}))`).join("")}`;
  if ("equals" in rule) return `^${literal(rule.equals)}$`;
  if ("starts_with" in rule) return `^${literal(rule.starts_with)}`;
  if ("ends_with" in rule) return `${literal(rule.ends_with)}$`;
  return "contains" in rule ? literal(rule.contains) : rule.regex;
}
