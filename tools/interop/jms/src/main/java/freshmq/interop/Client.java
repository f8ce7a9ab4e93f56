package freshmq.interop;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.apache.qpid.jms.policy.JmsDefaultPresettlePolicy;

/** One Qpid JMS connection to the broker. */
final class Client {
    private static final int PATIENCE_MS = 30_000;
    private static final int INDIVIDUAL_ACKNOWLEDGE = 101;
    /** Values of the JMS_AMQP_ACK_TYPE property. */
    private static final Map<String, Integer> ACK_TYPES = Map.of("accepted", 1, "released", 3);

    private record Sender(Session session, MessageProducer producer) {}

    private final CompletableFuture<JMSException> failure = new CompletableFuture<>();
    private final List<MessageConsumer> consumers = new ArrayList<>();
    private final Map<List<String>, Sender> senders = new HashMap<>();
    private JmsConnection connection;

    Object handle(Request request)
            throws JMSException, ExecutionException, InterruptedException, TimeoutException {
        Object result = null;
        switch (request.op()) {
            case "connect" -> connect(request);
            case "subscribe" -> result = subscribe(request);
            case "receive" -> result = receive(request);
            case "send" -> send(request);
            case "begin_transaction" -> connection.createSession(Session.SESSION_TRANSACTED);
            case "wait_for_close" -> result = failure.get(PATIENCE_MS, TimeUnit.MILLISECONDS).toString();
            case "close" -> connection.close();
            default -> throw new IllegalArgumentException("unknown op " + request.op());
        }
        return result;
    }

    private void connect(Request request) throws JMSException {
        List<String> options = new ArrayList<>(List.of(
                "amqp.idleTimeout=" + request.idleTimeoutMs(),
                "amqp.drainTimeout=" + PATIENCE_MS,
                "jms.requestTimeout=" + PATIENCE_MS,
                "jms.sendTimeout=" + PATIENCE_MS,
                // Otherwise the client would hide an expired message that the broker sent.
                "jms.localMessageExpiry=false"));
        if (request.frameBytesMax() > 0) {
            options.add("amqp.maxFrameSize=" + request.frameBytesMax());
        }
        if ("none".equals(request.sasl())) {
            options.add("amqp.saslLayer=false");
        } else if (request.sasl() != null) {
            options.add("amqp.saslMechanisms=" + request.sasl());
        }
        var factory = new JmsConnectionFactory(request.url() + "?" + String.join("&", options));
        factory.setClientID(request.name());
        connection = (JmsConnection) factory.createConnection(request.user(), request.password());
        connection.setExceptionListener(failure::complete);
        connection.start();
    }

    private int subscribe(Request request) throws JMSException {
        var prefetch = new JmsDefaultPrefetchPolicy();
        prefetch.setMaxPrefetchSize(Integer.MAX_VALUE);
        prefetch.setAll(request.prefetch());
        connection.setPrefetchPolicy(prefetch);
        consumers.add(consumer(session(request.presettled()), request));
        // A round trip, after which the broker has the consumer's credit.
        session(false).close();
        return consumers.size() - 1;
    }

    private static MessageConsumer consumer(Session session, Request request) throws JMSException {
        Destination from = destination(session, request);
        String name = request.subscription();
        String selector = request.selector();
        if (request.shared()) {
            return request.durable()
                    ? session.createSharedDurableConsumer((Topic) from, name, selector)
                    : session.createSharedConsumer((Topic) from, name, selector);
        }
        return request.durable()
                ? session.createDurableConsumer((Topic) from, name, selector, request.noLocal())
                : session.createConsumer(from, selector, request.noLocal());
    }

    private Content receive(Request request) throws JMSException {
        MessageConsumer consumer = consumers.get(request.consumer());
        long timeoutMs = request.timeoutMs();
        Message message = timeoutMs == 0 ? consumer.receiveNoWait() : consumer.receive(timeoutMs);
        if (message == null) {
            return null;
        }
        Content content = Content.of(message);
        if (!"unsettled".equals(request.outcome())) {
            message.setIntProperty("JMS_AMQP_ACK_TYPE", ACK_TYPES.get(request.outcome()));
            message.acknowledge();
        }
        return content;
    }

    private void send(Request request) throws JMSException {
        Sender sender = sender(request);
        MessageProducer producer = sender.producer();
        connection.setForceSyncSend("confirmed".equals(request.mode()));
        connection.setForceAsyncSend("async".equals(request.mode()));
        for (Content content : request.messages()) {
            producer.setDeliveryMode(content.durable() ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            producer.setPriority(content.priority());
            producer.setTimeToLive(content.ttlMs());
            Message message = content.toJms(sender.session());
            if (request.anonymous()) {
                producer.send(destination(sender.session(), request), message);
            } else {
                producer.send(message);
            }
        }
    }

    private Sender sender(Request request) throws JMSException {
        List<String> key = request.anonymous()
                ? List.of(request.mode())
                : List.of(request.mode(), request.capability(), request.address());
        if (!senders.containsKey(key)) {
            Session session = session("presettled".equals(request.mode()));
            Destination to = request.anonymous() ? null : destination(session, request);
            senders.put(key, new Sender(session, session.createProducer(to)));
        }
        return senders.get(key);
    }

    /** Each link has a session of its own, because a session copies the connection's policies. */
    private Session session(boolean presettled) throws JMSException {
        var policy = new JmsDefaultPresettlePolicy();
        policy.setPresettleAll(presettled);
        connection.setPresettlePolicy(policy);
        return connection.createSession(INDIVIDUAL_ACKNOWLEDGE);
    }

    private static Destination destination(Session session, Request request) throws JMSException {
        return switch (request.capability()) {
            case "topic" -> session.createTopic(request.address());
            case "queue" -> session.createQueue(request.address());
            case "temporary-topic" -> session.createTemporaryTopic();
            case "temporary-queue" -> session.createTemporaryQueue();
            default -> throw new IllegalArgumentException("JMS has no destination of that kind");
        };
    }
}
