// Which headings are tasks, and which lines only look like one.
import { slipFor } from "./settings.ts";

const TASK = /^task\s+#?(\S+?)\s*[:：](?:\s+(.*))?$/is;
/** Only an id with a digit marks a task this way, since "Task list - phase 1" is none. */
const NUMBERED_TASK = /^task\s*#?([\w.-]*?\d[\w-]*)(?:\s*[:：]\s*|[.)]?\s+[-–—]\s+|[.)]\s+|\.?$)(.*)$/is;
/** Pictures that decorate a heading. A tick or a cross may say that the task is over, so it is none of them. */
const DECORATION = /^(?:(?![✅✔☑❌✖❎🚫⛔])[\p{Extended_Pictographic}\p{Emoji_Modifier}\s]|\ufe0f|\u200d)+/u;
const BOX = /^\[([ xX])\]\s+|\s\[([ xX])\]$/;
/** Words that follow "Task" in a heading about the tasks. */
const ABOUT_TASKS =
  /^(list|summary|overview|breakdown|order|status|graph|index|format|structure|template|groups?|details|notes|dependenc(y|ies)|descriptions?)$/i;

export interface TaskHeading {
  id: string;
  title: string;
  /** Whether its box is ticked, if it has one. */
  isTicked?: boolean;
}

export function taskIn(heading: string): TaskHeading | undefined {
  let isTicked;
  const withoutBox = (text: string) =>
    text.replace(BOX, (_, before, after) => (isTicked = (before ?? after) !== " ", ""));
  const undecorated = (text: string) => withoutBox(text.replace(DECORATION, "")).replace(DECORATION, "");
  const plain = undecorated(undecorated(heading).replace(/^(\*\*|__)(.*?)\1/s, "$2"));
  const [, id, title = ""] = TASK.exec(plain) ?? NUMBERED_TASK.exec(plain) ?? [];
  if (id === undefined) return undefined;
  return {
    id: id.replace(/^`(.+)`$/, "$1").normalize(),
    title: withoutBox(title.replace(/\s+/g, " ").trim()) || `Task ${id}`,
    isTicked,
  };
}

/** The id of the task that a heading seems to be meant for, whatever its form. It is empty if there is none. */
export function meantTaskId(heading: string): string | undefined {
  const plain = heading.slice(0, 200).replace(/<\/?\w[^>]*>|\[[\w ]{1,12}\]\s|[*_`~\\]/g, "");
  const [, word = "", rest = ""] = /^\P{L}*(\p{L}+)[\s#-]*(.*)$/su.exec(plain) ?? [];
  const [, id = "", tail = ""] = /^([\p{L}\p{N}./-]*[\p{L}\p{N}])?(.*)$/su.exec(rest)!;
  const isSeparated = /[:：]|\s[-|]\s|[–—]|^[.)]\s|^\s*\(/.test(tail);
  if (word.toLowerCase() !== "task") {
    const isSlip = /^(step|subtask)$/i.test(word) || slipFor(word.toLowerCase(), ["task"]);
    const numbered = /\btask #?(\d[\w.]*)[:：]/i.exec(plain)?.[1];
    return isSlip && isSeparated && /^\d+$/.test(id) ? id : numbered;
  }
  if (ABOUT_TASKS.test(id)) return undefined;
  const isBareId = tail === "" && /^[a-z]/.test(id) && !/(ing|ion|ment)$/.test(id);
  return isSeparated || isBareId || /\d/.test(id) ? id : undefined;
}

export function looksLikeTask(heading: string): boolean {
  return !!taskIn(heading) || meantTaskId(heading) !== undefined;
}

/** A task's heading, or one that begins as a task's does. */
export function isTaskHeading(heading: string): boolean {
  return !!taskIn(heading) || (/^task\b/i.test(heading) && looksLikeTask(heading));
}
