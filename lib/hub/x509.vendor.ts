// The library needs this polyfill to have run before it loads.
import "@abraham/reflection";
export {
  ExtendedKeyUsageExtension,
  PemConverter,
  SubjectAlternativeNameExtension,
  X509CertificateGenerator,
} from "@peculiar/x509";
