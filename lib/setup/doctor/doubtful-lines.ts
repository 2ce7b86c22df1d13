import type { Problem } from "../../base/errors.ts";
import type { LineToCheck, OutputLines } from "../../clients/client.ts";
import { hasFlag } from "../../clients/common.ts";
import { clientOf, MODEL_RUNNERS, programNameOf } from "../../clients/list.ts";
import type { Job } from "../../runner/keeper/job.ts";
import type { Shim } from "../../runner/shim.ts";
import type { Launch } from "../../project/roster-schema.ts";

/** What is known to go wrong with this launch line. Most such lines fail and still exit 0. */
export function doubtsAbout(launch: Launch, job: Job, shim: Shim): Problem[] {
  // A worker's command needs no tools, and gets no prompt.
  if (launch.mode === "worker") return [];
  const client = clientOf(job.command.argv);
  const known = client ?? MODEL_RUNNERS.find(({ program }) => program === programNameOf(job.command.argv));
  const doubts = (known?.checkLine?.(lineToCheck(job, shim)) ?? []).filter((doubt) => !!doubt);
  const copy = client && `Copy the launch block from: ${job.caller.program} init --print ${client.id}`;
  const problems = doubts.map(({ cause, fix = copy }) => ({ cause, fix }));
  // A line that needs copying anyway gets the streaming words with the copy.
  return problems.length > 0 ? problems : silentLine(job.command.argv, client?.output);
}

/** A key that the launch block sets itself is meant. */
export function inheritedKey(launch: Launch, { command }: Job): Problem[] {
  const key = clientOf(command.argv)?.billedKey?.(command.env);
  if (!key || launch.env?.[key]) return [];
  return [{
    cause:
      `it inherits ${key}, so its runs are billed to that key and not to the subscription that it is signed in to`,
    fix: `To use the subscription, put this in its launch block: "env": {"${key}": null}`,
  }];
}

function silentLine(argv: string[], output: OutputLines | undefined): Problem[] {
  if (!output || output.streams.test(argv.join(" "))) return [];
  return [{
    cause: "its line works, but does not stream, so iab cannot show what it is doing or notice a stall",
    fix: `In its command, set the output format with: ${
      output.flags.map((word) => JSON.stringify(word)).join(", ")
    }`,
  }];
}

function lineToCheck({ command, location, caller }: Job, shim: Shim): LineToCheck {
  const { argv: [, ...args], cwd, env } = command;
  return {
    args,
    cwd,
    env,
    shim,
    has: (...flags) => hasFlag(args, ...flags),
    flagValue: (flag) =>
      args.find((word) => word.startsWith(`${flag}=`))?.slice(flag.length + 1) ??
        (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined),
    busIsFile: location.kind === "sqlite",
    onWindows: process.platform === "win32",
    iab: caller.program,
  };
}
