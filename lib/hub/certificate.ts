import { isIP } from "node:net";
import { TLS_NAME } from "../connect/wire.ts";

const SERVER_AUTHENTICATION = "1.3.6.1.5.5.7.3.1";

/** Both as PEM. */
export interface TlsIdentity {
  certificate: string;
  key: string;
}

/** A self-signed certificate. `host` is in it only for other clients, such as a health check with curl. */
export async function makeCertificate(host: string): Promise<TlsIdentity> {
  // The library needs this polyfill to have run before it loads.
  await import("@abraham/reflection");
  const x509 = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await crypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=iab hub",
    keys,
    signingAlgorithm: algorithm,
    // It is pinned, so dates would add nothing but a way for a wrong clock to break it.
    notBefore: new Date("2000-01-01"),
    notAfter: new Date("9999-12-31"),
    extensions: [
      new x509.ExtendedKeyUsageExtension([SERVER_AUTHENTICATION]),
      new x509.SubjectAlternativeNameExtension([
        { type: "dns", value: TLS_NAME },
        { type: isIP(host) ? "ip" : "dns", value: host },
      ]),
    ],
  });
  const key = x509.PemConverter.encode(
    await crypto.subtle.exportKey("pkcs8", keys.privateKey),
    "PRIVATE KEY",
  );
  return { certificate: `${certificate.toString("pem").trim()}\n`, key: `${key.trim()}\n` };
}
