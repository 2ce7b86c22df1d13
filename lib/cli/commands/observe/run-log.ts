import { closeSync, openSync, readSync } from "node:fs";
import { BusError } from "../../../base/errors.ts";
import { sleep } from "../../../base/time.ts";
import type { Session } from "../../../connect/session.ts";
import { isLogOf, logPath } from "../../../launch/keeper/run-files.ts";
import { kindAt } from "../../../project/folders.ts";
import { printable } from "../../../reply/printable.ts";
import { isTerminal, STDOUT, writeExactly } from "../../output.ts";

const FOLLOW_EVERY = 100;

export async function printRunLog(
  { bus, project, location }: Session,
  id: string,
  follow: boolean,
): Promise<void> {
  let run = await bus.call("readRun", { id });
  const find = () =>
    [logPath(project.dataDir, location, run.agent, id), run.log]
      .find((path) => isLogOf(path, id) && kindAt(path) === "file");
  // A run is on record a moment before its keeper has opened the log.
  while (follow && !find() && run.ended_at === null && run.agent_pid === null) {
    await sleep(FOLLOW_EVERY);
    run = await bus.call("readRun", { id });
  }
  const path = find();
  if (!path) {
    throw new BusError(
      "not_found",
      `the log of run ${id} is not on this machine. It was ${run.log} on ${run.host}; old logs are removed.`,
    );
  }
  const file = openSync(path, "r");
  const [buffer, decoder] = [Buffer.allocUnsafe(65536), new TextDecoder()];
  try {
    for (;;) {
      for (let count; (count = readSync(file, buffer, 0, buffer.length, null)) > 0;) {
        const text = decoder.decode(buffer.subarray(0, count), { stream: true });
        writeExactly(STDOUT, isTerminal(STDOUT) ? printable(text) : text);
      }
      if (!follow || run.ended_at !== null) return;
      await sleep(FOLLOW_EVERY);
      run = await bus.call("readRun", { id });
    }
  } finally {
    closeSync(file);
  }
}
