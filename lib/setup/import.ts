// `import` and `hub import`: stage each source, merge them all at once, and bring along what lies beside them.
import { cpSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { BusError } from "../base/errors.ts";
import { OTHER_TOOL } from "../base/names.ts";
import { readPlans } from "../plans/state/tables.ts";
import { busExists, openStore } from "../connect/open.ts";
import { PlanFolder } from "../plans/folder.ts";
import {
  type BusLocation,
  databaseAt,
  type DatabaseLocation,
  describeBus,
  type HubLocation,
} from "../project/bus-location.ts";
import { type Environment, kindAt, realPath } from "../project/folders.ts";
import { readPairing } from "../project/pairing.ts";
import { findProject, type Project, type Surroundings } from "../project/project.ts";
import { typedWord } from "../bus/wording/actions.ts";
import { type ImportReport, mergeInto, type MergeOptions } from "../import/merge.ts";
import { markImported, otherToolFiles } from "../compat/inter-agent-bus/import/files.ts";
import { stageOtherTool } from "../compat/inter-agent-bus/import/stage.ts";
import { withSource } from "../import/source.ts";
import { assignToMachine, stageBus } from "../import/stage-bus.ts";
import { Staging } from "../import/staging.ts";
import { uploadToHub } from "../import/upload.ts";

export interface ImportRequest extends MergeOptions {
  /** Without one, the files that inter-agent-bus has for this project. */
  source: string | undefined;
  target: BusLocation;
  /** Set when the target is opened as a database, and yet used through this hub. */
  servedAs?: HubLocation;
}

export type SourceReport = ImportReport & { source: string };

export async function importBuses(
  surroundings: Surroundings,
  request: ImportRequest,
): Promise<SourceReport[]> {
  const project = findProject(surroundings);
  const { target, servedAs = target, dryRun, bind } = request;
  const sources = findSources(surroundings, project, request.source);
  const stagings: Staging[] = [];
  try {
    for (const location of sources) {
      stagings.push(new Staging());
      await stage(location, stagings.at(-1)!, target, surroundings.program);
      if (servedAs.kind === "hub") await assignToMachine(stagings.at(-1)!, servedAs.machine);
    }
    const reports = target.kind === "hub"
      ? await uploadToHub({ ...readPairing(project.dataDir)!, url: target.url }, stagings, { dryRun, bind })
      : await mergeIntoDatabase(target, stagings, request, surroundings.env);
    for (const [index, location] of dryRun ? [] : sources.entries()) {
      await copyPlanFolders(stagings[index]!, project.dataDir, location, servedAs);
      if (location.kind === "sqlite") markImported(project, location.path);
    }
    return reports.map((report, index) => ({ source: describeBus(sources[index]!), ...report }));
  } finally {
    for (const staging of stagings) await staging.store.close();
  }
}

function findSources(
  surroundings: Surroundings,
  project: Project,
  given: string | undefined,
): DatabaseLocation[] {
  if (given?.trim() === "") throw new BusError("usage", "SOURCE is empty.");
  const found = given === undefined ? otherToolFiles(surroundings, project) : [given];
  if (found.length > 0) return found.map((source) => databaseAt(source, "SOURCE", surroundings));
  throw new BusError(
    "not_found",
    `${OTHER_TOOL} has no database for ${project.dir ?? surroundings.cwd}. ` +
      `Name a file or a postgres:// URL: ${surroundings.program} import SOURCE`,
  );
}

function stage(
  location: DatabaseLocation,
  staging: Staging,
  target: BusLocation,
  program: string,
): Promise<void> {
  const isTarget = realPath(describeBus(location)) === realPath(describeBus(target));
  return withSource(location, isTarget, (source) => {
    if (isTarget && location.kind === "sqlite") {
      throw new BusError(
        "conflict",
        `${source.label} is also the bus to import into (chosen by: ${target.source}). Name another with --db, or ` +
          `unset IAB_DB and ORCHESTRATOR_DB and run: ${program} import ${typedWord(source.label)}`,
      );
    }
    return source.kind === "iab"
      ? stageBus(source, source.format, staging, program)
      : stageOtherTool(source, staging);
  });
}

async function mergeIntoDatabase(
  target: DatabaseLocation,
  stagings: Staging[],
  request: ImportRequest,
  env: Environment,
) {
  const { dryRun } = request;
  // A dry run makes no bus. An empty one in a temporary file stands in for it.
  const standIn = dryRun && !busExists(target) ? new Staging() : undefined;
  const store = standIn?.store ?? await openStore(target, env);
  try {
    await standIn?.store.write((tx) => standIn.migrate(tx, 0));
    return await mergeInto(store, stagings, request);
  } finally {
    await store.close();
  }
}

/** A plan's commands and logs lie in a folder that is named after its bus. Its work trees are made again as needed. */
async function copyPlanFolders(
  staging: Staging,
  dataDir: string,
  from: BusLocation,
  to: BusLocation,
): Promise<void> {
  for (const { name } of await staging.store.read((staged) => readPlans(staged, ""))) {
    const [old, moved] = [PlanFolder.of(dataDir, from, name), PlanFolder.of(dataDir, to, name)];
    if (!kindAt(old.path)) continue;
    mkdirSync(moved.path, { recursive: true, mode: 0o700 });
    for (const entry of readdirSync(old.path).filter((entry) => join(old.path, entry) !== old.trees)) {
      cpSync(join(old.path, entry), join(moved.path, entry), { recursive: true, force: false });
    }
  }
}
