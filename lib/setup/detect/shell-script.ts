// Follows a CI step's shell script, without running it, far enough to list its commands.
import { posix } from "node:path";
import type { Step } from "./workflows.ts";

export interface ScriptCommand {
  text: string;
  /** Its folder, from the project's top, and its variables. */
  dir: string;
  env: Step["env"];
  /** False if it is in a loop or a branch, may fail, or has a part that only CI's machine can fill in. */
  isPlain: boolean;
}

/** Up to the next `;`, `&&` or line end that is outside quotes and expressions. */
const COMMAND = /(?:'[^']*'|"[^"]*"|\$\{\{.*?\}\}|[^;&\n]|(?<!&)&(?!&))+/g;
const ASSIGNMENT = /^(?:export )?(\w+)=(["']?)((?<=["']).*|\S*)\2$/;
const NOT_PLAIN = /[$`]|<<|&$|(^|[ =])\/(?!dev\/)|\|\| *(true|:)|^[({]|^[^(]*\)$/;

export function* commandsInScript(step: Step): Generator<ScriptCommand> {
  const env = { ...step.env };
  const folders = [posix.join(step.dir.replace(/^\$\{\{\s*github\.workspace\s*\}\}/, "."), ".")];
  /** The keywords of the loops and branches that are open. */
  const blocks: string[] = [];
  for (const part of simplified(step.run).match(COMMAND) ?? []) {
    const text = expanded(part, env);
    const [word = "", argument = ""] = text.split(/ ["']?|["']$/);
    const [, name, , value] = ASSIGNMENT.exec(text) ?? [];
    const dir = folders.at(-1) ?? ".";
    if (/^(if|for|while|until|case)$/.test(word)) blocks.push(word);
    else if (/^(fi|done|esac)$/.test(word)) blocks.pop();
    else if (word === "else") blocks.splice(-1, 1, word);
    else if (word === "cd" || word === "(cd") folders.splice(-1, 1, posix.join(dir, argument));
    else if (word === "pushd") folders.push(posix.join(dir, argument));
    else if (word === "popd") folders.pop();
    else if (name) {
      // Of a variable's values in the branches of an `if`, that under `else` is the ordinary one.
      if (blocks.every((keyword) => keyword === "else")) env[name] = value;
    } else if (text) {
      yield { text, dir, env: { ...env }, isPlain: blocks.length === 0 && !NOT_PLAIN.test(text) };
    }
  }
}

/** Without continued lines, comments and here-documents, and with `(cd x && y)` as `pushd` and `popd`. */
function simplified(script: string): string {
  return script
    .replace(/\s*\\\n\s*/g, " ")
    .replace(/(^|\s)#.*/g, "")
    .replace(/<<-?\s*['"]?(\w+)[^]*?\n\s*\1\b/g, "<<")
    .replace(/^\s*\(\s*cd (.*)\)$/gm, "pushd $1; popd");
}

/** With the values of known variables, and single spaces between its words. */
function expanded(command: string, env: Step["env"]): string {
  return command
    .replace(/\$\(nproc\)|`nproc`/g, "2")
    .replace(/\$(\w+)|\$\{(\w+)\}/g, (whole, bare, braced) => String(env[bare ?? braced] ?? whole))
    .replace(/("[^"]*"|'[^']*')|\s+/g, (_, quotation) => quotation ?? " ")
    .trim();
}
