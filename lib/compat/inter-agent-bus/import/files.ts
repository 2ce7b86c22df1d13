// Where inter-agent-bus keeps a project's database.
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { OTHER_TOOL } from "../../../base/names.ts";
import { folderFor } from "../../../project/folder-names.ts";
import {
  type Environment,
  firstSet,
  homeFolder,
  kindAt,
  namesIn,
  realPath,
  resolvePath,
  writePrivateFile,
} from "../../../project/folders.ts";
import { peekAt } from "../../../project/local-buses.ts";
import type { Project, Surroundings } from "../../../project/project.ts";
import { IS_OTHER_TOOL } from "../../../store/sqlite-driver.ts";

/** The search of a project's folders ends here, so that bare `iab` stays quick in a huge tree. */
const MOST_FOLDERS = 20_000;

/** The files that inter-agent-bus would use in this project. It keeps one for each folder that it was run in. */
export function otherToolFiles({ env, cwd }: Surroundings, { dir }: Project): string[] {
  const named = firstSet(env, "IAB_DB", "ORCHESTRATOR_DB")?.value;
  const namedFile = named && resolvePath(named, cwd, env);
  if (namedFile && kindAt(namedFile) === "file" && peekAt(namedFile, IS_OTHER_TOOL)?.length) {
    return [namedFile];
  }
  const data = otherToolFolder(env);
  const legacy = join(homeFolder(env), ".local", "share", "multi-agent-orchestrator", "orchestrator.db");
  const shared = [join(data, "bus.db"), legacy].find((path) => kindAt(path) === "file");
  if (shared) return [shared];
  const folder = join(data, "projects");
  const left = new Set(namesIn(folder).filter((name) => name.endsWith(".db")));
  const found = [];
  for (const place of foldersOf(realPath(cwd), dir)) {
    if (left.size === 0) break;
    const name = `${projectKey(place)}.db`;
    if (left.delete(name)) found.push(join(folder, name));
  }
  return found.sort();
}

/** The database files that have not yet been imported from this machine. */
export function filesToImport(surroundings: Surroundings, project: Project): string[] {
  return otherToolFiles(surroundings, project).filter((file) => !kindAt(markOf(project, file)));
}

export function markImported(project: Project, file: string): void {
  writePrivateFile(markOf(project, file), `${file}\n`);
}

/** The name, without `.db`, that inter-agent-bus gives the database of a folder's real path. */
export function projectKey(folder: string): string {
  const folds = process.platform === "win32" || process.platform === "darwin";
  const hash = createHash("sha256").update(folds ? folder.toLowerCase() : folder).digest("hex");
  return `${basename(folder).replace(/[^\w-]+/g, "-").slice(0, 40) || "root"}-${hash.slice(0, 12)}`;
}

function markOf({ dataDir }: Project, file: string): string {
  return join(dataDir, "imported", folderFor(realPath(file)));
}

function otherToolFolder(env: Environment): string {
  const home = homeFolder(env);
  const base = process.platform === "win32"
    ? env.LOCALAPPDATA || join(home, "AppData", "Local")
    : process.platform === "darwin"
    ? join(home, "Library", "Application Support")
    : env.XDG_DATA_HOME || join(home, ".local", "share");
  return join(base, OTHER_TOOL);
}

/** The working folder, and then the project's from the top down. */
function* foldersOf(cwd: string, project: string | undefined): Generator<string> {
  yield cwd;
  const queue = project === undefined ? [] : [realPath(project)];
  for (const folder of queue) {
    yield folder;
    if (queue.length > MOST_FOLDERS) continue;
    try {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory() && !/^(\.git|node_modules)$/.test(entry.name)) {
          queue.push(join(folder, entry.name));
        }
      }
    } catch {
      // Nobody ran a command in a folder that cannot be read.
    }
  }
}
