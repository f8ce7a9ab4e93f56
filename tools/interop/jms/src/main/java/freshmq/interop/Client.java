package freshmq.interop;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsSession;
import org.apache.qpid.jms.JmsTemporaryDestination;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.apache.qpid.jms.policy.JmsDefaultPresettlePolicy;

/** One Qpid JMS connection to the broker. */
final class Client {
    private static final int PATIENCE_MS = 30_000;
    private static final int INDIVIDUAL_ACKNOWLEDGE = 101;
    private static final Map<String, Integer> SESSION_MODES = Map.of(
            "auto", Session.AUTO_ACKNOWLEDGE,
            "dups-ok", Session.DUPS_OK_ACKNOWLEDGE,
            "client", Session.CLIENT_ACKNOWLEDGE,
            "transacted", Session.SESSION_TRANSACTED);

    private record Sender(Session session, MessageProducer producer) {}

    private record Subscribed(int handle, String address) {}

    private final CompletableFuture<JMSException> failure = new CompletableFuture<>();
    private final List<Session> sessions = new ArrayList<>();
    private final List<Receiver> receivers = new ArrayList<>();
    private final Map<List<Object>, Sender> senders = new HashMap<>();
    /** The temporary destinations that this connection made, by name. */
    private final Map<String, JmsTemporaryDestination> temporaries = new HashMap<>();
    private JmsConnection connection;
    private BackgroundSender background;

    Object handle(Request request)
            throws JMSException, ExecutionException, InterruptedException, TimeoutException {
        Object result = null;
        switch (request.op()) {
            case "connect" -> connect(request);
            case "subscribe" -> result = subscribe(request);
            case "browse" -> result = browse(request);
            case "send" -> send(request);
            case "send_in_background" ->
                background = new BackgroundSender(session(request, false), destination(request), request.messages());
            case "await_background" -> result = background.await(request.timeoutMs());
            case "unsubscribe" -> unsubscribe(request.subscription());
            case "delete" -> delete(destination(request));
            case "receive" -> result = receiver(request).receive(request.timeoutMs(), request.outcome());
            case "listen" -> receiver(request).listen(request.failures());
            case "settle" -> receiver(request).settle(request.outcome());
            case "close_consumer" -> receiver(request).close();
            case "open_session" -> result = openSession(request.mode());
            case "commit" -> session(request, false).commit();
            case "rollback" -> session(request, false).rollback();
            case "recover" -> session(request, false).recover();
            case "close_session" -> session(request, false).close();
            case "round_trip" -> roundTrip();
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
                "jms.validateSelector=" + !request.uncheckedSelectors(),
                "jms.localMessageExpiry=" + request.localExpiry()));
        if (request.frameBytesMax() > 0) {
            options.add("amqp.maxFrameSize=" + request.frameBytesMax());
        }
        if ("none".equals(request.sasl())) {
            options.add("amqp.saslLayer=false");
        } else if (request.sasl() != null) {
            options.add("amqp.saslMechanisms=" + request.sasl());
        }
        var factory = new JmsConnectionFactory(url(request, options));
        factory.setClientID(request.name());
        connection = (JmsConnection) factory.createConnection(request.user(), request.password());
        connection.setExceptionListener(failure::complete);
        connection.start();
    }

    private static String url(Request request, List<String> options) {
        if (request.standbyPort() == 0) {
            return request.url() + "?" + String.join("&", options);
        }
        String standby = request.url().replaceFirst("\\d+$", String.valueOf(request.standbyPort()));
        var nested = options.stream().map(option -> option.replaceFirst("^amqp\\.", "failover.nested.amqp."));
        return "failover:(" + request.url() + "," + standby + ")?" + String.join("&", nested.toList());
    }

    private int openSession(String mode) throws JMSException {
        connection.setPresettlePolicy(new JmsDefaultPresettlePolicy());
        sessions.add(connection.createSession(SESSION_MODES.get(mode)));
        return sessions.size();
    }

    private Subscribed subscribe(Request request) throws JMSException {
        Session session = session(request, request.presettled());
        setPrefetch(session, request.prefetch());
        Destination from = request.address().isEmpty() ? temporary(session, request) : destination(request);
        receivers.add(new Receiver(consumer(session, from, request)));
        // After this the broker has the consumer's credit.
        roundTrip();
        return new Subscribed(receivers.size() - 1, Destinations.show(from));
    }

    private static MessageConsumer consumer(Session session, Destination from, Request request) throws JMSException {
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

    private Receiver receiver(Request request) {
        return receivers.get(request.consumer());
    }

    private List<Content> browse(Request request) throws JMSException {
        try (Session session = connection.createSession()) {
            setPrefetch(session, request.prefetch());
            QueueBrowser browser = session.createBrowser((Queue) destination(request), request.selector());
            List<Content> found = new ArrayList<>();
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
                found.add(Content.of((Message) messages.nextElement()));
            }
            return found;
        }
    }

    private void unsubscribe(String subscription) throws JMSException {
        try (Session session = connection.createSession()) {
            session.unsubscribe(subscription);
        }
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
            producer.setDeliveryDelay(content.delayMs());
            Message message = content.toJms(sender.session());
            if (request.anonymous()) {
                producer.send(destination(request), message);
            } else {
                producer.send(message);
            }
        }
    }

    private Sender sender(Request request) throws JMSException {
        List<Object> key = request.anonymous()
                ? List.of(request.session(), request.mode())
                : List.of(request.session(), request.mode(), request.capability(), request.address());
        if (!senders.containsKey(key)) {
            Session session = session(request, "presettled".equals(request.mode()));
            Destination to = request.anonymous() ? null : destination(request);
            senders.put(key, new Sender(session, session.createProducer(to)));
        }
        return senders.get(key);
    }

    /** The session that the request names, or else a new one, which settles messages one by one. */
    private Session session(Request request, boolean presettled) throws JMSException {
        if (request.session() > 0) {
            return sessions.get(request.session() - 1);
        }
        var policy = new JmsDefaultPresettlePolicy();
        policy.setPresettleAll(presettled);
        connection.setPresettlePolicy(policy);
        return connection.createSession(INDIVIDUAL_ACKNOWLEDGE);
    }

    private void roundTrip() throws JMSException {
        connection.createSession().close();
    }

    private static void setPrefetch(Session session, int prefetch) {
        var policy = (JmsDefaultPrefetchPolicy) ((JmsSession) session).getPrefetchPolicy();
        policy.setMaxPrefetchSize(Integer.MAX_VALUE);
        policy.setAll(prefetch);
    }

    private Destination temporary(Session session, Request request) throws JMSException {
        var made = (JmsTemporaryDestination) ("temporary-topic".equals(request.capability())
                ? session.createTemporaryTopic()
                : session.createTemporaryQueue());
        temporaries.put(made.getAddress(), made);
        return made;
    }

    private static void delete(Destination temporary) throws JMSException {
        if (temporary instanceof TemporaryQueue queue) {
            queue.delete();
        } else {
            ((TemporaryTopic) temporary).delete();
        }
    }

    private Destination destination(Request request) {
        Destination own = temporaries.get(request.address());
        return own != null ? own : Destinations.of(request.capability(), request.address());
    }
}
