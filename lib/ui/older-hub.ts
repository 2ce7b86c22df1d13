import { hasCode } from "../base/errors.ts";

/** For `catch`: what to use instead when the hub is too old for a call. */
export function ifUnsupported<Fallback>(fallback: () => Fallback): (error: unknown) => Fallback {
  return (error) => {
    if (hasCode(error, "unsupported")) return fallback();
    throw error;
  };
}
