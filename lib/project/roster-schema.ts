// What a roster entry may hold. The transforms accept the forms that people type for the same thing.
import * as v from "valibot";
import { nameProblem, normalName } from "../base/names.ts";
import { parseDuration } from "../base/time.ts";
import { BUDGET_PERIODS, WAKE_KINDS } from "../bus/caller.ts";
import { agentName, dollars, leaseSeconds, waitSeconds, wholeNumber } from "../bus/schemas.ts";

/** Valid JSON, but with `\n` or `\t` where a Windows path had a backslash. */
const MANGLED_PATH =
  /[\b\f]|(^|=)([A-Za-z]:|\.{1,2}|~)[\n\r\t]|^[^ ]*[^\s;&|][\n\r\t][^ ]*\.[A-Za-z0-9]{1,4}$/;
export const BACKSLASH_PROBLEM = {
  cause: "looks like a Windows path with single backslashes",
  fix: 'write "C:/tools" or "C:\\\\tools"',
};
const SINGLE_BACKSLASH = `${BACKSLASH_PROBLEM.cause}; ${BACKSLASH_PROBLEM.fix}`;

/** Runs `loosen` before `schema`. A JSON Schema made with `typeMode: "output"` shows `schema` alone. */
export function loosely<Schema extends v.GenericSchema>(loosen: (given: unknown) => unknown, schema: Schema) {
  return v.pipe(v.unknown(), v.transform(loosen), schema as v.GenericSchema<unknown, v.InferOutput<Schema>>);
}

export function described<Schema extends v.GenericSchema>(description: string, schema: Schema) {
  return v.pipe(schema, v.description(description));
}

const fromText = (convert: (text: string) => unknown) => (given: unknown) =>
  typeof given === "string" ? convert(given.trim()) ?? given : given;
export const toNumber = fromText((text) =>
  /^\$?\d+(\.\d+)?$/.test(text) ? Number(text.replace("$", "")) : undefined
);
const toText = (given: unknown) =>
  typeof given === "number" || typeof given === "boolean" ? String(given) : given;
const toList = (given: unknown) => typeof given === "string" ? [given] : given;

const text = v.pipe(v.string("must be text in double quotes"), v.excludes("\0", "contains NUL; remove it"));
const filled = v.pipe(text, v.check((value) => /\S/.test(value), "is empty; fill it in or remove the key"));
const pathLike = v.pipe(text, v.check((value) => !MANGLED_PATH.test(value), SINGLE_BACKSLASH));
const folder = v.pipe(filled, v.check((value) => !/[\b\f\n\r\t]/.test(value), SINGLE_BACKSLASH));
const textList = loosely(toList, v.array(text, "must be a list of texts"));
export const duration = (schema: typeof leaseSeconds) => loosely(fromText(parseDuration), schema);
export const oneOf = <const Options extends readonly string[]>(options: Options) =>
  loosely(fromText(normalName), v.picklist(options, `must be one of ${options.join(", ")}`));

const command = loosely(
  (given) => typeof given === "string" && /^\S+$/.test(given) ? [given] : given,
  v.pipe(
    v.array(
      loosely(toText, pathLike),
      ({ input }) =>
        typeof input === "string"
          ? "is one string, but no shell splits it; write a list with one item per argument, such as " +
            JSON.stringify(input.trim().split(/\s+/).slice(0, 8))
          : "must be a list with one item per argument",
    ),
    v.minLength(1, "is empty; name the program and its arguments"),
    v.check(([program = "x"]) => /\S/.test(program), "starts with an empty item; name the program there"),
    v.check(([program = ""]) => !/[\n\r\t]/.test(program), SINGLE_BACKSLASH),
  ),
);

const perMillion = loosely(toNumber, dollars);
const price = v.strictObject({
  input: perMillion,
  output: perMillion,
  cache_read: v.optional(perMillion),
  cache_write: v.optional(perMillion),
}, 'does not fit; write a price as {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}');

/** Dollars per million tokens. Cached tokens without a price of their own cost as much as other input. */
export type Price = v.InferOutput<typeof price>;

export const launchSchema = v.object({
  command: described(
    "The argument list. It may hold {prompt_file}, {iab}, {bus_dir}, {git_dir}, {git_common_dir}, {agent} and {cwd}.",
    command,
  ),
  cwd: v.optional(described("The folder to run in, relative to the roster.", folder)),
  host: v.optional(described("Only this machine launches it.", loosely(fromText(normalName), filled))),
  prompt: v.optional(
    described("worker-wake, a file, or literal text.", v.pipe(filled, pathLike)),
    "worker-wake",
  ),
  wake_on: v.optional(
    described(
      "Which messages sent with wake launch it. A queued task always does.",
      loosely(toList, v.array(oneOf(WAKE_KINDS), "must be a list")),
    ),
    ["task"],
  ),
  max_wakes_per_hour: v.optional(described("The loop breaker.", loosely(toNumber, wholeNumber(0, 1e6))), 4),
  lease_seconds: v.optional(described("The lease that the prompt asks for.", duration(leaseSeconds)), 10800),
  timeout: v.optional(
    described("Seconds until the run is ended; twice the lease by default.", duration(leaseSeconds)),
  ),
  idle_timeout: v.optional(
    described("Seconds of silence after which a streaming client is ended.", duration(leaseSeconds)),
  ),
  limit_exit_codes: v.optional(described(
    "The exit codes by which the program says that its vendor has limited it.",
    loosely((given) => [given].flat(), v.array(loosely(toNumber, wholeNumber(1, 2 ** 32 - 1)))),
  )),
  max_parallel: v.optional(
    described(
      "How many steps of plans it takes at once; 1 by default.",
      loosely(toNumber, wholeNumber(1, 100)),
    ),
  ),
  grace_seconds: v.optional(
    described("How long an alive agent gets to take work itself.", duration(waitSeconds)),
    60,
  ),
  after_seconds: v.optional(
    described("How long its oldest task waits before it is launched for tasks.", duration(waitSeconds)),
  ),
  mode: v.optional(
    described("worker pipes each task through the command.", oneOf(["agent", "worker"])),
    "agent",
  ),
  price: v.optional(described("Dollars per million tokens, instead of its model's list price.", price)),
  cost_per_run_usd: v.optional(
    described(
      "Counted when the client reports no dollars, instead of a list price.",
      loosely(toNumber, dollars),
    ),
  ),
  env: v.optional(described(
    "Extra variables. null removes one that the run would inherit.",
    v.record(
      v.pipe(v.string(), v.regex(/^[^=\s]+$/, "is not a variable's name")),
      v.nullable(loosely(toText, pathLike)),
      'must be an object such as {"NAME": "value"}',
    ),
  )),
}, 'must be an object such as {"command": ["claude", "-p"]}');

export const entrySchema = v.looseObject({
  name: described("harness or harness@workspace.", agentName),
  specialties: v.optional(described("What it is good at, for whoever routes work.", textList)),
  provider: v.optional(
    described("Whose model it runs. A plan prefers a reviewer with another.", v.unknown()),
  ),
  notes: v.optional(described("Anything else that a router should know.", v.unknown())),
  client_hints: v.optional(described("Parts of the MCP client's name that identify this agent.", textList)),
  budget_cap_usd: v.optional(
    described("At this spending it cannot claim and is not launched.", loosely(toNumber, dollars)),
  ),
  budget_period: v.optional(described("The period that the cap counts over, in UTC.", oneOf(BUDGET_PERIODS))),
  fallback: v.optional(described("Who gets its waiting tasks at the cap.", agentName)),
  launch: v.optional(described("How to start it when it is asleep.", launchSchema)),
}, 'must be an object such as {"name": "claude"}');

/** The keys beside `agents`. */
export const topLevelKeys = {
  alert: v.optional(described(
    "Run for each new item that needs you, and when a plan ends, with JSON on standard input.",
    v.object({ command }, 'must be an object such as {"command": ["sh", "notify.sh"]}'),
  )),
  workspace: v.optional(described(
    "Makes the roster's bare names this workspace's instances, so that projects can share a bus.",
    loosely(
      fromText(normalName),
      v.pipe(
        text,
        v.check(
          (name) => !nameProblem(`a@${name}`),
          "is no name; use 1 to 40 of a-z 0-9 . _ - from a letter or digit",
        ),
      ),
    ),
  )),
  max_runs: v.optional(
    described(
      "How many runs one machine has open at once; 8 by default.",
      loosely(toNumber, wholeNumber(1, 1000)),
    ),
  ),
};

export type Launch = v.InferOutput<typeof launchSchema>;
export type RosterEntry = v.InferOutput<typeof entrySchema>;
