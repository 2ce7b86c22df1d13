import type { ModelRunner } from "./client.ts";

export const ollama: ModelRunner = {
  program: "ollama",
  advice: 'ollama needs a model\'s name, so add it yourself: {"name": "local", "launch": ' +
    '{"mode": "worker", "command": ["ollama", "run", "MODEL"]}}',
  checkLine: ({ has }) => [
    has("run") &&
    { cause: "it only generates text, so it cannot claim", fix: 'Add "mode": "worker" to launch.' },
  ],
};
