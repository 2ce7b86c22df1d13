// Clients cut long results without saying so. These keep a reply whole and say where it goes on.
import { beginningOf } from "../base/words.ts";
import type { JournalEvent } from "../bus/journal.ts";
import type { Page } from "../bus/pages.ts";
import type { McpLimits } from "../clients/client.ts";
import type { ReplyOf } from "../bus/operations.ts";

const size = (value: unknown) => JSON.stringify(value).length;

/** `reply` with as much of its text `key`, from `offset` on, as fits, and `next_offset` if there is more. */
export function pageOf<Key extends string>(
  reply: Record<Key, string>,
  key: Key,
  { offset = 0, chars, how }: { offset?: number; chars: number; how: string },
): object {
  const text = reply[key];
  const rest = { ...reply, [key]: text.slice(offset, offset + chars + 1) };
  if (size(rest) <= chars) return rest;
  const upTo = (end: number) => ({
    ...reply,
    [key]: text.slice(offset, end),
    next_offset: end,
    total_length: text.length,
    more: how,
  });
  let [fits, tooLong] = [offset + 2, offset + chars];
  while (tooLong - fits > 1) {
    const middle = Math.floor((fits + tooLong) / 2);
    if (size(upTo(middle)) <= chars) fits = middle;
    else tooLong = middle;
  }
  if (fits >= text.length) return rest;
  const splitsPair = /[\ud800-\udbff]/.test(text[fits - 1]!);
  return upTo(splitsPair ? fits - 1 : fits);
}

export function claimPage(claim: NonNullable<ReplyOf<"claim">>, chars: number): object {
  if (size(claim) <= chars) return claim;
  const named = claim.inputs.map(({ task_id, author }) => ({ task_id, author }));
  const inputs = leading(named, chars / 2);
  const lean = {
    ...claim,
    inputs,
    ...(named.length > 0 && { inputs_note: "Read each input with read_result." }),
    ...(inputs.length < named.length &&
      { inputs_total: named.length, inputs_more: "read_task names them in `after`." }),
  };
  return pageOf(lean, "payload", {
    chars,
    how: "Read the rest of the payload with read_task, offset = next_offset.",
  });
}

/** Drops the data from which a reply's sentence was made. A model needs only the sentence. */
export function withoutData({ data: _, ...event }: JournalEvent) {
  return event;
}

export function taskPage(
  { explanation: _, ...shown }: ReplyOf<"show">,
  offset: number,
  chars: number,
): object {
  const runs = shown.runs?.slice(-3).map(({ id, outcome, detail }) => ({
    id,
    outcome,
    detail: detail && beginningOf(detail, 400),
  }));
  const task = { ...shown, history: shown.history.map(withoutData), runs };
  const paging = { offset, chars, how: "Call again with offset = next_offset for the rest of the payload." };
  if (offset > 0) {
    return pageOf(
      { task_id: task.task_id, status: task.status, payload: task.payload } as typeof task,
      "payload",
      paging,
    );
  }
  if (size(task) <= chars) return task;
  const results = task.results.map((result) =>
    result.content.length <= 200 ? result : { ...result, content: undefined }
  );
  const lean = {
    ...task,
    after: leading(task.after, chars / 4),
    review_of: leading(task.review_of, chars / 16),
    results: trailing(results, chars / 8),
    history: trailing(task.history, chars / 8),
    shortened:
      `Long lists and results are left out; see read_result, get_events, or the command: iab show ${task.task_id}`,
  };
  return pageOf(lean, "payload", paging);
}

export function statePage(state: ReplyOf<"state">, chars: number): object {
  if (size(state) <= chars) return state;
  const busy = Object.entries(state.queues)
    .map((
      [agent, counts],
    ) => [agent, Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0))]);
  return {
    agents: leading(state.agents, chars / 6),
    queues: Object.fromEntries(leading(busy, chars / 3)),
    completed_tasks: trailing(state.completed_tasks, chars / 6),
    presence: leading(
      state.presence.map(({ agent, status, listening }) => ({ agent, status, listening })),
      chars / 4,
    ),
    shortened:
      "Zero counts and details are left out, and lists may be cut; see list_presence, or the command: iab state",
  };
}

/** How many characters a list may have, so that the note of `listTexts` still fits after it. */
export function roomForList({ chars }: McpLimits): number {
  return chars - 200;
}

/** The list as JSON, followed by a second text if it is not complete. */
export function listTexts({ items, more }: Page<unknown>, how: string): string[] {
  return [JSON.stringify(items), ...more ? [`MORE: this list is not complete. ${how}`] : []];
}

function leading<Item>(items: Item[], chars: number): Item[] {
  let total = 0;
  return items.filter((item) => (total += size(item) + 1) <= chars);
}

function trailing<Item>(items: Item[], chars: number): Item[] {
  return leading(items.toReversed(), chars).reverse();
}
