// The progress display of `plan run`: a table that is redrawn on a terminal, and otherwise a line for each change.
import { monotonicMs, SECOND, sleep } from "../../../base/time.ts";
import type { JournalEvent } from "../../../bus/journal.ts";
import { planQueue } from "../../../plans/state/tables.ts";
import { journalEnd, persistently } from "../../../bus/client.ts";
import type { LaunchSession } from "../../../runner/session.ts";
import { detailOf } from "../../../status/wording/display.ts";
import { EXACT_TIMES } from "../../../bus/wording/phrases.ts";
import { describeHolds } from "../../../plans/wording.ts";
import { isTerminal, say, sayOnStderr, STDOUT, warn, writeExactly } from "../../output.ts";
import { progressView } from "../../views/plan.ts";
import { draw, type Line, screenWidth } from "../../views/screen.ts";

const EVENTS_AT_ONCE = 500;
/** A redraw waits this many times as long as the last one took, so that a large plan is not slowed by its view. */
const REDRAW_PAUSE_FACTOR = 20;
const [UP, CLEAR_BELOW] = [(lines: number) => lines > 0 ? `\x1b[${lines}A\r` : "\r", "\x1b[J"];

export interface ProgressView {
  warn(message: string): void;
  end(): Promise<void>;
}

export async function showProgress(
  session: LaunchSession,
  name: string,
  onStderr: boolean,
): Promise<ProgressView> {
  const over = new AbortController();
  let drawn = 0;
  const redraw = (lines: Line[]) => {
    if (drawn + lines.length > 0) writeExactly(STDOUT, UP(drawn) + CLEAR_BELOW);
    draw(lines);
    drawn = lines.length;
  };
  const since = await journalEnd(session.bus);
  const following = !onStderr && isTerminal(STDOUT)
    ? drawTable(session, name, redraw, over.signal)
    : printChanges(session, name, since, onStderr ? sayOnStderr : say, over.signal);
  // The plan goes on if nobody reads its progress any more.
  const followed = following.catch(() => {});
  return {
    warn(message) {
      redraw([]);
      warn(message);
    },
    async end() {
      over.abort();
      await followed;
      redraw([]);
    },
  };
}

async function drawTable(
  { bus }: LaunchSession,
  name: string,
  redraw: (lines: Line[]) => void,
  signal: AbortSignal,
) {
  while (!signal.aborted) {
    const began = monotonicMs();
    const report = await persistently(() => bus.call("showPlan", { name }), { signal });
    redraw(progressView(report, screenWidth(), (process.stdout.rows || 24) - 2));
    await sleep(Math.max(REDRAW_PAUSE_FACTOR * (monotonicMs() - began), SECOND / 5), signal);
  }
}

async function printChanges(
  { bus }: LaunchSession,
  name: string,
  since_seq: number,
  print: typeof say,
  signal: AbortSignal,
) {
  const printAt = (time: Date, text: string) => print(`${time.toTimeString().slice(0, 8)} ${text}`);
  let lastWait = "";
  for (let isLast = false; !isLast;) {
    isLast = signal.aborted;
    const query = { since_seq, limit: EVENTS_AT_ONCE, timeout_seconds: isLast ? 0 : 2 };
    const { items, seq } = await persistently(() => bus.call("waitEvents", query, signal), { signal });
    for (const event of items.filter((event) => concernsPlan(event, name))) {
      printAt(
        new Date(event.at),
        `${event.task_id ?? (event.event === "step" ? "the whole branch" : event.agent)}: ${detailOf(event)}`,
      );
    }
    since_seq = items.at(-1)?.seq ?? seq;
    isLast &&= items.length < EVENTS_AT_ONCE;
    if (items.length > 0 || signal.aborted) continue;
    // A hold that began before this command has no event to show.
    const { holds } = await persistently(() => bus.call("planNextStep", { name }), { signal });
    const wait = holds.length > 0 ? describeHolds(holds, EXACT_TIMES) : "";
    if (wait && wait !== lastWait) printAt(new Date(), `${name} waits for ${wait}`);
    lastWait = wait;
  }
}

function concernsPlan({ event, agent }: JournalEvent, name: string): boolean {
  return event === "limit" || (agent === planQueue(name) && (event === "step" || event === "cancel"));
}
