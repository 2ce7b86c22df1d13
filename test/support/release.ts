// Older versions of iab, built from this repository's history, to run beside the present build.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "./product.ts";

/** The commit of the last iab for each older format. */
const COMMITS = { 1: "6fdaa92", 2: "3b9a359" };
// Ignored by git, and inside the checkout, so that the old source finds the installed packages.
// @jridgewell/sourcemap-codec is installed only for their builds.
const CACHE = join(ROOT, "dist", "releases");

const hasHistory = spawnSync("git", ["cat-file", "-e", `${COMMITS[1]}^{commit}`], { cwd: ROOT }).status === 0;

/** Test options that skip in a shallow clone or an unpacked archive. */
export const needsRelease = { skip: !hasHistory && "this checkout has no history" };

/** The path of the release's built file. It is built once; test files that race each build it. */
export function releasedScript(format = 1) {
  const script = join(CACHE, `${COMMITS[format]}.mjs`);
  if (existsSync(script)) return script;
  mkdirSync(CACHE, { recursive: true });
  const source = mkdtempSync(join(CACHE, "source-"));
  try {
    const archive = execFileSync("git", ["archive", COMMITS[format]], { cwd: ROOT, maxBuffer: 2 ** 28 });
    execFileSync("tar", ["-x"], { cwd: source, input: archive });
    const deno = createRequire(import.meta.url)("deno/install_api.cjs").runInstall();
    execFileSync(deno, ["run", "-A", "--quiet", "build.ts"], { cwd: source });
    renameSync(join(source, "dist", "iab.mjs"), script);
  } finally {
    rmSync(source, { recursive: true, force: true });
  }
  return script;
}

/** The calls of a scratch project, made with the release instead: the same folder, home and bus. */
export function releaseIn(project, format = 1) {
  const withRelease = (call) => (...words) => {
    const options = typeof words.at(-1) === "object" ? words.pop() : {};
    return project[call](...words, { ...options, script: releasedScript(format) });
  };
  return Object.fromEntries(["start", "run", "ok", "json"].map((call) => [call, withRelease(call)]));
}
