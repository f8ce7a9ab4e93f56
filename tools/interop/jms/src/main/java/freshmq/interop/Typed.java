package freshmq.interop;

import java.util.HexFormat;
import java.util.Locale;

/** Values written with their type, such as {@code int:7}. */
final class Typed {
    private Typed() {}

    static Object parse(Object typed) {
        String[] parts = ((String) typed).split(":", 2);
        String text = parts[1];
        return switch (parts[0]) {
            case "boolean" -> Boolean.valueOf(text);
            case "byte" -> Byte.valueOf(text);
            case "short" -> Short.valueOf(text);
            case "int" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "float" -> Float.valueOf(text);
            case "double" -> Double.valueOf(text);
            case "string" -> text;
            case "bytes" -> HexFormat.of().parseHex(text);
            default -> throw new IllegalArgumentException("unknown type in " + typed);
        };
    }

    static String show(Object value) {
        if (value instanceof byte[] bytes) {
            return "bytes:" + HexFormat.of().formatHex(bytes);
        }
        String type = value instanceof Integer ? "int" : value.getClass().getSimpleName();
        return type.toLowerCase(Locale.ROOT) + ":" + value;
    }
}
