import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;
/** The Deno that iab is tested with, and fetches when the runtime at hand cannot run it. */
export const PINNED_DENO: string = manifest.devDependencies.deno;
