// Authentication and pairing. Everything here is decided from a request's headers, before any body is read.
import { timingSafeEqual } from "node:crypto";
import { BusError } from "../base/errors.ts";
import { MINUTE, monotonicMs } from "../base/time.ts";
import type { Caller } from "../bus/caller.ts";
import { addMachine, findInvitation, findMachine, notPaired } from "../bus/machines/machines.ts";
import { hashOf, readBearer } from "../connect/wire.ts";
import type { Store, Tx } from "../store/store.ts";

const NO_HASH = "-".repeat(64);
const MOST_ADDRESSES = 10_000;

export class Gate {
  readonly #store: Store;
  readonly #pairingsPerMinute: number;
  /** This minute's tries at pairing that failed or are under way, by address. */
  #tries = new Map<string, number>();
  #minuteBegan = monotonicMs();

  constructor(store: Store, pairingsPerMinute: number) {
    this.#store = store;
    this.#pairingsPerMinute = pairingsPerMinute;
  }

  async authenticate(
    header: string | undefined,
  ): Promise<Pick<Caller, "machine" | "role" | "credentialHash">> {
    const given = readBearer(header);
    if (!given) throw notPaired();
    const known = await this.#store.read((tx) => findMachine(tx, given.machine));
    if (!sameHash(hashOf(given.secret), known?.credential_hash) || !known) throw notPaired();
    return { machine: known.name, role: known.role, credentialHash: known.credential_hash };
  }

  /** Pairs the machine that presents a valid invitation, and uses the invitation up. */
  async pair(address: string, header: string | undefined, credentialHash: string) {
    const tries = this.#countTry(address);
    const given = readBearer(header);
    if (!given || !/^[\da-f]{64}$/.test(credentialHash)) throw badInvitation();
    const standing = async (tx: Tx) => {
      const [paired, invited] = [
        await findMachine(tx, given.machine),
        await findInvitation(tx, given.machine),
      ];
      // The same machine asks again because the answer was lost.
      if (sameHash(credentialHash, paired?.credential_hash) && paired) {
        return { role: paired.role, isNew: false };
      }
      if (sameHash(hashOf(given.secret), invited?.secret_hash) && invited) {
        return { role: invited.role, isNew: true };
      }
      throw badInvitation();
    };
    // Checked in a read first, so that a request with a bad code never takes the write lock.
    await this.#store.read(standing);
    const role = await this.#store.write(async (tx) => {
      const { role, isNew } = await standing(tx);
      if (isNew) await addMachine(tx, given.machine, role, credentialHash);
      return role;
    });
    tries.set(address, tries.get(address)! - 1);
    return { machine: given.machine, role };
  }

  #countTry(address: string): Map<string, number> {
    if (monotonicMs() - this.#minuteBegan > MINUTE) {
      [this.#tries, this.#minuteBegan] = [new Map(), monotonicMs()];
    }
    const count = this.#tries.get(address) ?? 0;
    if (count >= this.#pairingsPerMinute || this.#tries.size >= MOST_ADDRESSES) {
      throw new BusError("forbidden", "too many tries at pairing have failed. Wait a minute and try again.");
    }
    return this.#tries.set(address, count + 1);
  }
}

function sameHash(given: string, stored = NO_HASH): boolean {
  return timingSafeEqual(Buffer.from(given), Buffer.from(stored));
}

function badInvitation(): BusError {
  return new BusError(
    "forbidden",
    "the invitation was already used, has expired, or was withdrawn. Get a new one from an admin: iab invite NAME",
  );
}
