import type { Session } from "../../connect/session.ts";
import { errorLine } from "../../status/wording/lines.ts";
import { followOverview } from "../../ui/follow.ts";
import { say, STDOUT, warn, writeExactly } from "../output.ts";
import { type Line, lineWidth, paint, screenWidth, wrap } from "./screen.ts";
import { statusView } from "./status.ts";

const [ENTER, LEAVE] = ["\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"];
const [HOME, CLEAR_LINE, CLEAR_BELOW] = ["\x1b[H", "\x1b[2K", "\x1b[J"];

/** Redraws in place, on the terminal's other screen, until `signal` aborts. */
export async function watchStatus(session: Session, signal: AbortSignal): Promise<void> {
  writeExactly(STDOUT, ENTER);
  try {
    for await (const update of followOverview(session, { activity: false, refreshSeconds: 1, signal })) {
      const width = screenWidth();
      const lines = update instanceof Error
        ? wrap([], [errorLine(update), "red"], width)
        : statusView(update, session, width);
      const frame = onOneScreen(lines).map((line) => CLEAR_LINE + paint(line)).join("\n");
      writeExactly(STDOUT, `${HOME}${frame}\n${CLEAR_BELOW}`);
    }
  } finally {
    writeExactly(STDOUT, LEAVE);
  }
}

/** One JSON object a line, whenever more than the time has changed. */
export async function streamStatus(session: Session, signal: AbortSignal): Promise<void> {
  let last = "";
  for await (const update of followOverview(session, { activity: false, refreshSeconds: 5, signal })) {
    const news = update instanceof Error ? update.message : JSON.stringify({ ...update, now: null });
    if (news === last) continue;
    last = news;
    if (update instanceof Error) warn(news);
    else say(JSON.stringify(update));
  }
}

function onOneScreen(lines: Line[]): Line[] {
  const [columns, rows] = [process.stdout.columns || 80, process.stdout.rows || 24];
  let used = 0;
  const over = lines.findIndex((line) => (used += Math.ceil(lineWidth(line) / columns) || 1) > rows - 2);
  if (over < 0) return lines;
  return [...lines.slice(0, over), [[`… ${lines.length - over} more lines need a taller window`, "dim"]]];
}
