import { BusError } from "../../../base/errors.ts";
import { plural } from "../../../base/words.ts";
import { readHubSettings } from "../../../hub/hub-files.ts";
import { databaseAt, describeBus, locateBus } from "../../../project/bus-location.ts";
import { dataFolder } from "../../../project/folders.ts";
import { readPairing } from "../../../project/pairing.ts";
import { findProject, type Surroundings } from "../../../project/project.ts";
import { preferSmallHeap } from "../../../runtime/memory.ts";
import { importBuses, type ImportRequest, type SourceReport } from "../../../setup/import.ts";
import type { Invocation } from "../../invocation.ts";
import type { Reply } from "../../parse/command.ts";

interface ImportArgs {
  source: string | undefined;
  "dry-run": boolean;
  bind: string | undefined;
  json: boolean;
}

/** The tables that the report counts. The others hold details of these rows, or bookkeeping. */
const NOUNS = {
  agents: "agent",
  tasks: "task",
  results: "result",
  messages: "message",
  broadcasts: "broadcast",
  announcements: "announcement",
  runs: "run",
  plans: "plan",
  machines: "machine",
  events: "journal row",
};

export async function runImport(
  invocation: Invocation,
  args: ImportArgs,
  into: "current" | "hosted",
): Promise<Reply> {
  const { surroundings } = invocation;
  const { source, bind, "dry-run": dryRun } = args;
  const place = into === "hosted"
    ? hostedBus(surroundings)
    : { target: locateBus(surroundings, findProject(surroundings)) };
  preferSmallHeap();
  const reports = await importBuses(surroundings, { source, bind, dryRun, ...place });
  const target = describeBus(place.target);
  if (args.json) return { dry_run: dryRun, target, sources: reports };
  return reports.flatMap((report) => describeReport(report, target, dryRun)).join("\n");
}

function hostedBus(surroundings: Surroundings): Pick<ImportRequest, "target" | "servedAs"> {
  const dataDir = dataFolder(surroundings.env);
  const [settings, pairing] = [readHubSettings(dataDir), readPairing(dataDir)];
  if (!settings) {
    throw new BusError(
      "conflict",
      `no hub is set up in ${dataDir}. From an admin's machine, use: ${surroundings.program} import`,
    );
  }
  return {
    target: databaseAt(surroundings.db ?? settings.database, "hub init", surroundings),
    servedAs: pairing && { kind: "hub", url: pairing.url, machine: pairing.machine, dataDir, source: "join" },
  };
}

function describeReport(
  { source, copied, changes }: SourceReport,
  target: string,
  dryRun: boolean,
): string[] {
  const counts = Object.entries(NOUNS).flatMap(([table, noun]) =>
    copied[table] ? plural(copied[table], noun) : []
  );
  const outcome = Object.keys(copied).length === 0
    ? `${target} has everything from ${source} already.`
    : `${dryRun ? "would copy" : "copied"} ${counts.join(", ") || "settings"} from ${source} to ${target}.`;
  return [`${dryRun ? "DRY_RUN" : "OK"}: ${outcome}`, ...changes.map(({ what, how }) => `  ${what} ${how}.`)];
}
