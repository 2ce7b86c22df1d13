import { BusError } from "../../../base/errors.ts";
import { sleep } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import { journalEnd } from "../../../bus/client.ts";
import { busExists } from "../../../connect/open.ts";
import { type BusLocation, describeBus } from "../../../project/bus-location.ts";
import { resolvePath } from "../../../project/folders.ts";
import { command, durationOption, positional, toggle } from "../../parse/command.ts";

// Long enough for a writer that is waiting for the lock to take it.
const PAUSE_BETWEEN_BATCHES = 5;

export const commands = [
  command({
    name: "backup",
    group: "Upkeep",
    summary: "Copy the bus to a new file, while agents go on writing",
    example: "backup bus-monday.db",
    args: { file: positional("Where to write the copy") },
    async run({ file }, invocation) {
      const { bus, location, surroundings: { cwd, env, program } } = await invocation.session({
        create: false,
      });
      if (file.trim() === "" || file === "-") throw new BusError("usage", "FILE must name a new file.");
      requireSqlite(location, program, "backup", "pg_dump --format=custom --file=FILE URL");
      if (!busExists(location)) {
        throw new BusError("not_found", `there is no bus at ${location.path}. Name one with --db or IAB_DB.`);
      }
      // Refuses a file that is not a bus.
      await journalEnd(bus);
      const target = resolvePath(file, cwd, env);
      const bytes = (await import("../../../store/backup.ts")).backUp(location.path, target);
      return `OK: ${target} (${(bytes / 1e6).toFixed(1)} MB) is a checked copy of ${location.path}.`;
    },
  }),
  command({
    name: "restore",
    group: "Upkeep",
    summary: "Put a backup in the place of the bus, and keep the earlier one beside it",
    example: "restore bus-monday.db",
    args: { file: positional("A file that backup wrote") },
    async run({ file }, invocation) {
      const { location, surroundings: { cwd, env, program } } = await invocation.session({ create: false });
      requireSqlite(location, program, "restore", "pg_restore --dbname=URL FILE");
      const backup = resolvePath(file, cwd, env);
      const { restore } = await import("../../../store/restore.ts");
      const earlier = restore(backup, location.path, env.IAB_TRUST_FS === "1");
      return `OK: ${location.path} is restored from ${backup}.${
        earlier ? ` The earlier bus is kept as ${earlier}.` : ""
      }`;
    },
  }),
  command({
    name: "prune",
    group: "Upkeep",
    summary: "Remove old settled tasks, read messages, runs and journal rows",
    example: "prune --older-than 30d --dry-run",
    args: {
      "older-than": durationOption("How old, such as 30d or 12h (required)"),
      "dry-run": toggle("Count what would go, and change nothing"),
    },
    async run({ "older-than": older_than_seconds, "dry-run": dry_run }, invocation) {
      if (older_than_seconds === undefined) throw new BusError("usage", "--older-than is missing; try 30d.");
      const { bus } = await invocation.session({ create: false });
      let step = await bus.call("prune", { older_than_seconds, dry_run });
      while (step.next) {
        if (!dry_run) await sleep(PAUSE_BETWEEN_BATCHES);
        step = await bus.call("prune", { older_than_seconds, dry_run, from: step.next });
      }
      const { tasks, messages, runs, events } = step.removed;
      return `${dry_run ? "DRY_RUN: would remove" : "OK: removed"} ${plural(tasks, "task")}, ` +
        `${plural(messages, "message")}, ${plural(runs, "run")} and ${plural(events, "journal row")}.`;
    },
  }),
];

function requireSqlite(
  location: BusLocation,
  program: string,
  name: string,
  postgresCommand: string,
): asserts location is BusLocation & { kind: "sqlite" } {
  if (location.kind === "sqlite") return;
  const remedy = location.kind === "postgres"
    ? `PostgreSQL has its own tool: ${postgresCommand}`
    : `On the hub's machine, run: ${program} ${name} FILE --db HUB_DATABASE ` +
      `(or ${postgresCommand.split(" ")[0]}, for PostgreSQL)`;
  throw new BusError("invalid", `the bus ${describeBus(location)} is not a file here. ${remedy}`);
}
