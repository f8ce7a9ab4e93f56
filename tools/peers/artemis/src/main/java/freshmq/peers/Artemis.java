package freshmq.peers;

import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;

/** Runs Artemis from the broker.xml whose URL is the only argument. */
public final class Artemis {
    private Artemis() {}

    public static void main(String[] args) throws Exception {
        EmbeddedActiveMQ broker = new EmbeddedActiveMQ().setConfigResourcePath(args[0]);
        // With security on, this entry of the JAAS configuration checks logins.
        broker.setSecurityManager(new ActiveMQJAASSecurityManager("activemq"));
        broker.start();
        if (!broker.getActiveMQServer().isActive()) {
            System.exit(1);
        }
        System.err.println("peer is ready");
        Thread.currentThread().join();
    }
}
