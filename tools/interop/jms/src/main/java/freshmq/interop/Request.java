package freshmq.interop;

import java.util.List;

/** The arguments of every op. One that a request leaves out is null, zero or false. */
record Request(
        String op,
        // connect
        String url,
        String name,
        String sasl,
        String user,
        String password,
        int frameBytesMax,
        int idleTimeoutMs,
        // subscribe and send
        String address,
        String capability,
        // subscribe
        int prefetch,
        boolean presettled,
        String selector,
        boolean noLocal,
        String subscription,
        boolean durable,
        boolean shared,
        // send
        String mode,
        boolean anonymous,
        List<Content> messages,
        // receive
        int consumer,
        long timeoutMs,
        String outcome) {}
