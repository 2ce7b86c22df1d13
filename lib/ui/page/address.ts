// What is open is kept after the `#`, so that it can be linked to and Back works.
import { useLayoutEffect, useState } from "preact/hooks";
import { type Child, html } from "./dom.ts";

export type Address = Partial<Record<"plan" | "task" | "tab" | "run" | "state", string>>;

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return parse(hash);
}

/** The link keeps the selected plan, unless the address names another. */
export function hrefOf(address: Address): string {
  const { plan } = parse(location.hash);
  return `#${new URLSearchParams({ ...plan && { plan }, ...address })}`;
}

/** Unlike an assignment to `location.hash`, an empty address does not scroll to the top. */
export function replaceAddress(address: Address): void {
  history.replaceState(null, "", hrefOf(address));
  dispatchEvent(new Event("hashchange"));
}

export function taskLink(task: string, text = task): Child {
  return html("a.id", { href: hrefOf({ task }) }, text);
}

function parse(hash: string): Address {
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
}
