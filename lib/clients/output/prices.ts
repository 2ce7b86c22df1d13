// What tokens cost, for a client that does not say.
import type { Price } from "../../project/roster-schema.ts";
import type { Usage } from "./entries.ts";
import { type ListedPrice, PRICES } from "./prices.embed.ts";

/** The tokens that one model has used. Each is counted once: `input` is uncached, and `output` includes reasoning. */
export interface ModelTokens {
  model?: string;
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

const KINDS = ["input", "output", "cache_read", "cache_write"] as const;

/** `override` is the roster's price, or null if the roster has a cost for each run instead. */
export function priceTokens(vendor: string, models: ModelTokens[], override?: Price | null): Usage {
  if (models.length === 0) return {};
  let [tokens, micro, isEstimate] = [0, 0, false];
  for (const used of models) {
    const known = override ?? listPrice(used.model);
    const price = known ?? dearestPrice(vendor);
    for (const kind of KINDS) {
      tokens += used[kind];
      micro += used[kind] * (price[kind] ?? price.input);
      isEstimate ||= !known && used[kind] > 0;
    }
  }
  if (override === null) return { tokens };
  return { tokens, cost_usd: micro / 1e6, cost_is_estimate: isEstimate || undefined };
}

function listPrice(model = ""): Price | undefined {
  // A gateway puts its provider before the name, and Claude Code the size of the context after it.
  const name = model.replace(/^.*\/|\[.*\]$/g, "");
  return inForce().find(({ pattern }) => new RegExp(pattern, "i").test(name))?.price;
}

/** Among the models that are fit for agents, which read most of their input from a cache at a fraction of the price. */
function dearestPrice(vendor: string): Price {
  return inForce().filter((listed) => listed.vendor === vendor).map(({ price }) => price)
    .filter(({ input, cache_read = input }) => cache_read <= input / 5)
    .reduce((dearest, price) => price.output > dearest.output ? price : dearest);
}

function inForce(): ListedPrice[] {
  return PRICES.filter(({ since }) => !since || Date.parse(since) <= Date.now());
}
