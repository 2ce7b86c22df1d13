import { constants, statSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { OTHER_TOOL } from "../../base/names.ts";
import { shellWord } from "../../base/shell.ts";
import { Alarm, SECOND } from "../../base/time.ts";
import { journalEnd } from "../../bus/client.ts";
import { filesToImport } from "../../compat/inter-agent-bus/import/files.ts";
import type { Session } from "../../connect/session.ts";
import { describeBus } from "../../project/bus-location.ts";
import { foldersUpFrom, kindAt, mayAccess, realPath } from "../../project/folders.ts";
import { readPairing } from "../../project/pairing.ts";
import { busFileFor } from "../../project/project.ts";
import { findRepository } from "../../project/repository.ts";
import { sharedFileSystem } from "../../store/bus-file.ts";
import { Doorbell } from "../../store/doorbell.ts";
import { withDatabase } from "../../store/sqlite-driver.ts";
import { failure, type Finding, fromError, ok, warning } from "./finding.ts";

const DOORBELL_WAIT = 5 * SECOND;

export async function checkBus(session: Session): Promise<{ findings: Finding[]; answers: boolean }> {
  const { location } = session;
  const area = location.kind === "hub" ? "hub" : "bus";
  const name = `${describeBus(location)} (chosen by: ${location.source})`;
  try {
    await journalEnd(session.bus);
  } catch (error) {
    return { findings: [fromError(area, error)], answers: false };
  }
  if (location.kind !== "sqlite") return { findings: [ok(area, `${name} answers`)], answers: true };
  const { path } = location;
  const nearest = [...foldersUpFrom(path)].find(kindAt)!;
  const findings = kindAt(path)
    ? [checkIntegrity(path, name), ...checkAccess(path), await checkDoorbell(realPath(path))]
    : [
      mayAccess(nearest, constants.W_OK)
        ? ok("bus", `${name} will be made by the first command that needs it`)
        : failure(
          "bus",
          `${name} cannot be made in ${nearest}`,
          "Point IAB_HOME at a folder that you may write.",
        ),
    ];
  return { findings: [...findings, checkFileSystem(nearest), ...checkLayout(session)], answers: true };
}

/** Warns of a second bus or a misplaced roster, which a repository without a plain `.git` folder may have. */
function checkLayout({ project, location }: Session): Finding[] {
  const { dataDir, dir, otherBusKeys, rosterPath } = project;
  const findings = (location.source === "project" ? otherBusKeys : []).map((key) => {
    const other = busFileFor(key, dataDir);
    return warning(
      "bus",
      `this project has a second bus, ${other}, which some of its folders may use`,
      `Look at it with --db. Then move the folder of the bus that you no longer need out of ${
        dirname(dirname(other))
      }.`,
    );
  });
  const rosterDir = rosterPath && realPath(dirname(rosterPath));
  if (!rosterDir || findRepository(rosterDir, dataDir)?.gitDir !== rosterDir) return findings;
  const cause = `${rosterPath} is inside the git folder, so agents are launched there`;
  return [...findings, warning("roster", cause, `Move it into a work tree, such as ${dir}.`)];
}

function checkIntegrity(path: string, name: string): Finding {
  let verdict;
  try {
    verdict = String(
      withDatabase(path, {}, (bus) => bus.prepare("PRAGMA integrity_check(1)").get()?.integrity_check),
    );
  } catch (error) {
    verdict = messageOf(error);
  }
  return verdict === "ok" ? ok("bus", `${name} passes SQLite's integrity check`) : failure(
    "bus",
    `${name} is damaged: ${verdict.replaceAll("\n", " ")}`,
    "Stop what uses it. Restore a backup, or move it aside and salvage it with sqlite3's .recover command.",
  );
}

function checkAccess(path: string): Finding[] {
  // Windows has access lists, which the mode does not show.
  if (process.platform === "win32") return [];
  const [file, folder] = [statSync(path).mode, statSync(dirname(path)).mode];
  const risk = "whoever writes the bus steers agents that run commands";
  const findings = [
    !mayAccess(path, constants.W_OK) &&
    failure("bus", `you may not write ${path}`, `chmod 600 ${shellWord(path)}`),
    (file & 0o077) !== 0 &&
    warning("bus", `others may open ${path}, and ${risk}`, `chmod 600 ${shellWord(path)}`),
    (folder & 0o022) !== 0 &&
    warning("bus", `others may write its folder, and ${risk}`, "Keep the bus in a folder of mode 700."),
  ].filter((finding) => finding !== false);
  return findings.length > 0 ? findings : [ok("bus", "only you may open it")];
}

function checkFileSystem(path: string): Finding {
  const shared = sharedFileSystem(path);
  return shared === undefined ? ok("bus", "its file system is not one known to be shared") : warning(
    "bus",
    `it is on a shared file system (${shared}), where SQLite's locks are unsafe`,
    "Point IAB_HOME at a local disk, and use a hub to span machines.",
  );
}

async function checkDoorbell(path: string): Promise<Finding> {
  const [doorbell, alarm] = [new Doorbell(path), new Alarm()];
  let rang = false;
  const stopListening = doorbell.listen(() => {
    rang = true;
    alarm.ring();
  });
  doorbell.ring();
  if (stopListening) await alarm.wait(DOORBELL_WAIT);
  stopListening?.();
  return rang ? ok("bus", "its doorbell rings") : warning(
    "bus",
    "its doorbell does not ring, so waits fall back to polling",
    `Check that ${doorbell.path} is a file that you may write. On Linux, raise fs.inotify.max_user_instances.`,
  );
}

/** What this machine keeps about its hub. Whether the hub answers is the bus's check. */
export function checkPairing({ project, location }: Session): Finding[] {
  const pairing = readPairing(project.dataDir);
  if (!pairing) return [];
  const paired = `this machine is paired with ${pairing.url} as ${pairing.machine}`;
  return [
    location.kind === "hub" ? ok("hub", paired) : warning(
      "hub",
      `${paired}, but commands here use another bus`,
      "To use the hub, drop --db and unset IAB_DB, ORCHESTRATOR_DB and IAB_HUB.",
    ),
  ];
}

export function checkImports({ surroundings, project }: Session): Finding[] {
  return filesToImport(surroundings, project).map((file) =>
    warning(
      "bus",
      `${OTHER_TOOL} has a database for this project, ${file}, which has not been imported`,
      `Run: ${surroundings.program} import`,
    )
  );
}
