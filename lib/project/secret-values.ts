// How iab tells a secret from an ordinary setting, in a variable, a command or a file.
import type { Environment } from "./folders.ts";
import type { Roster } from "./roster.ts";

export interface Secret {
  name: string;
  value: string;
  /** What stands before and after it. A short value, such as the password `pw`, is hidden only there. */
  context?: [before: string, after: string];
}

const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_|API|ACCESS|SECRET|PRIVATE)KEY)S?\d*(_|$)|(^|_)(PASS|AUTH|AUTHORIZATION|CREDS|PAT|JWT|DSN|COOKIE|SALT|WEBHOOK)(_|$)|_PWD?$/;
const SETTING_NAME = /(^|_)(MODEL|REGION|HOST|NAME|ENV|USER|EMAIL|PATH|DIR|OPTIONS|FLAGS|TZ|LANG|VERSION)$/i;
/** The ways in which well-known vendors' tokens, and private keys, begin. */
const TOKEN =
  /^(gh[pousr]_|github_pat_|glpat-|[sr]k_(live|test)_|sk-|xox[a-z]-|AKIA)[\w-]{16}|PRIVATE KEY-----/;
const COMMON_VALUE =
  /^(\d{0,7}|\d+(\.\d+)+|true|false|yes|no|on|off|none|null|root|admin|test|postgres|password|secret|changeme|example|default|testing|(en|dis)abled|required|localhost|development|production|undefined|\$\{?\w+\}?)$/i;
const PATH = /^(\.{1,2}|~|\/[A-Za-z][a-z]+|[A-Z]:)[\\/]/;
/** Letters and digits, mixed as in a generated string. */
const RANDOM_PART = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}/i;

export function looksSecret(name: string, value = ""): boolean {
  return hasSecretName(name) || TOKEN.test(value) || secretsInText(name, value).length > 0;
}

/** Whether a value is too ordinary to hide. Masking it would garble other text, and so give it away. */
export function isCommon(value: string): boolean {
  return COMMON_VALUE.test(value) || PATH.test(value);
}

export function secretsInVariables(env: Environment): Secret[] {
  return Object.entries(env).flatMap(([name, value = ""]) => [
    ...hasSecretName(name) || TOKEN.test(value) ? [{ name, value }] : [],
    ...secretsInText(name, value),
  ]);
}

export function secretsInRoster({ entries, alert }: Roster): Secret[] {
  const launches = entries.flatMap(({ launch }) => launch ?? []);
  const words = [...launches, alert].flatMap((block) => block?.command ?? []);
  return [
    ...launches.flatMap(({ env = {} }) => secretsInSettings(env)),
    ...words.flatMap((word) => secretsInText("a password in the roster", word)),
  ];
}

/** Finds secrets in `.env` or a launch block's `env`, where they may have any name. */
function secretsInSettings(settings: Record<string, string | null | undefined>): Secret[] {
  return Object.entries(settings).flatMap(([name, value]) => {
    if (!value) return [];
    const isOpaque = RANDOM_PART.test(value.replace(/^\w+:\/\/[^/]*/, "")) ||
      /^(?!\w+:\/\/)\S{12,}$/.test(value);
    return [
      ...isOpaque && !SETTING_NAME.test(name) ? [{ name, value }] : [],
      ...secretsInVariables({ [name]: value }),
    ];
  });
}

/** Passwords in URLs, and the values of words such as `API_KEY=…` and `--password=…`. `place` names the text. */
export function secretsInText(place: string, text: string): Secret[] {
  const passwords = [...text.matchAll(/:\/\/([^\s:/@]*:)([^\s/]+)@/g)]
    .map(([, user, value]): Secret => ({ name: place, value: value!, context: [user!, "@"] }));
  const assigned = [...text.matchAll(/(?<![\w-])([\w-]+)=(?:"([^"]+)"|'([^']+)'|([^\s"';&|]+))/g)]
    .filter(([, name]) => hasSecretName(name!))
    .map(([word, name, ...values]): Secret => {
      const quote = /["']?$/.exec(word)![0];
      return { name: name!, value: values.find(Boolean)!, context: [`${name}=${quote}`, quote] };
    });
  // The shell fills these in.
  return [...passwords, ...assigned].filter(({ value }) => !/^(\$[A-Z_{(]|`)/.test(value));
}

/** Finds secrets in a key file, or a file with one setting per line (`.env`, `.npmrc`, YAML, JSON). */
export function secretsInFile(path: string, text: string): Secret[] {
  const isEnvFile = /(^|[/.])(env|envrc|vars)(\.[^/]*)?$/.test(path);
  const setting =
    /(?:^|[{,:])[ \t]*(?:export )?["']?([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s{[].*?)(?: #.*)?$)/gm;
  const settings = [...text.matchAll(setting)].flatMap(([, name, ...values]) =>
    (isEnvFile ? secretsInSettings : secretsInVariables)({ [name!]: values.find(Boolean)?.trim() })
  );
  const key = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+/.exec(text) ?? /^[\w+/-]{16,}=*(?=\s*$)/.exec(text);
  return [...settings, ...secretsInText(path, text), ...key ? [{ name: path, value: key[0] }] : []];
}

function hasSecretName(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/[.-]/g, "_").toUpperCase();
  // Git's own variable holds the name of a setting.
  return SECRET_NAME.test(words) && !words.startsWith("GIT_CONFIG_KEY_");
}
