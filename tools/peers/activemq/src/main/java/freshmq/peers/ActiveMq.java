package freshmq.peers;

import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;

/** Runs ActiveMQ Classic from the activemq.xml whose URL is the only argument. */
public final class ActiveMq {
    private ActiveMq() {}

    public static void main(String[] args) throws Exception {
        BrokerService broker = BrokerFactory.createBroker("xbean:" + args[0], true);
        broker.waitUntilStarted();
        System.err.println("peer is ready");
        broker.waitUntilStopped();
    }
}
