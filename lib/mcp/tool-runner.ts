import { SerialQueue } from "../base/serial-queue.ts";
import { monotonicMs, SECOND } from "../base/time.ts";
import { mcpLimitsOf } from "../clients/list.ts";
import { busExists } from "../connect/open.ts";
import { Session } from "../connect/session.ts";
import { locateBus } from "../project/bus-location.ts";
import { firstSet } from "../project/folders.ts";
import { findProject, type Surroundings } from "../project/project.ts";
import { readArguments, type ToolContext } from "./tool.ts";
import { tools } from "./tools.ts";

const PRESENCE_EVERY = 20 * SECOND;

export interface ServerOptions {
  agent?: string;
  maxWaitSeconds?: number;
  stop: AbortSignal;
  warn(message: string): void;
}

/** Opens the bus at the first call, so that a fault in it reaches the model as a reply it can read. */
export class ToolRunner {
  readonly #surroundings: Surroundings;
  readonly #options: ServerOptions;
  readonly #claims = new Map<string, number>();
  #session: Session | undefined;
  #hasRoster = false;
  readonly #preparations = new SerialQueue();
  #seenAt = -Infinity;
  #isEnrolled = false;

  constructor(surroundings: Surroundings, options: ServerOptions) {
    this.#surroundings = surroundings;
    this.#options = options;
  }

  async run(
    name: string,
    given: Record<string, unknown> | undefined,
    clientName: string | undefined,
    call: Pick<ToolContext, "signal" | "ifUnseen">,
  ) {
    const tool = tools[name]!;
    const input = readArguments(tool, given);
    // One after another, so that calls reach the bus in the order in which they were sent.
    const session = await this.#preparations.run(() => this.#prepare(clientName));
    const { waitSeconds, chars } = mcpLimitsOf(clientName);
    const limits = { chars, waitSeconds: this.#options.maxWaitSeconds ?? waitSeconds };
    const context: ToolContext = { session, limits, ...call, claims: this.#claims };
    const reply = await tool.run(context, input);
    // A heartbeat may have shortened the presence, and registering may have made the identity known.
    if (name === "heartbeat" || name === "register_agent") this.#seenAt = -Infinity;
    return reply;
  }

  /** Registers a name that the server was given, so that work can be pushed to it before its first call. */
  async start(): Promise<void> {
    const { env } = this.#surroundings;
    if (firstSet(env, "IAB_RUN")) return;
    // A fault is left for the first call, whose reply the model can read.
    await this.#preparations.run(async () => {
      // `install` writes the flag for some clients, and opening one of those in any folder must not make a bus there.
      const isWanted = firstSet(env, "IAB_AGENT_NAME", "ORCHESTRATOR_AGENT_NAME") ||
        (this.#options.agent !== undefined &&
          busExists(locateBus(this.#surroundings, findProject(this.#surroundings))));
      if (isWanted) await this.#prepare(undefined);
    }).catch(() => {});
  }

  async close(): Promise<void> {
    await this.#preparations.idle();
    await this.#session?.close();
  }

  async #prepare(clientName: string | undefined): Promise<Session> {
    const { warn } = this.#options;
    const session = this.#session ??= new Session(this.#surroundings, { warn });
    session.clues = { agent: this.#options.agent, clientName };
    if (!this.#hasRoster || session.rosterIsEdited()) {
      // A roster that is refused has to be refused at the next call too.
      this.#hasRoster = false;
      await session.loadRoster();
      this.#hasRoster = true;
    }
    const agent = session.identity.name;
    if (agent !== undefined && monotonicMs() - this.#seenAt >= PRESENCE_EVERY) {
      this.#seenAt = monotonicMs();
      // If the bus is in trouble, the call itself says so.
      await this.#showPresence(session, agent).catch(() => {});
    }
    return session;
  }

  async #showPresence(session: Session, agent: string): Promise<void> {
    const { known } = await session.bus.call("touch", { agent });
    if (this.#isEnrolled || (known && session.model === undefined)) return;
    const { enrol } = await import("../connect/enrol.ts");
    await enrol(session, (await session.bus.call("whoami", {})).agent!, session.model);
    this.#isEnrolled = true;
    await session.bus.call("touch", { agent });
  }
}
