// Renames the tasks and agents whose names iab does not allow. inter-agent-bus accepted any text.
import * as v from "valibot";
import { BUS_NAME, nameProblem } from "../../../base/names.ts";
import { quoted } from "../../../base/words.ts";
import { taskId } from "../../../bus/schemas.ts";
import type { Tx } from "../../../store/store.ts";
import { firstFree, pagesOf, type Staging } from "../../../import/staging.ts";

/** The name `bus` is allowed in `AUTHOR_COLUMNS`, but not in these, which name a queue or a mailbox. */
const OWNER_COLUMNS = [
  ["agents", "name"],
  ["tasks", "agent"],
  ["results", "author"],
  ["declines", "agent"],
  ["presence", "agent"],
  ["notifications", "target"],
  ["notification_cursor", "target"],
  ["channel_cursor", "agent"],
];
const AUTHOR_COLUMNS = [["notifications", "author"], ["channel", "author"], ["events", "agent"]];

export async function correctNames(staging: Staging, staged: Tx): Promise<void> {
  const namesIn = async (columns: string[][]) => {
    const query = columns.map(([table, column]) => `SELECT ${column} AS name FROM old_${table}`).join(
      " UNION ",
    );
    return (await staged.all<{ name: string | null }>(query)).flatMap(({ name }) => name ?? []);
  };
  const authors = (await namesIn(AUTHOR_COLUMNS)).filter((name) => name !== BUS_NAME);
  const taken = new Set([...await namesIn(OWNER_COLUMNS), ...authors]);
  for (const name of [...taken].filter(nameProblem)) {
    const [harness = "", ...workspace] = name.split("@");
    const stem = harness === BUS_NAME ? "bus-agent" : namePart(harness);
    const suffix = workspace.length > 0 ? `@${namePart(workspace.join("-"))}` : "";
    const fresh = await firstFree(stem, (free) => taken.has(free + suffix) || free === BUS_NAME) + suffix;
    taken.add(fresh);
    staging.note(`the name ${quoted(name)}`, `is not one that iab allows, and became ${fresh}`);
    for (const [table, column] of [...OWNER_COLUMNS, ...name === BUS_NAME ? [] : AUTHOR_COLUMNS]) {
      await staged.run(`UPDATE old_${table} SET ${column} = ? WHERE ${column} = ?`, fresh, name);
    }
  }
}

export async function correctIds(staging: Staging, staged: Tx): Promise<void> {
  const isTaken = async (id: string) =>
    !!await staged.get(
      "SELECT 1 FROM old_tasks WHERE task_id = ? UNION SELECT 1 FROM old_results WHERE task_id = ?",
      id,
      id,
    );
  for (const table of ["old_tasks", "old_results"]) {
    for await (const rows of pagesOf(staged, table, "task_id")) {
      for (
        const id of rows.map((row) => String(row.task_id)).filter((id) => !v.safeParse(taskId, id).success)
      ) {
        const stem = id.replace(/[^\p{L}\p{M}\p{Nd}._:/@+=-]+/gu, "-").replace(/^[^\p{L}\p{Nd}]+/u, "");
        const fresh = await firstFree(stem.replace(/(?<!-)-+$/, "") || "task", isTaken);
        staging.note(`the id ${quoted(id)}`, `is not one that iab allows, and became ${fresh}`);
        for (const other of ["tasks", "results", "declines", "events"]) {
          await staged.run(`UPDATE old_${other} SET task_id = ? WHERE task_id = ?`, fresh, id);
        }
      }
    }
  }
}

function namePart(text: string): string {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.replace(/[^a-z0-9._-]+/g, "-").replace(/^[._-]+/, "").slice(0, 34) || "agent";
}
