// Running a plan's `setup` and `verify`.
import { stripVTControlCharacters } from "node:util";
import type { Shell } from "../../plan/steps/step-tree.ts";
import { StepEnded } from "../../plan/steps/step.ts";
import type { Environment } from "../../project/folders.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";
import { systemProgram } from "../../project/programs.ts";
import { execute } from "../keeper/execute.ts";
import { runMarker } from "../keeper/job.ts";
import type { RunLock } from "../keeper/run-lock.ts";
import type { Command } from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";

const KEPT_OUTPUT_BYTES = 8 * 1024;

export interface ShellSite {
  lock: Pick<RunLock, "stopping" | "record">;
  /** Marks the command's processes. */
  run: string;
  env: Environment;
  timeoutMs: number;
  onOutput?(chunk: Buffer): void;
}

export function shellFor({ lock, run, env, timeoutMs, onOutput }: ShellSite): Shell {
  return async (command, cwd) => {
    const tail = new Tail(KEPT_OUTPUT_BYTES);
    onOutput?.(Buffer.from(`$ ${command}\n`));
    const { outcome, detail } = await execute(lock, runMarker(run), {
      command: inShell(command, cwd, { ...withoutGitLocation(env), PWD: cwd, IAB_RUN: run }),
      input: "",
      timeoutMs,
      onOutput(chunk) {
        tail.add(chunk);
        onOutput?.(chunk);
      },
    });
    if (outcome === "stopped") throw new StepEnded({ outcome: "interrupted", text: detail });
    if (outcome === "ok") return undefined;
    const output = stripVTControlCharacters(tail.bytes().toString()).replaceAll("\0", "").trim();
    return { command, text: `${tail.total > KEPT_OUTPUT_BYTES ? "…" : ""}${output}\n(${detail})`.trim() };
  };
}

/** A command of several lines fails at the first line that does. */
function inShell(command: string, cwd: string, env: Environment): Command {
  if (process.platform !== "win32") {
    return { argv: ["/bin/sh", command.includes("\n") ? "-ec" : "-c", command], cwd, env };
  }
  const line = command.split("\n").filter((part) => part.trim()).join(" && ");
  // With /s, cmd drops the outer quotes and reads the rest as it was typed.
  return { argv: [systemProgram("cmd.exe"), "/d", "/s", "/c", `"${line}"`], cwd, env, isVerbatim: true };
}
