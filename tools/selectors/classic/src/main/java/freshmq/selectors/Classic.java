package freshmq.selectors;

import com.google.gson.Gson;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.filter.BooleanExpression;
import org.apache.activemq.filter.MessageEvaluationContext;
import org.apache.activemq.selector.SelectorParser;

/** Tries each selector on each message with ActiveMQ Classic. evaluators.py describes the exchange. */
public final class Classic {
  private record Request(List<String> selectors, List<Map<String, List<String>>> messages) { }

  private Classic() { }

  public static void main(String[] arguments) throws JMSException, InterruptedException {
    var input = new InputStreamReader(System.in, StandardCharsets.UTF_8);
    Request request = new Gson().fromJson(input, Request.class);
    var messages = new ArrayList<MessageEvaluationContext>();
    for (var fields : request.messages()) {
      var context = new MessageEvaluationContext();
      context.setMessageReference(message(fields));
      messages.add(context);
    }
    for (String text : request.selectors()) {
      System.out.println(verdicts(text, messages));
    }
  }

  private static String verdicts(String text, List<MessageEvaluationContext> messages) throws InterruptedException {
    BooleanExpression selector;
    try {
      selector = SelectorParser.parse(text);
    } catch (InvalidSelectorException refused) {
      return "R".repeat(messages.size());
    }
    var verdicts = new StringBuilder();
    for (var message : messages) {
      verdicts.append(verdict(selector, message));
    }
    return verdicts.toString();
  }

  private static char verdict(BooleanExpression selector, MessageEvaluationContext message)
      throws InterruptedException {
    // For an operand of the wrong type ActiveMQ throws a bare RuntimeException, which the task wraps.
    var evaluation = new FutureTask<>(() -> selector.evaluate(message));
    evaluation.run();
    try {
      Object value = evaluation.get();
      return value == null ? 'U' : Boolean.TRUE.equals(value) ? 'T' : 'F';
    } catch (ExecutionException thrown) {
      return 'X';
    }
  }

  private static ActiveMQMessage message(Map<String, List<String>> fields) throws JMSException {
    var message = new ActiveMQMessage();
    for (var field : fields.entrySet()) {
      String text = field.getValue().get(1);
      switch (field.getKey()) {
        case "JMSDeliveryMode" -> message.setPersistent(text.equals("PERSISTENT"));
        case "JMSPriority" -> message.setJMSPriority(Integer.parseInt(text));
        case "JMSMessageID" -> message.setJMSMessageID(text);
        case "JMSCorrelationID" -> message.setJMSCorrelationID(text);
        case "JMSTimestamp" -> message.setJMSTimestamp(Long.parseLong(text));
        case "JMSExpiration" -> message.setJMSExpiration(Long.parseLong(text));
        case "JMSType" -> message.setJMSType(text);
        case "JMSXGroupID" -> message.setGroupID(text);
        case "JMSXGroupSeq" -> message.setGroupSequence(Integer.parseInt(text));
        case "JMSXUserID" -> message.setUserID(text);
        case "JMSXDeliveryCount" -> message.setRedeliveryCounter(Integer.parseInt(text) - 1);
        case "JMSRedelivered" -> { }
        default -> message.setObjectProperty(field.getKey(), value(field.getValue().get(0), text));
      }
    }
    return message;
  }

  private static Object value(String type, String text) {
    return switch (type) {
      case "boolean" -> Boolean.valueOf(text);
      case "byte" -> Byte.valueOf(text);
      case "short" -> Short.valueOf(text);
      case "int" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "float" -> Float.valueOf(text);
      case "double" -> Double.valueOf(text);
      case "string" -> text;
      default -> throw new IllegalArgumentException("no type is called " + type);
    };
  }
}
