// `opencode run --format json`. It prints a tool call only once that is over.
import * as v from "valibot";
import { SECOND } from "../../base/time.ts";
import { count, describeInput, dollars, kindOfError, maybe, reading } from "./common.ts";
import type { Entry, Failure } from "./entries.ts";
import type { OutputFormat, Reader, ReaderContext } from "./format.ts";
import { priceTokens } from "./prices.ts";

const SIGN_IN = "Run: opencode auth login, or check its provider's key and credit.";
const NO_CREDIT =
  /insufficient[ _](quota|credits?|balance|funds)|credit balance is too low|API key not valid/i;
const LIMITED =
  /rate.limit|usage limit|limit (reached|exceeded)|too many requests|quota|exhausted|overloaded/i;
/** A failed request of the session itself, as `--print-logs` shows it. */
const STREAM_ERROR =
  /^timestamp=\S+ level=ERROR \S+ message="stream error" .* small=false \S+ mode=primary error\S*="(?:\w+Error: )?(.*)"/m;
const DENIAL = /rule which prevents you|rejected permission/;

const text = maybe(v.string());
const error = v.object({
  name: v.string(),
  data: maybe(v.object({
    message: text,
    statusCode: maybe(v.number()),
    responseBody: text,
    responseHeaders: maybe(v.object({ "retry-after": text })),
  })),
});
const used = v.pipe(
  v.object({
    input: count,
    output: count,
    reasoning: count,
    cache: v.optional(v.object({ read: count, write: count }), {}),
  }),
  v.transform(({ input, output, reasoning, cache }) => (
    { input, output: output + reasoning, cache_read: cache.read, cache_write: cache.write }
  )),
);
const events = v.variant("type", [
  v.object({ type: v.literal("step_start"), sessionID: text, part: v.object({}) }),
  v.object({ type: v.literal("text"), part: v.object({ text: v.string() }) }),
  v.object({
    type: v.literal("tool_use"),
    part: v.object({
      callID: v.optional(v.string(), ""),
      tool: v.string(),
      state: v.object({ input: maybe(v.unknown()), output: text, error: text }),
    }),
  }),
  v.object({
    type: v.literal("step_finish"),
    part: v.object({
      reason: text,
      cost: maybe(dollars),
      tokens: maybe(used),
    }),
  }),
  v.object({ type: v.literal("error"), error }),
]);

export const opencodeOutput: OutputFormat = {
  marker: /"type": ?"(step_start|step_finish|text|tool_use|error)"/,
  createReader,
  readLog,
};

function createReader({ price }: ReaderContext): Reader {
  let usedTool = false;
  const read = reading(events, (event): Entry[] => {
    switch (event.type) {
      case "step_start":
        usedTool = false;
        return [{ kind: "start", session: event.sessionID }];
      case "text":
        return [{ kind: "text", text: event.part.text }];
      case "tool_use": {
        usedTool = true;
        const { callID: id, tool: name, state: { input, output = "", error } } = event.part;
        return [
          { kind: "tool", id, name, input: describeInput(input) },
          { kind: "tool_result", id, output: error ?? output, failed: error !== undefined },
          ...DENIAL.test(error ?? "") ? [{ kind: "denied", name } as const] : [],
        ];
      }
      case "step_finish": {
        const { reason, cost, tokens } = event.part;
        // It knows the prices of more providers than iab does, so only the roster's replaces its own.
        const priced = priceTokens("anthropic", tokens ? [tokens] : [], price ?? null);
        const usage: Entry = { kind: "usage", usage: { cost_usd: cost, ...priced } };
        // Some providers say "stop" after a tool call too, and the session goes on.
        return reason === "stop" && !usedTool ? [usage, { kind: "end" }] : [usage];
      }
      case "error":
        return [{ kind: "end", failure: failureOf(event.error) }];
    }
  });
  return { read };
}

/** Finds vendor errors in OpenCode's log, since it prints no event while waiting to retry. */
function readLog(lines: string): Entry | undefined {
  const words = STREAM_ERROR.exec(lines)?.[1];
  if (!words) return undefined;
  const kind = NO_CREDIT.test(words)
    ? "signed_out"
    : LIMITED.test(words)
    ? "limited"
    : kindOfError(undefined, words);
  return {
    kind: "notice",
    text: words,
    failure: { kind, words, sign_in: SIGN_IN },
    waits: kind !== "failed",
  };
}

function failureOf({ name, data = {} }: v.InferOutput<typeof error>): Failure {
  const { message: words = name, statusCode, responseBody = "", responseHeaders } = data;
  const isSignedOut = name === "ProviderAuthError" || NO_CREDIT.test(`${words} ${responseBody}`);
  const after = responseHeaders?.["retry-after"] ?? "";
  const resets_at = (/^[\d.]+$/.test(after) ? Date.now() + Number(after) * SECOND : Date.parse(after)) ||
    undefined;
  return {
    kind: isSignedOut ? "signed_out" : kindOfError(statusCode, words),
    words,
    resets_at,
    sign_in: SIGN_IN,
  };
}
