import assert from "node:assert/strict";
import fc from "fast-check";
import {
  looksSecret,
  secretsInFile,
  secretsInText,
  secretsInVariables,
} from "../../lib/project/secret-values.ts";
import { Secrets } from "../../lib/project/secrets.ts";
import { test } from "../support/scratch.ts";

test("a variable looks secret by its name or by its value", () => {
  const secret = "STRIPE_KEY GITHUB_TOKEN PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY npm_config__authToken " +
    "SMTP_PASS OPENAI_APIKEY SENTRY_DSN SLACK_WEBHOOK_URL SSH_AUTH_SOCK";
  const ordinary =
    "PATH PWD OLDPWD KEYTIMEOUT MONKEY GIT_AUTHOR_NAME XAUTHORITY TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0";
  assert.deepEqual(
    `${secret} ${ordinary}`.split(" ").filter((name) => looksSecret(name, "x")),
    secret.split(" "),
  );
  const values = [
    "postgres://app:pw@db/x",
    "Server=db;Password=abc",
    `ghp_${"a".repeat(36)}`,
    "http://db:80/a",
  ];
  assert.deepEqual(values.map((value) => looksSecret("X", value)), [true, true, true, false]);
});

test("a settings file's secrets are masked, and its ordinary values are not", () => {
  const ordinary =
    "DEBUG=true\nPORT=3000\nNODE_ENV=development\nAPI=http://localhost:3000/api\nZONE=us-east-1\n" +
    "DB_PASSWORD=postgres\nKEY_FILE=./keys/dev.pem\nTITLE='My fine shop'\n";
  const hidden =
    `export A_TOKEN="made up words" # note\r\nANY=x7f3k9q2\nDB=postgres://app:made%2Fup-1@db/x\n`;
  const secrets = new Secrets([
    ...secretsInFile("app/.env.local", ordinary + hidden),
    ...secretsInFile(
      "c.json",
      '{"name": "an-ordinary-name", "apiKey": "made-up-2", "db": {"password": "made-up-3"}}',
    ),
    ...secretsInFile(".npmrc", "//localhost/:_authToken=made-up-4\n"),
    ...secretsInFile("c.yml", "db:\n  password: made-up-5\n"),
    ...secretsInFile("master.key", "0123456789abcdef0123\n"),
    ...secretsInFile(
      "k.pem",
      "-----BEGIN PRIVATE KEY-----\nMadeUpMadeUpMadeUp00\n-----END PRIVATE KEY-----\n",
    ),
  ]);
  assert.equal(secrets.mask(`${ordinary}an-ordinary-name`), `${ordinary}an-ordinary-name`);
  assert.equal(secrets.mask(hidden), `export A_TOKEN="***" # note\r\nANY=***\nDB=postgres://app:***@db/x\n`);
  const others =
    "made/up-1 made-up-2 made-up-3 made-up-4 made-up-5 0123456789abcdef0123 MadeUpMadeUpMadeUp00";
  assert.equal(secrets.mask(others), others.replace(/\S+/g, "***"));
  assert.deepEqual([secrets.foundIn("a x7f3k9q2 b"), secrets.foundIn(ordinary)], [["ANY"], []]);
});

test("a short password in a command is masked where it stands, and nowhere else", () => {
  const command =
    "URL=postgres://app:pw@db/x PGPASSWORD='abc' A_KEY=$B_KEY MODE=test pwd --token=made-up-1 abc";
  assert.equal(
    new Secrets(secretsInText("verify", command)).mask(command),
    "URL=postgres://app:***@db/x PGPASSWORD='***' A_KEY=$B_KEY MODE=test pwd --token=*** abc",
  );
});

test("a stream is masked alike wherever its chunks end, and its other bytes pass unchanged", () => {
  const values = { A_KEY: "ababab-é", B_KEY: "ababab-é-longer", C_KEY: 'say "it"\nagain' };
  const secrets = new Secrets(secretsInVariables(values));
  const piece = fc.constantFrom(...Object.values(values), JSON.stringify(values.C_KEY), "ab", "-é", "\n");
  fc.assert(
    fc.property(fc.array(piece), fc.integer({ min: 1, max: 20 }), (pieces, size) => {
      const [text, passed, notText] = [pieces.join(""), [], Buffer.from([0xff, 0])];
      const [bytes, filter] = [
        Buffer.concat([notText, Buffer.from(text)]),
        secrets.filter((part) => passed.push(part)),
      ];
      for (let at = 0; at < bytes.length; at += size) filter.write(bytes.subarray(at, at + size));
      filter.end();
      assert.deepEqual(Buffer.concat(passed), Buffer.concat([notText, Buffer.from(secrets.mask(text))]));
      assert.doesNotMatch(secrets.mask(text), /ababab-é|again/);
    }),
    { seed: 1 },
  );
});
