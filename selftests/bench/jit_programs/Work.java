// SPDX-License-Identifier: GPL-2.0-only
// Recursion, maps, sorting and calls through an interface, as often as the argument says.
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;

public class Work {
    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static Map<String, Integer> words(int count) {
        Map<String, Integer> seen = new HashMap<>();

        for (int i = 0; i < count; i++)
            seen.merge("w" + i * 7919 % 1009, 1, Integer::sum);
        return seen;
    }

    public static void main(String[] arguments) {
        IntUnaryOperator[] steps = { x -> x * 31, x -> x + 7, x -> x ^ x >> 3 };
        int sum = 0;

        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            List<String> keys = new ArrayList<>(words(5000).keySet());

            Collections.sort(keys);
            sum += fib(22) + String.join(",", keys).length();
            for (int k = 0; k < 3000; k++)
                sum = steps[k % steps.length].applyAsInt(sum);
        }
        System.out.println(sum);
    }
}
