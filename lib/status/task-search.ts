// Searching ids, payloads, results and the errors of runs, a small batch in each transaction.
import type { Tx } from "../store/store.ts";
import type { ScanTurns } from "../bus/operation.ts";
import { findTask, type TaskRow, type TaskStatus } from "../bus/tasks/rows.ts";

const BATCH_TASKS = 500;
/** A batch ends with the task that takes it past this. */
const BATCH_BYTES = 1024 * 1024;
// LEFT JOIN keeps the tasks as the outer table, and the expressions keep planners from any index but their number.
const IN_RANGE =
  `FROM tasks t LEFT JOIN payloads p ON p.task_seq = t.seq LEFT JOIN results r ON r.seq = t.result_seq
  WHERE t.seq >= ? AND t.seq <= ? AND t.agent || '' = COALESCE(?, t.agent) AND t.state || '' = COALESCE(?, t.state)
  ORDER BY t.seq DESC`;

/** Limit on work per turn. On repetitive text, matching costs text length times pattern length. */
const COMPARISONS_PER_TURN = 2 ** 24;

interface Texts {
  id: string;
  payload: string;
  content: string | null;
  run_error: string | null;
}

interface Filter {
  agent?: string;
  state?: TaskStatus;
}

/** Calls `found` for each matching task, newest first and inside its transaction, until it returns false. */
export async function searchTasks(
  { read, compute }: ScanTurns,
  text: string,
  filter: Filter,
  found: (tx: Tx, task: TaskRow) => Promise<boolean>,
): Promise<void> {
  for (let below = Number.MAX_SAFE_INTEGER; below > 0;) {
    const { texts, first } = await read((tx) => readBatch(tx, filter, below));
    const search = matchesIn(texts, text);
    let step = await compute(() => search.next());
    while (!step.done) step = await compute(() => search.next());
    const matches = step.value;
    const wantsMore = matches.length === 0 || await read(async (tx) => {
      for (const { id } of matches) {
        // It may have been pruned since.
        const task = await findTask(tx, id);
        if (task && !await found(tx, task)) return false;
      }
      return true;
    });
    below = wantsMore ? first : 0;
  }
}

/** `first` is the lowest number that the batch covers, and 0 if no task is left. */
async function readBatch(tx: Tx, { agent, state }: Filter, below: number) {
  const top = await tx.get<{ seq: number }>(
    "SELECT seq FROM tasks WHERE seq < ? ORDER BY seq DESC LIMIT 1",
    below,
  );
  if (!top) return { texts: [], first: 0 };
  let first = top.seq - BATCH_TASKS + 1;
  const select = <Row>(columns: string) =>
    tx.all<Row>(`SELECT ${columns} ${IN_RANGE}`, first, top.seq, agent ?? null, state ?? null);
  // Neither engine loads a text to tell its length in bytes.
  const sizes = await select<{ seq: number; bytes: number }>(
    "t.seq, OCTET_LENGTH(p.payload) + COALESCE(r.bytes, 0) AS bytes",
  );
  let total = 0;
  first = sizes.find(({ bytes }) => (total += bytes) > BATCH_BYTES)?.seq ?? first;
  return { texts: await select<Texts>("t.id, p.payload, r.content, t.run_error"), first };
}

/** Yields whenever it has done a turn's work. */
function* matchesIn(batch: Texts[], pattern: string): Generator<void, Texts[]> {
  const wanted = foldCase(pattern);
  const pieceLength = Math.ceil(COMPARISONS_PER_TURN / Math.max(wanted.length, 32));
  const matches = [];
  let worked = 0;
  for (const task of batch) {
    // No text contains NUL, so no match spans two of them.
    const text = [task.id, task.payload, task.content, task.run_error].join("\0");
    let isMatch = false;
    for (let at = 0; at < text.length && !isMatch; at += pieceLength) {
      const piece = text.slice(at, at + pieceLength + wanted.length);
      isMatch = foldCase(piece).includes(wanted);
      if ((worked += piece.length) < pieceLength) continue;
      worked = 0;
      yield;
    }
    if (isMatch) matches.push(task);
  }
  return matches;
}

/** Upper case, since the lower case of a Greek sigma depends on the letters around it. */
function foldCase(text: string): string {
  return text.toUpperCase();
}
