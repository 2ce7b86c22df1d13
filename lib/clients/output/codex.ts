// `codex exec --json`. Healthy runs print errors too, so only `turn.failed` is a failure.
import * as v from "valibot";
import type { Environment } from "../../project/folders.ts";
import { count, describeInput, kindOfStatus, maybe, reading, sum } from "./common.ts";
import type { Entry, Failure, OutputFormat, Reader, ReaderContext } from "./entries.ts";
import { resetTimeIn } from "./reset-time.ts";

const SIGN_IN = "Run: codex login, or check its API key and credit.";
const SIGNED_OUT = /^quota exceeded|out of credits|(log|sign) in again|^missing environment variable/i;
const LIMITED = /hit your usage limit|rate limit|at capacity|high demand|overloaded/i;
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
const events = v.variant("type", [
  v.object({ type: v.picklist(["thread.started", "turn.started"]), thread_id: text }),
  v.object({ type: v.picklist(["item.started", "item.updated", "item.completed"]), item }),
  // With a severity it is Gemini CLI's.
  v.object({ type: v.literal("error"), message: v.string(), severity: v.optional(v.never()) }),
  v.object({
    type: v.literal("turn.completed"),
    usage: maybe(v.object({ input_tokens: count, output_tokens: count })),
  }),
  v.object({ type: v.literal("turn.failed"), error: v.object({ message: v.string() }) }),
]);

export const codexOutput: OutputFormat = { marker: /"type": ?"((thread|turn|item)\.|error")/, createReader };

function createReader({ env, totals }: ReaderContext): Reader {
  const begun = new Set<string>();
  let thread: string | undefined;
  return reading(events, (event): Entry[] => {
    switch (event.type) {
      case "thread.started":
      case "turn.started":
        thread = event.thread_id ?? thread;
        begun.clear();
        return [{ kind: "start", session: thread }];
      case "item.started":
        if (!TOOLS.includes(event.item.type)) return [];
        begun.add(event.item.id);
        return [callOf(event.item)];
      case "item.updated":
        return [];
      case "item.completed":
        return completed(event.item, begun.delete(event.item.id));
      case "error":
        return [{ kind: "notice", text: event.message }];
      case "turn.completed": {
        const tokens = event.usage && sum(Object.values(event.usage));
        return [{ kind: "usage", usage: totals.added(thread, { tokens }) }, { kind: "end" }];
      }
      case "turn.failed":
        return [{ kind: "end", failure: failureOf(event.error.message, env) }];
    }
  });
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
function failureOf(words: string, env: Environment): Failure {
  const status = Number(/\bstatus:? (\d{3})\b/.exec(words)?.[1]);
  const kind = SIGNED_OUT.test(words) ? "signed_out" : LIMITED.test(words) ? "limited" : kindOfStatus(status);
  return { kind, words, resets_at: resetTimeIn(words, env.TZ), sign_in: SIGN_IN };
}
