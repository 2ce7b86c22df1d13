// Puts a written plan together with the roster: who may take each task, and what the bus is to be told.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { harnessOf, isSharedQueue, nameProblem, normalName, sameHost } from "../../base/names.ts";
import { closest, listSome, quoted } from "../../base/words.ts";
import { taskId } from "../../bus/schemas.ts";
import { reportsCost } from "../../clients/list.ts";
import { isObject } from "../../project/json.ts";
import { entryFor, type Roster } from "../../project/roster.ts";
import { writersOf } from "../candidates.ts";
import { hashOfText, isPlanName, nameFrom } from "../names.ts";
import type { PlanTaskInput, PlanTerms } from "../state/inputs.ts";
import type { WrittenPlan } from "./plan-file.ts";
import type { WrittenTask } from "./reader.ts";
import { DEFAULT_SETTINGS, planError, readSettings, type Settings } from "./settings.ts";
import { listedNames } from "./task-keys.ts";

export interface ResolvedPlan {
  name: string;
  written: WrittenPlan;
  settings: Settings & Required<Pick<Settings, keyof typeof DEFAULT_SETTINGS>>;
  tasks: PlanTaskInput[];
  /** Everyone who may take any of its steps. */
  agents: string[];
  providers: Record<string, string>;
  /** Where a setting was given, for a message. */
  placeOf(key: keyof Settings): string;
}

export interface ResolveSite {
  roster: Roster;
  host: string;
  program: string;
  warn(message: string): void;
}

export function rosterSettings({ plans = {}, path }: Roster, warn: (message: string) => void): Settings {
  if (isObject(plans)) return readSettings(plans, () => `${path}: plans`, warn);
  throw planError(path, '"plans" must be an object such as {"verify": "npm test"}');
}

export function resolvePlan(
  written: WrittenPlan,
  names: { given?: string; fallback: string },
  site: ResolveSite,
) {
  const { roster } = site;
  const settings = { ...DEFAULT_SETTINGS, ...rosterSettings(roster, site.warn), ...written.settings };
  const placeOf = (key: keyof Settings) =>
    key in written.settings ? written.locate(key) : `${roster.path}: plans`;
  const name = (names.given ?? settings.name ?? names.fallback).normalize();
  if (!isPlanName(name)) {
    const place = names.given === undefined ? placeOf("name") : "--name";
    throw planError(place, `${quoted(name)} cannot name a plan and its branch`, `write "${nameFrom(name)}".`);
  }
  const everyone = launchableAgents(site);
  const listed = (key: "agents" | "reviewers") =>
    settings[key]?.map((agent) => requireLaunchable(agent, placeOf(key), site)) ?? everyone;
  const [writers, reviewers] = [listed("agents"), listed("reviewers")];
  const hasReviewers = settings.review === "agent" || settings.review === "any";
  const tasks = written.tasks.map((task): PlanTaskInput => {
    const named = (key: "agent" | "reviewer") => {
      const { value = "", line } = task.keys[key] ?? {};
      const place = line ? `${written.path}:${line}` : task.place;
      const agents = listedNames(value).map((agent) => requireLaunchable(normalName(agent), place, site));
      return agents.length > 0 ? [...new Set(agents)] : undefined;
    };
    const own = { agents: named("agent") ?? writers, reviewers: named("reviewer") ?? reviewers };
    checkTask(task, own, name, settings.review, site);
    const { id, title, text, after, keys } = task;
    return {
      id,
      after,
      agents: own.agents,
      reviewers: hasReviewers ? own.reviewers : [],
      title: [...title].slice(0, 200).join(""),
      text: `${title}\n\n${text}`.trimEnd(),
      fingerprint: fingerprintOf(task),
      tested: !!(settings.verify || keys.verify?.value),
    };
  });
  const agents = [...new Set(tasks.flatMap((task) => [...task.agents, ...task.reviewers]))];
  if (settings.budget_usd !== undefined) requireKnownCosts(agents, placeOf("budget_usd"), roster);
  const providers = agents.map((agent) => [agent, entryFor(roster, agent)!.provider])
    .filter((pair): pair is [string, string] => typeof pair[1] === "string")
    .map(([agent, provider]) => [agent, normalName(provider)]);
  return {
    name,
    written,
    settings,
    tasks,
    agents,
    placeOf,
    providers: Object.fromEntries(providers),
  } satisfies ResolvedPlan;
}

export function launchableAgents({ roster, host }: Pick<ResolveSite, "roster" | "host">): string[] {
  return roster.entries.map(({ name }) => entryFor(roster, name)!)
    .filter(({ name, launch }) =>
      !isSharedQueue(name) && launch && launch.mode !== "worker" && sameHost(launch.host ?? host, host)
    )
    .map(({ name }) => name);
}

function requireLaunchable(agent: string, place: string, site: ResolveSite): string {
  const { roster, host } = site;
  const spellings = [agent, harnessOf(agent), `${agent}@${roster.workspace}`];
  const broken = roster.problems.find(({ name }) => name !== undefined && spellings.includes(name));
  if (broken) throw new BusError("roster", broken.message);
  const entry = nameProblem(agent) ? undefined : entryFor(roster, agent);
  if (entry?.launch && sameHost(entry.launch.host ?? host, host)) return entry.name;
  const known = launchableAgents(site);
  const [meant] = entry ? [] : closest(agent, known);
  const cause = !entry
    ? `the roster has no agent ${quoted(agent)}`
    : entry.launch
    ? `only ${entry.launch.host} launches ${agent}, and a plan runs on one machine`
    : `${agent} has no launch block in the roster`;
  throw planError(
    place,
    cause,
    meant ? `write "${meant}".` : `name one of: ${listSome(known) || "(none has one)"}.`,
  );
}

function checkTask(
  { id, place }: WrittenTask,
  { agents, reviewers }: Pick<PlanTaskInput, "agents" | "reviewers">,
  plan: string,
  review: PlanTerms["review"],
  { roster, program }: ResolveSite,
): void {
  if (!v.is(taskId, `${plan}/${id}`)) {
    throw planError(
      place,
      `${quoted(id)} cannot be a task's id`,
      "use letters, digits and ._/@+=-, up to 128 together with the plan's name.",
    );
  }
  if (agents.length === 0) {
    throw planError(place, `no agent in ${roster.path} can be launched here`, `See: ${program} init --print`);
  }
  if (writersOf({ agents, reviewers }, review).length > 0) return;
  throw planError(
    place,
    `task ${id} has no possible reviewer, since ${harnessOf(agents[0]!)} may not review its own work`,
    'Allow another agent (a second roster entry with another model will do), or set "review: any" in the ' +
      'front matter or under "plans" in the roster.',
  );
}

function requireKnownCosts(agents: string[], place: string, roster: Roster): void {
  const unknown = agents.filter((agent) => {
    const { command, cost_per_run_usd } = entryFor(roster, agent)!.launch!;
    return cost_per_run_usd === undefined && !reportsCost(command);
  });
  if (unknown.length === 0) return;
  throw planError(
    place,
    `budget_usd cannot be kept, since iab cannot read the usage of ${listSome(unknown)}`,
    `Set launch.cost_per_run_usd for each in ${roster.path}, or leave them out of "agents" and "reviewers".`,
  );
}

/** Ticking a checkbox or changing white space is no edit. */
function fingerprintOf({ title, text, after, keys }: WrittenTask): string {
  const plain = (value = "") => value.replace(/\[[xX]\]/g, "[ ]").replace(/\s+/g, " ").trim().normalize();
  const names = (value = "") => listedNames(value.toLowerCase());
  const parts = [
    plain(title),
    plain(text),
    keys.after && after,
    names(keys.agent?.value),
    names(keys.reviewer?.value),
  ];
  return hashOfText(JSON.stringify([...parts, keys.verify?.value])).slice(0, 32);
}
