// From a file, or the text of `iab do`, to all that is needed to check or start a plan. It changes nothing.
import { basename, dirname, join, parse, relative, resolve, sep } from "node:path";
import { BusError, messageOf } from "../../base/errors.ts";
import { harnessOf } from "../../base/names.ts";
import { quoted, titleOf } from "../../base/words.ts";
import { Checkout } from "../../git/checkout.ts";
import { findGit, rethrowIfKilled } from "../../git/git.ts";
import { Repository } from "../../git/repository.ts";
import { type Environment, kindAt, realPath } from "../../project/folders.ts";
import { readTextFile } from "../../project/text.ts";
import type { PlanConfig, PlanSource } from "../folder.ts";
import { hashOfText, nameFrom } from "../names.ts";
import { refuseCheckoutPaths } from "./checks.ts";
import { readPlanFile, type WrittenPlan } from "./plan-file.ts";
import { type ResolvedPlan, resolvePlan, type ResolveSite } from "./resolve.ts";
import { planError } from "./settings.ts";

export interface LoadedPlan extends ResolvedPlan {
  source: PlanSource;
  /** What follows `plan run` in the command that resumes it. */
  resumeWords: string[];
  checkout: Checkout;
  repository: Repository;
  config: PlanConfig;
}

export interface LoadSite extends ResolveSite {
  cwd: string;
  env: Environment;
  /** What the plan of this name was last run from. */
  savedSource?(name: string): PlanSource | undefined;
}

export async function loadPlan(
  given: PlanSource,
  givenName: string | undefined,
  site: LoadSite,
): Promise<LoadedPlan> {
  const { cwd, env, roster } = site;
  const agents = roster.entries.map(({ name }) => harnessOf(name));
  const written = "file" in given
    ? readPlanFile(given.file, site.program, site.warn, agents, given.groups)
    : oneTaskPlan(given);
  const file = "file" in given ? realPath(resolve(cwd, given.file)) : undefined;
  const fallback = "file" in given ? nameOfFile(resolve(cwd, given.file), written) : nameOfJob(given.text);
  const plan = resolvePlan(written, { given: givenName, fallback }, site);
  const { name, settings } = plan;
  const saved = site.savedSource?.(name);
  const groups = "file" in given && given.groups;
  if (!groups && saved && "file" in saved && saved.groups && saved.file === file) {
    return loadPlan({ ...given, groups: true }, givenName, { ...site, warn() {} });
  }

  const git = await findGit(env, cwd);
  const around = (folder: string) => Checkout.around(folder, git, env);
  const ofRoster = await around(dirname(roster.path)).catch(rethrowIfKilled);
  const { checkout } = await around(cwd).catch((error) =>
    rethrowIfKilled(error) ?? ofRoster ?? Promise.reject(notInRepository(cwd, error))
  );
  const { gitDir, top } = checkout.place;
  const prefix = ofRoster?.checkout.place.gitDir === gitDir ? ofRoster.prefix : undefined;
  const inRepository = file?.startsWith(top + sep) ? relative(top, file).replaceAll(sep, "/") : undefined;
  const config: PlanConfig = {
    name,
    gitDir,
    top,
    roster: realPath(roster.path),
    prefix: prefix ?? "",
    planFile: inRepository,
    shared: written.shared,
    setup: settings.setup ?? "",
    verify: settings.verify ?? "",
    titles: plan.tasks.map(({ id, title }) => [id, title]),
    taskVerify: written.tasks.flatMap(({ id, keys }) => keys.verify?.value ? [[id, keys.verify.value]] : []),
    protect: [
      ...prefix === undefined ? [] : [`:(top,literal)${prefix}${basename(roster.path)}`],
      ...(settings.protect ?? []).flatMap((pattern) => pathspecsFor(pattern, prefix ?? "")),
    ],
    copy: settings.copy ?? includedPatterns(top),
    env: settings.env,
    sandbox: settings.sandbox === "on",
    writable: settings.writable,
    allow: settings.allow,
    tests: settings.tests?.flatMap((pattern) => pathspecsFor(pattern, prefix ?? "")),
    evidence: settings.evidence === "on",
    hooks: settings.hooks === "on",
    sign: settings.sign === "on",
    timeoutSeconds: settings.timeout,
    verifyTimeoutSeconds: settings.verify_timeout,
  };
  await refuseCheckoutPaths(plan, checkout, env);
  return {
    ...plan,
    checkout,
    config,
    repository: new Repository(gitDir, git, env),
    source: file ? { ...given, file } : given,
    resumeWords: file
      ? [file, ...givenName === undefined ? [] : ["--name", name], ...groups ? ["--groups"] : []]
      : [name],
  };
}

/** The commit that a new plan starts from. */
export async function resolveBase({ checkout, settings: { base }, written }: LoadedPlan): Promise<string> {
  const commit = await checkout.resolve(base);
  if (commit) return commit;
  if (base === "HEAD") {
    throw planError(checkout.place.top, "the repository has no commit yet", "make one first.");
  }
  throw planError(
    written.locate("base"),
    `base is ${quoted(base)}, which names no commit`,
    "name a branch or a tag.",
  );
}

function oneTaskPlan({ text, agents, verify }: Extract<PlanSource, { text: string }>): WrittenPlan {
  const [first = "", ...rest] = text.trim().split(/\r?\n/);
  if (first === "") throw new BusError("usage", "TEXT is empty. Say what is to be done.");
  const title = titleOf(first);
  const keys = {
    agent: agents ? { value: agents, line: 0 } : undefined,
    verify: verify ? { value: verify, line: 0 } : undefined,
  };
  const task = {
    id: "1",
    title,
    text: (title === first.trim() ? rest.join("\n") : text).trim(),
    place: "the task",
    after: [],
    isDone: false,
    keys,
  };
  return {
    shape: "task headings",
    path: "the task",
    settings: {},
    locate: () => "the roster",
    shared: "",
    tasks: [task],
  };
}

/** Tools call every feature's list `tasks.md`, in a folder that is named after the feature. */
function nameOfFile(path: string, { shape }: WrittenPlan): string {
  const { name, dir } = parse(path);
  return nameFrom(
    shape === "checklist" && /[\\/](specs|changes)[\\/][^\\/]+$/.test(dir) ? basename(dir) : name,
  );
}

/** The same text gives the same name, so that repeating the command resumes it. */
export function nameOfJob(text: string): string {
  const opening = text.trim().toLowerCase().split(/\s+/).slice(0, 5).join(" ").slice(0, 40);
  return `${nameFrom(opening.toWellFormed())}-${hashOfText(text.trim()).slice(0, 4)}`;
}

/** As in `.gitignore`, a pattern with no slash before its end matches at any depth, and a folder has its files. */
function pathspecsFor(pattern: string, prefix: string): string[] {
  const bare = pattern.replace(/\/$/, "");
  const anchored = bare.includes("/") ? prefix + bare.replace(/^\.?\//, "") : `**/${bare}`;
  return [anchored, `${anchored}/**`].map((glob) => `:(top,glob)${glob}`);
}

function includedPatterns(top: string): string[] {
  const path = join(top, ".worktreeinclude");
  const lines = kindAt(path) === "file" ? readTextFile(path, 1024 * 1024).split(/\r\n?|\n/) : [];
  return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
}

function notInRepository(cwd: string, error: unknown): BusError {
  return new BusError(
    "invalid",
    `a plan needs a git checkout, and ${cwd} is not in one (${messageOf(error).replace(/\.$/, "")}). ` +
      "Run it in your project, or make one with: git init",
  );
}
