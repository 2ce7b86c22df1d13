// Tests the commit that a plan starts from. If it fails only for what iab keeps from commands, finds out what they need.
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { removeFolder } from "../../git/work-tree.ts";
import { type Environment, foldersUpFrom, homeFolder, kindAt } from "../../project/folders.ts";
import { runMarker } from "../../runner/keeper/job.ts";
import { endTree } from "../../runner/process/process-tree.ts";
import { findSandbox } from "../../runner/sandbox.ts";
import { processExists } from "../../runtime/process-exists.ts";
import type { PlanConfig } from "../folder.ts";
import { hashOfText } from "../names.ts";
import { NO_TASK } from "../state/steps.ts";
import { forTheLog, readCommit, trailersOf } from "../steps/commit.ts";
import { type HookSite, runCommitMsg, runPreCommit } from "../steps/hooks.ts";
import { type CommandFailure, StepTree } from "../steps/step-tree.ts";
import { withheldNames } from "./environment.ts";
import { keyRules } from "./sandbox-rules.ts";
import { shellFor, type ShellSite } from "./shell.ts";

/** The base is tested outside any step, and steps' slots count from 1. */
const BASE_SLOT = "0";
const REFUSED_WRITE = /^.*(read-only file system|operation not permitted).*$/gim;
/** How git, shells, Node, npx and Python say that a hook's program is missing. */
const CANNOT_START =
  /\(exit 12[67]\)|cannot (run|exec|find (module|package))|missing packages|determine executable|no module named/i;

interface BaseTest extends Pick<ShellSite, "site" | "bus" | "secrets" | "env"> {
  interrupt: AbortSignal;
  note(message: string): void;
}

/** One thing more for the commands, as the plan would say it. */
type Grant = [key: "env" | "writable", value: string] | [key: "sandbox", value: "off"];

/** Its tree is named after this process, so that a later start can clear up after one that was killed. */
export async function testBase(
  { site, interrupt, note, ...rest }: BaseTest,
  commit: string,
  base: string,
): Promise<{ failure: CommandFailure; remedy?: string } | undefined> {
  const { folder, config } = site;
  const runOf = (pid: number | string) => `base-${hashOfText(folder.path).slice(0, 8)}-${pid}`;
  for (const entry of kindAt(folder.trees) ? readdirSync(folder.trees) : []) {
    const pid = /^base-(\d+)/.exec(entry)?.[1];
    if (pid === undefined || processExists(Number(pid))) continue;
    await endTree({ marker: runMarker(runOf(pid)) }, 0);
    await removeFolder(join(folder.trees, entry));
  }
  const treeWith = (grants: Grant[]) => {
    const shell = shellFor({
      ...rest,
      site: { ...site, config: granted(config, grants) },
      lock: { stopping: interrupt, record: () => Promise.resolve() },
      run: runOf(process.pid),
      env: { ...rest.env, IAB_PLAN: config.name, IAB_SLOT: BASE_SLOT },
    });
    return new StepTree(site, `base-${process.pid}`, shell);
  };
  const hookFailureIn = (tree: StepTree) => tryHooks({ ...site, tree, context: { base } }, commit);
  const passesWith = async (grants: Grant[]) => {
    const tree = treeWith(grants);
    return !(await tree.prepare(commit, { cold: true }) ??
      await tree.verify([config.verify].filter(Boolean)) ?? await hookFailureIn(tree));
  };
  const tree = treeWith([]);
  try {
    const failure = await tree.testTip(commit) ?? await hookFailureIn(tree);
    // An agent's code never gets more than the plan allows, and a command that was killed lacked nothing.
    const mayLack = failure && !failure.isKilled && commit === base;
    const grants = mayLack ? possibleGrants(config, rest.env, failure) : [];
    if (!failure || grants.length === 0) return failure && { failure };
    note("the base fails, so it is tried as your terminal would run it: unconfined, and with every variable");
    if (!await passesWith(grants)) return { failure };
    // That run may have installed all that was missing.
    if (await passesWith([])) return void await tree.learnOutputs();
    note("it passes that way, so further runs will show what it needs");
    return { failure, remedy: remedyFor(granted(config, await fewest(grants, passesWith)), config) };
  } finally {
    await tree.remove();
  }
}

/** Finds a hook that no task could satisfy. A commit-msg hook may rightly refuse the user's last message. */
async function tryHooks(site: HookSite, commit: string): Promise<CommandFailure | undefined> {
  const nothing = { base: commit, commit };
  const { failure } = await runPreCommit(site, nothing);
  if (failure) return failure;
  const { message } = await readCommit(site.repository, site.context.base);
  const trailers = trailersOf({
    ...site,
    context: { ...NO_TASK, key: "", task_id: `${site.config.name}/1` },
  });
  const ofIab = (await runCommitMsg(site, nothing, `${forTheLog(message)}\n\n${trailers}`)).failure;
  if (!ofIab || ofIab.timed_out || CANNOT_START.test(ofIab.text)) return ofIab;
  if ((await runCommitMsg(site, nothing, message)).failure) return undefined;
  const cause = "It accepts your last message, but not with iab's trailers in the place of yours.";
  return { ...ofIab, text: `${ofIab.text}\n${cause}` };
}

/** All that the commands are denied and might need, with the least first. */
function possibleGrants(config: PlanConfig, env: Environment, { text }: CommandFailure): Grant[] {
  const variables = withheldNames(env, config).sort().map((name): Grant => ["env", name]);
  if (!config.sandbox || !findSandbox(env).sandbox) return variables;
  const home = homeFolder(env);
  const refused = (text.match(REFUSED_WRITE) ?? []).flatMap((line) =>
    line.match(/(?<![\w.])\/[^\s'"`‘’:,()]+/g) ?? []
  )
    // A write needs its folder, but the home folder is too much to give.
    .map((path) => [...foldersUpFrom(path)].find((up) => kindAt(up) === "folder" || dirname(up) === home)!)
    .filter((path) => !`${home}/`.startsWith(join(path, "/")));
  const paths = new Set([...refused, ...keyRules(env, config).map(({ path }) => path)]);
  const short = (path: string) => path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  return [...variables, ...[...paths].map((path): Grant => ["writable", short(path)]), ["sandbox", "off"]];
}

function granted(config: PlanConfig, grants: Grant[]): PlanConfig {
  const values = (wanted: Grant[0]) => grants.filter(([key]) => key === wanted).map(([, value]) => value);
  return {
    ...config,
    env: [...config.env ?? [], ...values("env")],
    writable: [...config.writable ?? [], ...values("writable")],
    sandbox: config.sandbox && values("sandbox").length === 0,
  };
}

/** Halves a list that is known to be enough, until none of it can be left out. Earlier items are preferred. */
async function fewest(enough: Grant[], passes: (grants: Grant[]) => Promise<boolean>): Promise<Grant[]> {
  if (enough.length === 1) return enough;
  const [first, second] = [enough.slice(0, enough.length / 2), enough.slice(enough.length / 2)];
  if (await passes(first)) return fewest(first, passes);
  const ofSecond = await fewest(second, (some) => passes([...first, ...some]));
  if (await passes(ofSecond)) return ofSecond;
  return [...await fewest(first, (some) => passes([...some, ...ofSecond])), ...ofSecond];
}

function remedyFor(needed: PlanConfig, config: PlanConfig): string {
  const grew = (key: "env" | "writable") => needed[key]!.length > (config[key]?.length ?? 0);
  const changes = [
    grew("env") && ["with a variable that iab withholds", `env: [${needed.env!.join(", ")}]`],
    grew("writable") &&
    ["with access to a path outside the sandbox", `writable: ${JSON.stringify(needed.writable)}`],
    needed.sandbox !== config.sandbox && ["outside the sandbox", "sandbox: off"],
  ].filter((change) => !!change);
  return `It passes only ${
    changes.map(([cause]) => cause).join(" and ")
  }. If the agents' code may have that too, ` +
    `write in the plan's front matter: ${changes.map(([, line]) => line).join(" and ")}`;
}
