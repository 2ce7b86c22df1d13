import { dirname } from "node:path";
import { messageOf, ProblemError } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { quoted } from "../../base/words.ts";
import type { Environment } from "../../project/folders.ts";
import type { Roster } from "../../project/roster.ts";
import { secretsOfProcess } from "../../project/secrets.ts";
import type { Alert } from "./wording.ts";
import {
  describeExit,
  endTree,
  exitOf,
  outputDrained,
  startTree,
} from "../../runner/process/process-tree.ts";
import { Tail } from "../../runner/process/tail.ts";

const TIME_LIMIT = 30 * SECOND;
const KEPT_OUTPUT_BYTES = 500;

/** Runs the roster's `alert` in the roster's folder. Returns what went wrong, if anything did. */
export async function runAlertCommand(
  roster: Roster,
  env: Environment,
  alert: Alert,
): Promise<string | undefined> {
  const [argv, id] = [roster.alert!.command, uniqueId()];
  const secrets = secretsOfProcess(env, roster);
  const over = new AbortController();
  try {
    const command = { argv, cwd: dirname(roster.path), env: { ...env, IAB_ALERT: id } };
    const { child, tree } = await startTree(command, `IAB_ALERT=${id}`);
    const output = new Tail(KEPT_OUTPUT_BYTES);
    const filter = secrets.filter((chunk) => output.add(chunk));
    for (const stream of [child.stdout!, child.stderr!]) stream.on("data", filter.write);
    child.stdin!.end(`${JSON.stringify(secrets.maskFields(alert))}\n`);
    const exit = await Promise.race([exitOf(child), sleep(TIME_LIMIT, over.signal)]);
    if (!exit) await endTree(tree, SECOND);
    await outputDrained(child);
    filter.end();
    if (exit?.code === 0) return undefined;
    const lastLine = output.bytes().toString().replaceAll("\0", "").trim().split("\n").at(-1);
    const ending = exit ? describeExit(exit) : `no end after ${TIME_LIMIT / SECOND} s`;
    return `${quoted(argv[0])}: ${ending}${lastLine ? ` (${lastLine})` : ""}`;
  } catch (error) {
    const cause = error instanceof ProblemError ? error.problem.cause : messageOf(error);
    return cause.slice(0, KEPT_OUTPUT_BYTES);
  } finally {
    over.abort();
  }
}
