// `codex exec --json`. Healthy runs print errors too, so only `turn.failed` is a failure.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { uniqueId } from "../../base/names.ts";
import { type Environment, textIn } from "../../project/folders.ts";
import { homeOf } from "../codex.ts";
import { count, describeInput, kindOfError, maybe, reading } from "./common.ts";
import type { Entry, Failure, Usage } from "./entries.ts";
import type { OutputFormat, Reader, ReaderContext } from "./format.ts";
import { priceTokens } from "./prices.ts";
import { resetTimeIn } from "./reset-time.ts";

const SIGN_IN = "Run: codex login, or check its API key and credit.";
const SIGNED_OUT = /^quota exceeded|out of credits|(log|sign) in again|^missing environment variable/i;
const LIMITED = /hit your .*(limit|cap)\b|rate limit|at capacity|high demand|overloaded/i;
/** It would wait for the network for ever, and says so after pauses that double. This many take about 75 s. */
const MOST_WAITS = 5;
const TOOLS = ["command_execution", "mcp_tool_call", "file_change", "web_search", "collab_tool_call"];

const text = maybe(v.string());
const item = v.object({
  id: v.optional(v.string(), ""),
  type: v.string(),
  status: text,
  text,
  message: text,
  command: text,
  query: text,
  aggregated_output: text,
  tool: text,
  arguments: maybe(v.unknown()),
  changes: maybe(v.array(v.object({ path: v.string() }))),
  result: maybe(v.object({ content: v.array(v.object({ text })) })),
  error: maybe(v.object({ message: v.string() })),
});
/** The input includes the cached tokens, and the output the reasoning. */
const usage = v.object({
  input_tokens: count,
  cached_input_tokens: count,
  cache_write_input_tokens: count,
  output_tokens: count,
});
const events = v.variant("type", [
  v.object({ type: v.picklist(["thread.started", "turn.started"]), thread_id: text }),
  v.object({ type: v.picklist(["item.started", "item.updated", "item.completed"]), item }),
  // With a severity it is Gemini CLI's.
  v.object({ type: v.literal("error"), message: v.string(), severity: v.optional(v.never()) }),
  v.object({ type: v.literal("turn.completed"), usage: maybe(usage) }),
  v.object({ type: v.literal("turn.failed"), error: v.object({ message: v.string() }) }),
]);

export const codexOutput: OutputFormat = { marker: /"type": ?"((thread|turn|item)\.|error")/, createReader };

function createReader({ env, totals, price }: ReaderContext): Reader {
  const begun = new Set<string>();
  let thread: string | undefined;
  let [isCounted, waits] = [true, 0];

  /** What the thread has used since it was last counted, by the turn's own report or else by the saved session. */
  function added(reported?: v.InferOutput<typeof usage>): Usage | undefined {
    const saved = env && thread ? savedSession(env, thread) : {};
    const used = reported ?? v.parse(maybe(usage), saved.usage);
    isCounted = true;
    if (!used) return undefined;
    const { cached_input_tokens: cache_read, cache_write_input_tokens: cache_write } = used;
    const input = Math.max(used.input_tokens - cache_read - cache_write, 0);
    const tokens = { model: saved.model, input, cache_read, cache_write, output: used.output_tokens };
    // The saved total has not grown if the turn used nothing.
    return totals.added(thread, priceTokens("openai", [tokens], price), reported ? undefined : uniqueId());
  }

  const read = reading(events, (event): Entry[] => {
    if (event.type !== "error") waits = 0;
    switch (event.type) {
      case "thread.started":
      case "turn.started":
        thread = event.thread_id ?? thread;
        begun.clear();
        isCounted = false;
        return [{ kind: "start", session: thread }, { kind: "usage", usage: {}, late: true }];
      case "item.started":
        if (!TOOLS.includes(event.item.type)) return [];
        begun.add(event.item.id);
        return [callOf(event.item)];
      case "item.updated":
        return [];
      case "item.completed":
        return completed(event.item, begun.delete(event.item.id));
      case "error": {
        const text = event.message;
        const failure = /waiting for network/.test(text)
          ? { kind: "unreachable", words: text } as const
          : undefined;
        return [
          failure && ++waits === MOST_WAITS ? { kind: "end", failure } : { kind: "notice", text, failure },
        ];
      }
      case "turn.completed":
        return [{ kind: "usage", usage: added(event.usage) ?? {} }, { kind: "end" }];
      case "turn.failed":
        return [{ kind: "usage", usage: added() ?? {} }, {
          kind: "end",
          failure: failureOf(event.error.message, env?.TZ),
        }];
    }
  });
  return { read, unreported: () => isCounted ? undefined : added() };
}

type Item = v.InferOutput<typeof item>;

function callOf(
  { id, type, tool, command, query, changes, arguments: input }: Item,
): Entry & { kind: "tool" } {
  const name = tool ?? (type === "command_execution" ? "shell" : type);
  const paths = changes?.map(({ path }) => path).join(", ");
  return { kind: "tool", id, name, input: command ?? query ?? paths ?? describeInput(input) };
}

function completed(item: Item, hasBegun: boolean): Entry[] {
  const { id, type, status } = item;
  if (type === "agent_message") return [{ kind: "text", text: item.text ?? "" }];
  if (type === "error") return [{ kind: "notice", text: item.message ?? "" }];
  if (!TOOLS.includes(type)) return [];
  const call = callOf(item);
  const output = item.aggregated_output ?? item.error?.message ??
    item.result?.content.map(({ text }) => text ?? "").join("\n") ?? "";
  return [
    ...hasBegun ? [] : [call],
    { kind: "tool_result", id, output, failed: status === "failed" || status === "declined" },
    ...status === "declined" ? [{ kind: "denied", name: call.name } as const] : [],
  ];
}

/** The event has no code, so its message has to tell. */
function failureOf(words: string, zone: string | undefined): Failure {
  const status = Number(/\bstatus:? (\d{3})\b/.exec(words)?.[1]);
  const kind = SIGNED_OUT.test(words)
    ? "signed_out"
    : LIMITED.test(words)
    ? "limited"
    : kindOfError(status, words);
  return { kind, words, resets_at: resetTimeIn(words, zone), sign_in: SIGN_IN };
}

/**
 * The latest model and the total usage, from the file in which Codex saves a session: its events name no model, and
 * give no tokens for a turn that fails. Both are missing if there is no such file, as with `--ephemeral`.
 */
function savedSession(env: Environment, thread: string): { model?: string; usage?: unknown } {
  const folder = join(homeOf(env), "sessions");
  try {
    const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
    const text = textIn(folder, names.find((name) => name.endsWith(`${thread}.jsonl`)) ?? "");
    const last = (pattern: RegExp) => [...text.matchAll(pattern)].at(-1)?.[1];
    return {
      model: last(/"type":"turn_context".*?"model":"([^"]+)"/g),
      usage: JSON.parse(last(/"total_token_usage":(\{[^{}]*\})/g) ?? "null"),
    };
  } catch {
    return {};
  }
}
