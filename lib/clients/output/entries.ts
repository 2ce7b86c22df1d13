// What a client's output says, in terms that are the same for every client.
import type { VendorLimit } from "../../bus/causes.ts";

export type Entry =
  /** A session that prints each step as it happens has begun, or goes on. */
  | { kind: "start"; session?: string }
  /** The agent's words. A `piece` continues the text just before it. */
  | { kind: "text"; text: string; piece?: boolean }
  | { kind: "tool"; id: string; name: string; input: string }
  | { kind: "tool_result"; id: string; output: string; failed: boolean }
  | { kind: "denied"; name: string }
  /**
   * The client's own remark. With a `failure`, it is trying again after that. `waits` says that it prints
   * something as soon as a try succeeds, so that silence means it is still waiting.
   */
  | { kind: "notice"; text: string; failure?: Failure; waits?: boolean }
  /** Adds to the earlier figures. `late` says that this client reports dollars only when a session ends. */
  | { kind: "usage"; usage: Usage; late?: boolean }
  /**
   * Without a `message`, the agent's last words are the final message. `pending` says that the client stays for
   * a job in the background, after which the agent may go on.
   */
  | { kind: "end"; message?: string; failure?: Failure; pending?: boolean }
  /** Output that is no client's event. */
  | { kind: "plain"; text: string };

/** What is not reported stays undefined: an unknown cost is not zero. */
export interface Usage {
  cost_usd?: number;
  tokens?: number;
  /** Some of the dollars are iab's guess, since the model's price is not known or the tokens are incomplete. */
  cost_is_estimate?: boolean;
}

export interface Failure {
  kind: VendorLimit["kind"] | "failed";
  /** The client's own. */
  words: string;
  resets_at?: number;
  /** A sentence that says how to sign in. */
  sign_in?: string;
}

export type Stream = "stdout" | "stderr";
