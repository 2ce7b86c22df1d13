// Running a plan's `setup` and `verify`.
import { readdirSync, rmdirSync } from "node:fs";
import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { toMs } from "../../base/time.ts";
import type { PlanConfig } from "../folder.ts";
import type { PlanSite, Shell } from "../steps/step-tree.ts";
import { StepEnded } from "../steps/step.ts";
import type { BusLocation } from "../../project/bus-location.ts";
import { type Environment, kindAt } from "../../project/folders.ts";
import type { Secrets } from "../../project/secrets.ts";
import { execute, type Owner } from "../../runner/process/execute.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import type { Command } from "../../runner/process/process-tree.ts";
import { describeExit } from "../../runner/process/process-tree.ts";
import { Tail } from "../../runner/process/tail.ts";
import { findSandbox } from "../../runner/sandbox.ts";
import { commandEnvironment } from "./environment.ts";
import { refuseOtherCode } from "./other-code.ts";
import { sandboxRules, sandboxVariables } from "./sandbox-rules.ts";
import { inStrictShell } from "./strict-shell.ts";

/** How SIGKILL is reported, and how a shell passes it on. */
const KILLED = [describeExit({ code: null, signal: "SIGKILL" }), describeExit({ code: 137, signal: null })];
const KEPT_OUTPUT_BYTES = 8 * 1024;

export interface ShellSite {
  site: PlanSite;
  bus: BusLocation;
  secrets: Secrets;
  lock: Owner;
  /** The run's id, by which the command's processes are recognised. */
  run: string;
  env: Environment;
  onOutput?(chunk: Buffer): void;
}

/** The shell throws `Unsound` for a command that it refuses to run. */
export function shellFor({ site, bus, secrets, lock, run, env: given, onOutput }: ShellSite): Shell {
  const { config } = site;
  let found: ReturnType<typeof findSandbox> | undefined;
  return async (command, cwd, label) => {
    const tree = resolve(cwd, config.prefix.replace(/[^/]+/g, ".."));
    const { sandbox } = found ??= config.sandbox ? findSandbox(given) : {};
    const defaults = sandbox && sandboxVariables(config, given);
    const env = { ...defaults, ...commandEnvironment(given, config, tree), PWD: cwd, IAB_RUN: run };
    const confine = (plain: Command) =>
      sandbox?.confine(plain, sandboxRules(config, bus, given, tree)) ?? plain;
    await refuseOtherCode(site, command, { cwd, env, tree, confine });
    const tail = new Tail(KEPT_OUTPUT_BYTES);
    onOutput?.(Buffer.from(`${label ? `\n# ${label}\n` : ""}$ ${secrets.mask(command)}\n`));
    const { outcome, detail } = await execute(lock, runMarker(run), {
      command: confine(inStrictShell(command, cwd, env)),
      input: "",
      timeoutMs: toMs(config.verifyTimeoutSeconds),
      secrets,
      onOutput(chunk) {
        tail.add(chunk);
        onOutput?.(chunk);
      },
    });
    // The sandbox needs this folder, but a tree that has one counts as warm.
    if (kindAt(`${tree}.build`) && readdirSync(`${tree}.build`).length === 0) rmdirSync(`${tree}.build`);
    if (outcome === "stopped") throw new StepEnded({ outcome: "interrupted", text: detail });
    if (outcome === "ok") return undefined;
    // Masked again, since a colour code in the middle of a secret hid it from the first pass.
    const output = secrets.mask(stripVTControlCharacters(tail.bytes().toString()).replaceAll("\0", ""))
      .trim();
    const text = `${tail.total > KEPT_OUTPUT_BYTES ? "…" : ""}${output}\n(${detail})`.trim();
    return { command, text, timed_out: outcome === "timeout", isKilled: KILLED.includes(detail) };
  };
}

/** The arguments that run a command as `shellFor` does, from a script that an agent with `env` starts. */
export function asIabRunsIt(
  command: string,
  cwd: string,
  env: Environment,
  config: PlanConfig,
  tree: string,
) {
  const wanted = commandEnvironment(env, config, tree);
  const unset = Object.keys(env).filter((name) => !(name in wanted)).flatMap((name) => ["-u", name]);
  const set = Object.keys(wanted).filter((name) => wanted[name] !== env[name]).map((name) =>
    `${name}=${wanted[name]}`
  );
  return ["/usr/bin/env", ...unset, ...set, ...inStrictShell(command, cwd, wanted).argv];
}
