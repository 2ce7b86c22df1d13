// The machines that may call through a hub. The bus sees only hashes of their secrets.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { normalName, sameHost } from "../../base/names.ts";
import { iso, MINUTE, toMs } from "../../base/time.ts";
import { listSome, quoted } from "../../base/words.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { allAgents, resolveAgent, updateAgent } from "../agents/addresses.ts";
import type { Caller, Role } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { openRunOf } from "../runs/rows.ts";
import { agentName, flag, leaseSeconds } from "../schemas.ts";

const INVITATION_LIFE = 15 * MINUTE;

export interface MachineRow {
  name: string;
  role: Role;
  credential_hash: string;
  paired_at: number;
}

export interface InvitationRow {
  name: string;
  role: Role;
  secret_hash: string;
  expires_at: number;
}

export const machineName = v.pipe(
  v.string("must be a machine's name"),
  v.transform(normalName),
  v.regex(
    /^[a-z0-9][a-z0-9._-]{0,62}$/,
    ({ input }) => `${quoted(input)} is refused: a machine's name is 1 to 63 of a-z 0-9 . _ -`,
  ),
);

export const machines = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  async run(tx, caller) {
    const agents = await allAgents(tx);
    return (await allMachines(tx)).map(({ name, role, paired_at }) => ({
      machine: name,
      role,
      paired_at: iso(paired_at),
      this_machine: name === caller.machine,
      agents: agents.filter(({ machine }) => machine && sameHost(machine, name)).map((agent) => agent.name),
    }));
  },
});

export const invite = operation({
  input: v.object({
    name: machineName,
    admin: flag,
    ttl_seconds: v.optional(leaseSeconds),
    secret_hash: v.pipe(v.string(), v.regex(/^[\da-f]{64}$/)),
  }),
  access: "admin",
  mode: "write",
  async run(tx, caller, { name, admin, secret_hash, ttl_seconds }) {
    const expires_at = tx.now + (ttl_seconds === undefined ? INVITATION_LIFE : toMs(ttl_seconds));
    await requireFreeName(tx, caller.program, name);
    const role: Role = admin ? "admin" : "member";
    await tx.run("DELETE FROM invitations WHERE name = ? OR expires_at <= ?", name, tx.now);
    const invited_by = caller.machine ?? null;
    await tx.run(...insertInto("invitations", { name, role, secret_hash, invited_by, expires_at }));
    return { machine: name, role, expires_at: iso(expires_at) };
  },
});

/** Unpairs a machine, or withdraws its invitation. Its agents stay bound to it, so that no other machine takes them. */
export const revoke = operation({
  input: v.object({ name: machineName }),
  access: "admin",
  mode: "write",
  async run(tx, caller, { name }) {
    if (name === caller.machine) {
      throw new BusError("conflict", `${name} is this machine. To unpair it: ${caller.program} leave`);
    }
    if (!await findMachine(tx, name) && !await findInvitation(tx, name)) throw await unknownMachine(tx, name);
    return removeMachine(tx, name);
  },
});

export const leave = operation({
  input: v.object({}),
  access: "paired",
  mode: "write",
  run(tx, { machine }) {
    if (machine === undefined) throw new BusError("conflict", "only a paired machine can leave a hub.");
    return removeMachine(tx, machine);
  },
});

export const bind = operation({
  input: v.object({ agent: agentName, machine: machineName }),
  access: "admin",
  mode: "write",
  async run(tx, caller, input) {
    const agent = await resolveAgent(tx, caller, input.agent);
    const machine = (await allMachines(tx)).find(({ name }) => sameHost(name, input.machine))?.name;
    if (machine === undefined) throw await unknownMachine(tx, input.machine);
    const answer = { agent: agent.name, machine, forgotten_folder: null as string | null };
    if (agent.machine !== null && sameHost(agent.machine, machine)) return answer;
    const run = await openRunOf(tx, agent.name);
    if (run) {
      throw new BusError(
        "conflict",
        `${agent.name} is in run ${run.id} on ${run.host}. Wait for its end, or: ${caller.program} stop ${agent.name}`,
      );
    }
    // The folder was the other machine's to choose, and means nothing on this one.
    const cwd = agent.machine === null ? agent.cwd : null;
    await updateAgent(tx, agent.name, { machine, cwd });
    await journal(tx, "bind", { agent: agent.name }, { machine });
    return { ...answer, forgotten_folder: cwd === null ? agent.cwd : null };
  },
});

export function findMachine(tx: Tx, name: string): Promise<MachineRow | undefined> {
  return tx.get<MachineRow>("SELECT * FROM machines WHERE name = ?", name);
}

export function findInvitation(tx: Tx, name: string): Promise<InvitationRow | undefined> {
  return tx.get<InvitationRow>("SELECT * FROM invitations WHERE name = ? AND expires_at > ?", name, tx.now);
}

/** Pairs a machine, and uses up its invitation if it has one. */
export async function addMachine(tx: Tx, name: string, role: Role, credentialHash: string): Promise<void> {
  await requireFreeName(tx, "iab", name);
  await tx.run("DELETE FROM invitations WHERE name = ?", name);
  await tx.run(...insertInto("machines", { name, role, credential_hash: credentialHash, paired_at: tx.now }));
  await journal(tx, "pair", { agent: null }, { machine: name, role });
}

export async function removeMachine(tx: Tx, name: string) {
  await tx.run("DELETE FROM machines WHERE name = ?", name);
  // An admin could otherwise come back with a code that it made beforehand.
  await tx.run("DELETE FROM invitations WHERE name = ? OR invited_by = ?", name, name);
  await journal(tx, "revoke", { agent: null }, { machine: name });
  const bound = (await allAgents(tx)).filter(({ machine }) => machine && sameHost(machine, name));
  return { machine: name, agents: bound.map((agent) => agent.name) };
}

/** Refuses a credential that was revoked after the hub had checked it. Returns how many machines are paired. */
export async function requirePaired(tx: Tx, { machine, credentialHash }: Caller): Promise<number> {
  if (machine === undefined || credentialHash === undefined) return 0;
  const found = await tx.get<{ paired: number }>(
    "SELECT (SELECT COUNT(*) FROM machines) AS paired FROM machines WHERE name = ? AND credential_hash = ?",
    machine,
    credentialHash,
  );
  if (!found) throw notPaired();
  return found.paired;
}

export function notPaired(): BusError {
  return new BusError(
    "forbidden",
    "the hub does not know this machine's credential: it was revoked, or never paired. " +
      "Get a new code from an admin (iab invite NAME), then run iab leave and iab join.",
  );
}

function allMachines(tx: Tx): Promise<MachineRow[]> {
  return tx.all<MachineRow>("SELECT * FROM machines ORDER BY name");
}

/** Refuses a name that is taken, with or without a domain: `launch.host` could not tell the two apart. */
async function requireFreeName(tx: Tx, program: string, name: string): Promise<void> {
  const taken = (await allMachines(tx)).find((machine) => sameHost(machine.name, name));
  if (!taken) return;
  throw new BusError(
    "conflict",
    `a machine is already paired as ${taken.name}. Choose another name, or first: ${program} revoke ${taken.name}`,
  );
}

async function unknownMachine(tx: Tx, name: string): Promise<BusError> {
  const known = (await allMachines(tx)).map((machine) => machine.name);
  return new BusError("not_found", `no machine ${name}. Paired machines: ${listSome(known) || "none"}.`);
}
