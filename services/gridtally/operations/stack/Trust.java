import java.io.*;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Writes Java's own authorities and those of a PEM bundle to a key store. keytool takes one a run. */
class Trust {
    public static void main(String[] args) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(new FileInputStream(System.getProperty("java.home") + "/lib/security/cacerts"), null);
        for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(new FileInputStream(args[0]))) {
            store.setCertificateEntry("host-" + store.size(), certificate);
        }
        try (var out = new FileOutputStream(args[1])) {
            store.store(out, "public".toCharArray());
        }
    }
}
