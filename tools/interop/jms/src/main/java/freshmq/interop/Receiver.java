package freshmq.interop;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** One consumer, and the messages that it has handed over but not settled. */
final class Receiver {
    /** Values of the JMS_AMQP_ACK_TYPE property. */
    private static final Map<String, Integer> ACK_TYPES =
            Map.of("accepted", 1, "rejected", 2, "released", 3, "failed", 4, "undeliverable", 5);

    private final MessageConsumer consumer;
    private final List<Message> unsettled = new ArrayList<>();
    /** What the listener was called with. Null without a listener. */
    private BlockingQueue<Message> heard;

    Receiver(MessageConsumer consumer) {
        this.consumer = consumer;
    }

    void listen(int failures) throws JMSException {
        var calls = new AtomicInteger();
        heard = new LinkedBlockingQueue<>();
        consumer.setMessageListener(message -> {
            heard.add(message);
            if (calls.incrementAndGet() <= failures) {
                throw new IllegalStateException("the listener was told to fail");
            }
        });
    }

    Content receive(long timeoutMs, String outcome) throws JMSException, InterruptedException {
        Message message = next(timeoutMs);
        if (message == null) {
            return null;
        }
        Content content = Content.of(message);
        if ("unsettled".equals(outcome)) {
            unsettled.add(message);
        } else {
            acknowledge(message, outcome);
        }
        return content;
    }

    void settle(String outcome) throws JMSException {
        for (Message message : unsettled) {
            acknowledge(message, outcome);
        }
        unsettled.clear();
    }

    void close() throws JMSException {
        consumer.close();
    }

    private Message next(long timeoutMs) throws JMSException, InterruptedException {
        if (heard != null) {
            return heard.poll(timeoutMs, TimeUnit.MILLISECONDS);
        }
        return timeoutMs == 0 ? consumer.receiveNoWait() : consumer.receive(timeoutMs);
    }

    /** This does nothing in a session that is transacted or acknowledges by itself. */
    private static void acknowledge(Message message, String outcome) throws JMSException {
        if (!"accepted".equals(outcome)) {
            message.setIntProperty("JMS_AMQP_ACK_TYPE", ACK_TYPES.get(outcome));
        }
        message.acknowledge();
    }
}
