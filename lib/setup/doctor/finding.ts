export type Area = "runtime" | "bus" | "hub" | "roster" | "launch" | "client" | "supervisor";

export type Finding =
  | { level: "ok"; area: Area; message: string }
  | { level: "warning" | "error"; area: Area; message: string; fix: string };

export function ok(area: Area, message: string): Finding {
  return { level: "ok", area, message };
}

export function warning(area: Area, message: string, fix: string): Finding {
  return { level: "warning", area, message, fix };
}

export function failure(area: Area, message: string, fix: string): Finding {
  return { level: "error", area, message, fix };
}

/** For one of iab's own messages, which give the cause first and then the way out. */
export function fromMessage(area: Area, text: string, level: "warning" | "error" = "error"): Finding {
  const [, message, fix] = /^(.+?)(?:\. (?=[A-Z])|; )(.+)$/s.exec(text) ?? [];
  return { level, area, message: message ?? text.replace(/\.$/, ""), fix: fix ?? "Correct that." };
}
