// The part of the URL after `#`. It names the open plan, task or run, so links and the Back button work.
import { useLayoutEffect, useState } from "preact/hooks";

/** `diff` is `all` for the plan's whole branch, or one of its commits. */
export type Address = Partial<Record<"plan" | "diff" | "task" | "tab" | "run" | "state", string>>;

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return parse(hash);
}

/** A link to an address. It keeps the selected plan and its open diff, unless the address names a plan. */
export function hrefOf(address: Address): string {
  const { plan, diff } = parse(location.hash);
  return `#${new URLSearchParams({ ...!address.plan && plan && { plan, ...diff && { diff } }, ...address })}`;
}

/** Goes to an address without adding to the history or scrolling to the top. */
export function replaceAddress(address: Address): void {
  history.replaceState(null, "", hrefOf(address));
  dispatchEvent(new Event("hashchange"));
}

function parse(hash: string): Address {
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
}
