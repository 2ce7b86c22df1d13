// Copies an iab bus of any known format into a temporary one, from which it is merged.
import { hostname } from "node:os";
import { BusError } from "../base/errors.ts";
import { BUS_NAME, sameHost } from "../base/names.ts";
import { readPlans, stepsHoldingTrees } from "../plans/state/tables.ts";
import { allOpenRuns } from "../bus/runs/rows.ts";
import { typedWord } from "../bus/wording/actions.ts";
import { refuseNewerFormat } from "../store/migrate.ts";
import { MIGRATIONS } from "../store/schema.ts";
import type { Param, Tx } from "../store/store.ts";
import type { Source } from "./source.ts";
import { columnsIn, type Staging, tablesIn } from "./staging.ts";

export async function stageBus(
  source: Source,
  format: number,
  staging: Staging,
  program: string,
): Promise<void> {
  refuseNewerFormat(source.label, format, MIGRATIONS.length);
  await staging.store.write(async (staged) => {
    await staging.migrate(staged, 0, format);
    for (const table of await tablesIn(staged)) {
      const columns = await columnsIn(staged, table);
      const names = columns.map(({ name }) => name);
      const key = columns.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk).map(({ name }) => name);
      const add = staging.adder(staged, table, names);
      for await (const rows of source.rows(`SELECT ${names} FROM ${table} ORDER BY ${key}`)) {
        for (const row of rows) {
          await add(
            names.map((name) => typeof row[name] === "bigint" ? Number(row[name]) : row[name] as Param),
          );
        }
      }
    }
    await staging.migrate(staged, format);
    await requireAtRest(staged, staging, source.label, program);
  });
}

/** Refuses a source with work in progress: a result published after the snapshot would not be imported. */
async function requireAtRest(staged: Tx, staging: Staging, label: string, program: string): Promise<void> {
  const there = `--db ${typedWord(label)}`;
  const live = (await allOpenRuns(staged)).find((run) => run.lock_until > staged.now);
  if (live) {
    const wayOut = live.agent === BUS_NAME ? "" : `, or run: ${program} stop ${live.agent} ${there}`;
    throw new BusError(
      "conflict",
      `run ${live.id} is open on ${label}, so nothing was imported. Let it end${wayOut}`,
    );
  }
  const [step] = await stepsHoldingTrees(staged);
  if (step) {
    throw new BusError(
      "conflict",
      `a step of the plan ${step.plan} has left work in its tree that is not saved yet, so nothing was imported. ` +
        `Run the plan again with ${there} until that step has ended.`,
    );
  }
  const supervisors = await staged.all<{ host: string }>(
    "SELECT host FROM supervisors WHERE expires_at > ?",
    staged.now,
  );
  for (const { host } of supervisors) {
    staging.note(
      `the supervisor on ${host}`,
      "still serves the source; end it, or waiting tasks are done twice",
    );
  }
}

/** Assigns a local bus's rosters and plans to this machine, since on a hub each needs an owner. */
export function assignToMachine(staging: Staging, machine: string): Promise<void> {
  return staging.store.write(async (staged) => {
    for (const { name, host, owner } of await readPlans(staged, "")) {
      if (!owner.startsWith(":") || !sameHost(host, hostname())) continue;
      await staged.run("UPDATE plans SET host = ?, owner = ? WHERE name = ?", machine, machine + owner, name);
    }
    for (const table of await tablesIn(staged)) {
      if (table === "plans" || !(await columnsIn(staged, table)).some(({ name }) => name === "owner")) {
        continue;
      }
      await staged.run(`UPDATE OR IGNORE ${table} SET owner = ? || owner WHERE owner LIKE ':%'`, machine);
    }
  });
}
