import { renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { BusError } from "../../../base/errors.ts";
import { uniqueId } from "../../../base/names.ts";
import { plural } from "../../../base/words.ts";
import type { Bus } from "../../../bus/client.ts";
import { Session } from "../../../connect/session.ts";
import { locateBus } from "../../../project/bus-location.ts";
import { formerBuses, notedBuses, writeBusNote } from "../../../project/bus-note.ts";
import { kindAt, resolvePath } from "../../../project/folders.ts";
import { BUS_NOTE, busFileFor, findProject } from "../../../project/project.ts";
import { typedWord } from "../../../bus/wording/actions.ts";
import type { Invocation } from "../../invocation.ts";

/** Moves the bus that the project had at its old path into the place of its present one, which is kept aside. */
export async function runAdopt(invocation: Invocation, given: string): Promise<string> {
  const { surroundings, program } = invocation;
  const project = findProject(surroundings);
  const location = locateBus(surroundings, project);
  if (location.kind !== "sqlite" || location.source !== "project") {
    const cause = location.source === "default"
      ? "this is no project's folder"
      : `${location.source} chooses the bus here`;
    throw new BusError(
      "invalid",
      `${cause}, so there is nothing to adopt into. Run it in the renamed project.`,
    );
  }
  const folder = resolvePath(given, surroundings.cwd, surroundings.env);
  const noted = notedBuses(project.dataDir).find((bus) => bus.folder === folder);
  const old = noted?.bus ?? busFileFor(folder, project.dataDir);
  if (old === location.path) throw new BusError("conflict", `${old} is this project's bus already.`);
  if (!kindAt(old)) {
    throw new BusError(
      "not_found",
      `no project at ${folder} has had a bus. Give the folder's old path, with links resolved.`,
    );
  }
  if (kindAt(folder) && !formerBuses(project).some(({ bus }) => bus === old)) {
    throw new BusError(
      "conflict",
      `${folder} still exists, and would lose its bus. To share it, set IAB_DB to ${old}.`,
    );
  }
  const present = kindAt(location.path) &&
    await onIdleBus(invocation, location.path, (bus) => bus.call("overview", { activity: false }));
  await onIdleBus(invocation, old, (bus) => bus.call("relocate", { from: folder }));

  const [place, aside] = [dirname(location.path), `${dirname(location.path)}-set-aside-${uniqueId()}`];
  if (kindAt(place)) {
    rmSync(join(place, BUS_NOTE), { force: true });
    renameSync(place, aside);
  }
  renameSync(dirname(old), place);
  writeBusNote(project);
  const tasks = Object.values(present ? present.totals : {}).reduce((sum, count) => sum + count, 0);
  const kept = `${program} status --db ${typedWord(join(aside, basename(old)))}`;
  return `OK: this project has the bus of ${folder} again.` +
    (present
      ? ` The bus that it had meanwhile, with ${plural(tasks, "task")}, is set aside. See: ${kept}`
      : "");
}

/** A keeper or a supervisor would go on with the file under its old name. */
async function onIdleBus<T>(invocation: Invocation, db: string, work: (bus: Bus) => Promise<T>) {
  const session = await Session.open({ ...invocation.surroundings, db }, { warn() {} });
  try {
    const overview = await session.bus.call("overview", { activity: false });
    const live = (await session.bus.call("openRuns", {})).find((run) => !run.lock_lapsed);
    if (!live && overview.supervisors.length === 0) return await work(session.bus);
    const stop = `${invocation.program} stop ${live?.agent} --db ${typedWord(db)}`;
    throw new BusError(
      "conflict",
      live
        ? `run ${live.id} is open on ${db}. Let it end, or run: ${stop}`
        : `a supervisor is using ${db}. End it first; one that was killed counts for another 30 s.`,
    );
  } finally {
    await session.close();
  }
}
