// Launch lines that circulate for these clients and fail, mostly at exit 0.
import { basename, resolve } from "node:path";
import type { Job } from "../../launch/keeper/job.ts";
import type { Shim } from "../../launch/shim.ts";
import { kindAt } from "../../project/folders.ts";
import type { Launch } from "../../project/roster-schema.ts";

export interface Doubt {
  cause: string;
  fix: string;
}

export function doubtsAbout(launch: Launch, job: Job, shim: Shim): Doubt[] {
  const { argv: [path = "", ...args], cwd, env } = job.command;
  const program = basename(path).toLowerCase().replace(/\.(exe|cmd|bat)$/, "");
  const has = (...flags: string[]) => args.some((word) => flags.includes(word.split("=")[0]!));
  const valueOf = (flag: string) =>
    args.find((word) => word.startsWith(`${flag}=`))?.slice(flag.length + 1) ??
      (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined);
  const line = args.join(" ");
  const iab = job.caller.program;
  const copy = `Copy the launch block from: ${iab} init --print ${program}`;
  const when = (holds: unknown, cause: string, fix = copy): Doubt[] => holds ? [{ cause, fix }] : [];
  // A worker's command needs no tools, and gets no prompt.
  if (launch.mode === "worker") return [];
  switch (program) {
    case "claude": {
      const allowsAll = /dangerously-skip-permissions|bypassPermissions/.test(line);
      const allowsIab = line.includes(shim.typed) || /mcp__iab|\bBash(\(\*\)|,| |$)/.test(line);
      return [
        ...when(!has("-p", "--print"), "without -p it is not told to run headless"),
        ...when(allowsAll, "it skips every permission check, so any task can run any command"),
        ...when(
          !allowsAll && !allowsIab && !has("--settings"),
          "no --allowedTools rule names {iab} or mcp__iab, so unless its settings allow them, the claim and " +
            "every MCP tool are denied, and it still exits 0",
        ),
      ];
    }
    case "codex": {
      const isUnconfined = /danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo/.test(line);
      return [
        ...when(!has("exec", "e"), "without exec it wants a terminal"),
        ...when(isUnconfined, "it has no sandbox, so any task can run any command"),
        ...when(
          !isUnconfined && job.location.kind === "sqlite" && !has("--add-dir"),
          "without --add-dir {bus_dir} the bus is read-only in its sandbox, so only the MCP tools can claim",
        ),
      ];
    }
    case "gemini": {
      const policy = valueOf("--policy");
      return [
        ...when(
          !has("--policy", "--allowed-tools", "--yolo", "-y") && valueOf("--approval-mode") !== "yolo",
          "without --policy it is offered neither the shell nor the MCP tools, and still exits 0",
        ),
        ...when(
          policy && !/^~|,/.test(policy) && !kindAt(resolve(cwd, policy)),
          `its policy ${policy} does not exist, so it is offered neither the shell nor the MCP tools`,
          `Run: ${iab} install gemini, and take the path from: ${iab} init --print gemini`,
        ),
      ];
    }
    case "opencode":
      return [
        ...when(!has("run"), "without run it wants a terminal"),
        ...when(
          / claim \*/.test(env.OPENCODE_PERMISSION ?? "") &&
            !env.OPENCODE_PERMISSION!.includes(JSON.stringify(shim.typed).slice(1, -1)),
          `its OPENCODE_PERMISSION names another launcher than this machine's ${shim.path}`,
        ),
      ];
    case "kimi":
      return when((valueOf("-p") ?? valueOf("--prompt")) === "-", "with -p it does not read standard input");
    case "codewhale":
      return when(
        args.includes("-") && !has("--prompt-file"),
        "it is reported to work, but version 0.9.10 takes - itself as the prompt",
      );
    case "ollama":
      return when(
        has("run"),
        "it only generates text, so it cannot claim",
        'Add "mode": "worker" to launch.',
      );
    default:
      return [];
  }
}
