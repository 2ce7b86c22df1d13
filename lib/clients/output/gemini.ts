// `-o stream-json` prints every event. `-o json` prints one document at the end, on standard error if it failed.
import * as v from "valibot";
import { count, describeInput, kindOfError, maybe, reading, tokens } from "./common.ts";
import type { Entry, Failure } from "./entries.ts";
import type { OutputFormat, Reader, ReaderContext } from "./format.ts";
import { type ModelTokens, priceTokens } from "./prices.ts";
import { resetTimeIn } from "./reset-time.ts";

const SIGN_IN = "Run gemini and type /auth, or check its API key.";
const SIGNED_OUT =
  /API key (not valid|expired)|API_KEY_INVALID|UNAUTHENTICATED|set an Auth method|FatalAuthentication/i;
const LIMITED = /quota|RESOURCE_EXHAUSTED|rate limit|overloaded|high demand|no capacity/i;
/** After these warnings it stops the agent, and yet reports success. */
const GAVE_UP = /^(Loop detected|Maximum session turns|Agent execution stopped)/;
const DENIALS = ["policy_violation", "tool_not_registered"];

const text = maybe(v.string());
const error = v.object({ type: text, message: v.string(), code: maybe(v.number()) });
/** The input includes the cached tokens. Thinking is billed as output, and shows only in the total. */
const used = v.pipe(
  v.union([
    v.object({ total_tokens: tokens, input_tokens: count, cached: count }),
    v.pipe(
      v.object({ tokens: v.object({ total: count, prompt: count, cached: count }) }),
      v.transform(({ tokens }) => ({ ...tokens, total_tokens: tokens.total, input_tokens: tokens.prompt })),
    ),
  ]),
  v.transform(({ total_tokens, input_tokens, cached }): ModelTokens => ({
    input: Math.max(input_tokens - cached, 0),
    output: Math.max(total_tokens - input_tokens, 0),
    cache_read: cached,
    cache_write: 0,
  })),
);
const stats = v.union([
  v.pipe(
    v.object({ models: v.record(v.string(), used) }),
    v.transform(({ models }) => Object.entries(models).map(([model, used]) => ({ model, ...used }))),
  ),
  v.pipe(used, v.transform((used) => [used])),
]);
const step = v.variant("type", [
  v.object({ type: v.literal("init"), session_id: v.string() }),
  v.object({ type: v.literal("message"), role: v.string(), content: v.string(), delta: maybe(v.boolean()) }),
  v.object({
    type: v.literal("tool_use"),
    tool_id: v.string(),
    tool_name: v.string(),
    parameters: maybe(v.unknown()),
  }),
  v.object({
    type: v.literal("tool_result"),
    tool_id: v.string(),
    status: v.string(),
    output: text,
    error: maybe(error),
  }),
  v.object({ type: v.literal("error"), severity: v.string(), message: v.string() }),
  v.object({ type: v.literal("result"), status: v.string(), error: maybe(error), stats: maybe(stats) }),
]);
const document = v.union([
  v.object({ stats, response: text, error: maybe(error), warnings: maybe(v.array(v.string())) }),
  v.object({ session_id: v.string(), error }),
]);

export const geminiOutput: OutputFormat = {
  marker: /"(stats|session_id|tool_id|severity)"|"type": ?"(message|result)"/,
  createReader,
};

function createReader({ env, price }: ReaderContext): Reader {
  const usageOf = (models: ModelTokens[] = []): Entry => ({
    kind: "usage",
    usage: priceTokens("google", models, price),
    late: true,
  });
  const openTools = new Map<string, string>();
  /** Why it has stopped the agent, if that is the latest event. */
  let stopped: string | undefined;
  const readStep = reading(step, (event): Entry[] => {
    if (event.type !== "result" && event.type !== "error") stopped = undefined;
    switch (event.type) {
      case "init":
        openTools.clear();
        return [{ kind: "start", session: event.session_id }, usageOf()];
      case "message":
        return event.role === "assistant" ? [{ kind: "text", text: event.content, piece: event.delta }] : [];
      case "tool_use":
        openTools.set(event.tool_id, event.tool_name);
        return [{
          kind: "tool",
          id: event.tool_id,
          name: event.tool_name,
          input: describeInput(event.parameters),
        }];
      case "tool_result": {
        const { tool_id: id, error, output = error?.message ?? "" } = event;
        const name = openTools.get(id);
        openTools.delete(id);
        const result: Entry = { kind: "tool_result", id, output, failed: event.status === "error" };
        return name && DENIALS.includes(error?.type ?? "") ? [result, { kind: "denied", name }] : [result];
      }
      case "error":
        if (event.severity === "error" || GAVE_UP.test(event.message)) stopped = event.message;
        return [{ kind: "notice", text: event.message }];
      case "result": {
        const failure = event.status === "error" || stopped
          ? failureOf(event.error ?? { message: stopped ?? "" }, env?.TZ)
          : undefined;
        return [usageOf(event.stats), { kind: "end", failure }];
      }
    }
  });
  const readDocument = reading(document, (event): Entry[] => {
    const warning = "warnings" in event ? event.warnings?.find((words) => GAVE_UP.test(words)) : undefined;
    const error = event.error ?? (warning ? { message: warning } : undefined);
    const failure = error && failureOf(error, env?.TZ);
    if (!("stats" in event)) return [{ kind: "end", failure }];
    return [usageOf(event.stats), { kind: "end", message: event.response, failure }];
  });
  return { read: (event) => readStep(event) ?? readDocument(event) };
}

function failureOf({ type = "", message, code }: v.InferOutput<typeof error>, zone?: string): Failure {
  // The message often holds the vendor's whole answer, as JSON.
  const status = code ?? Number(/"code": ?(\d{3})/.exec(message)?.[1]);
  const words = /"message": ?"((?:[^"\\]|\\.)+)"/.exec(message)?.[1] ??
    message.replace(/^\[API Error: (.*)\]/s, "$1");
  const said = `${type} ${message}`;
  const kind = SIGNED_OUT.test(said)
    ? "signed_out"
    : LIMITED.test(said)
    ? "limited"
    : kindOfError(status, said);
  return { kind, words, resets_at: resetTimeIn(message, zone), sign_in: SIGN_IN };
}
