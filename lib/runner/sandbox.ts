// Confines a command with the operating system's sandbox: bubblewrap on Linux, Seatbelt on macOS.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Problem } from "../base/errors.ts";
import { type Environment, foldersUpFrom, kindAt, realPath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import type { Command } from "./process/process-tree.ts";

/** What a command may do at a path and below it. The longest path decides, and then the last rule. */
export interface PathRule {
  path: string;
  access: "write" | "read" | "none";
  /** What the command finds there instead. Seatbelt cannot do that: it allows a write, and refuses a read. */
  standIn?: string;
}

export interface Sandbox {
  name: string;
  /** What no rule covers can be read and not written. The network stays open. */
  confine(command: Command, rules: PathRule[]): Command;
}

const KINDS: Record<string, { name: string; program: string; wrap: typeof inBubblewrap; fix: string }> = {
  linux: {
    name: "bubblewrap",
    program: "bwrap",
    wrap: inBubblewrap,
    fix:
      "Install the package bubblewrap, and let it make user namespaces: Ubuntu needs an AppArmor profile for that.",
  },
  darwin: {
    name: "Seatbelt",
    program: "/usr/bin/sandbox-exec",
    wrap: inSeatbelt,
    fix: "Start iab outside any other sandbox.",
  },
};

/** This machine's sandbox, once it has been seen to confine a command, or else why there is none. */
export function findSandbox(env: Environment): { sandbox?: Sandbox; problem?: Problem } {
  const kind = KINDS[process.platform];
  if (!kind) {
    return { problem: { cause: "iab knows no sandbox for this system", fix: "On Windows, use WSL 2." } };
  }
  const { name, wrap, fix } = kind;
  const program = findProgram(kind.program, env, "/");
  if (!program) return { problem: { cause: `${name} is not installed`, fix } };
  const sandbox: Sandbox = { name, confine: (command, rules) => wrap(program, command, inOrder(rules)) };
  const fault = probe(sandbox);
  return fault ? { problem: { cause: `${name} does not work here (${fault})`, fix } } : { sandbox };
}

/** Tries each kind of access, and returns what went wrong. */
function probe(sandbox: Sandbox): string | undefined {
  const cwd = mkdtempSync(join(tmpdir(), "iab-probe-"));
  for (const name of ["read", "none"]) writeFileSync(join(cwd, name), "text\n");
  const script = "echo > new && read line < read && ! (echo > read) && ! (read line < none)";
  const { argv: [program, ...args] } = sandbox.confine({ argv: ["/bin/sh", "-c", script], cwd, env: {} }, [
    { path: cwd, access: "write" },
    { path: join(cwd, "read"), access: "read" },
    { path: join(cwd, "none"), access: "none" },
  ]);
  const { status, signal, stderr } = spawnSync(program!, args, { cwd, encoding: "utf8" });
  rmSync(cwd, { recursive: true });
  // That is no answer, and taking it for one would run a command unconfined.
  if (signal === "SIGKILL" || signal === "SIGTERM") throw new Error(`${program} was ended by ${signal}`);
  return status === 0 ? undefined : stderr?.trim().split("\n")[0] || "it confines nothing";
}

/** One rule for each real path that exists, with folders before what is in them. */
function inOrder(rules: PathRule[]): PathRule[] {
  const real = rules.filter(({ path }) => kindAt(path)).map((rule) => ({
    ...rule,
    path: realPath(rule.path),
  }));
  const byPath = new Map(real.map((rule) => [rule.path, rule]));
  // A folder with a rule of its own cannot be renamed, which would carry off a protected path inside it.
  for (const folder of real.flatMap(({ path }) => [...foldersUpFrom(path)])) {
    const above = [...foldersUpFrom(folder)].map((path) => byPath.get(path)).find(Boolean);
    if (above?.access === "write" && !above.standIn) byPath.set(folder, { ...above, path: folder });
  }
  return [...byPath.values()].sort((a, b) => a.path.length - b.path.length);
}

/**
 * Process ids stay the machine's, since suites that run at once name temporary files after them. The user namespace
 * keeps the command out of other processes' memory and variables.
 */
function inBubblewrap(program: string, { argv, cwd, env }: Command, rules: PathRule[]): Command {
  const mounts = rules.flatMap(({ path, access, standIn = path }) => {
    if (access !== "none") return [access === "write" ? "--bind" : "--ro-bind-try", standIn, path];
    return kindAt(path) === "folder" ? ["--tmpfs", path] : ["--dev-bind", "/dev/null", path];
  });
  const hidden = rules.filter(({ path, access }) => access === "none" && kindAt(path) === "folder");
  // These may lead into the tree, from which bubblewrap itself must load no library.
  const ofLoader = Object.keys(env).filter((name) => name.startsWith("LD_") && env[name]);
  const options = [
    ...["--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ...mounts,
    ...hidden.flatMap(({ path }) => ["--remount-ro", path]),
    ...ofLoader.flatMap((name) => ["--setenv", name, env[name]!]),
  ];
  const others = Object.entries(env).filter(([name]) => !ofLoader.includes(name));
  return { argv: [program, ...options, "--", ...argv], cwd, env: Object.fromEntries(others) };
}

/** The last line of a profile that matches decides. Paths are parameters, and so need no quoting. */
function inSeatbelt(program: string, command: Command, rules: PathRule[]): Command {
  const lines = rules.flatMap(({ access, standIn }, at) => {
    const mayRead = access === "write" || (access === "read" && !standIn);
    return [
      `(${mayRead ? "allow" : "deny"} file-read-data network-outbound (subpath (param "P${at}")))`,
      `(${access === "write" ? "allow" : "deny"} file-write* (subpath (param "P${at}")))`,
    ];
  });
  const profile = [
    '(version 1) (allow default) (deny file-write*) (allow file-write* (subpath "/dev"))',
    ...lines,
  ];
  const paths = rules.flatMap(({ path }, at) => ["-D", `P${at}=${path}`]);
  return { ...command, argv: [program, "-p", profile.join("\n"), ...paths, ...command.argv] };
}
