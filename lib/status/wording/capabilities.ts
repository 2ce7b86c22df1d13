import { BusError } from "../../base/errors.ts";

export function parseCapabilities(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new BusError("invalid", 'capabilities is not JSON. Give an object such as {"languages": ["go"]}.');
  }
}
