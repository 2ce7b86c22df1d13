// Running a plan's `setup` and `verify`.
import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { toMs } from "../../base/time.ts";
import type { PlanConfig } from "../folder.ts";
import type { PlanSite, Shell } from "../steps/step-tree.ts";
import { StepEnded } from "../steps/step.ts";
import type { Environment } from "../../project/folders.ts";
import type { Secrets } from "../../project/secrets.ts";
import { execute } from "../../runner/keeper/execute.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import type { RunLock } from "../../runner/keeper/run-lock.ts";
import { Tail } from "../../runner/process/tail.ts";
import { commandEnvironment, withheldNames } from "./environment.ts";
import { refuseOtherCode } from "./other-code.ts";
import { inStrictShell } from "./strict-shell.ts";

const KEPT_OUTPUT_BYTES = 8 * 1024;

export interface ShellSite {
  site: PlanSite;
  secrets: Secrets;
  lock: Pick<RunLock, "stopping" | "record">;
  /** Marks the command's processes. */
  run: string;
  env: Environment;
  onOutput?(chunk: Buffer): void;
}

/** The shell throws `Unsound` for a command that it refuses to run. */
export function shellFor({ site, secrets, lock, run, env: given, onOutput }: ShellSite): Shell {
  const { config } = site;
  return async (command, cwd) => {
    const tree = resolve(cwd, config.prefix.replace(/[^/]+/g, ".."));
    const env = { ...commandEnvironment(given, config, tree), PWD: cwd, IAB_RUN: run };
    await refuseOtherCode(site, command, { cwd, env, tree });
    const tail = new Tail(KEPT_OUTPUT_BYTES);
    onOutput?.(Buffer.from(`$ ${secrets.mask(command)}\n`));
    const { outcome, detail } = await execute(lock, runMarker(run), {
      command: inStrictShell(command, cwd, env),
      input: "",
      timeoutMs: toMs(config.verifyTimeoutSeconds),
      secrets,
      onOutput(chunk) {
        tail.add(chunk);
        onOutput?.(chunk);
      },
    });
    if (outcome === "stopped") throw new StepEnded({ outcome: "interrupted", text: detail });
    if (outcome === "ok") return undefined;
    // Colours may have divided a secret.
    const output = secrets.mask(stripVTControlCharacters(tail.bytes().toString()).replaceAll("\0", ""))
      .trim();
    return { command, text: `${tail.total > KEPT_OUTPUT_BYTES ? "…" : ""}${output}\n(${detail})`.trim() };
  };
}

/** To follow the failure of a command that passes in the user's own terminal. */
export function adviceOnWithheld(env: Environment, config: PlanConfig): string {
  const names = withheldNames(env, config).sort().join(", ");
  return names &&
    ` Commands get no variable that looks like a secret. If they need any of these, name it in the ` +
      `plan's front matter: env: [${names}]`;
}
