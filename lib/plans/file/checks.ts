// What is wrong with a plan in this checkout, found before any agent is paid.
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { listSome, quoted } from "../../base/words.ts";
import type { Checkout } from "../../git/checkout.ts";
import { type Environment, kindAt, linkTarget } from "../../project/folders.ts";
import { findProgram } from "../../project/programs.ts";
import type { PlanConfig } from "../folder.ts";
import type { ResolvedPlan } from "./resolve.ts";
import { planError } from "./settings.ts";

type CheckedPlan = ResolvedPlan & { config: PlanConfig; checkout: Checkout };

/** Words that the shell deals with itself. */
const SHELL_WORDS =
  /^(cd|echo|exit|export|set|source|test|true|false|if|then|else|fi|for|while|do|done|case|exec|eval|command|call|[.:![{}])$/;

/** Folders that `setup` makes in each tree. */
const DEPENDENCIES = /(^|\/)(node_modules|\.?venv)(\/|$)/;

/** A command runs in a work tree, but by the checkout's path it would test the user's files and not the task's. */
export async function refuseCheckoutPaths(plan: ResolvedPlan, checkout: Checkout, env: Environment) {
  const { top } = checkout.place;
  // The checkout's own path comes first, since it may have spaces.
  const own = top.replace(/\W/g, "\\$&");
  const paths = new RegExp(`(?:${own}|(?<![\\w.$})/*-])/)[^\\s'"\`;:,&|()<>]*`, "g");
  for (const { place, command } of commandsOf(plan)) {
    const expanded = command.replace(/(?<![^\s=:])~(?=\/)|"?\$(HOME\b|\{HOME\})"?/g, () => env.HOME ?? "~");
    for (const [path] of expanded.replaceAll("\\ ", " ").matchAll(paths)) {
      const inside = pathWithin(top, linkTarget(path));
      if (inside === undefined || (inside !== "" && !await checkout.tracks(inside))) continue;
      throw planError(
        place,
        `${quoted(path)} is in your checkout, so the command would use your files and not the task's`,
        "write a relative path: commands run in a work tree, in the roster's folder.",
      );
    }
  }
}

/** One message for each thing that will not work as the plan's writer seems to expect. */
export async function warningsFor(plan: CheckedPlan, env: Environment): Promise<string[]> {
  const { settings, config, checkout, placeOf } = plan;
  const copied = config.copy.length > 0 ? await checkout.untrackedMatching(config.copy) : [];
  const warnings = await ignoredFilesNamed(plan, copied);
  for (const { place, command } of commandsOf(plan)) {
    const missing = programsIn(command).filter((program) => !findProgram(program, env, config.top));
    if (missing.length > 0) {
      warnings.push(`${place}: the command starts ${listSome(missing)}, which is not on PATH.`);
    }
  }
  if (settings.copy?.length && copied.length === 0) {
    warnings.push(`${placeOf("copy")}: copy matches no untracked file, so nothing is copied.`);
  }
  for (const pattern of settings.protect?.filter((pattern) => /^!|[\s{}]/.test(pattern)) ?? []) {
    if (kindAt(join(config.top, config.prefix, pattern))) continue;
    warnings.push(
      `${placeOf("protect")}: in ${
        quoted(pattern)
      }, "!", braces and spaces are part of a name. List plain patterns, with commas between them.`,
    );
  }
  const unset = settings.env?.filter((name) => /^\w+(=|$)/.test(name) && env[name] === undefined) ?? [];
  if (unset.length > 0) {
    const names = listSome(unset.map((name) => name.split("=")[0]!));
    warnings.push(
      `${placeOf("env")}: env only passes on variables by name. Set ${names} where you run the plan.`,
    );
  }
  const namesReviewer = plan.written.settings.reviewers ||
    plan.written.tasks.some(({ keys }) => keys.reviewer);
  if (namesReviewer && (settings.review === "off" || settings.review === "human")) {
    warnings.push(
      `${placeOf("review")}: review is ${settings.review}, so the plan's reviewers are not asked.`,
    );
  }
  return warnings;
}

/** A work tree has only what git tracks and what `copy` adds. */
async function ignoredFilesNamed(
  { written, config, checkout }: CheckedPlan,
  copied: string[],
): Promise<string[]> {
  const { top, prefix, planFile } = config;
  const ignored = await checkout.ignoredPaths();
  const folders = new Set([top, join(top, prefix), dirname(join(top, planFile ?? "plan.md"))]);
  const covers = (folder: string, path: string) => `${path}/`.startsWith(folder.replace(/\/?$/, "/"));
  const isUnseen = (path: string) =>
    path !== planFile && !DEPENDENCIES.test(path) && ignored.some((entry) => covers(entry, path)) &&
    !!kindAt(join(top, path)) && !copied.some((entry) => covers(path, entry) || covers(entry, path));
  const tasks = written.tasks.filter(({ isDone }) => !isDone);
  const texts = [
    { place: written.path, text: written.shared },
    ...tasks.map(({ place, title, text }) => ({ place, text: `${title}\n${text}` })),
  ];
  return texts.flatMap(({ place, text }) => {
    const paths = pathsIn(text).flatMap((word) =>
      [...folders].flatMap((folder) => pathWithin(top, resolve(folder, word)) || [])
    );
    const unseen = [...new Set(paths)].filter(isUnseen);
    if (unseen.length === 0) return [];
    return `${place}: git ignores ${
      listSome(unseen)
    }, so no agent will see it. If one needs to, list it under ` +
      `"copy" in the front matter or in the roster's "plans": copy: ${unseen[0]}`;
  });
}

/** The words and quoted phrases that could be paths. */
function pathsIn(text: string): string[] {
  const phrases = [...text.matchAll(/([`"])([^`"\n]{1,200})\1/g)].map((match) => match[2]!);
  const words = text.split(/[\s`"'“”‘’()[\]<>*,;:#|]+/).map((word) => word.replace(/^@|[.!?]{1,3}$/g, ""));
  return [...new Set([...phrases, ...words.filter((word) => /[./]/.test(word))])];
}

/** With forward slashes. It is empty for the folder itself, and undefined for a path outside it. */
function pathWithin(folder: string, path: string): string | undefined {
  const parts = relative(folder, path).split(sep);
  return parts[0] === ".." || isAbsolute(parts.join(sep)) ? undefined : parts.join("/");
}

function commandsOf({ settings, written, placeOf }: ResolvedPlan): { place: string; command: string }[] {
  return [
    ...(["setup", "verify"] as const).map((key) => ({ place: placeOf(key), command: settings[key] ?? "" })),
    ...written.tasks.flatMap(({ place, keys: { verify } }) =>
      verify ? { place: verify.line ? `${written.path}:${verify.line}` : place, command: verify.value } : []
    ),
  ];
}

/** The programs that a command names without a path. One with a path may be made by `setup`. */
export function programsIn(command: string): string[] {
  const unquoted = command.replace(/'[^']*'|"[^"]*"|\d?[<>]&\d/g, "''");
  const firstWords = unquoted.split(/[\n;&|()]+/).map((part) =>
    part.trim().split(/\s+/).find((word) => !/^\w+=/.test(word)) ?? ""
  );
  return [...new Set(firstWords.filter((word) => /^[\w.+-]+$/.test(word) && !SHELL_WORDS.test(word)))];
}
