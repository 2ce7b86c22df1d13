export interface ClientLimits {
  /** The longest that a call may block before the client abandons it. */
  waitSeconds: number;
  /** The longest result that reaches the model uncut. */
  chars: number;
}

const UNKNOWN_CLIENT: ClientLimits = { waitSeconds: 50, chars: 10_000 };

// Each is a little under the client's default. OpenCode counts bytes, up to three for a character.
const KNOWN_CLIENTS: [name: string, limits: ClientLimits][] = [
  ["claude-code", { waitSeconds: 1500, chars: 29_000 }],
  ["codex", { waitSeconds: 280, chars: 10_000 }],
  ["gemini", { waitSeconds: 570, chars: 38_000 }],
  ["opencode", { waitSeconds: 50, chars: 16_000 }],
  ["kimi", { waitSeconds: 50, chars: 95_000 }],
];

export function limitsOf(clientName = ""): ClientLimits {
  return KNOWN_CLIENTS.find(([name]) => clientName.toLowerCase().startsWith(name))?.[1] ?? UNKNOWN_CLIENT;
}
