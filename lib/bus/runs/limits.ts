// Vendors' limits. When a vendor refuses a client, for its usage limit or because it is signed out, or cannot be
// reached, no agent with the same launch block is launched until that should be over. The wait is called a hold.
import * as v from "valibot";
import { harnessOf } from "../../base/names.ts";
import { DAY, HOUR, iso, MINUTE, SECOND } from "../../base/time.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, findAgent } from "../agents/addresses.ts";
import { type Caller, rosterEntry } from "../caller.ts";
import type { VendorLimit } from "../causes.ts";
import { journal } from "../journal.ts";
import { label, sequence, text } from "../schemas.ts";

const FIRST_HOLD = MINUTE;
const LONGEST_HOLD = HOUR;
const FIRST_OUTAGE_HOLD = 15 * SECOND;
const LONGEST_OUTAGE_HOLD = 10 * MINUTE;
const SIGN_IN_RETRY = 15 * MINUTE;
/** No limit lasts over a month, so a later time must have been misread. */
export const FURTHEST_RESET = 32 * DAY;

export const REFUSALS = ["limited", "signed_out", "unreachable"] as const;

export function isRefusal(outcome: string): outcome is VendorLimit["kind"] {
  return REFUSALS.some((kind) => kind === outcome);
}

export const limitReport = v.object({
  kind: v.picklist(REFUSALS),
  words: v.optional(text(4096)),
  /** When the limit ends, in ms since 1970, if known. */
  resets_at: v.optional(sequence),
  sign_in: v.optional(label),
});

export type LimitReport = v.InferOutput<typeof limitReport>;

export interface LimitRow {
  /** The roster entry that has the launch block: an agent, or a harness whose instances inherit it. */
  entry: string;
  /** Other machines have their own credentials, so their agents are not held. Empty without a hub. */
  machine: string;
  /** The instances that have a launch block of their own, as a JSON list. */
  exempt: string;
  kind: VendorLimit["kind"];
  words: string | null;
  sign_in: string | null;
  /** How many holds there have been since the client last worked. */
  streak: number;
  since: number;
  /** Null once the hold is over. The row stays until the client works, to keep the streak. */
  held_until: number | null;
}

/** Records a vendor's limit. Returns when the agent will be tried again. */
export async function holdForLimit(
  tx: Tx,
  caller: Caller,
  agent: AgentRow,
  report: LimitReport,
): Promise<number> {
  const inherits = !rosterEntry(caller, agent.name)?.launch &&
    rosterEntry(caller, harnessOf(agent.name))?.launch;
  const [entry, machine] = [inherits ? harnessOf(agent.name) : agent.name, agent.machine ?? ""];
  const exempt = caller.roster.filter(({ name, launch }) => launch && harnessOf(name) === entry)
    .map(({ name }) => name);
  const earlier = await tx.get<LimitRow>(
    "SELECT * FROM limits WHERE entry = ? AND machine = ?",
    entry,
    machine,
  );
  // Runs that were open side by side meet the same limit, which counts once.
  const streak = (earlier?.streak ?? 0) + (earlier?.held_until ? 0 : 1);
  const held_until = Math.max(endOfHold(tx.now, report, streak), earlier?.held_until ?? 0);
  const { kind, words = null, sign_in = null } = report;
  await tx.run("DELETE FROM limits WHERE entry = ? AND machine = ?", entry, machine);
  const row = { entry, machine, kind, words, sign_in, streak, held_until, since: earlier?.since ?? tx.now };
  await tx.run(...insertInto("limits", { ...row, exempt: JSON.stringify(exempt) }));
  await journal(tx, "limit", { agent: agent.name }, {
    change: "held",
    limit: { kind, words, until: iso(held_until) },
  });
  return held_until;
}

/** The hold on this agent now, if there is one. */
export async function limitOn(tx: Tx, name: string): Promise<LimitRow | undefined> {
  const limits = await activeLimits(tx);
  const agent = limits.length > 0 ? await findAgent(tx, name) : undefined;
  return limits.find((limit) => covers(limit, agent ?? { name, machine: null }));
}

export async function activeLimits(tx: Tx): Promise<LimitRow[]> {
  return (await allLimits(tx)).filter((limit) => limit.held_until !== null);
}

export function allLimits(tx: Tx): Promise<LimitRow[]> {
  return tx.all<LimitRow>("SELECT * FROM limits ORDER BY entry, machine");
}

export async function agentsUnder(tx: Tx, limit: LimitRow): Promise<AgentRow[]> {
  const related = await tx.all<AgentRow>(
    "SELECT * FROM agents WHERE harness = ? ORDER BY name",
    harnessOf(limit.entry),
  );
  return related.filter((agent) => covers(limit, agent));
}

/** Forgets the limits on an agent. With `endedOnly`, a hold that another run has just met stays. */
export async function forgetLimits(
  tx: Tx,
  agent: AgentRow,
  { endedOnly }: { endedOnly: boolean },
): Promise<void> {
  for (const limit of await allLimits(tx)) {
    if (!covers(limit, agent) || (endedOnly && limit.held_until !== null)) continue;
    await tx.run("DELETE FROM limits WHERE entry = ? AND machine = ?", limit.entry, limit.machine);
  }
}

export async function endDueLimits(tx: Tx): Promise<void> {
  const ended = await tx.all<LimitRow>(
    "UPDATE limits SET held_until = NULL WHERE held_until <= ? RETURNING *",
    tx.now,
  );
  for (const { entry } of ended) await journal(tx, "limit", { agent: entry }, { change: "over" });
}

export function presentLimit({ kind, words, held_until }: LimitRow): VendorLimit {
  return { kind, words, until: iso(held_until) };
}

function covers(limit: LimitRow, { name, machine }: Pick<AgentRow, "name" | "machine">): boolean {
  if (machine !== null && limit.machine !== "" && machine !== limit.machine) return false;
  return name === limit.entry ||
    (harnessOf(name) === limit.entry && !JSON.parse(limit.exempt).includes(name));
}

function endOfHold(now: number, { kind, resets_at = 0 }: LimitReport, streak: number): number {
  if (kind === "signed_out") return now + SIGN_IN_RETRY;
  if (kind === "unreachable") {
    return now + Math.min(FIRST_OUTAGE_HOLD * 2 ** (streak - 1), LONGEST_OUTAGE_HOLD);
  }
  // A vendor that keeps promising a reset within seconds must not cause a tight loop of launches. The second
  // promise is still believed, since a client that leaves out the seconds makes the first try come too early.
  const soonest = streak > 2 ? now + FIRST_HOLD : now + 1;
  if (resets_at >= soonest && resets_at <= now + FURTHEST_RESET) return resets_at;
  return now + Math.min(FIRST_HOLD * 2 ** (streak - 1), LONGEST_HOLD);
}
