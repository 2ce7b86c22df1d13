// Reads a project's GitHub Actions workflows as the jobs that check a change.
import { data, Evaluator, Lexer, Parser } from "@actions/expressions";
import * as yaml from "js-yaml";
import * as v from "valibot";
import { orUndefined } from "../../base/errors.ts";
import { isObject, valueAt } from "../../project/json.ts";
import type { ProjectFiles } from "./project-files.ts";

/** A job, with one combination of its matrix. An expression whose value is unknown stays as it was written. */
export interface Job {
  /** The workflow's file and the job's id. */
  source: string;
  runner: string;
  steps: Step[];
  hasServices: boolean;
}

export type Step = { run: string; uses: string; dir: string; env: Values };
type Values = Record<string, unknown>;
type Context = { env: Values; inputs: Values; matrix?: Values; github?: Values; runner?: Values };

const FOLDER = ".github/workflows";
const MOST_COMBINATIONS = 256;
const MOST_NESTING = 4;

const text = v.fallback(v.string(), "");
const values = v.fallback(v.record(v.string(), v.unknown()), {});
const common = { if: v.optional(v.unknown()), uses: text, with: values, env: values };
const step = v.looseObject({ ...common, run: text, "working-directory": text });
const steps = v.optional(v.array(step), []);
const job = v.looseObject({ ...common, steps });
const workflow = v.looseObject({ env: values, jobs: v.record(v.string(), job) });

export function readWorkflows(files: ProjectFiles): { jobs: Job[]; unreadable: string[] } {
  const unreadable: string[] = [];
  const load = <Schema extends v.GenericSchema>(schema: Schema, path: string) => {
    // Unlike YAML, GitHub lets a list's closing bracket stand under its key.
    const source = files.read(path).replace(/^ *\]/gm, " $&");
    const loaded = orUndefined(() => v.parse(schema, yaml.load(source)));
    if (!loaded) unreadable.push(path);
    return loaded;
  };

  /** `given` has the inputs of a reusable workflow, which another one calls. */
  function jobsIn(name: string, given?: Values, depth = 0): Job[] {
    const flow = load(workflow, `${FOLDER}/${name}`);
    if (!flow || depth > MOST_NESTING || !(given || checksChanges(flow.on))) return [];
    const inputs = { ...defaultsOf(valueAt(flow.on, ["workflow_call", "inputs"])), ...given };
    return Object.entries(flow.jobs).flatMap(([id, job]) =>
      combinations(valueAt(job, ["strategy", "matrix"])).flatMap((matrix) => {
        const context = withEnv({ env: {}, inputs, matrix }, { ...flow.env, ...job.env });
        if (!counts(job, context, ["pull_request", "push"])) return [];
        if (job.uses.startsWith(`./${FOLDER}/`)) {
          return jobsIn(job.uses.split("/").pop()!, fillAll(job.with, context), depth + 1);
        }
        const at = ["defaults", "run", "working-directory"];
        const dir = String(valueAt(job, at) ?? valueAt(flow, at) ?? ".");
        return {
          source: `${name}, job ${id}`,
          runner: fill(String(job["runs-on"]), context),
          steps: stepsOf(job.uses ? [v.parse(step, { uses: job.uses })] : job.steps, context, dir),
          hasServices: "services" in job,
        };
      })
    );
  }

  /** With the steps of the project's own actions in their place. */
  function stepsOf(list: v.InferOutput<typeof steps>, outer: Context, dir: string, depth = 0): Step[] {
    return list.flatMap((step) => {
      const context = withEnv(outer, step.env);
      if (!counts(step, context, ["pull_request"])) return [];
      const given = fillAll(step.with, context);
      const path = [`${step.uses}/action.yml`, `${step.uses}/action.yaml`].find((path) => files.has(path));
      if (path && depth < MOST_NESTING) {
        const action = load(v.looseObject({ runs: v.object({ steps }) }), path);
        const inputs = { ...defaultsOf(action?.inputs), ...given };
        return stepsOf(action?.runs.steps ?? [], { ...context, inputs }, ".", depth + 1);
      }
      const run = step.uses.startsWith("actions-rs/cargo@")
        ? `cargo ${given.command} ${given.args ?? ""}`
        : step.run;
      const uses = `${step.uses} ${given.toolchain ?? ""}`.trim();
      return {
        run: fill(run, context),
        uses,
        dir: fill(step["working-directory"] || dir, context),
        env: context.env,
      };
    });
  }

  const names = files.list(FOLDER).filter((name) => /\.ya?ml$/i.test(name));
  return { jobs: names.flatMap((name) => jobsIn(name)), unreadable };
}

/** Whether a workflow's `on` starts it for pull requests or for pushes to a branch. */
function checksChanges(on: unknown): boolean {
  const events = isObject(on) ? Object.keys(on) : [on].flat();
  const types = valueAt(on, ["pull_request", "types"]);
  if (events.includes("pull_request") && /opened|synchronize/.test(String(types ?? "opened"))) return true;
  return events.includes("push") && (!valueAt(on, ["push", "tags"]) || !!valueAt(on, ["push", "branches"]));
}

/** Whether a job or step runs and has to pass. One whose condition is unknown is taken to run. */
function counts(item: Values, context: Context, events: string[]): boolean {
  const holds = (condition: unknown, event = "pull_request") =>
    evaluate(`!!(${String(condition).replace(/\$\{\{|\}\}/g, "")})`, {
      ...context,
      github: { event_name: event },
      runner: { os: "Linux" },
    });
  const condition = String(item.if ?? true).replace(/\bfailure\(\)/g, "false")
    .replace(/\b(success|always)\(\)|!\s*cancelled\(\)/g, "true");
  // Tests of who sent the change, or to which repository, say nothing about what is checked.
  const runs =
    /github\.(repository|actor|event\.)/.test(condition) && !/github\.(ref|event_name)/.test(condition) ||
    events.some((event) => holds(condition, event) !== "false");
  return runs && holds(item["continue-on-error"] ?? false) !== "true";
}

/** A matrix's combinations, the stable toolchain's first. One that is computed while CI runs is undefined. */
function combinations(matrix: unknown = {}): (Values | undefined)[] {
  if (!isObject(matrix)) return [undefined];
  const { include, exclude, ...axes } = matrix;
  const rows = (list: unknown) => [list].flat().filter(isObject);
  const fits = (row: Values, own: Values) =>
    Object.keys(axes).every((key) => !(key in row) || row[key] === own[key]);
  let all: Values[] = [{}];
  for (const [key, axis] of Object.entries(axes)) {
    all = all.flatMap((own) => [axis].flat().map((value) => ({ ...own, [key]: value }))).slice(
      0,
      MOST_COMBINATIONS,
    );
  }
  all = all.filter((own) => !rows(exclude).some((row) => fits(row, own)));
  if (Object.keys(axes).length === 0 && rows(include).length > 0) all = [];
  const extended = all.map((own) => Object.assign({}, own, ...rows(include).filter((row) => fits(row, own))));
  const added = rows(include).filter((row) => !all.some((own) => fits(row, own)));
  const isStable = (own: Values) => Number(Object.values(own).includes("stable"));
  return [...extended, ...added].sort((a, b) => isStable(b) - isStable(a));
}

function defaultsOf(inputs: unknown): Values {
  return Object.fromEntries(
    Object.entries(inputs ?? {}).map(([name, input]) => [name, valueAt(input, ["default"])]),
  );
}

function withEnv(context: Context, env: Values): Context {
  return { ...context, env: { ...context.env, ...fillAll(env, context) } };
}

function fillAll(given: Values, context: Context): Values {
  return Object.fromEntries(
    Object.entries(given).map((
      [key, value],
    ) => [key, typeof value === "string" ? fill(value, context) : value ?? ""]),
  );
}

function fill(template: string, context: Context): string {
  return template.replace(/\$\{\{(.*?)\}\}/gs, (whole, expression) => evaluate(expression, context) ?? whole);
}

/** Undefined if the value is known only while CI runs, as is that of a variable which an earlier step sets. */
function evaluate(expression: string, context: Context): string | undefined {
  if (expression.match(/(?<=\benv\.)\w+/g)?.some((name) => !(name in context.env))) return undefined;
  return orUndefined(() => {
    const known: data.Dictionary = JSON.parse(JSON.stringify(context), data.reviver);
    const names = known.pairs().map(({ key }) => key);
    const tree = new Parser(new Lexer(expression).lex().tokens, names, []).parse();
    return new Evaluator(tree, known).evaluate().coerceString();
  });
}
