// The changes that the page can make to the bus: the calls listed here, and resuming a plan.
import * as v from "valibot";
import type { InputOf } from "../bus/operations.ts";
import { label } from "../bus/schemas.ts";
import { validate } from "../bus/validate.ts";
import type { Session } from "../connect/session.ts";
import { resumePlan, serveIfIdle } from "./plan-serving.ts";

const REQUESTS_REMEMBERED = 1000;
const CALLS = [
  "answer",
  "approve",
  "requeue",
  "cancel",
  "pause",
  "resume",
  "stop",
  "resetBudget",
  "acceptRoster",
  "pausePlan",
  "cancelPlan",
  "revisePlan",
] as const;

export type Mutation =
  | { [Name in (typeof CALLS)[number]]: { call: Name; input: InputOf<Name> } }[(typeof CALLS)[number]]
  | { call: "resumePlan"; input: { name: string } };

const request = v.object({
  /** A request that is sent again has the same id. */
  id: label,
  call: v.picklist([...CALLS, "resumePlan"], "is not something that the page does"),
  input: v.looseObject({}),
});

export class Mutator {
  readonly #session: Session;
  readonly #done = new Map<string, Promise<void>>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Performs a request once. Sending its id again has no effect, unless the first try failed. */
  async act(given: unknown): Promise<{ ok: true }> {
    const { id, ...mutation } = validate(request, given);
    if (!this.#done.has(id)) {
      this.#done.set(id, this.#perform(mutation as Mutation));
      if (this.#done.size > REQUESTS_REMEMBERED) this.#done.delete(this.#done.keys().next().value!);
    }
    await this.#done.get(id)!.catch((error) => {
      this.#done.delete(id);
      throw error;
    });
    return { ok: true };
  }

  async #perform({ call, input }: Mutation): Promise<void> {
    if (call === "resumePlan") return resumePlan(this.#session, validate(label, input.name));
    const reply = await this.#session.bus.call(call, input);
    // The change is made, so failing to restart the plan is not an error here. "Needs you" will show it.
    if ("plan" in reply && reply.plan) await serveIfIdle(this.#session, reply.plan.name).catch(() => {});
  }
}
