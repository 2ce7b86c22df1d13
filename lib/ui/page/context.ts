import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Snapshot } from "../updates.ts";
import type { Address } from "./address.ts";
/** What every part of the page can see. */
export interface PageState extends Snapshot {
  /** The bus's clock, not this machine's. */
  now: number;
  address: Address;
  epoch: number;
  stale: string | undefined;
}

export const PageContext = createContext<PageState | undefined>(undefined);

export function usePage(): PageState {
  return useContext(PageContext)!;
}
