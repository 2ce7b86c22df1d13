// Searching ids, payloads and results, a small batch in each transaction.
import type { Tx } from "../../store/store.ts";
import type { ScanStep } from "../operation.ts";
import type { TaskRow, TaskState } from "../tasks/rows.ts";

const BATCH_TASKS = 500;
/** A batch ends with the task that takes it past this. */
const BATCH_BYTES = 1024 * 1024;
// LEFT JOIN keeps the tasks as the outer table, and the expressions keep planners from any index but their number.
const IN_RANGE =
  `FROM tasks t LEFT JOIN payloads p ON p.task_seq = t.seq LEFT JOIN results r ON r.seq = t.result_seq
  WHERE t.seq >= ? AND t.seq <= ? AND t.agent || '' = COALESCE(?, t.agent) AND t.state || '' = COALESCE(?, t.state)
  ORDER BY t.seq DESC`;

interface Filter {
  agent?: string;
  state?: TaskState;
}

/** Calls `found` for each matching task, newest first and inside its transaction, until it returns false. */
export async function searchTasks(
  read: ScanStep,
  text: string,
  filter: Filter,
  found: (tx: Tx, task: TaskRow) => Promise<boolean>,
): Promise<void> {
  const matches = matcherFor(text);
  for (let below = Number.MAX_SAFE_INTEGER; below > 0;) {
    below = await read(async (tx) => {
      const { texts, first } = await readBatch(tx, filter, below);
      for (const { seq, id, payload, content } of texts) {
        if (![id, payload, content ?? ""].some(matches)) continue;
        if (!await found(tx, (await tx.get<TaskRow>("SELECT * FROM tasks WHERE seq = ?", seq))!)) return 0;
      }
      return first;
    });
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
  type Texts = { seq: number; id: string; payload: string; content: string | null };
  return { texts: await select<Texts>("t.seq, t.id, p.payload, r.content"), first };
}

/**
 * Knuth-Morris-Pratt, in any case. On repetitive text, LIKE and `includes` both take the length of the text times
 * that of the pattern.
 */
function matcherFor(pattern: string): (text: string) => boolean {
  const wanted = foldCase(pattern);
  // For each length of a partial match, the next shorter one that ends at the same place.
  const shorter = new Int32Array(wanted.length + 1);
  const advance = (matched: number, code: number) => {
    while (matched > 0 && wanted.charCodeAt(matched) !== code) matched = shorter[matched]!;
    return wanted.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let at = 1; at < wanted.length; at++) shorter[at + 1] = advance(shorter[at]!, wanted.charCodeAt(at));
  return (given) => {
    const text = foldCase(given);
    for (let [at, matched] = [0, 0]; at < text.length; at++) {
      if (matched === 0 && (at = text.indexOf(wanted[0]!, at)) < 0) return false;
      if ((matched = advance(matched, text.charCodeAt(at))) === wanted.length) return true;
    }
    return false;
  };
}

/** Upper case, since the lower case of a Greek sigma depends on the letters around it. */
function foldCase(text: string): string {
  return text.toUpperCase();
}
