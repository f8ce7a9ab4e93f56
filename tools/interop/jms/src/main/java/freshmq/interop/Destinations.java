package freshmq.interop;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.apache.qpid.jms.JmsTemporaryTopic;
import org.apache.qpid.jms.JmsTopic;

/** Destinations written with their kind, such as {@code queue://orders}. */
final class Destinations {
    private Destinations() {}

    static Destination of(String capability, String name) {
        return switch (capability) {
            case "topic" -> new JmsTopic(name);
            case "queue" -> new JmsQueue(name);
            case "temporary-topic" -> new JmsTemporaryTopic(name);
            case "temporary-queue" -> new JmsTemporaryQueue(name);
            default -> throw new IllegalArgumentException("JMS has no destination of that kind");
        };
    }

    static Destination parse(String address) {
        if (address == null) {
            return null;
        }
        String[] parts = address.split("://", 2);
        return of(parts[0], parts[1]);
    }

    static String show(Destination destination) throws JMSException {
        if (destination instanceof Queue queue) {
            return (queue instanceof TemporaryQueue ? "temporary-queue://" : "queue://") + queue.getQueueName();
        }
        if (destination instanceof Topic topic) {
            return (topic instanceof TemporaryTopic ? "temporary-topic://" : "topic://") + topic.getTopicName();
        }
        return null;
    }
}
