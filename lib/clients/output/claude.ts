// `--output-format stream-json` prints every event, and `json` only the result.
import * as v from "valibot";
import { SECOND } from "../../base/time.ts";
import { count, describeInput, dollars, kindOfError, maybe, reading } from "./common.ts";
import type { Entry, Failure, Usage } from "./entries.ts";
import type { OutputFormat, Reader, ReaderContext } from "./format.ts";
import { type ModelTokens, priceTokens } from "./prices.ts";
import { resetTimeIn } from "./reset-time.ts";

const SIGN_IN = "Run claude and type /login, or check its API key and credit.";
const SIGNED_OUT =
  /run \/login|invalid api key|not logged in|credit balance is too low|failed to authenticate/i;
const LIMITED = /hit your .*limit|limit reached|rate.limit|\(429\)|overloaded/i;

const text = maybe(v.string());
const usage = v.pipe(
  v.object({
    input_tokens: count,
    output_tokens: count,
    cache_creation_input_tokens: count,
    cache_read_input_tokens: count,
  }),
  v.transform((used): ModelTokens => ({
    input: used.input_tokens,
    output: used.output_tokens,
    cache_write: used.cache_creation_input_tokens,
    cache_read: used.cache_read_input_tokens,
  })),
);
const modelUsage = v.pipe(
  v.object({
    inputTokens: count,
    outputTokens: count,
    cacheCreationInputTokens: count,
    cacheReadInputTokens: count,
  }),
  v.transform((used): ModelTokens => ({
    input: used.inputTokens,
    output: used.outputTokens,
    cache_write: used.cacheCreationInputTokens,
    cache_read: used.cacheReadInputTokens,
  })),
);
const block = v.variant("type", [
  v.object({ type: v.literal("text"), text: v.string() }),
  v.object({ type: v.literal("tool_use"), id: v.string(), name: v.string(), input: maybe(v.unknown()) }),
  v.object({
    type: v.literal("tool_result"),
    tool_use_id: v.string(),
    content: maybe(v.union([v.string(), v.array(v.object({ text }))])),
    is_error: maybe(v.boolean()),
  }),
]);
const step = v.variant("type", [
  v.object({
    type: v.literal("system"),
    subtype: v.string(),
    session_id: text,
    error: text,
    error_status: maybe(v.number()),
    tool_name: text,
    tasks: maybe(v.array(v.unknown())),
  }),
  v.object({
    type: v.picklist(["assistant", "user"]),
    message: v.object({ id: text, model: text, usage: maybe(usage), content: maybe(v.array(maybe(block))) }),
    /** Set on a message that the client made up to report an error. The result repeats it. */
    error: text,
  }),
  v.object({
    type: v.literal("rate_limit_event"),
    rate_limit_info: v.object({ status: v.string(), resetsAt: maybe(v.number()) }),
  }),
]);
const result = v.pipe(
  v.object({
    type: text,
    subtype: text,
    session_id: text,
    uuid: text,
    is_error: maybe(v.boolean()),
    result: text,
    errors: maybe(v.array(v.string())),
    api_error: text,
    api_error_status: maybe(v.number()),
    total_cost_usd: maybe(dollars),
    usage: maybe(usage),
    modelUsage: maybe(v.record(v.string(), modelUsage)),
    permission_denials: maybe(v.array(v.object({ tool_name: v.string() }))),
  }),
  // A script may print the cost alone.
  v.check((event) =>
    event.total_cost_usd !== undefined || (event.type === "result" && event.is_error !== undefined)
  ),
);

export const claudeOutput: OutputFormat = {
  marker: /total_cost_usd|"(subtype|rate_limit_info|is_error)":|"message": ?\{/,
  createReader,
};

function createReader({ env, totals, price }: ReaderContext): Reader {
  /** What the steps since the last result have used, which the next result includes. */
  let counted = { tokens: 0, cost_usd: 0 };
  let lastMessage: string | undefined;
  let resetsAt: number | undefined;
  let backgroundJobs = 0;

  const readStep = reading(step, (event): Entry[] => {
    if (event.type === "rate_limit_event") {
      const { status, resetsAt: seconds } = event.rate_limit_info;
      resetsAt = status === "rejected" && seconds ? seconds * SECOND : undefined;
      return [];
    }
    if (event.type === "system") {
      if (event.subtype === "background_tasks_changed") backgroundJobs = event.tasks?.length ?? 0;
      if (event.subtype === "init") {
        return [{ kind: "start", session: event.session_id }, { kind: "usage", usage: {}, late: true }];
      }
      if (event.subtype === "permission_denied" && event.tool_name) {
        return [{ kind: "denied", name: event.tool_name }];
      }
      if (event.subtype !== "api_retry") return [];
      const words = `API error ${event.error_status ?? ""} (${event.error})`;
      const failure = withAdvice({
        kind: event.error_status ? kindOfError(event.error_status, "") : "unreachable",
        words,
      }, resetsAt);
      return [{ kind: "notice", text: `${words}; trying again`, failure }];
    }
    if (event.error) return [];
    const { id, model, usage, content = [] } = event.message;
    const entries = content.flatMap((block) => block ? entriesOf(block, event.type) : []);
    // Each block of a message comes as an event of its own, with the same usage.
    if (!usage || (id !== undefined && id === lastMessage)) return entries;
    const { tokens = 0, cost_usd = 0 } = priceTokens("anthropic", [{ model, ...usage }], price);
    lastMessage = id;
    counted = { tokens: counted.tokens + tokens, cost_usd: counted.cost_usd + cost_usd };
    return [...entries, { kind: "usage", usage: { tokens }, late: true }];
  });

  const readResult = reading(result, (event): Entry[] => {
    const added = totals.added(event.session_id, totalOf(event, price), event.uuid);
    const usage = { ...added, tokens: added.tokens && Math.max(added.tokens - counted.tokens, 0) };
    const failure = event.is_error ? failureOf(event, resetsAt, env?.TZ) : undefined;
    [counted, resetsAt] = [{ tokens: 0, cost_usd: 0 }, undefined];
    if (event.type !== "result") return [{ kind: "usage", usage }];
    return [
      ...(event.permission_denials ?? []).map(({ tool_name }): Entry => ({
        kind: "denied",
        name: tool_name,
      })),
      { kind: "usage", usage, late: true },
      {
        kind: "end",
        message: failure ? undefined : event.result,
        failure,
        pending: !failure && backgroundJobs > 0,
      },
    ];
  });

  return {
    read: (event) => readStep(event) ?? readResult(event),
    // A step reports its tokens before most of its output exists.
    unreported: () =>
      counted.cost_usd > 0 ? { cost_usd: counted.cost_usd, cost_is_estimate: true } : undefined,
  };
}

/** The client's own dollars count, unless the roster has a price. */
function totalOf(event: v.InferOutput<typeof result>, price: ReaderContext["price"]): Usage {
  const models = Object.entries(event.modelUsage ?? {}).map(([model, used]) => ({ model, ...used }));
  // `usage` leaves out subagents.
  const priced = priceTokens("anthropic", models.length === 0 && event.usage ? [event.usage] : models, price);
  const isPriced = event.total_cost_usd === undefined || (price && priced.tokens);
  return isPriced ? priced : { cost_usd: event.total_cost_usd, tokens: priced.tokens };
}

function entriesOf(part: v.InferOutput<typeof block>, speaker: "assistant" | "user"): Entry[] {
  if (part.type === "text") return speaker === "assistant" ? [{ kind: "text", text: part.text }] : [];
  if (part.type === "tool_use") {
    return [{ kind: "tool", id: part.id, name: part.name, input: describeInput(part.input) }];
  }
  const { content = "" } = part;
  const output = typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("\n");
  return [{ kind: "tool_result", id: part.tool_use_id, output, failed: !!part.is_error }];
}

function failureOf(
  event: v.InferOutput<typeof result>,
  resetsAt: number | undefined,
  zone: string | undefined,
): Failure {
  const { subtype = "success", api_error_status: status } = event;
  // The other subtypes are the client's own bounds and faults, whose `result` may be the agent's words.
  if (subtype !== "success") return { kind: "failed", words: event.errors?.join("; ") || subtype };
  const words = event.result ?? "";
  const kind = SIGNED_OUT.test(words)
    ? "signed_out"
    : event.api_error === "usage_limit_reached" || LIMITED.test(words)
    ? "limited"
    : event.api_error === "connection_failed"
    ? "unreachable"
    : kindOfError(status, words);
  return withAdvice({ kind, words }, resetsAt ?? resetTimeIn(words, zone));
}

function withAdvice(failure: Failure, resets_at: number | undefined): Failure {
  return { ...failure, resets_at, sign_in: SIGN_IN };
}
