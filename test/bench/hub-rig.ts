import { freePort } from "../support/postgres.ts";
import { outputOf } from "./rig.ts";

/** Pairs the data folder of `env` with a new hub on loopback, and returns the words that serve it. */
export async function initHub(rig, runtime, database, env) {
  const address = `127.0.0.1:${await freePort()}`;
  const words = ["hub", "init", "--name", address, "--machine", "desk", "--db", database];
  await outputOf(rig.iab(runtime, words, { env }));
  return ["hub", "serve", "--listen", address];
}
