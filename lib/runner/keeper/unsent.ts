// Keeps an agent's result safe through an outage of the bus. `iab publish` saves it to a file until the bus has
// answered. If the agent gives up first, its keeper publishes the saved result before it closes the run.
import { createHash } from "node:crypto";
import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { BusError, hasCode } from "../../base/errors.ts";
import type { InputOf } from "../../bus/operations.ts";
import { kindAt, namesIn, writePrivateFile } from "../../project/folders.ts";
import { type Bus, isOutage } from "../../bus/client.ts";

// It lies among the agents' log folders, and no agent's name begins with a dot.
const FOLDER = ".unsent";

/** Calls `send` with the result saved under `logs`. If that folder is missing, no keeper runs here to deliver it. */
export async function publishInRun<Reply>(
  logs: string,
  run: string,
  result: InputOf<"publish">,
  send: () => Promise<Reply>,
): Promise<Reply> {
  const saved = kindAt(logs) === "folder" && !result.force ? save(logs, run, result) : undefined;
  if (saved === undefined) return send();
  let isAnswered = true;
  try {
    return await send();
  } catch (error) {
    if (!(error instanceof BusError) || !(isOutage(error) || hasCode(error, "upgrade_waits"))) throw error;
    isAnswered = false;
    const note =
      "The result is saved, and iab delivers it when this run has ended. Do not do the work again.";
    throw new BusError(error.code, `${error.message} ${note}`, { cause: error });
  } finally {
    if (isAnswered) rmSync(saved, { force: true });
  }
}

/** Publishes what the run has left, oldest first. Throws only if that should be tried again. */
export async function deliverUnsent(
  bus: Bus,
  logs: string,
  run: { id: string; agent: string },
): Promise<void> {
  const folder = join(logs, FOLDER);
  const paths = namesIn(folder).filter((name) => name.startsWith(prefixOf(run.id)) && name.endsWith(".json"))
    .map((name) => join(folder, name));
  const savedAt = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  for (const path of paths.sort((a, b) => savedAt(a) - savedAt(b))) {
    try {
      // The agent could have forged this file, so it is published under that agent's name and never forced.
      await bus.call("publish", {
        ...JSON.parse(readFileSync(path, "utf8")),
        agent: run.agent,
        force: false,
      });
    } catch (error) {
      // Any other refusal is the one that the agent would have got, such as a stale claim.
      if (isOutage(error) || hasCode(error, "newer_format")) throw error;
    }
    rmSync(path, { force: true });
  }
}

/** Returns the file's path. It is named after its content, so that a repeated call leaves one file. */
function save(logs: string, run: string, result: InputOf<"publish">): string | undefined {
  const json = JSON.stringify(result);
  const path = join(
    logs,
    FOLDER,
    `${prefixOf(run)}${createHash("sha256").update(json).digest("hex").slice(0, 16)}.json`,
  );
  try {
    writePrivateFile(path, json);
    return path;
  } catch {
    // A sandbox may forbid the write. The result is then sent without a saved copy.
    return undefined;
  }
}

function prefixOf(run: string): string {
  return `${encodeURIComponent(run)}@`;
}
