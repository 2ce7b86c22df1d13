import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { BusError, hasCode, orUndefined } from "../base/errors.ts";
import { harnessOf } from "../base/names.ts";
import type { Caller } from "../bus/caller.ts";
import type { CallName, InputOf, ReplyOf } from "../bus/operations.ts";
import { type BusLocation, describeBus, locateBus, logsFolder } from "../project/bus-location.ts";
import { folderFor } from "../project/folder-names.ts";
import { firstSet, kindAt } from "../project/folders.ts";
import { findIdentity, type Identity, type IdentityClues } from "../project/identity.ts";
import { BUS_NOTE, findProject, type Project, type Surroundings } from "../project/project.ts";
import { digestsOf, entryFor, type Roster, ROSTER_KEYS, rosterFacts } from "../project/roster.ts";
import { type Bus, type Connection, journalEnd } from "../bus/client.ts";
import { connect, type OpenOptions } from "./open.ts";

export interface SessionOptions extends OpenOptions {
  /**
   * - `optional`, the default: a broken roster is only a warning, so that a slip in it never costs a result.
   * - `sound`: if there is a roster it must be readable, since it decides the answer.
   * - `required`: there must be one, and the caller reports its bad entries.
   */
  roster?: "optional" | "sound" | "required";
  warn(message: string): void;
}

/** One process's view: its project, roster, identity and bus. */
export class Session {
  readonly surroundings: Surroundings;
  readonly project: Project;
  readonly location: BusLocation;
  /** Connects at the first call, and tries again at the next if that failed. */
  readonly bus: Bus;
  roster: Roster | undefined;
  /** What was wrong with the roster when it was last read. */
  rosterProblems: string[] = [];
  clues: IdentityClues = {};
  /** Whether a call has succeeded. */
  hasAnswered = false;
  readonly #options: SessionOptions;
  #connection: Promise<Connection> | undefined;
  #rosterStamp: string | undefined;

  static async open(surroundings: Surroundings, options: SessionOptions): Promise<Session> {
    const session = new Session(surroundings, options);
    await session.loadRoster();
    return session;
  }

  constructor(surroundings: Surroundings, options: SessionOptions) {
    this.surroundings = surroundings;
    this.#options = options;
    this.project = findProject(surroundings);
    this.location = locateBus(surroundings, this.project);
    this.bus = { call: (name, input, signal) => this.#call(name, input, signal) };
  }

  get identity(): Identity {
    return findIdentity(this.surroundings.env, this.roster, this.clues);
  }

  get caller(): Caller {
    return {
      agent: this.identity.name,
      workspace: this.#workspace,
      workspaceIsExplicit: this.project.workspaceIsExplicit,
      projectDir: this.project.dir,
      run: firstSet(this.surroundings.env, "IAB_RUN")?.value,
      program: this.surroundings.program,
      role: "admin",
      roster: rosterFacts(this.roster),
      rosterEditedAt: this.roster?.editedAt,
      rosterDigests: this.roster && digestsOf(this.roster, ROSTER_KEYS),
      rosterWorkspace: this.roster?.workspace,
      maxRuns: this.roster?.max_runs,
    };
  }

  get model(): string | undefined {
    return firstSet(this.surroundings.env, "IAB_MODEL")?.value;
  }

  /** Sends one call as this process, with what a run or a renamed project adds to it. */
  async #call<Name extends CallName>(
    name: Name,
    given: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<ReplyOf<Name>> {
    const { caller } = this;
    const input = caller.run === undefined ? given : await this.#masked(given);
    const send = async () => (await this.#connect()).call(caller, name, input, signal);
    const reply = name === "publish" && caller.run !== undefined
      ? await this.#publishInRun(caller.run, input as InputOf<"publish">, send)
      : await send();
    if (!this.hasAnswered) await this.#noteProject();
    this.hasAnswered = true;
    if (name !== "overview") return reply;
    const { withLocalConcerns } = await import("./local-concerns.ts");
    return withLocalConcerns(reply as never, this) as typeof reply;
  }

  /** Hides secrets in what a launched agent sends, since no person checks it before it is stored. */
  async #masked<Input>(input: Input): Promise<Input> {
    const { secretsOfProcess } = await import("../project/secrets.ts");
    return secretsOfProcess(this.surroundings.env, this.roster).maskFields(input);
  }

  get #workspace(): string | undefined {
    const { workspace, workspaceIsExplicit } = this.project;
    return workspaceIsExplicit ? workspace : this.roster?.workspace ?? workspace;
  }

  /** Whether the roster changed since it was read. It polls, since file events miss some editors and network folders. */
  rosterIsEdited(): boolean {
    return stampOf(this.project.rosterPath) !== this.#rosterStamp;
  }

  /** Reads the roster, or reads it again. When it cannot be read, the one from before stays. */
  async loadRoster(): Promise<void> {
    const { roster: need = "optional", warn } = this.#options;
    const { rosterPath } = this.project;
    this.#rosterStamp = stampOf(rosterPath);
    if (rosterPath === undefined) {
      if (need !== "required") return;
      throw new BusError(
        "roster",
        `there is no roster.json in ${this.surroundings.cwd} or above it. ` +
          `Write one with: ${this.surroundings.program} init, or name one with --roster.`,
      );
    }
    try {
      this.roster = await (await import("../project/roster-file.ts")).readRoster(rosterPath);
      this.rosterProblems = this.roster.problems.map((problem) => problem.message);
    } catch (error) {
      // A roster's folder selects the bus, so a wrong path must not quietly lead to an empty one.
      const choseTheBus = this.location.source === "project" && !kindAt(rosterPath);
      if (!hasCode(error, "roster") || need !== "optional" || choseTheBus) throw error;
      this.rosterProblems = [error.message];
    }
    if (need !== "required") this.rosterProblems.forEach((problem) => warn(problem));
  }

  async whoami() {
    const { source, clientName, candidates } = this.identity;
    const { agent } = await this.bus.call("whoami", {});
    return {
      agent_name: agent,
      source,
      client_name: clientName ?? null,
      ...(candidates && { candidates }),
      entry: (agent && entryFor(this.roster, agent)) ?? null,
      roster: this.project.rosterPath ?? null,
      bus: describeBus(this.location),
      bus_source: this.location.source,
      workspace: this.#workspace ?? null,
      workspace_source: this.project.workspaceSource ??
        (this.roster?.workspace ? "roster" : this.#workspace ? "project" : null),
      harness: agent && harnessOf(agent),
      model: this.model ?? null,
      cwd: this.surroundings.cwd,
      project_key: this.project.busKey === undefined ? null : folderFor(this.project.busKey),
      // The names that inter-agent-bus has for `bus` and `bus_source`.
      db: describeBus(this.location),
      db_source: this.location.source,
    };
  }

  /** Presence, with what the roster says about each agent besides how to launch it. */
  async presence() {
    return (await this.bus.call("presence", {})).map((row) => {
      const { name: _name, launch, client_hints: _hints, ...described } = entryFor(this.roster, row.agent) ??
        {};
      const model = row.model ?? ("model" in described ? described.model : null);
      return { specialties: [], notes: null, ...described, ...row, model, launchable: !!launch };
    });
  }

  /** Opens the database now, so that a command which stays up fails at once if it cannot be upgraded. */
  async requireCurrentFormat(): Promise<void> {
    if (this.location.kind === "hub") return;
    // An outage is not waited out here, but left to the command's own first call.
    await journalEnd(this.bus, AbortSignal.abort()).catch((error) => {
      if (!hasCode(error, "unavailable")) throw error;
    });
  }

  async close(): Promise<void> {
    const connection = await this.#connection?.catch(() => undefined);
    await connection?.close();
  }

  /** The first command on a project's new bus says so if the folder had another bus before a rename. */
  async #noteProject(): Promise<void> {
    const { location, project } = this;
    if (location.kind !== "sqlite" || location.source !== "project") return;
    if (kindAt(join(dirname(location.path), BUS_NOTE)) || !kindAt(location.path)) return;
    (await import("./former-buses.ts")).noteNewBus(project, this.surroundings.program).forEach(
      this.#options.warn,
    );
  }

  async #publishInRun<Reply>(run: string, result: InputOf<"publish">, send: () => Promise<Reply>) {
    const { publishInRun } = await import("../runner/keeper/unsent.ts");
    return publishInRun(logsFolder(this.project.dataDir, this.location), run, result, send);
  }

  #connect(): Promise<Connection> {
    return this.#connection ??= connect(this.location, this.surroundings.env, this.#options).catch(
      (error) => {
        this.#connection = undefined;
        throw error;
      },
    );
  }
}

function stampOf(path: string | undefined): string {
  if (path === undefined) return "none";
  const file = orUndefined(() => statSync(path));
  return file ? [file.ino, file.size, file.mtimeMs, file.ctimeMs].join() : "unreadable";
}
